//! The `go` command on the user's path.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::error::{failure, fatal, usage};
use crate::text::{captured, last_words, pattern};
use crate::variables::Variables;
use foretrace_exec::guard;

/// The driver is written for this version.
const OLDEST_MINOR: u32 = 19;
const QUESTION_LIMIT: Duration = Duration::from_secs(60);
const WORK_LIMIT: Duration = Duration::from_secs(1800);

/// Every `go` command has these, so that none fetches another toolchain, and all agree on what they have compiled.
pub(super) const SETTINGS: [(&str, &str); 5] = [
    ("GOTOOLCHAIN", "local"),
    ("GOWORK", "off"),
    ("GO111MODULE", "on"),
    ("CGO_ENABLED", "0"),
    ("GOFLAGS", "-buildvcs=false"),
];
/// Profiles and stack traces do not need the data for debuggers, which takes a tenth of the compiler's time.
pub(super) const COMPILER_FLAG: &str = "-gcflags=all=-dwarf=false";

#[derive(Debug, Clone, Deserialize)]
pub struct Installation {
    /// Such as `go1.26.3`.
    #[serde(rename = "GOVERSION")]
    pub version: String,
    #[serde(rename = "GOROOT")]
    pub(super) root: PathBuf,
    #[serde(rename = "GOHOSTARCH")]
    pub(super) architecture: String,
    /// The user's own modules, and where they get others.
    #[serde(rename = "GOMODCACHE")]
    pub(super) module_cache: PathBuf,
    #[serde(rename = "GOPROXY")]
    pub(super) proxies: String,
}

impl Installation {
    pub fn on_path() -> Result<Self> {
        Self::find(&Variables::of_process())
    }

    pub(super) fn find(variables: &Variables) -> Result<Self> {
        let install = format!("Install Go 1.{OLDEST_MINOR} or later, which only Go modules need, and put it on PATH.");
        let program = variables.which("go").ok_or_else(|| usage("there is no `go` on PATH", &install))?;
        let mut command = variables.command(&program);
        command.args(["env", "-json", "GOVERSION", "GOROOT", "GOHOSTARCH", "GOMODCACHE", "GOPROXY"]);
        command.envs(SETTINGS).current_dir("/");
        let broken = |why: String| fatal(format!("{} does not run:{why}", program.display()), &install);
        let output = guard::output(command, QUESTION_LIMIT).map_err(|error| broken(format!(" {error}")))?;
        let found: Self = serde_json::from_slice(&output.stdout).map_err(|_| broken(last_words(&output.stderr)))?;
        let minor = captured(pattern!(r"go1\.(\d+)"), &found.version).next().and_then(|minor| minor.parse().ok());
        if minor < Some(OLDEST_MINOR) {
            return Err(usage(format!("{} is too old: it is {}", program.display(), found.version), install));
        }
        Ok(found)
    }

    /// The command itself, never a shim.
    pub fn program(&self) -> PathBuf {
        self.root.join("bin/go")
    }

    /// A distribution may keep parts of the root elsewhere, behind links.
    pub(super) fn readable(&self) -> impl Iterator<Item = PathBuf> {
        ["", "bin/go", "src", "pkg", "pkg/include", "lib"].into_iter().map(|part| self.root.join(part))
    }

    /// A command that has nothing of the user's settings, as in a worker.
    pub(super) fn bare_command(&self) -> Command {
        let mut command = Command::new(self.program());
        command.env_clear().envs(SETTINGS).envs([("GOENV", "off"), ("GOPROXY", "off")]).env("GOROOT", &self.root);
        command.env("GOTMPDIR", std::env::temp_dir());
        command
    }
}

/// What a command printed. If it fails, the error starts with `what`, and ends with its own words.
pub(super) fn printed(command: Command, what: &str, hint: impl FnOnce(&str) -> String) -> Result<Vec<u8>> {
    let output = guard::output(command, WORK_LIMIT).with_context(|| what.to_owned())?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(failure(format!("{what}:{}", last_words(&output.stderr)), hint(&output.stderr))),
    }
}
