//! Small suites of generated items.

use rand::Rng;
use rand::seq::SliceRandom;
use serde_json::{Value, json};

use crate::digest::{Digest, seeded};
use crate::record::{Hot, Labels, Outcome};
use crate::suite::{Answer, Build, Excerpt, Item, Machine, Prompt, Status, Suite};
use crate::task::resources::shapes::{Meta, Reference, Side, Truth, WORKLOAD, WorkloadMeta};

/// The functions of `src/pkg/core.py`. The body of each is a statement of two lines.
pub const FUNCTIONS: u32 = 12;
/// The functions from this one on never run.
const RAN: u32 = 9;
const TEST: &str = "tests/test_core.py::test_it";

pub fn method(function: u32) -> String {
    format!("pkg.core.f{function}")
}

pub fn line(function: u32) -> String {
    format!("src/pkg/core.py:{}", 3 * function + 2)
}

/// Labels with ties, values below the floors, and tables of every length from none.
pub fn labels(random: &mut impl Rng) -> Labels {
    let mut table = |name: fn(u32) -> String| {
        let mut ran: Vec<u32> = (0..RAN).collect();
        ran.shuffle(random);
        ran.truncate(random.random_range(0..=ran.len()));
        let mut table: Vec<Hot> =
            ran.into_iter().map(|f| Hot { name: name(f), value: random.random_range(1..8).into() }).collect();
        table.sort_by(|a, b| b.value.total_cmp(&a.value));
        table
    };
    let [hot_methods_time, hot_methods_alloc, hot_lines_time, hot_lines_alloc] =
        [method, method, line, line].map(&mut table);
    let (outcome, exception) = match random.random_range(0..4) {
        0 => (Outcome::Failed, Some("AssertionError")),
        1 => (Outcome::Error, Some("KeyError")),
        _ => (Outcome::Passed, None),
    };
    Labels {
        test: TEST.into(),
        outcome,
        exception_type: exception.map(String::from),
        failure_line: exception.map(|_| random.random_range(3..5)),
        wall_ms: Some(0.002 * 3f64.powi(random.random_range(0..10))),
        wall_spread_ms: None,
        peak_bytes: Some(1000 * 3u64.pow(random.random_range(0..10))),
        resident_rise_bytes: None,
        hot_methods_time,
        hot_methods_alloc,
        hot_lines_time,
        hot_lines_alloc,
        unstable: Vec::new(),
        warnings: Vec::new(),
    }
}

pub fn truths(seed: u64, count: usize) -> Vec<Labels> {
    let mut random = seeded(seed, &["truths"]);
    (0..count).map(|_| labels(&mut random)).collect()
}

/// Replaces the suite's items with one for each truth, in groups of `group_size`. The nth always has the same prompt.
pub fn build(suite: &Suite, truths: &[Labels], group_size: usize) -> Vec<Item> {
    let core: String = (0..FUNCTIONS).map(|f| format!("def f{f}():\n    return [\n        {f}]\n")).collect();
    let test = "from pkg.core import f0\ndef test_it():\n    f0()\n    assert (\n        f0())\n";
    let files = [("src/pkg/core.py", "pkg.core", &*core), ("tests/test_core.py", "tests.test_core", test)];
    let files = files.map(|(path, module, text)| Excerpt {
        path: path.into(),
        module: module.into(),
        blob: suite.put_blob(text).unwrap(),
        shown: vec![(1, text.lines().count() as u32)],
    });
    let values = [("test".into(), TEST.into())].into_iter().collect();
    let prompt = Prompt { templates: Vec::new(), values, files: files.into(), tree: None };
    let item = |(n, truth): (usize, &Labels)| Item {
        id: format!("item{n}"),
        task: "resources".into(),
        kind: "resources".into(),
        group: format!("group{}", n / group_size),
        prompt: prompt.clone(),
        prompt_digest: Digest::of(n.to_string()),
        truth: json!(truth),
        meta: json!(Meta::new(&truth.test, Side::After, "pkg")),
        reference: json!(Reference {
            rerun: Labels { wall_ms: truth.wall_ms.map(|ms| ms * 10.0), ..truth.clone() },
            executed_methods: (0..RAN).map(method).collect(),
            executed_lines: (0..RAN).map(line).collect(),
        }),
    };
    let items: Vec<Item> = truths.iter().enumerate().map(item).collect();
    let build = Build {
        source: "pkg".into(),
        task: "resources".into(),
        seed: 0,
        python: "3.12".into(),
        runner: "pytest".into(),
        machine: Some(Machine { processor: "any".into(), loop_ns: 30.0 }),
        foretrace_version: "0".into(),
        complete: true,
        preset: None,
        license: None,
        listed_as: None,
        shard: None,
        warnings: Vec::new(),
    };
    suite.add_items(suite.begin_build(&build).unwrap(), &items).unwrap();
    items
}

/// Stores the items again, after a change.
pub fn replace(suite: &Suite, items: &[Item]) {
    suite.add_items(suite.begin_build(&suite.builds().unwrap()[0]).unwrap(), items).unwrap();
}

