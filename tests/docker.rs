//! Instances in their images: on a real engine, and on stand-ins for one that has stopped or is full.

mod rig;

use std::collections::BTreeMap;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::Command;
use std::time::UNIX_EPOCH;

use base64::prelude::*;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::common::{Desk, Output, wait_until};
use rig::{Image, JSON, Relay, Running, Server, docker, run, whole_file, write_rows};

const BUILD: [&str; 4] = ["build", "instances.jsonl", "--out", "suite"];
const SITE: &str = "opt/miniconda3/envs/testbed/lib/python3.6/site-packages";
/// The image has changed the first line, and the fix keeps the file's size.
const SHOP: &str = "EDITED_BY = 'the image'\n\n\ndef unit():\n    return 1\n\n\ndef price():\n    return unit() * 1\n";
const FIX: &str = "diff --git a/lib/shop/__init__.py b/lib/shop/__init__.py
--- a/lib/shop/__init__.py
+++ b/lib/shop/__init__.py
@@ -8,2 +8,2 @@
 def price():
-    return unit() * 1
+    return unit() * 2
";

/// An image with a small project, installed editable.
fn shop(desk: &Desk, registry: &Server) -> Image {
    desk.write(&[
        ("image/testbed/lib/shop/__init__.py", SHOP),
        ("image/testbed/lib/shop/old/__init__.py", "OLD = 1\n"),
        ("image/testbed/tests/__init__.py", ""),
        ("image/testbed/data/prices.txt", "whole\n"),
        ("image/testbed/.git/HEAD", "ref: refs/heads/main\n"),
        (&format!("image/{SITE}/shop.pth"), "/testbed/lib\n"),
    ]);
    std::os::unix::fs::symlink("data", desk.path("image/testbed/link")).unwrap();
    registry.image("shop").make("3.6", &desk.path("image"), &[])
}

fn row(id: &str, image: &str, tests: &[&str]) -> Value {
    let files =
        whole_file("lib/shop/new.py", "NEW = 1", true) + &whole_file("lib/shop/old/__init__.py", "OLD = 1", false);
    json!({
        "instance_id": id,
        "base_commit": "0".repeat(40),
        "image": image,
        "patch": format!("{FIX}{files}"),
        "test_patch": whole_file("tests/test_inside.py", include_str!("docker/inside.py"), true),
        "FAIL_TO_PASS": Vec::from_iter(tests.iter().map(|test| format!("test_{test} (tests.test_inside.Inside)"))),
        "eval_script": "export SCRIPTED=2 LC_ALL=en_US.UTF-8\npython -m unittest",
    })
}

fn exclusions(desk: &Desk) -> BTreeMap<String, String> {
    let lines = desk.ok(&["export", "suite", "--format", "exclusions"]).json_lines();
    lines.iter().map(|line| (line["name"].as_str().unwrap().to_owned(), line.to_string())).collect()
}

/// Checks that this many tests gave items, and that each fails before the fix and passes after it.
#[track_caller]
fn assert_fixed(desk: &Desk, tests: usize) {
    let items = desk.items("suite");
    assert_eq!(items.len(), 2 * tests, "{:#?}", exclusions(desk));
    for item in items {
        assert_eq!(item["truth"]["outcome"], if item["meta"]["side"] == "before" { "failed" } else { "passed" });
        assert!(item["truth"]["peak_bytes"].is_u64(), "{}", item["truth"]);
    }
}

#[test]
fn an_engine_that_is_stopped_stops_the_build_with_one_message() {
    let (desk, registry) = (Desk::new(), Server::registry());
    write_rows(&desk, &["a", "b"].map(|id| row(id, &format!("{}/shop", registry.address()), &["damage"])));
    drop(UnixListener::bind(desk.path("left.sock")).unwrap());
    let sockets = ["absent.sock", "left.sock"].map(|name| format!("unix://{}", desk.path(name).display()));
    for host in sockets.into_iter().chain([format!("tcp://{}", registry.address())]) {
        let output = Output::of(desk.command(&BUILD).env("DOCKER_HOST", &host));
        output.assert_refused(1, &format!("cannot reach the Docker engine at {host}"));
        assert!(output.stderr.contains("--environments"), "{}", output.stderr);
    }
}

