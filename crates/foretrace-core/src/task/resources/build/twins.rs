//! The twins of one side of a bug. They share its labels, once a run has shown that they end and run as it does.

use anyhow::Result;

use super::member::RecordedSide;
use crate::record::Session;
use crate::suite::{Item, Prompt};
use crate::task::Request;
use crate::task::twins::{Disguise, Original, Perturbation};
use crate::worker::Worker;

impl RecordedSide<'_> {
    pub fn twins(&self, worker: &mut Worker, request: &Request, item: &Item) -> Result<Vec<Item>> {
        let Self { lab, edits, lines, meta, .. } = self;
        let tests = std::slice::from_ref(&meta.test);
        // A workload's script comes last, and stays as it is.
        let (files, script) =
            item.prompt.files.split_at(item.prompt.files.len() - usize::from(self.entry().script().is_some()));
        let original = Original { lab, edits, files, tests, lines: &[lines] };
        let mut twins = Vec::new();
        for &perturbation in &request.perturbations {
            twins.extend(original.disguised(request, perturbation, |Disguise { edits: changed, files, .. }| {
                if perturbation != Perturbation::Order {
                    let usual = Session::new(lab, worker, self.entry(), edits).first_run()?;
                    let mut session = Session::new(lab, worker, self.entry(), &changed);
                    let first = session.first_run()?;
                    if !first.ending.is_like(&usual.ending)
                        || first.has_window != usual.has_window
                        || first.has_window && !session.lines(&first)?.is_ok_and(|found| found.ran == lines.ran)
                    {
                        return Ok(None);
                    }
                }
                perturbation
                    .twin(item, Prompt { files: [&files, script].concat(), ..item.prompt.clone() }, lab.suite)
                    .map(Some)
            })?);
        }
        Ok(twins)
    }
}
