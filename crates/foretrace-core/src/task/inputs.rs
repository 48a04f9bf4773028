//! What a prompt shows besides code: the data files that a run read, and the versions of the packages that it used.

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::Result;

use super::context::{Imported, Methods, Shown};
use crate::record::{Entry, Place, Refusal};
use crate::worker::FileRead;

const READS_DATA: &str = "reads a data file that its prompt cannot show";
/// For all the data files of one prompt together.
const MOST_BYTES: u64 = 60_000;
/// Of the files that are only named, or of which only the start is shown.
const MOST_NAMED: usize = 20;
const START_BYTES: usize = 2_000;
/// The start of the paths of public tables that the standard library takes from the system. A prompt only names them.
const SYSTEM_TABLES: [(&str, &str); 2] = [("/usr/share/zoneinfo/", "time zones"), ("/etc/mime.types", "media types")];

/// By their paths. That of a folder which was listed ends in a slash.
pub type DataFiles = BTreeSet<String>;

/// Adds the files that may matter to a test, whose prompt shows `code`. Gives the lines that read them beforehand.
pub fn add_data_files(side: &Shown, test: &str, code: &Methods, data: &mut DataFiles) -> Result<Vec<Place>> {
    let mut readers = BTreeSet::new();
    for FileRead { path, at_import, readers: stack } in &side.lines.inputs.files {
        // A file that the project lacks was made by the test itself.
        if !path.starts_with('/') && !side.lab.host.subject.tree.root.join(path).exists() {
            continue;
        }
        if *at_import {
            let Some(places) = side.lab.language().early_readers(side, test, code, stack)? else { continue };
            readers.extend(places);
        }
        data.insert(path.clone());
    }
    Ok(readers.into_iter().collect())
}

/// The sorted names in a folder, one a line. `None` if any of them may not be shown.
fn listing(side: &Shown, folder: &str) -> Option<String> {
    let tree = &side.lab.host.subject.tree;
    let mut names = BTreeSet::new();
    for entry in tree.root.join(folder).read_dir().ok()? {
        let entry = entry.ok()?;
        let name = entry.file_name().into_string().ok()?;
        if name == "__pycache__" {
            continue;
        }
        if name.contains('\n') || !tree.may_name(&format!("{}{name}", folder.trim_start_matches("./"))) {
            return None;
        }
        names.insert(name + if entry.path().is_dir() { "/\n" } else { "\n" });
    }
    Some(names.into_iter().collect())
}

/// The text of a data file that fits the room that is left, or else why it is not shown.
fn content(sides: &[Shown], path: &str, room: u64) -> Result<String, String> {
    let read = |side: &Shown| {
        let tree = &side.lab.host.subject.tree;
        if path.ends_with('/') {
            return listing(side, path).filter(|text| text.len() as u64 <= room).ok_or_else(|| {
                "it is a folder with too many names, or with one that is hidden, ignored or excluded".to_owned()
            });
        }
        if !tree.may_show(path) {
            return Err("it is hidden, ignored, excluded or no part of the project".to_owned());
        }
        let file = tree.root.join(path);
        let size = file.metadata().map_or(u64::MAX, |facts| facts.len());
        let text = (size <= room).then(|| std::fs::read_to_string(file).ok()).flatten();
        text.filter(|text| !text.contains('\0')).ok_or(format!("it has {size} bytes, and is too large or no text"))
    };
    // Each side of a bug gets the same text, so one that a fix changes cannot be shown.
    let texts = sides.iter().map(read).collect::<Result<BTreeSet<_>, _>>()?;
    texts.first().filter(|_| texts.len() == 1).cloned().ok_or("it is left out".into())
}

/// As in `shop 1.2`, from a file of the metadata that installing the project has made. Code reads that for its version.
fn name_and_version(side: &Shown, path: &str) -> Option<String> {
    let text = std::fs::read_to_string(side.lab.host.subject.tree.root.join(path)).ok()?;
    let field = |name| text.lines().take_while(|line| !line.is_empty()).find_map(|line| line.strip_prefix(name));
    Some(format!("{} {}", field("Name: ")?, field("Version: ")?))
}

