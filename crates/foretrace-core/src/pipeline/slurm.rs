//! `foretrace build --slurm`: runs the shards as a job array, submits again those that fail, and merges.
//!
//! The jobs are known by a name that follows from the suite's path, so a repeated command finds those that still run.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::merging::Short;
use super::{Summaries, merge};
use crate::digest::Digest;
use crate::error::{failure, usage};
use crate::event::{Event, Notify};
use crate::suite::Suite;
use crate::task::{MOST_SHARDS, Shard};

const ATTEMPTS: usize = 3;
/// The queue is asked less often the longer the build has taken.
const PAUSES: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(20));
/// A controller that is silent for this long is more than restarting.
const PATIENCE: Duration = Duration::from_secs(600);
const LOG_LINES: usize = 4;

#[derive(clap::Args)]
#[group(id = "cluster")]
pub struct SlurmConfig {
    /// Build in this many shards on a Slurm cluster, and merge them. The nodes must share this machine's files
    #[arg(long, value_name = "N", conflicts_with = "dry_run")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=MOST_SHARDS as i64))]
    slurm: Option<u16>,
    /// One more argument for sbatch, such as --sbatch-arg=--time=2:00:00
    #[arg(long = "sbatch-arg", value_name = "ARG", allow_hyphen_values = true, requires = "slurm")]
    sbatch_args: Vec<OsString>,
    /// A job repeats the command with its shard's number and reach
    #[arg(long, hide = true, requires = "slurm", num_args = 2)]
    slurm_task: Vec<usize>,
}

impl SlurmConfig {
    pub fn is_wanted(&self) -> bool {
        self.slurm.is_some()
    }

    /// In a job: its shard, and that shard's folder.
    pub fn task(&self, out: &Path) -> Option<(Shard, PathBuf)> {
        let (&[number, reach], count) = (&self.slurm_task[..], usize::from(self.slurm?)) else { return None };
        let shard = Shard { number: number.clamp(1, count), count, reach, material: None };
        Some((shard, shards_of(out).join(number.to_string())))
    }

    /// Each job runs this program again, as `build` with these `arguments`.
    pub fn run(
        &self,
        out: &Path,
        arguments: &[OsString],
        processors: u16,
        notify: Notify,
    ) -> Result<(Suite, Summaries)> {
        let folder = std::fs::create_dir_all(shards_of(out)).and_then(|()| shards_of(out).canonicalize());
        let folder = folder.map_err(|error| {
            usage(format!("cannot make a folder in {}: {error}", out.display()), "Name a writable folder with --out.")
        })?;
        let name = format!("foretrace-{}", Digest::of(folder.as_os_str().as_encoded_bytes()).short());
        let count = self.slurm.map_or(1, usize::from);
        let shards: Vec<PathBuf> = (1..=count).map(|number| folder.join(number.to_string())).collect();
        let mut array = Array { options: self, arguments, folder, name, count, processors, reach: 0 };
        loop {
            array.complete(notify)?;
            let merged = merge(&shards, out, notify);
            match merged.as_ref().err().and_then(|error| error.downcast_ref::<Short>()) {
                Some(short) if short.reach > array.reach => array.reach = short.reach,
                _ => return merged,
            }
        }
    }
}

fn shards_of(out: &Path) -> PathBuf {
    out.join("shards")
}

struct Array<'a> {
    options: &'a SlurmConfig,
    arguments: &'a [OsString],
    folder: PathBuf,
    name: String,
    count: usize,
    processors: u16,
    reach: usize,
}

