//! What is known of one file before any name in it is resolved.

use std::collections::HashMap;

use super::costs::Cost;

#[derive(Default)]
pub struct Facts {
    pub functions: Vec<FunctionFacts>,
    pub classes: Vec<Class>,
    /// The dotted path that each imported name stands for. A relative one starts with a dot.
    pub imports: HashMap<String, String>,
    pub has_star_import: bool,
}

pub struct Class {
    /// Qualified, as a method's name is.
    pub name: String,
    /// The last name of each base.
    pub bases: Vec<String>,
}

#[derive(Default)]
pub struct FunctionFacts {
    /// Without the module, as in `Class.name`.
    pub name: String,
    /// The index of the class that `self` is an instance of.
    pub class: Option<usize>,
    pub is_method: bool,
    pub is_property: bool,
    /// What lines cost in one call of the function, apart from what they call.
    pub costs: Vec<(u32, Cost)>,
    pub uses: Vec<Use>,
}

/// A place that may run other code.
pub struct Use {
    pub line: u32,
    /// How often it is reached in one call of its function.
    pub times: f64,
    pub target: CallTarget,
    /// What a call costs if it leaves the project. None for a mere mention, as of a callback or a property.
    pub library: Option<Cost>,
}

pub enum CallTarget {
    Name(String),
    Attribute(Receiver, String),
    /// Any method whose name starts so, as in `getattr(self, "visit_" + kind)`.
    Prefixed(String),
    /// A lambda or nested function, by its index.
    Inner(usize),
}

pub enum Receiver {
    /// `self` or `cls`.
    Own,
    Super,
    /// A module, a class, or the class of a local that was assigned from a constructor.
    Named(String),
    Unknown,
}
