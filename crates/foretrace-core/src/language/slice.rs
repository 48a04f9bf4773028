//! Chooses the lines that a prompt shows when the files that ran do not fit whole.

use std::collections::{BTreeMap, BTreeSet};

use rand::Rng;
use rand::seq::SliceRandom;

use super::listing::{self, LineRange};
use super::outline::{MODULE, Outline};

pub struct SliceFile<'a> {
    /// The text and its outline on each side of a bug.
    pub versions: Vec<(&'a str, &'a Outline)>,
    /// The methods that ran on any side, named without the module.
    pub ran: BTreeSet<String>,
}

/// What becomes of the docstrings in the code that has to be shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Docstrings {
    Whole,
    /// Only their first and last lines stay, and longer comments go.
    Hollow,
    /// The imports of a module go too.
    HollowWithoutImports,
}

/// The lines to show, by file and version, so that each side's listings have at most `budget_chars` characters.
///
/// Only functions that did not run and enclose nothing that ran are left out, the same ones on every side. Where the
/// module's own code ran, their decorators and `def` lines stay, as those ran too. None if the rest does not fit.
pub fn fit(
    files: &[SliceFile],
    budget_chars: usize,
    docstrings: Docstrings,
    rng: &mut impl Rng,
) -> Option<Vec<Vec<Vec<LineRange>>>> {
    fit_chosen(files, budget_chars, docstrings, |optional| optional.shuffle(rng))
}

/// As `fit`, where `choose` says which of the other functions may fill the room, and in what order.
pub fn fit_chosen(
    files: &[SliceFile],
    budget_chars: usize,
    docstrings: Docstrings,
    choose: impl FnOnce(&mut Vec<IdleFunction>),
) -> Option<Vec<Vec<Vec<LineRange>>>> {
    let (mut listings, mut optional) = least(files, docstrings);
    let sides = listings.iter().map(Vec::len).max().unwrap_or(0);
    let total = |side| listings.iter().filter_map(|versions| versions.get(side)).map(|l: &Listing| l.chars).sum();
    let mut totals: Vec<usize> = (0..sides).map(total).collect();

    let whole =
        |side: usize| listings.iter().filter_map(|versions| versions.get(side)?.chars_up_to.last()).sum::<usize>();
    if (0..sides).all(|side| whole(side) <= budget_chars) {
        listings.iter_mut().flatten().for_each(|listing| listing.gaps.clear());
        return Some(shown(&listings));
    }
    choose(&mut optional);
    // The first round takes only functions that are shorter than the mark of their gap, which makes room.
    for budget in [0, budget_chars] {
        optional.retain(|IdleFunction { file, places, .. }| {
            !listings.get_mut(*file).is_some_and(|versions| show_if_it_fits(versions, places, &mut totals, budget))
        });
    }
    totals.iter().all(|&total| total <= budget_chars).then(|| shown(&listings))
}

/// The characters of what `fit` has to show, on the longest side of each file.
pub fn least_chars(files: &[SliceFile], docstrings: Docstrings) -> usize {
    least(files, docstrings).0.iter().filter_map(|versions| versions.iter().map(|listing| listing.chars).max()).sum()
}

/// The listings of what has to be shown, and the functions that they leave out.
fn least(files: &[SliceFile], docstrings: Docstrings) -> (Vec<Vec<Listing>>, Vec<IdleFunction>) {
    let (mut listings, mut optional) = (Vec::new(), Vec::new());
    for (index, file) in files.iter().enumerate() {
        let mut versions: Vec<_> = file.versions.iter().map(|(text, _)| Listing::new(text)).collect();
        let idle = hide_what_did_not_run(file, &mut versions).into_iter();
        optional.extend(idle.map(|(name, places)| IdleFunction { file: index, name: name.to_owned(), places }));
        for (listing, (text, outline)) in versions.iter_mut().zip(&file.versions) {
            listing.spare = spare_lines(text, outline, docstrings);
            listing.hide_spare((1, listing.count()));
        }
        listings.push(versions);
    }
    (listings, optional)
}

fn shown(listings: &[Vec<Listing>]) -> Vec<Vec<Vec<LineRange>>> {
    listings.iter().map(|versions| versions.iter().map(Listing::shown).collect()).collect()
}

