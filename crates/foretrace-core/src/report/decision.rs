//! The result of `compare --until-decided`, and what would settle an open comparison.

use super::words::{counted, dollars, number, signed};
use crate::pipeline::deciding::{Decided, Decision};
use crate::score::Settling;
use crate::stats::LEAST_DIFFERING;

/// As in "about 120 more items ($4.10)".
pub fn more(Settling { more_items, more_cost_usd }: Settling) -> String {
    let cost = more_cost_usd.filter(|cost| *cost > 0.0).map(|cost| format!(" ({})", dollars(cost)));
    format!("about {}{}", counted(more_items, "more item"), cost.unwrap_or_default())
}

/// Its paragraphs.
pub fn paragraphs(decision: &Decision) -> Vec<String> {
    let Decision { a, b, task, metric, margin, n, groups, available, .. } = decision;
    let verdict = match decision.decision {
        Decided::Better => format!("B is better in {task} {metric}."),
        Decided::Worse => format!("B is worse in {task} {metric}."),
        Decided::WithinMargin => format!("A and B are within {margin} of each other in {task} {metric}."),
        Decided::Open => format!("The comparison in {task} {metric} is open."),
    };
    let more = decision.settling.map(|settling| format!(" It would take {} to settle.", more(settling)));
    let is_early = decision.decision == Decided::Open && *groups < LEAST_DIFFERING as usize;
    let more = more.or(is_early.then(|| format!(" A verdict needs {LEAST_DIFFERING} groups in which they differ.")));
    let mut all = vec![format!("A is {a}, and B is {b}."), verdict + &more.unwrap_or_default()];
    if let Some([a, b]) = decision.values {
        let interval = decision.low.zip(decision.high).map(|(low, high)| {
            format!(", with a 95% interval of {} to {} that allows for every look", signed(low), signed(high))
        });
        let (difference, interval) = (signed(b - a), interval.unwrap_or_default());
        all.push(format!("A scores {} and B {}. B - A is {difference}{interval}.", number(a), number(b)));
    }
    let cost = decision.cost_usd.filter(|cost| *cost > 0.0).map(|cost| format!(", and cost {}", dollars(cost)));
    let (items, groups) = (counted(*available, "item"), counted(*groups, "group"));
    all.push(format!("That took {n} of {items}, in {groups}{}.", cost.unwrap_or_default()));
    all
}
