//! foretrace measures how well language models predict what code does when it runs. This is the library that the
//! `foretrace` command calls.
//!
//! | To | Use |
//! |---|---|
//! | Let foretrace start its sandbox | [`init`], first in `main` |
//! | Open a source | [`Pipeline::open`] with a [`BuildConfig`] |
//! | Build items | [`Pipeline::build`] into a [`Suite`] |
//! | Ask models | [`ask`] with [`AskOptions`] |
//! | Judge single responses | [`Grader`] |
//! | Score and report | [`score()`] and [`write_report`] |
//! | Export training data | [`Selection`] |
//!
//! The library never prints. Long calls take a [`Notify`] function, which receives progress and warnings, and they log
//! through `tracing`. [`advice`] gives the next step for an error.
//!
//! The names on this page are the library's surface. Its modules are public only so that the command can use them,
//! and they change freely.
//!
//! ```text
//! cargo run --example evaluate -- pypi:sqlparse==0.5.1 my.suite
//! ```
//!
//! ```no_run
#![doc = include_str!("../examples/evaluate.rs")]
//! ```

#[doc(hidden)]
pub mod cache;
#[doc(hidden)]
pub mod digest;
#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod export;
#[doc(hidden)]
pub mod folders;
mod json;
#[doc(hidden)]
pub mod language;
#[doc(hidden)]
pub mod model;
#[doc(hidden)]
pub mod pipeline;
#[doc(hidden)]
pub mod record;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod score;
#[doc(hidden)]
pub mod source;
#[doc(hidden)]
pub mod stats;
#[doc(hidden)]
pub mod suite;
#[doc(hidden)]
pub mod task;
mod text;
#[doc(hidden)]
pub mod trajectory;
mod units;
mod variables;
#[doc(hidden)]
pub mod worker;

#[doc(hidden)]
pub use foretrace_exec::event;
pub use foretrace_exec::helper::init;

#[doc(inline)]
pub use {
    error::advice,
    event::{Event, Notify},
    export::{Rows, Selection},
    model::{AskOptions, AskSummary, ask},
    pipeline::{BugConfig, BuildConfig, Pipeline, SourceConfig, merge},
    report::write as write_report,
    score::{Graded, Grader, Scores, score},
    suite::{Item, Suite},
    task::options::TaskOptions,
};
