//! Recipes, on wheels and repositories that the tests make.

use anyhow::Result;

use super::rig::{PYTHON, Rig, output, read, refusal, run};
use crate::error::is_fatal;
use crate::source::dataset::{Recipe, RecipeOrigin};
use crate::source::listing::digest_file;
use crate::source::{Subject, recipe};

fn of(origin: RecipeOrigin) -> Recipe {
    let code = "import sys; print('%d.%d' % sys.version_info[:2])";
    let python = output(std::process::Command::new(&*PYTHON).args(["-c", code]));
    let (sha256, requirements, runner, env) = Default::default();
    Recipe { origin, sha256, python, requirements, runner, pythonpath: vec![String::new()], env }
}

fn follow(rig: &Rig, commit: &str, recipe: &Recipe) -> Result<Subject> {
    rig.with_cache(|cache| recipe::prepare(commit, recipe, &[], cache, &rig.variables))
}

#[test]
#[ignore = "needs uv"]
fn a_recipe_gives_its_release_or_commit_with_exactly_its_requirements() {
    let rig = Rig::with_uv();
    rig.offer(&["app==1.0", "app==2.0", "helper==1.0", "helper==2.0"]);
    let sha256 = Some(digest_file(&rig.path("wheels/app-1.0-py3-none-any.whl")).unwrap().to_string());
    let wheel =
        Recipe { sha256, requirements: vec!["helper==1.0".into()], ..of(RecipeOrigin::Wheel("app==1.0".into())) };
    let subject = follow(&rig, "", &wheel).unwrap();
    let code = "import app, helper, importlib.util as u; print(app.VERSION, helper.VERSION, u.find_spec('pip'))";
    assert_eq!(run(&subject, code), "1.0 1.0 None");

    let first = rig.commit(&[("src/code.py", "first")]);
    rig.commit(&[("src/code.py", "second")]);
    let origin = RecipeOrigin::Git(reqwest::Url::from_file_path(rig.path("project")).unwrap().into());
    let git = follow(&rig, &first, &Recipe { origin, pythonpath: vec!["src".into()], ..wheel }).unwrap();
    assert_eq!((&*read(&git, "src/code.py"), &git.tree.import_roots), ("first", &vec!["src".to_owned()]));
    assert_eq!(git.python().unwrap().python, subject.python().unwrap().python);
}

#[test]
#[ignore = "needs uv"]
fn a_faulty_recipe_gives_one_message_and_stops_nothing_else() {
    let rig = Rig::with_uv();
    rig.offer(&["app==1.0"]);
    rig.commit(&[("code.py", "")]);
    let good = of(RecipeOrigin::Wheel("app==1.0".into()));
    let other = if good.python == "3.6" { "3.7" } else { "3.6" };
    let faults = [
        (Recipe { sha256: Some("0".repeat(64)), ..good.clone() }, 1, "but the recipe gives 0000"),
        (Recipe { python: other.into(), ..good.clone() }, 1, "found no CPython"),
        (Recipe { python: "3.5".into(), ..good.clone() }, 2, "not supported"),
        (Recipe { requirements: vec!["absent==1.0".into()], ..good.clone() }, 1, "absent"),
        (Recipe { pythonpath: vec!["../..".into()], ..good.clone() }, 2, "has no folder"),
        (of(RecipeOrigin::Sdist("app==1.0".into())), 2, "has only wheels"),
        (of(RecipeOrigin::Git(rig.path("project").display().to_string())), 2, "has no commit abcdef12"),
    ];
    for (recipe, exit_code, words) in faults {
        let result = follow(&rig, "abcdef12", &recipe);
        assert!(!is_fatal(result.as_ref().unwrap_err()), "{words}");
        refusal(result, exit_code, words);
    }
    assert_eq!(run(&follow(&rig, "", &good).unwrap(), "import app; print(app.VERSION)"), "1.0");
}
