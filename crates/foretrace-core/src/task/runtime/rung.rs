//! The ladder: how much irregular work an answer depends on, and the rung and the difficulty that follow from that.

use std::iter::Sum;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::error::usage;

/// Each rung needs this many times the work of the one below. With powers of ten, a model would go from right to wrong
/// within one or two rungs, which is too few to place it.
const STEP: f64 = 4.0;
pub const TOP_RUNG: u32 = 8;
/// A question is not asked if its two bounds are further apart than this factor, since its rung would be a guess.
const WIDEST_GAP: f64 = 64.0;
/// A reader finds ways round most of the work that does not decide an answer directly. So that work adds at most this factor.
const MOST_INDIRECT: f64 = 2.0;
/// Bounds that are no further apart than this leave no doubt about the rung.
const NARROW_GAP: f64 = MOST_INDIRECT * MOST_INDIRECT;

/// Each rung's share of a limited suite, unless `--rung` is given. A frontier model fills the first five, so an even spread
/// would spend most of its questions on what is known already.
pub const WEIGHTS: [f64; TOP_RUNG as usize] = [1.0, 1.0, 1.0, 1.0, 1.0, 1.5, 2.5, 2.5];

/// Two bounds on the irregular work that an answer depends on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Work {
    /// In the code that decides the answer directly.
    pub least: f64,
    /// In all that ran before the answer was settled, since any of that may have made its data.
    pub most: f64,
}

impl Work {
    pub fn between(least: f64, most: f64) -> Self {
        Self { least: least.min(most), most }
    }

    /// The geometric mean of the bounds, unless that is far above the lower one. Any answer takes one step.
    pub fn amount(self) -> f64 {
        (self.least + 1.0) * self.gap().sqrt().min(MOST_INDIRECT)
    }

    /// An estimate needs only a sample of the steps, since their errors cancel.
    pub fn sampled(self) -> Self {
        Self { least: self.least.sqrt(), most: self.most.sqrt() }
    }

    pub fn gap(self) -> f64 {
        (self.most + 1.0) / (self.least + 1.0)
    }

    pub fn is_clear(self) -> bool {
        self.gap() <= WIDEST_GAP
    }

    pub fn is_sure(self) -> bool {
        self.gap() <= NARROW_GAP
    }

    pub fn rung(self) -> u32 {
        (1..TOP_RUNG).find(|rung| self.amount() < least_work(rung + 1)).unwrap_or(TOP_RUNG)
    }
}

/// The work on several tests of one function. What the hardest of them teaches halves the work on the others.
impl Sum for Work {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let all = Vec::from_iter(all);
        let together = |part: fn(&Self) -> f64| {
            (all.iter().map(part).sum::<f64>() + all.iter().map(part).fold(0.0, f64::max)) / 2.0
        };
        Self { least: together(|work| work.least), most: together(|work| work.most) }
    }
}

/// The work at which a rung begins.
pub fn least_work(rung: u32) -> f64 {
    STEP.powi(rung as i32 - 1)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Difficulty {
    Easy,
    Medium,
    Hard,
}

impl Difficulty {
    pub fn name(self) -> &'static str {
        match self {
            Self::Easy => "easy",
            Self::Medium => "medium",
            Self::Hard => "hard",
        }
    }

    pub fn of_rung(rung: u32) -> Self {
        match rung {
            ..=2 => Self::Easy,
            3 | 4 => Self::Medium,
            _ => Self::Hard,
        }
    }
}

/// The options of the tasks whose items have rungs.
#[derive(clap::Args)]
pub struct LadderOptions {
    /// For runtime questions and for calls, also ask each on up to this many other inputs
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=100))]
    variants: Option<u8>,
    /// For runtime questions and for calls, build only these rungs, from 1 (one step) to 8 (beyond any model), as in 3..5 [default: all, with more runtime questions on the upper ones]
    #[arg(long, value_name = "A..B", value_parser = parse_rungs)]
    pub rung: Option<RangeInclusive<u32>>,
}

impl LadderOptions {
    pub fn variants(&self) -> usize {
        self.variants.map_or(0, usize::from)
    }

    pub fn rungs(&self) -> RangeInclusive<u32> {
        self.rung.clone().unwrap_or(1..=TOP_RUNG)
    }

    /// Fails if either option is given for items that have no rungs.
    pub fn refuse(&self, items: &str) -> anyhow::Result<()> {
        let Some(flag) = self.variants.map(|_| "--variants").or(self.rung.as_ref().map(|_| "--rung")) else {
            return Ok(());
        };
        Err(usage(
            format!("{flag} does not apply to {items}"),
            "Use it with --task runtime, or with --kind call on a project.",
        ))
    }
}

/// Reads `3`, `3..5`, `3..` or `..5`. Both ends are included.
pub fn parse_rungs(text: &str) -> Result<RangeInclusive<u32>, String> {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    let end = |end: &str, usual| if end.is_empty() && !text.is_empty() { Some(usual) } else { end.parse().ok() };
    (end(first, 1).zip(end(last, TOP_RUNG)))
        .filter(|(first, last)| (1..=TOP_RUNG).contains(first) && first <= last)
        .map(|(first, last)| first..=last.min(TOP_RUNG))
        .ok_or(format!("give a rung from 1 to {TOP_RUNG}, or a range such as 3..5"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rung_takes_four_times_the_work_and_the_top_one_takes_all_the_rest() {
        let rungs = [0.0, 2.9, 3.0, 15.0, 1022.0, 1023.0, 16383.0, 1e9].map(|work| Work::between(work, work).rung());
        assert_eq!(rungs, [1, 1, 2, 3, 5, 6, 8, 8]);
        assert_eq!([Work::between(9.0, 39.0).amount(), Work::between(9.0, 639.0).amount()], [20.0, 20.0]);
    }

    #[test]
    fn a_range_of_rungs_includes_its_ends() {
        assert_eq!(["3", "3..5", "6..", "..2", "7..99"].map(parse_rungs), [3..=3, 3..=5, 6..=8, 1..=2, 7..=8].map(Ok));
        assert!(["", "0", "9", "5..3", "a..b", "1...3", "-1"].map(parse_rungs).iter().all(Result::is_err));
    }
}
