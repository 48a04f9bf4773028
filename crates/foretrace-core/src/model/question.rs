//! An item as one model gets it: with its code, with a tree to look at, or with neither.

use anyhow::{Context, Result};
use serde_json::Value;

use super::settings::Access;
use super::tools::{self, FileTree};
use super::{Backend, Model};
use crate::digest::Digest;
use crate::error::usage;
use crate::language;
use crate::suite::{Item, Message, Prompt, Suite};
use crate::task::{self, twins::Perturbation};

pub struct PosedItem {
    pub messages: Vec<Message>,
    /// Set if the answer is to be constrained.
    pub schema: Option<Value>,
    /// Empty unless the model may look at files.
    pub tree: FileTree,
}

/// Whether the items of this task can be asked with this access.
pub fn can_pose(task: &str, access: Access) -> Result<bool> {
    Ok(access == Access::Prompt || task::named(task)?.prompting.without_code.is_some())
}

/// Runs no code. A task that is not listed, such as the labelling of trajectories, reads its answers itself.
pub fn holds_answer(suite: &Suite, item: &Item, response: &str) -> bool {
    task::named(&item.task).map_or(true, |task| (task.prompting.holds_answer)(suite, item, response))
}

/// Whether the item is a twin whose answer would not show what its disguise costs a model with this access.
pub fn is_idle_twin(suite: &Suite, id: &str, access: Access) -> Result<bool> {
    if access == Access::Prompt {
        return Ok(false);
    }
    let item = suite.item(id)?;
    let Some((_, original)) = Perturbation::of(&item) else { return Ok(false) };
    // Only the files that the test runs are disguised, so a search would find them; and a tree has no order.
    let Some(without_code) = task::named(&item.task)?.prompting.without_code.filter(|_| !access.sees_tree()) else {
        return Ok(true);
    };
    let question = |item: &Item| suite.messages(&without_code(&item.prompt));
    suite.item(original).map_or(Ok(false), |original| Ok(question(&item)? == question(&original)?))
}

/// What tells one tree from another. An answer that has looked at one does not hold for another.
pub fn tree_digest(prompt: &Prompt) -> Digest {
    Digest::of_parts(prompt.tree.iter().chain(prompt.files.iter().map(|file| &file.blob)).map(Digest::as_str))
}

impl PosedItem {
    pub fn pose(suite: &Suite, model: &Model, item: &Item) -> Result<Self> {
        let prompting = || task::named(&item.task).map(|task| &task.prompting);
        let schema = if model.settings.schema { (prompting()?.schema)(item) } else { None };
        if model.access == Access::Prompt {
            return Ok(Self { messages: suite.messages(&item.prompt)?, schema, tree: FileTree::new() });
        }
        let facts = language::of_item(item).facts();
        facts.require(&format!("--access {}", model.access.name()))?;
        let sees_tree = model.access.sees_tree();
        let Some(without_code) = prompting()?.without_code.filter(|_| !sees_tree || item.prompt.tree.is_some()) else {
            let message = format!("the item {} has no tree of files for --access {}", item.id, model.access.name());
            return Err(usage(message, "Build the suite again, or ask with --access prompt."));
        };
        let mut messages = suite.messages(&without_code(&item.prompt))?;
        // Some chat templates have no place for a system message.
        if let Some(first) = messages.iter_mut().find(|message| message.role == "user") {
            first.content = format!("{}\n{}", preface(model, facts.title)?, first.content);
        }
        let mut tree = if sees_tree { suite.tree(&item.prompt)? } else { FileTree::new() };
        // A suite may have come from someone else.
        tree.retain(|path, _| tools::confined(path).is_ok_and(|plain| plain == *path));
        Ok(Self { messages, schema, tree })
    }

    /// Whether the text is in the messages, or in the files that the model may look at.
    pub fn shows(&self, suite: &Suite, text: &str) -> bool {
        let is_in = |blob| suite.blob(blob).is_ok_and(|file| file.contains(text));
        self.messages.iter().any(|message| message.content.contains(text))
            || self
                .tree
                .iter()
                .any(|(path, file)| path.contains(text) || file.module.contains(text) || is_in(&file.blob))
    }

    pub fn bytes(&self) -> usize {
        self.messages.iter().map(|message| message.content.len()).sum()
    }
}

fn preface(model: &Model, language: &str) -> Result<String> {
    let mut jinja = minijinja::Environment::new();
    jinja.set_trim_blocks(true);
    let is_command = matches!(model.backend, Backend::Command(_));
    let values =
        minijinja::context! { access => model.access.name(), max_turns => model.max_turns, is_command, language };
    jinja.render_str(include_str!("access.jinja"), values).context("cannot render a prompt")
}
