mod browser;
mod findings;
mod ladder;
mod workloads;

use std::io::Read;

use serde_json::{Value, json};

use super::*;
use crate::score::score;
use crate::score::tests::fixture::{answer, better_where_resolved, build, build_fixes, line, method, truths};
use crate::suite::{Answer, Build, Exclusion, Item, Message, Status};

/// Breaks out of text, an attribute, a title, a comment and a script, if it is ever taken for markup.
const MARKUP: &str =
    r#""'></title></script><!--<script>ran = 1</script><img src="x.png" onerror="ran = 1">{{ 7 * 7 }}"#;

/// Six items, with `MARKUP` in every text that a project, a model or a user supplies.
fn marked_up(suite: &Suite) -> Vec<Item> {
    let mut items = build(suite, &truths(1, 6), 2);
    let template = suite.put_blob("Predict.\n{% for file in files %}{{ file.listing }}{% endfor %}").unwrap();
    for item in &mut items {
        item.prompt.templates = vec![("user".into(), template.clone())];
        item.prompt.files[0].blob = suite.put_blob(&format!("# {}\nif '{MARKUP}': pass\n", item.id)).unwrap();
        item.truth["hot_lines_time"] = json!([{"name": line(0), "value": 2.0}]);
        item.truth["warnings"] = json!([MARKUP]);
        let mutant = json!({"path": MARKUP, "line": 1, "original": MARKUP, "mutated": MARKUP});
        item.meta = json!({"test": MARKUP, "side": "before", "source": MARKUP, "mutant": mutant});
    }
    let mut record = suite.builds().unwrap().remove(0);
    let id = suite.begin_build(&record).unwrap();
    (record.source, record.warnings, record.complete) = (MARKUP.into(), vec![MARKUP.into()], false);
    suite.update_build(id, &record).unwrap();
    suite.add_items(id, &items).unwrap();
    suite.extend_build(id, &record, &[], &[Exclusion::of(MARKUP, (MARKUP, MARKUP.into()))]).unwrap();
    let read =
        json!({"outcome": "error", "exception_type": "<img>", "wall_ms": 1, "hot_lines_time": [line(0), MARKUP]});
    let answers = [
        Answer { reasoning: Some(MARKUP.into()), ..Answer::new(Status::Answered, format!("{MARKUP}\n{read}")) },
        Answer {
            transcript: ["user", "call", MARKUP]
                .map(|role| Message { role: role.into(), content: format!("{role}\n{MARKUP}") })
                .into(),
            ..Answer::new(Status::Answered, MARKUP.into())
        },
        Answer::new(Status::ContextOverflow, MARKUP.into()),
        Answer::new(Status::ProviderError, MARKUP.into()),
    ];
    let stored: Vec<_> =
        items.iter().zip(answers).map(|(item, answer)| (item.prompt_digest.clone(), 0, answer)).collect();
    suite.put_answers(&suite.register_model(MARKUP, &json!({}), "prompt").unwrap(), &stored).unwrap();
    items
}

fn page_of(suite: &Suite, limits: PageLimits) -> Page {
    Page::of(suite, &score(suite).unwrap(), limits, Source::Shown).unwrap()
}

fn unpack(packed: &str) -> Value {
    let mut json = String::new();
    let gzip = BASE64_STANDARD.decode(packed).unwrap();
    flate2::read::GzDecoder::new(&gzip[..]).read_to_string(&mut json).unwrap();
    serde_json::from_str(&json).unwrap()
}

fn unpacked(page: &Page) -> Value {
    unpack(&page.items.chunks[0])
}

