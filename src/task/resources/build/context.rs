//! Writes the prompts of one group. Every side shows the same functions of the same files in the same order, so that
//! nothing but the changed line tells them apart.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rand::seq::SliceRandom;
use serde_json::json;

use crate::digest::seeded;
use crate::record::{Edits, Lab, Lines, file_of};
use crate::suite::{Excerpt, Machine, Prompt};
use crate::syntax::slice::{self, SliceFile};
use crate::task::Request;

const TEMPLATE: &str = include_str!("prompt.jinja");
/// What the template spends on a file besides its path, its module and its listing.
const FILE_FRAME: &str = "<file path=\"\" module=\"\">\n</file>\n\n";

/// One side of a group.
pub struct Shown<'a> {
    pub edits: &'a Edits,
    pub lines: &'a Lines,
}

/// A prompt for each side, or else the reason and the detail of an exclusion.
pub fn prompts(
    lab: &Lab,
    request: &Request,
    machine: &Machine,
    test: &str,
    sides: &[Shown],
) -> Result<Result<Vec<Prompt>, (&'static str, String)>> {
    let mut ran = BTreeMap::<&str, BTreeSet<String>>::new();
    for place in sides.iter().flat_map(|side| side.lines.ran.iter().chain(&side.lines.ran_in_fixtures)) {
        ran.entry(&place.path).or_default().insert(place.method.clone());
    }
    let test_file = (file_of(test), ran.remove(file_of(test)).unwrap_or_default());
    let mut random = seeded(request.seed, &["context", test]);
    let mut ran: Vec<_> = ran.into_iter().collect();
    ran.shuffle(&mut random);
    ran.push(test_file);

    let versions = |path| sides.iter().map(|side| lab.sources.file(path, side.edits)).collect::<Result<Vec<_>>>();
    let files = ran.iter().map(|(path, _)| versions(path)).collect::<Result<Vec<_>>>()?;
    let (mut slices, mut frames) = (Vec::new(), 0);
    for (versions, (path, methods)) in files.iter().zip(ran) {
        let analysed = versions.iter().map(|file| file.analysed.as_ref().map(|(text, outline)| (&**text, outline)));
        match analysed.collect() {
            Ok(versions) => slices.push(SliceFile { versions, ran: methods }),
            Err(why) => return Ok(Err(("runs a file that cannot be analysed", format!("{path}: {why}")))),
        }
        frames += FILE_FRAME.len() + path.len() + versions.first().map_or(0, |file| file.module.len());
    }
    let budget = request.context_chars;
    let Some(shown) = slice::fit(&slices, budget.saturating_sub(frames), &mut random) else {
        return Ok(Err(("does not fit --context-chars", format!("what it runs needs more than {budget} characters"))));
    };

    let values = [
        ("test", json!(test)),
        ("python", json!(lab.host.subject.environment.version)),
        ("runner", json!(lab.host.runner.name())),
        ("loop_ns", json!(machine.loop_ns as u64)),
    ];
    let templates = vec![("user".to_owned(), lab.suite.put_blob(TEMPLATE)?)];
    let empty =
        Prompt { templates, values: values.map(|(k, v)| (k.to_owned(), v)).into_iter().collect(), files: vec![] };
    let mut prompts = vec![empty; sides.len()];
    for ((versions, slice), shown) in files.iter().zip(&slices).zip(shown) {
        for (((prompt, file), (text, _)), shown) in prompts.iter_mut().zip(versions).zip(&slice.versions).zip(shown) {
            let blob = lab.suite.put_blob(text)?;
            prompt.files.push(Excerpt { path: file.path.clone(), module: file.module.clone(), blob, shown });
        }
    }
    Ok(Ok(prompts))
}
