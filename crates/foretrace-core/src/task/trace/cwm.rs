//! A trace as Meta's Code World Model reads and writes one (facebookresearch/cwm, `PROMPTING_GUIDE.md`).

use anyhow::{Context, Result};
use serde_json::Value;

use super::shapes;
use crate::record::trace::{SCRIPT, Step, StepKind};
use crate::suite::{Item, Suite};
use crate::text::pattern;

const START: &str = "  # << START_OF_TRACE";

/// The text, or else why the item is left out.
pub fn text(suite: &Suite, item: &Item) -> Result<Result<String, &'static str>> {
    let trace = shapes::trace(item)?;
    let entry = trace.steps.first().context("its trace is empty")?;
    if entry.function == SCRIPT {
        return Ok(Err("are left out, since they are scripts, and the format has no standard input"));
    }
    let context = context(suite, item, entry)?;
    let is_reserved = |text: &str| pattern!(r"<\|\w+\|>").is_match(text);
    if is_reserved(&context) || is_reserved(&item.reference.to_string()) {
        return Ok(Err("are left out, since their code or their values look like the format's own tokens"));
    }
    let mut text = format!("<|begin_of_text|><|trace_context_start|>{context}<|frame_sep|>");
    for (step, locals) in trace.states() {
        let quoted = |text: &str| Value::from(text).to_string();
        let locals = locals.iter().map(|(name, value)| format!("{}: {}", quoted(name), quoted(value)));
        let (locals, source) = (Vec::from_iter(locals).join(", "), &step.source);
        let value = quoted(step.value.as_deref().unwrap_or_default());
        // The format has the four events of `sys.settrace`, so the other three become what they are there.
        text += &match step.event {
            StepKind::Call | StepKind::Resume => format!("<|call_sep|>{{{locals}}}<|action_sep|>{source}\n"),
            StepKind::Line => format!("<|line_sep|>{{{locals}}}<|action_sep|>{source}\n"),
            StepKind::Return | StepKind::Yield => format!("<|return_sep|><|action_sep|>{source}\n<|arg_sep|>{value}"),
            StepKind::Escape => format!("<|return_sep|><|action_sep|>{source}\n<|arg_sep|>\"None\""),
            StepKind::Exception => format!("<|exception_sep|><|action_sep|>{source}\n<|arg_sep|>{value}"),
        };
        text += "<|frame_sep|>";
    }
    Ok(Ok(if trace.is_complete { text + "<|end_of_text|>" } else { text }))
}

/// The code that the item's prompt shows, without numbers and with the entry marked.
fn context(suite: &Suite, item: &Item, entry: &Step) -> Result<String> {
    let mut context = String::new();
    let mut add = |path: &str, text: &str, shown: &[(u32, u32)]| {
        let mut is_in_gap = false;
        for (number, line) in (1..).zip(text.split_terminator('\n')) {
            let is_shown = shown.iter().any(|(first, last)| (*first..=*last).contains(&number));
            if is_shown {
                context.extend([line, if (path, number) == (&entry.path, entry.line) { START } else { "" }, "\n"]);
            } else if !is_in_gap {
                context += "# ...\n";
            }
            is_in_gap = !is_shown;
        }
    };
    if let Some(source) = item.prompt.values.get("source").and_then(Value::as_str) {
        add(shapes::PROGRAM, source, &[(1, u32::MAX)]);
    }
    for file in &item.prompt.files {
        add("", &format!("# {}", file.path), &[(1, 1)]);
        add(&file.path, &suite.blob(&file.blob)?, &file.shown);
    }
    Ok(context)
}
