//! Everything that is asked of git.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::exec::guard;

const LOCAL_LIMIT: Duration = Duration::from_secs(120);
/// Set inside git's hooks, where they would turn our commands on the user's repository.
pub const REPOSITORY_VARIABLES: &[&str] =
    &["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_NAMESPACE"];

/// The files under `folder` that are tracked or not ignored, if it is in a repository that git can read.
pub fn visible_files(folder: &Path) -> Option<BTreeSet<String>> {
    let listed = ask(folder, &["ls-files", "-z", "--cached", "--others", "--exclude-standard"])?;
    let mut files = BTreeSet::new();
    for path in listed.split('\0').map(|path| path.trim_end_matches('/')).filter(|path| !["", "."].contains(path)) {
        let full = folder.join(path);
        // A submodule or a nested repository is listed as one entry.
        if full.join(".git").exists() && !full.is_symlink() {
            files.extend(visible_files(&full).into_iter().flatten().map(|inner| format!("{path}/{inner}")));
        } else {
            files.insert(path.to_owned());
        }
    }
    Some(files)
}

fn ask(folder: &Path, arguments: &[&str]) -> Option<String> {
    let mut command = git(folder);
    command.args(arguments);
    let output = guard::output(command, LOCAL_LIMIT).ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    // No daemon, hook or upkeep: they would write to the repository or outlive the command.
    for setting in ["core.fsmonitor=false", "core.hooksPath=/dev/null", "gc.auto=0", "maintenance.auto=false"] {
        command.args(["-c", setting]);
    }
    command.current_dir(folder).envs([
        ("GIT_OPTIONAL_LOCKS", "0"),
        ("GIT_TERMINAL_PROMPT", "0"),
        ("GIT_ASKPASS", ""),
        ("GCM_INTERACTIVE", "never"),
        ("SSH_ASKPASS_REQUIRE", "never"),
    ]);
    for name in REPOSITORY_VARIABLES {
        command.env_remove(name);
    }
    command
}
