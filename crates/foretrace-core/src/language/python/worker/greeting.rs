//! What a new interpreter is told, wherever it runs: its variables, and its first frame.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Driver;
use crate::error::failure;
use crate::language::python::environment::Environment;
use crate::language::python::launch::TestLaunch;
use crate::language::python::runner::Runner;
use crate::worker::process::Process;
use crate::worker::{Host, World, folder, protocol};
use foretrace_exec::{FILE_LIMIT, MEMORY_LIMIT, PROCESS_LIMIT};
use foretrace_python_runtime as embedded;

pub const BYTECODE: &str = "bytecode";

/// Paths as a worker sees them.
pub struct Layout {
    /// Its own folder, in which it starts.
    pub own: PathBuf,
    pub root: PathBuf,
    pub temporary: PathBuf,
    pub shared_memory: PathBuf,
    pub world: World,
}

impl Layout {
    fn home(&self) -> PathBuf {
        self.own.join(self.world.folder(folder::HOME))
    }

    /// `TMPDIR`, where it is not the folder that `/tmp` leads to.
    fn other_temporary(&self) -> Option<PathBuf> {
        (self.world != World::USUAL).then(|| self.own.join(self.world.folder(folder::TEMPORARY)))
    }
}

/// The first frame. Paths are as the worker sees them.
#[derive(Serialize)]
struct Hello<'a> {
    root: &'a Path,
    /// Replies refer to a file by its index here.
    sources: &'a [&'a str],
    import_roots: &'a [String],
    originals: &'a [PathBuf],
    runner: Runner,
    runner_args: &'a [String],
    launch: &'a TestLaunch,
    scratch: Vec<PathBuf>,
    exchange: PathBuf,
    memory_limit: u64,
    process_limit: u32,
    file_limit: u64,
    world: u32,
    /// Seconds by which the wall clock is moved.
    clock_shift: i64,
    may_preload: Option<bool>,
}

#[derive(Deserialize)]
struct Welcome {
    probe_reads_frames: bool,
    may_preload: bool,
}

impl Driver {
    /// Tells a new worker for tests about its subject.
    pub fn greet(&self, process: &mut (dyn Process + 'static), host: &Host, layout: &Layout, hint: &str) -> Result<()> {
        let (subject, environment) = (host.subject, &self.environment);
        let hello = Hello {
            root: &layout.root,
            sources: &host.sources,
            import_roots: &subject.tree.import_roots,
            originals: &environment.originals,
            runner: self.runner,
            runner_args: &host.options.runner_args,
            launch: &self.launch,
            scratch: [layout.home(), layout.temporary.clone(), layout.shared_memory.clone()]
                .into_iter()
                .chain(layout.other_temporary())
                .collect(),
            exchange: layout.own.join(folder::EXCHANGE),
            memory_limit: MEMORY_LIMIT,
            process_limit: PROCESS_LIMIT,
            file_limit: FILE_LIMIT,
            world: layout.world.0,
            clock_shift: layout.world.clock_shift(),
            may_preload: self.may_preload.get().copied(),
        };
        let python = environment.python.display();
        let welcome = process.await_start(&protocol::frame(&hello)?, &environment.python, hint)?;
        let Welcome { probe_reads_frames, may_preload } = serde_json::from_slice(&welcome)?;
        self.may_preload.get_or_init(|| may_preload);
        if !probe_reads_frames {
            return Err(failure(
                format!("the probe cannot read the frames of {python}, so its labels would be wrong"),
                "Use a standard release build of CPython 3.6 to 3.15.",
            ));
        }
        Ok(())
    }

    /// All that a test finds in its environment. `inherited` is what the machine or the image has set.
    pub fn variables(
        &self,
        host: &Host,
        layout: &Layout,
        inherited: BTreeMap<OsString, OsString>,
    ) -> BTreeMap<OsString, OsString> {
        let environment = &self.environment;
        let temporary = layout.other_temporary().unwrap_or_else(|| layout.temporary.clone());
        let mut variables = common_variables(environment, layout.home(), temporary, layout.world, inherited);
        if !environment.has_bytecode {
            // The environment is read-only, so without a place for bytecode every import would compile.
            variables.insert("PYTHONPYCACHEPREFIX".into(), layout.own.join(BYTECODE).into());
        }
        variables.extend(self.launch.variables.iter().map(|(name, value)| (name.into(), value.into())));
        variables.extend(host.options.variables.clone().into_iter().filter(|(name, _)| name != "LD_PRELOAD"));
        variables
    }
}

/// The variables that tests and single programs both get.
pub fn common_variables(
    environment: &Environment,
    home: PathBuf,
    temporary: PathBuf,
    world: World,
    mut variables: BTreeMap<OsString, OsString>,
) -> BTreeMap<OsString, OsString> {
    let mut path = environment.python.parent().map(OsString::from).unwrap_or_default();
    path.push(":");
    path.push(variables.remove(&OsString::from("PATH")).unwrap_or("/usr/local/bin:/usr/bin:/bin".into()));
    let fixed = [
        ("PATH", path),
        ("HOME", home.into()),
        ("TMPDIR", temporary.into()),
        ("USER", world.user().into()),
        ("LANG", "C.UTF-8".into()),
        ("PYTHONHASHSEED", world.0.to_string().into()),
        // A pool of native threads makes timings depend on the other jobs, and forbids forking.
        ("OMP_NUM_THREADS", "1".into()),
        ("OPENBLAS_NUM_THREADS", "1".into()),
        ("MKL_NUM_THREADS", "1".into()),
        // Relative, because the list cannot hold a path with a space or a colon. The worker starts in its folder.
        ("LD_PRELOAD", PathBuf::from_iter([".", folder::DRIVER, embedded::PROBE]).into()),
    ];
    let of_world = world.variable().map(|(name, value)| (name, value.into()));
    let user_base = environment.user_base.clone().map(|base| ("PYTHONUSERBASE", base.into()));
    variables.extend(fixed.into_iter().chain(of_world).chain(user_base).map(|(name, value)| (name.into(), value)));
    variables
}
