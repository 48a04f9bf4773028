//! What foretrace knows of Python. The probe and the driver, which run inside a subject, are in `runtimes/python`.

pub(crate) mod advice;
pub mod analysis;
mod copies;
pub(crate) mod django;
pub(crate) mod doctests;
mod early_reads;
pub mod environment;
pub(crate) mod flow;
mod implementation;
pub mod launch;
mod makers;
mod origins;
pub mod replies;
pub mod runner;
pub(crate) mod subject;
pub mod syntax;
pub(crate) mod worker;
pub mod workloads;

pub use implementation::Python;
