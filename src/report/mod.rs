//! Scores as tables and as a page.

pub mod table;
