//! A study of trajectories as text for a terminal.

use super::words::counted;
use crate::stats::Bounded;
use crate::trajectory::TrajectoryStudy;

/// Of each trajectory's passages, this many are shown.
const MOST_PASSAGES: usize = 5;

fn percent(Bounded { value, low, high }: Bounded) -> String {
    let interval = low.zip(high).map(|(low, high)| format!(" ({:.1} to {:.1})", 100.0 * low, 100.0 * high));
    value.map_or("undefined".into(), |value| format!("{:.1}%{}", 100.0 * value, interval.unwrap_or_default()))
}

pub fn render(study: &TrajectoryStudy) -> String {
    let mut lines = Vec::new();
    for one in &study.trajectories {
        let outcome = one.resolved.map_or("", |resolved| if resolved { ", resolved" } else { ", unresolved" });
        lines.push(format!("{}: {} of {}{outcome}", one.instance_id, one.simulating_steps, counted(one.steps, "step")));
        lines.extend(
            one.passages.iter().take(MOST_PASSAGES).map(|passage| format!("  step {}: {}", passage.step, passage.text)),
        );
        lines.extend((one.passages.len() > MOST_PASSAGES).then(|| "  --json has the rest".into()));
    }
    let TrajectoryStudy { simulating_steps, labels, resolved, unresolved, .. } = study;
    let steps = counted(study.steps - study.unlabelled_steps, "step");
    lines.push(format!(
        "\nExecution is simulated in {simulating_steps} of {steps}: {}. Labels: {labels}.",
        percent(study.share)
    ));
    lines.extend(
        (study.unlabelled_steps > 0)
            .then(|| format!("Left out, with no label: {}.", counted(study.unlabelled_steps, "step"))),
    );
    lines.push(match (resolved.trajectories, unresolved.trajectories) {
        (0, 0) => "No trajectory says whether it succeeded; --resolved reads that from a harness report.".into(),
        (fixed, unfixed) => format!(
            "In the {fixed} resolved: {}. In the {unfixed} unresolved: {}. The difference: {}.",
            percent(resolved.share),
            percent(unresolved.share),
            percent(study.difference)
        ),
    });
    lines.push("Brackets are 95% intervals over instances.".into());
    lines.join("\n")
}
