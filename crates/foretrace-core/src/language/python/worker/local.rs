//! Starts an interpreter as a process of this machine, in the sandbox.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use super::Driver;
use super::greeting::{BYTECODE, Layout, common_variables};
use crate::language::python::environment::Environment;
use crate::worker::folder::{self, Folder};
use crate::worker::local::Local;
use crate::worker::process::Process;
use crate::worker::{Host, World};
use foretrace_exec::sandbox::{Policy, Sandbox};
use foretrace_python_runtime as embedded;

const LIBRARIES: &str = "LD_LIBRARY_PATH";

/// Starts a worker for a subject's tests.
pub fn start(driver: &Driver, host: &Host, sandbox: &Sandbox, world: World) -> Result<Box<dyn Process>> {
    let (subject, options) = (host.subject, host.options);
    let folder = Folder::for_tests(subject, world, &[folder::EXCHANGE, BYTECODE], embedded::FILES)?;
    let policy = policy(&folder, &driver.environment, &options.read, &options.ports);
    let own = sandbox.scratch_inside(&policy);
    let layout = Layout {
        root: own.join(world.folder(folder::TREE)).join(&subject.name),
        temporary: own.join(folder::TEMPORARY),
        shared_memory: own.join(folder::SHARED_MEMORY),
        own,
        world,
    };
    let start = [layout.own.join(folder::DRIVER).join(embedded::START).into()];
    let variables = driver.variables(host, &layout, inherited());
    let mut process = Local::spawn(sandbox.command(&policy, &driver.environment.python, &start, &variables)?, folder)?;
    driver.greet(
        &mut *process,
        host,
        &layout,
        "If it needs files outside its own folders, name them with --read PATH.",
    )?;
    Ok(process)
}

/// Starts a worker for single programs.
pub fn start_for_programs(environment: &Environment, sandbox: &Sandbox, world: World) -> Result<Box<dyn Process>> {
    let folder = Folder::for_programs(embedded::PROGRAM_FILES)?;
    let policy = policy(&folder, environment, &[], &[]);
    let own = sandbox.scratch_inside(&policy);
    let [home, temporary] = [folder::HOME, folder::TEMPORARY].map(|name| own.join(name));
    let variables = common_variables(environment, home, temporary, world, inherited());
    let mut args = vec!["-B".into(), own.join(folder::DRIVER).join(embedded::START_PROGRAMS).into()];
    args.extend([world.0.to_string(), world.clock_shift().to_string(), world.tree_folder()].map(OsString::from));
    args.extend([folder::HOME, folder::TEMPORARY, folder::SHARED_MEMORY].map(OsString::from));
    let mut process = Local::spawn(sandbox.command(&policy, &environment.python, &args, &variables)?, folder)?;
    process.await_start(&[], &environment.python, "Name another interpreter with --python.")?;
    Ok(process)
}

fn inherited() -> BTreeMap<OsString, OsString> {
    std::env::var_os(LIBRARIES).map(|value| (LIBRARIES.into(), value)).into_iter().collect()
}

fn policy(folder: &Folder, environment: &Environment, read: &[PathBuf], ports: &[u16]) -> Policy {
    let inherited = inherited();
    let libraries = inherited.values().flat_map(std::env::split_paths).filter(|path| path.is_absolute());
    let read = environment.read.iter().chain(read).cloned().chain(libraries).collect();
    Policy { scratch: folder.path.clone(), read, ports: ports.to_vec() }
}