impl Array<'_> {
    /// Returns once every shard has run to its end. One that an earlier command submitted runs again, since the source
    /// may have changed; it resumes, so that costs little.
    fn complete(&self, notify: Notify) -> Result<()> {
        // How often each unfinished shard has been submitted.
        let mut attempts: BTreeMap<usize, usize> = (1..=self.count).map(|number| (number, 0)).collect();
        let (began, mut lost, mut queue) = (Instant::now(), Vec::new(), self.queue()?);
        loop {
            let mut due = Vec::new();
            for (number, attempt) in attempts.clone().into_iter().filter(|(number, _)| !queue.contains(number)) {
                let exit = std::fs::read_to_string(self.file(number, "exit")).unwrap_or_default();
                match (attempt, exit.trim()) {
                    (0, _) => due.push(number),
                    (_, "0") => _ = attempts.remove(&number),
                    // Wrong usage would only be repeated.
                    (ATTEMPTS, _) | (_, "2") => lost.extend(attempts.remove(&number).map(|_| number)),
                    (_, exit) => {
                        notify(Event::Warning(format!("shard {number} {}, and is submitted again", ending(exit))));
                        due.push(number);
                    }
                }
            }
            if !due.is_empty() {
                let job = self.submit(&due)?;
                due.iter().for_each(|number| *attempts.entry(*number).or_default() += 1);
                let clusters = clusters(&self.options.sbatch_args).map(|flag| flag + " ").unwrap_or_default();
                let stop = format!("it outlives this command, and `scancel {clusters}--name {}` stops it", self.name);
                notify(Event::Note(format!("Submitted job {job}; {stop}")));
            }
            let done = (self.count - attempts.len() - lost.len()) as u64;
            notify(Event::Progress { label: "Building shards on Slurm".into(), done, total: self.count as u64 });
            if attempts.is_empty() {
                return lost.first().map_or(Ok(()), |first| Err(self.loss(*first, lost.len())));
            }
            std::thread::sleep((began.elapsed() / 20).clamp(PAUSES.0, PAUSES.1));
            queue = self.queue_patiently(notify)?;
        }
    }

    fn file(&self, number: usize, extension: &str) -> PathBuf {
        self.folder.join(format!("{number}.{extension}"))
    }

    fn loss(&self, first: usize, lost: usize) -> anyhow::Error {
        let path = self.file(first, "log");
        let log = String::from_utf8_lossy(&std::fs::read(&path).unwrap_or_default()).into_owned();
        let lines: Vec<&str> = log.lines().collect();
        let end = lines[lines.len().saturating_sub(LOG_LINES)..].iter().map(|line| format!("\n    | {line}"));
        failure(
            format!(
                "{lost} of {} shards did not finish; {} ends with:{}",
                self.count,
                path.display(),
                String::from_iter(end)
            ),
            "Mend what the log names, or ask for more time or memory with --sbatch-arg. Repeating the command resumes.",
        )
    }

    /// The numbers of the shards that wait or run.
    fn queue(&self) -> Result<Vec<usize>> {
        let (name, user) = (format!("--name={}", self.name), format!("--user={}", nix::unistd::getuid()));
        let mut squeue = Command::new("squeue");
        // These would hide jobs that run, or show those that have ended.
        for (variable, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SQUEUE_")) {
            squeue.env_remove(variable);
        }
        squeue.args(clusters(&self.options.sbatch_args));
        let listed = call(squeue.args(["--noheader", "--all", "--array", "--format=%K", &name, &user]), b"")?;
        Ok(listed.lines().filter_map(|line| line.trim().parse().ok()).collect())
    }

    fn queue_patiently(&self, notify: Notify) -> Result<Vec<usize>> {
        let began = Instant::now();
        loop {
            match self.queue() {
                Err(error) if began.elapsed() < PATIENCE => notify(Event::Warning(format!("{error}; asking again"))),
                result => return result,
            }
            std::thread::sleep(PAUSES.1);
        }
    }

    /// Gives the job's id.
    fn submit(&self, numbers: &[usize]) -> Result<String> {
        for number in numbers {
            let _ = std::fs::remove_file(self.file(*number, "exit"));
        }
        let list = numbers.iter().map(usize::to_string).collect::<Vec<_>>().join(",");
        let mut sbatch = Command::new("sbatch");
        sbatch.arg(format!("--cpus-per-task={}", self.processors)).args(&self.options.sbatch_args);
        // What Slurm has to say, such as that the time is up, belongs in the log that the script writes. It reads the
        // path as a pattern, and cannot be told of a backslash.
        let folder = self.folder.to_str().filter(|folder| !folder.contains('\\'));
        let log = folder.map_or("/dev/null".into(), |folder| format!("{}/%a.log", folder.replace('%', "%%")));
        sbatch.args(["--parsable", "--open-mode=append", "--output", &log, "--chdir"]).arg(&self.folder);
        sbatch.args([format!("--job-name={}", self.name), format!("--array={list}")]);
        Ok(call(&mut sbatch, &self.script()?)?.trim().to_owned())
    }

    /// It is passed on stdin and never stored, since `--env` may hold a secret.
    fn script(&self) -> Result<Vec<u8>> {
        let (here, program) = (std::env::current_dir()?, std::env::current_exe()?);
        let task = format!(" build --slurm-task \"$SLURM_ARRAY_TASK_ID\" {}", self.reach);
        let mut script =
            [&b"#!/bin/sh\n(cd "[..], &quoted(here.as_ref()), b" && exec ", &quoted(program.as_ref())].concat();
        script.extend(task.as_bytes());
        self.arguments.iter().for_each(|argument| script.extend([&b" "[..], &quoted(argument)].concat()));
        script.extend(b") >> \"$SLURM_ARRAY_TASK_ID.log\" 2>&1\ncode=$?\necho $code > \"$SLURM_ARRAY_TASK_ID.exit\"\nexit $code\n");
        Ok(script)
    }
}