fn spare_lines(text: &str, outline: &Outline, docstrings: Docstrings) -> BTreeSet<u32> {
    if docstrings == Docstrings::Whole {
        return BTreeSet::new();
    }
    let says_nothing = |(number, line): &(u32, &str)| {
        outline.comments.contains(number) || line.trim().is_empty() && outline.statement_line(*number) == *number
    };
    let comments = (1..).zip(text.split_terminator('\n')).filter(says_nothing).map(|(number, _)| number);
    let imports = outline.imports.iter().filter(|_| docstrings == Docstrings::HollowWithoutImports);
    let insides = outline.docstrings.iter().flat_map(|&(first, last)| first + 1..last);
    comments.chain(insides).chain(imports.flat_map(|&(first, last)| first..=last)).collect()
}

/// For each version, the lines of the functions that share a name.
type Places = Vec<Vec<LineRange>>;

/// A function that did not run.
pub struct IdleFunction {
    /// The index of its file.
    pub file: usize,
    pub name: String,
    places: Places,
}

fn hide_what_did_not_run<'a>(file: &SliceFile<'a>, listings: &mut [Listing]) -> BTreeMap<&'a str, Places> {
    let required: BTreeSet<&str> = (file.versions.iter().flat_map(|(_, outline)| outline.outermost()))
        .filter(|function| function.methods.iter().any(|method| file.ran.contains(&method.name)))
        .map(|function| function.method.name.as_str())
        .collect();
    let mut optional: BTreeMap<&str, Places> = BTreeMap::new();
    for (version, (&(text, outline), listing)) in file.versions.iter().zip(listings).enumerate() {
        let lines: Vec<&str> = text.split_terminator('\n').collect();
        let line = |number: u32| lines.get((number as usize).checked_sub(1)?).map(|line| line.trim_start());
        let mut previous_last = 0;
        for function in outline.outermost() {
            let (mut first, mut last) = (function.method.first_line, function.method.last_line.min(listing.count()));
            // The comment above a function and the blank lines below go with it, so that neighbours share a gap.
            while outline.comments.contains(&(first - 1)) {
                first -= 1;
            }
            while line(last + 1) == Some("") {
                last += 1;
            }
            if file.ran.contains(MODULE) {
                first = function.header_end + 1;
            }
            first = first.max(previous_last + 1);
            previous_last = previous_last.max(last);
            if first <= last && !required.contains(function.method.name.as_str()) {
                listing.hide((first, last));
                let places = optional.entry(&function.method.name).or_insert(vec![Vec::new(); file.versions.len()]);
                places.get_mut(version).into_iter().for_each(|places| places.push((first, last)));
            }
        }
    }
    optional
}

/// Shows a function on all sides, unless that makes one of them grow past the budget.
fn show_if_it_fits(versions: &mut [Listing], places: &Places, totals: &mut [usize], budget: usize) -> bool {
    let mut after = totals.to_vec();
    for ((listing, ranges), total) in versions.iter_mut().zip(places).zip(&mut after) {
        *total -= listing.chars;
        ranges.iter().for_each(|&range| listing.show(range));
        *total += listing.chars;
    }
    let fits = totals.iter().zip(&after).all(|(&before, &after)| after <= budget.max(before));
    if fits {
        totals.copy_from_slice(&after);
    } else {
        for (listing, ranges) in versions.iter_mut().zip(places) {
            ranges.iter().for_each(|&range| listing.hide(range));
        }
    }
    fits
}

/// The gaps in one version of a file, and the size of its listing, kept exact without rendering it.
struct Listing {
    /// The characters of all lines up to each line number, from 0.
    chars_up_to: Vec<usize>,
    /// The last line of each gap by its first. No two touch.
    gaps: BTreeMap<u32, u32>,
    /// The lines that are left out of every function, so that one which did not run looks like the others.
    spare: BTreeSet<u32>,
    chars: usize,
}

impl Listing {
    fn new(text: &str) -> Self {
        let mut chars = 0;
        let mut chars_up_to = vec![0];
        for (number, line) in (1..).zip(text.split_terminator('\n')) {
            chars += listing::line_chars(number, line);
            chars_up_to.push(chars);
        }
        Self { chars_up_to, gaps: BTreeMap::new(), spare: BTreeSet::new(), chars }
    }

