//! Warm interpreters in the sandbox, which fork once for each execution of a single program.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::process::Process;
use super::{World, protocol};
use crate::cache::{cache_folder, free_bytes};
use crate::error::{FREE_SPACE, fatal, says_disk_is_full};
use crate::language::python::environment::Environment;
use crate::language::python::worker::local;
use foretrace_exec::sandbox::Sandbox;

/// The limit is on CPU time, so that a busy machine changes no verdict. The clock is only for code that waits.
const WALL_PER_CPU: f64 = 3.0;
const WALL_MARGIN: f64 = 10.0;
const SCRIPT: u8 = 1;

/// `sources` run one after another in one module.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(untagged)]
pub enum Execution<'a> {
    Call {
        sources: &'a [&'a str],
        call: &'a str,
        with_str: bool,
        counts_visits: bool,
    },
    Script {
        sources: &'a [&'a str],
        stdin: &'a str,
        counts_visits: bool,
    },
    /// A call of a trusted function, whose arguments are worked out in another process.
    Arguments {
        sources: &'a [&'a str],
        function: &'a str,
        call: &'a str,
    },
    /// Trusted tests, which take `names` from `sources` in another process, and other names from `original`.
    Tests {
        sources: &'a [&'a str],
        original: &'a str,
        names: &'a [String],
        tests: &'a str,
    },
    /// A call that was recorded in a project. `surveys` has it run once more afterwards, for its irregular work.
    Replay {
        sources: &'a [&'a str; 1],
        call: &'a str,
        reverses_orders: bool,
        surveys: bool,
    },
    /// Calls, as JSON, that were recorded in a project. They run in turn in one process, until one leaves a trace there.
    Shared {
        requests: &'a [&'a serde_json::Value],
    },
    /// A call, or else a script, whose steps are written down as this plan says.
    Traced {
        sources: &'a [&'a str; 1],
        call: Option<&'a str>,
        stdin: Option<&'a str>,
        trace: &'a serde_json::Value,
    },
}

impl Execution<'_> {
    /// Whether it can be a part of `Shared`, if it is of a recorded call.
    pub fn can_share(self) -> bool {
        self.mode() == 0
    }

    /// As the driver numbers them.
    fn mode(self) -> u8 {
        match self {
            Self::Call { .. } | Self::Replay { .. } | Self::Shared { .. } | Self::Traced { call: Some(_), .. } => 0,
            Self::Script { .. } | Self::Traced { .. } => SCRIPT,
            Self::Arguments { .. } => 2,
            Self::Tests { .. } => 3,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    Raised(String),
    /// The module that could not be imported.
    Missing(String),
    Timeout,
    /// It passed another limit, or left early.
    Stopped(String),
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Raised(text) | Self::Stopped(text) => f.write_str(text),
            Self::Missing(module) => write!(f, "there is no module named {module}"),
            Self::Timeout => f.write_str("it did not end in time"),
        }
    }
}

/// A call's result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ShownValue {
    pub text: String,
    /// Whether it consists only of built-in values, so that `text` is a literal.
    pub is_data: bool,
    #[serde(rename = "type")]
    pub kind: String,
    /// What `str` gives, if that was asked for.
    pub printed: Option<String>,
    /// What `repr` gives, likewise.
    pub repr: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Ran {
    pub fault: Option<Fault>,
    pub value: Option<ShownValue>,
    pub stdout: String,
    /// Of the tests, where they failed.
    pub line: Option<u32>,
    /// Of the line that was visited most.
    pub visits: Option<u64>,
    /// The JSON that a traced execution wrote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<String>,
    /// Of a replay: the JSON that holds its survey, and whether it used an order of a set that could be another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub journal: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub uses_order: bool,
    pub cpu: f64,
    /// Whether the warm interpreter was lost. That may have a cause outside, so such a result is not worth keeping.
    #[serde(skip)]
    pub is_lost: bool,
}

/// What the server saw of an execution.
#[derive(Deserialize)]
struct ExecutionReply {
    stopped: Option<String>,
    signal: Option<i32>,
    code: Option<i32>,
    cpu: f64,
    report: String,
    stdout: String,
    /// Whether files are left that it could not remove.
    #[serde(default)]
    spoiled: bool,
}

/// What the execution said of itself. A model's code can write this only where it holds no verdict, just a value.
#[derive(Default, Deserialize)]
struct ExecutionReport {
    stopped: Option<String>,
    raised: Option<String>,
    missing: Option<String>,
    line: Option<u32>,
    value: Option<ShownValue>,
    visits: Option<u64>,
    trace: Option<String>,
    journal: Option<String>,
    #[serde(default)]
    uses_order: bool,
    /// Of a shared process: the report of each call, with its seconds.
    #[serde(default)]
    results: Vec<Self>,
    #[serde(default)]
    cpu: f64,
}

