//! `foretrace trajectories`

use serde_json::{Value, json};

use super::json_lines;
use crate::common::Desk;

const TRACING: &str = "Let me trace through the loop";

fn desk() -> Desk {
    let desk = Desk::new();
    let step = |thought| json!({"thought": thought, "action": "ls", "observation": TRACING});
    let swe_agent = json!({"trajectory": [step(TRACING), step("I open it.")], "info": {}});
    let said = |role, text| json!({"role": role, "content": [{"type": "text", "text": text}]});
    let chat =
        json!({"instance_id": "b", "resolved": false, "messages": [said("user", TRACING), said("assistant", "Done.")]});
    desk.write(&[("a.traj", &format!("\u{feff}{swe_agent:#}")), ("chat.jsonl", &json_lines([chat]))]);
    desk.write(&[("report.json", r#"{"a": {"resolved": true}}"#)]);
    desk
}

fn study(desk: &Desk, more: &[&str]) -> Value {
    desk.ok(&[&["trajectories", "a.traj", "chat.jsonl", "--resolved", "report.json", "--json"], more].concat())
        .json_lines()
        .remove(0)
}

#[test]
fn only_the_agents_own_words_count_and_are_set_against_success() {
    let desk = desk();
    let study = study(&desk, &[]);
    assert_eq!([&study["steps"], &study["simulating_steps"]], [3, 1]);
    assert_eq!([&study["resolved"]["share"]["value"], &study["unresolved"]["share"]["value"]], [0.5, 0.0]);
    assert_eq!(study["trajectories"][0]["passages"], json!([{"step": 1, "text": TRACING}]));
    assert!(desk.ok(&["trajectories", "a.traj"]).stdout.contains("simulated in 1 of 2 steps: 50.0%"));
    desk.run(&["trajectories", "report.json"]).assert_refused(2, "has no `trajectory`");
}

#[test]
fn a_model_labels_each_step_once_and_what_it_does_not_label_is_left_out() {
    let desk = desk();
    let script = "echo >> asked; case $(cat) in *'I open'*) echo '{\"simulates\": true, \"passage\": \"open\"}';; \
        *Done.*) echo '{\"simulates\": false}';; *) echo no idea;; esac";
    let script = script.replace("asked", desk.path("asked").to_str().unwrap());
    desk.write(&[("foretrace.toml", &format!("[models.\"cmd/label\"]\ncommand = {}", json!(["sh", "-c", script])))]);
    for _ in 0..2 {
        let study = study(&desk, &["--model", "cmd/label"]);
        assert_eq!([&study["simulating_steps"], &study["unlabelled_steps"]], [1, 1]);
        assert!(study["share"]["value"] == 0.5 && study["labels"].as_str().unwrap().starts_with("model-labelled"));
    }
    assert_eq!(std::fs::read_to_string(desk.path("asked")).unwrap(), "\n\n\n");
}

#[test]
fn the_logs_of_each_provider_are_read_turn_by_turn() {
    let desk = desk();
    let part = |id, part| json!({"type": "assistant", "message": {"id": id, "role": "assistant", "content": [part]}});
    let result = json!({"role": "user", "content": TRACING});
    let done = json!({"type": "message", "role": "ASSISTANT", "content": "Done."});
    let logs = [
        json!([{"role": "model", "parts": [{"text": TRACING}]}, result, done]),
        json!([result, {"type": "reasoning", "summary": [{"text": TRACING}]}, {"type": "function_call"},
            {"type": "function_call_output"}, {"type": "reasoning", "summary": []}, done]),
        json!([part("a", json!({"thinking": TRACING})), part("a", json!({})), result, part("a", json!({})), done]),
    ];
    for log in logs {
        desk.write(&[("log.json", &log.to_string())]);
        let study = desk.ok(&["trajectories", "log.json", "--json"]).json_lines().remove(0);
        assert_eq!([&study["steps"], &study["simulating_steps"]], [2, 1], "{log}");
    }
}

#[test]
fn logs_without_words_and_reports_of_other_instances_give_no_silent_figures() {
    let desk = desk();
    desk.write(&[("odd.json", r#"[{"role": "assistant", "body": "Hello"}]"#), ("wins.json", r#"{"resolved": ["z"]}"#)]);
    desk.run(&["trajectories", "odd.json"]).assert_refused(2, "no step has any words");
    desk.run(&["trajectories", "chat.jsonl", "--resolved", "report.json"]).assert_refused(2, "names none");
    let said = desk.ok(&["trajectories", "a.traj", "odd.json", "--resolved", "wins.json"]).stderr;
    assert!(said.contains("in 1 of the 2 trajectories") && said.contains("count as unresolved"), "{said}");
}
