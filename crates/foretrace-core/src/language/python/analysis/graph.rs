//! Resolves the names in a function to the project's functions that they may run.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::ShownFile;
use super::costs::{self, Cost};
use super::facts::{CallTarget, Facts, FunctionFacts, Receiver, Use};
use crate::language::python::syntax::function::last_part;

/// The chance that a function which is mentioned, and not called, is called by whoever receives it.
const MENTION: f64 = 0.7;
/// The chance that syntax or a method of the built-in types, on an object of unknown class, reaches the project.
const DOUBTFUL: f64 = 0.05;
/// Bounds the work for a name that very many classes define, and for a long line of bases.
const MAX_CANDIDATES: usize = 64;

/// The indices of a file and of a function or class in it.
pub type Id = (usize, usize);

#[derive(Clone, Copy)]
enum Definition {
    Function(Id),
    Class(Id),
}

/// Where a use leads: each function with its chance, and the cost that stays on the calling line.
#[derive(Default)]
pub struct Callees {
    pub functions: Vec<(Id, f64)>,
    pub cost: Cost,
}

pub struct CallGraph<'a> {
    files: &'a [ShownFile<'a>],
    facts: &'a [Arc<Facts>],
    /// By file and qualified name. Of a getter and its setter, the getter.
    definitions: HashMap<(usize, &'a str), Definition>,
    top_level: HashMap<&'a str, Vec<(usize, Definition)>>,
    methods: BTreeMap<&'a str, Vec<Id>>,
    /// Each class and then its bases, nearest first.
    lineages: HashMap<Id, Vec<Id>>,
}

