//! What foretrace knows of Go. The driver and the probe, which run inside a subject, are in `runtimes/go`.

mod analysis;
mod benchmarks;
mod implementation;
pub mod installation;
mod modules;
mod origins;
mod runtime;
mod subject;
mod syntax;
mod worker;

pub use implementation::Go;

/// The folder of a path from the root, which is itself `""`.
fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

fn is_test_file(path: &str) -> bool {
    path.ends_with("_test.go")
}
