//! Builds items from a dataset's instances: about each one's own patch, or about the patches that agents wrote for it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::super::shapes::{Meta, Origin};
use super::super::{ChangeOptions, TASK};
use super::breaks::{self, MOST_TRIED};
use super::{Kinds, Question, compiled, offer, ratios};
use crate::error::usage;
use crate::event::{Event, Notify};
use crate::record::{Contrast, Fixes, Lab, Listed, Outcome, Refusal, Side, Sides, Workload, or_refuse};
use crate::source::Subject;
use crate::source::dataset::Instance;
use crate::source::dataset::predictions::{AgentPatch, AgentPatches};
use crate::suite::{Exclusion, Suite};
use crate::task::{Builder, CandidateResult, Candidates, Request, Summary, order};
use crate::worker::Host;

pub const NOT_REBUILT: &str = "changes compiled code, which is not built again";

pub fn meta(fixes: &Fixes, instance: &Instance, origin: Origin) -> Meta {
    let (repo, instance_id) = (Some(instance.repo.clone()), Some(instance.id.clone()));
    Meta { source: fixes.dataset.source.clone(), origin, repo, instance_id, ..Meta::default() }
}

struct Maker<'a> {
    fixes: &'a Fixes,
    request: &'a Request,
    options: &'a ChangeOptions,
    notify: Notify<'a>,
}

pub fn build(fixes: &Fixes, suite: &Suite, request: &Request, notify: Notify) -> Result<Summary> {
    let (dataset, options, mut agents) = (&fixes.dataset, request.options::<ChangeOptions>()?, AgentPatches::default());
    options.patches.iter().try_for_each(|path| agents.read(path))?;
    fixes.check_selectors(&request.selectors)?;
    let mut by_instance = BTreeMap::<&str, Vec<&AgentPatch>>::new();
    agents.patches.iter().for_each(|patch| by_instance.entry(&patch.instance_id).or_default().push(patch));
    let chosen =
        dataset.instances.iter().filter(|it| by_instance.is_empty() || by_instance.contains_key(it.id.as_str()));
    let chosen = Vec::from_iter(chosen.map(|it| (it, by_instance.get(it.id.as_str()).cloned().unwrap_or_default())));
    if let Some(example) = by_instance.keys().next().filter(|_| chosen.is_empty()) {
        let message = format!("--patches has no patch for a chosen instance of {}", dataset.source);
        return Err(usage(message, format!("Its patches are for instances such as {example}. Name their dataset.")));
    }

    let mut builder = Builder::new(TASK.name, &dataset.source, suite, request, notify);
    for (row, why) in dataset.broken.iter().chain(&agents.broken) {
        builder.exclude(Exclusion::of(row, ("its row is broken", why.clone())));
    }
    let mut runnable = Vec::new();
    for (instance, patches) in chosen {
        match fixes.lacks_recipe(instance) {
            Some(refusal) => builder.exclude(Exclusion::of(&instance.id, refusal)),
            None => runnable.push((instance, patches)),
        }
    }
    let all = order::spread(runnable, &request.seed.to_string(), |(it, _)| [it.repo.clone(), it.id.clone()]);
    let maker = Maker { fixes, request, options: &options, notify };
    let candidates = Candidates { all: &all, noun: "instances", flag: "--instance", least_items: 1 };
    builder.try_in_order(std::iter::repeat(()), candidates, |(), (instance, patches)| {
        let made = fixes.with_sides(instance, suite, notify, |sides| maker.make(sides, patches))?;
        Ok(made.unwrap_or_else(|refusal| Exclusion::of(&instance.id, refusal).into()))
    })
}

