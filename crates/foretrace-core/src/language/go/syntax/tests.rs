use std::collections::BTreeSet;

use proptest::prelude::*;

use super::references::References;
use super::*;
use crate::language::python::syntax::testing::seeded;

const TEXT: &str = r#"// Package p is small.
package p

import (
	"fmt"
	other "example.org/m/q"
)

//go:embed "a b.txt" data/*
var files FS

var (
	limit = 3
	twice = func(n int) int {
		return 2 * n
	}
)

/* Sum adds
   up. */
func (l *List[T]) Sum(
	start int,
) (total int) {
	for i := start; i < len(l.items) &&
		i < limit; i++ { // Not all.
		total += other.Weight(
			i,
		)
	}
	each(func() {
		fmt.Println("// Text.")
	})
	switch {
	case total > 1,
		l == nil:
		return -total
	}
	return total
}"#;

#[test]
fn a_line_belongs_to_its_statement_and_a_literal_to_what_holds_it() {
    let outline = outline(TEXT, true).unwrap();
    let methods = Vec::from_iter(outline.methods().map(|method| (&*method.name, method.first_line, method.last_line)));
    assert_eq!(methods, [("twice", 14, 16), ("List.Sum", 21, 39)]);
    assert_eq!([15, 31, 13].map(|line| outline.method_of_code("", line).unwrap()), ["twice", "List.Sum", "<module>"]);
    assert_eq!([22, 25, 27, 28, 31, 35, 36].map(|line| outline.statement_line(line)), [21, 24, 26, 26, 31, 34, 36]);
    assert_eq!(Vec::from_iter(outline.statement_lines()), [15, 24, 26, 30, 31, 33, 34, 36, 38]);
    assert_eq!(outline.comments, [1, 19, 20].into());
}

#[test]
fn comments_go_and_directives_strings_and_lines_stay() {
    let bare = without_comments(TEXT).unwrap();
    let expected = TEXT.replace("// Package p is small.", "").replace("/* Sum adds\n   up. */", "\n");
    assert_eq!(bare, expected.replace(" // Not all.", ""));
}

#[test]
fn a_declaration_has_its_names_its_mentions_and_its_files() {
    let References { package, imports, declarations } = References::of(TEXT);
    assert_eq!((&*package, imports[1].name.as_deref(), &*imports[1].path), ("p", Some("other"), "example.org/m/q"));
    assert_eq!(Vec::from_iter(declarations.iter().map(|it| &it.name)), ["var files", "var limit", "List.Sum"]);
    assert_eq!(
        (&declarations[0].embeds[..], &declarations[1].values[..]),
        (&["a b.txt", "data/*"].map(String::from)[..], &["limit", "twice"].map(String::from)[..])
    );
    let mentions = |qualifier, name| {
        declarations[2].mentions.iter().any(|it| (it.qualifier.as_deref(), &*it.name) == (qualifier, name))
    };
    assert!(
        mentions(None, "limit")
            && mentions(None, "List")
            && mentions(Some("other"), "Weight")
            && !mentions(None, "twice")
    );
}

#[test]
fn only_the_statements_that_ran_are_mutated_and_no_comparison_with_nil_is() {
    let mutated = |line| {
        Vec::from_iter(
            mutation::candidates(TEXT, &[line].into()).unwrap().into_iter().map(|it| it.mutated.trim().to_owned()),
        )
    };
    assert_eq!(mutated(34), ["case total >= 1,", "case total < 1,", "case total > 2,", "case total > 0,"]);
    assert_eq!(mutated(26), ["total = other.Weight("]);
    assert!(mutated(24).contains(&"i <= limit; i++ { // Not all.".to_owned()));
    assert!(mutation::candidates(&TEXT.replace("\"fmt\"", "\"testing\""), &[34].into()).unwrap().is_empty());
}

#[test]
fn a_mutation_changes_one_line_and_keeps_its_end() {
    let (source, mutation) = (TEXT.replace('\n', "\r\n"), mutation::candidates(TEXT, &[36].into()).unwrap().remove(0));
    assert_eq!(mutation::apply(source.as_bytes(), &mutation).unwrap(), source.replace("-total", "total").as_bytes());
    assert!(mutation::apply(b"package p\n", &mutation).is_err());
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn damaged_source_is_read_without_a_panic_and_keeps_its_lines(
        cuts in prop::collection::vec((0..TEXT.len(), 0..20usize, "[{}()`\"/*:\n é]{0,3}"), 0..4),
    ) {
        let mut text = TEXT.to_owned();
        for (at, length, new) in cuts {
            text.replace_range(text.floor_char_boundary(at)..text.floor_char_boundary(at + length), &new);
        }
        let (outline, count) = (outline(&text, true).unwrap(), text.split('\n').count() as u32);
        prop_assert!((1..=count).all(|line| outline.statement_line(line) <= line));
        prop_assert_eq!(without_comments(&text).unwrap().split('\n').count() as u32, count);
        prop_assert!(References::of(&text).declarations.iter().all(|it| (1..=count).any(|line| it.holds(line))));
        for mutation in mutation::candidates(&text, &BTreeSet::from_iter(1..=count)).unwrap() {
            let mutant = mutation::apply(text.as_bytes(), &mutation).unwrap();
            let differing = text.as_bytes().split(|it| *it == b'\n').zip(mutant.split(|it| *it == b'\n')).filter(|(a, b)| a != b);
            prop_assert_eq!(differing.count(), 1);
        }
    }
}
