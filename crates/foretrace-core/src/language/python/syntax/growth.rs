//! Gives tests larger inputs that follow no pattern, and writes them out in full, so that a reader can follow the run.

use std::collections::BTreeMap;

use anyhow::Result;
use rand::Rng;
use rand::seq::IndexedRandom;
use ruff_python_ast::visitor::Visitor;
use ruff_python_ast::{Expr, StmtFunctionDef};
use ruff_text_size::{Ranged, TextRange};

use super::inputs::{Test, apply, definitions, items};
use super::seeds::{Seeds, Tests, first_parameter, sentence};
use super::tree;
use super::value::Literal;
use crate::digest::seeded;

/// Of one test. Two inputs often belong together, as those of a merge do.
const MOST_INPUTS: usize = 2;
/// A text grows by this many characters for each entry that a list would get.
const CHARACTERS_AN_ENTRY: usize = 6;
/// How often a text that is being copied goes on from another place that has the same word.
const JUMP_SHARE: f64 = 0.4;

/// What becomes of the tests that do not grow. A long file is imported much faster without them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OtherTests {
    Kept,
    Dropped,
}

/// How one test is to grow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Growth {
    /// The entries of each input.
    pub size: usize,
    pub manner: Manner,
}

/// No one way of growing suits all code, and only a run tells which does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    /// The test's first inputs grow, in no order, and their values often repeat.
    Shuffled,
    /// The same inputs stay in order if they were, as a merge or a search needs. Texts are mixed in the other way.
    Ordered,
    /// Its last inputs grow, in no order.
    Later,
}

/// The file with grown inputs and without the assertions about them, and the characters of the inputs of each test that
/// has any. That map and `wanted` know a test by the line of its `def`.
pub fn grow(
    text: &str,
    wanted: &BTreeMap<u32, Growth>,
    others: OtherTests,
    rng: &mut impl Rng,
) -> Result<(String, BTreeMap<u32, usize>)> {
    let seed: u64 = rng.random();
    tree::with_tree(text, |tree| {
        let mut all = Seeds::default();
        all.visit_body(tree.suite());
        let (mut edits, mut grown, mut kept) = (Vec::new(), BTreeMap::new(), Vec::new());
        for (line, def) in definitions(text, tree, &wanted.keys().copied().collect()) {
            let (mut test, mut seeds) = (Test::without_assertions(text, def), Seeds::default());
            seeds.visit_body(&def.body);
            let mut seeds = Vec::from_iter(seeds.found.into_iter().map(|(seed, _)| seed));
            seeds.retain(|seed| !test.edits.iter().any(|(removed, _)| removed.contains_range(seed.range())));
            // A text beside a container is more often an option than the data.
            let has_container = seeds.iter().any(|seed| !seed.is_string_literal_expr());
            // A test grows in the same manner at every size, whichever others grow beside it.
            let rng = &mut seeded(seed, &[&line.to_string()]);
            let Growth { size, manner } = wanted[&line];
            let (keeps_words, jumps) = rng.random::<[bool; 2]>().map(|it| it != (manner == Manner::Ordered)).into();
            let mut grower = Grower { text, size, manner, all: &all, keeps_words, jumps, rng };
            seeds.retain(|seed| !(has_container && seed.is_string_literal_expr()));
            if manner == Manner::Later {
                seeds.reverse();
            }
            let new = seeds.iter().filter_map(|seed| Some((seed.range(), grower.grown(seed)?)));
            let new = Vec::from_iter(new.take(MOST_INPUTS));
            let new = if new.is_empty() { Vec::from_iter(grower.grown_parameter(def)) } else { new };
            if !new.is_empty() {
                grown.insert(line, new.iter().map(|(_, input)| input.len()).sum::<usize>());
                edits.append(&mut test.edits);
                edits.extend(new);
                kept.push(def.range());
            }
        }
        if others == OtherTests::Dropped && !grown.is_empty() {
            let mut tests = Tests::default();
            tests.visit_body(tree.suite());
            let unused =
                tests.all.iter().filter(|def| !kept.contains(&def.range()) && !tests.named.contains(def.name.as_str()));
            edits.extend(unused.map(|def| (def.range(), "pass".to_owned())));
        }
        (apply(text, edits), grown)
    })
}

struct Grower<'a, R> {
    text: &'a str,
    size: usize,
    manner: Manner,
    /// All those of the file.
    all: &'a Seeds<'a>,
    /// Whether a string in a container may be a keyword, and so has to be one of those that are there.
    keeps_words: bool,
    /// Whether texts are mixed word by word. A strict grammar takes them only whole.
    jumps: bool,
    rng: &'a mut R,
}

fn quoted(text: &str) -> String {
    // Every escape of JSON's that this writes means the same in Python.
    serde_json::Value::from(text).to_string()
}

