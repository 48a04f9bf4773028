//! Finding interpreters, and refusing those that cannot be measured.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::rig::{PYTHON, Rig, refusal, run};
use crate::language::python::environment::interpreter::Interpreter;

/// Prepares with a real interpreter that runs `disguise` first, so that it passes for one that is not installed here.
fn refuse_disguised(disguise: &str, words: &str) {
    let mut rig = Rig::new();
    let body = format!("exec '{}' -c \"import sys; {disguise}\n$3\" \"$4\"", PYTHON.display());
    rig.options.python = Some(rig.script("disguised", &body));
    assert!(refusal(rig.prepare(), 2, words).contains("CPython 3.6 to 3.15"));
}

fn every_python() -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os("FORETRACE_TEST_PYTHONS").expect("FORETRACE_TEST_PYTHONS is set")).collect()
}

#[test]
fn unsupported_interpreters_are_told_why() {
    refuse_disguised("sys.version_info = (3, 5, 9)", "is Python 3.5.9, which is too old");
    refuse_disguised("sys.implementation.name = 'pypy'", "is pypy, not CPython");
    let imports = "import json, sysconfig, typing, urllib.parse; sysconfig.get_paths()";
    refuse_disguised(&format!("{imports}; sys.version_info = (3, 16, 0)"), "3.16.0, which is too new");
    refuse_disguised(&format!("{imports}; sys.abiflags = 't'"), "free-threaded");
}

#[test]
fn a_missing_or_broken_interpreter_gives_one_message() {
    let mut rig = Rig::new();
    rig.options.python = Some("python3.99".into());
    refusal(rig.prepare(), 2, "there is no interpreter python3.99 on PATH");
    rig.options.python = Some(rig.script("broken", "echo no libpython >&2; exit 127"));
    refusal(rig.prepare(), 2, "does not work as a Python interpreter (no libpython)");
}

#[test]
fn a_project_that_no_interpreter_suits_is_told_so() {
    let rig = Rig::new();
    rig.write(&[("code.py", ""), ("pyproject.toml", "[project]\nrequires-python = '>=3.99'")]);
    refusal(rig.prepare(), 1, "found no CPython from 3.6 to 3.15 that satisfies >=3.99");
}

#[test]
fn interpreters_of_uv_pyenv_and_conda_are_found_off_the_path() {
    for prefix in [".local/share/uv/python/cpython", ".pyenv/versions/some", "micromamba/envs/some", "listed"] {
        let rig = Rig::new();
        let minor = Interpreter::inspect(&PYTHON, &rig.variables).unwrap().minor();
        fs::remove_file(rig.path("bin/python3")).unwrap();
        let registry = rig.path("home/listed").display().to_string();
        rig.write(&[("code.py", ""), ("../home/.conda/environments.txt", &registry)]);
        refusal(rig.prepare(), 1, "found no CPython");
        let bin = rig.path("home").join(prefix).join("bin");
        fs::create_dir_all(&bin).unwrap();
        symlink(&*PYTHON, bin.join(format!("python3.{minor}"))).unwrap();
        assert!(rig.prepare().unwrap().environment.version().starts_with(&format!("3.{minor}.")), "{prefix}");
    }
}

#[test]
#[ignore = "needs FORETRACE_TEST_PYTHONS"]
fn every_supported_python_describes_itself() {
    let mut rig = Rig::new();
    rig.write(&[("json.py", "raise SystemExit('not the standard one')")]);
    for python in every_python() {
        rig.options.python = Some(python);
        let subject = rig.prepare().unwrap();
        assert_eq!(
            subject.environment.version(),
            run(&subject, "import sys; print('%d.%d.%d' % sys.version_info[:3])")
        );
        let library = run(&subject, "import os; print(os.__file__)");
        assert!(
            subject.python().unwrap().read.iter().any(|folder| Path::new(&library).starts_with(folder)),
            "{library}"
        );
        assert!(subject.python().unwrap().has_pytest);
    }
}

#[test]
#[ignore = "needs FORETRACE_TEST_PYTHONS and uv"]
fn the_project_chooses_among_the_installed_pythons() {
    let classified = "[project]\nclassifiers = ['Programming Language :: Python :: 3.8']";
    for (file, text, expected) in [
        (".python-version", "3.13\n", "3.13."),
        ("pyproject.toml", "[project]\nrequires-python = '==3.9.*'", "3.9."),
        ("pyproject.toml", "[tool.poetry.dependencies]\npython = '~3.10'", "3.10."),
        ("pyproject.toml", classified, "3.8."),
    ] {
        let mut rig = Rig::with_uv();
        let folders = every_python().into_iter().map(|python| python.canonicalize().unwrap().with_file_name(""));
        rig.set("PATH", std::env::join_paths([rig.path("bin")].into_iter().chain(folders)).unwrap());
        let version = rig.write(&[("code.py", ""), (file, text)]).prepare().unwrap().environment.version().to_owned();
        assert!(version.starts_with(expected), "{text} gave {version}");
    }
}
