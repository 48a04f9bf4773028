//! Decides whether a data file that was read as modules were imported matters to a test.

use anyhow::Result;

use crate::language::origins::{Methods, Shown};
use crate::language::outline::MODULE;
use crate::record::{Place, file_of, is_test_support};

pub fn readers(side: &Shown, test: &str, code: &Methods, stack: &[(String, u32)]) -> Result<Option<Vec<Place>>> {
    let places = stack.iter().filter_map(|(path, line)| place(side, path, *line).transpose());
    let places = places.collect::<Result<Vec<_>>>()?;
    let is_near = |place: &Place| code.contains_key(&place.path) || place.path.ends_with("conftest.py");
    let is_own = stack.iter().any(|(path, _)| path == file_of(test));
    let matters = (is_own || places.iter().any(is_near)) && !is_for_other_tests(side, test, code, places.last())?;
    Ok(matters.then_some(places))
}

fn place(Shown { lab, edits, .. }: &Shown, path: &str, line: u32) -> Result<Option<Place>> {
    Ok(lab.sources.find(path, edits)?.map(|file| {
        let around = file.functions().iter().rfind(|it| (it.def_line + 1..=it.last_line).contains(&line));
        let method = around.map_or(MODULE, |function| &function.name).to_owned();
        Place { path: path.to_owned(), module: file.module.clone(), method, line: file.statement_line(line) }
    }))
}

/// Whether a read that starts at this place only makes the parameters of tests that do not run.
fn is_for_other_tests(side: &Shown, test: &str, code: &Methods, outermost: Option<&Place>) -> Result<bool> {
    let Some(Place { path, method, line, .. }) = outermost else { return Ok(false) };
    if method.ends_with("pytest_generate_tests") {
        return Ok(!test.ends_with(']'));
    }
    let file = side.lab.sources.file(path, side.edits)?;
    let decorated = file.functions().iter().find(|it| (it.first_line..=it.def_line).contains(line));
    let has_run = |name: &String| code.get(path).is_some_and(|methods| methods.contains(name));
    let is_test = is_test_support(path) || path == file_of(test);
    Ok(is_test && decorated.is_some_and(|function| !has_run(&function.name)))
}
