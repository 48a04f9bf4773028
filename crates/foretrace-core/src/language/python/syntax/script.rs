//! Makes workloads' scripts out of a file that a person or a model wrote.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::Range;

use anyhow::Result;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, Stmt};
use ruff_text_size::Ranged;

use super::tree::{self, LineIndex, SyntaxTree};

const MEASURED: &str = "workload";

/// The name of each top-level function `workload()` or `workload_*()`, with a script in which it is the `workload()`.
/// The inner error says why there is none.
///
/// A script lacks the other workloads, and the statements that run or time any of them.
pub fn split(text: &str) -> Result<Result<Vec<(String, String)>, String>> {
    tree::with_tree(text, |tree| {
        if let Some(error) = tree.errors().first() {
            return Err(format!(
                "line {} is not Python: {}",
                LineIndex::new(text).number(error.location.start()),
                error.error
            ));
        }
        let blocks = without_timing(blocks(text, tree));
        if let Some(name) = stranded(&blocks) {
            return Err(format!("`{name}` needs an argument, and a workload gets none: give each parameter a default"));
        }
        let scripts = blocks
            .iter()
            .filter_map(|block| block.workload.clone())
            .map(|name| Ok((text[name.clone()].to_owned(), script(text, &blocks, name)?)));
        let scripts: Vec<_> = scripts.collect::<Result<_, String>>()?;
        let none = "it has no top-level function `workload()` or `workload_NAME()` that takes no arguments";
        if scripts.is_empty() { Err(none.to_owned()) } else { Ok(scripts) }
    })
}

/// The script, with these modules imported at the end of its top level.
pub fn with_imports(script: &str, modules: &[String]) -> String {
    let mut script = format!("{}\n\n\n# Imported here, so that importing them is not measured.\n", script.trim_end());
    for module in modules {
        // A statement would bind a name, which the script may be using.
        let _ = writeln!(script, "__import__({})", serde_json::Value::from(module.as_str()));
    }
    script
}

/// Whole lines of the top level: a statement, any others on its last line, and the comments above it.
#[derive(Default)]
struct Block {
    text: Range<usize>,
    /// Where its name stands, if it defines a workload.
    workload: Option<Range<usize>>,
    /// Whether it defines a function that is named like a workload, but needs an argument.
    lacks_argument: bool,
    /// Whether it only imports or defines.
    is_definition: bool,
    is_function: bool,
    reads: BTreeSet<String>,
    binds: BTreeSet<String>,
}

impl Visitor<'_> for Block {
    fn visit_expr(&mut self, expr: &Expr) {
        if let Expr::Name(name) = expr {
            (if name.ctx.is_store() { &mut self.binds } else { &mut self.reads }).insert(name.id.to_string());
        }
        visitor::walk_expr(self, expr);
    }
}

fn blocks(text: &str, tree: &SyntaxTree) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    for statement in tree.suite() {
        let (start, end) = (blocks.last().map_or(0, |block| block.text.end), statement.end().to_usize());
        if statement.start().to_usize() >= start {
            blocks.push(Block { text: start..start, is_definition: true, ..Block::default() });
        }
        let Some(block) = blocks.last_mut() else { continue };
        block.text.end = text[end..].find('\n').map_or(text.len(), |rest| end + rest + 1);
        block.visit_stmt(statement);
        match statement {
            Stmt::FunctionDef(def) => {
                let is_named =
                    def.name.strip_prefix(MEASURED).is_some_and(|rest| rest.is_empty() || rest.starts_with('_'));
                let needs_nothing =
                    def.parameters.iter_non_variadic_params().all(|parameter| parameter.default.is_some());
                block.workload = (is_named && needs_nothing).then(|| def.name.range().into());
                block.lacks_argument = is_named && !needs_nothing;
                block.is_function = true;
                block.binds = [def.name.to_string()].into();
            }
            Stmt::ClassDef(_) | Stmt::Import(_) | Stmt::ImportFrom(_) => {}
            _ => block.is_definition = false,
        }
    }
    blocks
}

/// A function that is named like a workload and needs an argument, unless it is a helper of what does run.
fn stranded(blocks: &[Block]) -> Option<&String> {
    let mut used = BTreeSet::from(["setup", "warm_up"]);
    loop {
        let count = used.len();
        for block in blocks {
            let is_class = block.is_definition && !block.is_function;
            if is_class || block.workload.is_some() || block.binds.iter().any(|name| used.contains(name.as_str())) {
                used.extend(block.reads.iter().map(String::as_str));
            }
        }
        if used.len() == count {
            let named = blocks.iter().filter(|block| block.lacks_argument);
            return named.flat_map(|block| &block.binds).find(|name| !used.contains(name.as_str()));
        }
    }
}

