//! Errors that tell the user what went wrong and what to do next.

/// An error with advice. `main` finds it anywhere in an error's chain.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    message: String,
    /// The next step, as a sentence.
    pub hint: String,
    /// 1 for work that failed or is incomplete, 2 for wrong usage or unreadable input.
    pub exit_code: u8,
}

/// Wrong usage or unreadable input: repeating the command cannot help.
pub fn usage(message: impl Into<String>, hint: impl Into<String>) -> anyhow::Error {
    problem(message.into(), hint.into(), 2)
}

/// Work that failed or is incomplete.
pub fn failure(message: impl Into<String>, hint: impl Into<String>) -> anyhow::Error {
    problem(message.into(), hint.into(), 1)
}

fn problem(message: String, hint: String, exit_code: u8) -> anyhow::Error {
    anyhow::Error::new(Problem { message, hint, exit_code })
}
