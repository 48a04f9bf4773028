//! The scripted server, and what a suite and its page hold.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use base64::Engine;
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::common::Desk;

/// Each provider with each of its protocols, as a model and its options.
pub const WAYS: [(&str, &[&str]); 7] = [
    ("openai/m", &[]),
    ("openai/m", &["--api", "responses"]),
    ("anthropic/m", &[]),
    ("gemini/m", &[]),
    ("openrouter/m", &[]),
    ("ollama/m", &[]),
    ("openai-compatible/m", &[]),
];

pub struct Scripted {
    child: Child,
    lines: RefCell<Lines<BufReader<ChildStdout>>>,
    origin: String,
}

impl Scripted {
    /// See `server.py` for the script.
    pub fn start(script: Value) -> Self {
        Self::start_file("server.py", script)
    }

    pub fn start_file(name: &str, script: Value) -> Self {
        let mut command = Command::new("python3");
        command.args(["-B", &format!("{}/tests/models/{name}", env!("CARGO_MANIFEST_DIR")), &script.to_string()]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let port: u16 = lines.next().unwrap().unwrap().parse().unwrap();
        Self { child, lines: lines.into(), origin: format!("http://127.0.0.1:{port}") }
    }

    /// In the form in which the model's provider writes its address.
    pub fn url(&self, model: &str) -> String {
        format!("{}{}", self.origin, if model.starts_with("open") { "/v1" } else { "" })
    }

    pub fn ask(&self, desk: &Desk, (model, options): (&str, &[&str]), more: &[&str]) -> Command {
        let mut command = super::ask(desk, "suite", model, &self.url(model));
        command.args(options).args(more);
        command
    }

    /// Each has its `path`, `key` and `fault`, and its `body` as text.
    pub fn requests(&self) -> Vec<Value> {
        writeln!(self.child.stdin.as_ref().unwrap()).unwrap();
        serde_json::from_str(&self.lines.borrow_mut().next().unwrap().unwrap()).unwrap()
    }

    pub fn last_body(&self) -> String {
        self.requests().last().unwrap()["body"].as_str().unwrap().to_owned()
    }
}

impl Drop for Scripted {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

pub fn database(desk: &Desk, suite: &str) -> Connection {
    let db = Connection::open(desk.path(suite).join("suite.sqlite")).unwrap();
    db.busy_timeout(std::time::Duration::from_secs(60)).unwrap();
    db
}

/// The answers of the model that was asked last, with their prompts' digests, in the order of the items.
pub fn stored(desk: &Desk, suite: &str) -> Vec<(String, Value)> {
    let db = database(desk, suite);
    let query = "SELECT prompt_digest, answers.json FROM items JOIN answers USING (prompt_digest)
                 WHERE model = (SELECT max(id) FROM models WHERE name NOT LIKE 'baseline/%') ORDER BY items.rowid";
    let mut query = db.prepare(query).unwrap();
    let rows = query.query_map([], |row| Ok((row.get(0)?, serde_json::from_str(&row.get::<_, String>(1)?).unwrap())));
    rows.unwrap().map(Result::unwrap).collect()
}

/// So that the same model is asked again.
pub fn forget_answers(desk: &Desk, suite: &str) {
    database(desk, suite).execute_batch("DELETE FROM answers; DELETE FROM models").unwrap();
}

/// Writes the report, and gives it with the data that its script unpacks and shows.
pub fn page(desk: &Desk, suite: &str) -> (String, Value) {
    desk.ok(&["report", suite]);
    let page = std::fs::read_to_string(desk.path(suite).join("report.html")).unwrap();
    let unpack = |id: &str| -> Option<Value> {
        let packed = page.split_once(&format!(r#"gzip" id="{id}">"#))?.1.split_once('<').unwrap().0;
        let gzip = base64::prelude::BASE64_STANDARD.decode(packed).unwrap();
        Some(serde_json::from_reader(flate2::read::GzDecoder::new(&gzip[..])).unwrap())
    };
    let chunks = (0..).map_while(|number| unpack(&format!("chunk-{number}")));
    let items: Value = chunks.flat_map(|chunk| chunk.as_array().unwrap().clone()).collect();
    let unpacked = json!({"index": unpack("index").unwrap(), "lines": unpack("lines").unwrap(), "items": items});
    (page.replace("&#x2f;", "/"), unpacked)
}
