//! What is run to get a recording, and the labels that follow from it.

mod labels;

pub use labels::{Hot, Labels, Outcome};
