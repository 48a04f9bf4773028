use super::*;
use crate::language::python::runner::Runner;

fn recipe(changes: Value) -> Value {
    let mut line = json!({"instance_id": "a-1", "sdist": "pkg == 1.0", "python": "3.10"});
    line.as_object_mut().unwrap().extend(changes.as_object().cloned().unwrap());
    line
}

#[test]
fn a_recipe_has_defaults_and_its_folders_are_tidied() {
    let full = json!({
        "instance_id": "b-2", "sdist": null, "git": ".", "requirements": ["six==1.16.0"], "runner": "Django",
        "pythonpath": "./src/:.", "env": {"A": "b", "N": 1, "UNSET": null},
    });
    with_file(lines(&[recipe(json!({})), recipe(full)]), |path| {
        let all = recipes(path).unwrap();
        let [plain, full] = ["a-1", "b-2"].map(|id| all[id].clone().unwrap());
        assert_eq!((plain.origin, plain.runner), (RecipeOrigin::Sdist("pkg==1.0".into()), None));
        assert_eq!(
            json!([plain.pythonpath, full.pythonpath, full.env]),
            json!([[""], ["src", ""], {"A": "b", "N": "1"}])
        );
        let folder = path.parent().unwrap().canonicalize().unwrap().display().to_string();
        assert_eq!((full.origin, full.runner), (RecipeOrigin::Git(folder), Some(Runner::Django)));
    });
}

#[test]
fn a_broken_recipe_costs_only_its_instance() {
    for (changes, words) in [
        (json!({"wheel": "pkg==1"}), "exactly one of"),
        (json!({"sdist": "pkg>=1"}), "not NAME==VERSION"),
        (json!({"python": 3.10}), "put it in quotes"),
        (json!({"python": "python3"}), "not a version"),
        (json!({"sha256": "abc"}), "64 hexadecimal"),
        (json!({"requirements": ["-e ."]}), "not a requirement"),
        (json!({"runner": "nose"}), "not one of pytest"),
        (json!({"pythonpath": ["../x"]}), "outside the tree"),
        (json!({"env": {"A=B": ""}}), "not a variable's name"),
    ] {
        let text = lines(&[recipe(changes), recipe(json!({"instance_id": "b-2"}))]) + "{";
        let all = with_file(text, recipes).unwrap();
        assert!(all["a-1"].as_ref().is_err_and(|why| why.starts_with("line 1: ") && why.contains(words)), "{all:?}");
        assert!(all["b-2"].is_ok() && all["line 3"].is_err());
    }
}

#[test]
fn two_recipes_for_an_instance_must_agree_and_a_file_of_instances_is_refused() {
    let twice = |changes| with_file(lines(&[recipe(json!({})), recipe(changes)]), recipes).unwrap()["a-1"].is_ok();
    assert!(twice(json!({})) && !twice(json!({"python": "3.9"})));
    assert_refused(with_file(lines(&[row("a-1", json!({}))]), recipes), 2, "holds no recipes");
}
