//! Scores as tables and as a page.

pub mod labels;
mod page;
mod resolved;
pub mod table;
pub mod words;

pub use page::write;
