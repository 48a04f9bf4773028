//! Builds items from a repository's commits. Neighbouring commits share one set of workloads, and each commit is
//! measured on those that run what it changes.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use rand::Rng;

use super::super::TASK;
use super::super::shapes::{Meta, Origin};
use super::diff::{changed_functions, is_changed};
use super::{Kinds, Question, USUAL_ITEMS, alone, breaks, compiled, instances, offer, ratios, try_kinds, workloads};
use crate::error::failure;
use crate::event::{Event, Notify};
use crate::record::{Contrast, Edits, Fixes, InstanceSetup, Lab, Place, Refusal, Side, Sides, Workload};
use crate::source::Subject;
use crate::source::dataset::{Instance, touched_files};
use crate::suite::{Exclusion, Suite};
use crate::task::{Builder, CandidateResult, Request, Summary, order};
use crate::worker::Host;

/// This many commits in a row share the workloads that were grown on the newest of them.
const ERA: usize = 200;
/// A commit is tried on this many workloads, and gives at most this many items.
const MOST_TRIED: usize = 4;
const MOST_ITEMS: usize = 2;
/// Most commits are ties, so only this share of them is measured as one.
const TIE_SHARE: f64 = 0.2;
/// The commits whose messages match this are the likeliest to be no ties, and are tried first. No prompt shows a message.
const ABOUT_COST: &str = "perf|fast|speed|slow|optimi[sz]|efficien|quadratic|cach(e|ing)|memory|lazy|overhead";
/// Under a limit, the other kinds get their turn after this many commits for each item.
const FIRST_TRIES_PER_ITEM: usize = 3;
/// If the newest commits cannot be set up, this many are tried.
const MOST_SET_UPS: usize = 5;
/// A shorter line, such as `else:`, says nothing of where a hunk is.
const LEAST_TELLING_CHARS: usize = 10;
const NOT_REACHED: &str = "no workload runs what it changes";

#[derive(serde::Serialize)]
enum Candidate<'a> {
    /// With the number of its era.
    Cost(usize, &'a Instance),
    Growth(usize),
    Breaks(&'a Instance),
}

/// The workloads of an era, and what they run on its newest commit.
struct Pool {
    subject: Subject,
    workloads: Vec<(Workload, Vec<(Place, f64)>)>,
    /// The text of each line that any of them runs, and the name of each file.
    lines: HashSet<String>,
    files: BTreeSet<String>,
}

struct Eras<'a> {
    fixes: &'a Fixes,
    suite: &'a Suite,
    request: &'a Request,
    notify: Notify<'a>,
    /// Each is made when it is first needed.
    pools: Vec<Mutex<Option<Arc<Pool>>>>,
}

