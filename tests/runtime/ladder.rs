//! Rungs, late calls, grown inputs, estimates and the values of objects.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::build::{build, import, prompt, value};
use crate::common::{Desk, Output, pythons};

const MILL: &str = "def tally(numbers):
    odd = 0
    for number in numbers:
        if number % 2:
            odd += number
    return odd
def sort(numbers):
    for end in range(1, len(numbers)):
        while end and numbers[end - 1] > numbers[end]:
            swap(numbers, end)
            end -= 1
    return numbers[len(numbers) // 2]
def swap(numbers, at):
    numbers[at - 1], numbers[at] = numbers[at], numbers[at - 1]
    return numbers[at] * 1000 + at
def pairs(numbers):
    found = 0
    for at, first in enumerate(numbers):
        for second in numbers[at:at + 40]:
            if first > second:
                found += 1
    return found
def triangle(size):
    count = 0
    for row in range(size):
        for column in range(row):
            if column % 7 == 3:
                count += 1
    return count
def churn(steps):
    state = 1
    for _ in range(steps):
        state = (state * state + 12345) % 1000003
    return state
def pack(numbers):
    boxes, room = 0, 0
    for number in numbers:
        if number > room:
            boxes, room = boxes + 1, 1000
        room -= number
    return boxes
def apply(function, numbers):
    return function(numbers)
def distinct(numbers):
    seen = set()
    add = seen.add
    for number in numbers:
        if number not in seen:
            add(number)
    return sum(seen)
def merge(left, right):
    at = 0
    for number in left:
        while at < len(right) and right[at] < number:
            at += 1
    return at
";

/// Builds from `MILL`, with a file for each of these tests.
fn mill(desk: &Desk, tests: &[&str], more: &[&str]) -> Vec<Value> {
    desk.write(&[("p/mill.py", MILL)]);
    for (number, body) in tests.iter().enumerate() {
        let test = format!("import random, unittest, mill\nclass T(unittest.TestCase):\n    def test(self): {body}\n");
        desk.write(&[(&format!("p/test_{number}.py"), &test)]);
    }
    build(desk, "p", "suite", more)
}

fn irregular(count: usize) -> Vec<u64> {
    let hashes = (0..count).map(|at| Sha256::digest(at.to_string()));
    hashes.map(|hash| u64::from(u16::from_le_bytes([hash[0], hash[1]])) % 1000).collect()
}

fn rung(item: &Value) -> u64 {
    item["meta"]["rung"].as_u64().unwrap()
}

/// The rung of the one item about each test as it is written.
fn rungs(items: &[Value]) -> Vec<u64> {
    let own = items.iter().filter(|item| item["meta"]["grown"].is_null());
    BTreeMap::from_iter(own.map(|item| (item["meta"]["tests"].to_string(), rung(item)))).into_values().collect()
}

#[test]
fn a_rung_follows_from_irregular_work_and_not_from_length() {
    let tally = |count| format!("mill.tally(iter({:?}))", irregular(count));
    let pack = tally(1000).replace("tally", "pack");
    let tests = ["mill.tally(range(20001))", "mill.triangle(100)", &tally(20), &tally(1000), &pack, "mill.churn(2000)"];
    let items = mill(&Desk::new(), &tests, &["--kind", "returns"]);
    // The same numbers are only sorted into two classes and added up, or each meets the room that the others have left.
    let found = rungs(&items);
    assert!(found[0] <= 2 && found[1] <= 4 && found[2..] == [2, 4, 6, 6], "{found:?}");
    for item in &items {
        let difficulty = ["easy", "medium", "hard", "hard"][(rung(item) as usize - 1) / 2];
        assert_eq!(item["meta"]["difficulty"], difficulty);
    }
}

#[test]
fn state_counts_as_state_when_its_method_is_called_under_another_name() {
    let items = mill(&Desk::new(), &[&format!("mill.distinct(iter({:?}))", irregular(2000))], &["--kind", "returns"]);
    assert_eq!(rungs(&items), [5]);
}

#[test]
fn inputs_that_give_work_only_in_order_are_grown_in_order() {
    let items = mill(&Desk::new(), &["mill.merge([1, 3, 5], [2, 4, 6])"], &["--kind", "lines-run", "--rung", "6.."]);
    let text = items[0]["meta"]["grown"]["text"].as_str().unwrap();
    let lists: [Vec<u64>; 2] = serde_json::from_str(&format!("[{}]", text.split(['(', ')']).nth(3).unwrap())).unwrap();
    assert!(lists.iter().all(|list| list.len() > 1000 && list.is_sorted()));
    let passed = lists[1].iter().filter(|number| *number < lists[0].last().unwrap()).count();
    assert_eq!(items[0]["truth"]["answer"], 3 + 2 * lists[0].len() + 2 * passed);
}

#[test]
fn a_grown_input_fits_into_the_context_and_rungs_out_of_reach_are_named_as_the_cause() {
    let (desk, test) = (Desk::new(), ["mill.pack([300, 900, 500])"]);
    let items = mill(&desk, &test, &["--kind", "returns", "--rung", "5..", "--context-chars", "40000"]);
    assert!((18_000..20_100).contains(&items[0]["meta"]["grown"]["text"].as_str().unwrap().len()));
    let build = "build p --python python3 --task runtime --rung 8 --context-chars 4000 --out other";
    desk.run(&Vec::from_iter(build.split(' '))).assert_refused(1, "on the rungs of --rung");
}

#[test]
fn a_total_takes_in_the_steps_and_the_work_of_the_callees() {
    let numbers = irregular(1000);
    let [tally, pack] = ["tally", "pack"].map(|name| format!("mill.apply(mill.{name}, iter({numbers:?}))"));
    let items = mill(&Desk::new(), &[&tally, &pack], &["--kind", "total-lines"]);
    assert_eq!(rungs(&items), [4, 5]);
    let odd = numbers.iter().filter(|number| *number % 2 == 1).count();
    let tallied = items.iter().find(|item| rung(item) == 4).unwrap();
    assert_eq!(tallied["truth"]["answer"], 1 + 1 + 1001 + 1000 + odd + 1);
}

#[test]
fn late_calls_and_built_up_state_are_asked_about_and_their_answers_are_true() {
    let (desk, mut numbers) = (Desk::new(), irregular(300));
    let tests = [format!("mill.sort({numbers:?})"), format!("mill.tally({:?})", irregular(3000))];
    let kinds = ["--kind", "returns", "--kind", "value", "--rung", "4.."];
    let items = mill(&desk, &[&tests[0], &tests[1]], &kinds);
    let mut swaps = Vec::new();
    for mut at in 1..numbers.len() {
        while at > 0 && numbers[at - 1] > numbers[at] {
            numbers.swap(at - 1, at);
            swaps.push(numbers[at] * 1000 + at as u64);
            at -= 1;
        }
    }
    let (mut late_calls, mut late_visits) = (0, 0);
    for item in items.iter().filter(|item| item["meta"]["grown"].is_null()) {
        let (meta, answer) = (&item["meta"], item["truth"]["answer"].as_str().unwrap());
        assert!(rung(item) >= 4);
        if meta["function"] == "mill.swap" && item["kind"] == "returns" {
            let call = meta["call"].as_u64().unwrap() as usize;
            assert_eq!(answer, swaps[call - 1].to_string());
            late_calls += usize::from(call > 1000);
        }
        if meta["var"] == "odd" && meta["line"] == 4 {
            let visit = meta["visit"].as_u64().unwrap() as usize;
            assert_eq!(answer, irregular(3000)[..visit - 1].iter().filter(|n| *n % 2 == 1).sum::<u64>().to_string());
        }
        late_visits += usize::from(meta["visit"].as_u64() > Some(200));
    }
    assert!(late_calls > 0 && late_visits > 0, "{late_calls} {late_visits}");
    desk.run(&["build", "p", "--out", "other", "--rung", "2"]).assert_refused(2, "--task runtime");
}

#[test]
fn small_tests_are_grown_to_the_upper_rungs_with_their_inputs_in_the_prompt_and_a_limit_is_spread_over_the_rungs() {
    let desk = Desk::new();
    let tests = [
        "self.assertEqual(mill.pairs([3, 1, 9, 4, 7]), 3)",
        "mill.pairs([2, 1, 7, 3, 9, 4, 4, 8])",
        "mill.tally([5, 8, 1])",
    ];
    let items = mill(&desk, &tests, &["--limit", "18"]);
    let mut counts = BTreeMap::<u64, usize>::new();
    items.iter().for_each(|item| *counts.entry(rung(item)).or_default() += 1);
    assert!(items.len() == 18 && counts.len() >= 5 && counts.values().all(|count| *count <= 6), "{counts:?}");
    assert!(counts[&7] >= 2 * counts[&1], "{counts:?}");
    for item in items.iter().filter(|item| rung(item) >= 5) {
        let text = item["meta"]["grown"]["text"].as_str().unwrap();
        assert!(prompt(item).contains(text) && text.matches(", ").count() > 30 && !text.contains("assert"), "{text}");
    }
    let scores = &desk.ok(&["score", "suite", "--json"]).json_lines()[0];
    assert_eq!(value(scores, "baseline/oracle", "accuracy", Some("rung:5")), 1.0);
}

#[test]
fn work_that_turns_on_a_seeded_generator_or_a_hash_is_estimated_and_graded_by_ratio() {
    let desk = Desk::new();
    let tests = [
        "mill.sort(random.Random(5).sample(range(999), 200))",
        "mill.tally(hash((n, 7)) >> 9 for n in range(2000))",
        "mill.sort(random.sample(range(999), 200))",
    ];
    let items = mill(&desk, &tests, &[]);
    let about =
        |file: &str| Vec::from_iter(items.iter().filter(|item| item["meta"]["tests"].to_string().contains(file)));
    assert!(about("test_0").len() >= 3 && !about("test_1").is_empty() && about("test_2").is_empty());
    assert!(items.iter().all(|item| item["meta"]["estimate"] == true && prompt(item).contains("\"interval\"")));
    let doubled = |item: &Value| {
        let truth = item["truth"]["answer"].as_f64().unwrap();
        (item["id"].clone(), json!({"answer": truth * 2.0, "interval": [truth / 2.0, truth * 5.0]}).to_string())
    };
    import(&desk, "suite", "m", items.iter().map(doubled));
    let scores = &desk.ok(&["score", "suite", "--json"]).json_lines()[0];
    let rounded = |model, metric| (value(scores, model, metric, None).as_f64().unwrap() * 100.0).round();
    let metrics = ["estimate", "estimate_error", "estimate_coverage", "estimate_interval"];
    assert_eq!(metrics.map(|metric| rounded("m", metric)), [12.0, 30.0, 100.0, 100.0]);
    assert_eq!(metrics.map(|metric| rounded("baseline/oracle", metric)), [100.0, 0.0, 100.0, 0.0]);
    assert!(desk.run(&["export", "suite", "--format", "sft"]).stderr.contains("they are estimates"));
    desk.ok(&["report", "suite"]);
}

#[test]
fn a_workload_of_the_users_is_asked_about_exactly_unless_it_draws() {
    let desk = Desk::new();
    let script = format!(
        "import mill, random\ndef workload_written():\n    mill.sort({:?})\n\
         def workload_drawn():\n    mill.sort(random.Random(1).sample(range(999), 99))\n",
        irregular(60)
    );
    let items = mill(desk.write(&[("loads.py", &script)]), &[], &["--workload", "loads.py", "--kind", "call-count"]);
    let inversions =
        |all: Vec<u64>| (0..60).map(|at| all[..at].iter().filter(|it| **it > all[at]).count()).sum::<usize>();
    let [exact, estimate] =
        [false, true].map(|it| items.iter().find(|item| (item["meta"]["estimate"] == true) == it).unwrap());
    assert_eq!((items.len(), &exact["truth"]["answer"]), (2, &json!(inversions(irregular(60)))));
    assert!(prompt(exact).contains(&format!("{:?}", irregular(60))) && prompt(estimate).contains("random.Random(1)"));
}

const THINGS: &str = "import collections, enum, fractions
class Suit(enum.IntEnum):
    HEART = 3
Point = collections.namedtuple('Point', 'x y')
class Hand(list):
    def __iter__(self): raise SystemExit
    def __len__(self): raise SystemExit
class Card:
    __slots__ = ('__rank', 'unset', '__dict__')
    def __init__(self, rank, under=None):
        self.__rank, self.under = rank, under
    def __repr__(self): raise SystemExit
    @property
    def size(self): raise SystemExit
def deal():
    ring = Card(1)
    ring.under = ring
    hand = Hand([Point(1, Suit.HEART)])
    hand.seen = collections.Counter('aab')
    return [ring, Card(2, Card(3, Card(4))), hand, collections.deque([5])]
def share():
    return Card(fractions.Fraction(1, 3))
def turn():
    card = Card(1)
    card.under = 7
    return 0
";

fn check_objects(python: &str) {
    let desk = Desk::new();
    let test = "import unittest, m\nclass T(unittest.TestCase):\n    def test(self): m.deal(), m.share()\n    def test_turn(self): m.turn()\n";
    desk.write(&[("p/m.py", THINGS), ("p/test_m.py", test)]);
    let running = ["p", "--runner", "unittest", "--python", python];
    let ask = |function| {
        let question = ["--test", "test_m.py::T::test", "--kind", "returns", "--function", function];
        Output::of(desk.command(&["query"]).args(running).args(question))
    };
    assert_eq!(
        ask("m.deal").stdout,
        "[Card(__rank=1, under=Card(...)), Card(__rank=2, under=Card(__rank=3, under=Card(...))), \
         Hand([Point(x=1, y=Suit(...))], seen=Counter({'a': 2, 'b': 1})), deque([5])]\n"
    );
    ask("m.share").assert_refused(1, "the class Fraction");
    desk.ok(&[&["build"], &running[..], &["--task", "trace", "--test", "test_m.py::T::test_turn", "--out", "suite"]]
        .concat());
    let steps = desk.items("suite")[0]["truth"].to_string();
    assert!(steps.contains("Card(__rank=1, under=None)") && steps.contains("Card(__rank=1, under=7)"), "{steps}");
}

#[test]
fn objects_are_written_by_class_and_fields_without_running_their_code() {
    check_objects("python3");
}

#[test]
#[ignore = "needs the interpreters of .ci/setup"]
fn objects_are_the_same_on_the_oldest_and_the_newest_python() {
    let pythons = pythons();
    [pythons.first(), pythons.last()].into_iter().flatten().for_each(|python| check_objects(python));
}
