//! Wording that the terminal's tables and the page share.

use crate::score::ScoredModel;

/// Says so if the model's scores leave items out.
pub fn gap_note(model: &ScoredModel) -> Option<String> {
    let ScoredModel { name, answered, unanswered, .. } = model;
    let items = counted(answered + unanswered, "item");
    match (answered, unanswered) {
        (_, 0) => None,
        (0, _) => Some(format!("{name} has no answer to the suite's {items}.")),
        _ => Some(format!("{name} is scored on {answered} of {items}: it has no answer to the rest.")),
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn number(value: f64) -> String {
    format!("{value:.2}").replace("-0.00", "0.00")
}
