//! Writes the prompt of a workload, or those of one test, one for each side of its bug.

use anyhow::Result;
use serde_json::json;

use super::member::RecordedSide;
use crate::language::LanguageFacts;
use crate::record::Refusal;
use crate::suite::{Machine, Prompt};
use crate::task::Request;
pub use crate::task::context::Methods;
use crate::task::context::{self, Imported, Shown};

/// A prompt for each side, which shows what ran on any of them, and `also`.
pub fn prompts(
    request: &Request,
    machine: &Machine,
    sides: &[RecordedSide],
    also: &Methods,
) -> Result<Result<Vec<Prompt>, Refusal>> {
    let Some(first) = sides.first() else { return Ok(Ok(Vec::new())) };
    if let Some(path) = sides.iter().find_map(|side| side.lines.borrowed.first()) {
        return Ok(Err(("runs code that is not in the file whose name it has", path.clone())));
    }
    // The published protocol for real bugs asks about every test, also where a prompt has to leave something out.
    let imported = if first.meta.instance_id.is_some() { Imported::IfThereIsRoom } else { Imported::Needed };
    let entry = first.entry();
    let shown: Vec<_> =
        sides.iter().map(|RecordedSide { lab, edits, lines, .. }| Shown { lab, edits, lines }).collect();
    let context = match context::excerpts(request, entry, &shown, also, imported)? {
        Ok(context) => context,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let mut prompts = Vec::new();
    for (RecordedSide { lab, .. }, files) in sides.iter().zip(context.sides) {
        let LanguageFacts { name, templates, .. } = lab.language().facts();
        let (template, particular) = match (entry.script(), entry.iterations()) {
            (Some(script), _) => (templates.workload, ("script", json!(script))),
            (_, Some(iterations)) => (templates.workload, ("iterations", json!(iterations))),
            (None, None) => (templates.test, ("runner", json!(lab.host.runner.description()))),
        };
        let values = [
            ("test", json!(entry.address())),
            ("inputs", json!(context.inputs)),
            (*name, json!(lab.host.subject.environment.version())),
            particular,
            ("is_published", json!(request.preset.is_some())),
            ("loop_ns", json!(machine.loop_ns as u64)),
        ];
        prompts.push(Prompt {
            templates: vec![("user".to_owned(), lab.suite.put_blob(template)?)],
            values: values.map(|(name, value)| (name.to_owned(), value)).into_iter().collect(),
            files,
            tree: Some(lab.stored_tree()?),
        });
    }
    Ok(Ok(prompts))
}
