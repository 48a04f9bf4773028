//! Compiles a patched tree again, in a container of its image.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::listing::{KnownDigests, Listing};
use super::{Subject, archive};
use crate::cache::Cache;
use crate::event::{Event, Notify};
use crate::text::last_words;
use foretrace_exec::docker::{Container, ContainerSpec};

/// A build may be silent for this long, and may say this much.
const SILENCE_LIMIT: Duration = Duration::from_secs(3600);
const MOST_OUTPUT: u64 = 256 << 20;
const END: &str = "foretrace-status:";
/// Takes the tree, the interpreter's folder, the command, and the paths to remove. It then waits for the tree's copy.
const SCRIPT: &str = r#"exec 2>&1
cd "$1"; export PATH="$2:$PATH" HOME=/tmp CONDA_PREFIX="${2%/*}"; command=$3; shift 3
rm -f -- "$@"
"$(command -v bash || echo sh)" -c "$command" </dev/null
printf '\nforetrace-status:%s\n' $?
read -r line"#;

impl Subject {
    /// The subject with what a shell command writes into its tree; or why that fails. The command has no network.
    pub fn rebuilt(&self, command: &str, notify: Notify) -> Result<Result<Self, String>> {
        let Some(image) = self.environment.image() else { return Ok(Err("it runs in no image".into())) };
        notify(Event::Step(format!("Compiling {} again", self.name)));
        let programs = self.python()?.python.parent().unwrap_or(Path::new("/"));
        let (present, gone): (Vec<&Path>, Vec<&Path>) =
            image.differences(&self.tree).into_iter().partition(|path| self.tree.nodes.contains_key(*path));
        let mut words = vec![image.root.to_string_lossy(), programs.to_string_lossy(), command.into()];
        words.extend(gone.iter().map(|path| path.to_string_lossy()));
        let words = Vec::from_iter(["/bin/sh", "-c", SCRIPT, "sh"].into_iter().chain(words.iter().map(|word| &**word)));
        // An editable install also writes into the environment. That is thrown away.
        let prefix = programs.parent().filter(|prefix| prefix.parent().is_some() && !prefix.starts_with(&image.root));
        let writable = Vec::from_iter([&*image.root, Path::new("/tmp")].into_iter().chain(prefix));
        let plan = ContainerSpec { image: &image.id, command: &words, writable: &writable };
        let mut container = Container::create(&image.engine, &plan)?;
        // The files keep their times, which tell a build tool what is new.
        let mut patched = tar::Builder::new(Vec::new());
        patched.follow_symlinks(false);
        present.iter().try_for_each(|path| patched.append_path_with_name(self.tree.root.join(path), path))?;
        container.upload(&image.root, patched.into_inner()?)?;
        container.start()?;
        if let Err(why) = await_end(&mut container)? {
            return Ok(Err(why));
        }

        let cache = Cache::open(&self.tree.cache, notify)?;
        let entry = cache.temporary()?;
        let folder = entry.folder.join("tree");
        let is_wanted = |member: &Path| !member.iter().any(|part| part == ".git" || part == "__pycache__");
        archive::unpack_stream(container.download(&image.root)?, &folder, &is_wanted)?;
        let root = folder.join(image.root.file_name().unwrap_or_default());
        let built = Listing::of(&root, &mut KnownDigests::default(), &cache)?;
        let new = built.nodes.into_iter().filter(|(path, node)| self.tree.nodes.get(path) != Some(node));
        let changes = BTreeMap::from_iter(new.map(|(path, node)| (path, Some(node))));
        let mut subject = Self { tree: self.tree.changed(root, &changes), ..self.clone() };
        // What the build has copied or generated is no part of the change.
        subject.tree.sources.retain(|path, _| self.tree.sources.contains_key(path));
        subject._in_use.push(entry);
        Ok(Ok(subject))
    }
}

fn await_end(container: &mut Container) -> Result<Result<(), String>> {
    container.stream.patience = Some(SILENCE_LIMIT);
    let mut said = String::new();
    for line in BufReader::new((&mut container.stream).take(MOST_OUTPUT)).split(b'\n') {
        let line = line.map_err(|error| container.engine.blame(error))?;
        let line = String::from_utf8_lossy(&line);
        match line.strip_prefix(END) {
            Some("0") => return Ok(Ok(())),
            Some(status) => return Ok(Err(format!("it ends with status {status}{}", last_words(&said)))),
            None => said.extend([&*line, "\n"]),
        }
    }
    Ok(Err(format!("it does not end{}", last_words(&said))))
}
