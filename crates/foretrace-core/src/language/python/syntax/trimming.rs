//! Trims a long prompt down to what one answer can depend on.

use std::collections::BTreeSet;

use super::Outline;
use super::listing::{LineRange, holds};

/// A shorter stretch of statements stays although it did not run, so that a gap seldom tells which way a branch went.
const LEAST_FOLDED_CHARS: usize = 500;

/// One file of a prompt.
pub struct TrimmedFile<'a> {
    pub text: &'a str,
    pub outline: &'a Outline,
    pub module: &'a str,
    /// The lines that ran, in those functions from which long stretches that did not run may go.
    pub ran: BTreeSet<u32>,
    pub shown: &'a mut Vec<LineRange>,
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// Leaves out long stretches that did not run, blank lines, imports of names that no shown code has, and docstrings.
pub fn trim(files: &mut [TrimmedFile], keeps_docstrings: bool) {
    let texts = Vec::from_iter(files.iter().map(|file| Vec::from_iter(file.text.split_terminator('\n'))));
    let mut hidden = Vec::new();
    for (file, lines) in files.iter().zip(&texts) {
        let mut own = idle_stretches(file, lines);
        own.extend(if keeps_docstrings { Vec::new() } else { docstrings(file.outline, lines) });
        let mut own = BTreeSet::from_iter(own.into_iter().flat_map(|(first, last)| first..=last));
        for (number, line) in (1..).zip(lines) {
            let is_in_docstring = || file.outline.statement_line(number) != number;
            if !holds(file.shown, number) || line.trim().is_empty() && !is_in_docstring() {
                own.insert(number);
            }
        }
        hidden.push(own);
    }
    for (file, (first, last)) in unused_imports(files, &texts, &hidden) {
        hidden[file].extend(first..=last);
    }
    for ((file, lines), hidden) in files.iter_mut().zip(&texts).zip(hidden) {
        let kept = Vec::from_iter((1..=lines.len() as u32).filter(|number| !hidden.contains(number)));
        *file.shown = kept.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run[run.len() - 1])).collect();
    }
}

fn within<'a, 'l>(lines: &'l [&'a str], (first, last): LineRange) -> &'l [&'a str] {
    lines.get(first as usize - 1..last as usize).unwrap_or_default()
}

fn idle_stretches(file: &TrimmedFile, lines: &[&str]) -> Vec<LineRange> {
    let has_run = |&(first, last): &LineRange| first <= last && file.ran.range(first..=last).next().is_some();
    let functions = file.outline.outermost().map(|function| (function.method.first_line, function.method.last_line));
    let running = Vec::from_iter(functions.filter(has_run));
    let blocks = file.outline.blocks.iter().filter(|block| block.first().is_some_and(|it| holds(&running, it.0)));
    let stretches = blocks.flat_map(|block| block.split(has_run));
    let stretches = stretches.filter_map(|statements| Some((statements.first()?.0, statements.last()?.1)));
    let code_chars = |stretch: &LineRange| -> usize {
        let numbered = (stretch.0..).zip(within(lines, *stretch));
        let code =
            numbered.filter(|(number, _)| holds(file.shown, *number) && !holds(&file.outline.docstrings, *number));
        code.map(|(_, line)| line.len()).sum()
    };
    // These words change what the whole function is, whether or not they run.
    let declares = |stretch: &LineRange| {
        within(lines, *stretch)
            .iter()
            .flat_map(|line| words(line))
            .any(|word| ["yield", "global", "nonlocal"].contains(&word))
    };
    stretches.filter(|stretch| code_chars(stretch) >= LEAST_FOLDED_CHARS && !declares(stretch)).collect()
}

/// Those that have their lines to themselves. One that is all of a function stays, or that would seem to hide code.
fn docstrings(outline: &Outline, lines: &[&str]) -> Vec<LineRange> {
    let is_alone = |range: &LineRange| {
        let own = within(lines, *range);
        let starts = own.first().is_some_and(|line| line.trim_start().trim_start_matches('r').starts_with(['"', '\'']));
        starts && own.last().is_some_and(|line| line.trim_end().ends_with(['"', '\'']))
    };
    let bodies = BTreeSet::from_iter(outline.blocks.iter().filter(|block| block.len() == 1).map(|block| block[0]));
    outline.docstrings.iter().copied().filter(|range| is_alone(range) && !bodies.contains(range)).collect()
}