#[test]
fn a_full_disk_or_a_spent_quota_of_pulls_stops_the_build_with_one_message() {
    let full = "failed to register layer: write /usr/lib/a.so: no space left on device";
    let pull =
        |message| format!("{}\n{}\n", json!({"status": "Pulling"}), json!({"errorDetail": {"message": message}}));
    for (creating, status, body, words) in [
        ("images", 200, pull(full), "the Docker engine's disk is full"),
        ("images", 500, json!({"message": "toomanyrequests: slow down"}).to_string(), "toomanyrequests"),
        (
            "images",
            200,
            pull("error from registry: You have reached your unauthenticated pull rate limit."),
            "docker login",
        ),
        ("containers", 500, json!({"message": full}).to_string(), "the Docker engine's disk is full"),
    ] {
        let (desk, engine) = (Desk::new(), Server::engine());
        engine.answer("/containers/json$", 200, JSON, "[]");
        engine.answer(&format!("/{creating}/create$"), status, JSON, body);
        if creating == "containers" {
            let architecture = if cfg!(target_arch = "x86_64") { "amd64" } else { "arm64" };
            engine.answer("/shop/json$", 200, JSON, json!({"Id": "1", "Architecture": architecture}).to_string());
        }
        write_rows(&desk, &["a", "b"].map(|id| row(id, &format!("{}/shop", engine.address()), &["damage"])));
        let output = Output::of(desk.command(&BUILD).env("DOCKER_HOST", format!("tcp://{}", engine.address())));
        output.assert_refused(1, words);
        assert!(!output.stderr.contains("excluded"), "{}", output.stderr);
    }
}

/// Builds instances with these images on an engine that has none, and whose pulls all fail in these words.
fn pull_from(engine: &Server, desk: &Desk, images: &[&str], refusal: &str) -> Output {
    engine.answer("/containers/json$", 200, JSON, "[]");
    engine.answer("/images/create$", 500, JSON, json!({"message": refusal}).to_string());
    let rows = images
        .iter()
        .enumerate()
        .map(|(id, name)| row(&id.to_string(), &format!("{}/{name}", engine.address()), &["a"]));
    write_rows(desk, &Vec::from_iter(rows));
    let mut command = desk.command(&BUILD);
    command
        .env("PATH", format!("{}:/usr/bin:/bin", desk.path("bin").display()))
        .env("DOCKER_CONFIG", desk.path("docker"));
    Output::of(command.env("DOCKER_HOST", format!("tcp://{}", engine.address())))
}

#[test]
fn a_pull_carries_the_users_login_and_is_tried_without_one_that_is_refused() {
    for (kind, user, expected) in [
        ("auths", "", json!({"username": "me", "password": "hunter2", "identitytoken": ""})),
        ("credsStore", "me", json!({"username": "me", "password": "hunter2"})),
        ("credHelpers", "<token>", json!({"identitytoken": "hunter2"})),
    ] {
        let (desk, engine) = (Desk::new(), Server::engine());
        let (host, mut expected) = (engine.address(), expected);
        let settings = match kind {
            "auths" => json!({kind: {&host: {"auth": BASE64_STANDARD.encode("me:hunter2")}}}),
            "credsStore" => json!({kind: "own"}),
            _ => json!({kind: {&host: "own"}, "credsStore": "absent"}),
        };
        let reply = json!({"Username": user, "Secret": "hunter2"});
        let helper = format!("#!/bin/sh\n[ \"$1 $(cat)\" = 'get {host}' ] && echo '{reply}'");
        desk.write(&[("docker/config.json", &settings.to_string()), ("helper", &helper)]);
        run(Command::new("install").arg("-D").arg(desk.path("helper")).arg(desk.path("bin/docker-credential-own")));
        let output = pull_from(&engine, &desk, &["shop"], "unauthorized: incorrect username or password");
        assert!(output.stderr.contains("cannot pull") && !output.stderr.contains("hunter2"), "{}", output.stderr);
        let decoded =
            |login: &String| serde_json::from_slice::<Value>(&BASE64_URL_SAFE.decode(login).unwrap()).unwrap();
        expected["serveraddress"] = host.into();
        let logins = engine.headers("POST", "x-registry-auth");
        assert_eq!(Vec::from_iter(logins.iter().map(|login| login.as_ref().map(decoded))), [Some(expected), None]);
    }
}

