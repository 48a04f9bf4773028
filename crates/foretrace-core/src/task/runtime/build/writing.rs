//! From a question and its answer to an item.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

use super::super::TASK;
use super::super::engine::Trials;
use super::super::kind::Kind;
use super::super::question::Asked;
use super::super::rung::Difficulty;
use super::super::shapes::{GrownTests, Meta, Reference, Truth};
use super::mining::Mined;
use crate::digest::Digest;
use crate::language::python::syntax::listing::{self, Gaps};
use crate::language::python::syntax::trimming::{self, TrimmedFile};
use crate::record::{Edits, Entry, Lab, Lines, Refusal, SourceFile, file_of, or_refuse};
use crate::suite::{Excerpt, Item, Prompt, prompt_digest};
use crate::task::Request;
use crate::task::context::{self, Context, Imported, Methods, Shown, USUAL_EXACT_CHARS};

pub const TEMPLATE: &str = include_str!("prompt.jinja");

/// A question whose answer is known.
pub struct Solved {
    pub mined: Mined,
    pub answer: Value,
    /// What was recorded on the way to it, in words. Empty if that did not repeat.
    pub steps: Vec<String>,
}

/// Writes the items of one state of the code.
pub struct ItemWriter<'a> {
    pub lab: &'a Lab<'a>,
    pub request: &'a Request,
    /// The batch's first test, or what its workload comes from.
    pub group: &'a str,
    pub edits: &'a Edits,
    pub grown: Option<&'a GrownTests>,
    pub trials: &'a Trials,
    /// By the tests of a question.
    pub contexts: BTreeMap<Vec<String>, Result<Context, Refusal>>,
}

