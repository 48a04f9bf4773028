//! What one candidate gives. It follows from that candidate alone, so any worker or shard may make it.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::record::Conditions;
use crate::suite::{Exclusion, Item};

#[derive(Default, Serialize, Deserialize)]
pub struct CandidateResult {
    /// Where it ran, if that is not what `Builder::measured_under` was told.
    pub conditions: Option<Conditions>,
    #[serde(rename = "lots")]
    pub sets: Vec<ItemSet>,
    /// Set if only this many sets are to be taken: each time one of the stratum that has the fewest so far.
    #[serde(default)]
    pub most: Option<usize>,
    /// With `most`: a stratum that has this many sets for each unit of its weight gets no more, unless the candidates run out.
    #[serde(default)]
    pub most_of_a_stratum: Option<f64>,
    pub exclusions: Vec<Exclusion>,
    pub warnings: Vec<String>,
}

/// Items that enter the suite together.
#[derive(Serialize, Deserialize)]
pub struct ItemSet {
    pub members: Vec<BuiltItem>,
    /// The limit may cut off the members after this many.
    pub least: usize,
    /// A kind of question and the answer to this one. The set is left out if that answer is already common.
    pub answer: Option<(String, String)>,
    /// The part of the suite that it belongs to, where the suite is to be spread evenly. The higher ones are the scarcer.
    #[serde(default)]
    pub stratum: u32,
    /// Set if its stratum is to have this many times the usual share.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weight: Option<f64>,
    /// Digests of what it may have in common with other sets, each with the most sets that may have that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub caps: Vec<(u64, usize)>,
}

#[derive(Serialize, Deserialize)]
pub struct BuiltItem {
    pub item: Item,
    #[serde(default)]
    pub twins: Vec<Item>,
    /// Something that another group may have too, such as a mutant. Two such groups become one.
    pub link: Option<String>,
    pub is_unstable: bool,
    pub was_crowded: bool,
    /// The line that takes most of its time. No line may do so in over a quarter of a suite.
    #[serde(default)]
    pub hottest_line: Option<String>,
    /// Its truth with the rankings of time unscored. With this, it need not wait if its hottest line is too common.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unranked_truth: Option<Value>,
    /// Set by `pack`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub packed: Option<String>,
    /// Its classes, such as its size. Each should have at most one in so many items, while there are others to take.
    #[serde(default)]
    pub classes: Vec<(String, usize)>,
}

impl From<ItemSet> for CandidateResult {
    fn from(set: ItemSet) -> Self {
        Self { sets: vec![set], ..Self::default() }
    }
}

impl From<Exclusion> for CandidateResult {
    fn from(exclusion: Exclusion) -> Self {
        Self { exclusions: vec![exclusion], ..Self::default() }
    }
}

impl ItemSet {
    pub fn unpack(&mut self) -> Result<()> {
        self.members.iter_mut().try_for_each(|member| member.unpack().map(drop))
    }

    /// Pass the number of members as `least` to keep them whole.
    pub fn new(members: impl IntoIterator<Item = impl Into<BuiltItem>>, least: usize) -> Self {
        Self {
            members: members.into_iter().map(Into::into).collect(),
            least,
            answer: None,
            stratum: 0,
            weight: None,
            caps: Vec::new(),
        }
    }
}

impl BuiltItem {
    /// Keeps the truth and the reference as text until `unpack`. A trace then takes far less memory, and a result may have
    /// thousands.
    pub fn pack(&mut self) {
        let Item { truth, reference, .. } = &mut self.item;
        self.packed.get_or_insert_with(|| Value::from([truth.take(), reference.take()]).to_string()).shrink_to_fit();
    }

    /// Says whether it was packed.
    pub fn unpack(&mut self) -> Result<bool> {
        let Some(text) = self.packed.take() else { return Ok(false) };
        (self.item.truth, self.item.reference) = serde_json::from_str(&text)?;
        Ok(true)
    }
}

impl From<Item> for BuiltItem {
    fn from(item: Item) -> Self {
        Self {
            item,
            twins: Vec::new(),
            link: None,
            is_unstable: false,
            was_crowded: false,
            hottest_line: None,
            unranked_truth: None,
            packed: None,
            classes: Vec::new(),
        }
    }
}