/// Labels without an empty table, whose times are spread from 10 ms to 10 s.
pub fn workloads(seed: u64, count: usize) -> Vec<Labels> {
    let mut random = seeded(seed, &["workloads"]);
    let all = std::iter::repeat_with(|| Labels {
        wall_ms: Some(10f64.powf(random.random_range(1.0..4.0))),
        ..labels(&mut random)
    });
    all.filter(|labels| Truth::of_test(labels).tables().iter().all(|table| table.len() > 1)).take(count).collect()
}

/// The tests and then the workloads, each a group. Every fourth workload is by the model `m`, and the second
/// measurement of a workload's time is up to 5% off.
pub fn build_mixed(suite: &Suite, tests: &[Labels], workloads: &[Labels]) -> Vec<Item> {
    let mut items = build(suite, &[tests, workloads].concat(), 1);
    let mut random = seeded(0, &["noise"]);
    for (n, (item, truth)) in items[tests.len()..].iter_mut().zip(workloads).enumerate() {
        let (origin, from, writer) = if n % 4 == 3 { ("model", "m", Some("m".into())) } else { ("grown", TEST, None) };
        let workload = WorkloadMeta {
            iterations: None,
            name: format!("workload {n}"),
            origin: origin.into(),
            from: from.into(),
            writer,
        };
        item.kind = WORKLOAD.into();
        item.truth = json!(Truth::of_workload(truth));
        item.meta = json!(Meta::of_workload(TEST, "pkg", workload));
        item.reference["rerun"]["wall_ms"] = json!(truth.wall_ms.map(|ms| ms * random.random_range(0.95..1.05)));
    }
    replace(suite, &items);
    items
}

/// `runtime` items, each a group: one without a rung, and then eight on each of these.
pub fn build_ladder(suite: &Suite, rungs: std::ops::RangeInclusive<usize>) -> Vec<Item> {
    let rungs = Vec::from_iter([None].into_iter().chain(rungs.flat_map(|rung| [Some(rung); 8])));
    let mut items = build(suite, &truths(1, rungs.len()), 1);
    for (n, (item, rung)) in items.iter_mut().zip(rungs).enumerate() {
        (item.task, item.kind) = ("runtime".into(), "returns".into());
        (item.truth, item.reference) = (json!({"answer": n.to_string()}), json!({}));
        item.meta = json!({
            "kind": "returns", "tests": [TEST], "function": method(0), "path": "src/pkg/core.py", "lines": [1, 3],
            "source": "pkg", "difficulty": "easy", "steps": 1, "distance": 1, "rung": rung,
        });
    }
    replace(suite, &items);
    items
}

/// Answers those items rightly up to a rung, and spends 100 tokens times the square of each item's rung.
pub fn climb(suite: &Suite, name: &str, items: &[Item], highest: usize) {
    let answers = items.iter().map(|item| {
        let rung = item.meta["rung"].as_u64().unwrap_or(1);
        let response = if rung <= highest as u64 { item.truth.to_string() } else { r#"{"answer": "-1"}"#.into() };
        let answer = Answer { output_tokens: Some(100 * rung * rung), ..Answer::new(Status::Answered, response) };
        (item.prompt_digest.clone(), 0, answer)
    });
    suite.put_answers(&suite.register_model(name, &json!({}), "prompt").unwrap(), &Vec::from_iter(answers)).unwrap();
}

/// Stores the answers in order. The nth to an item is its nth sample.
pub fn answer(suite: &Suite, name: &str, settings: Value, answers: &[(&Item, Status, &str)]) {
    let stored = answers.iter().enumerate().map(|(n, (item, status, response))| {
        let sample = answers[..n].iter().filter(|(other, ..)| other.id == item.id).count() as u32;
        (item.prompt_digest.clone(), sample, Answer::new(*status, (*response).into()))
    });
    suite.put_answers(&suite.register_model(name, &settings, "prompt").unwrap(), &stored.collect::<Vec<_>>()).unwrap();
}

/// A suite of the paper preset whose nth group is the instance `o__r-n`, with its sides before and after the fix.
pub fn build_fixes(suite: &Suite, truths: &[Labels]) -> Vec<Item> {
    let mut items = build(suite, truths, 2);
    for (n, item) in items.iter_mut().enumerate() {
        item.meta["instance_id"] = json!(format!("o__r-{}", n / 2));
        item.meta["repo"] = json!("o/r");
        item.meta["side"] = json!([Side::Before, Side::After][n % 2]);
    }
    let build = Build { preset: Some("paper".into()), ..suite.builds().unwrap().remove(0) };
    suite.add_items(suite.begin_build(&build).unwrap(), &items).unwrap();
    items
}

/// Twelve instances. The model `m` resolved six and is right about their times, failed on five and is a hundred times
/// off there, and has no verdict on the last.
pub fn better_where_resolved(suite: &Suite) {
    let timed = |(truth, n)| Labels { wall_ms: Some(f64::from(n)), ..truth };
    let truths: Vec<_> = truths(1, 24).into_iter().zip(1..).map(timed).collect();
    let items = build_fixes(suite, &truths);
    let texts: Vec<_> = (1..=24).map(|n| json!({"wall_ms": if n <= 12 { n } else { 100 * n }}).to_string()).collect();
    let answers: Vec<_> = items.iter().zip(&texts).map(|(item, text)| (item, Status::Answered, &**text)).collect();
    answer(suite, "m", json!({}), &answers);
    suite.put_resolved("m", &(0..11).map(|n| (format!("o__r-{n}"), n < 6)).collect()).unwrap();
}
