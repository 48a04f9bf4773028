//! Python source analysis. Nothing here runs code.

pub mod bare;
pub mod constant;
pub mod cost_edits;
pub mod disguise;
mod encoding;
pub mod function;
pub mod growth;
pub mod inputs;
mod module;
pub mod mutation;
mod operators;
mod outline;
pub mod program;
pub mod reads;
pub mod repr;
pub mod script;
mod seeds;
pub mod siblings;
pub mod tables;
#[cfg(test)]
pub mod testing;
pub mod tree;
pub mod trimming;
pub mod value;

pub use encoding::{decode, encode_like};
pub use module::module_name;

pub use crate::language::listing;
pub use crate::language::outline::{MODULE, Outline};
