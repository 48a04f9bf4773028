//! Finds the code that made and set up the objects which a test uses, where that happened as modules were imported.
//!
//! No name need lead there: a parser may be built by a factory, and its plugins loaded by their names as text. But what ran in
//! the test shows that such code exists.

use std::collections::{BTreeMap, BTreeSet};

use super::syntax::function::last_part;
use super::syntax::reads::Read;
use crate::record::{Place, SourceFile};

/// A call of one of these on an unknown object is nearly always that of a built-in container or of a text.
const BUILT_IN_METHODS: &str = "add append clear copy count discard encode extend find format get index insert items join keys \
     match pop remove replace setdefault sort split strip update values";

/// The path of a file, and a function or a method in it.
type Function<'a> = (&'a str, String);

#[derive(Default)]
pub struct Makers<'a> {
    /// By its own name, each method of the classes that are in use.
    methods: BTreeMap<String, Vec<Function<'a>>>,
    /// Those constructors of theirs that did not run.
    constructors: Vec<Function<'a>>,
    /// The last part of each name in the classes whose constructor ran. Their bases are among these.
    bases: BTreeSet<String>,
    /// By a function that ran, the functions beside it that hand it on.
    handed_on: Vec<(String, Function<'a>)>,
    /// The last part of each name that the lines which ran read.
    named: BTreeSet<String>,
}

impl<'a> Makers<'a> {
    /// `places` are those of the file that ran.
    pub fn add(&mut self, file: &SourceFile, places: &[&'a Place]) {
        let (Some(reads), Some(Place { path, .. })) = (file.reads(), places.first().copied()) else { return };
        let ran = BTreeSet::from_iter(places.iter().map(|place| place.method.as_str()));
        let classes = BTreeSet::from_iter(ran.iter().filter_map(|method| Some(method.rsplit_once('.')?.0)));
        let lines = places.iter().filter_map(|place| reads.by_line.get(&place.line));
        self.named.extend(lines.flatten().map(|read| last_part(&read.path).to_owned()));
        let made = ran.iter().filter_map(|method| reads.by_name.get(method.strip_suffix(".__init__")?));
        self.bases.extend(made.flatten().map(|read| last_part(&read.path).to_owned()));
        for (function, body) in reads.bodies.iter().filter(|(function, _)| !ran.contains(function.as_str())) {
            let found = || (path.as_str(), function.clone());
            match function.rsplit_once('.').filter(|(class, _)| classes.contains(class)) {
                Some((_, "__init__")) => self.constructors.push(found()),
                Some((_, name)) => self.methods.entry(name.to_owned()).or_default().push(found()),
                None => {}
            }
            let is_local =
                |name: &str| file.functions().iter().any(|it| it.name == *function && it.locals.contains(name));
            let passed =
                body.iter().filter(|read| !read.is_called && ran.contains(&*read.path) && !is_local(&read.path));
            self.handed_on.extend(passed.map(|read| (read.path.clone(), found())));
        }
    }

    /// What must have run earlier: the constructor of an object that is in use, and what registered a function that ran
    /// although no line named it.
    pub fn unseen(&self) -> Vec<Function<'a>> {
        let registering = self.handed_on.iter().filter(|(function, _)| !self.named.contains(last_part(function)));
        // A subclass's constructor may have made the object.
        let is_base = |function: &str| function.split('.').next().is_some_and(|class| self.bases.contains(class));
        let constructors = self.constructors.iter().filter(|(_, function)| !is_base(function));
        registering.map(|(_, by)| by).chain(constructors).cloned().collect()
    }

    /// The methods that a call such as `parser.register()` may stand for.
    pub fn methods_called_by(&self, read: &Read) -> Vec<Function<'a>> {
        let is_built_in = |name| BUILT_IN_METHODS.split(' ').any(|known| known == name);
        let called = read.path.rsplit_once('.').filter(|&(owner, name)| owner == "self" || !is_built_in(name));
        called.and_then(|(_, name)| self.methods.get(name)).cloned().unwrap_or_default()
    }
}
