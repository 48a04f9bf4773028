//! Files of SWE-bench instances, and the recipes that run them without Docker. Nothing here runs code.

mod instance;
mod recipe;

pub use instance::Instance;
pub use recipe::{Origin, Recipe};
