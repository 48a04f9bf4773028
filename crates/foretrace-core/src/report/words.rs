//! Wording that the terminal's tables and the page share.

use std::collections::BTreeMap;

use crate::score::{ScoredModel, ScoredSection, Scores, Usage};
use crate::suite::MeasuredOn;
use crate::task::{self, scoring::Scoring};

/// One kind of processor whose speeds differ by more than this factor was not in one state.
const LIKE_SPEEDS: f64 = 1.5;
const NOT_THE_PAPERS: &str = "These scores are not those of the published table: the paper preset follows the paper's \
                              rules for choosing items, but the items, prompts and measurements are foretrace's own.";

/// What a reader must know before comparing the scores with others.
pub fn notes(scores: &Scores) -> impl Iterator<Item = String> {
    let preset = scores.presets.contains("paper").then(|| NOT_THE_PAPERS.to_owned());
    let commands = scores.models.iter().filter(|model| model.is_command).map(|ScoredModel { name, .. }| {
        format!("{name} is a command. Whoever set it up must ensure that it ran no code: foretrace cannot.")
    });
    let machines = unlike_machines(&scores.machines);
    let clusters = scores.tasks.iter().filter_map(|task| {
        Some(format!(
            "The intervals of {} count its {} repositories, not its groups. Those of one repository count its groups.",
            task.name, task.repositories?
        ))
    });
    clusters.chain(preset).chain(machines).chain(scores.models.iter().filter_map(gap_note)).chain(commands)
}

/// Says so if times that are scored together were measured on different processors, or at very different speeds.
pub fn unlike_machines(machines: &[(String, MeasuredOn, usize)]) -> Option<String> {
    let timed = || machines.iter().filter(|(name, ..)| task::named(name).is_ok_and(|task| task.scoring.is_timed));
    let mut processors = BTreeMap::<&str, usize>::new();
    timed().for_each(|(_, on, items)| *processors.entry(&on.machine.processor).or_default() += items);
    let which = if processors.len() > 1 {
        let each = processors.iter().map(|(processor, items)| format!("{} on {processor}", counted(*items, "item")));
        each.collect::<Vec<_>>().join(", ")
    } else {
        let pairs = timed().flat_map(|(_, one, _)| timed().map(move |(_, other, _)| (one, other)));
        let speeds = pairs.filter(|(a, b)| a.python == b.python).map(|(a, b)| (a.machine.loop_ns, b.machine.loop_ns));
        let (fast, slow) = speeds.max_by(|a, b| (a.1 / a.0).total_cmp(&(b.1 / b.0)))?;
        (slow > LIKE_SPEEDS * fast).then(|| format!("the same loop took from {fast} to {slow} ns a turn"))?
    };
    Some(format!(
        "Timings from unlike machines are mixed: {which}. Each prompt states its own machine's speed, but the scores \
         for time also hold what else differs between them."
    ))
}

/// The tokens and the cost of each model that has them.
pub fn spending(scores: &Scores) -> impl Iterator<Item = String> {
    scores.models.iter().filter_map(|model| {
        let Usage { input_tokens, cached_tokens, output_tokens, cost_usd, unpriced } = model.usage?;
        let cost = match (cost_usd, unpriced) {
            (None, _) => String::new(),
            (Some(cost), 0) => format!(", and cost {}", dollars(cost)),
            (Some(cost), _) => format!(", and cost {} besides {}", dollars(cost), counted(unpriced, "unpriced answer")),
        };
        let cached = if cached_tokens > 0 {
            format!(" A cache served {cached_tokens} of the input tokens.")
        } else {
            String::new()
        };
        Some(format!("{} used {input_tokens} input and {output_tokens} output tokens{cost}.{cached}", model.name))
    })
}

/// Says so if the model's scores leave items out.
fn gap_note(model: &ScoredModel) -> Option<String> {
    let ScoredModel { name, answered, unanswered, .. } = model;
    let items = counted(answered + unanswered, "item");
    match (answered, unanswered) {
        (_, 0) => None,
        // Not every task has every baseline.
        _ if model.baseline => None,
        (0, _) => Some(format!("{name} has no answer to the suite's {items}.")),
        _ => Some(format!("{name} is scored on {answered} of {items}: it has no answer to the rest.")),
    }
}

/// What a slice's dimension is called in the page.
pub fn dimension_title<'a>(scoring: &Scoring, dimension: &'a str) -> &'a str {
    match dimension {
        crate::score::TWINS => "kind of twin",
        crate::score::DROP => "kind of twin: the drop from the originals",
        _ => scoring.dimension_titles.iter().find(|(name, _)| *name == dimension).map_or(dimension, |(_, title)| title),
    }
}

/// As in a sentence. Names past the fifth are only counted.
pub fn listed(names: &[&str]) -> String {
    match names {
        [] | [_] => names.concat(),
        [_, _, _, _, _, _, ..] => format!("{} and {} more", names[..4].join(", "), names.len() - 4),
        [first @ .., last] => format!("{} and {last}", first.join(", ")),
    }
}

/// Such as "20 workloads in 12 groups".
pub fn size(section: &ScoredSection) -> String {
    format!("{} in {}", counted(section.items, section.noun), counted(section.groups, "group"))
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {}", if count == 1 { noun.to_owned() } else { plural(noun) })
}

/// The name of a kind of item may end like a plural already.
pub fn plural(noun: &str) -> String {
    format!("{noun}{}", if noun.ends_with('s') { "" } else { "s" })
}

pub fn number(value: f64) -> String {
    format!("{value:.2}").replace("-0.00", "0.00")
}

/// To the cent, or to two digits for less than ten cents.
pub fn dollars(amount: f64) -> String {
    let digits = if amount > 0.0 { (1.0 - amount.log10().floor()).clamp(2.0, 8.0) as usize } else { 2 };
    format!("${:.digits$}", amount.abs())
}

/// A difference, with a third decimal where two would show none.
pub fn signed(value: f64) -> String {
    match value.abs() {
        0.0..0.0005 => "0.00".into(),
        0.0005..0.005 => format!("{value:+.3}"),
        _ => format!("{value:+.2}"),
    }
}
