//! A question, the function that it is about, and what can be checked of it before anything runs.

use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::kind::{Argument, Kind};
use crate::error::usage;
use crate::language::python::syntax::function::{Function, Role, Statement};
use crate::language::python::syntax::listing::LineRange;
use crate::language::python::syntax::{self, tree};
use crate::record::journal::{Reading, Watch};
use crate::record::{Edits, Lab, SourceFile};

/// The arguments of `query`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub kind: Kind,
    pub tests: Vec<String>,
    /// With its module. `:LINE` follows where several functions have the name.
    pub function: String,
    #[serde(flatten)]
    pub details: Details,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, clap::Args)]
pub struct Details {
    /// Which call of the function in the test, in order of start [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<u32>,
    /// The first line of a statement of the function
    #[arg(long, value_name = "N")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// A local, an attribute path such as self.seen, or len(...) of either
    #[arg(long, value_name = "NAME")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub var: Option<String>,
    /// Which iteration of the loop in the call, from 1
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iteration: Option<u32>,
    /// Which visit of the line in the call [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub visit: Option<u32>,
    /// A Python expression over the function's locals
    #[arg(long, value_name = "EXPRESSION", allow_hyphen_values = true)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expr: Option<String>,
}

impl Details {
    /// Refuses what the kind does not take or lacks, and fills in the defaults.
    pub fn complete(mut self, kind: Kind) -> Result<Self> {
        let name = kind.name();
        if self.call.is_some() && !kind.is_about_one_call() {
            return Err(usage(format!("--kind {name} is about all calls, and takes no --call"), "Leave --call out."));
        }
        self.call = self.call.or(kind.is_about_one_call().then_some(1));
        self.visit = self.visit.or(kind.arguments().contains(&Argument::Visit).then_some(1));
        for (argument, flag, is_given) in [
            (Argument::Line, "--line", self.line.is_some()),
            (Argument::Var, "--var", self.var.is_some()),
            (Argument::Iteration, "--iteration", self.iteration.is_some()),
            (Argument::Visit, "--visit", self.visit.is_some()),
            (Argument::Expr, "--expr", self.expr.is_some()),
        ] {
            match (kind.arguments().contains(&argument), is_given) {
                (true, false) => {
                    return Err(usage(format!("--kind {name} needs {flag}"), "`foretrace query --help` describes it."));
                }
                (false, true) => {
                    return Err(usage(format!("--kind {name} takes no {flag}"), format!("Leave {flag} out.")));
                }
                _ => {}
            }
        }
        self.var = self.var.map(|var| var.split_whitespace().collect());
        Ok(self)
    }
}

/// A function of the project.
#[derive(Clone)]
pub struct Target {
    /// As a question names it.
    pub name: String,
    /// The index of `file` in the host's sources.
    pub index: usize,
    pub file: Arc<SourceFile>,
    pub function: Arc<Function>,
}

impl Target {
    pub fn all_in(lab: &Lab, path: &str) -> Result<Vec<Self>> {
        let Ok(index) = lab.host.sources.binary_search(&path) else { return Ok(Vec::new()) };
        let file = lab.sources.file(path, &Edits::default())?;
        let target = |function: &Arc<Function>| {
            let is_shared = file.functions().iter().filter(|other| other.name == function.name).count() > 1;
            let line = if is_shared { format!(":{}", function.def_line) } else { String::new() };
            let name = format!("{}.{}{line}", file.module, function.name);
            Self { name, index, file: file.clone(), function: function.clone() }
        };
        Ok(file.functions().iter().map(target).collect())
    }

    /// The name without a line, as answers have it.
    pub fn full_name(&self) -> String {
        format!("{}.{}", self.file.module, self.function.name)
    }

