//! The twins of a batch's questions. Each answer is recorded again, and must be its original's but for the new names.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;

use super::super::compare::form;
use super::super::engine::{QuestionEngine, Trials, account};
use super::super::question::{Asked, Target};
use super::batch::LIMITS;
use super::mining::Mined;
use super::writing::{ItemWriter, Solved};
use crate::language::python::syntax::disguise::replace_words;
use crate::record::journal::{Chance, Observer};
use crate::suite::{Item, Prompt};
use crate::task::twins::{Disguise, Original};

pub fn make(observer: &mut Observer, writer: &mut ItemWriter, solved: &Solved, item: &Item) -> Result<Vec<Item>> {
    let (lab, request, edits, trials) = (writer.lab, writer.request, writer.edits, writer.trials);
    let tests = &solved.mined.asked.question.tests;
    let lines = Vec::from_iter(tests.iter().filter_map(|test| trials.get(test)?.lines.as_ref().ok()));
    let original = Original { lab, edits, files: &item.prompt.files, tests, lines: &lines };
    let mut twins = Vec::new();
    for &perturbation in &request.perturbations {
        twins.extend(original.disguised(request, perturbation, |disguise| {
            let Some(solved) = ask_again(observer, trials, solved, &disguise)? else { return Ok(None) };
            let Ok(asked) = writer.item(&solved, None)? else { return Ok(None) };
            let prompt = Prompt { files: disguise.files, ..asked.prompt.clone() };
            perturbation.twin(&Item { id: item.id.clone(), ..asked }, prompt, lab.suite).map(Some)
        })?);
    }
    Ok(twins)
}

fn ask_again(observer: &mut Observer, trials: &Trials, solved: &Solved, disguise: &Disguise) -> Result<Option<Solved>> {
    let Asked { mut question, target, has_steps } = solved.mined.asked.clone();
    let file = observer.lab.sources.file(&target.file.path, &disguise.edits)?;
    let function = file.functions().iter().find(|function| function.def_line == target.function.def_line).cloned();
    let (Some(function), Ok((text, _))) = (function, &file.analysed) else { return Ok(None) };
    // A name that is new in the file may have stayed in this function.
    let own: Vec<&str> = text.lines().take(function.last_line as usize).skip(function.def_line as usize - 1).collect();
    let words = Vec::from_iter(own.iter().flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_')));
    let names = disguise.names.get(&file.path).into_iter().flatten().filter(|(_, new)| words.contains(&new.as_str()));
    let new: BTreeMap<&str, &str> = names.map(|(old, new)| (old.as_str(), new.as_str())).collect();
    let old: BTreeMap<&str, &str> = new.iter().map(|(old, new)| (*new, *old)).collect();
    let replace = |text: &str, by: &BTreeMap<&str, &str>| replace_words(text, |word| by.get(word).map(|w| (*w).into()));
    for text in [&mut question.details.var, &mut question.details.expr].into_iter().flatten() {
        *text = replace(text, &new);
    }
    let asked = Asked { question, target: Target { file: file.clone(), function, ..target }, has_steps };
    let mut engine = QuestionEngine { observer, edits: &disguise.edits, limits: LIMITS };
    let (mut answers, recordings) = engine.answers_in(Chance::USUAL, &[&asked], trials)?;
    let Some(Ok(answer)) = answers.pop() else { return Ok(None) };
    // The original's runs have shown whether the steps repeat.
    let steps = if solved.steps.is_empty() { Vec::new() } else { account(&asked, &recordings) };
    let (kind, undone) = (asked.question.kind, serde_json::from_str::<Value>(&replace(&answer.to_string(), &old))?);
    let is_same = form(kind, &undone) == form(kind, &solved.answer);
    Ok(is_same.then(|| Solved { mined: Mined { asked, ..solved.mined.clone() }, answer, steps }))
}