impl<'a> CallGraph<'a> {
    pub fn new(files: &'a [ShownFile<'a>], facts: &'a [Arc<Facts>]) -> Self {
        let (definitions, top_level, methods, lineages) = Default::default();
        let mut graph = Self { files, facts, definitions, top_level, methods, lineages };
        let mut classes = Vec::new();
        for (file, facts) in facts.iter().enumerate() {
            for (index, function) in facts.functions.iter().enumerate() {
                if graph.define(file, &function.name, Definition::Function((file, index))) && function.is_method {
                    graph.methods.entry(last_part(&function.name)).or_default().push((file, index));
                }
            }
            for (index, class) in facts.classes.iter().enumerate() {
                graph.define(file, &class.name, Definition::Class((file, index)));
                classes.push((file, index));
            }
        }
        graph.lineages = classes.into_iter().map(|class| (class, graph.lineage(class))).collect();
        graph
    }

    fn define(&mut self, file: usize, name: &'a str, definition: Definition) -> bool {
        let is_new = !self.definitions.contains_key(&(file, name));
        if is_new {
            self.definitions.insert((file, name), definition);
            if !name.contains('.') {
                self.top_level.entry(name).or_default().push((file, definition));
            }
        }
        is_new
    }

    fn lineage(&self, class: Id) -> Vec<Id> {
        let mut lineage = vec![class];
        for next in 0..MAX_CANDIDATES {
            let Some(&(file, index)) = lineage.get(next) else { break };
            let Some(class) = self.facts.get(file).and_then(|facts| facts.classes.get(index)) else { break };
            for base in &class.bases {
                if let Some(Definition::Class(base)) = self.name(file, &class.name, base).or(self.exported("", base))
                    && !lineage.contains(&base)
                {
                    lineage.push(base);
                }
            }
        }
        lineage
    }

    pub fn function(&self, (file, index): Id) -> Option<(&'a ShownFile<'a>, &'a FunctionFacts)> {
        Some((self.files.get(file)?, self.facts.get(file)?.functions.get(index)?))
    }

    /// The test, with the `setUp` and `tearDown` of a unittest case. Fixtures run outside the window.
    pub fn entries(&self, test: &str) -> Vec<Id> {
        let file = self.files.len().saturating_sub(1);
        let path = test.split_once("::").map_or(test, |(_, path)| path);
        let path = path.split(['[', ' ']).next().unwrap_or(path).replace("::", ".");
        let found = match path.rsplit_once('.').map(|(class, name)| (self.name(file, "", class), name)) {
            Some((Some(Definition::Class(class)), name)) => {
                let around = ["setUp", "asyncSetUp", "tearDown", "asyncTearDown"];
                self.inherited(class, name, 0)
                    .map(|test| around.iter().filter_map(|name| self.inherited(class, name, 0)).chain([test]).collect())
            }
            _ => match self.name(file, "", &path) {
                Some(Definition::Function(test)) => Some(vec![test]),
                _ => None,
            },
        };
        // A generated test has no function of its name, so any function in its file may be the one.
        let count = self.facts.get(file).map_or(0, |facts| facts.functions.len());
        found.unwrap_or_else(|| (0..count).map(|index| (file, index)).collect())
    }

    pub fn callees(&self, caller: Id, used: &Use) -> Callees {
        let Some((_, function)) = self.function(caller) else { return Callees::default() };
        let file = caller.0;
        let own_class = function.class.map(|class| (file, class));
        match &used.target {
            CallTarget::Inner(index) => shared([(file, *index)], MENTION, None),
            CallTarget::Name(name) => self.enter(self.name(file, &function.name, name), used),
            CallTarget::Prefixed(start) => {
                let methods = self.methods.range(start.as_str()..).take_while(|(name, _)| name.starts_with(start));
                shared(methods.flat_map(|(_, methods)| methods).copied(), 1.0, None)
            }
            CallTarget::Attribute(Receiver::Super, name) => {
                self.enter(own_class.and_then(|class| self.inherited(class, name, 1)).map(Definition::Function), used)
            }
            CallTarget::Attribute(Receiver::Own, name) if let Some(class) = own_class => {
                let is_subclass = |method: &Id| {
                    let other = self.function(*method).and_then(|(_, function)| function.class);
                    other
                        .and_then(|other| self.lineages.get(&(method.0, other)))
                        .is_some_and(|all| all.contains(&class))
                };
                let inherited = self.inherited(class, name, 0);
                let overrides =
                    self.methods_named(name).filter(|method| Some(*method) != inherited).filter(is_subclass);
                shared(inherited.into_iter().chain(overrides), 1.0, used.library)
            }
            CallTarget::Attribute(Receiver::Named(owner), name) => match self.name(file, &function.name, owner) {
                Some(Definition::Class(class)) => shared(self.inherited(class, name, 0), 1.0, used.library),
                None if let Some(module) = self.facts.get(file).and_then(|facts| facts.imports.get(owner)) => {
                    match self.exported(module, name) {
                        None if self.is_project(module) => self.any_method(name, used),
                        definition => self.enter(definition, used),
                    }
                }
                None if let Some(member) = self.member_of_module(owner, name) => self.enter(Some(member), used),
                _ => self.any_method(name, used),
            },
            CallTarget::Attribute(_, name) => self.any_method(name, used),
        }
    }

    fn enter(&self, definition: Option<Definition>, used: &Use) -> Callees {
        match definition {
            Some(Definition::Function(id)) => {
                shared([id], if used.library.is_some() { 1.0 } else { MENTION }, used.library)
            }
            // A class that is only mentioned is being tested for, as a rule.
            Some(Definition::Class(class)) if used.library.is_some() => {
                let methods =
                    [("__new__", 1.0), ("__init__", 1.0), ("__post_init__", 1.0), ("__next__", costs::USUAL_LENGTH)];
                let functions =
                    methods.iter().filter_map(|&(name, times)| Some((self.inherited(class, name, 0)?, times)));
                Callees { functions: functions.collect(), cost: costs::INSTANCE }
            }
            _ => shared([], 0.0, used.library),
        }
    }

    /// On an object of unknown class, every method of the name is as likely.
    fn any_method(&self, name: &str, used: &Use) -> Callees {
        let is_used = |&method: &Id| {
            self.function(method).is_some_and(|(_, function)| function.is_property != used.library.is_some())
        };
        let mut methods = self.methods_named(name).filter(is_used).peekable();
        let is_doubtful = methods.peek().is_some() && (name.starts_with("__") || costs::is_builtin_method(name));
        shared(methods, if is_doubtful { DOUBTFUL } else { 1.0 }, used.library)
    }

    fn methods_named(&self, name: &str) -> impl Iterator<Item = Id> {
        self.methods.get(name).into_iter().flatten().copied().take(MAX_CANDIDATES)
    }

    /// The method that a class has or inherits, leaving out the first `skip` classes of its lineage.
    fn inherited(&self, class: Id, name: &str, skip: usize) -> Option<Id> {
        self.methods.get(name)?;
        self.lineages.get(&class)?.iter().skip(skip).find_map(|&(file, index)| {
            let class = &self.facts.get(file)?.classes.get(index)?.name;
            match self.definitions.get(&(file, format!("{class}.{name}").as_str()))? {
                Definition::Function(method) => Some(*method),
                Definition::Class(_) => None,
            }
        })
    }

    /// A bare name inside `scope`: nested in it or around it, at the top of the file, or imported.
    fn name(&self, file: usize, scope: &str, name: &str) -> Option<Definition> {
        let scopes = std::iter::successors(Some(scope), |scope| Some(scope.rsplit_once('.')?.0));
        let nested = scopes
            .filter(|&scope| matches!(self.definitions.get(&(file, scope)), Some(Definition::Function(_))))
            .find_map(|scope| self.definitions.get(&(file, format!("{scope}.{name}").as_str())).copied());
        nested.or(self.definitions.get(&(file, name)).copied()).or_else(|| {
            let facts = self.facts.get(file)?;
            match facts.imports.get(name) {
                Some(path) => path.rsplit_once('.').and_then(|(module, name)| self.exported(module, name)),
                None => self.exported("", name).filter(|_| facts.has_star_import),
            }
        })
    }

    /// A name from a module of the project. Packages pass names on, so failing that module, any file's will do.
    fn exported(&self, module: &str, name: &str) -> Option<Definition> {
        let (_, anywhere) = self.top_level.get(name)?.first().filter(|_| self.is_project(module))?;
        self.member_of_module(last_part(module), name).or(Some(*anywhere))
    }

    fn member_of_module(&self, module: &str, name: &str) -> Option<Definition> {
        let in_module = |file: usize| self.files.get(file).is_some_and(|file| last_part(file.module) == module);
        self.top_level.get(name)?.iter().find(|(file, _)| in_module(*file)).map(|(_, definition)| *definition)
    }

    fn is_project(&self, module: &str) -> bool {
        let package = module.split('.').next();
        package == Some("") || self.files.iter().any(|file| file.module.split('.').next() == package)
    }
}

/// Divides `chance` among the functions. The rest of a call goes to a library.
fn shared(functions: impl IntoIterator<Item = Id>, chance: f64, library: Option<Cost>) -> Callees {
    let functions: Vec<Id> = functions.into_iter().take(MAX_CANDIDATES).collect();
    let chance = if functions.is_empty() { 0.0 } else { chance };
    let mut cost = library.unwrap_or_default() * (1.0 - chance);
    cost += costs::CALL * chance;
    Callees { functions: functions.iter().map(|&id| (id, chance / functions.len() as f64)).collect(), cost }
}