/// Leaves out the statements that run or time a workload, and those that use their results.
fn without_timing(mut blocks: Vec<Block>) -> Vec<Block> {
    let workloads = blocks.iter().filter(|block| block.workload.is_some()).flat_map(|block| block.binds.clone());
    let mut timing: BTreeSet<String> = workloads.chain(["timeit".to_owned()]).collect();
    // A helper such as `main` runs a workload by calling one, or another such helper.
    let runs_one = |block: &&Block, timing: &BTreeSet<String>| {
        block.is_function && !block.reads.is_disjoint(timing) && !block.binds.is_subset(timing)
    };
    while let Some(helper) = blocks.iter().find(|block| runs_one(block, &timing)) {
        timing.extend(helper.binds.clone());
    }
    blocks.retain(|block| {
        let is_kept = block.is_definition || block.reads.is_disjoint(&timing);
        if !is_kept {
            timing.extend(block.binds.iter().cloned());
        }
        is_kept
    });
    blocks
}

fn script(text: &str, blocks: &[Block], name: Range<usize>) -> Result<String, String> {
    let is_own = |block: &Block| block.workload.as_ref() == Some(&name);
    let (mut kept, mut others): (Vec<_>, Vec<_>) =
        blocks.iter().partition(|block| block.workload.is_none() || is_own(block));
    // One workload may call another.
    while let Some(at) = others.iter().position(|other| kept.iter().any(|block| !block.reads.is_disjoint(&other.binds)))
    {
        kept.push(others.swap_remove(at));
    }
    kept.sort_by_key(|block| block.text.start);
    let own = &text[name.clone()];
    if own != MEASURED
        && kept.iter().any(|block| block.is_definition && block.binds.contains(MEASURED) && block.binds.len() == 1)
    {
        return Err(format!("`{own}` needs another function that is called `{MEASURED}`, which has to be renamed"));
    }
    let is_called = own != MEASURED && kept.iter().any(|block| block.reads.contains(own));
    let mut script = String::new();
    for block in kept {
        if is_own(block) && !is_called {
            script.extend([&text[block.text.start..name.start], MEASURED, &text[name.end..block.text.end]]);
        } else {
            script += &text[block.text.clone()];
        }
    }
    let call = if is_called { format!("\n\ndef {MEASURED}():\n    {own}()\n") } else { String::new() };
    Ok(format!("{}\n{call}", script.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_workload_gets_a_script_of_its_own() {
        let text = "import shop\n\n# Small.\ndef workload_a():\n    shop.a(workload_size(3))\n\ndef workload_b(n=2):\n    workload_a()\n\n\
            def workload_size(n):\n    return n\nif __name__ == '__main__':\n    workload_b()\n";
        let helper = "\ndef workload_size(n):\n    return n\n";
        let a = format!("import shop\n\n# Small.\ndef workload():\n    shop.a(workload_size(3))\n{helper}");
        let b = format!(
            "import shop\n\n# Small.\ndef workload_a():\n    shop.a(workload_size(3))\n\ndef workload(n=2):\n    workload_a()\n{helper}"
        );
        assert_eq!(split(text).unwrap().unwrap(), [("workload_a".into(), a), ("workload_b".into(), b)]);
    }

    #[test]
    fn a_script_that_times_itself_loses_only_that() {
        let kept = "import timeit\nN = 3\ndef setup():\n    pass\ndef workload():\n    print(N)\n";
        let timing = "runs = timeit.repeat(workload, setup=setup); best = min(runs)\nprint(best)\n";
        assert_eq!(split(&format!("{kept}{timing}")).unwrap().unwrap(), [("workload".into(), kept.into())]);
    }

    #[test]
    fn a_statement_that_runs_a_workload_through_helpers_is_left_out() {
        let kept = "def main():\n    timed()\ndef timed():\n    workload()\ndef workload():\n    pass\n";
        assert_eq!(split(&format!("{kept}main()\n")).unwrap().unwrap(), [("workload".into(), kept.into())]);
    }

    #[test]
    fn a_workload_that_calls_itself_keeps_its_name() {
        let text = "def workload_deep(n=3):\n    return n and workload_deep(n - 1)\n";
        assert_eq!(split(text).unwrap().unwrap()[0].1, format!("{text}\n\ndef workload():\n    workload_deep()\n"));
    }

    #[test]
    fn a_file_without_a_workload_says_why() {
        let why = |text| split(text).unwrap().unwrap_err();
        assert!(why("def workloads():\n    pass\n").contains("no top-level function"));
        let timed =
            "def workload_a():\n    pass\ndef workload_b(n):\n    pass\ndef main():\n    workload_b(5)\nmain()\n";
        assert!(why(timed).starts_with("`workload_b` needs an argument"));
        assert!(why("x = 1\ndef workload(:\n").starts_with("line 2 is not Python"));
        assert!(why("def workload():\n    pass\ndef workload_a():\n    workload()\n").contains("renamed"));
    }
}