impl<R: Rng> Grower<'_, R> {
    fn grown(&mut self, seed: &Expr) -> Option<String> {
        let size = self.size;
        let mut many = |examples: &[Expr]| {
            let examples = Vec::from_iter(examples);
            let mut all = (0..size).map(|_| self.like(&examples)).collect::<Option<Vec<_>>>()?;
            let numbers = examples.iter().map(|it| Literal::of(it)?.number()).collect::<Option<Vec<_>>>();
            if self.manner == Manner::Ordered && numbers.is_some_and(|numbers| numbers.is_sorted()) {
                all.sort_by(|a, b| a.parse().unwrap_or(0.0f64).total_cmp(&b.parse().unwrap_or(0.0)));
            }
            Some(all.join(", "))
        };
        Some(match seed {
            Expr::List(list) => format!("[{}]", many(&list.elts)?),
            Expr::Tuple(tuple) => format!("({})", many(&tuple.elts)?),
            Expr::Set(set) => format!("{{{}}}", many(&set.elts)?),
            Expr::Dict(dict) => {
                let (keys, values) = (Vec::from_iter(dict.iter_keys().flatten()), Vec::from_iter(dict.iter_values()));
                let mut entry = |_| Some((self.like(&keys)?, self.like(&values)?));
                let entries = (0..size).map(&mut entry).collect::<Option<BTreeMap<_, _>>>()?;
                let entries = Vec::from_iter(entries.iter().map(|(key, value)| format!("{key}: {value}")));
                format!("{{{}}}", Some(entries).filter(|entries| entries.len() > dict.len())?.join(", "))
            }
            Expr::StringLiteral(text) => quoted(&match sentence(seed) {
                Some(words) => self.spliced(&words, &self.all.sentences_like(seed))?,
                None => self.shuffled(text.value.to_str(), size)?,
            }),
            _ => {
                let mut numbers = Vec::from_iter((0..size).map(|_| self.rng.random_range(0..size)));
                if self.manner == Manner::Ordered {
                    numbers.sort();
                }
                format!("{numbers:?}")
            }
        })
    }

    /// Binds the first name of a `parametrize` anew as the test begins, which leaves the ids of its cases as they are.
    fn grown_parameter(&mut self, def: &StmtFunctionDef) -> Option<(TextRange, String)> {
        let (name, seed) = def.decorator_list.iter().find_map(|decorator| first_parameter(&decorator.expression))?;
        let start = def.body.first()?.start();
        let indent = self.text[..start.to_usize()].rsplit('\n').next().filter(|indent| indent.trim().is_empty())?;
        Some((TextRange::empty(start), format!("{name} = {}\n{indent}", self.grown(seed)?)))
    }

    /// A value with the shape of one of the examples.
    fn like(&mut self, examples: &[&Expr]) -> Option<String> {
        let one = *examples.choose(self.rng)?;
        if let Some(parts) = items(one) {
            // A tuple's places each have their own meaning, and a list's do not.
            let column = |at: usize| {
                let rows = examples.iter().filter_map(|example| items(example));
                Vec::from_iter(
                    rows.flat_map(|row| row.iter().enumerate()).filter(|(place, _)| *place == at || one.is_list_expr()),
                )
            };
            let mut part = |at| self.like(&Vec::from_iter(column(at).into_iter().map(|(_, part)| part)));
            let inside = (0..parts.len()).map(&mut part).collect::<Option<Vec<_>>>()?.join(", ");
            let comma = if parts.len() == 1 { "," } else { "" };
            return Some(if one.is_list_expr() { format!("[{inside}]") } else { format!("({inside}{comma})") });
        }
        let values = Vec::from_iter(examples.iter().filter_map(|example| Literal::of(example)));
        let numbers = || values.iter().filter_map(Literal::number).filter(|number| number.abs() < 1e9);
        let low = numbers().reduce(f64::min).unwrap_or(0.0);
        // A third as many values as entries gives repeats, and a graph that hangs together.
        let values_in_use = if self.manner == Manner::Shuffled { self.size / 3 + 1 } else { self.size };
        let high = numbers().fold(low + values_in_use as f64, f64::max);
        Some(match Literal::of(one)? {
            Literal::Int(_) => self.rng.random_range(low as i64..=high as i64).to_string(),
            Literal::Float(_) => format!("{:.1}", self.rng.random_range(low..=high)),
            Literal::Str(text) if !self.keeps_words && !text.is_empty() => {
                let texts =
                    values.iter().filter_map(|it| if let Literal::Str(text) = it { Some(&**text) } else { None });
                let length = text.chars().count().min(4) + self.rng.random_range(0..2);
                quoted(&self.shuffled(&String::from_iter(texts), length)?)
            }
            _ => self.text.get(one.range().to_std_range())?.to_owned(),
        })
    }

    fn shuffled(&mut self, alphabet: &str, length: usize) -> Option<String> {
        let letters = Vec::from_iter(alphabet.chars());
        (0..length).map(|_| letters.choose(self.rng)).collect()
    }

    /// Texts of the file, one after another. Each jumps to another where they share a word, so it stays near their grammar.
    fn spliced(&mut self, first: &[&str], sentences: &[Vec<&str>]) -> Option<String> {
        let places = sentences.iter().flat_map(|words| (0..words.len()).map(move |at| &words[at..]));
        let places = Vec::from_iter(places);
        let (mut text, mut rest) = (String::new(), first);
        let length = self.size * CHARACTERS_AN_ENTRY;
        while text.len() < 2 * length {
            let Some(word) = rest.first() else {
                if text.len() >= length {
                    break;
                }
                text.push('\n');
                rest = sentences.choose(self.rng)?;
                continue;
            };
            text += word;
            if self.jumps && self.rng.random_bool(JUMP_SHARE) {
                let alike = Vec::from_iter(places.iter().filter(|place| place[0].eq_ignore_ascii_case(word)));
                rest = alike.choose(self.rng).map_or(rest, |place| place);
            }
            rest = &rest[1..];
        }
        Some(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "def test_edges():
    graph = Graph([(0, 1, 'red'), (1, 2, 'blue')], 'some name')
    expected = [1, 2, 3]
    assert route(graph, range(4)) == [7, 8]
def test_text():
    self.assertEqual(split('select a from b'), ['select c from d'])
@mark.parametrize('rows, count', [([1, 2], 2), ([], 0)])
def test_cases(rows, count):
    assert size(rows) == count
def test_plain():
    assert f(3) == [4, 5]
";

    fn shuffled(lines: &[u32], size: usize) -> BTreeMap<u32, Growth> {
        lines.iter().map(|line| (*line, Growth { size, manner: Manner::Shuffled })).collect()
    }

    #[test]
    fn each_manner_grows_its_own_inputs_and_only_one_keeps_their_order() {
        let lists = |manner| {
            let (text, wanted) = ("def test():\n    f([1, 2], [4, 3], [5, 6])\n", [(1, Growth { size: 40, manner })]);
            let (text, _) = grow(text, &wanted.into(), OtherTests::Kept, &mut seeded(0, &[])).unwrap();
            let lists: Vec<Vec<u32>> =
                serde_json::from_str(&format!("[{}]", text.split(['(', ')']).nth(3).unwrap())).unwrap();
            Vec::from_iter(lists.iter().map(|list| (list.len(), list.is_sorted())))
        };
        assert_eq!(lists(Manner::Shuffled), [(40, false), (40, false), (2, true)]);
        assert_eq!(lists(Manner::Ordered), [(40, true), (40, false), (2, true)]);
        assert_eq!(lists(Manner::Later), [(2, true), (40, false), (40, false)]);
    }

    #[test]
    fn data_grows_in_its_own_shape_and_results_do_not() {
        for seed in 0..30 {
            let (text, grown) =
                grow(TEXT, &shuffled(&[1, 5, 8, 10], 50), OtherTests::Kept, &mut seeded(seed, &[])).unwrap();
            assert!(tree::with_tree(&text, |tree| tree.errors().is_empty()).unwrap(), "{text}");
            let lines = Vec::from_iter(text.lines());
            assert_eq!(
                (Vec::from_iter(grown.into_keys()), lines[1].matches("), (").count(), lines[3].matches(", ").count()),
                (vec![1, 5, 8], 49, 50)
            );
            assert!(lines[1].ends_with("'some name')") && lines[2] == "    expected = [1, 2, 3]", "{text}");
            assert!(lines[5].len() > 300 && lines[5].starts_with("    _ = split(\"select "), "{text}");
            assert!(lines[8].starts_with("    rows = [") && lines[9] == "    _ = [size(rows), count]", "{text}");
            assert!(!text.contains("[7, 8]") && text.ends_with("assert f(3) == [4, 5]\n"));
        }
    }

    #[test]
    fn a_text_grows_from_those_that_go_to_the_same_function_and_are_not_meant_to_fail() {
        let calls = "parse('aa b'), parse('cc d'), parse('ee f'), ".repeat(7);
        let failing = "def test_b():\n    with raises(E):\n        parse('yy z')\n";
        let text = format!("def test_a():\n    {calls}log('xx y')\n{failing}");
        let (text, _) = grow(&text, &shuffled(&[1], 99), OtherTests::Kept, &mut seeded(0, &[])).unwrap();
        let grown = text.split('"').nth(1).unwrap();
        assert!(grown.contains("c d") && grown.contains("e f") && !grown.contains('y'), "{grown}");
    }

    #[test]
    fn other_tests_can_be_dropped_unless_the_file_needs_them() {
        let text = format!("{TEXT}@pytest.fixture\ndef test_data(): pass\nagain = test_plain\n");
        let (text, _) = grow(&text, &shuffled(&[5], 9), OtherTests::Dropped, &mut seeded(0, &[])).unwrap();
        let left =
            Vec::from_iter(text.lines().filter(|line| !line.starts_with(' ')).map(|line| line.split('(').next()));
        let wanted = [
            "pass",
            "def test_text",
            "pass",
            "def test_plain",
            "@pytest.fixture",
            "def test_data",
            "again = test_plain",
        ];
        assert_eq!(left, wanted.map(Some));
    }
}
