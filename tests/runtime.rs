//! The `runtime` task, through the real binary.

mod build;
mod ladder;
mod published;
mod query;
mod sources;