#[test]
fn an_image_for_another_architecture_is_not_pulled() {
    let (desk, engine) = (Desk::new(), Server::engine());
    let other = if cfg!(target_arch = "x86_64") { "arm64" } else { "x86_64" };
    engine.answer(
        "^/v1.48/distribution/.*/shop:latest/json$",
        200,
        JSON,
        r#"{"Platforms": [{"architecture": "s390x"}]}"#,
    );
    pull_from(&engine, &desk, &["shop", &format!("sweb.eval.{other}.shop")], "pulled");
    let excluded = exclusions(&desk);
    assert!(
        excluded["0"].contains("is for s390x") && excluded["1"].contains("foretrace is built for"),
        "{excluded:#?}"
    );
    assert_eq!(engine.asked("POST"), [""; 0]);
}

#[test]
#[ignore = "needs Docker, micromamba and PyPI"]
fn an_instance_gets_what_its_script_installs_and_what_its_fix_requires_and_no_copy_is_shown() {
    let (desk, registry) = (Desk::new(), Server::registry());
    desk.write(&[
        ("image/testbed/build/lib/shop/__init__.py", SHOP),
        (&format!("image/{SITE}/six.py"), "__version__ = 'of the image'\n"),
        (&format!("image/{SITE}/six-1.16.0.dist-info/METADATA"), ""),
    ]);
    let image = shop(&desk, &registry);
    let test = "import unittest, appdirs, dateutil, shop, six\nclass Inside(unittest.TestCase):\n  def test_it(self):\n    \
        assert (six.__version__, dateutil.__version__, shop.price()) == ('of the image', '2.8.1', 2)\n";
    let mut row = row("a", &image.0, &["it"]);
    row["test_patch"] = whole_file("tests/test_inside.py", test, true).into();
    row["patch"] = (whole_file("setup.cfg", "[options]\ninstall_requires = appdirs>=1.4", true) + FIX).into();
    row["eval_script"] = "python -m pip install -q 'python-dateutil<2.8.2' six\npython -m unittest".into();
    write_rows(&desk, &[row]);
    desk.ok(&BUILD);
    assert_fixed(&desk, 1);
    let stored = std::fs::read(desk.path("suite/suite.sqlite")).unwrap();
    let stored = String::from_utf8_lossy(&stored);
    assert!(stored.contains("lib/shop/old/__init__.py") && !stored.contains("build/lib"));
}

#[test]
fn a_container_that_nobody_started_is_removed_once_it_is_old() {
    let (desk, engine, now) = (Desk::new(), Server::engine(), UNIX_EPOCH.elapsed().unwrap().as_secs());
    let listed = json!([{"Id": "old", "Created": now - 7200}, {"Id": "new", "Created": now}]);
    engine.answer("/containers/json$", 200, JSON, listed.to_string());
    write_rows(&desk, &[row("a", &format!("{}/shop", engine.address()), &["damage"])]);
    Output::of(desk.command(&BUILD).env("DOCKER_HOST", format!("tcp://{}", engine.address())));
    assert_eq!(engine.asked("DELETE"), ["/v1.48/containers/old"]);
}

