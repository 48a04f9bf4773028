//! Python source analysis. Nothing here runs code.

pub mod listing;
