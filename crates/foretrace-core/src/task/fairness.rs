//! Keeps out of a suite each item whose own truth would not earn the full reward, since no answer to it could.

use anyhow::Result;

use super::lesson::Teacher;
use super::{Better, CandidateResult, Judge, Task};
use crate::suite::{Exclusion, Item, Suite};

pub const UNWINNABLE: &str = "has a true answer that would not earn the full reward";

/// Gives the judge each item's reference answer.
pub struct TruthCheck<'a> {
    teacher: Teacher<'a>,
    judge: Judge<'a>,
    /// The observations that a reward can be made of.
    rewarded: Vec<&'static str>,
}

impl<'a> TruthCheck<'a> {
    pub fn new(task: &Task, suite: &'a Suite) -> Self {
        let metrics = (task.metrics)().into_iter();
        let rewarded = metrics.filter(|it| it.weight.is_some() || (it.headline && it.better == Better::Higher));
        Self {
            teacher: (task.teacher)(suite),
            judge: (task.judge)(suite),
            rewarded: rewarded.map(|it| it.observes).collect(),
        }
    }

    /// Whether the item passes. One that does not is added to the exclusions.
    fn passes(&mut self, item: &Item, exclusions: &mut Vec<Exclusion>) -> Result<bool> {
        let answer = (self.teacher)(&[item])?.remove(0).answer;
        let passes = (self.judge)(item, &[Some(&answer)])?.iter().all(|verdict| {
            let mut rewarded = verdict.observations.iter().filter(|(name, _)| self.rewarded.contains(name));
            verdict.prediction.is_ok() && rewarded.all(|(_, pair)| pair.is_within(0.0))
        });
        if !passes {
            exclusions.push(Exclusion::of(&item.id, (UNWINNABLE, format!("{answer:.200}"))));
        }
        Ok(passes)
    }

    /// An item that fails takes its twins and the later members of its set with it, since those may refer to it.
    pub fn sift(&mut self, mut result: CandidateResult) -> Result<CandidateResult> {
        for mut set in std::mem::take(&mut result.sets) {
            let least = set.least.min(set.members.len()).max(1);
            for mut member in std::mem::take(&mut set.members) {
                let was_packed = member.unpack()?;
                if !self.passes(&member.item, &mut result.exclusions)? {
                    break;
                }
                for twin in std::mem::take(&mut member.twins) {
                    member.twins.extend(self.passes(&twin, &mut result.exclusions)?.then_some(twin));
                }
                if was_packed {
                    member.pack();
                }
                set.members.push(member);
            }
            result.sets.extend((set.members.len() >= least).then_some(set));
        }
        Ok(result)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::score::tests::fixture::{build, truths};
    use crate::task::{ItemSet, named};

    #[test]
    fn an_item_whose_truth_cannot_be_written_as_an_answer_is_excluded_with_its_pair() {
        let suite = Suite::in_memory().unwrap();
        let mut items = build(&suite, &truths(2, 4), 2);
        // No answer is read to the end of so long a name.
        items[3].truth["hot_methods_time"] = serde_json::json!([{"name": "m".repeat(2000), "value": 1.0}]);
        let result = CandidateResult {
            sets: items.chunks(2).map(|pair| ItemSet::new(pair.to_vec(), 2)).collect(),
            ..CandidateResult::default()
        };
        let result = TruthCheck::new(named(&items[0].task).unwrap(), &suite).sift(result).unwrap();
        let kept = Vec::from_iter(result.sets.iter().flat_map(|set| &set.members).map(|member| &member.item));
        assert_eq!(kept, [&items[0], &items[1]]);
        assert_eq!(Vec::from_iter(result.exclusions.iter().map(|it| &it.name)), [&items[3].id]);
    }
}