    fn count(&self) -> u32 {
        self.chars_up_to.len() as u32 - 1
    }

    fn text_chars(&self, (first, last): LineRange) -> usize {
        let up_to = |line: u32| self.chars_up_to.get(line as usize).copied().unwrap_or(0);
        up_to(last).saturating_sub(up_to(first - 1))
    }

    fn add_gap(&mut self, gap @ (first, last): LineRange) {
        if first <= last {
            self.gaps.insert(first, last);
            self.chars = self.chars + listing::gap_chars(gap) - self.text_chars(gap);
        }
    }

    /// Removes the gap that holds `line`.
    fn take_gap(&mut self, line: u32) -> Option<LineRange> {
        let (&first, &last) = self.gaps.range(..=line).next_back().filter(|&(_, &last)| line <= last)?;
        self.gaps.remove(&first);
        self.chars = self.chars + self.text_chars((first, last)) - listing::gap_chars((first, last));
        Some((first, last))
    }

    fn hide(&mut self, (mut first, mut last): LineRange) {
        while let Some((&start, &end)) = self.gaps.range(..=last + 1).next_back().filter(|&(_, end)| end + 1 >= first) {
            self.take_gap(start);
            (first, last) = (first.min(start), last.max(end));
        }
        self.add_gap((first, last));
    }

    /// Hides each stretch of spare lines in this range that is still shown, and is longer than the mark of its gap.
    fn hide_spare(&mut self, (first, last): LineRange) {
        let is_shown = |line: &u32| self.gaps.range(..=line).next_back().is_none_or(|(_, last)| last < line);
        let spare: Vec<u32> = self.spare.range(first..last + 1).copied().filter(is_shown).collect();
        for stretch in spare.chunk_by(|line, next| line + 1 == *next) {
            let stretch = (stretch[0], stretch[stretch.len() - 1]);
            if self.text_chars(stretch) > listing::gap_chars(stretch) {
                self.hide(stretch);
            }
        }
    }

    fn show(&mut self, (first, last): LineRange) {
        if let Some(gap) = self.take_gap(first) {
            self.add_gap((gap.0, first - 1));
            self.add_gap((last + 1, gap.1));
            self.hide_spare((first, last));
        }
    }

