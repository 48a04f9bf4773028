//! The `trace` task: write down each step of a test or of a single program, with its local variables.

mod baselines;
mod build;
mod cwm;
mod judge;
mod next_state;
pub mod shapes;
pub mod telling;
mod view;

use super::Task;
use super::exporting::{Exporting, StepFormats};
use super::lesson::{Lesson, one_by_one};
use super::options::{Accepts, SourceKind};
use super::prompting::{Prompting, judge_can_read};

pub const TEMPLATE: &str = include_str!("prompt.jinja");

pub const TASK: Task = Task {
    name: "trace",
    accepts: Accepts {
        kinds: || vec![build::TEST.into(), super::programs::CALL.into()],
        options: <super::runtime::rung::LadderOptions as clap::Args>::augment_args,
        kind_of_options: Some(super::programs::CALL),
        ..Accepts::sources(&[SourceKind::Project, SourceKind::Programs])
    },
    build: build::build,
    judge: judge::judge,
    metrics: judge::metrics,
    slices: judge::slices,
    scoring: super::scoring::Scoring::USUAL,
    view: view::VIEW,
    exporting: Exporting {
        program: super::programs::program,
        steps: Some(StepFormats { next_state: next_state::rows, cwm: cwm::text }),
    },
    // A strict schema would have to list the variables, which are part of the answer.
    prompting: Prompting { schema: |_| None, without_code: None, holds_answer: judge_can_read },
    baselines: baselines::baselines,
    baselines_version: 1,
    teacher: |_| {
        one_by_one(|item| {
            // The steps are the answer.
            let answer = shapes::answer(&shapes::trace(item)?);
            Ok(Lesson { explained: Some(answer.clone()), answer, withheld: None })
        })
    },
};
