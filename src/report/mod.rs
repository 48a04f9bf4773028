//! Scores as tables and as a page.

pub mod labels;
pub mod table;
