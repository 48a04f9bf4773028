//! Environments that pip and uv really build, from wheels in a folder.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::{Command, Stdio};

use super::rig::{BACKEND, PYTHON, Rig, output, read, refusal, run};

const BUILDING: &str = "Building an environment";

macro_rules! with_each_installer {
    ($($check:ident),* $(,)?) => {
        mod pip {
            $(#[test]
            #[ignore = "needs pip"]
            fn $check() {
                super::$check(super::Rig::new());
            })*
        }
        mod uv {
            $(#[test]
            #[ignore = "needs uv"]
            fn $check() {
                super::$check(super::Rig::with_uv());
            })*
        }
    };
}

with_each_installer!(
    a_locked_workspace_is_installed_compiled_and_imported_from_the_tree,
    only_a_change_of_requirements_builds_again,
    a_missing_dependency_gives_one_message_and_is_not_cached,
    development_requirements_that_do_not_install_are_left_out_with_a_warning,
    the_build_sees_the_tag_and_what_it_generates_reaches_the_tree,
    a_backend_without_editable_installs_still_imports_from_the_tree,
    a_setup_command_runs_in_the_environment_on_a_copy,
);

fn a_locked_workspace_is_installed_compiled_and_imported_from_the_tree(rig: Rig) {
    rig.offer(&["helper==1.0", "helper==2.0", "pytest==8.0"]);
    rig.package("packages/core", "core", &["helper"], "", "");
    rig.package("packages/app", "app", &["core"], "[tool.uv.sources]\ncore = { workspace = true }", "");
    rig.write(&[
        ("pyproject.toml", "[tool.uv.workspace]\nmembers = ['packages/*']"),
        ("uv.lock", "version = 1\n[[package]]\nname = 'helper'\nversion = '1.0'\nsource = { registry = 'wheels' }"),
        ("packages/app/tests/test_app.py", "def test_it(): pass"),
    ]);
    let subject = rig.prepare().unwrap();
    assert!(subject.python().unwrap().has_pytest);
    let code = "import helper, os; print(helper.VERSION, os.path.exists(helper.__cached__))";
    assert_eq!(run(&subject, code), "1.0 True");
    for name in ["app", "core"] {
        let file = run(&subject, &format!("import {name}; print({name}.__file__)"));
        assert_eq!(Path::new(&file), subject.tree.root.join(format!("packages/{name}/lib/{name}/__init__.py")));
    }
}

fn only_a_change_of_requirements_builds_again(rig: Rig) {
    rig.offer(&["helper==1.0", "helper==2.0"]);
    rig.write(&[("code.py", "X = 1"), ("requirements.txt", "helper==1.0")]);
    let first = rig.prepare().unwrap();
    assert!(rig.said(BUILDING) && !first.python().unwrap().has_pytest);

    let edited = rig.write(&[("code.py", "X = 2")]).prepare().unwrap();
    assert!(!rig.said(BUILDING));
    assert_eq!((read(&edited, "code.py"), edited.environment.digest()), ("X = 2".into(), first.environment.digest()));

    let upgraded = rig.write(&[("requirements.txt", "helper==2.0")]).prepare().unwrap();
    assert_eq!(run(&upgraded, "import helper; print(helper.VERSION)"), "2.0");
    assert_ne!(upgraded.environment.digest(), first.environment.digest());
}

fn a_missing_dependency_gives_one_message_and_is_not_cached(rig: Rig) {
    rig.write(&[("code.py", ""), ("requirements-test.txt", "latecomer")]);
    let message = refusal(rig.prepare(), 1, "cannot build an environment with Python 3.");
    assert!(message.contains("latecomer") && message.contains("install.log"), "{message}");
    assert!(message.lines().count() < 10, "{message}");
    rig.offer(&["latecomer==1.0"]);
    assert_eq!(run(&rig.prepare().unwrap(), "import latecomer; print(latecomer.VERSION)"), "1.0");
}

fn development_requirements_that_do_not_install_are_left_out_with_a_warning(rig: Rig) {
    rig.offer(&["helper==1.0"]);
    rig.write(&[("test_it.py", "import helper"), ("requirements-dev.txt", "helper\nabsent")]);
    assert_eq!(run(&rig.prepare().unwrap(), "import helper; print(helper.VERSION)"), "1.0");
    assert!(rig.said("development requirements do not install"));
}

fn the_build_sees_the_tag_and_what_it_generates_reaches_the_tree(rig: Rig) {
    let hook = "os.system('git describe > lib/app/version.txt')";
    rig.package(".", "app", &[], "", hook);
    rig.commit(&[]);
    rig.git(&["tag", "v4.5.6"]);
    assert_eq!(read(&rig.prepare().unwrap(), "lib/app/version.txt"), "v4.5.6\n");
    assert_eq!(rig.git(&["status", "--porcelain", "--ignored"]), "");
}

fn a_backend_without_editable_installs_still_imports_from_the_tree(rig: Rig) {
    rig.package(".", "app", &[], "", "");
    rig.write(&[("backend.py", &format!("{BACKEND}\ndel build_editable\n"))]);
    let subject = rig.prepare().unwrap();
    let file = run(&subject, "import app.built; print(app.built.__file__)");
    assert_eq!(Path::new(&file), subject.tree.root.join("lib/app/built.py"));
}

