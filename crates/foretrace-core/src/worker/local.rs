//! A worker that is a process of this machine, in the sandbox.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::sys::memfd::{MFdFlags, memfd_create};

use super::folder::Folder;
use super::process::Process;
use super::protocol;
use crate::source::Subject;
use foretrace_exec::sandbox;
use foretrace_exec::wait_readable;

const END_LIMIT: Duration = Duration::from_secs(1);

pub struct Local {
    child: Child,
    folder: Folder,
    /// In memory, so that the worker can still say that the disk is full.
    stderr: File,
}

impl Local {
    pub fn spawn(mut command: Command, folder: Folder) -> Result<Box<dyn Process>> {
        let stderr = File::from(memfd_create("stderr", MFdFlags::MFD_CLOEXEC)?);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr.try_clone()?);
        Ok(Box::new(Self { child: command.spawn().context("cannot start a worker")?, folder, stderr }))
    }
}

impl Process for Local {
    fn exchange_frames(&mut self, frame: &[u8], limit: Option<Duration>) -> io::Result<Vec<u8>> {
        let (Some(input), Some(output)) = (&mut self.child.stdin, &mut self.child.stdout) else {
            return Err(io::ErrorKind::NotConnected.into());
        };
        input.write_all(frame)?;
        wait_readable(output, limit)?;
        protocol::receive(output)
    }

    fn restore(&self, subject: &Subject, paths: &[&Path]) -> Result<()> {
        self.folder.restore(subject, paths)
    }

    fn stderr(&mut self, _: &io::Error) -> Result<Vec<u8>> {
        sandbox::stop(&mut self.child);
        let mut said = Vec::new();
        self.stderr.rewind()?;
        self.stderr.read_to_end(&mut said)?;
        Ok(said)
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        // One that ends by itself is waited for, so that its CPU time and that of its forks count as this command's.
        drop(self.child.stdin.take());
        let asked = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) && asked.elapsed() < END_LIMIT {
            std::thread::sleep(Duration::from_millis(1));
        }
        sandbox::stop(&mut self.child);
    }
}
