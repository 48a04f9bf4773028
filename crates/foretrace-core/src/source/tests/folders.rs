//! Folders as sources, with an environment that the user gives.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use super::rig::{Rig, read, refusal, run};

fn rig_with(files: &[(&str, &str)]) -> Rig {
    let mut rig = Rig::new();
    rig.write(files);
    rig.use_environment();
    rig
}

#[test]
fn a_copy_keeps_built_files_and_skips_environments_and_caches() {
    let kept = ["app/__init__.py", "app/fast.so", "app.egg-info/PKG-INFO"];
    let skipped = ["app/__pycache__/x.pyc", ".tox/log", "target/CACHEDIR.TAG"];
    let rig = rig_with(&[kept, skipped].concat().iter().map(|path| (*path, "")).collect::<Vec<_>>());
    let subject = rig.prepare().unwrap();
    assert_eq!(kept.map(|path| subject.tree.root.join(path).exists()), [true; 3]);
    assert_eq!(skipped.map(|path| subject.tree.root.join(path).exists()), [false; 3]);
    assert!(!subject.tree.root.join(".venv").exists());
}

#[test]
fn an_edit_of_the_same_size_gives_a_new_tree_and_leaves_the_old_one() {
    let rig = rig_with(&[("code.py", "X = 1")]);
    let before = rig.prepare().unwrap();
    assert_eq!(rig.prepare().unwrap().tree.root, before.tree.root);
    let after = rig.write(&[("code.py", "X = 2")]).prepare().unwrap();
    assert_ne!(before.tree.digest, after.tree.digest);
    assert_eq!([read(&before, "code.py"), read(&after, "code.py")], ["X = 1", "X = 2"]);
}

#[test]
fn equal_projects_in_different_places_have_equal_digests() {
    let [one, other] = [(); 2].map(|()| rig_with(&[("code.py", "X = 1")]).prepare().unwrap());
    assert_eq!((&one.tree.digest, one.environment.digest()), (&other.tree.digest, other.environment.digest()));
}

#[test]
fn ignored_and_excluded_files_run_but_are_not_shown() {
    let files = [("code.py", ""), ("secret.py", ""), ("vendor/lib.py", ""), (".gitignore", "secret.py\n.venv")];
    for in_repository in [false, true] {
        let mut rig = rig_with(&files);
        if in_repository {
            rig.commit(&[]);
        }
        rig.options.exclude = vec!["vendor/".into(), "typo".into()];
        let subject = rig.prepare().unwrap();
        assert_eq!(Vec::from_iter(subject.tree.sources.keys()), ["code.py"]);
        assert_eq!(run(&subject, "import secret, vendor.lib; print('ran')"), "ran");
        assert!(rig.said("--exclude typo matches no file"));
    }
}

#[test]
fn stale_copies_of_the_project_are_not_shown() {
    let shown = [
        ("app/__init__.py", ""),
        ("app/build/lib/rules.py", "R = 1"),
        ("app/core.py", "X = 1"),
        ("app/more.py", "Y = 1"),
        ("conftest.py", "import app"),
        ("examples/app/__init__.py", ""),
        ("examples/app/core.py", "EXAMPLE = 1"),
        ("src/single.py", "Z = 1"),
        ("tests/conftest.py", "import app"),
    ];
    let copies = [
        ("build/lib/app/core.py", "X = 'much older'"),
        ("build/lib.linux-x86_64-3.9/single.py", "Z = 0"),
        ("dist/app-1.0/app/__init__.py", ""),
        ("dist/app-1.0/app/core.py", "X = 0"),
        ("dist/app-1.0/app/more.py", "Y = 1"),
        ("backup/single.py", "Z = 1"),
    ];
    let subject = rig_with(&[&shown[..], &copies].concat()).prepare().unwrap();
    assert_eq!(Vec::from_iter(subject.tree.sources.keys()), shown.map(|(path, _)| path));
}

#[test]
fn an_absolute_link_into_the_project_leads_into_the_copy() {
    let rig = rig_with(&[("code.py", "")]);
    symlink(rig.path("project/code.py"), rig.path("project/alias.py")).unwrap();
    let root = rig.prepare().unwrap().tree.root;
    assert_eq!(root.join("alias.py").canonicalize().unwrap(), root.join("code.py"));
}

#[test]
fn a_file_dated_1970_gets_a_date_that_a_wheel_can_hold() {
    let rig = rig_with(&[("code.py", "")]);
    File::open(rig.path("project/code.py")).unwrap().set_modified(UNIX_EPOCH).unwrap();
    let written = rig.prepare().unwrap().tree.root.join("code.py").metadata().unwrap().modified().unwrap();
    assert!(written > UNIX_EPOCH + Duration::from_secs(3652 * 24 * 3600));
}

#[test]
fn a_path_file_of_an_editable_install_is_redirected_and_another_projects_stays_readable() {
    let mut rig = Rig::new();
    rig.write(&[("python/app/__init__.py", ""), ("../other/other.py", "X = 1")]);
    let paths = format!("{}\n{}\n", rig.path("project/python").display(), rig.path("other").display());
    fs::write(rig.use_environment().join("editable.pth"), paths).unwrap();
    let subject = rig.prepare().unwrap();
    assert!(Path::new(&run(&subject, "import app; print(app.__file__)")).starts_with(&subject.tree.root));
    assert!(subject.python().unwrap().read.contains(&rig.path("other")));
    assert!(!subject.python().unwrap().read.iter().any(|path| rig.path("project/python").starts_with(path)));

    let edited = rig.write(&[("../other/other.py", "X = 2")]).prepare().unwrap();
    assert_ne!(edited.environment.digest(), subject.environment.digest());
}

#[test]
fn a_package_that_setuptools_maps_to_another_name_is_redirected() {
    let mut rig = Rig::new();
    rig.write(&[("code/__init__.py", "")]);
    let site = rig.use_environment();
    fs::write(site.join("__editable___app_finder.py"), format!("MAPPING = {{'app': {:?}}}", rig.path("project/code")))
        .unwrap();
    fs::write(site.join("app.pth"), "import __editable___app_finder").unwrap();
    let subject = rig.prepare().unwrap();
    let file = run(&subject, "import app, os; print(os.path.realpath(app.__file__))");
    assert_eq!(Path::new(&file), subject.tree.root.join("code/__init__.py"));
}

#[test]
fn an_editable_install_that_cannot_be_redirected_stops_the_command() {
    let mut rig = Rig::new();
    rig.write(&[("code.py", "")]);
    let finder = format!(
        "import sys, types; sys.meta_path.append(types.SimpleNamespace(find_spec=lambda *_: None, _build_path={:?}))",
        rig.path("project/build")
    );
    fs::write(rig.use_environment().join("app.pth"), finder).unwrap();
    refusal(rig.prepare(), 2, "never from a copy");
}

#[test]
fn what_is_no_project_is_refused() {
    let rig = rig_with(&[("notes.txt", "")]);
    refusal(rig.prepare(), 2, "holds no Python files");
    refusal(rig.prepare_source(rig.path("project/notes.txt").to_str().unwrap()), 2, "is a file");
    refusal(rig.prepare_source("no/such/folder"), 2, "there is no folder `no/such/folder`");
}
