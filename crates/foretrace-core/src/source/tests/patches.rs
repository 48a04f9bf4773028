//! Patches on prepared trees.

use std::fs;
use std::os::unix::fs::symlink;

use super::rig::{PYTHON, Rig, read};
use crate::source::Subject;
use crate::source::patch::Patched;

const EDIT: &str = "--- a/code.py\n+++ b/code.py\n@@ -1,3 +1,3 @@\n a\n-b\n+B\n c\n";

fn prepared(files: &[(&str, &str)]) -> (Rig, Subject) {
    let mut rig = Rig::new();
    rig.options.python = Some(PYTHON.clone());
    rig.options.exclude = vec!["secret*".into()];
    rig.commit(files);
    let subject = rig.prepare().unwrap();
    (rig, subject)
}

fn apply(subject: &Subject, patch: &str) -> Result<Patched, String> {
    subject.patched(patch, &drop).unwrap()
}

#[test]
fn a_patched_tree_equals_the_tree_that_the_patch_was_made_from() {
    let files = [("code.py", "a\n"), ("gone.py", "g\n"), ("old/moved.py", "m\n"), ("run.sh", ""), ("secret.py", "s\n")];
    let (rig, base) = prepared(&files);
    rig.git(&["rm", "gone.py"]);
    rig.git(&["mv", "old", "new näme"]);
    rig.script("project/run.sh", "true");
    symlink("code.py", rig.path("project/link.py")).unwrap();
    rig.commit(&[("code.py", "b\r\n"), ("a/b.py", ""), ("data", "\0\u{1}"), ("secret.py", "t\n"), ("secret2.py", "")]);
    let diff = rig.git(&["diff", "--binary", "-M", "HEAD~"]);

    let (Patched { subject, changed }, expected) = (apply(&base, &diff).unwrap(), rig.prepare().unwrap());
    assert_eq!((&subject.tree.digest, &subject.tree.sources), (&expected.tree.digest, &expected.tree.sources));
    assert_eq!(Vec::from_iter(subject.tree.sources.keys()), ["a/b.py", "code.py", "new näme/moved.py"]);
    let paths = "a/b.py,code.py,data,gone.py,link.py,new näme/moved.py,old/moved.py,run.sh,secret.py,secret2.py";
    assert_eq!(changed.join(","), paths);
    assert_eq!(read(&subject, "code.py"), "b\r\n");
    assert_eq!(subject.environment.digest(), base.environment.digest());
    files.iter().for_each(|(path, text)| assert_eq!(read(&base, path), *text));
}

#[test]
fn a_hunk_may_move_but_must_match_exactly() {
    let (_rig, base) = prepared(&[("code.py", "a\nb\nc\nd\n"), ("other.py", "z\ny\na\nb\nc\n")]);
    let moved = EDIT.replace("code.py", "other.py").replace("1,3", "2,3");
    assert_eq!(read(&apply(&base, moved.trim_end()).unwrap().subject, "other.py"), "z\ny\na\nB\nc\n");
    for context in [" x\n", " c \n"] {
        assert_eq!(apply(&base, &EDIT.replace(" c\n", context)).unwrap_err(), "the hunk at code.py:1 does not match");
    }
    assert_eq!(apply(&base, "Fix it").unwrap_err(), "it is no unified diff");
    assert!(apply(&base, &EDIT.replace("code.py", "absent.py")).unwrap_err().contains("absent.py"));
    let same = apply(&base, "\n").unwrap();
    assert_eq!((&same.subject.tree.digest, same.changed.len()), (&base.tree.digest, 0));
}

#[test]
fn an_applied_patch_is_refused_even_where_it_would_fit_again() {
    for text in ["z\na\nb\nc\n", "z\na\nb\nc\na\nb\nc\n"] {
        let ((_rig, base), patch) = (prepared(&[("code.py", text)]), EDIT.replace("1,3", "2,3"));
        let once = apply(&base, &patch).unwrap().subject;
        assert_eq!(apply(&once, &patch).unwrap_err(), "it is already applied");
    }
}

#[test]
fn a_patch_writes_only_inside_its_tree_whatever_lies_around_it() {
    let (rig, _) = prepared(&[("code.py", "a\nb\nc\n"), (".gitattributes", "* text eol=crlf\n")]);
    symlink(rig.path("home"), rig.path("project/out")).unwrap();
    rig.git(&["init", ".."]);
    let base = rig.prepare().unwrap();
    let patched = apply(&base, &format!("diff --git a/code.py b/code.py\n{EDIT}")).unwrap();
    assert_eq!(read(&patched.subject, "code.py"), "a\nB\nc\n");
    for path in ["out/new.py", "../new.py", ".git/config"] {
        apply(&base, &format!("--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n")).unwrap_err();
    }
    assert_eq!(fs::read_dir(rig.path("home")).unwrap().count(), 0);
}

#[test]
fn a_patched_tree_goes_with_its_last_user_or_after_a_killed_command() {
    let (_rig, base) = prepared(&[("code.py", "a\nb\nc\n")]);
    let first = apply(&base, EDIT).unwrap().subject;
    let (root, copy) = (first.tree.root.clone(), first.clone());
    let left = root.ancestors().nth(3).unwrap().join("left");
    fs::create_dir(&left).unwrap();
    fs::write(left.join("complete"), "").unwrap();
    drop(first);
    apply(&base, EDIT).unwrap();
    assert!(root.exists() && !left.exists());
    drop(copy);
    assert!(!root.exists());
}