#[test]
fn without_source_nothing_that_a_project_or_a_model_wrote_is_in_the_page() {
    let suite = Suite::in_memory().unwrap();
    let mut items = marked_up(&suite);
    items.iter_mut().for_each(|item| item.meta["source"] = json!("pkg"));
    let build = Build { source: "pkg".into(), ..suite.builds().unwrap().remove(0) };
    let id = suite.begin_build(&build).unwrap();
    suite.add_items(id, &items).unwrap();
    suite.extend_build(id, &build, &[], &[Exclusion::of(MARKUP, ("crashes", MARKUP.into()))]).unwrap();
    let mut scores = score(&suite).unwrap();
    scores.models[0].name = "m".into();
    let found = |source| {
        let page = Page::of(&suite, &scores, PageLimits::USUAL, source).unwrap();
        let packs = page.items.chunks.iter().chain([&page.items.index, &page.items.lines]);
        let all: String = packs.map(|packed| unpack(packed).to_string()).chain(page.render()).collect();
        ["onerror", "core.py", "pkg.core", "KeyError", "</b> crashes", "item5"].map(|words| all.contains(words))
    };
    assert_eq!(found(Source::Shown), [true; 6]);
    assert_eq!(found(Source::Hidden), [false, false, false, false, true, true]);
}

#[test]
fn markup_from_outside_is_escaped_and_what_is_incomplete_is_said() {
    let suite = Suite::in_memory().unwrap();
    marked_up(&suite);
    let html = page_of(&suite, PageLimits::USUAL).render().unwrap();
    assert_eq!(["<script", "<img", "<!--"].map(|tag| html.matches(tag).count()), [4, 0, 0]);
    for words in [
        "did not run to its end",
        "1 request to",
        "is scored on 3 of 6 items",
        "that fit every model",
        "2 warnings",
        "<b>6 of 6</b>",
    ] {
        assert!(html.contains(words), "{words}");
    }
}