    pub fn named(lab: &Lab, name: &str) -> Result<Self> {
        let name = name.replace(".<locals>", "");
        let roots = &lab.host.subject.tree.import_roots;
        let holds_it = |path: &&str| name.starts_with(&(syntax::module_name(path, roots) + "."));
        let (likely, others): (Vec<&str>, Vec<&str>) = lab.host.sources.iter().copied().partition(holds_it);
        let mut known = Vec::new();
        for path in &likely {
            if let Err(why) = &lab.sources.file(path, &Edits::default())?.analysed {
                return Err(usage(
                    format!("{path} cannot be analysed: {why}"),
                    "Ask about a function of another file.",
                ));
            }
            known.extend(Self::all_in(lab, path)?);
        }
        let is_it =
            |target: &&Self| target.name == name || format!("{}:{}", target.name, target.function.def_line) == name;
        if let Some(found) = known.iter().find(is_it) {
            return Ok(found.clone());
        }
        let sharing: Vec<&str> = known.iter().filter(|t| t.full_name() == name).map(|t| t.name.as_str()).collect();
        if !sharing.is_empty() {
            let message = format!("{} functions are named {name}", sharing.len());
            return Err(usage(message, format!("Name one with its line: {}.", sharing.join(" or "))));
        }
        for path in others {
            known.extend(Self::all_in(lab, path)?);
        }
        // A name that is right but for its module is nearer than any misspelling.
        let last = name.rsplit('.').next().unwrap_or(&name);
        let distance = |target: &&Self| {
            (target.function.name.rsplit('.').next() != Some(last), strsim::levenshtein(&target.name, &name))
        };
        let hint = match known.iter().min_by_key(distance) {
            Some(nearest) => format!("The nearest is {}.", nearest.name),
            None => "Name a function with its module, as in package.module.Class.method.".into(),
        };
        Err(usage(format!("the project has no function {name}"), hint))
    }

    pub fn nearest_local(&self, name: &str) -> Option<&String> {
        self.function.locals.iter().min_by_key(|local| strsim::levenshtein(local, name))
    }

    pub fn watch(&self) -> Watch {
        Watch::new(self.index, &self.function)
    }
}

/// A question with its function.
#[derive(Clone)]
pub struct Asked {
    pub question: Question,
    pub target: Target,
    /// Whether the steps are wanted too, where counters alone would give the answer.
    pub has_steps: bool,
}

pub fn nearest_line(lines: impl IntoIterator<Item = u32>, wanted: u32) -> Option<u32> {
    lines.into_iter().min_by_key(|line| line.abs_diff(wanted))
}

impl Asked {
    pub fn line(&self) -> u32 {
        self.question.details.line.unwrap_or(0)
    }

    /// All the lines of the statement or header at `line`.
    pub fn span(&self) -> LineRange {
        let line = self.line();
        (line, self.target.function.statements.get(&line).map_or(line, |statement| statement.last_line))
    }

    /// What has to be read at `line`.
    pub fn reading(&self) -> Option<Reading> {
        let Question { kind, details, .. } = &self.question;
        let is_condition = *kind == Kind::Invariant;
        let text = if is_condition { details.expr.clone() } else { details.line.and(details.var.clone()) };
        text.map(|text| Reading { text, is_condition, lines: Some(self.span()) })
    }

    /// Adds what this question needs to a watch of its function.
    pub fn add_to(&self, watch: &mut Watch) {
        let Question { kind, details, .. } = &self.question;
        match &mut watch.calls {
            Some(_) if kind.spans_tests() && (self.has_steps || !kind.is_counted()) => watch.calls = None,
            // Calls are counted only up to the last that is wanted, so a count wants one that never comes.
            Some(calls) => _ = calls.insert(details.call.unwrap_or(u32::MAX)),
            None => {}
        }
        watch.readings.extend(self.reading());
        watch.histories.extend(details.var.clone().filter(|_| *kind == Kind::History));
        watch.ends |= matches!(kind, Kind::Arguments | Kind::Returns);
        watch.turns |= kind.is_about_loop() || matches!(kind, Kind::Branches | Kind::BranchShare);
        watch.flow |= kind.is_about_flow();
    }

