//! Makes a program longer and harder to read, without changing what it does.

mod renaming;
mod rewrites;
mod writing;

use std::collections::BTreeSet;

use rand_chacha::ChaCha8Rng;

use crate::language::python::syntax::tree;

#[derive(Debug, Clone, Copy)]
pub struct Intensity {
    /// The chance of each statement to be rewritten.
    pub share: f64,
    /// Whether to use the rewrites that deepen the stack, start threads or change names, which a few programs notice.
    pub is_bold: bool,
}

pub struct Inflated {
    pub code: String,
    /// The names of those that were used.
    pub rewrites: BTreeSet<&'static str>,
}

/// `None` if the text is not Python. Comments and docstrings are lost.
pub fn inflate(code: &str, intensity: Intensity, rng: &mut ChaCha8Rng) -> Option<Inflated> {
    let renamed = intensity.is_bold.then(|| renaming::rename(code, rng)).flatten().filter(|renamed| renamed != code);
    let text = renamed.as_deref().unwrap_or(code);
    let write = |tree: &tree::SyntaxTree| {
        tree.errors().is_empty().then(|| writing::Rewriter::new(text, tree, intensity, rng).module())
    };
    let mut inflated = tree::with_tree(text, write).ok()??;
    inflated.rewrites.extend(renamed.is_some().then_some("renaming"));
    Some(inflated)
}

/// Gives out names that the program does not use.
struct Namer {
    taken: BTreeSet<String>,
}

impl Namer {
    fn new(code: &str) -> Self {
        Self { taken: code.split(|c: char| !c.is_alphanumeric() && c != '_').map(String::from).collect() }
    }

    fn fresh(&mut self, stem: &str) -> String {
        let mut names = (1..).map(|number| format!("{stem}_{number}"));
        names.find(|name| self.taken.insert(name.clone())).unwrap_or_default()
    }
}
