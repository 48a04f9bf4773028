//! Tasks: families of items, each with its way to build them, read answers and judge them.

pub mod resources;