    /// Refuses a question that no run could answer.
    pub fn check(&self) -> Result<()> {
        let (Question { kind, details, .. }, Target { name, function, .. }) = (&self.question, &self.target);
        details.line.map_or(Ok(()), |line| self.check_line(line))?;
        details.var.as_deref().map_or(Ok(()), |var| self.check_var(var))?;
        if let Some(expr) = &details.expr {
            let read =
                |tree: &tree::SyntaxTree| (tree.errors().is_empty() && tree.suite().len() == 1, tree::yields(tree));
            let (is_valid, yields) = tree::with_tree(&format!("if ({expr}\n): pass"), read)?;
            if expr.trim().is_empty() || !is_valid {
                return Err(usage(format!("`{expr}` is not a Python expression"), "Give one such as 'price < 3'."));
            }
            if yields {
                let hint = "Give a condition on the function's locals, such as 'price < 3'.";
                return Err(usage(format!("`{expr}` yields, which would change how {name} is called"), hint));
            }
        }
        if *kind == Kind::Dispatch && function.statements.get(&self.line()).is_some_and(|first| first.shares_line) {
            let message = format!("line {} holds several statements, whose calls cannot be told apart", self.line());
            return Err(usage(message, "Ask about another line, or try --kind call-order."));
        }
        if *kind == Kind::Returns && function.is_generator {
            let hint = "Ask for a variable at the line of its `yield`, with --kind value.";
            return Err(usage(format!("{name} returns a generator, which has no literal"), hint));
        }
        if self.reading().is_some() && function.reads_own_locals {
            let message = format!("{name} uses the dictionary of its own locals, which reading them would change");
            return Err(usage(message, "--kind history gives the values of a local without that."));
        }
        let is_affected =
            |shared: &&String| kind.is_about_flow() || *kind == Kind::History && details.var.as_ref() == Some(*shared);
        match function.shared.iter().find(is_affected) {
            Some(shared) => Err(usage(
                format!(
                    "a function inside {name} may bind `{shared}`, so not all of its definitions are lines of {name}"
                ),
                "Ask for its value at a line, with --kind value.",
            )),
            None => Ok(()),
        }
    }

    fn check_line(&self, line: u32) -> Result<()> {
        let Target { name, function, .. } = &self.target;
        let (noun, fits): (&str, fn(&Statement) -> bool) = match self.question.kind {
            kind if kind.is_about_loop() => ("loop", |s| s.role.is_loop()),
            Kind::WhatIf | Kind::BranchShare => {
                ("`if`, `elif` or `while`", |s| matches!(s.role, Role::If | Role::While))
            }
            _ => ("statement that can be visited", |_| true),
        };
        let fitting = function.statements.iter().filter(|(_, statement)| fits(statement)).map(|(line, _)| *line);
        match nearest_line(fitting, self.target.file.statement_line(line)) {
            Some(nearest) if nearest == line => Ok(()),
            Some(nearest) => {
                Err(usage(format!("line {line} starts no {noun} of {name}"), format!("The nearest is line {nearest}.")))
            }
            None => Err(usage(format!("{name} has no {noun}"), "Ask another kind of question.")),
        }
    }

    fn check_var(&self, var: &str) -> Result<()> {
        let Target { name, function, .. } = &self.target;
        let path = var.strip_prefix("len(").and_then(|rest| rest.strip_suffix(')')).unwrap_or(var);
        let is_name = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || c == '_');
        if !path.split('.').all(is_name) {
            let hint = "Give a local, an attribute path such as self.seen, or len(...) of either.";
            return Err(usage(format!("--var cannot be `{var}`"), hint));
        }
        let root = path.split('.').next().unwrap_or(path);
        if !function.locals.contains(root) {
            let nearest = self.target.nearest_local(root);
            let hint = nearest.map_or("It has none.".into(), |nearest| format!("The nearest is {nearest}."));
            return Err(usage(format!("{name} has no local `{root}`"), hint));
        }
        if self.question.kind == Kind::History && root != var {
            return Err(usage(format!("`{var}` is no name, so nothing is bound to it"), format!("Pass --var {root}.")));
        }
        Ok(())
    }
}
