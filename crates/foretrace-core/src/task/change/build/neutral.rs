//! Keeps names that announce a gain, such as `_fast_path`, out of a prompt.

use std::collections::{BTreeMap, BTreeSet};

use regex::Captures;

use crate::language::Language;
use crate::text::{captured, pattern};

/// The new name of each old one.
#[derive(Default)]
pub struct NeutralNames(BTreeMap<String, String>);

impl NeutralNames {
    /// For the names that only one side defines, and those that either defines and a changed line has. Each side is all
    /// of its text that a prompt draws on.
    pub fn new(language: &dyn Language, sides: [&[&str]; 2], changed_lines: &[&str]) -> Self {
        let telling =
            pattern!(r"(?i)fast|quick|slow|optimi[sz]|speed|perf(?:ormance|_|$)|efficien|naive|cheap|expensive");
        let [first, second] = sides.map(|texts| {
            let texts = texts.iter().filter(|text| telling.is_match(text));
            let defined = texts.flat_map(|text| language.definitions().into_iter().flat_map(|it| captured(it, text)));
            let defined = defined.flat_map(|names| captured(pattern!(r"(\w+)"), names));
            BTreeSet::from_iter(defined.filter(|name| telling.is_match(name)))
        });
        let is_free = |name: &String| !sides.iter().flat_map(|texts| texts.iter()).any(|text| text.contains(name));
        let fresh = (1..).map(|number| format!("name_{number}")).filter(is_free);
        let changed = BTreeSet::from_iter(changed_lines.iter().flat_map(|line| captured(pattern!(r"(\w+)"), line)));
        let is_kept = |name: &str| first.contains(name) && second.contains(name) && !changed.contains(name);
        Self(first.union(&second).filter(|name| !is_kept(name)).map(|name| (*name).to_owned()).zip(fresh).collect())
    }

    pub fn apply(&self, text: &str) -> String {
        if self.0.is_empty() {
            return text.to_owned();
        }
        let replace = |word: &Captures| self.0.get(&word[0]).map_or(&word[0], String::as_str).to_owned();
        pattern!(r"\w+").replace_all(text, replace).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::language::go::Go;
    use crate::language::python::Python;

    #[test]
    fn only_a_telling_name_that_one_side_defines_is_replaced() {
        let old = "def slow_down(name_1): pass\n";
        let new = "def slow_down(name_1):\n    self.FastTable = einsum(optimize=True)\ndef _perform(): quick_sort()\n";
        let names = NeutralNames::new(&Python, [&[old], &[new]], &[]);
        assert_eq!(names.apply(new), new.replace("FastTable", "name_2"));
    }

    #[test]
    fn the_names_that_go_defines_are_replaced_and_those_that_it_imports_are_not() {
        let new =
            "type T struct {\n\tfastIndex int\n}\nfunc (t *T) quickScan(slow bool) { cheap := fastjson.Parse() }\n";
        let names = NeutralNames::new(&Go, [&[""], &[new]], &[]);
        let hidden =
            "type T struct {\n\tname_2 int\n}\nfunc (t *T) name_3(name_4 bool) { name_1 := fastjson.Parse() }\n";
        assert_eq!(names.apply(new), hidden);
    }

    #[test]
    fn a_change_from_one_telling_name_to_another_is_hidden_although_both_sides_define_them() {
        let helpers = "def slow_sum(): pass\ndef fast_sum(): pass\ndef cheap(): pass\n";
        let [old, new] = ["from helpers import slow_sum", "from helpers import fast_sum"];
        let names = NeutralNames::new(&Python, [&[helpers, old], &[helpers, new]], &[old, new]);
        assert_eq!(names.apply(helpers), "def name_2(): pass\ndef name_1(): pass\ndef cheap(): pass\n");
    }
}