#[test]
fn every_metric_is_explained_and_models_are_ranked_above_the_baselines() {
    let suite = Suite::in_memory().unwrap();
    let items = build(&suite, &truths(1, 8), 2);
    for (name, text) in [("worse", r#"{"outcome": "passed"}"#), ("better", r#"{"outcome": "failed"}"#)] {
        answer(&suite, name, json!({}), &items.iter().map(|item| (item, Status::Answered, text)).collect::<Vec<_>>());
    }
    let page = page_of(&suite, PageLimits::USUAL);
    let html = page.render().unwrap();
    for metric in &score(&suite).unwrap().tasks[0].metrics {
        assert!(html.contains(&format!("<code>{}</code>", metric.name)), "{}", metric.name);
        assert!(!metric.about.is_empty() && !metric.family.is_empty(), "{}", metric.name);
    }
    let rows = json!(page.tasks[0].boards)[0]["tables"][1]["rows"].take();
    assert_eq!([0, 1, 2].map(|row| &rows[row]["name"]), ["better", "worse", "baseline/constant"]);
    assert_eq!([0, 1, 7].map(|row| &rows[row]["cells"][0]["best"]), [true, false, false]);
    assert_eq!(rows[7]["cells"][0]["value"], "1.00");
}

#[test]
fn an_answer_is_marked_as_it_is_scored_and_plotted_where_it_belongs() {
    let suite = Suite::in_memory().unwrap();
    let truth = json!({
        "test": "t", "outcome": "error", "exception_type": "KeyError", "failure_line": 3, "wall_ms": 1.0,
        "peak_bytes": 50_000, "hot_methods_time": [{"name": method(0), "value": 0.75}, {"name": method(1), "value": 0.25}],
        "hot_methods_alloc": [], "hot_lines_time": [{"name": line(0), "value": 1.0}], "hot_lines_alloc": [],
        "unstable": [], "warnings": [],
    });
    let items = build(&suite, &[serde_json::from_value(truth).unwrap()], 1);
    let text = json!({"outcome": "failed", "exception_type": "OSError", "failure_line": 3, "wall_ms": 0.01,
                      "peak_bytes": 100_000, "hot_methods_time": [method(11), method(2), method(0)]});
    answer(&suite, "m", json!({}), &[(&items[0], Status::Answered, &text.to_string())]);
    let page = page_of(&suite, PageLimits::USUAL);
    let sheet = unpacked(&page)[0]["view"]["predictions"][0].take();
    let words = |cell: &Value| format!("{} {}", cell["text"].as_str().unwrap(), cell["tone"].as_str().unwrap());
    let cells: Vec<_> = sheet["cells"].as_array().unwrap().iter().map(words).collect();
    let expected = "failed good, OSError bad, 3 good, 10 µs bad, 100 kB good, #3 good, – plain, – bad, – plain";
    assert_eq!(cells.join(", "), expected);
    let entries = &sheet["rankings"][0]["entries"];
    assert_eq!([0, 1, 2].map(|n| words(&entries[n]["measured"])), ["did not run bad", "0 µs plain", "750 µs good"]);
    assert_eq!(entries[2]["percent"], 75);
    assert_eq!(unpacked(&page)[0]["view"]["truth"]["rankings"][2]["entries"][0]["code"], "return [");
    let figure = json!(page.tasks[0].plots[0]);
    let tick = |label: &str| &figure["ticks"].as_array().unwrap().iter().find(|tick| tick[1] == label).unwrap()[0];
    let dot = &figure["panels"][0]["dots"][0];
    assert_eq!((&dot["x"], &dot["y"]), (tick("1 ms"), tick("10 µs")));
}

#[test]
fn a_harness_report_gets_a_board_and_the_paper_preset_a_caution() {
    let suite = Suite::in_memory().unwrap();
    better_where_resolved(&suite);
    let page = page_of(&suite, PageLimits::USUAL);
    let rows = json!(page.tasks[0].boards)[1]["tables"][0]["rows"].take();
    let time_errors = [0, 1, 2].map(|row| json!([rows[row]["name"], rows[row]["cells"][2]["value"]]));
    assert_eq!(json!(time_errors), json!([["resolved", "0.00"], ["unresolved", "2.00"], ["difference", "-2.00"]]));
    let html = page.render().unwrap();
    assert!(html.contains("it is better in Time log10 error") && html.contains("not those of the published table"));
}

#[test]
fn an_item_of_a_fix_names_its_instance_and_side_even_when_it_died_at_import() {
    let suite = Suite::in_memory().unwrap();
    let truth = json!({
        "test": "t", "outcome": "error", "exception_type": "ImportError", "hot_methods_time": [],
        "hot_methods_alloc": [], "hot_lines_time": [], "hot_lines_alloc": [], "unstable": [], "warnings": [],
    });
    let mut items = build_fixes(&suite, &[serde_json::from_value(truth).unwrap()]);
    items[0].reference["executed_methods"] = json!([]);
    items[0].meta["disagreement"] = json!("is listed in PASS_TO_PASS");
    suite.add_items(suite.begin_build(&suite.builds().unwrap()[0]).unwrap(), &items).unwrap();
    let text = json!({"outcome": "error", "wall_ms": 1, "hot_methods_time": [method(0)]});
    answer(&suite, "m", json!({}), &[(&items[0], Status::Answered, &text.to_string())]);
    let page = page_of(&suite, PageLimits::USUAL);
    let view = unpacked(&page)[0]["view"].take();
    assert_eq!(view["summary"], "no costs measured · before the fix · o__r-0");
    let facts = json!([["Instance", "o__r-0"], ["Repository", "o/r"], ["Side", "before the fix"], ["Source", "pkg"]]);
    assert_eq!((&view["facts"], &view["change"]), (&facts, &Value::Null));
    assert_eq!(view["warnings"], json!(["This test is listed in PASS_TO_PASS."]));
    let sheet = &view["predictions"][0];
    assert_eq!(sheet["cells"][3], json!({"text": "1 ms", "tone": "plain"}));
    assert_eq!(sheet["rankings"][0]["entries"][0]["measured"], json!({"text": "not measured", "tone": "plain"}));
    assert!(page.tasks[0].plots.is_empty() && page.render().is_ok());
}

#[test]
fn what_a_limit_leaves_out_is_named() {
    let suite = Suite::in_memory().unwrap();
    let items = build(&suite, &truths(1, 6), 2);
    answer(&suite, "m", json!({}), &[(&items[0], Status::Answered, "αβγδεζηθ")]);
    let page = page_of(&suite, PageLimits { items: 4, text_chars: 4, ..PageLimits::USUAL });
    assert!(page.render().unwrap().contains("holds 4 of 6 items"));
    let items = unpacked(&page);
    let response = items[0]["answers"][0]["response"].as_str().unwrap();
    assert!(response.starts_with("αβ\n\n[4 characters are left out") && response.ends_with("\nηθ"), "{response}");
    assert_eq!(items.as_array().unwrap().len(), 4);
    assert_eq!(page_of(&suite, PageLimits { bytes: 1, ..PageLimits::USUAL }).items.listed, 1);
}

#[test]
fn writing_replaces_the_page_and_leaves_nothing_else_even_when_it_fails() {
    let folder = tempfile::tempdir().unwrap();
    let suite = Suite::create(folder.path()).unwrap();
    build(&suite, &truths(1, 2), 2);
    let (scores, path) = (score(&suite).unwrap(), folder.path().join(FILE_NAME));
    std::fs::create_dir(&path).unwrap();
    assert!(write(&suite, &scores, Source::Shown, None).unwrap_err().to_string().starts_with("cannot write"));
    std::fs::remove_dir(&path).unwrap();
    std::fs::write(&path, "old").unwrap();
    let usual = std::fs::metadata(&path).unwrap().permissions();
    assert_eq!(write(&suite, &scores, Source::Shown, None).unwrap(), path);
    assert!(std::fs::read_to_string(&path).unwrap().starts_with("<!doctype html>"));
    assert_eq!(std::fs::metadata(&path).unwrap().permissions(), usual);
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_markup_stays_text_and_nothing_fails_or_is_fetched() {
    let folder = tempfile::tempdir().unwrap();
    let suite = Suite::create(folder.path()).unwrap();
    let items = marked_up(&suite);
    let address = format!("file://{}", write(&suite, &score(&suite).unwrap(), Source::Shown, None).unwrap().display());
    let mut browser = browser::Browser::open(&address);
    let seen =
        browser.evaluate(&format!("({})()", include_str!("tour.js").trim_end().trim_start_matches("export default")));

    assert_eq!(seen["foreign"], 0);
    assert_eq!(seen["title"], MARKUP);
    assert_eq!(seen["tabs"][1], json!(["Outcome", ["Outcome"]]));
    assert_eq!(seen["afterDot"], json!([1, MARKUP]));
    assert_eq!(seen["heat"], json!(["2 ms", "#1", "if", format!("if '{MARKUP}': pass")]));
    assert_eq!(seen["filtered"], json!([[4], [], [0, 1, 2], [1, 2], [0], [1, 2, 0]]));
    assert_eq!(seen["items"].as_array().unwrap().len(), items.len());
    for (item, seen) in items.iter().zip(seen["items"].as_array().unwrap()) {
        let prompt = suite.messages(&item.prompt).unwrap().remove(0).content;
        assert!(prompt.contains(MARKUP));
        let answers = suite.answers(&item.prompt_digest).unwrap();
        let texts = answers.iter().map(|(.., a)| {
            let turns = a.transcript.iter().map(|turn| &turn.content);
            turns.chain(&a.reasoning).chain([&a.response, &prompt]).collect::<Vec<_>>()
        });
        assert_eq!(*seen, json!(texts.collect::<Vec<_>>()));
    }
    assert_eq!(browser.complaints(), [&Value::Null; 0]);
    assert_eq!(browser.requests(), [address]);
}
