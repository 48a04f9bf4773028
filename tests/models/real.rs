//! A real model on a real server. It is tiny and mostly wrong, so only the shape of what it gives is checked.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command};

use base64::Engine;
use serde_json::Value;

use crate::common::{Desk, Output, wait_until};
use crate::{KEY, ask, metric};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/small-model");
const MODELS: [&str; 2] = ["openai-compatible/smol", "openai/smol"];
const MAX_TOKENS: u64 = 24;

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

fn stored_answers(desk: &Desk, suite: &str, model: &str) -> Vec<Value> {
    let db = rusqlite::Connection::open(desk.path(suite).join("suite.sqlite")).unwrap();
    let mut query = db.prepare("SELECT json FROM answers JOIN models ON id = model WHERE name = ?").unwrap();
    let rows = query.query_map([model], |row| row.get::<_, String>(0)).unwrap();
    rows.map(|json| serde_json::from_str(&json.unwrap()).unwrap()).collect()
}

/// The answers that the page's script unpacks and shows.
fn answers_on(page: &str) -> Vec<Value> {
    let packed = page.split_once(r#"id="packed">"#).unwrap().1.split_once('<').unwrap().0;
    let gzip = base64::prelude::BASE64_STANDARD.decode(packed).unwrap();
    let unpacked: Value = serde_json::from_reader(flate2::read::GzDecoder::new(&gzip[..])).unwrap();
    unpacked["items"].as_array().unwrap().iter().flat_map(|item| item["answers"].as_array().unwrap().clone()).collect()
}

/// Builds items whose prompts have more tokens than the server's context.
fn build_long(desk: &Desk, suite: &str) {
    let numbers: Vec<_> = (0..5000).map(|number| number.to_string()).collect();
    let module = format!("def total():\n    numbers = [{}]\n    return sum(numbers) + 1\n", numbers.join(", "));
    let test = "import unittest\nfrom long import total\n\n\
        class Test(unittest.TestCase):\n    def test_total(self):\n        self.assertEqual(total(), 12497501)\n";
    desk.write(&[("project/long.py", &module), ("project/test_long.py", test)]);
    desk.ok(&["build", "project", "--python", "python3", "--runner", "unittest", "--out", suite, "--limit", "2"]);
}

#[test]
#[ignore = "needs micromamba, and downloads llama.cpp and a model"]
fn llama_cpp_answers_real_items_through_both_providers() {
    let desk = Desk::new();
    let items = desk.build_ledger("short", 2).len();
    build_long(&desk, "long");
    let server = Server::start(&desk);
    let url = format!("http://{}/v1", server.address);
    let command = |suite, model| {
        let mut command = ask(&desk, suite, model, &url);
        command.args(["--max-tokens", &MAX_TOKENS.to_string(), "--temperature", "0", "--concurrency", "1"]);
        command
    };

    Output::of(command("short", MODELS[1]).env("OPENAI_API_KEY", "wrong")).assert_refused(1, "refused the key");
    for (suite, model) in ["short", "long"].into_iter().flat_map(|suite| MODELS.map(|model| (suite, model))) {
        let output = Output::of(&mut command(suite, model));
        assert!(output.code == 0 && !output.stderr.contains("warning"), "{}", output.stderr);
    }
    drop(server);

    let (short, long) = (desk.ok(&["score", "short", "--json"]), desk.ok(&["score", "long", "--json"]));
    desk.ok(&["report", "short"]);
    let page = std::fs::read_to_string(desk.path("short/report.html")).unwrap();
    let shown = answers_on(&page);
    for model in MODELS {
        assert!(page.replace("&#x2f;", "/").contains(model));
        assert_eq!(metric(&long, model, "context_overflow_rate").0, 1.0);
        assert_eq!(metric(&short, model, "context_overflow_rate"), (0.0, items));
        assert_eq!(metric(&short, model, "wall_mae").1, items);
        let answers = stored_answers(&desk, "short", model);
        assert_eq!(answers.len(), items);
        for answer in answers {
            let tokens = |field: &str| answer[field].as_u64().unwrap();
            assert!(tokens("input_tokens") > 500 && (1..=MAX_TOKENS).contains(&tokens("output_tokens")), "{answer}");
            assert!(answer["served_by"] == "smol" && answer["response"] != "", "{answer}");
            assert!(shown.iter().any(|on| on["model"] == model && on["response"] == answer["response"]), "{answer}");
        }
    }
}
