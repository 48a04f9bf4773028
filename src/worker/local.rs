//! Starts a worker as a process of this machine, in the sandbox.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use serde::Serialize;

use super::folder::{self, Folder};
use super::protocol::{self, Hello, Welcome};
use super::{Host, embedded};
use crate::error::failure;
use crate::exec::sandbox::{self, Policy};

const MEMORY_LIMIT: u64 = 8 << 30;
const PROCESS_LIMIT: u32 = 256;
const FILE_LIMIT: u64 = 256 << 20;
const START_LIMIT: Duration = Duration::from_secs(300);

pub struct Process {
    child: Child,
    pub folder: Folder,
}

impl Process {
    pub fn start(host: &Host) -> Result<Self> {
        let (subject, environment) = (host.subject, &host.subject.environment);
        let folder = Folder::create(subject)?;
        let libraries = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let libraries = std::env::split_paths(&libraries).filter(|path| path.is_absolute());
        let read = environment.read.iter().chain(&host.options.read).cloned().chain(libraries).collect();
        let policy = Policy { scratch: folder.path.clone(), read, ports: host.options.ports.clone() };
        let inside = host.sandbox.scratch_inside(&policy);
        let start = [inside.join(folder::DRIVER).join(embedded::START).into()];
        let child = (host.sandbox.command(&policy, &environment.python, &start, &variables(host, &inside))?)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(folder.path.join("stderr"))?)
            .spawn()
            .context("cannot start a worker")?;
        let mut process = Self { child, folder };
        let hello = Hello {
            root: &inside.join(folder::TREE).join(&subject.name),
            sources: &host.sources,
            import_roots: &subject.tree.import_roots,
            originals: &environment.originals,
            runner: host.runner,
            runner_args: &host.options.runner_args,
            scratch: [folder::HOME, folder::TEMPORARY, folder::SHARED_MEMORY].map(|name| inside.join(name)).into(),
            exchange: inside.join(folder::EXCHANGE),
            memory_limit: MEMORY_LIMIT,
            process_limit: PROCESS_LIMIT,
            file_limit: FILE_LIMIT,
        };
        let python = environment.python.display();
        let welcome = process.exchange(&hello, Some(START_LIMIT)).map_err(|error| {
            failure(
                format!("{python} did not start in the sandbox: {}", process.last_words().unwrap_or(error.to_string())),
                "If it needs files outside its own folders, name them with --read PATH.",
            )
        })?;
        if !serde_json::from_slice::<Welcome>(&welcome)?.probe_reads_frames {
            return Err(failure(
                format!("the probe cannot read the frames of {python}, so its labels would be wrong"),
                "Use a standard release build of CPython 3.6 to 3.15 with --python.",
            ));
        }
        Ok(process)
    }

    /// Sends a frame and waits for the reply. An error means that the worker is gone or no longer answers.
    pub fn exchange(&mut self, message: &impl Serialize, limit: Option<Duration>) -> std::io::Result<Vec<u8>> {
        let (Some(input), Some(output)) = (&mut self.child.stdin, &mut self.child.stdout) else {
            return Err(std::io::ErrorKind::NotConnected.into());
        };
        protocol::send(input, message)?;
        let limit = limit.and_then(|limit| PollTimeout::try_from(limit).ok()).unwrap_or(PollTimeout::NONE);
        loop {
            match poll(&mut [PollFd::new(output.as_fd(), PollFlags::POLLIN)], limit) {
                Ok(0) => return Err(std::io::ErrorKind::TimedOut.into()),
                Err(Errno::EINTR) => {}
                _ => return protocol::receive(output),
            }
        }
    }

    /// Stops the worker, and gives the end of what it wrote to stderr.
    pub fn last_words(&mut self) -> Option<String> {
        sandbox::stop(&mut self.child);
        let text = std::fs::read(self.folder.path.join("stderr")).ok()?;
        let text = String::from_utf8_lossy(&text);
        let lines: Vec<&str> = text.trim().lines().collect();
        (!lines.is_empty()).then(|| lines[lines.len().saturating_sub(6)..].join("\n"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        sandbox::stop(&mut self.child);
    }
}

/// All that a test finds in its environment.
fn variables(host: &Host, inside: &Path) -> BTreeMap<OsString, OsString> {
    let environment = &host.subject.environment;
    let mut path = environment.python.parent().map(OsString::from).unwrap_or_default();
    path.push(":/usr/local/bin:/usr/bin:/bin");
    let mut variables: BTreeMap<OsString, OsString> = [
        ("PATH", path),
        ("HOME", inside.join(folder::HOME).into()),
        ("TMPDIR", inside.join(folder::TEMPORARY).into()),
        ("USER", "tester".into()),
        ("LANG", "C.UTF-8".into()),
        ("PYTHONHASHSEED", "0".into()),
        // A pool of native threads makes timings depend on the other jobs, and forbids forking.
        ("OMP_NUM_THREADS", "1".into()),
        ("OPENBLAS_NUM_THREADS", "1".into()),
        ("MKL_NUM_THREADS", "1".into()),
    ]
    .map(|(name, value)| (name.into(), value))
    .into();
    let optional = [
        ("LD_LIBRARY_PATH", std::env::var_os("LD_LIBRARY_PATH")),
        ("PYTHONUSERBASE", environment.user_base.clone().map(OsString::from)),
        // The environment is read-only, so without a place for bytecode every import would compile.
        ("PYTHONPYCACHEPREFIX", (!environment.has_bytecode).then(|| inside.join(folder::BYTECODE).into())),
    ];
    variables.extend(optional.into_iter().filter_map(|(name, value)| Some((name.into(), value?))));
    variables.extend(host.options.variables.clone());
    // Relative, because the list cannot hold a path with a space or a colon. The worker starts in its folder.
    variables.insert("LD_PRELOAD".into(), PathBuf::from_iter([".", folder::DRIVER, embedded::PROBE]).into());
    variables
}
