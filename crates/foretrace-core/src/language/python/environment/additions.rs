//! Fetches the packages that an image lacks on this machine, so that containers never need the network.
//!
//! Only wheels are installed, so no code that a dataset names runs outside a container.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use pep440_rs::{Version, VersionSpecifiers};

use super::discovery;
use super::installer::Installer;
use super::interpreter::Interpreter;
use super::manifest::{Manifest, canonical_name};
use super::requirements::{Requirement, RequirementLine, RequirementPurpose, RequirementsReader};
use crate::cache::{self, Cache, CacheEntry, subfolders};
use crate::digest::Key;
use crate::event::Event;
use crate::source::listing::{KnownDigests, Listing};
use crate::variables::Variables;

/// The folder of `Additions::files` that goes on `sys.path`.
pub const PACKAGES: &str = "packages";

#[derive(Debug)]
pub struct Additions {
    pub files: Listing,
    /// Each package's version, by its name.
    pub releases: BTreeMap<String, String>,
    _in_use: CacheEntry,
}

impl Additions {
    /// The requirements that `image` does not satisfy, with those of their dependencies that it does not have at all.
    pub fn install(
        wanted: &[String],
        image: &Interpreter,
        cache: &Cache,
        variables: &Variables,
    ) -> Result<Option<Self>> {
        let present: BTreeMap<String, &str> =
            image.packages.iter().map(|package| (canonical_name(&package.name), &*package.version)).collect();
        let lacking = wanted.iter().filter_map(|line| {
            let Requirement { name, versions, .. } = Requirement::parse(line).filter(|_| !line.contains('@'))?;
            let allowed: VersionSpecifiers = versions.parse().ok()?;
            // An editable install of the project may state no version.
            let fits = |version: &&str| version.parse::<Version>().map_or(true, |version| allowed.contains(&version));
            (!present.get(&name).is_some_and(fits)).then(|| (name, line.clone()))
        });
        let (names, lines): (Vec<String>, Vec<String>) = lacking.unzip();
        if lines.is_empty() {
            return Ok(None);
        }
        let key = Key::new("additions", 1).field("python", image.minor()).field("wanted", &lines);
        let key = key.field("present", Vec::from_iter(present.keys())).digest();
        let family = cache.family("environments", key.as_str())?;
        let entry = family.find_or_make(&key, |folder| {
            (cache.notify)(Event::Step(format!("Fetching {}, which the image lacks", lines.join(", "))));
            let base = discovery::find_version(&format!("3.{}", image.minor()), variables)
                .or_else(|_| discovery::find_any(variables))?;
            let installer = Installer::new(folder, None, &base, variables)?;
            let install = || {
                let resolved = installer.scratch().join("resolved");
                installer.create(false)?;
                installer.install_wheels(&lines, true, image.minor(), &resolved)?;
                let needed = releases(&resolved).into_iter();
                let needed = needed.filter(|(name, _)| names.contains(name) || !present.contains_key(name));
                let pins = Vec::from_iter(needed.map(|(name, version)| format!("{name}=={version}")));
                installer.install_wheels(&pins, false, image.minor(), &folder.join("added").join(PACKAGES))
            };
            install().map_err(|failed| installer.explain(&failed, "Only wheels are added to an image."))?;
            [installer.scratch(), installer.venv].iter().for_each(|folder| cache::remove(folder));
            Ok(())
        })?;
        let root = entry.folder.join("added");
        let releases = releases(&root.join(PACKAGES));
        if releases.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self { files: Listing::of(&root, &mut KnownDigests::default(), cache)?, releases, _in_use: entry }))
    }
}

fn releases(site: &Path) -> BTreeMap<String, String> {
    let release = |folder: &std::path::PathBuf| {
        let (name, version) = folder.file_name()?.to_str()?.strip_suffix(".dist-info")?.rsplit_once('-')?;
        Some((canonical_name(name), version.to_owned()))
    };
    subfolders(site).iter().filter_map(release).collect()
}

/// What a project says that it needs in order to run.
pub fn dependencies(project: &Listing) -> Vec<String> {
    let Ok(manifest) = Manifest::read(project, Path::new("")) else { return Vec::new() };
    let declared = RequirementsReader::new(project, &manifest).declared(RequirementPurpose::Running).into_iter();
    let declared =
        declared.filter_map(|line| if let RequirementLine::Requirement(text) = line { Some(text) } else { None });
    declared.chain(manifest.setup_values("install_requires").into_iter().flatten().cloned()).collect()
}
