//! What the items of these tasks store.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::response::{fenced, tagged};
use crate::digest::Digest;
use crate::language::python::syntax::repr;
use crate::language::python::syntax::value::Literal;
use crate::source::dataset::programs::Input;
use crate::suite::Item;
use crate::task::compare;
use crate::task::runtime::rung::{Difficulty, Work};
use crate::worker::programs::Fault;

/// What a program gives for an input.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum RunResult {
    Value {
        /// As `repr` writes it, with sets sorted and subclasses of built-in types as those.
        output: String,
        #[serde(rename = "type")]
        kind: String,
        /// Whether it consists only of built-in values. Others are compared as text.
        is_data: bool,
    },
    Printed {
        stdout: String,
    },
    /// Only a call that was recorded in a project may end like this.
    Raised {
        /// The name of the exception's class.
        raised: String,
    },
}

impl RunResult {
    pub fn text(&self) -> &str {
        match self {
            Self::Value { output: text, .. } | Self::Printed { stdout: text } | Self::Raised { raised: text } => text,
        }
    }

    /// The value, if it has a literal.
    pub fn literal(&self) -> Option<Literal> {
        if let Self::Value { output, is_data: true, .. } = self { compare::read(output) } else { None }
    }

    /// Whether a run gave this.
    pub fn is_given_by(&self, given: &Result<Self, Fault>) -> bool {
        match (self, given) {
            (Self::Raised { raised }, Err(Fault::Raised(text))) => text.split(':').next() == Some(raised.as_str()),
            (_, given) => given.as_ref().is_ok_and(|given| given.agrees(self)),
        }
    }

    /// Whether two runs gave the same.
    pub fn agrees(&self, other: &Self) -> bool {
        match (self, other) {
            _ if self == other => true,
            (Self::Printed { stdout: a }, Self::Printed { stdout: b }) => compare::same_words(a, b),
            (Self::Value { output: a, is_data: false, .. }, Self::Value { output: b, is_data: false, .. }) => {
                compare::same_repr(a, b)
            }
            (Self::Value { output: a, is_data, .. }, Self::Value { output: b, is_data: other_is_data, .. }) => {
                let value = |one: &Self| one.literal().or_else(|| repr::with_views_as_sets(one.text()));
                (a == b && is_data == other_is_data)
                    || value(self).zip(value(other)).is_some_and(|(a, b)| compare::same_value(&a, &b))
            }
            _ => false,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ProgramMeta {
    /// The dataset's id.
    pub id: String,
    /// The same in every task, and for one program in two datasets.
    pub program: String,
    pub python: String,
    pub cc: usize,
    pub loc: usize,
    pub nc: usize,
    pub dep: usize,
    /// It needs an input.
    pub ll: Option<usize>,
    pub constructs: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_type: Option<String>,
    /// What the dataset says, where the program gives something else.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stated_output: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inflated_loc: Option<usize>,
    /// How many of the inputs that an answer is tried on are not the dataset's, but were made from those.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub made_cases: Option<usize>,
    /// The one result of every input that was tried, so that returning it passes. Such a program now gives no
    /// item, but a `simplify` item of an older suite can have one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passing_constant: Option<String>,
    /// The rewrites that made the program longer, or the kind of mutation that broke it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
    #[serde(flatten)]
    pub recorded: Option<CallMeta>,
}

/// What the meta of a call that was recorded in a project has besides.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CallMeta {
    pub source: String,
    /// As `PATH::NAME`.
    pub function: String,
    /// The test that made the call.
    pub test: String,
    pub rung: u32,
    pub difficulty: Difficulty,
    pub work: Work,
    /// Whether its arguments were made from those that the test passed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub varied: bool,
}

pub type NamedMeasures = [(&'static str, Option<usize>); 5];

impl ProgramMeta {
    pub fn of(item: &Item) -> Result<Self> {
        Self::deserialize(&item.meta).context("its meta is damaged")
    }

    /// Each measure of complexity, by its name in slices and correlations.
    pub fn measures(&self) -> NamedMeasures {
        [
            ("cc", Some(self.cc)),
            ("loc", Some(self.loc)),
            ("nc", Some(self.nc)),
            ("dep", Some(self.dep)),
            ("ll", self.ll),
        ]
    }
}

/// What an answer is tried against. It is the reference of every item but an `output` one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AnswerCheck {
    /// The environment in which the program passed this check, and that Python's minor version.
    pub environment: Digest,
    pub python: String,
    /// Of CPU time, for each execution.
    pub seconds: f64,
    pub original: String,
    /// Runs before an answer's code, which can then leave out the imports and helpers that the prompt shows.
    pub preamble: String,
    /// The functions and classes that an answer must have.
    pub names: Vec<String>,
    pub tests: Option<String>,
    pub cases: Vec<(Input, RunResult)>,
}

impl AnswerCheck {
    pub fn of(item: &Item) -> Result<Self> {
        Self::deserialize(&item.reference).context("its reference is damaged")
    }
}

/// The truth of an item, which is its right answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum ProgramTruth {
    Program {
        code: String,
    },
    Call {
        input: String,
        output: String,
    },
    Result {
        #[serde(flatten)]
        outcome: RunResult,
        /// What `repr` gives, where that is not the outcome's text.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        repr: Option<String>,
    },
}

impl ProgramTruth {
    pub fn of(item: &Item) -> Result<Self> {
        Self::deserialize(&item.truth).context("its truth is damaged")
    }

    pub fn answer(&self) -> &str {
        match self {
            Self::Program { code: text } | Self::Call { input: text, .. } => text,
            Self::Result { outcome, .. } => outcome.text(),
        }
    }

    /// The response that gives it in the form that the prompt asks for.
    pub fn response(&self) -> String {
        if let Self::Program { code } = self { fenced(code) } else { tagged(self.answer().trim_end()) }
    }
}

/// What a response was read as.
#[derive(Serialize, Deserialize)]
pub struct ReadAnswer {
    pub answer: String,
    /// Why it failed, if it was run.
    pub fault: Option<String>,
}

/// The values that a prompt is made from.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct PromptValues {
    pub code: String,
    /// Code that only the call needs.
    pub harness: String,
    pub call: Option<String>,
    pub stdin: Option<String>,
    pub result: Option<String>,
    pub test: Option<String>,
    pub description: Option<String>,
    /// Of the functions that an answer must call or keep.
    pub names: Option<String>,
}

impl PromptValues {
    pub fn of(item: &Item) -> Result<Self> {
        Self::deserialize(&item.prompt.values).context("its prompt is damaged")
    }

    pub fn input(&self) -> Option<Input> {
        self.call.clone().map(Input::Call).or(self.stdin.as_ref().map(|stdin| Input::Stdin(format!("{stdin}\n"))))
    }
}

/// The reference of an `output` item. That of every other has this field too.
#[derive(Serialize, Deserialize)]
pub struct RanIn {
    pub environment: Digest,
}
