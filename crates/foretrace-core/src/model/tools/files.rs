//! Mapping, listing, searching and reading.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::Result;
use regex::RegexBuilder;

use super::{MAX_OUTPUT_BYTES, ToolArguments, Workspace, confined, refuse};
use crate::language;
use crate::text::shortened;

const MAX_MAPPED: usize = 200;
const MAX_MATCHES: usize = 100;
const MAX_LINES: usize = 400;
const MATCH_CHARS: usize = 200;
const LINE_CHARS: usize = 2000;
/// Bounds the time that a pattern takes on each byte.
const MAX_PATTERN_BYTES: usize = 1 << 20;

pub fn map(workspace: &Workspace, arguments: &ToolArguments) -> Result<String> {
    let files = workspace.under(arguments.text("path"))?;
    let mut out = String::new();
    if let Ok((path, file)) = workspace.file(arguments.text("path")) {
        let text = workspace.library.text(file)?;
        writeln!(out, "{path}: module {}, {} lines", file.module, text.lines().count())?;
        for method in language::of_path(path).outline(path, &text).map_err(|error| refuse(error.to_string()))?.methods()
        {
            writeln!(out, "{}-{} {}", method.first_line, method.last_line, method.name)?;
        }
    } else if files.len() <= MAX_MAPPED {
        for (path, file) in files {
            writeln!(out, "{path}: module {}, {} lines", file.module, workspace.library.text(file)?.lines().count())?;
        }
    } else {
        // As deep as fits.
        let paths: Vec<_> = files.iter().map(|(path, _)| *path).collect();
        let top = depth(arguments)? + 1;
        let deeper = (top + 1..top + 4).map(|depth| entries(&paths, depth)).take_while(|it| it.len() <= MAX_MAPPED);
        out = render(deeper.last().unwrap_or_else(|| entries(&paths, top)));
    }
    Ok(out)
}

pub fn list(workspace: &Workspace, arguments: &ToolArguments) -> Result<String> {
    let paths: Vec<_> = workspace.under(arguments.text("path"))?.into_iter().map(|(path, _)| path).collect();
    Ok(render(entries(&paths, depth(arguments)? + 1)))
}

fn depth(arguments: &ToolArguments) -> Result<usize> {
    Ok(confined(arguments.text("path"))?.split_terminator('/').count())
}

/// The paths cut to `depth` parts, with the number of files behind each. A folder keeps its slash.
fn entries<'a>(paths: &[&'a str], depth: usize) -> BTreeMap<&'a str, usize> {
    let mut entries = BTreeMap::new();
    for path in paths {
        let end = path.match_indices('/').nth(depth - 1).map_or(path.len(), |(at, _)| at + 1);
        *entries.entry(&path[..end]).or_default() += 1;
    }
    entries
}

fn render(entries: BTreeMap<&str, usize>) -> String {
    let line = |(path, files): (&str, usize)| match (path.ends_with('/'), files) {
        (false, _) => format!("{path}\n"),
        (true, 1) => format!("{path} (1 file)\n"),
        (true, _) => format!("{path} ({files} files)\n"),
    };
    entries.into_iter().map(line).collect()
}

pub fn search(workspace: &Workspace, arguments: &ToolArguments) -> Result<String> {
    let pattern = RegexBuilder::new(arguments.text("pattern")).multi_line(true).size_limit(MAX_PATTERN_BYTES).build();
    let pattern = pattern.map_err(|error| refuse(error.to_string()))?;
    let (mut out, mut matches) = (String::new(), 0);
    for (path, file) in workspace.under(arguments.text("path"))? {
        let text = workspace.library.text(file)?;
        let lines = (1..).zip(text.split_terminator('\n').take(if pattern.is_match(&text) { usize::MAX } else { 0 }));
        for (number, line) in lines.filter(|(_, line)| pattern.is_match(line)) {
            if matches == MAX_MATCHES {
                return Ok(out + "... there are more: narrow the pattern or the path ...");
            }
            matches += 1;
            writeln!(out, "{path}:{number}: {}", shortened(line.trim(), MATCH_CHARS))?;
        }
    }
    Ok(if matches == 0 { "No line matches.".into() } else { out })
}

pub fn read(workspace: &Workspace, arguments: &ToolArguments) -> Result<String> {
    let (path, file) = workspace.file(arguments.text("path"))?;
    let text = workspace.library.text(file)?;
    let count = text.lines().count();
    let first = arguments.number("first_line").unwrap_or(1).max(1);
    let last = arguments.number("last_line").filter(|&last| last > 0).unwrap_or(usize::MAX);
    if first > count.max(1).min(last) {
        return Err(refuse(format!("there are no such lines: {path} has {count}")));
    }
    let mut out = format!("{path}: module {}, {count} lines\n", file.module);
    for (number, line) in (1..=last).zip(text.split_terminator('\n')).skip(first - 1) {
        let line = shortened(line, LINE_CHARS);
        if number == first + MAX_LINES || out.len() + line.len() + 100 > MAX_OUTPUT_BYTES {
            return Ok(out + &format!("... read on from line {number} ..."));
        }
        writeln!(out, "{number}| {line}")?;
    }
    Ok(out)
}
