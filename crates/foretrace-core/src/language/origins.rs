//! The code that a prompt has to show although no recording has it, since it gives meaning to what ran.

use std::collections::{BTreeMap, BTreeSet};

use crate::record::{Edits, Lab, Lines};

/// Methods without their module, by the path of their file.
pub type Methods = BTreeMap<String, BTreeSet<String>>;

/// One state of the code, and what ran on it.
pub struct Shown<'a> {
    pub lab: &'a Lab<'a>,
    pub edits: &'a Edits,
    pub lines: &'a Lines,
}

#[derive(Default)]
pub struct Origins {
    /// The files that bind the names which that code reads, with the functions or declarations that do so.
    pub read: Methods,
    /// The functions that such code names. It may have called them in a way that the source does not tell.
    pub named_at_import: Methods,
    /// The modules that the files which ran import and never read.
    pub unread: BTreeSet<String>,
    /// The data files that are compiled into any of those names.
    pub embedded: BTreeSet<String>,
    /// The modules from which any of those names is imported, as `Inputs::packages` has them.
    pub packages: BTreeSet<String>,
    /// Whether any of that code calls a generator of random numbers or a hash, and whether it reads a docstring.
    pub uses_generator: bool,
    pub reads_docstring: bool,
}
