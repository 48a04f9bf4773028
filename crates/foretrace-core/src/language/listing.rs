//! Source text with its true line numbers, as prompts show it.
//!
//! Stored prompts are rendered through this code, so its output is part of the suite format.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

/// A first and a last line, counted from 1.
pub type LineRange = (u32, u32);

/// How a listing marks the lines that it leaves out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Gaps {
    #[default]
    Numbered,
    /// With three dots, and not at all if the lines are blank.
    Bare,
}

/// The `shown` lines of `text`, numbered, with a mark for each gap. Ranges are sorted and disjoint.
pub fn render(text: &str, shown: &[LineRange]) -> String {
    render_with(text, shown, Gaps::Numbered)
}

pub fn render_with(text: &str, shown: &[LineRange], gaps: Gaps) -> String {
    let lines: Vec<&str> = text.split_terminator('\n').collect();
    let count = lines.len() as u32;
    let mark_gap = |out: &mut String, first: u32, last: u32| match gaps {
        _ if first > last => {}
        Gaps::Numbered => _ = writeln!(out, "... lines {first}-{last} not shown ..."),
        Gaps::Bare if lines[first as usize - 1..last as usize].iter().all(|line| line.trim().is_empty()) => {}
        Gaps::Bare => out.push_str("...\n"),
    };
    let mut out = String::new();
    let mut next = 1;
    for &(first, last) in shown {
        let first = first.max(next);
        mark_gap(&mut out, next, (first - 1).min(count));
        for number in first..=last.min(count) {
            let _ = writeln!(out, "{number}| {}", lines[number as usize - 1]);
        }
        next = next.max(last.saturating_add(1));
    }
    mark_gap(&mut out, next, count);
    out
}

/// Whether the line is in one of these sorted ranges.
pub fn holds(ranges: &[LineRange], line: u32) -> bool {
    ranges.get(ranges.partition_point(|&(_, last)| last < line)).is_some_and(|&(first, _)| first <= line)
}

/// The characters that `render` spends on a line.
pub(super) fn line_chars(number: u32, line: &str) -> usize {
    digits(number) + "| \n".len() + line.chars().count()
}

/// The characters that `render` spends on a gap.
pub(super) fn gap_chars((first, last): LineRange) -> usize {
    "... lines - not shown ...\n".len() + digits(first) + digits(last)
}

fn digits(number: u32) -> usize {
    number.checked_ilog10().unwrap_or(0) as usize + 1
}

#[cfg(test)]
mod tests {
    #[test]
    fn shown_lines_keep_their_numbers_and_gaps_are_marked() {
        assert_eq!(
            super::render("a\nb\nc\nd\ne\n", &[(2, 2), (4, 4)]),
            "... lines 1-1 not shown ...\n2| b\n... lines 3-3 not shown ...\n4| d\n... lines 5-5 not shown ...\n"
        );
    }
}