#[test]
#[ignore = "needs Docker and micromamba"]
fn a_test_runs_cut_off_in_the_patched_tree_of_its_image() {
    let (desk, registry) = (Desk::new(), Server::registry());
    let image = shop(&desk, &registry);
    write_rows(&desk, &[row("a", &image.0, &["surroundings", "the_fix_adds_and_removes_files", "damage", "flood"])]);
    let mut build =
        Running::start(desk.command(&BUILD).args(["--env", "NAMED"]).envs([("NAMED", "1"), ("UNNAMED", "1")]));
    let output = build.finish();
    assert_eq!((output.code, build.containers()), (0, vec![]), "{}", output.stderr);
    assert_fixed(&desk, 3);
    assert!(exclusions(&desk).values().all(|reason| reason.contains("wrote more than the limit")));
    Output::of(desk.command(&BUILD).args(["--read", "image"])).assert_refused(1, "do not reach into a container");

    let other_layout = "mv /testbed /app; cd /opt/miniconda3/envs/testbed/bin; rm python
        ./python3.6 -m venv --without-pip /app/.venv; echo /app/lib > /app/.venv/lib/python3.6/site-packages/shop.pth";
    let (desk, other) = (Desk::new(), registry.image("other").derive(&image, other_layout));
    write_rows(&desk, &[row("b", &other.0, &["the_fix_adds_and_removes_files"])]);
    desk.ok(&BUILD);
    assert_fixed(&desk, 1);
}

#[test]
#[ignore = "needs Docker and micromamba"]
fn a_bad_image_costs_only_its_instance_and_only_pulled_images_are_removed() {
    let (desk, registry) = (Desk::new(), Server::registry());
    let own = shop(&desk, &registry);
    let pretence = format!("echo 'import sys; sys.version_info = (3, 5, 6)' > /{SITE}/sitecustomize.py");
    let old = registry.image("old").derive(&own, &pretence);
    let (pulled, empty) = (registry.publish("pulled", own.export()), registry.publish("empty", vec![0; 1024]));
    let missing = registry.image("missing");
    let images = [("pulled", &pulled), ("old", &old), ("empty", &empty), ("missing", &missing)];
    let mut rows = Vec::from(images.map(|(id, image)| row(id, &image.0, &["waiting"])));
    rows.push(row("unpatched", &own.0, &["waiting"]));
    rows[4]["patch"] = FIX.replace("def price", "def cost").into();
    write_rows(&desk, &rows);

    let said = desk.ok(&BUILD).stderr;
    assert!(said.contains(&format!("Pulling {}, in MB: ", pulled.0)), "{said}");
    assert_fixed(&desk, 1);
    let excluded = exclusions(&desk);
    for (id, words) in [
        ("old", "is Python 3.5.6, which is too old"),
        ("empty", "sh: no such file"),
        ("missing", "cannot pull the image"),
        ("unpatched", "its patch does not apply"),
    ] {
        assert!(excluded[id].contains(words), "{excluded:#?}");
    }
    let present = || [&own, &old, &pulled, &empty].map(Image::is_present);
    assert_eq!(present(), [true; 4]);
    desk.ok(&["build", "instances.jsonl", "--out", "other", "--remove-images"]);
    assert_eq!(present(), [true, true, false, false]);
}

