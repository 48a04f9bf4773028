//! Puts suites together. The results of shards are taken as one build would have taken them; other builds are copied.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Context, Result};

use crate::error::{failure, usage};
use crate::event::{Event, Notify};
use crate::suite::{Build, BuildId, StoredShard, Suite};
use crate::task::candidate::CandidateResult;
use crate::task::selector::{Selector, Summary};
use crate::task::turns::Turns;

/// How many results or items are written at once.
const BATCH: usize = 100;

/// Shards that stopped before the limit was filled.
#[derive(Debug, thiserror::Error)]
#[error("the shards gave {items} of {limit} items before one of them stopped")]
pub struct Short {
    items: usize,
    limit: usize,
    /// The number of candidates that should be enough.
    pub reach: usize,
}

/// A build in one of the suites.
struct Found<'a> {
    suite: &'a Suite,
    id: BuildId,
    build: Build,
}

/// The builds of some suites, which are known to fit together.
pub struct Merger<'a> {
    suites: &'a [Suite],
    /// The builds that become one. Shards are in the order of their numbers.
    sets: Vec<Vec<Found<'a>>>,
}

impl<'a> Merger<'a> {
    pub fn check(suites: &'a [Suite]) -> Result<Self> {
        let mut sets: Vec<Vec<Found>> = Vec::new();
        for suite in suites {
            for (id, build) in suite.builds_with_ids()? {
                // One folder may have another path on each machine.
                let belongs = |Found { build: other, .. }: &Found| {
                    other.task == build.task
                        && (other.source == build.source
                            || plan_of(other).is_some() && plan_of(other) == plan_of(&build))
                };
                match sets.iter_mut().find(|set| set.iter().any(belongs)) {
                    Some(set) => set.push(Found { suite, id, build }),
                    None => sets.push(vec![Found { suite, id, build }]),
                }
            }
        }
        for set in sets.iter_mut().filter(|set| set.iter().any(|found| found.build.shard.is_some())) {
            check_shards(set)?;
        }
        Ok(Self { suites, sets })
    }

    /// Gives each task with what it now has from one source.
    pub fn write(&self, out: &Suite, notify: Notify) -> Result<Vec<(String, Summary)>> {
        for (done, suite) in (1..).zip(self.suites) {
            out.absorb(suite).with_context(|| format!("cannot merge {}", suite.folder().display()))?;
            notify(Event::Progress { label: "Merging suites".into(), done, total: self.suites.len() as u64 });
        }
        let write = |set: &Vec<Found>| {
            let summary = match &set[0].build.shard {
                Some(part) => replay(set, part, out, notify)?,
                None => copy(set, out, notify)?,
            };
            Ok((set[0].build.task.clone(), summary))
        };
        self.sets.iter().map(write).collect()
    }
}

fn plan_of(build: &Build) -> Option<(usize, &crate::suite::BuildPlan)> {
    build.shard.as_ref().map(|part| (part.count, &part.plan))
}

/// Leaves one build for each number, in order.
fn check_shards(set: &mut Vec<Found>) -> Result<()> {
    let name = |found: &Found| found.suite.folder().display().to_string();
    if let Some(other) = set.iter().find(|found| plan_of(&found.build) != plan_of(&set[0].build)) {
        return Err(usage(
            format!("{} and {} are not shards of one build of {}", name(&set[0]), name(other), other.build.source),
            "Build every shard with one foretrace, from the same files, and with the same options and count of shards.",
        ));
    }
    let count = plan_of(&set[0].build).map_or(0, |(count, _)| count);
    let mut by_number = BTreeMap::new();
    for found in set.drain(..).filter(|found| found.build.complete) {
        by_number.entry(found.build.shard.as_ref().map_or(0, |part| part.number)).or_insert(found);
    }
    let missing = (1..=count).filter(|number| !by_number.contains_key(number));
    let missing: Vec<String> = missing.map(|number| format!("{number}/{count}")).collect();
    if !missing.is_empty() {
        return Err(failure(
            format!("these shards are missing, or did not run to their end: {}", missing.join(", ")),
            "Name all of the shards. Repeating a shard's `foretrace build` resumes it.",
        ));
    }
    set.extend(by_number.into_values());
    Ok(())
}

fn replay(shards: &[Found], StoredShard { plan, .. }: &StoredShard, out: &Suite, notify: Notify) -> Result<Summary> {
    let (python, runner, warnings) = Default::default();
    let blank =
        Build { python, runner, warnings, machine: None, complete: false, shard: None, ..shards[0].build.clone() };
    let mut selector = Selector::begin(out, blank, plan.clone(), notify)?;
    let result = |found: &Found, candidate| found.suite.result::<CandidateResult>(found.id, candidate);
    selector.take(result(&shards[0], None)?.unwrap_or_default())?;
    let mut turns = Turns::new(plan, 0, 1);
    while let Some(&candidate) = turns.next(&mut selector, |items| items, 0, 0).first() {
        let Some(result) = result(&shards[candidate % shards.len()], Some(candidate))? else {
            selector.save()?;
            let (items, limit) = (selector.items(), plan.limit.unwrap_or_default());
            let reach = (2 * (candidate + shards.len()).saturating_mul(limit) / items.max(1)).min(plan.tries);
            let hint = format!("Repeat each shard's `foretrace build` with --shard-reach {reach}, and merge again.");
            return Err(failure("the limit is not filled", hint).context(Short { items, limit, reach }));
        };
        selector.take(result)?;
        if candidate % BATCH == 0 {
            selector.save()?;
        }
    }
    selector.finish()
}

/// Of two items with one id, the first is kept.
fn copy(builds: &[Found], out: &Suite, notify: Notify) -> Result<Summary> {
    let mut build = Build { complete: false, ..builds[0].build.clone() };
    let id = out.begin_build(&build)?;
    let (mut prompts, mut excluded, mut differing) = (HashMap::new(), HashSet::new(), 0);
    for found in builds {
        let mut keys = found.suite.item_keys_of(found.id)?;
        keys.retain(|key| match prompts.get(&key.id) {
            Some(kept) => {
                differing += usize::from(*kept != key.prompt_digest);
                false
            }
            None => prompts.insert(key.id.clone(), key.prompt_digest.clone()).is_none(),
        });
        for batch in keys.chunks(BATCH) {
            let read = |id: &str| Ok((found.suite.item(id)?, found.suite.measured_on(id)?));
            out.extend_build(id, &build, &batch.iter().map(|key| read(&key.id)).collect::<Result<Vec<_>>>()?, &[])?;
        }
        let mut exclusions = found.suite.exclusions_of(found.id)?;
        exclusions.retain(|exclusion| excluded.insert((exclusion.name.clone(), exclusion.reason.clone())));
        let warnings = found.build.warnings.iter().filter(|warning| !build.warnings.contains(warning));
        build.warnings.extend(Vec::from_iter(warnings.cloned()));
        out.extend_build(id, &build, &[], &exclusions)?;
    }
    if differing > 0 {
        notify(Event::Warning(format!(
            "{differing} items were built more than once, with prompts that differ; the first of each is kept, and \
             answers to the others do not count for it"
        )));
    }
    out.update_build(id, &Build { complete: builds.iter().all(|found| found.build.complete), ..build })?;
    Ok(Summary { items: prompts.len(), ..Summary::default() })
}
