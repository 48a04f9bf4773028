//! The `runtime` task, through the real binary.

#[path = "../common/mod.rs"]
mod common;
mod query;
