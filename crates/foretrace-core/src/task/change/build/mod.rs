//! Builds `change` items. Each source of changes sets two sides beside each other as a `Contrast`, and the items are
//! made from that alone.

mod breaks;
mod commits;
mod diff;
mod exhibit;
mod instances;
mod neutral;
mod project;
mod ratios;
mod seeded;

use anyhow::Result;
use rand_chacha::ChaCha8Rng;
use serde::Serialize;

use super::ChangeOptions;
use super::shapes::{BREAKS, COST, GROWTH, Meta, Origin};
use crate::digest::seeded;
use crate::error::usage;
use crate::event::Notify;
use crate::language::{Language, Purpose, WorkloadSearch};
use crate::record::{InstanceSetup, Lab, Refusal, Workload, WorkloadOrigin};
use crate::suite::{Exclusion, Reserve};
use crate::task::{Builder, BuiltItem, CandidateResult, Candidates, ItemSet, Material, Request, Summary};
use crate::text::pattern;

/// Changes can be made without end, so a build with no limit looks for about this many items.
const USUAL_ITEMS: usize = 30;

type Made = Result<BuiltItem, Refusal>;

/// What is known of an item before it is measured.
#[derive(Clone)]
struct Question<'a> {
    request: &'a Request,
    meta: Meta,
    group: String,
    /// The files that differ between the sides, and that are compiled.
    compiled: &'a [String],
}

impl Question<'_> {
    /// It follows from the seed and from the change, wherever the source lies.
    fn random(&self, purpose: &str, name: &str) -> ChaCha8Rng {
        let Meta { instance_id, patch_by, edits, .. } = &self.meta;
        let change = Vec::from_iter(instance_id.iter().chain(patch_by).chain(edits).map(String::as_str));
        seeded(self.request.seed, &[&[purpose, name], &change[..]].concat())
    }

    fn is_of_dataset(&self) -> bool {
        matches!(self.meta.origin, Origin::Dataset | Origin::Agent)
    }

    /// Workloads that were grown from one test are not independent, nor are the sub-benchmarks of one function.
    fn about(&self, lab: &Lab, workload: &Workload) -> Self {
        let has_family = matches!(workload.origin, WorkloadOrigin::Grown(_)) || workload.iterations.is_some();
        let family = if has_family { workload.origin.detail() } else { &workload.name };
        Self { group: format!("{}:{family}", lab.host.subject.name), ..self.clone() }
    }
}

#[derive(Clone, Copy)]
struct Kinds {
    cost: bool,
    growth: bool,
    breaks: bool,
}

impl Kinds {
    /// None if the user names no kind of this task.
    fn named(request: &Request) -> Option<Self> {
        let [cost, growth, breaks] = [COST, GROWTH, BREAKS].map(|kind| request.kinds.iter().any(|asked| asked == kind));
        (cost || growth || breaks).then_some(Self { cost, growth, breaks })
    }

    fn of(request: &Request) -> Self {
        Self::named(request).unwrap_or(Self { cost: true, growth: true, breaks: false })
    }
}

pub fn build(material: Material, request: &Request, notify: Notify) -> Result<Summary> {
    let options: ChangeOptions = request.options()?;
    let is_dataset = matches!(material, Material::Fixes(fixes, _) if !matches!(fixes.setup, InstanceSetup::History(_)));
    if !options.patches.is_empty() && !is_dataset {
        return Err(usage(
            "--patches is for a dataset, and this is a project",
            "Name the dataset that they were written for.",
        ));
    }
    match material {
        Material::Project(lab) => project::build([lab, lab], Origin::Seeded, request, notify),
        Material::Pair(labs) => project::build(labs, Origin::Against, request, notify),
        Material::Fixes(fixes, suite) if is_dataset => instances::build(fixes, suite, request, notify),
        Material::Fixes(fixes, suite) => commits::build(fixes, suite, request, notify),
        Material::Programs(..) => Err(usage("the change task needs a project", "Leave --task out.")),
    }
}

/// The user's workloads, or else `wanted` or more from the project, which are the same for all shards of one cache.
fn workloads(lab: &Lab, request: &Request, wanted: usize, notify: Notify) -> Result<Vec<Workload>> {
    let files = request.options::<ChangeOptions>()?.workloads;
    let wanted = wanted.min(request.allowance.search_limit.unwrap_or(usize::MAX));
    let mut found = match files.is_empty() {
        true => {
            let search =
                WorkloadSearch { selectors: &request.selectors, wanted, seed: request.seed, purpose: Purpose::Compare };
            lab.language().workloads(lab, &mut lab.host.worker(), search, notify)?
        }
        false => Workload::read_all(&files, lab)?,
    };
    Workload::dedup(&mut found);
    Ok(found)
}

/// Those of the changed paths that a build compiles into the project.
fn compiled(language: &dyn Language, paths: &[String]) -> Vec<String> {
    let is_accessory = |path: &str| pattern!(r"(^|/)(docs?|examples?|benchmarks?|tests?|\.\w+)/").is_match(path);
    paths.iter().filter(|path| language.is_compiled_in(path) && !is_accessory(path)).cloned().collect()
}

/// Adds an item as a set of its own, unless another has its prompt; or else says why there is none.
fn offer(result: &mut CandidateResult, name: &str, made: Made) {
    let is_known = |made: &BuiltItem| {
        result.sets.iter().flat_map(|set| &set.members).any(|it| it.item.prompt_digest == made.item.prompt_digest)
    };
    match made {
        Ok(made) if is_known(&made) => {
            result.exclusions.push(Exclusion::of(name, ("repeats another item", String::new())))
        }
        Ok(made) => result.sets.push(ItemSet::new([made], 1)),
        Err(refusal) => result.exclusions.push(Exclusion::of(name, refusal)),
    }
}

fn alone(name: &str, made: Made) -> CandidateResult {
    let mut result = CandidateResult::default();
    offer(&mut result, name, made);
    result
}

/// Tries the candidates for `cost` first, for two thirds of the limit, and then those for `growth` and `breaks` in turn.
fn try_kinds<W: Send, C: Sync + Serialize>(
    mut builder: Builder,
    workers: impl Iterator<Item = W>,
    (noun, flag): (&'static str, &'static str),
    [costs, growths, breaks]: [Vec<C>; 3],
    make: impl Fn(&mut W, &C) -> Result<CandidateResult> + Sync,
) -> Result<Summary> {
    let mut others = Vec::from_iter(growths.into_iter().enumerate().chain(breaks.into_iter().enumerate()));
    others.sort_by_key(|(turn, _)| *turn);
    let items = builder.request.limit.map(|limit| if others.is_empty() { limit } else { (2 * limit).div_ceil(3) });
    builder.reserve = (!costs.is_empty()).then(|| Reserve { kind: COST.to_owned(), candidates: costs.len(), items });
    let all = Vec::from_iter(costs.into_iter().chain(others.into_iter().map(|(_, candidate)| candidate)));
    builder.try_in_order(workers, Candidates { all: &all, noun, flag, least_items: 1 }, make)
}
