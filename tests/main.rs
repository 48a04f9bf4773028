//! The tests of the real command. They are one program, so that no processor idles at the end of each file.

mod build;
mod change;
mod choosing;
mod common;
mod datasets;
mod docker;
mod fights;
mod fixes;
mod go;
mod growing;
mod hostile;
mod labels;
mod library;
mod machine;
mod models;
mod programs;
mod python;
mod runtime;
mod scale;
mod snapshots;
mod sources;
mod swebench;
mod training;
mod twins;
mod untidy;
mod workloads;