fn a_setup_command_runs_in_the_environment_on_a_copy(mut rig: Rig) {
    rig.offer(&["helper==1.0"]);
    rig.write(&[("code.py", "")]);
    rig.options.setup = Some("pip install helper && echo 'MADE = 7' > made.py".into());
    assert_eq!(run(&rig.prepare().unwrap(), "import helper, made; print(helper.VERSION, made.MADE)"), "1.0 7");
    assert!(!rig.path("project/made.py").exists());
}

#[test]
#[ignore = "needs uv"]
fn a_setup_command_that_fails_is_quoted() {
    let mut rig = Rig::with_uv();
    rig.options.setup = Some("echo no compiler >&2; exit 3".into());
    refusal(rig.write(&[("code.py", "")]).prepare(), 1, "running the --setup command failed:\n    no compiler");
}

#[test]
#[ignore = "needs uv"]
fn a_workspace_that_uv_synced_is_redirected_to_the_tree() {
    let mut rig = Rig::with_uv();
    rig.package("packages/core", "core", &[], "", "");
    rig.package("packages/app", "app", &["core"], "[tool.uv.sources]\ncore = { workspace = true }", "");
    rig.write(&[("pyproject.toml", "[tool.uv.workspace]\nmembers = ['packages/*']")]);
    let mut sync = rig.variables.command("uv");
    output(sync.args(["sync", "--all-packages", "--no-index"]).current_dir(rig.path("project")));
    rig.options.python = Some(rig.path("project/.venv/bin/python"));
    let subject = rig.prepare().unwrap();
    let files = run(&subject, "import app, core; print(app.__file__); print(core.__file__)");
    assert_eq!(files.lines().filter(|file| Path::new(file).starts_with(&subject.tree.root)).count(), 2, "{files}");
    assert_eq!(subject.python().unwrap().originals, [rig.path("project")]);
}

#[test]
#[ignore = "needs uv"]
fn a_member_brings_its_workspaces_lock_and_only_the_members_that_it_needs() {
    let mut rig = Rig::with_uv();
    rig.offer(&["helper==1.0", "helper==2.0"]);
    rig.package("packages/core", "core", &["helper"], "", "");
    rig.package("packages/other", "other", &["absent"], "", "");
    rig.package("packages/app", "app", &["core"], "[tool.uv.sources]\ncore = { workspace = true }", "");
    rig.write(&[
        ("pyproject.toml", "[tool.uv.workspace]\nmembers = ['packages/*']"),
        ("uv.lock", "version = 1\n[[package]]\nname = 'helper'\nversion = '1.0'\nsource = { registry = 'wheels' }"),
        ("packages/app/lib/app/secret.py", ""),
    ]);
    rig.options.exclude = vec!["lib/app/secret.py".into()];
    let subject = rig.prepare_source(rig.path("project/packages/app").to_str().unwrap()).unwrap();
    assert_eq!(run(&subject, "import app, core, helper; print(helper.VERSION)"), "1.0");
    assert!(!subject.tree.root.join("packages/other").exists());
    assert!(
        subject.tree.may_show("packages/app/lib/app/__init__.py")
            && !subject.tree.may_show("packages/app/lib/app/secret.py")
    );
}

#[test]
#[ignore = "needs uv"]
fn requirements_that_cannot_be_met_are_traced_to_their_files() {
    let rig = Rig::with_uv();
    rig.offer(&["helper==1.0", "helper==2.0"]);
    rig.write(&[("code.py", ""), ("requirements.txt", "helper>=2"), ("requirements-test.txt", "helper<2")]);
    refusal(rig.prepare(), 1, "helper is named in requirements-test.txt, requirements.txt");
}

#[test]
fn setup_and_python_do_not_go_together() {
    let mut rig = Rig::new();
    (rig.options.python, rig.options.setup) = (Some(PYTHON.clone()), Some("true".into()));
    refusal(rig.prepare(), 2, "--setup cannot go with --python");
}

/// The test runs itself as the command that is killed. The build backend, two processes below it, holds a socket open.
#[test]
#[ignore = "needs pip"]
fn a_killed_build_leaves_no_process_and_is_finished_by_the_next_command() {
    const RIG: &str = "FORETRACE_TEST_KILLED_RIG";
    if let Some(root) = std::env::var_os(RIG) {
        Rig::at(Path::new(&root)).prepare().unwrap();
        unreachable!("the build waits until it is killed");
    }
    let rig = Rig::new();
    let address = rig.path("socket");
    let hook = format!(
        "if os.path.exists({address:?}):\n import socket, time\n line = socket.socket(socket.AF_UNIX)\n \
         line.connect({address:?})\n line.sendall(b'building\\n')\n time.sleep(60)\n line.sendall(b'survived')"
    );
    rig.package(".", "app", &[], "", &hook);
    let listener = UnixListener::bind(&address).unwrap();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--ignored", "--exact", std::thread::current().name().unwrap()]).env(RIG, &rig.root);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    // If the command ends before it builds, this call stands in for the backend's, so that the test fails and ends.
    let (printed, stand_in) = (child.stdout.take().unwrap(), address.clone());
    std::thread::spawn(move || std::io::read_to_string(printed).and_then(|_| UnixStream::connect(stand_in)).is_ok());
    let (mut line, mut heard) = (BufReader::new(listener.accept().unwrap().0), String::new());
    line.read_line(&mut heard).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    line.read_to_string(&mut heard).unwrap();
    assert_eq!(heard, "building\n");

    fs::remove_file(address).unwrap();
    assert_eq!(run(&rig.prepare().unwrap(), "import app; print(app.__name__)"), "app");
    assert!(rig.said(BUILDING));
}