/// The size and the start of a text file that is too large to show.
fn start(sides: &[Shown], path: &str) -> Option<String> {
    let read = |side: &Shown| {
        let tree = &side.lab.host.subject.tree;
        tree.may_show(path).then(|| std::fs::read_to_string(tree.root.join(path)).ok())?
    };
    let texts = sides.iter().map(read).collect::<Option<BTreeSet<_>>>()?;
    let text = texts.first().filter(|text| texts.len() == 1 && !text.contains('\0'))?;
    let (bytes, lines, start) = (text.len(), text.lines().count(), &text[..text.floor_char_boundary(START_BYTES)]);
    Some(format!("<start-of-data path=\"{path}\" bytes=\"{bytes}\" lines=\"{lines}\">{start}</start-of-data>\n\n"))
}

/// The part of a prompt that shows these files, and the versions of the packages that gave these modules.
pub fn describe(
    sides: &[Shown],
    data: &DataFiles,
    modules: &BTreeSet<String>,
    (need, entry): (Imported, Entry),
) -> Result<String, Refusal> {
    let (mut text, mut room, mut named) = (String::new(), MOST_BYTES, 0);
    let (mut tables, mut used, mut starts) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    for path in data {
        if let Some((_, table)) = SYSTEM_TABLES.iter().find(|(start, _)| path.starts_with(start)) {
            tables.insert(*table);
            continue;
        }
        if sides.iter().all(|side| side.lab.host.subject.tree.is_own_metadata(path)) {
            used.extend(sides.iter().filter_map(|side| name_and_version(side, path)));
            continue;
        }
        let content = content(sides, path, room);
        // A benchmark is asked only about its costs, for which the size and the kind of its input say enough.
        let may_cut = content.is_err() && entry.iterations().is_some() && starts.len() < MOST_NAMED;
        if let Some(start) = may_cut.then(|| start(sides, path)).flatten() {
            starts.push(start);
            continue;
        }
        match content {
            Ok(names) if path.ends_with('/') => {
                room -= names.len() as u64;
                let _ = write!(text, "<folder path=\"{path}\">\n{names}</folder>\n\n");
            }
            Ok(content) => {
                room -= content.len() as u64;
                let lines = if content.contains("\r\n") { " line-ends=\"CRLF\"" } else { "" };
                let _ = write!(text, "<data path=\"{path}\"{lines}>{content}</data>\n\n");
            }
            Err(why) if need == Imported::Needed => {
                let name = path.strip_prefix('/').and_then(|path| path.rsplit('/').next()).unwrap_or(path);
                return Err((READS_DATA, format!("{name}: {why}")));
            }
            Err(why) if named < MOST_NAMED && sides.iter().all(|side| side.lab.host.subject.tree.may_show(path)) => {
                named += 1;
                let _ = write!(text, "<data path=\"{path}\" not-shown=\"{why}\"/>\n\n");
            }
            Err(_) => {}
        }
    }
    if !text.is_empty() {
        text.insert_str(
            0,
            "The code reads these files. Each one's content is exactly what stands between its tags.\n\n",
        );
    }
    if !starts.is_empty() {
        text += "The code reads these files, which are too large to show. Each one's size and start are given.\n\n";
        text.extend(starts);
    }
    let packages = sides.iter().flat_map(|side| &side.lines.inputs.packages);
    used.extend(packages.filter(|(module, _)| modules.contains(*module)).map(|(_, package)| package.clone()));
    if !tables.is_empty() {
        let _ = write!(
            text,
            "The code reads the system's usual table of {}.\n\n",
            Vec::from_iter(tables).join(", and that of ")
        );
    }
    if !used.is_empty() {
        let _ = write!(text, "The code uses these installed packages: {}.\n\n", Vec::from_iter(used).join(", "));
    }
    Ok(text)
}
