//! Proves that a recorded call stands alone: in fresh processes, its program gives what the project's own code gave.

use anyhow::{Context, Result};
use serde::Deserialize;

use super::RecordedCall;
use crate::record::Refusal;
use crate::record::survey::Survey;
use crate::source::dataset::programs::Input;
use crate::task::programs::build::examples::{CHANCY_WORLDS, Example, UNREPEATABLE};
use crate::task::programs::build::or_refuse;
use crate::task::programs::executor::{Executor, outcome};
use crate::task::runtime::rung::Work;
use crate::worker::World;
use crate::worker::programs::{Execution, Ran};

/// Of CPU time. The call has already run within a limit of steps.
pub const SECONDS: f64 = 10.0;
const FIRST: World = World(1);
const AFTER_ORDER: [World; 3] = [World::USUAL, World(2), World(3)];

#[derive(Deserialize)]
struct Surveyed {
    survey: Survey,
}

/// The project's code ran in the usual world, so the program runs in another. If that run uses the order of a set, the
/// program also runs in the usual world with every set reversed, and in two more worlds.
pub fn prove(executor: &mut Executor, recorded: &RecordedCall) -> Result<Result<(Example, Work), Refusal>> {
    let (input, truth) = (Input::Call(recorded.call.clone()), &recorded.outcome);
    let mut replay = |world: World| -> Result<Result<Ran, Refusal>> {
        let (sources, call) = (&[&*recorded.code], &*recorded.call);
        let (reverses_orders, surveys) = (world == World::USUAL, world == FIRST);
        let ran = executor.run(world, Execution::Replay { sources, call, reverses_orders, surveys }, SECONDS)?;
        let given = outcome(&ran, &input);
        if truth.is_given_by(&given) {
            return Ok(Ok(ran));
        }
        let given = given.map_or_else(|fault| fault.to_string(), |given| given.text().to_owned());
        Ok(Err((UNREPEATABLE, format!("{:.200}, and then {given:.200}", truth.text()))))
    };
    let first = or_refuse!(replay(FIRST)?);
    for world in AFTER_ORDER.into_iter().filter(|_| first.uses_order) {
        or_refuse!(replay(world)?);
    }
    let Surveyed { survey } =
        serde_json::from_str(first.journal.as_deref().unwrap_or_default()).context("a call's survey is damaged")?;
    // All that runs during the call may bear on its result.
    let function = recorded.call.split('(').next().unwrap_or_default();
    let work = survey.of(0, function).map_or(0.0, |activity| activity.during);
    let worlds = worlds_after(&first);
    Ok(Ok((Example::proved(input, truth.clone(), first, worlds), Work::between(work, work))))
}

/// The further worlds in which the steps of a call that has been proved must be the same.
pub fn further_worlds(executor: &mut Executor, code: &str, call: &str) -> Result<u32> {
    let replay = Execution::Replay { sources: &[code], call, reverses_orders: false, surveys: false };
    Ok(worlds_after(&executor.run(World::USUAL, replay, SECONDS)?))
}

fn worlds_after(replayed: &Ran) -> u32 {
    if replayed.uses_order { CHANCY_WORLDS } else { 1 }
}
