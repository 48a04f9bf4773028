//! Finds the copies of a project's modules that builds and installers have left in its folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::digest::Digest;
use crate::source::listing::Listing;
use crate::text::pattern;

pub fn copies<'a>(listing: &'a Listing, import_roots: &[String]) -> BTreeSet<&'a str> {
    let python: BTreeMap<&str, &Digest> = listing.files().filter(|(path, _)| path.ends_with(".py")).collect();
    let is_root = |folder: &str| import_roots.iter().any(|root| root == folder);
    let original =
        |module: &str| import_roots.iter().find_map(|root| python.get(Path::new(root).join(module).to_str()?));
    // By a folder outside any package, and a top-level name in it: the files, and how many equal the project's own.
    let mut candidates = BTreeMap::<(&str, &str), (Vec<&str>, usize)>::new();
    let empty = Digest::of("");
    for (&path, digest) in &python {
        for (folder, module) in path.match_indices('/').map(|(at, _)| (&path[..at], &path[at + 1..])) {
            let top = module.split('/').next().unwrap_or_default();
            let is_test_support = top.starts_with("test") || top == "conftest.py";
            if !is_root(folder) && !is_test_support && !python.contains_key(&*format!("{folder}/__init__.py")) {
                let (files, equal) = candidates.entry((folder, top)).or_default();
                files.push(path);
                *equal += usize::from(**digest != empty && original(module) == Some(digest));
            }
        }
    }
    let is_copy = |(files, equal): &(Vec<&str>, usize)| {
        *equal > 0 && 2 * equal >= files.iter().filter(|path| *python[**path] != empty).count()
    };
    // What an installer has left is a copy even if it is of a much older version.
    let installed =
        pattern!(r"(^|/)(build/(lib(\.[^/]*)?|bdist\.[^/]*|scripts-[\d.]+)|(site|dist)-packages|[^/]*\.egg)/");
    let is_installed = |path: &&str| {
        installed.find(path).is_some_and(|found| {
            let holder = &path[..found.start()];
            !is_root(&path[..found.end() - 1]) && !python.contains_key(&*format!("{holder}/__init__.py"))
        })
    };
    let equal = candidates.into_values().filter(is_copy).flat_map(|(files, _)| files);
    equal.chain(python.keys().copied().filter(is_installed)).collect()
}