pub fn build(fixes: &Fixes, suite: &Suite, request: &Request, notify: Notify) -> Result<Summary> {
    let (dataset, kinds, salt) = (&fixes.dataset, Kinds::of(request), request.seed.to_string());
    let mut builder = Builder::new(TASK.name, &dataset.source, suite, request, notify);
    let chunks = dataset.instances.chunks(ERA);
    let eras = Eras { fixes, suite, request, notify, pools: chunks.clone().map(|_| Mutex::default()).collect() };
    let shuffled = chunks.enumerate().flat_map(|(era, commits)| {
        order::spread(commits, &salt, |commit| [commit.id.clone(), String::new()]).into_iter().map(move |it| (era, it))
    });
    let mut shuffled = Vec::from_iter(shuffled);
    if let InstanceSetup::History(history) = &fixes.setup {
        let likely = history.mentioning(ABOUT_COST)?;
        shuffled.sort_by_key(|(era, commit)| (*era, !likely.contains(&commit.id)));
    }
    let costs = shuffled.iter().filter(|_| kinds.cost).map(|&(era, commit)| Candidate::Cost(era, commit));
    let with_tests = shuffled.iter().filter(|(_, commit)| kinds.breaks && !commit.test_patch.is_empty());
    let breaks = with_tests.map(|(_, commit)| Candidate::Breaks(commit));

    // Sizes are compared on the newest commit.
    let newest = (kinds.cost || kinds.growth).then(|| eras.pool(0)).transpose()?;
    let host = newest.as_ref().map(|pool| Host::new(&pool.subject, &fixes.options)).transpose()?;
    let lab = host.as_ref().map(|host| Lab::new(host, suite));
    if let Some(lab) = &lab {
        builder.measured_under(&lab.conditions(&mut lab.host.worker())?);
    }
    let found = newest.as_ref().map_or(&[][..], |pool| &pool.workloads);
    let places = if request.shard.is_some() { 2 * eras.breadth() } else { found.len() };
    let growths = (0..places).filter(|_| kinds.growth).map(Candidate::Growth);

    let workers = std::iter::repeat_with(|| lab.as_ref().map(|lab| Contrast::new([lab; 2])));
    let (mut costs, mut growths, breaks) = (Vec::from_iter(costs), Vec::from_iter(growths), Vec::from_iter(breaks));
    if let Some(limit) = request.limit.filter(|_| !growths.is_empty()) {
        growths.extend(costs.split_off(limit.saturating_mul(FIRST_TRIES_PER_ITEM).min(costs.len())));
    }
    let candidates = [costs, growths, breaks];
    try_kinds(builder, workers, ("commits", "--since"), candidates, |unchanged, candidate| {
        Ok(match (candidate, unchanged) {
            (&Candidate::Cost(era, commit), _) => eras.cost(era, commit)?,
            (&Candidate::Growth(place), Some(contrast)) if place < found.len() => {
                let (workload, meta) =
                    (&found[place].0, Meta { instance_id: None, ..eras.meta(&dataset.instances[0]) });
                let question = Question { request, meta, group: String::new(), compiled: &[] };
                alone(&workload.name, ratios::growth(contrast, &question.about(contrast.labs[0], workload), workload)?)
            }
            (Candidate::Growth(_), _) => CandidateResult::default(),
            (Candidate::Breaks(commit), _) => eras.with_sides(commit, |sides, question, result| {
                let files = Vec::from_iter(touched_files(&commit.test_patch).into_iter().filter(|it| is_test_file(it)));
                let mut tests = Vec::new();
                for file in files.iter().filter(|file| sides.lab(Side::After).sources.has(file)).collect::<Vec<_>>() {
                    let found = sides.lab(Side::After).discover(sides.worker(Side::After), std::slice::from_ref(file));
                    tests.extend(found?.tests);
                }
                let mut contrast = Contrast::new(Side::BOTH.map(|side| sides.lab(side)));
                let surveyed = breaks::survey(&mut contrast, &order::candidates(&tests, request.seed))?;
                offer(result, &commit.id, breaks::item(&mut contrast, question, sides.fix_changes, &surveyed)?);
                Ok(())
            })?,
        })
    })
}

fn is_test_file(path: &str) -> bool {
    crate::text::pattern!(r"(^|/)(test[^/]*|[^/]*_tests?)\.py$").is_match(path)
}

