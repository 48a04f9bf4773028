//! A comparison of two models, for a terminal or as Markdown.

use super::decision::more;
use super::sheets::{escaped, markdown_table};
use super::table::{Column, table};
use super::words::{counted, number, signed};
use crate::score::{Compared, ModelComparison, Standing};

const HEADS: [&str; 9] = ["Metric", "A", "B", "B - A", "95% interval", "Items", "Groups", "Adjusted p", "B is"];

pub fn text(comparison: &ModelComparison) -> String {
    let lines = lines(comparison);
    let column = |(at, head): (usize, &&str)| Column::whole(head, lines.iter().map(|line| line[at].clone()).collect());
    let columns: Vec<Column> = HEADS.iter().enumerate().map(column).collect();
    let ModelComparison { a, b, .. } = comparison;
    format!("A: {a}\nB: {b}\n\n{}\n\n{}", table(&Vec::from_iter(&columns)), finding(comparison).join("\n"))
}

pub fn markdown(comparison: &ModelComparison) -> String {
    let table = markdown_table(&[vec![HEADS.map(String::from).into()], lines(comparison)].concat());
    let [a, b, finding] = [comparison.a, comparison.b, &finding(comparison).join(" ")].map(escaped);
    format!("A is {a}, and B is {b}.\n\n{table}\n\n{finding}")
}

fn lines(comparison: &ModelComparison) -> Vec<Vec<String>> {
    let line = |row: &Compared| {
        let standing = match row.standing {
            Standing::Better => "better",
            Standing::Worse => "WORSE",
            Standing::Unclear => "-",
        };
        vec![
            format!("{} {}", name(row), row.metric.better.arrow()),
            number(row.a),
            number(row.b),
            signed(row.difference),
            row.low.zip(row.high).map_or("-".into(), |(low, high)| format!("{} to {}", signed(low), signed(high))),
            row.n.to_string(),
            row.groups.to_string(),
            if row.p_adjusted < 0.001 { "<0.001".into() } else { format!("{:.3}", row.p_adjusted) },
            standing.into(),
        ]
    };
    comparison.rows.iter().map(line).collect()
}

fn name(row: &Compared) -> String {
    format!("{} {}", row.task, row.metric.name)
}

/// The metrics in which the second model stands so. None if there is none.
pub fn metrics_where(comparison: &ModelComparison, standing: Standing) -> Option<String> {
    let names = Vec::from_iter(comparison.rows.iter().filter(|row| row.standing == standing).map(name));
    (!names.is_empty()).then(|| names.join(", "))
}

/// A sentence on the metrics in which a regression could not be found. None if there is none.
pub fn untestable(comparison: &ModelComparison) -> Option<String> {
    let names = Vec::from_iter(comparison.untestable().map(name));
    (!names.is_empty())
        .then(|| format!("B looks worse in {}, but the {} are too few to tell", names.join(", "), clusters(comparison)))
}

/// What its intervals count.
fn clusters(comparison: &ModelComparison) -> &'static str {
    match comparison.rows.iter().filter(|row| row.over_repositories).count() {
        0 => "groups",
        count if count == comparison.rows.len() => "repositories",
        _ => "repositories or groups",
    }
}

fn finding(comparison: &ModelComparison) -> Vec<String> {
    let sentence = |(standing, word)| Some(format!("B is {word} in {}.", metrics_where(comparison, standing)?));
    let mut sentences: Vec<String> =
        [(Standing::Better, "better"), (Standing::Worse, "worse")].into_iter().filter_map(sentence).collect();
    sentences.extend(untestable(comparison).map(|sentence| sentence + "."));
    if sentences.is_empty() {
        sentences.push("No difference is larger than chance explains. The intervals say how large one may be.".into());
    }
    // A task's main metric speaks for its others.
    let has_main = |task: &str| comparison.rows.iter().any(|row| row.is_main && row.task == task);
    let telling = comparison.rows.iter().filter(|row| row.is_main || !has_main(row.task));
    let open = telling.filter_map(|row| Some(format!("{} for {}", more(row.settling?), name(row))));
    let open = Vec::from_iter(open);
    sentences.extend((!open.is_empty()).then(|| format!("Settling what is open would take {}.", open.join(", "))));
    let metrics = counted(comparison.rows.len(), "metric");
    let clusters = clusters(comparison);
    sentences.push(format!("Intervals are paired and over {clusters}. Each p allows for looking at {metrics}."));
    if comparison.rows.iter().any(|row| row.over_repositories) {
        sentences.push("A whole repository counts as one group. --repo NAME compares within one.".into());
    }
    sentences
}
