//! Lays a prompt's code out so that the prompts of one project begin alike, and a provider's cache can serve them.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::digest::Digest;
use crate::language::listing::{self, LineRange};
use crate::language::slice::{IdleFunction, SliceFile};

/// The indices of the files. Those that show no function come first, since they read the same in most prompts, and the
/// test's file comes last. Otherwise the longer file leads. So the order says nothing that the listings do not.
pub fn order(files: &[SliceFile], shown: &[Vec<Vec<LineRange>>], test_file: Option<usize>) -> Vec<usize> {
    let mut order = Vec::from_iter(0..files.len());
    order.sort_by_cached_key(|&file| {
        let last = files[file].versions.last().zip(shown[file].last());
        let rank = last.map(|((text, outline), shown)| {
            (outline.methods().any(|method| listing::holds(shown, method.last_line)), Reverse(text.lines().count()))
        });
        (Some(file) == test_file, rank)
    });
    order
}

/// Puts first the functions that the shown code could have called, since their absence would tell which way it went.
/// Others stay only beside functions that ran, and not in the test's file. Every prompt of a build prefers the same ones.
pub fn plausible_first(idle: &mut Vec<IdleFunction>, files: &[SliceFile], test_file: Option<usize>, seed: u64) {
    let mut called = BTreeSet::new();
    for file in files {
        for (text, outline) in &file.versions {
            let lines = Vec::from_iter(text.split_terminator('\n'));
            for method in outline.methods().filter(|method| file.ran.contains(&method.name)) {
                let own = lines.get(method.first_line as usize - 1..method.last_line as usize).unwrap_or_default();
                called.extend(own.iter().flat_map(|line| called_names(line)));
            }
        }
    }
    let is_called = |function: &IdleFunction| {
        let name = function.name.strip_suffix(".__init__").unwrap_or(&function.name);
        name.rsplit('.').next().is_some_and(|name| called.contains(name))
    };
    // A type or a table that nothing names would fill the room, and hide nothing about what ran.
    let functions = Vec::from_iter(files.iter().map(|file| {
        BTreeSet::from_iter(file.versions.iter().flat_map(|(_, outline)| outline.methods()).map(|method| &method.name))
    }));
    idle.retain(|it| functions[it.file].contains(&it.name));
    idle.retain(|it| is_called(it) || !files[it.file].ran.is_empty() && test_file != Some(it.file));
    idle.sort_by_cached_key(|it| (!is_called(it), Digest::of_parts([&seed.to_string(), &it.name])));
}

/// The words that stand before a parenthesis, other than in a function's header.
fn called_names(line: &str) -> impl Iterator<Item = &str> {
    let starts = line.match_indices('(').map(|(at, _)| &line[..at]);
    starts.filter_map(|start| {
        let before = start.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_');
        (!before.ends_with("def ")).then(|| &start[before.len()..])
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::language::outline::Outline;
    use crate::language::slice::{self, Docstrings};

    #[test]
    fn what_a_branch_would_have_called_is_shown_before_other_functions_that_did_not_run() {
        let function = |name: &str| format!("def {name}():\n    return 'a line that is longer than a mark of a gap'\n");
        let idle: String = (0..20).map(|number| function(&format!("other{number}"))).collect();
        let text = format!("def ran(x):\n    return x or fallback()\n{idle}{}", function("fallback"));
        let outline = Outline::parse(&text).unwrap();
        let files = [SliceFile { versions: vec![(&text, &outline)], ran: ["ran".to_owned()].into() }];
        let room = slice::least_chars(&files, Docstrings::Whole) + 100;
        for seed in 0..5 {
            let shown =
                slice::fit_chosen(&files, room, Docstrings::Whole, |it| plausible_first(it, &files, None, seed));
            assert_eq!(shown.unwrap(), [[[(1, 2), (43, 44)]]]);
        }
    }
}
