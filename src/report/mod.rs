//! Scores as tables and as a page.
