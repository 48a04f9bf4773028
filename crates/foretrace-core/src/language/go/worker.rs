//! Starts the driver for a Go module in the sandbox.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde::Serialize;

use super::installation::{COMPILER_FLAG, SETTINGS};
use super::runtime::Runtime;
use super::subject::GoEnvironment;
use crate::digest::Key;
use crate::language::TestRunner;
use crate::worker::folder::{self, Folder};
use crate::worker::local::Local;
use crate::worker::process::Process;
use crate::worker::{Host, Isolation, Pacing, World, protocol};
use foretrace_exec::sandbox::Policy;
use foretrace_exec::{FILE_LIMIT, MEMORY_LIMIT, PROCESS_LIMIT};

const COMPILED: &str = "compiled";

/// The first frame, as `driver/protocol.go` describes it.
#[derive(Serialize)]
struct GoHello<'a> {
    root: PathBuf,
    sources: &'a [&'a str],
    go: PathBuf,
    flags: Vec<String>,
    testing: PathBuf,
    work: PathBuf,
    scratch: [PathBuf; 3],
    readable: &'a [PathBuf],
    memory_limit: u64,
    file_limit: u64,
    process_limit: u32,
}

impl TestRunner for GoEnvironment {
    fn name(&self) -> &'static str {
        "go test"
    }

    fn description(&self) -> &'static str {
        "`go test`"
    }

    fn advice(&self) -> &'static str {
        "It looks for functions such as TestParse(t *testing.T) in the _test.go files of this module."
    }

    fn add_to(&self, key: Key) -> Key {
        key.field("runtime", Runtime::digest())
    }

    /// The slope was between 0.9 and 1.4 for one benchmark each of four libraries.
    fn pacing(&self) -> Pacing {
        let build = format!("{} {}", self.runtime.go.version, Runtime::digest()).into_bytes().into();
        Pacing { file: "pace-of-go", build, elasticity: 1.0 }
    }

    fn build_allowance(&self) -> f64 {
        1800.0
    }

    fn start(&self, host: &Host, world: World) -> Result<Box<dyn Process>> {
        let Isolation::Local(sandbox) = &host.sandbox else { bail!("Go's tests do not run in a container") };
        let (Self { runtime, modules }, options) = (self, host.options);
        let folder = Folder::for_tests(host.subject, world, &[folder::EXCHANGE], &[])?;
        runtime.copy_compiled(&folder.path.join(COMPILED))?;
        let read = runtime.readable().chain([modules.readable()]).chain(options.read.iter().cloned()).collect();
        let policy = Policy { scratch: folder.path.clone(), read, ports: options.ports.clone() };
        let own = sandbox.scratch_inside(&policy);
        let [tree, home, temporary] =
            [folder::TREE, folder::HOME, folder::TEMPORARY].map(|it| own.join(world.folder(it)));

        let mut path = runtime.go.root.join("bin").into_os_string();
        path.push(":/usr/local/bin:/usr/bin:/bin");
        let paths = [
            ("PATH", path.into()),
            ("HOME", home.clone()),
            ("TMPDIR", temporary.clone()),
            ("GOROOT", runtime.go.root.clone()),
            ("GOCACHE", own.join(COMPILED)),
            ("GOPATH", home.join("go")),
            ("GOMODCACHE", modules.folder()),
        ];
        let user = world.user();
        let words = [("USER", user.as_str()), ("LANG", "C.UTF-8"), ("GOENV", "off"), ("GOPROXY", "off")];
        let mut variables = BTreeMap::<OsString, OsString>::from_iter(paths.map(|(name, it)| (name.into(), it.into())));
        variables.extend(words.into_iter().chain(SETTINGS).map(|(name, value)| (name.into(), value.into())));
        variables.extend(options.variables.clone());

        let hello = GoHello {
            root: tree.join(&host.subject.name),
            sources: &host.sources,
            go: runtime.go.program(),
            flags: [COMPILER_FLAG, "-p=2"].map(String::from).into_iter().chain(modules.flags("readonly")).collect(),
            testing: runtime.overlay(),
            work: own.join(folder::EXCHANGE),
            scratch: [home, temporary, own.join(folder::SHARED_MEMORY)],
            readable: &options.read,
            memory_limit: MEMORY_LIMIT,
            file_limit: FILE_LIMIT,
            process_limit: PROCESS_LIMIT,
        };
        let driver = runtime.driver();
        let mut process = Local::spawn(sandbox.command(&policy, &driver, &[], &variables)?, folder)?;
        let hint = "Set FORETRACE_CACHE to a folder on a disk from which programs may run.";
        process.await_start(&protocol::frame(&hello)?, &driver, hint)?;
        Ok(process)
    }
}
