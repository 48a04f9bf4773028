//! Wording that the terminal's tables and the page share.

use crate::score::{ScoredModel, Scores};

const NOT_THE_PAPERS: &str = "These scores are not those of the published table: the paper preset follows the paper's \
                              rules for choosing items, but the items, prompts and measurements are foretrace's own.";

/// What a reader must know before comparing the scores with others.
pub fn notes(scores: &Scores) -> impl Iterator<Item = String> {
    let preset = scores.presets.contains("paper").then(|| NOT_THE_PAPERS.to_owned());
    preset.into_iter().chain(scores.models.iter().filter_map(gap_note))
}

/// Says so if the model's scores leave items out.
fn gap_note(model: &ScoredModel) -> Option<String> {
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
