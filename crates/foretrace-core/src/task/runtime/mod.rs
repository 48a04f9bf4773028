//! The `runtime` task: questions about what happens inside a run.

mod account;
mod answer;
mod baselines;
mod build;
mod compare;
mod engine;
mod estimate;
mod judge;
mod kind;
pub mod published;
mod query;
mod question;
pub mod rung;
mod schema;
mod shapes;
mod view;
mod work;

use serde::Deserialize;

pub use kind::Kind;
pub use query::query;
pub use question::{Details, Question};

use super::Task;
use super::lesson::{Lesson, numbered, one_by_one};
use super::options::{Accepts, Published, SourceKind};
use super::prompting::{Prompting, without_files};
use super::scoring::{Ladder, Scoring};

#[derive(clap::Args)]
pub struct RuntimeOptions {
    #[command(flatten)]
    ladder: rung::LadderOptions,
    /// Use the workloads of this Python file: each top-level function workload() or workload_NAME(). May be repeated
    #[arg(long = "workload", value_name = "FILE")]
    workloads: Vec<std::path::PathBuf>,
}

pub const TASK: Task = Task {
    name: "runtime",
    accepts: Accepts {
        kinds: || <Kind as clap::ValueEnum>::value_variants().iter().map(|kind| kind.name()).collect(),
        options: <RuntimeOptions as clap::Args>::augment_args,
        twins: true,
        published: Some(Published { name: "SWE-Flux", is_checkout: published::is_checkout, build: published::build }),
        ..Accepts::sources(&[SourceKind::Project])
    },
    build: build::build,
    judge: judge::judge,
    metrics: judge::metrics,
    slices: judge::slices,
    scoring: Scoring {
        only_computes: true,
        ladder: Some(Ladder { observes: judge::ACCURACY, top: rung::TOP_RUNG as _ }),
        ..Scoring::USUAL
    },
    view: view::VIEW,
    exporting: super::exporting::Exporting::USUAL,
    prompting: Prompting {
        schema: schema::schema,
        without_code: Some(without_files),
        holds_answer: super::prompting::judge_can_read,
    },
    baselines: baselines::baselines,
    baselines_version: 2,
    teacher: |_| {
        one_by_one(|item| {
            let steps = shapes::Reference::deserialize(&item.reference).unwrap_or_default().steps;
            let is_estimate = shapes::Meta::of(item).is_ok_and(|meta| meta.estimate);
            let withheld =
                is_estimate.then_some("are left out, since they are estimates, and no run tells the right interval");
            Ok(Lesson { withheld, ..Lesson::new(&numbered(&steps), item.truth.to_string()) })
        })
    },
};
