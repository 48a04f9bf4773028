//! Writes the prompts of one test. Every side shows the same functions of the same files in the same order, so that
//! nothing but the bug tells them apart.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rand::seq::SliceRandom;
use serde_json::json;

use super::member::Recorded;
use crate::digest::seeded;
use crate::record::{Place, Refusal, file_of, is_test_support};
use crate::suite::{Excerpt, Machine, Prompt};
use crate::syntax::Outline;
use crate::syntax::slice::{self, Docstrings, SliceFile};
use crate::task::Request;

const TEMPLATE: &str = include_str!("prompt.jinja");
/// What the template spends on a file besides its path, its module and its listing.
const FILE_FRAME: &str = "<file path=\"\" module=\"\">\n</file>\n\n";

/// Methods without their module, by the path of their file.
pub type Methods = BTreeMap<String, BTreeSet<String>>;

/// A prompt for each side, which shows what ran on any of them, and `also`.
pub fn prompts(
    request: &Request,
    machine: &Machine,
    sides: &[Recorded],
    also: &Methods,
) -> Result<Result<Vec<Prompt>, Refusal>> {
    let Some(test) = sides.first().map(|side| side.meta.test.as_str()) else { return Ok(Ok(Vec::new())) };
    let showing = |docstrings, all_of_fixtures: bool| {
        let mut ran = also.clone();
        let is_shown = |place: &&Place| all_of_fixtures || place.path == file_of(test) || is_test_support(&place.path);
        for Recorded { lines, .. } in sides {
            for place in lines.ran.iter().chain(lines.ran_in_fixtures.iter().filter(is_shown)) {
                ran.entry(place.path.clone()).or_default().insert(place.method.clone());
            }
        }
        write(request, machine, test, sides, ran, docstrings)
    };
    // Docstrings are half of SymPy, and a fixture that starts an application may run most of a project.
    let mut prompts = showing(Docstrings::Whole, true)?;
    for (docstrings, all_of_fixtures) in
        [(Docstrings::Hollow, true), (Docstrings::Hollow, false), (Docstrings::HollowWithoutImports, false)]
    {
        if prompts.is_err() {
            prompts = showing(docstrings, all_of_fixtures)?;
        }
    }
    Ok(prompts)
}

fn write(
    request: &Request,
    machine: &Machine,
    test: &str,
    sides: &[Recorded],
    mut ran: Methods,
    docstrings: Docstrings,
) -> Result<Result<Vec<Prompt>, Refusal>> {
    let test_file = (file_of(test).to_owned(), ran.remove(file_of(test)).unwrap_or_default());
    let mut random = seeded(request.seed, &["context", test]);
    let mut ran: Vec<_> = ran.into_iter().collect();
    ran.shuffle(&mut random);
    ran.push(test_file);

    // A fix may add or remove a file, which is then empty for the slicer and left out of that side's prompt.
    let versions = |path| sides.iter().map(|side| side.lab.sources.find(path, &side.edits)).collect::<Result<Vec<_>>>();
    let files = ran.iter().map(|(path, _)| versions(path)).collect::<Result<Vec<_>>>()?;
    let (mut slices, mut frames, nothing) = (Vec::new(), 0, Ok((String::new(), Outline::default())));
    for (versions, (path, methods)) in files.iter().zip(ran) {
        let analysed = versions.iter().map(|file| file.as_ref().map_or(&nothing, |file| &file.analysed));
        match analysed.map(|file| file.as_ref().map(|(text, outline)| (&**text, outline))).collect() {
            Ok(versions) => slices.push(SliceFile { versions, ran: methods }),
            Err(why) => return Ok(Err(("runs a file that cannot be analysed", format!("{path}: {why}")))),
        }
        frames += FILE_FRAME.len() + path.len() + versions.iter().flatten().next().map_or(0, |file| file.module.len());
    }
    let budget = request.context_chars;
    let Some(shown) = slice::fit(&slices, budget.saturating_sub(frames), docstrings, &mut random) else {
        return Ok(Err(("does not fit --context-chars", format!("what it runs needs more than {budget} characters"))));
    };

    let mut prompts = Vec::new();
    for (index, Recorded { lab, .. }) in sides.iter().enumerate() {
        let values = [
            ("test", json!(test)),
            ("python", json!(lab.host.subject.environment.version)),
            ("runner", json!(lab.host.runner.description())),
            ("loop_ns", json!(machine.loop_ns as u64)),
        ];
        let mut excerpts = Vec::new();
        for ((versions, slice), shown) in files.iter().zip(&slices).zip(&shown) {
            if let Some(file) = &versions[index] {
                let blob = lab.suite.put_blob_like(slice.versions[index].0, slice.versions[0].0)?;
                let shown = shown[index].clone();
                excerpts.push(Excerpt { path: file.path.clone(), module: file.module.clone(), blob, shown });
            }
        }
        prompts.push(Prompt {
            templates: vec![("user".to_owned(), lab.suite.put_blob(TEMPLATE)?)],
            values: values.map(|(name, value)| (name.to_owned(), value)).into_iter().collect(),
            files: excerpts,
            tree: Some(lab.stored_tree()?),
        });
    }
    Ok(Ok(prompts))
}