impl ItemWriter<'_> {
    /// All that these tests run, and the modules and the data that it reads.
    pub fn context(&mut self, tests: &[String]) -> Result<Result<Context, Refusal>> {
        if let Some(known) = self.contexts.get(tests) {
            return Ok(known.clone());
        }
        let mut lines = Lines::default();
        for own in tests.iter().filter_map(|test| self.trials.get(test)?.lines.as_ref().ok()) {
            lines.ran.extend(own.ran.iter().cloned());
            lines.ran_in_fixtures.extend(own.ran_in_fixtures.iter().cloned());
            lines.inputs.files.extend(own.inputs.files.iter().cloned());
            lines.inputs.packages.extend(own.inputs.packages.clone());
        }
        let side = Shown { lab: self.lab, edits: self.edits, lines: &lines };
        // A test with parameters may need the files that those were read from.
        let test = tests.iter().find(|test| test.ends_with(']')).unwrap_or(&tests[0]);
        let entry = self.trials.get(test).map_or(Entry::Test(test), |trial| trial.entry(test));
        let context = context::excerpts(self.request, entry, &[side], &Methods::new(), Imported::Needed)?;
        self.contexts.insert(tests.to_vec(), context.clone());
        Ok(context)
    }

    /// The code for one question. Its function stays whole, and so does the test.
    fn trimmed(&self, context: &Context, Asked { question, target, .. }: &Asked) -> Result<(Vec<Excerpt>, Gaps)> {
        let mut excerpts = context.sides.concat();
        let sources = excerpts.iter().map(|excerpt| self.lab.sources.find(&excerpt.path, self.edits));
        let sources = sources.collect::<Result<Vec<_>>>()?;
        let trials = Vec::from_iter(question.tests.iter().filter_map(|test| self.trials.get(test)));
        let script =
            trials.first().and_then(|trial| trial.workload.as_ref()).map(|it| SourceFile::of_script(&it.script));
        let lines = trials.iter().filter_map(|trial| trial.lines.as_ref().ok());
        let places = Vec::from_iter(lines.flat_map(|lines| lines.ran.iter().chain(&lines.ran_in_fixtures)));
        let (mut files, mut chars) = (Vec::new(), 0);
        for (Excerpt { path, module, shown, .. }, source) in excerpts.iter_mut().zip(&sources) {
            let Some(Ok((text, outline))) = source.as_deref().or(script.as_ref()).map(|it| &it.analysed) else {
                continue;
            };
            let at_import = context.at_import.get(path);
            let whole = Vec::from_iter(outline.methods().filter(|method| {
                let is_asked = *path == target.file.path
                    && (method.first_line..=method.last_line).contains(&target.function.def_line);
                is_asked || at_import.is_some_and(|methods| methods.contains(&method.name))
            }));
            // Another condition can lead anywhere.
            let may_fold = question.kind != Kind::WhatIf && source.is_some() && *path != file_of(&question.tests[0]);
            let ran = places.iter().filter(|place| may_fold && place.path == *path).map(|place| place.line);
            let ran =
                ran.filter(|line| !whole.iter().any(|method| (method.first_line..=method.last_line).contains(line)));
            chars += listing::render(text, shown).len();
            files.push(TrimmedFile { text, outline, module, ran: ran.collect(), shown });
        }
        if chars <= USUAL_EXACT_CHARS {
            return Ok((excerpts, Gaps::Numbered));
        }
        trimming::trim(&mut files, context.reads_docstring);
        Ok((excerpts, Gaps::Bare))
    }

    pub fn item(&mut self, solved: &Solved, variant_of: Option<&Item>) -> Result<Result<Item, Refusal>> {
        let Solved { mined, answer, steps } = solved;
        let (lab, question, target) = (self.lab, &mined.asked.question, &mined.asked.target);
        let context = or_refuse!(self.context(&question.tests)?);
        let (files, gaps) = self.trimmed(&context, &mined.asked)?;
        let (subject, details, function) = (lab.host.subject, &question.details, &target.function);
        let workload = self.trials.get(&question.tests[0]).and_then(|trial| trial.workload.clone());
        let names =
            answer.as_object().filter(|_| question.kind == Kind::Arguments).into_iter().flat_map(|all| all.keys());
        let mut values = json!({
            "kind": question.kind, "tests": question.tests, "is_workload": workload.is_some(), "is_estimate": mined.is_estimate,
            "function": target.full_name(), "module": target.file.module, "path": target.file.path, "def_line": function.def_line,
            "call": details.call, "line": details.line, "var": details.var, "iteration": details.iteration,
            "visit": details.visit, "expr": details.expr, "names": Vec::from_iter(names),
            "python": subject.environment.version(), "runner": lab.host.runner.description(), "inputs": context.inputs,
        });
        if gaps != Gaps::default() {
            values["gaps"] = json!(gaps);
        }
        let prompt = Prompt {
            templates: vec![("user".to_owned(), lab.suite.put_blob(TEMPLATE)?)],
            values: serde_json::from_value(values)?,
            files,
            tree: Some(lab.stored_tree()?),
        };
        // The id stands for the question, so that an imported answer cannot meet a prompt that its model never saw.
        let prompt_digest = prompt_digest(&lab.suite.messages(&prompt)?);
        // A length is recorded as the text of a value.
        let quantity = answer.as_str().filter(|_| mined.is_estimate).and_then(|text| text.parse::<u64>().ok());
        let meta = Meta {
            question: question.clone(),
            path: target.file.path.clone(),
            lines: (function.def_line, function.last_line),
            source: subject.source.clone(),
            difficulty: Difficulty::of_rung(mined.work.rung()),
            rung: Some(mined.work.rung()),
            work: Some(mined.work),
            steps: mined.steps,
            distance: mined.distance,
            estimate: mined.is_estimate,
            workload,
            grown: self.grown.cloned(),
            has_literal_inputs: None,
            variant_of: variant_of.map(|original| original.id.clone()),
        };
        Ok(Ok(Item {
            id: format!("{}/{}", TASK.name, &prompt_digest.as_str()[..16]),
            task: TASK.name.to_owned(),
            kind: question.kind.name(),
            group: format!("{}/{}", TASK.name, Digest::of_parts([subject.tree.digest.as_str(), self.group]).short()),
            prompt_digest,
            prompt,
            truth: serde_json::to_value(Truth { answer: quantity.map_or_else(|| answer.clone(), Value::from) })?,
            meta: serde_json::to_value(meta)?,
            reference: serde_json::to_value(Reference { steps: steps.clone() })?,
        }))
    }
}
