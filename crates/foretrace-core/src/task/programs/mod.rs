//! The tasks on single programs: `output`, `input`, `spec`, `simplify` and `repair`.

mod baselines;
mod build;
mod checking;
mod executor;
mod judge;
mod metrics;
mod outputs;
mod response;
mod shapes;
mod study;
mod teaching;
#[cfg(test)]
mod tests;
mod tracing;
mod view;

use anyhow::Result;

use super::exporting::Exporting;
use super::options::Accepts;
use super::options::SourceKind::{Programs, Project};
use super::prompting::Prompting;
use super::runtime::rung::LadderOptions;
use super::view::View;
use super::{Material, Metric, Request, Summary, Task};
use crate::event::Notify;
use crate::language::python::replies::CodeRequest;

/// The `--kind` of the calls that a project's tests make.
pub const CALL: &str = "call";
const WITH_CALLS: Accepts = Accepts {
    kinds: || vec![CALL.into()],
    options: <LadderOptions as clap::Args>::augment_args,
    ..Accepts::sources(&[Programs, Project])
};

pub const OUTPUT: Task = Task {
    accepts: Accepts { default_for: &[Programs], ..WITH_CALLS },
    ..task("output", build::build::<build::OutputItems>, metrics::output, view::OUTPUT)
};
pub const INPUT: Task =
    Task { accepts: WITH_CALLS, ..task("input", build::build::<build::InputItems>, metrics::passes, view::INPUT) };
pub const SPEC: Task = task("spec", build::build::<build::Spec>, metrics::spec, view::SPEC);
pub const SIMPLIFY: Task = task("simplify", build::build::<build::Simplify>, metrics::simplify, view::SIMPLIFY);
pub const REPAIR: Task = task("repair", build::build::<build::Repair>, metrics::passes, view::REPAIR);

const fn task(
    name: &'static str,
    build: fn(Material, &Request, Notify) -> Result<Summary>,
    metrics: fn() -> Vec<Metric>,
    view: View,
) -> Task {
    Task {
        name,
        accepts: Accepts::sources(&[Programs]),
        build,
        judge: judge::judge,
        metrics,
        slices: metrics::slices,
        scoring: study::SCORING,
        view,
        exporting: Exporting { program, steps: None },
        // An answer is Python, and the code is the question.
        prompting: Prompting { schema: |_| None, without_code: None, holds_answer },
        baselines: baselines::baselines,
        baselines_version: 1,
        teacher: teaching::teacher,
    }
}

/// The part of the `trace` task that is about single programs, and about calls that become such programs.
pub fn build_traces(material: Material, request: &Request, notify: Notify) -> Result<Summary> {
    build::build::<build::Traces>(material, request, notify)
}

/// The program as its dataset has it. A prompt may show it changed, or not at all.
pub fn program(item: &crate::suite::Item) -> Option<String> {
    match shapes::ProgramTruth::of(item) {
        Ok(shapes::ProgramTruth::Program { code }) => Some(code),
        _ => Some(shapes::PromptValues::of(item).ok()?.code),
    }
}

fn holds_answer(suite: &crate::suite::Suite, item: &crate::suite::Item, text: &str) -> bool {
    match item.task.as_str() {
        task if task == OUTPUT.name => super::prompting::judge_can_read(suite, item, text),
        task if task == INPUT.name => response::call(text).is_ok(),
        _ => response::code(text, &CodeRequest { stub: "def f():", ..Default::default() }).is_ok(),
    }
}

pub fn is_own(task: &str) -> bool {
    [OUTPUT.name, INPUT.name, SPEC.name, SIMPLIFY.name, REPAIR.name].contains(&task)
}
