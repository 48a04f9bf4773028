//! Leaves out the insides of long tables that no shown code names.

use std::collections::BTreeSet;

use crate::language::listing::{LineRange, holds};
use crate::language::outline::MODULE;
use crate::language::slice::SliceFile;

/// A shorter table stays, since it may be a setting that a library reads by its name.
const LEAST_CHARS: usize = 1_000;
/// Code with one of these words can reach any module's table without naming it.
const REACH_ALL: [&str; 6] = ["globals", "modules", "import_module", "__import__", "eval", "exec"];
/// A line with one of these can do so for a module that it names.
const REACH_NAMED: [&str; 5] = ["getattr", "vars", "dir", "__dict__", "getmembers"];

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// `shown` is by file and version, as `slice::fit` gives it. `modules` has the name of each file whose tables may be
/// cut, and `script` is more code that is shown. A table that differs between the versions stays.
pub fn cut_unnamed(files: &[SliceFile], modules: &[Option<&str>], script: &str, shown: &mut [Vec<Vec<LineRange>>]) {
    let mut lines: Vec<Vec<&str>> = script.lines().map(|line| words(line).collect()).collect();
    for (file, shown) in files.iter().zip(&*shown) {
        for ((text, outline), shown) in file.versions.iter().zip(shown) {
            let exports = outline.tables.iter().filter(|(name, _)| name == "__all__").map(|(_, lines)| *lines);
            let exports = Vec::from_iter(exports);
            for (number, line) in (1..).zip(text.split_terminator('\n')).filter(|(number, _)| holds(shown, *number)) {
                // To import or to export a name is not yet to read it.
                let only_passes = holds(&exports, number) || holds(&outline.imports, number) && !line.contains(" as ");
                let starts_table = outline.tables.iter().any(|(_, (first, _))| *first == number);
                lines.extend((!only_passes).then(|| words(line).skip(usize::from(starts_table)).collect()));
            }
        }
    }
    let named: BTreeSet<&str> = lines.iter().flatten().copied().collect();
    if REACH_ALL.iter().any(|word| named.contains(word)) {
        return;
    }
    let reaching = lines.iter().filter(|line| REACH_NAMED.iter().any(|word| line.contains(word)));
    let reached: BTreeSet<&str> = reaching.flatten().copied().collect();
    for ((file, module), shown) in files.iter().zip(modules).zip(shown) {
        let name = module.and_then(|module| module.rsplit('.').next());
        if name.is_none_or(|name| reached.contains(name)) || file.ran.contains(MODULE) {
            continue;
        }
        let insides = file.versions.iter().map(|(text, outline)| {
            let lines = Vec::from_iter(text.split_terminator('\n'));
            let unnamed = outline.tables.iter().filter(|(name, _)| !name.starts_with("__") && !named.contains(&**name));
            let inside = |&(_, (first, last)): &(String, LineRange)| {
                Some(((first + 1, last - 1), lines.get(first as usize..last as usize - 1)?.concat()))
            };
            unnamed.filter_map(inside).filter(|(_, text)| text.len() >= LEAST_CHARS).collect()
        });
        let insides: Vec<Vec<(LineRange, String)>> = insides.collect();
        for (own, shown) in insides.iter().zip(shown) {
            let is_everywhere = |text: &String| insides.iter().all(|other| other.iter().any(|(_, it)| it == text));
            for &((first, last), _) in own.iter().filter(|(_, text)| is_everywhere(text)) {
                let parts = shown.iter().flat_map(|&(from, to)| [(from, to.min(first - 1)), (from.max(last + 1), to)]);
                *shown = parts.filter(|(from, to)| from <= to).collect();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::language::python::syntax::Outline;

    /// What is shown of the first version of the module `p.data`, beside the other file.
    fn cut(versions: &[&str], other: &str) -> Vec<LineRange> {
        let outlines = Vec::from_iter(versions.iter().chain([&other]).map(|text| Outline::parse(text).unwrap()));
        let file = |versions| SliceFile { versions, ran: BTreeSet::new() };
        let files =
            [file(versions.iter().copied().zip(&outlines).collect()), file(vec![(other, &outlines[versions.len()])])];
        let mut shown = [vec![vec![(1, 200)]; versions.len()], vec![vec![(1, 200)]]];
        cut_unnamed(&files, &[Some("p.data"), None], "", &mut shown);
        shown[0][0].clone()
    }

    #[test]
    fn a_table_is_cut_only_if_no_shown_code_can_reach_it() {
        let table = format!("ROWS = [\n{}]\n__all__ = ['ROWS']\n", "    (1, 2, 3),\n".repeat(100));
        assert_eq!(cut(&[&table, &table], "from p.data import ROWS\n"), [(1, 1), (102, 200)]);
        for other in ["x = data.ROWS\n", "from p.data import ROWS as R\n", "getattr(data, x)\n", "globals()[x]\n"] {
            assert_eq!(cut(&[&table], other), [(1, 200)], "{other}");
        }
        assert_eq!(cut(&[&table, &table.replacen('3', "4", 1)], ""), [(1, 200)]);
        assert_eq!(cut(&[&table.replacen("(1", "register(1", 1)], ""), [(1, 200)]);
    }
}