#[test]
#[ignore = "needs Docker and micromamba"]
fn no_container_stays_and_no_label_is_wrong_however_a_build_is_cut_short() {
    let (desk, registry) = (Desk::new(), Server::registry());
    let image = shop(&desk, &registry);
    write_rows(&desk, &[row("a", &image.0, &["waiting"])]);
    let build = || {
        let mut command = desk.command(&BUILD);
        command.args(["--env", "PAUSE", "--timeout", "600"]).env("PAUSE", "600");
        command
    };
    let in_a_test = |command: &mut Command| {
        let (build, mut found) = (Running::start(command), None);
        wait_until("a test runs", || {
            found = build.container_with("/tmp/waiting");
            found.is_some()
        });
        (build, found.unwrap())
    };
    let assert_gone = |build: &Running, volumes: &str| {
        wait_until("the containers are gone", || build.containers().is_empty());
        let is_left = |name| docker(&["volume", "ls", "--quiet"]).contains(name);
        wait_until("their volumes are gone", || !volumes.split_whitespace().any(is_left));
    };

    for keepers_too in [false, true] {
        let (mut build, container) = in_a_test(&mut build());
        let volumes = docker(&["inspect", "--format", "{{range .Mounts}}{{.Name}} {{end}}", &container]);
        let keepers = build.children();
        assert!(!volumes.is_empty() && !keepers.is_empty());
        keepers.into_iter().filter(|_| keepers_too).for_each(|id| kill(Pid::from_raw(id), Signal::SIGKILL).unwrap());
        build.0.kill().unwrap();
        assert_gone(&build, &volumes);
    }

    let relay = Relay::new(desk.path("slow.sock"), Some("/start HTTP/1.1"));
    let mut unstarted = Running::start(build().env("DOCKER_HOST", relay.host()));
    wait_until("a container is created", || !unstarted.containers().is_empty());
    unstarted.0.kill().unwrap();
    assert_gone(&unstarted, "");

    let relay = Relay::new(desk.path("stopping.sock"), None);
    let (mut stopped, _) = in_a_test(build().env("DOCKER_HOST", relay.host()));
    relay.cut();
    stopped.finish().assert_refused(1, "cannot reach the Docker engine");
    assert_gone(&stopped, "");

    // A crash that an earlier build had stored would keep the test from running again.
    let (mut robbed, container) = in_a_test(&mut build());
    docker(&["kill", &container]);
    robbed.finish().assert_refused(1, "container was stopped");
    drop(in_a_test(&mut build()));

    desk.ok(&BUILD);
    assert_fixed(&desk, 1);
}

/// Builds a published instance from its recipe, and in an image that is made from the same recipe.
fn assert_same_in_an_image(id: &str) {
    let data = std::env::var("FORETRACE_TEST_DATA").expect("FORETRACE_TEST_DATA is set by .ci/setup");
    let [instances, recipes] = ["instances", "environments"].map(|name| format!("{data}/swebench/{name}.jsonl"));
    let find = |file: &str| -> Value {
        let text = std::fs::read_to_string(file).unwrap();
        text.lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .find(|row| row["instance_id"] == id)
            .unwrap()
    };
    let (desk, registry, mut row, recipe) = (Desk::new(), Server::registry(), find(&instances), find(&recipes));
    desk.ok(&["build", &instances, "--instance", id, "--environments", &recipes, "--out", "local"]);

    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let (python, root) = (text(&recipe["python"]), Path::new("/testbed").join(text(&recipe["pythonpath"])));
    desk.write(&[(&format!("image/{}/project.pth", SITE.replace("3.6", &python)), root.to_str().unwrap())]);
    let unpacked =
        run(Command::new("find").arg(desk.path("cache/releases")).args(["-maxdepth", "5", "-name", "setup.py"]));
    let tree = unpacked.lines().min_by_key(|path| path.len()).unwrap().trim_end_matches("setup.py");
    run(Command::new("cp").args(["-a", tree]).arg(desk.path("image/testbed")));
    let requirements = Vec::from_iter(recipe["requirements"].as_array().unwrap().iter().filter_map(Value::as_str));
    let image = registry.image("published").make(&python, &desk.path("image"), &requirements);
    row["image"] = image.0.clone().into();
    write_rows(&desk, &[row]);
    desk.ok(&BUILD);
    assert_fixed(&desk, 1);

    let truths = |suite| -> BTreeMap<String, Value> {
        desk.items(suite).iter().map(|item| (text(&item["meta"]["side"]), item["truth"].clone())).collect()
    };
    let local = truths("local");
    for (side, contained) in truths("suite") {
        for label in ["test", "outcome", "exception_type", "failure_line"] {
            assert_eq!(contained[label], local[&side][label], "{label} {side} the fix");
        }
        let [there, here] = [&contained, &local[&side]].map(|truth| truth["peak_bytes"].as_f64().unwrap());
        println!(
            "{id} {side} the fix: {}, peak {there} bytes in the image and {here} by the recipe",
            contained["outcome"]
        );
        assert!((there / here - 1.0).abs() <= 0.05);
    }
}

