//! Python source analysis. Nothing here runs code.

mod encoding;
pub mod listing;
mod module;
mod outline;
pub mod tree;

pub use encoding::decode;
pub use module::module_name;
pub use outline::Outline;