    fn shown(&self) -> Vec<LineRange> {
        let firsts = std::iter::once(1).chain(self.gaps.values().map(|last| last + 1));
        let lasts = self.gaps.keys().map(|first| first - 1).chain([self.count()]);
        firsts.zip(lasts).filter(|(first, last)| first <= last).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rand::SeedableRng;
    use rand_chacha::ChaCha8Rng;

    use super::*;
    use crate::language::python::syntax::testing::seeded;

    /// The listing of each version of one file.
    fn sliced(texts: &[&str], ran: &[&str], budget: usize, seed: u64) -> Option<Vec<String>> {
        let outlines: Vec<_> = texts.iter().map(|text| Outline::parse(text).unwrap()).collect();
        let versions = texts.iter().copied().zip(&outlines).collect();
        let file = SliceFile { versions, ran: ran.iter().map(|name| name.to_string()).collect() };
        let shown = fit(&[file], budget, Docstrings::Whole, &mut ChaCha8Rng::seed_from_u64(seed))?.remove(0);
        Some(texts.iter().zip(shown).map(|(text, shown)| listing::render(text, &shown)).collect())
    }

    const TEXT: &str = "class A:
    size = 1
    # About idle.
    @cached
    def idle(self):
        return 'a line that is longer than the mark of a gap'

    def unused(self):
        return 'another line that is longer than the mark of a gap'
def outer():
    return lambda: 1
";

    #[test]
    fn what_ran_stays_whole_and_a_budget_below_it_is_refused() {
        let least =
            "1| class A:\n2|     size = 1\n... lines 3-9 not shown ...\n10| def outer():\n11|     return lambda: 1\n";
        assert_eq!(sliced(&[TEXT], &["outer.<lambda>"], least.len(), 0).unwrap(), [least]);
        assert_eq!(sliced(&[TEXT], &["outer.<lambda>"], least.len() - 1, 0), None);
    }

    #[test]
    fn headers_stay_where_the_module_itself_ran() {
        let listing = sliced(&[TEXT], &["<module>"], 240, 0).unwrap().remove(0);
        assert!(listing.contains("4|     @cached\n5|     def idle(self):\n... lines 6-7 not shown ...\n8| "));
    }

    #[test]
    fn hollow_docstrings_make_room_for_what_ran() {
        let prose = "    A line that is longer than the mark of a gap.\n".repeat(3);
        let text = format!("def f():\n    '''First.\n{prose}    '''\n    return 1\n");
        let outline = Outline::parse(&text).unwrap();
        let files = [SliceFile { versions: vec![(&text, &outline)], ran: ["f".to_owned()].into() }];
        let shown = |docstrings| fit(&files, 100, docstrings, &mut ChaCha8Rng::seed_from_u64(0));
        assert_eq!(shown(Docstrings::Whole), None);
        assert_eq!(shown(Docstrings::Hollow).unwrap(), [[[(1, 2), (6, 7)]]]);
    }

    #[test]
    fn a_function_that_did_not_run_loses_its_docstring_as_the_others_do() {
        let prose = "    A line that is longer than the mark of a gap.\n".repeat(3);
        let text =
            ["f", "g"].map(|name| format!("def {name}():\n    '''First.\n{prose}    '''\n    return 1\n")).concat();
        let outline = Outline::parse(&text).unwrap();
        let files = [SliceFile { versions: vec![(&text, &outline)], ran: ["f".to_owned()].into() }];
        let shown = |budget| fit(&files, budget, Docstrings::Hollow, &mut ChaCha8Rng::seed_from_u64(0)).unwrap();
        assert_eq!(shown(400), [[[(1, 2), (6, 9), (13, 14)]]]);
        assert_eq!(shown(130), [[[(1, 2), (6, 7)]]]);
    }

    #[test]
    fn comments_and_imports_are_spare_and_the_inside_of_a_string_is_not() {
        let text = "import a\n# A comment.\nb = '''\n# Text.\n\n'''\ndef f():\n    import c\n";
        let spare = |docstrings| Vec::from_iter(spare_lines(text, &Outline::parse(text).unwrap(), docstrings));
        assert_eq!(spare(Docstrings::Hollow), [2]);
        assert_eq!(spare(Docstrings::HollowWithoutImports), [1, 2]);
    }

    #[test]
    fn the_seed_decides_what_fills_the_room() {
        let listings: BTreeSet<_> = (0..20).map(|seed| sliced(&[TEXT], &["outer"], 240, seed).unwrap()).collect();
        assert_eq!(listings.len(), 2);
    }

    proptest! {
        #![proptest_config(seeded(100))]

        #[test]
        fn every_side_fits_and_shows_the_same_functions(
            sizes in prop::collection::vec((0..4usize, 0..4usize, 0..8u8), 0..30),
            percent in 0..110usize,
            seed: u64,
        ) {
            let function = |index, size| format!("def f{index}():\n{}    pass\n\n", "    é = 12345\n".repeat(size));
            let before: String = sizes.iter().enumerate().map(|(index, size)| function(index, size.0)).collect();
            let after: String = sizes.iter().enumerate().map(|(index, size)| function(index, size.1)).collect();
            let ran: Vec<_> = (0..sizes.len()).filter(|&i| sizes[i].2 == 0).map(|i| format!("f{i}")).collect();
            let ran: Vec<_> = ran.iter().map(String::as_str).collect();
            let whole = [&before, &after].map(|text| listing::render(text, &[(1, u32::MAX)]));
            let needed = whole.iter().map(|listing| listing.chars().count()).max().unwrap();
            let budget = needed * percent / 100;

            let listings = sliced(&[&before, &after], &ran, budget, seed);
            if budget >= needed {
                prop_assert_eq!(listings.as_deref(), Some(&whole[..]));
            }
            if let Some(listings) = listings {
                prop_assert!(listings.iter().all(|listing| listing.chars().count() <= budget));
                for (index, size) in sizes.iter().enumerate() {
                    let shown: Vec<_> = listings.iter().map(|l| l.contains(&format!("def f{index}("))).collect();
                    prop_assert!(shown[0] == shown[1] && (shown[0] || size.2 != 0));
                }
            }
        }
    }
}
