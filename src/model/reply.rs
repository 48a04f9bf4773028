//! What a server's reply means, in terms that are the same for every provider.

use crate::suite::Answer;

/// An answer that is scored, or the reason why there is none.
pub type Reply = Result<Answer, Fault>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    pub kind: Kind,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The same request may work in a while.
    Transient,
    /// This request cannot work, though others may.
    Request,
    /// No connection could be made.
    Unreachable,
    /// The key was refused.
    Key,
    /// The account may spend no more for now.
    Quota,
    /// The server has no such model.
    Model,
    /// What is at the address is not the provider's API.
    Address,
    /// The model does not take these settings.
    Settings,
}

impl Kind {
    pub fn fault(self, message: impl Into<String>) -> Fault {
        Fault { kind: self, message: message.into() }
    }
}