/// The workers that run programs in one environment.
pub struct ProgramPool {
    pub environment: Environment,
    pub sandbox: Sandbox,
    /// By their world.
    idle: Mutex<BTreeMap<u32, Vec<Box<dyn Process>>>>,
}

impl ProgramPool {
    pub fn new(environment: Environment) -> Result<Self> {
        Ok(Self { environment, sandbox: Sandbox::detect()?, idle: Mutex::default() })
    }

    fn idle(&self) -> MutexGuard<'_, BTreeMap<u32, Vec<Box<dyn Process>>>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Threads may call this at once. An interpreter starts only if none of that world is idle.
    pub fn run(&self, world: World, execution: Execution, cpu_seconds: f64) -> Result<Ran> {
        let Some(reply) = self.exchange(world, execution, cpu_seconds)? else {
            let fault = Fault::Stopped("it stopped the interpreter that had started it".into());
            return Ok(Ran { fault: Some(fault), is_lost: true, ..Ran::default() });
        };
        let ran = reply.read(execution);
        match &ran.fault {
            Some(Fault::Raised(text)) if says_disk_is_full(text) && !has_room() => {
                Err(fatal("the cache's disk filled up while programs ran", FREE_SPACE))
            }
            _ => Ok(ran),
        }
    }

    /// The results of the first few of these calls, which is none if the process passes a limit.
    pub fn run_shared(&self, world: World, requests: &[&serde_json::Value], cpu_seconds: f64) -> Result<Vec<Ran>> {
        let reply = self.exchange(world, Execution::Shared { requests }, cpu_seconds)?;
        let report = reply.and_then(|reply| serde_json::from_str::<ExecutionReport>(&reply.report).ok());
        Ok(report.into_iter().flat_map(|report| report.results).map(|result| result.into_ran(None)).collect())
    }

    /// `None` if the interpreter was lost.
    fn exchange(&self, world: World, execution: Execution, cpu_seconds: f64) -> Result<Option<ExecutionReply>> {
        let idle = self.idle().entry(world.0).or_default().pop();
        let mut server = idle.map_or_else(|| local::start_for_programs(&self.environment, &self.sandbox, world), Ok)?;
        let wall_seconds = cpu_seconds * WALL_PER_CPU + WALL_MARGIN;
        let header = [&cpu_seconds.to_le_bytes()[..], &wall_seconds.to_le_bytes(), &[execution.mode()]].concat();
        let limit = Duration::try_from_secs_f64(wall_seconds + WALL_MARGIN).ok();
        let reply = server.exchange_frames(&[header, protocol::frame(&execution)?].concat(), limit);
        let Some(reply) = reply.ok().and_then(|frame| serde_json::from_slice::<ExecutionReply>(&frame).ok()) else {
            return Ok(None);
        };
        // An execution that gave no report may have left a part of its request unread.
        let has_read_all = !reply.report.is_empty() || reply.signal == Some(libc::SIGPROF);
        if !reply.spoiled && has_read_all {
            self.idle().entry(world.0).or_default().push(server);
        }
        Ok(Some(reply))
    }
}

fn has_room() -> bool {
    cache_folder().ok().and_then(|cache| free_bytes(&cache)).is_none_or(|free| free >= foretrace_exec::FILE_LIMIT)
}

impl ExecutionReply {
    fn read(self, execution: Execution) -> Ran {
        let report = serde_json::from_str::<ExecutionReport>(&self.report).ok();
        let is_script = execution.mode() == SCRIPT;
        let left = match (&report, self.signal, self.code) {
            (Some(_), ..) => None,
            (_, Some(libc::SIGPROF | libc::SIGXCPU), _) => Some("timeout".into()),
            (.., Some(0)) if is_script => None,
            (.., Some(code)) => Some(format!("it exited early, with code {code}")),
            _ => Some("it was killed before it was done".into()),
        };
        let ran = report.unwrap_or_default().into_ran(self.stopped.or(left));
        Ran { stdout: if ran.fault.is_none() { self.stdout } else { String::new() }, cpu: self.cpu, ..ran }
    }
}

impl ExecutionReport {
    /// `seen` is what the server saw stop it.
    fn into_ran(self, seen: Option<String>) -> Ran {
        let Self { stopped, raised, missing, line, value, visits, trace, journal, uses_order, cpu, results: _ } = self;
        let fault = match seen.or(stopped) {
            Some(why) if why == "timeout" => Some(Fault::Timeout),
            Some(why) => Some(Fault::Stopped(why)),
            None => missing.map(Fault::Missing).or(raised.map(Fault::Raised)),
        };
        Ran { fault, value, stdout: String::new(), line, visits, trace, journal, uses_order, cpu, is_lost: false }
    }
}
