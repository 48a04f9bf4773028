//! The circumstances of a worker that are no part of the code: hash seed, random seed, folders, user, date and
//! environment.

use std::path::PathBuf;

/// An answer that differs between worlds does not follow from the code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct World(pub u32);

impl World {
    pub const USUAL: Self = Self(0);

    /// Each step changes the year, the month, the day, the weekday, the hour, the minute and the second.
    pub(crate) fn clock_shift(self) -> i64 {
        i64::from(self.0) * (((411 * 24 + 7) * 60 + 23) * 60 + 17)
    }

    /// One more environment variable, which comes first and is the longest.
    pub(crate) fn variable(self) -> Option<(&'static str, String)> {
        (self != Self::USUAL).then(|| ("A_FORETRACE_WORLD", "elsewhere ".repeat(100 * self.0 as usize)))
    }

    /// What takes the place of one of a worker's folders: it has another name, length and depth. It stays short, since
    /// the path of a socket in it must.
    pub(crate) fn folder(self, usual: &str) -> PathBuf {
        let steps = self.0 as usize;
        format!("{usual}{}{}", "-x".repeat(steps), "/in".repeat(steps)).into()
    }

    pub(crate) fn user(self) -> String {
        if self == Self::USUAL { "tester".into() } else { format!("user{}", "1".repeat(2 * self.0 as usize - 1)) }
    }

    /// The folder in which a single program runs.
    pub(crate) fn tree_folder(self) -> String {
        format!("tree{}", "-elsewhere".repeat(self.0 as usize))
    }
}