impl Maker<'_> {
    fn make(&self, sides: &mut Sides, patches: &[&AgentPatch]) -> Result<CandidateResult> {
        let (instance, before) = (sides.instance, sides.lab(Side::Before));
        let conditions = Some(before.conditions(sides.worker(Side::Before))?);
        let mut result = CandidateResult { conditions, ..CandidateResult::default() };
        let mut workloads = Workload::read_all(&self.options.workloads, before)?;
        match sides.workloads()? {
            Some(Ok(own)) => workloads.extend(own),
            Some(Err(refusal)) => offer(&mut result, &instance.id, Err(refusal)),
            None => {}
        }
        // What an instance has decides what it is asked about, unless the user does.
        let has_tests = instance.workload.is_none();
        let usual = Kinds { cost: !workloads.is_empty(), growth: false, breaks: workloads.is_empty() && has_tests };
        let kinds = Kinds::named(self.request).unwrap_or(usual);
        let lacks = [
            ("has no workload", (kinds.cost || kinds.growth) && workloads.is_empty()),
            ("lists no tests", kinds.breaks && !has_tests),
        ];
        for (reason, _) in lacks.into_iter().filter(|(_, is_lacking)| *is_lacking) {
            offer(&mut result, &instance.id, Err((reason, String::new())));
        }
        let question = Question {
            request: self.request,
            meta: meta(self.fixes, instance, Origin::Dataset),
            group: instance.id.clone(),
            compiled: &[],
        };
        for workload in workloads.iter().filter(|_| kinds.growth) {
            offer(&mut result, &instance.id, ratios::growth(&mut Contrast::new([before; 2]), &question, workload)?);
        }
        workloads.retain(|_| kinds.cost);
        let surveyed = if kinds.breaks && has_tests { Some(self.survey(sides)?) } else { None };

        for (patch_by, patch) in
            distinct(instance, patches).into_iter().filter(|_| !workloads.is_empty() || surveyed.is_some())
        {
            let name = Vec::from_iter([instance.id.as_str()].into_iter().chain(patch_by.as_deref())).join(" ");
            let (subject, changed) = match self.patched(before.host.subject, instance, &patch)? {
                Ok(patched) => patched,
                Err(refusal) => {
                    offer(&mut result, &name, Err(refusal));
                    continue;
                }
            };
            let (host, compiled) = (Host::new(&subject, before.host.options)?, compiled(before.language(), &changed));
            let after = Lab::new(&host, before.suite);
            let origin = if patch_by.is_some() { Origin::Agent } else { Origin::Dataset };
            let question = Question {
                meta: Meta { origin, patch_by, ..question.meta.clone() },
                compiled: &compiled,
                ..question.clone()
            };
            let mut contrast = Contrast::new([before, &after]);
            for workload in &workloads {
                offer(&mut result, &name, ratios::cost(&mut contrast, &question, workload, true)?);
            }
            if let Some(surveyed) = &surveyed {
                offer(&mut result, &name, breaks::item(&mut contrast, &question, &changed, surveyed)?);
            }
        }
        Ok(result)
    }

    /// The subject with a patch, compiled again if it has to be, and the paths that the patch changes.
    fn patched(
        &self,
        subject: &Subject,
        instance: &Instance,
        patch: &str,
    ) -> Result<Result<(Subject, Vec<String>), Refusal>> {
        let patched = or_refuse!(subject.patched(patch, self.notify)?.map_err(|why| ("its patch does not apply", why)));
        if patched.changed.is_empty() {
            return Ok(Err(("its patch is empty, or changes only the instance's tests", String::new())));
        }
        let subject = match (compiled(subject.tree.language, &patched.changed).pop(), &instance.rebuild) {
            (None, _) => patched.subject,
            (Some(path), None) => return Ok(Err((NOT_REBUILT, path))),
            (Some(_), Some(command)) => {
                or_refuse!(patched.subject.rebuilt(command, self.notify)?.map_err(|why| ("its rebuild_cmd fails", why)))
            }
        };
        Ok(Ok((subject, patched.changed)))
    }

    /// The instance's tests before any patch. Of those that fail, only the ones that its own patch mends here.
    fn survey(&self, sides: &mut Sides) -> Result<Vec<breaks::TestRun>> {
        let (instance, seed) = (sides.instance, self.request.seed);
        (self.notify)(Event::Step(format!("Running the tests of {}", instance.id)));
        let most = if self.fixes.pass_to_pass > 0 { self.fixes.pass_to_pass } else { MOST_TRIED };
        let passing = order::candidates(&instance.pass_to_pass, seed).into_iter().take(most).map(Listed::PassToPass);
        let (mut tests, mut seen) = (Vec::new(), BTreeSet::new());
        for listed in instance.fail_to_pass.iter().map(|id| Listed::FailToPass(id)).chain(passing).take(MOST_TRIED) {
            let found = sides.tests(listed, &self.request.selectors)?.unwrap_or_default();
            tests.extend(found.into_iter().filter(|test| seen.insert(test.clone())));
        }
        let mut contrast = Contrast::new(Side::BOTH.map(|side| sides.lab(side)));
        let mut surveyed = Vec::new();
        for run in breaks::survey(&mut contrast, &Vec::from_iter(tests.iter().map(String::as_str)))? {
            if !run.fails || sides.session(Side::After, &run.test).first_run()?.ending.outcome == Outcome::Passed {
                surveyed.push(run);
            }
        }
        Ok(surveyed)
    }
}

/// Each patch once, with all the agents that wrote it. Without any, the instance's own.
fn distinct(instance: &Instance, patches: &[&AgentPatch]) -> Vec<(Option<String>, String)> {
    let mut all = Vec::<(Option<String>, String)>::new();
    for patch in patches {
        let text = patch.beside(&instance.test_patch);
        match all.iter_mut().find(|(_, known)| *known == text) {
            Some((Some(authors), _)) => authors.extend([", ", &patch.author]),
            _ => all.push((Some(patch.author.clone()), text)),
        }
    }
    if all.is_empty() { vec![(None, instance.patch.clone())] } else { all }
}
