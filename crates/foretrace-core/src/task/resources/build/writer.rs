//! Has a model write workloads. They are run and checked like any others.

use anyhow::Result;
use rand::seq::SliceRandom;
use serde_json::json;

use crate::digest::{Digest, seeded};
use crate::event::{Event, Notify};
use crate::language::python::replies::fences;
use crate::model::{self, AskOptions};
use crate::record::{Edits, Lab, Workload, WorkloadOrigin, is_test_support};

const SCRIPTS_PER_PROMPT: usize = 6;
/// A prompt shows the beginnings of this many files of source, and of one file of tests as an example of their use.
const FILES_PER_PROMPT: usize = 3;
const CHARS_PER_FILE: usize = 8000;
const MOST_MODULES: usize = 200;

/// Asks for about `count` scripts, each prompt about other files. The suite keeps the responses.
pub fn write(lab: &Lab, name: &str, count: usize, seed: u64, notify: Notify) -> Result<Vec<Workload>> {
    let options = AskOptions::default();
    options.check(&[name])?;
    let is_test =
        |path: &&str| is_test_support(path) || path.rsplit('/').next().is_some_and(|name| name.starts_with("test"));
    let (mut tests, mut sources): (Vec<&str>, Vec<&str>) = lab.host.sources.iter().copied().partition(is_test);
    // Larger files come first, since most small ones do no work.
    let size = |path: &str| lab.host.subject.tree.root.join(path).metadata().map_or(0, |facts| facts.len());
    let prompts = count.div_ceil(SCRIPTS_PER_PROMPT);
    for paths in [&mut sources, &mut tests] {
        paths.sort_by_cached_key(|path| std::cmp::Reverse(size(path)));
        let large = paths.len().min(2 * prompts * FILES_PER_PROMPT);
        paths[..large].shuffle(&mut seeded(seed, &["writer"]));
    }
    let roots = &lab.host.subject.tree.import_roots;
    let modules = Vec::from_iter(
        sources.iter().take(MOST_MODULES).map(|path| crate::language::python::syntax::module_name(path, roots)),
    );
    let mut jinja = minijinja::Environment::new();
    jinja.set_trim_blocks(true);
    let (mut found, origin) = (Vec::new(), WorkloadOrigin::Model(name.to_owned()));
    for number in 0..prompts {
        notify(Event::Progress {
            label: format!("Asking {name} for workloads"),
            done: number as u64,
            total: prompts as u64,
        });
        let shown = sources.iter().cycle().skip(number * FILES_PER_PROMPT).take(FILES_PER_PROMPT.min(sources.len()));
        let mut files = Vec::new();
        for path in shown.chain(tests.iter().cycle().nth(number)) {
            let file = lab.sources.file(path, &Edits::default())?;
            let text: String = file.analysed.iter().flat_map(|(text, _)| text.chars()).take(CHARS_PER_FILE).collect();
            files.push(json!({"path": path, "module": file.module, "text": text}));
        }
        let (project, python) = (&lab.host.subject.name, lab.host.subject.environment.version());
        let values = json!({"count": SCRIPTS_PER_PROMPT, "project": project, "python": python, "modules": modules, "files": files});
        let prompt = jinja.render_str(include_str!("writer.jinja"), values)?;
        let response = model::complete(&lab.suite.folder().join("workloads-by"), name, &prompt, &options, notify)?;
        for fence in fences(&response) {
            // A block may be an example or a sketch, so one without a workload is no fault.
            let file = format!("{}.py", Digest::of(&fence.content).short());
            found.extend(Workload::all_in(&fence.content, &file, &origin)?.unwrap_or_default());
        }
    }
    if found.is_empty() {
        notify(Event::Warning(format!("{name} wrote no fenced block with a function `workload()`")));
    }
    Ok(found)
}