/// The `from` imports outside functions that bind no name of the shown code, and lead to no shown module.
fn unused_imports(files: &[TrimmedFile], texts: &[Vec<&str>], hidden: &[BTreeSet<u32>]) -> Vec<(usize, LineRange)> {
    let (mut named, mut imports) = (BTreeSet::new(), Vec::new());
    for (index, (file, lines)) in files.iter().zip(texts).enumerate() {
        let is_package = file.outline.outermost().next().is_none();
        let mut own = Vec::new();
        for &range in &file.outline.imports {
            let statement = within(lines, range);
            let all = Vec::from_iter(statement.iter().flat_map(|line| words(line)));
            let Some(keyword) = all.iter().position(|word| *word == "import") else { continue };
            let is_star = statement.iter().any(|line| line.contains('*'));
            let is_plain = statement[0].starts_with("from ") && !statement.iter().any(|line| line.contains(';'));
            // A star may bind any name, unless it only gathers a package's own modules.
            let is_own = statement[0].starts_with("from .") || all.get(1) == file.module.split('.').next().as_ref();
            if is_plain && (!is_star || is_package && is_own) {
                let names = if is_star { &all[keyword - 1..keyword] } else { &all[keyword + 1..] };
                imports.push((
                    index,
                    range,
                    Vec::from_iter(names.iter().copied().filter(|name| *name != "as")),
                    is_star,
                ));
                own.push(range);
            }
        }
        let shown = (1..).zip(lines).filter(|(number, _)| !hidden[index].contains(number) && !holds(&own, *number));
        named.extend(shown.flat_map(|(_, line)| words(line)));
    }
    let modules = BTreeSet::from_iter(files.iter().flat_map(|file| file.module.split('.')));
    // A name that is imported under another makes the first one needed too.
    loop {
        let is_needed = |names: &[&str], is_star: bool| {
            names.iter().any(|name| modules.contains(name) || !is_star && named.contains(name))
        };
        let needed = Vec::from_iter(imports.extract_if(.., |(_, _, names, is_star)| is_needed(names, *is_star)));
        if needed.is_empty() {
            return imports.into_iter().map(|(file, range, ..)| (file, range)).collect();
        }
        let renaming = needed.into_iter().filter(|(file, range, ..)| {
            within(&texts[*file], *range).iter().any(|line| words(line).any(|word| word == "as"))
        });
        named.extend(renaming.flat_map(|(_, _, names, _)| names));
    }
}

#[cfg(test)]
mod tests {
    use super::super::listing::{Gaps, render_with};
    use super::*;

    /// Each file is a module with its text and the lines that ran.
    fn trimmed(files: &[(&str, &str, &[u32])]) -> Vec<String> {
        let outlines = Vec::from_iter(files.iter().map(|(_, text, _)| Outline::parse(text).unwrap()));
        let mut shown = vec![vec![(1, u32::MAX)]; files.len()];
        let all = files.iter().zip(&outlines).zip(&mut shown).map(|((&(module, text, ran), outline), shown)| {
            TrimmedFile { text, outline, module, ran: ran.iter().copied().collect(), shown }
        });
        trim(&mut Vec::from_iter(all), false);
        files.iter().zip(shown).map(|((_, text, _), shown)| render_with(text, &shown, Gaps::Bare)).collect()
    }

    #[test]
    fn only_long_stretches_that_did_not_run_are_folded_and_only_in_functions_that_ran() {
        let long = format!("x = '{}'", "a".repeat(LEAST_FOLDED_CHARS));
        let text = format!(
            "def f(x):\n    '''Doc.'''\n    if x:\n        {long}\n    elif x > 1:\n        x = 2\n\n    else:\n        \
             return '''a\n\nb'''\n    {long}\ndef g():\n    {long}\ndef h():\n    'Only this.'\n"
        );
        let wanted = format!(
            "1| def f(x):\n...\n3|     if x:\n...\n5|     elif x > 1:\n6|         x = 2\n8|     else:\n\
             9|         return '''a\n10| \n11| b'''\n...\n13| def g():\n14|     {long}\n15| def h():\n16|     'Only this.'\n"
        );
        assert_eq!(trimmed(&[("m", &text, &[3, 5, 9])]), [wanted]);
        let generator = format!("def f(x):\n    if x:\n        {long}\n        yield x\n");
        assert!(trimmed(&[("m", &generator, &[2])])[0].contains("yield"));
    }

    #[test]
    fn an_import_stays_if_shown_code_has_its_name_under_any_alias_or_if_it_leads_to_a_shown_module() {
        let package =
            "from .b import *\nfrom .c import *\nfrom math import *\nfrom .d import one, two\nfrom .d import three\n";
        let user = "import os\nfrom p import one as first\nfrom p import three\ndef f():\n    return first\n";
        assert_eq!(
            trimmed(&[("p", package, &[]), ("p.b", user, &[5])]),
            [
                "1| from .b import *\n...\n3| from math import *\n4| from .d import one, two\n...\n",
                "1| import os\n2| from p import one as first\n...\n4| def f():\n5|     return first\n"
            ]
        );
    }
}
