//! Agents' trajectories: in how many steps an agent simulates the execution of code, and whether that goes with success.

pub mod labelling;
mod phrases;

use serde::Serialize;

pub use phrases::passages;

use crate::source::dataset::trajectories::Trajectory;
use crate::stats::Bounded;
use crate::stats::{Observation, Pair, Statistic};

/// What was found in one step: the passages that simulate execution, or `None` if a model gave no label.
pub type Label = Option<Vec<String>>;

#[derive(Debug, Serialize)]
pub struct TrajectoryStudy {
    /// `phrase rules`, or `model-labelled by NAME`.
    pub labels: String,
    pub steps: usize,
    /// They are in no share.
    pub unlabelled_steps: usize,
    pub simulating_steps: usize,
    pub share: Bounded,
    pub resolved: Side,
    pub unresolved: Side,
    /// The share in the resolved trajectories, less that in the unresolved.
    pub difference: Bounded,
    pub trajectories: Vec<Studied>,
}

#[derive(Debug, Serialize)]
pub struct Side {
    pub trajectories: usize,
    pub share: Bounded,
}

#[derive(Debug, Serialize)]
pub struct Studied {
    pub file: String,
    pub instance_id: String,
    pub resolved: Option<bool>,
    pub steps: usize,
    pub simulating_steps: usize,
    pub passages: Vec<Passage>,
}

#[derive(Debug, Serialize)]
pub struct Passage {
    /// From 1.
    pub step: usize,
    pub text: String,
}

impl TrajectoryStudy {
    /// `labels` has one for each step of each trajectory. The steps of one instance are not independent.
    pub fn of(by: String, trajectories: &[Trajectory], labels: &[Vec<Label>]) -> Self {
        let mut order: Vec<usize> = (0..trajectories.len()).collect();
        order.sort_by_key(|index| &trajectories[*index].instance_id);
        let share = |wanted: Option<bool>| {
            let groups = order.chunk_by(|a, b| trajectories[*a].instance_id == trajectories[*b].instance_id).zip(0..);
            let members = groups.flat_map(|(members, group)| members.iter().map(move |index| (group, *index)));
            let members = members.filter(|(_, index)| wanted.is_none() || trajectories[*index].resolved == wanted);
            let steps = members
                .flat_map(|(group, index)| labels[index].iter().flatten().map(move |found| (group, !found.is_empty())));
            let observe = |((group, simulates), item): ((u32, bool), u32)| Observation {
                group,
                item,
                pair: Pair::share(simulates),
            };
            Statistic::Rate.estimate(&Vec::from_iter(steps.zip(0..).map(observe)))
        };
        let side = |resolved| Side {
            trajectories: trajectories.iter().filter(|one| one.resolved == Some(resolved)).count(),
            share: share(Some(resolved)).into(),
        };
        let studied = trajectories.iter().zip(labels).map(|(one, labels)| {
            let passages = (1..)
                .zip(labels)
                .flat_map(|(step, label)| label.iter().flatten().map(move |text| Passage { step, text: text.clone() }));
            Studied {
                file: one.file.clone(),
                instance_id: one.instance_id.clone(),
                resolved: one.resolved,
                steps: labels.len(),
                simulating_steps: labels.iter().flatten().filter(|found| !found.is_empty()).count(),
                passages: passages.collect(),
            }
        });
        let studied: Vec<Studied> = studied.collect();
        Self {
            labels: by,
            steps: studied.iter().map(|one| one.steps).sum(),
            unlabelled_steps: labels.iter().flatten().filter(|label| label.is_none()).count(),
            simulating_steps: studied.iter().map(|one| one.simulating_steps).sum(),
            share: share(None).into(),
            resolved: side(true),
            unresolved: side(false),
            difference: share(Some(true)).minus(share(Some(false))).into(),
            trajectories: studied,
        }
    }
}
