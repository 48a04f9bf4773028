//! A trace as questions of what happens next: one for each step but the first.

use anyhow::Result;
use serde::Serialize;

use super::shapes::{self, InOrder, written};
use crate::record::trace::{Locals, Step, StepKind};
use crate::suite::{Item, Message, Suite};
use crate::task::exporting::StepChat;

const QUESTION: &str = "What happens next? Reply with that one step.";

/// A step in full, for those who write prompts of their own.
#[derive(Serialize)]
struct FullStep<'a> {
    event: StepKind,
    function: &'a str,
    depth: usize,
    path: &'a str,
    line: u32,
    source: &'a str,
    locals: Option<InOrder<'a, String>>,
    value: Option<&'a str>,
}

fn state(step: &Step, locals: &Locals) -> String {
    let Step { event, function, depth, path, line, source, value, .. } = step;
    let (locals, value) = (event.has_locals().then_some(InOrder(locals)), value.as_deref());
    let state = FullStep { event: *event, function, depth: *depth, path, line: *line, source, locals, value };
    serde_json::to_string(&state).unwrap_or_default()
}

/// Each question has all the steps before it: the variables alone do not tell how far an iterator has got.
pub fn rows(suite: &Suite, item: &Item) -> Result<Vec<StepChat>> {
    let (trace, mut prompt) = (shapes::trace(item)?, item.prompt.clone());
    prompt.values.insert("asks_next".into(), true.into());
    let code = String::from_iter(suite.messages(&prompt)?.into_iter().map(|message| message.content));
    let (mut so_far, mut before) = (format!("{}\n\n", code.trim_end()), None);
    let rows = trace.states().enumerate().filter_map(move |(index, (step, locals))| {
        let (answer, now) = (written(step), state(step, &locals));
        let row = before.replace(now.clone()).map(|before| {
            let chat = [("user", format!("{so_far}\n{QUESTION}")), ("assistant", answer.clone())];
            (index + 1, chat.map(|(role, content)| Message { role: role.into(), content }).into(), [before, now])
        });
        so_far.extend([&answer, "\n"]);
        row
    });
    Ok(rows.collect())
}
