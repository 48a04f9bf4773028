//! Builds items from a project's tests: each test on the code as it is, and on mutants of it.

use anyhow::Result;

use super::super::TASK;
use super::mutants::Maker;
use super::stock::Stock;
use super::{LEAST_GROUP, order};
use crate::event::{Event, Notify};
use crate::record::Lab;
use crate::task::{Builder, Candidates, Request, Summary};
use crate::worker::Worker;

pub fn build(lab: &Lab, request: &Request, notify: Notify) -> Result<Summary> {
    notify(Event::Step("Listing the tests".into()));
    let mut worker = lab.host.worker();
    let found = lab.discover(&mut worker, &request.selectors)?;
    let conditions = lab.conditions(&mut worker)?;
    let maker = Maker::new(lab, request, &conditions.machine, &found.tests);
    let mut builder = Builder::begin(TASK.name, &lab.host.subject.source, lab.suite, request, notify)?;
    builder.measured_under(&conditions)?;
    builder.exclude_unusable(&found)?;

    let mut stock = Stock::default();
    let tests = order::candidates(&found.tests, request.seed);
    let candidates = Candidates { all: &tests, noun: "tests", flag: "--test", least_items: LEAST_GROUP };
    let workers = std::iter::once(worker).chain(std::iter::repeat_with(|| lab.host.worker()));
    let make = |worker: &mut Worker, test: &&str| maker.make(worker, test);
    builder.try_in_order(workers, candidates, make, |builder, made| {
        let mut members = match made {
            Ok(members) => members,
            Err(exclusion) => return builder.exclude(exclusion),
        };
        // The third item is optional. It goes if it has no room, or would leave room for one item, which is no group.
        if [LEAST_GROUP, 2 * LEAST_GROUP].contains(&builder.room()) {
            members.truncate(LEAST_GROUP);
        }
        stock.add(builder, members)
    })?;
    stock.finish(builder)
}
