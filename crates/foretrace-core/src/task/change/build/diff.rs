//! The differences between two versions of a file, line by line, without blank lines and prose.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use similar::{Algorithm, DiffTag};

use crate::language::outline::MODULE;
use crate::record::{Edits, Lab, SourceFile};
use crate::task::context::Methods;

/// One state of the code.
pub type Version<'a> = (&'a Lab<'a>, &'a Edits);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DiffRow {
    /// Its number on each side that has it.
    pub numbers: [Option<u32>; 2],
    pub text: String,
    /// The outermost function that holds it.
    pub function: Option<String>,
}

impl DiffRow {
    /// The side that alone has it, and its number there.
    pub fn change(&self) -> Option<(usize, u32)> {
        match self.numbers {
            [Some(number), None] => Some((0, number)),
            [None, Some(number)] => Some((1, number)),
            _ => None,
        }
    }

    /// Whether no function that is left out can lie between it and the next row.
    pub fn adjoins(&self, next: &Self) -> bool {
        let skips = |side: usize| self.numbers[side].zip(next.numbers[side]).is_some_and(|(own, next)| next > own + 1);
        self.function == next.function && (self.function.is_some() || !(skips(0) || skips(1)))
    }

    pub fn written(&self) -> String {
        let sign = self.change().map_or(' ', |(side, _)| ['-', '+'][side]);
        format!("{sign}{}| {}", self.numbers[0].or(self.numbers[1]).unwrap_or(0), self.text)
    }
}

pub struct FileDiff {
    pub path: String,
    pub files: [Option<Arc<SourceFile>>; 2],
    pub rows: Vec<DiffRow>,
}

/// A line's number, its text, and its outermost function.
type Line<'a> = (u32, &'a str, Option<&'a str>);

/// Whether a method is this function, or is nested in it.
pub fn is_within(method: &str, function: &str) -> bool {
    method.strip_prefix(function).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

fn plain_lines(text: &str) -> Vec<Line<'_>> {
    let lines = (1..).zip(text.split('\n')).map(|(number, line)| (number, line.trim_end(), None));
    lines.filter(|(_, line, _)| !line.is_empty()).collect()
}

/// Outside functions, and in those that hold any of `methods`.
fn code_lines<'a>(file: &'a SourceFile, methods: Option<&BTreeSet<String>>) -> Vec<Line<'a>> {
    let mut lines = plain_lines(file.bare().unwrap_or_default());
    let mut functions = Vec::from_iter(file.outline().iter().flat_map(|outline| outline.methods()));
    functions.retain(|function| !function.name.contains("<lambda>"));
    functions.sort_by_key(|function| function.first_line);
    let mut unwanted = BTreeSet::new();
    for function in functions {
        let start = lines.partition_point(|(number, ..)| *number < function.first_line);
        let own = lines[start..].iter_mut().take_while(|(number, ..)| *number <= function.last_line);
        own.for_each(|(.., owner)| _ = owner.get_or_insert(function.name.as_str()));
        if methods.is_some_and(|methods| !methods.iter().any(|method| is_within(method, &function.name))) {
            unwanted.insert(function.name.as_str());
        }
    }
    lines.retain(|(.., owner)| owner.is_none_or(|owner| !unwanted.contains(owner)));
    lines
}

fn rows(sides: [Vec<Line>; 2]) -> Vec<DiffRow> {
    // Equal lines of different functions are not the same line.
    let [old, new] = sides.each_ref().map(|lines| Vec::from_iter(lines.iter().map(|&(_, text, owner)| (text, owner))));
    let row = |places: [Option<usize>; 2]| {
        let [first, second] = [0, 1].map(|side| places[side].map(|place| sides[side][place]));
        let (_, text, function) = first.or(second).unwrap_or_default();
        let numbers = [first, second].map(|line| line.map(|(number, ..)| number));
        DiffRow { numbers, text: text.to_owned(), function: function.map(String::from) }
    };
    let mut rows = Vec::new();
    for step in similar::capture_diff_slices(Algorithm::Patience, &old, &new) {
        match step.as_tag_tuple() {
            (DiffTag::Equal, old, new) => rows.extend(old.zip(new).map(|(old, new)| row([Some(old), Some(new)]))),
            (_, old, new) => {
                rows.extend(old.map(|at| row([Some(at), None])).chain(new.map(|at| row([None, Some(at)]))))
            }
        }
    }
    rows
}

impl FileDiff {
    /// With `methods`, it leaves out the other functions.
    pub fn of(versions: [Version; 2], path: &str, methods: Option<&BTreeSet<String>>) -> Result<Self> {
        let [first, second] = versions.map(|(lab, edits)| lab.sources.find(path, edits));
        Ok(Self::of_files(path, [first?, second?], methods))
    }

    pub fn of_files(path: &str, files: [Option<Arc<SourceFile>>; 2], methods: Option<&BTreeSet<String>>) -> Self {
        let rows =
            rows(files.each_ref().map(|file| file.as_ref().map(|it| code_lines(it, methods)).unwrap_or_default()));
        Self { path: path.to_owned(), files, rows }
    }

    /// Of a file that is not in the project's language.
    pub fn of_texts(path: &str, texts: [&str; 2]) -> Self {
        Self { path: path.to_owned(), files: [None, None], rows: rows(texts.map(plain_lines)) }
    }

    /// The places in `rows` of the changes, with up to `context` unchanged rows around each.
    pub fn hunks(&self, context: usize) -> Vec<usize> {
        let changes = self.rows.iter().enumerate().filter(|(_, row)| row.change().is_some());
        let near = |(place, _): (usize, _)| place.saturating_sub(context)..self.rows.len().min(place + context + 1);
        let places = BTreeSet::from_iter(changes.flat_map(near));
        places.into_iter().collect()
    }
}

/// The functions whose code differs in these files. A file that differs only outside its functions has `MODULE`.
pub fn changed_functions(versions: [Version; 2], paths: &[String]) -> Result<Methods> {
    let mut changed = Methods::new();
    for path in paths {
        let diff = FileDiff::of(versions, path, None)?;
        let rows = Vec::from_iter(diff.rows.into_iter().filter(|row| row.change().is_some()));
        let functions = BTreeSet::from_iter(rows.iter().filter_map(|row| row.function.clone()));
        if !rows.is_empty() {
            changed.insert(path.clone(), if functions.is_empty() { [MODULE.to_owned()].into() } else { functions });
        }
    }
    Ok(changed)
}

/// Whether a method of this file is affected by what `changed_functions` found.
pub fn is_changed(changed: &Methods, path: &str, method: &str) -> bool {
    changed.get(path).is_some_and(|functions| functions.iter().any(|it| it == MODULE || is_within(method, it)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_has_neither_prose_nor_the_functions_that_did_not_run() {
        let old = "N = 1\ndef idle():\n    return 1\ndef busy():\n    x = 1\n    return x\n";
        let new =
            "N = 2\ndef idle():\n    return 2\n\ndef busy():\n    '''Faster.'''\n    x = 1  # Quick.\n    return -x\n";
        let files = [old, new].map(|text| Some(Arc::new(SourceFile::of_text("m.py", text))));
        let diff = FileDiff::of_files("m.py", files, Some(&["busy.inner".to_owned()].into()));
        let written = Vec::from_iter(diff.hunks(1).iter().map(|at| diff.rows[*at].written()));
        let expected =
            ["-1| N = 1", "+1| N = 2", " 4| def busy():", " 5|     x = 1", "-6|     return x", "+8|     return -x"];
        assert_eq!(written, expected);
    }
}