#[test]
#[ignore = "needs Docker, micromamba, PyPI and the public datasets"]
fn django_on_python_3_6_has_the_same_labels_in_an_image_as_by_its_recipe() {
    assert_same_in_an_image("django__django-11133");
}

#[test]
#[ignore = "needs Docker, micromamba, PyPI and the public datasets"]
fn pytest_has_the_same_labels_in_an_image_as_by_its_recipe() {
    assert_same_in_an_image("pytest-dev__pytest-10051");
}

#[test]
#[ignore = "needs root, Docker, micromamba and apt-get"]
fn a_row_of_swe_fficiency_is_compared_and_compiled_again_where_its_patch_needs_that() {
    let (desk, registry) = (Desk::new(), Server::registry());
    let module =
        "import marshal\n\nexec(marshal.load(open('core.bin', 'rb')))\n\n\ndef total(n):\n    return sum(range(n))\n";
    let compile =
        "import marshal\nmarshal.dump(compile(open('core.pyx').read(), 'core', 'exec'), open('core.bin', 'wb'))\n";
    desk.write(&[
        ("image/testbed/tally.py", module),
        ("image/testbed/core.pyx", "def count(n):\n    return len(list(range(n)))\n"),
        ("image/testbed/make.py", compile),
    ]);
    let base = registry.image("sources").make("3.6", &desk.path("image"), &[]);
    let image = registry.image("tally").derive(&base, "cd /testbed; /opt/miniconda3/envs/testbed/bin/python make.py");
    let row = |id: &str, (file, line, old, new): (&str, u32, &str, &str), function: &str, rebuild: &str| {
        let workload = format!(
            "import timeit\nimport tally\n\ndef workload():\n    return tally.{function}(1000000)\n\nprint(timeit.repeat(workload))\n"
        );
        let patch = format!(
            "--- a/{file}\n+++ b/{file}\n@@ -{line},2 +{line},2 @@\n def {function}(n):\n-    return {old}\n+    return {new}  # Faster.\n"
        );
        json!({"instance_id": id, "base_commit": "0", "image_name": image.0, "workload": workload, "patch": patch, "rebuild_cmd": rebuild})
    };
    let compiled = ("core.pyx", 1, "len(list(range(n)))", "20 * len(list(range(n // 20)))");
    write_rows(
        &desk,
        &[
            row(
                "python",
                ("tally.py", 6, "sum(range(n))", "sum(range(n // 20)) and n * (n - 1) // 2"),
                "total",
                "false",
            ),
            row("compiled", compiled, "count", "python make.py"),
            row("unbuilt", compiled, "count", "echo no compiler; exit 3"),
        ],
    );
    desk.ok(&[&BUILD[..], &["--task", "change"]].concat());
    let (items, excluded) = (desk.items("suite"), exclusions(&desk));
    assert!(excluded["unbuilt"].contains("rebuild_cmd fails") && excluded["unbuilt"].contains("no compiler"));
    // A ratio may rightly fail to repeat on a busy machine, but only once it has been measured.
    let unrepeated = excluded.values().filter(|why| why.contains("its time ratio does not")).count();
    assert_eq!(items.len() + unrepeated, 2, "{excluded:#?}");
    for item in items {
        let (ratio, prompt) =
            (item["truth"]["time_ratio"].as_f64().unwrap(), item["messages"][0]["content"].to_string());
        assert!(if item["meta"]["reversed"] == true { ratio > 3.0 } else { ratio < 1.0 / 3.0 }, "{item:#}");
        assert!(
            prompt.contains("n // 20") && !prompt.contains("Faster.") && !prompt.contains("timeit.repeat"),
            "{prompt}"
        );
    }
}