/// How a shard ended early, from the code that its script wrote. Slurm signals a job's processes one by one, so the script
/// of a stopped job may die before it writes, or live to write the shell's code for a signal.
fn ending(exit: &str) -> &'static str {
    if exit.parse().is_ok_and(|code: u8| code <= 128) { "failed" } else { "was stopped" }
}

/// The flag for the clusters that sbatch submits to, if it is told of any. Without it, squeue would not see the jobs.
fn clusters(sbatch_args: &[OsString]) -> Option<String> {
    let words = Vec::from_iter(sbatch_args.iter().map(|word| word.to_string_lossy()));
    let named = words.iter().enumerate().rev().find_map(|(index, word)| {
        let rest = ["--clusters", "--cluster", "-M"].iter().find_map(|flag| word.strip_prefix(flag))?;
        match rest {
            "" => words.get(index + 1).map(|next| next.to_string()),
            _ if word.starts_with("-M") => Some(rest.to_owned()),
            _ => rest.strip_prefix('=').map(str::to_owned),
        }
    });
    named.or_else(|| std::env::var("SBATCH_CLUSTERS").ok()).map(|names| format!("--clusters={names}"))
}

/// One word for `sh`.
fn quoted(word: &OsStr) -> Vec<u8> {
    let pieces: Vec<&[u8]> = word.as_encoded_bytes().split(|byte| *byte == b'\'').collect();
    [&b"'"[..], &pieces.join(&br"'\''"[..]), b"'"].concat()
}

/// Runs one of Slurm's programs, and gives what it wrote.
fn call(command: &mut Command, input: &[u8]) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let began = Instant::now();
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = child.map_err(|error| {
        let hint = "Run this on a machine that can submit Slurm jobs, or build with --shard and `foretrace merge`.";
        usage(format!("--slurm needs `{program}`, which cannot be run: {error}"), hint)
    })?;
    // A program that refuses its arguments does not read, and says why below.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input));
    let output = child.wait_with_output().with_context(|| format!("cannot wait for {program}"))?;
    tracing::debug!(took = ?began.elapsed(), "ran {program}");
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr).split_whitespace().collect::<Vec<_>>().join(" ");
        let hint = "Check the cluster with `sinfo`. A partition or an account that it demands goes in --sbatch-arg.";
        return Err(failure(format!("{program} failed: {said}"), hint));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_queue_is_read_on_the_clusters_that_sbatch_submits_to() {
        let of = |line: &str| clusters(&Vec::from_iter(line.split(' ').map(OsString::from)));
        for line in ["--clusters=a,b", "--time=5 --clusters a,b", "-M a,b", "-Mc -Ma,b", "--cluster=a,b"] {
            assert_eq!(of(line).as_deref(), Some("--clusters=a,b"), "{line}");
        }
        assert_eq!(of("--cluster-constraint=fast --mem=2G"), None);
    }

    #[test]
    fn a_shard_was_stopped_whether_or_not_its_script_outlived_it() {
        let of = |program: &str| call(&mut Command::new("sh"), format!("sh -c '{program}'; echo $?").as_bytes());
        let endings = ["exit 1", "kill -KILL $$", "kill -TERM $$"].map(|program| ending(of(program).unwrap().trim()));
        assert_eq!(endings, ["failed", "was stopped", "was stopped"]);
        assert_eq!(ending(""), "was stopped");
    }

    #[test]
    fn a_quoted_word_reaches_the_program_as_it_was() {
        for word in ["", "it's", "a b\n$HOME `id` \\ \"*\" ''"] {
            let script = format!("printf %s {}", String::from_utf8(quoted(word.as_ref())).unwrap());
            assert_eq!(call(&mut Command::new("sh"), script.as_bytes()).unwrap(), word);
        }
    }
}
