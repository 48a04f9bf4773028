//! One side of a bug, from its recording to its item.

use anyhow::Result;

use super::super::TASK;
use super::super::shapes::{MEMORY_LABELS, Meta, Reference, TIME_LABELS, Truth, WORKLOAD};
use crate::digest::Digest;
use crate::record::{BUSY, Edits, Entry, Lab, Labels, Lines, Place, Refusal, Workload};
use crate::suite::{Item, Prompt, prompt_digest};
pub use crate::task::BuiltItem;
use crate::task::Request;
pub use crate::task::building::unusable;
pub use crate::task::context::hidden_file;
use crate::worker::Worker;

/// Less time or memory than this is mostly the runner's and the interpreter's own.
const LEAST_MS: f64 = 1.0;
const LEAST_BYTES: f64 = 10_000.0;

/// One state of the code, and what the test did on it.
pub struct RecordedSide<'a> {
    pub lab: &'a Lab<'a>,
    pub edits: Edits,
    /// What ran, if it is not the test that `meta` names.
    pub workload: Option<Workload>,
    pub lines: Lines,
    pub truth: Labels,
    pub meta: Meta,
}

impl RecordedSide<'_> {
    pub fn entry(&self) -> Entry<'_> {
        self.workload.as_ref().map_or(Entry::Test(&self.meta.test), Entry::Workload)
    }

    /// `rerun` is an independent second measurement.
    pub fn member(
        &self,
        (worker, request): (&mut Worker, &Request),
        (group, link): (&str, Option<String>),
        prompt: Prompt,
        rerun: Labels,
    ) -> Result<BuiltItem> {
        let Self { lab, lines, truth, meta, .. } = self;
        let reference = Reference {
            rerun,
            executed_methods: lines.ran.iter().map(Place::method_name).collect(),
            executed_lines: lines.ran.iter().map(Place::line_name).collect(),
        };
        // The id stands for the question, so that an imported answer cannot meet a prompt that its model never saw.
        let mut values = prompt.values.clone();
        values.remove("loop_ns");
        let key = Digest::of(serde_json::to_vec(&(&prompt.templates, values, &prompt.files, &meta.instance_id))?);
        let mut stored = if self.workload.is_some() { Truth::of_workload(truth) } else { Truth::of_test(truth) };
        // Real bugs keep the published protocol, which scores every test and chooses none by its costs.
        let is_real_bug = meta.instance_id.is_some() && self.workload.is_none();
        let hottest = truth.hot_lines_time.first().filter(|_| !is_real_bug && !is_brief(truth));
        let hottest_line = hottest.map(|hot| hot.name.clone());
        stored.too_small = if is_real_bug { Vec::new() } else { too_small(truth) };
        // A test still asks for its outcome, time and memory. A workload without its rankings would ask too little.
        let [_, rankings @ ..] = TIME_LABELS.map(String::from);
        let unranked = (hottest.is_some() && self.workload.is_none())
            .then(|| serde_json::to_value(Truth { too_common: rankings.into(), ..stored.clone() }));
        let item = Item {
            id: format!("{}/{}", TASK.name, &key.as_str()[..16]),
            task: TASK.name.to_owned(),
            kind: if self.workload.is_some() { WORKLOAD } else { TASK.name }.to_owned(),
            group: group.to_owned(),
            prompt_digest: prompt_digest(&lab.suite.messages(&prompt)?),
            prompt,
            truth: serde_json::to_value(stored)?,
            meta: serde_json::to_value(meta)?,
            reference: serde_json::to_value(reference)?,
        };
        let was_crowded = truth.warnings.iter().any(|warning| warning == BUSY);
        Ok(BuiltItem {
            twins: self.twins(worker, request, &item)?,
            link,
            is_unstable: !truth.unstable.is_empty(),
            hottest_line,
            unranked_truth: unranked.transpose()?,
            was_crowded,
            ..item.into()
        })
    }
}

pub fn is_brief(labels: &Labels) -> bool {
    labels.wall_ms.is_some_and(|ms| ms < LEAST_MS)
}

/// The labels that would score a guess at the interpreter's own overhead.
fn too_small(labels: &Labels) -> Vec<String> {
    let [peak, allocations @ ..] = MEMORY_LABELS;
    let requested: f64 = labels.hot_lines_alloc.iter().map(|hot| hot.value).sum();
    let has_memory = labels.peak_bytes.is_some();
    let small = [
        (&TIME_LABELS[..], is_brief(labels)),
        (&[peak], labels.peak_bytes.is_some_and(|bytes| (bytes as f64) < LEAST_BYTES)),
        (&allocations, has_memory && requested < LEAST_BYTES),
    ];
    small
        .into_iter()
        .filter(|(_, is_small)| *is_small)
        .flat_map(|(names, _)| names)
        .map(|name| (*name).to_owned())
        .collect()
}

pub fn flaky(labels: &Labels) -> Option<Refusal> {
    labels.unstable.iter().any(|label| label == "outcome").then(|| ("flaky", labels.warnings.join("; ")))
}
