//! Writes a project's doctests out as ordinary tests, where it has no others. Every task then works on them as it is.

use std::fs;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::environment::interpreter::Interpreter;
use super::syntax::module_name;
use crate::cache::{Cache, CacheEntry};
use crate::source::Tree;
use crate::source::listing::{KnownDigests, Listing};
use crate::text::{last_words, pattern};
use crate::variables::Variables;
use foretrace_exec::guard;

/// Where the tests go in the project's copy.
pub const FOLDER: &str = "tests_from_docs";
const LIMIT: Duration = Duration::from_secs(600);

/// The tests for the examples in the files that may be shown, if there are any. No code of the project runs.
pub fn write(
    tree: &Tree,
    python: &Interpreter,
    cache: &Cache,
    variables: &Variables,
) -> Result<Option<(CacheEntry, Listing)>> {
    let project = tree.listing();
    let may_have = |path: &&str| pattern!(r"\.(py|rst|md|txt)$").is_match(path) && tree.may_show(path);
    let paths = project.files().map(|(path, _)| path).filter(may_have);
    let describe = |path: &str| {
        let module = path.ends_with(".py").then(|| module_name(path, &tree.import_roots));
        Some((path.to_owned(), module, project.text(path).filter(|text| text.contains(">>> "))?))
    };
    let files = Vec::from_iter(paths.filter_map(describe));
    if files.is_empty() {
        return Ok(None);
    }
    let entry = cache.temporary()?;
    let (list, root) = (entry.folder.join("files.json"), entry.folder.join("tests"));
    fs::write(&list, serde_json::to_vec(&files)?)?;
    fs::create_dir(&root)?;
    let mut command = variables.command(&python.executable);
    command.args(["-I", "-S", "-B", "-c", include_str!("doctests.py")]).arg(&list).arg(root.join(FOLDER));
    let output = guard::output(command, LIMIT)?;
    ensure!(output.status.success(), "cannot read the project's doctests:{}", last_words(&output.stderr));
    let written = Listing::of(&root, &mut KnownDigests::default(), cache)?;
    Ok((!written.nodes.is_empty()).then_some((entry, written)))
}
