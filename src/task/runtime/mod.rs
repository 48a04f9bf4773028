//! The `runtime` task: questions about what happens inside a run.

mod answer;
mod compare;
mod engine;
mod kind;
mod query;
mod question;

pub use kind::Kind;
pub use query::query;
pub use question::{Details, Question};