impl Eras<'_> {
    /// How many workloads an era should have. Most commits change code that few of them run.
    fn breadth(&self) -> usize {
        self.request.limit.unwrap_or(USUAL_ITEMS).clamp(10, 100) * 2
    }

    fn meta(&self, commit: &Instance) -> Meta {
        instances::meta(self.fixes, commit, Origin::Commit)
    }

    fn pool(&self, era: usize) -> Result<Arc<Pool>> {
        let mut slot = self.pools[era].lock().unwrap_or_else(PoisonError::into_inner);
        let mut refusal: Refusal = Default::default();
        for commit in self.fixes.dataset.instances.iter().skip(era * ERA).take(MOST_SET_UPS) {
            if slot.is_none() {
                let subject = |sides: &mut Sides| Ok(sides.lab(Side::After).host.subject.clone());
                match self.fixes.with_sides(commit, self.suite, self.notify, subject)? {
                    Ok(subject) => *slot = Some(Arc::new(self.grow(subject)?)),
                    Err(why) => refusal = why,
                }
            }
        }
        let hint = "Check that the project installs. --setup COMMAND or --python PATH may help, and --since skips old commits.";
        slot.clone()
            .ok_or_else(|| failure(format!("the commit on which to find workloads {}: {}", refusal.0, refusal.1), hint))
    }

    fn grow(&self, subject: Subject) -> Result<Pool> {
        let (mut found, mut lines, mut files) = (Vec::new(), HashSet::new(), BTreeSet::new());
        {
            let host = Host::new(&subject, &self.fixes.options)?;
            let lab = Lab::new(&host, self.suite);
            let (all, mut contrast) =
                (workloads(&lab, self.request, self.breadth(), self.notify)?, Contrast::new([&lab; 2]));
            let total = all.len() as u64;
            for (done, workload) in (0..).zip(all) {
                (self.notify)(Event::Progress { label: "Finding what the workloads run".into(), done, total });
                let visits = contrast.session(0, &workload).visits()?;
                for places in visits.chunk_by(|a, b| a.0.path == b.0.path) {
                    let file = lab.sources.file(&places[0].0.path, &Edits::default())?;
                    let text = Vec::from_iter(file.analysed.iter().flat_map(|(text, _)| text.split('\n')));
                    let texts = places.iter().filter_map(|(place, _)| text.get((place.line as usize).checked_sub(1)?));
                    lines.extend(texts.map(|line| line.trim().to_owned()).filter(|it| it.len() >= LEAST_TELLING_CHARS));
                    files.insert(file.path.clone());
                }
                found.push((workload, visits));
            }
        }
        Ok(Pool { subject, workloads: found, lines, files })
    }

    /// Does `work` on a commit whose change needs no compiler.
    fn with_sides(
        &self,
        commit: &Instance,
        work: impl FnOnce(&mut Sides, &Question, &mut CandidateResult) -> Result<()>,
    ) -> Result<CandidateResult> {
        let question =
            Question { request: self.request, meta: self.meta(commit), group: commit.id.clone(), compiled: &[] };
        let made = self.fixes.with_sides(commit, self.suite, self.notify, |sides| {
            if let Some(path) = compiled(sides.lab(Side::After).language(), sides.fix_changes).pop() {
                return Ok(Exclusion::of(&commit.id, (instances::NOT_REBUILT, path)).into());
            }
            let mut result = CandidateResult::default();
            work(sides, &question, &mut result)?;
            if !result.sets.is_empty() {
                result.conditions = Some(sides.lab(Side::After).conditions(sides.worker(Side::After))?);
            }
            Ok(result)
        })?;
        Ok(made.unwrap_or_else(|refusal| Exclusion::of(&commit.id, refusal).into()))
    }

    fn cost(&self, era: usize, commit: &Instance) -> Result<CandidateResult> {
        let pool = match self.pool(era) {
            Err(error) if !crate::error::is_fatal(&error) => {
                return Ok(Exclusion::of(&commit.id, ("has no workloads", format!("{error:#}"))).into());
            }
            pool => pool?,
        };
        // A checkout is spared unless a hunk is near a line that runs. The user's own workloads are few, and always tried.
        let is_near = commit.patch.lines().any(|line| line.get(1..).is_some_and(|it| pool.lines.contains(it.trim())));
        let is_chosen = pool.workloads.iter().any(|(workload, _)| ratios::is_chosen(workload));
        if !(is_near || is_chosen) || !touched_files(&commit.patch).iter().any(|path| pool.files.contains(path)) {
            return Ok(Exclusion::of(&commit.id, (NOT_REACHED, String::new())).into());
        }
        self.with_sides(commit, |sides, question, result| {
            let (labs, unedited) = (Side::BOTH.map(|side| sides.lab(side)), Edits::default());
            let changed = changed_functions(labs.map(|lab| (lab, &unedited)), sides.fix_changes)?;
            let share = |visits: &[(Place, f64)]| {
                let reached = visits.iter().filter(|(place, _)| is_changed(&changed, &place.path, &place.method));
                reached.map(|(_, count)| count).sum::<f64>()
                    / visits.iter().map(|(_, count)| count).sum::<f64>().max(1.0)
            };
            let mut ranked = Vec::from_iter(pool.workloads.iter().map(|(workload, visits)| (share(visits), workload)));
            ranked.retain(|(share, _)| *share > 0.0 || is_chosen && !changed.is_empty());
            ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
            result
                .exclusions
                .extend(ranked.is_empty().then(|| Exclusion::of(&commit.id, (NOT_REACHED, String::new()))));
            let (mut contrast, wants_tie) = (Contrast::new(labs), question.random("tie", "").random_bool(TIE_SHARE));
            for (_, workload) in ranked.into_iter().take(if is_chosen { usize::MAX } else { MOST_TRIED }) {
                if is_chosen || result.sets.len() < MOST_ITEMS {
                    let made = ratios::cost(
                        &mut contrast,
                        question,
                        workload,
                        wants_tie && (is_chosen || result.sets.is_empty()),
                    )?;
                    offer(result, &format!("{} {}", commit.id, workload.name), made);
                }
            }
            Ok(())
        })
    }
}
