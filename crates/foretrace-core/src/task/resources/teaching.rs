//! The right answer, with an account of it. A label that did not repeat is in neither.

use anyhow::Result;
use serde::Serialize;

use super::answer::WrittenAnswer;
use super::prediction::Prediction;
use super::shapes::{Reference, Truth, is_workload};
use crate::language;
use crate::record::{Hot, Outcome};
use crate::suite::{Item, Suite};
use crate::task::lesson::{Lesson, Teacher, numbered, one_by_one};

/// How many of a ranking's names are told.
const TOLD: usize = 3;

#[derive(Serialize)]
struct Answer<'a> {
    reasoning: &'a str,
    #[serde(flatten)]
    prediction: WrittenAnswer<'a>,
}

pub fn teacher(suite: &Suite) -> Teacher<'_> {
    one_by_one(move |item| {
        let prediction = Prediction::exactly(&Truth::of(item)?.repeated());
        let with =
            |reasoning| serde_json::to_string_pretty(&Answer { reasoning, prediction: prediction.answer_to(item) });
        let reasoning = numbered(&steps(suite, item)?);
        Ok(Lesson { answer: with("")?, explained: Some(with(&reasoning)?), withheld: None })
    })
}

/// Enough for two significant digits. More would not repeat.
fn decimals(value: f64) -> usize {
    (1.0 - value.max(1e-6).log10().floor()).max(0.0) as usize
}

fn steps(suite: &Suite, item: &Item) -> Result<Vec<String>> {
    let (labels, reference) = (Truth::of(item)?.repeated(), Reference::of(item)?);
    let noun = if is_workload(item) { "workload" } else { "test" };
    let counted = |count: usize, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let (lines, methods) =
        (counted(reference.executed_lines.len(), "line"), counted(reference.executed_methods.len(), "method"));
    let mut steps = vec![format!("The {noun} runs {lines} of the project, in {methods}.")];
    // A line's name, with its code if the prompt has its file.
    let quoted = |name: &str| {
        let place = name.rsplit_once(':').and_then(|(path, line)| {
            Some((
                item.prompt.files.iter().find(|file| file.path == path)?,
                line.parse::<usize>().ok()?.checked_sub(1)?,
            ))
        });
        let Some((file, index)) = place else { return Ok(name.to_owned()) };
        let text = suite.blob(&file.blob)?;
        anyhow::Ok(text.split('\n').nth(index).map_or(name.to_owned(), |code| format!("{name} `{}`", code.trim())))
    };
    let mut rank = |opening: &str, table: &[Hot]| {
        let total: f64 = table.iter().map(|hot| hot.value).sum();
        let share = |hot: &Hot| Ok(format!("{} ({:.0}%)", quoted(&hot.name)?, 100.0 * hot.value / total));
        let told = table.iter().take(TOLD).map(share).collect::<Result<Vec<_>>>()?;
        steps.extend((!told.is_empty()).then(|| format!("{opening} {}.", told.join(", then "))));
        anyhow::Ok(())
    };
    rank("The method with the most time is", &labels.hot_methods_time)?;
    rank("The line with the most time is", &labels.hot_lines_time)?;
    rank("The method that requests the most bytes is", &labels.hot_methods_alloc)?;
    rank("The line that requests the most bytes is", &labels.hot_lines_alloc)?;
    let memory = language::of_item(item).facts().peak_of;
    steps.extend(labels.peak_bytes.map(|bytes| format!("{memory} rises by {bytes} bytes at its peak.")));
    steps.extend(labels.wall_ms.map(|ms| format!("The {noun}'s call takes {ms:.*} ms.", decimals(ms))));
    let Some(result) = labels.result else { return Ok(steps) };
    let test_file = crate::record::file_of(&labels.test);
    let at = result.failure_line.map(|line| quoted(&format!("{test_file}:{line}"))).transpose()?;
    steps.push(match result.outcome {
        Outcome::Passed => "It passes.".into(),
        outcome => format!(
            "It ends as \"{}\"{}{}.",
            outcome.as_str(),
            result.exception_type.map_or(String::new(), |class| format!(", with {class}")),
            at.map_or(String::new(), |at| format!(", at {at}")),
        ),
    });
    Ok(steps)
}
