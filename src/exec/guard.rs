//! Runs helper programs, such as git and pip, so that none outlives foretrace.
//!
//! A watchdog leads the program's process group and reads a pipe from us. The pipe closes when the program ends, when
//! its time is up, or when foretrace dies in any way; the watchdog then kills the group.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

/// The traps keep it alive when the program signals its own group. The line it prints says that they are set.
const WATCHDOG: &str = "trap '' HUP INT QUIT TERM TSTP TTIN TTOU; echo; read -r line; kill -s KILL 0";
const MAX_OUTPUT_BYTES: u64 = 64 << 20;

/// What a program printed, up to 64 MiB a stream.
#[derive(Debug)]
pub struct Output {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

/// Runs a program to its end, with no input and no terminal. Past `limit`, the error is of the kind `TimedOut`.
pub fn run(mut command: Command, limit: Duration) -> io::Result<ExitStatus> {
    let mut watchdog = Command::new("/bin/sh")
        .args(["-c", WATCHDOG])
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()?;
    let lifeline = watchdog.stdin.take();
    let ready = watchdog.stdout.take().map_or(Ok(()), |mut stdout| stdout.read_exact(&mut [0]));
    command.stdin(Stdio::null()).process_group(watchdog.id().cast_signed());
    // SAFETY: `leave_terminal` makes only async-signal-safe calls and allocates nothing.
    unsafe { command.pre_exec(leave_terminal) };

    let (ended, waiting) = mpsc::channel::<()>();
    let result = std::thread::scope(|scope| {
        let timer = scope.spawn(move || {
            let expired = waiting.recv_timeout(limit) == Err(RecvTimeoutError::Timeout);
            drop(lifeline);
            expired
        });
        let status = ready.and_then(|()| command.status());
        drop(ended);
        match timer.join() {
            Ok(true) => Err(io::Error::new(io::ErrorKind::TimedOut, format!("it did not end within {limit:?}"))),
            _ => status,
        }
    });
    watchdog.wait()?;
    result
}

/// Like `run`, and returns what the program printed.
pub fn output(mut command: Command, limit: Duration) -> io::Result<Output> {
    // Files, since a pipe would stay open for as long as any child that the program left behind.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let status = run(command, limit)?;
    Ok(Output { status, stdout: read_back(stdout)?, stderr: String::from_utf8_lossy(&read_back(stderr)?).into_owned() })
}

fn read_back(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A background process that asks for a password on the terminal is stopped for ever. With no terminal it fails.
fn leave_terminal() -> io::Result<()> {
    // SAFETY: the path is a C string, and the descriptor is ours and is used only while it is open.
    unsafe {
        let terminal = libc::open(c"/dev/tty".as_ptr(), libc::O_RDONLY | libc::O_NONBLOCK);
        if terminal >= 0 {
            libc::ioctl(terminal, libc::TIOCNOTTY);
            libc::close(terminal);
        }
    }
    Ok(())
}
