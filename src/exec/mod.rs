//! Running other programs: the sandbox, and the workers that run tests in it.

pub mod guard;
pub mod sandbox;
