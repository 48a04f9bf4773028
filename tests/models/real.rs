//! A real model on a real server. It is tiny and mostly wrong, so only the shape of what it gives is checked.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command};

use super::rig::{database, forget_answers, page, stored};
use super::{KEY, ask, metric};
use crate::common::{Desk, Output, wait_until};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/small-model");
const ROUTES: [(&str, &str); 4] = [
    ("openai-compatible/smol", "chat"),
    ("openai/smol", "chat"),
    ("openai/smol", "responses"),
    ("anthropic/smol", "messages"),
];
const MAX_TOKENS: u64 = 16;

struct Server {
    child: Child,
    address: SocketAddr,
}

impl Server {
    fn start(desk: &Desk) -> Self {
        assert!(Command::new(SCRIPT).arg("--fetch").status().unwrap().success());
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let path = desk.path("server.log");
        let log = std::fs::File::create(&path).unwrap();
        let child = Command::new(SCRIPT).arg(address.port().to_string()).env("LLAMA_API_KEY", KEY).stderr(log).spawn();
        let mut server = Self { child: child.unwrap(), address };
        wait_until("the model has loaded", || {
            assert!(server.child.try_wait().unwrap().is_none(), "{}", std::fs::read_to_string(&path).unwrap());
            server.is_healthy().unwrap_or(false)
        });
        server
    }

    fn is_healthy(&self) -> std::io::Result<bool> {
        let mut stream = TcpStream::connect(self.address)?;
        stream.write_all(b"GET /health HTTP/1.0\r\n\r\n")?;
        let mut start = [0; 12];
        stream.read_exact(&mut start)?;
        Ok(start.ends_with(b" 200"))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Builds items whose prompts have more tokens than the server's context.
fn build_long(desk: &Desk, suite: &str) {
    let numbers: Vec<_> = (0..5000).map(|number| number.to_string()).collect();
    let module = format!("def total():\n    numbers = [{}]\n    return sum(numbers) + 1\n", numbers.join(", "));
    let test = "import unittest\nfrom long import total\n\n\
        class Test(unittest.TestCase):\n    def test_total(self):\n        self.assertEqual(total(), 12497501)\n";
    desk.write(&[("project/long.py", &module), ("project/test_long.py", test)]);
    desk.ok(&[
        "build", "project", "--python", "python3", "--runner", "unittest", "--kind", "test", "--out", suite, "--limit",
        "2",
    ]);
}

#[test]
#[ignore = "needs micromamba, and downloads llama.cpp and a model"]
fn llama_cpp_answers_real_items_through_its_three_protocols_streamed_and_not() {
    let desk = Desk::new();
    desk.build_ledger("short", 2);
    build_long(&desk, "long");
    // The server reads a prompt slowly, and remembers only the last.
    for suite in ["short", "long"] {
        database(&desk, suite).execute("DELETE FROM items WHERE rowid > (SELECT min(rowid) FROM items)", []).unwrap();
    }
    let server = Server::start(&desk);
    let url = format!("http://{}/v1", server.address);
    let run = |suite, (model, api), more: &[&str]| {
        forget_answers(&desk, suite);
        let mut command = ask(&desk, suite, model, &url);
        command.args([
            "--api",
            api,
            "--max-tokens",
            &MAX_TOKENS.to_string(),
            "--temperature",
            "0",
            "--concurrency",
            "1",
        ]);
        let output = Output::of(command.args(more));
        // So few tokens hold no answer, and the warning about that is right.
        let is_unexpected = |line: &str| line.contains("warning") && !line.contains("no answer that can be read");
        assert!(output.code == 0 && !output.stderr.lines().any(is_unexpected), "{api} {more:?} {}", output.stderr);
        stored(&desk, suite).into_iter().map(|(_, answer)| answer).collect::<Vec<_>>()
    };

    Output::of(ask(&desk, "short", "openai/smol", &url).env("OPENAI_API_KEY", "wrong"))
        .assert_refused(1, "refused the key");
    let mut prompt_tokens = HashSet::new();
    for (way, stream) in ROUTES.into_iter().flat_map(|way| [(way, &[][..]), (way, &["--no-stream"])]) {
        assert!(run("long", way, stream).iter().map(|answer| &answer["status"]).eq(["context_overflow"]), "{way:?}");
        let answers = run("short", way, stream);
        assert_eq!(answers.len(), 1);
        for answer in &answers {
            let output = answer["output_tokens"].as_u64().unwrap();
            assert!((1..=MAX_TOKENS).contains(&output) && answer["served_by"] == "smol" && answer["response"] != "");
            assert_eq!(answer["status"] == "truncated", output == MAX_TOKENS, "{way:?} {answer}");
        }
        prompt_tokens.insert(answers.iter().map(|answer| answer["input_tokens"].as_u64().unwrap()).collect::<Vec<_>>());
    }
    // However each protocol splits them between the cache and the rest.
    assert!(
        prompt_tokens.len() == 1 && prompt_tokens.iter().flatten().all(|&tokens| tokens > 500),
        "{prompt_tokens:?}"
    );

    let answers = run("short", ROUTES[0], &["--schema"]);
    drop(server);
    let (scores, (_, shown)) = (desk.ok(&["score", "short", "--json"]), page(&desk, "short"));
    assert_eq!(metric(&scores, ROUTES[0].0, "unreadable_rate").1, 1);
    for (index, answer) in answers.iter().enumerate() {
        let response: String = answer["response"].as_str().unwrap().split_whitespace().collect();
        assert!(response.starts_with(r#"{"reasoning":""#), "{answer}");
        assert_eq!(shown["items"][index]["answers"][0]["response"], answer["response"]);
    }
}

#[test]
#[ignore = "needs micromamba, and downloads llama.cpp and a model"]
fn llama_cpp_goes_through_the_five_tasks_on_programs() {
    let desk = Desk::new();
    let program = r#"{"id": "inc", "code": "def inc(n):\n    'Adds one to n.'\n    return n + 1", "input": "inc(2)"}"#;
    desk.write(&[("programs.jsonl", program)]);
    let tasks = ["output", "input", "spec", "simplify", "repair"];
    let flags = tasks.into_iter().flat_map(|task| ["--task", task]);
    desk.ok(&Vec::from_iter(["build", "programs.jsonl", "--out", "suite"].into_iter().chain(flags)));
    let server = Server::start(&desk);
    let mut command = ask(&desk, "suite", ROUTES[0].0, &format!("http://{}/v1", server.address));
    let output = Output::of(command.args(["--max-tokens", "48", "--temperature", "0", "--concurrency", "1"]));
    assert_eq!(output.code, 0, "{}", output.stderr);
    drop(server);
    let scores = desk.ok(&["score", "suite", "--json"]).json_lines().remove(0);
    let rows = scores["rows"].as_array().unwrap().iter();
    let own = rows.filter(|row| row["model"] == ROUTES[0].0 && row["metric"] == "reward" && row["slice"].is_null());
    let graded: HashSet<_> =
        own.filter(|row| row["value"].is_number()).filter_map(|row| row["task"].as_str()).collect();
    assert_eq!(graded, HashSet::from(tasks));
}
