//! The published questions of SWE-Flux (arXiv 2609.28449) as `runtime` items. They come with their answers, so nothing
//! runs: each needs only its repository's files.

mod checkout;
pub mod rules;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

pub use checkout::is_checkout;
use checkout::{Oracle, PublishedQuestion, python_files};

use super::TASK;
use super::shapes::PublishedMeta;
use crate::digest::{Digest, seeded};
use crate::error::is_fatal;
use crate::event::Notify;
use crate::language::python::syntax::{self, Outline};
use crate::language::slice::{self, Docstrings, SliceFile};
use crate::record::Refusal;
use crate::source;
use crate::source::dataset::Filter;
use crate::suite::{Excerpt, Exclusion, Item, Prompt, Suite, prompt_digest};
use crate::task::{Builder, CandidateResult, Candidates, ItemSet, Request, Summary, order};

const TEMPLATE: &str = include_str!("prompt.jinja");
/// A folder here, named as in `qa_instances`, is used instead of a clone.
const LOCAL: &str = "repositories";

pub fn is_published(item: &Item) -> bool {
    item.meta["benchmark"] == "SWE-Flux"
}

/// A repository's Python files, by path, and the blob that lists them.
struct Repository {
    texts: BTreeMap<String, String>,
    tree: Digest,
}

fn module_of(path: &str) -> String {
    syntax::module_name(path, &["".into(), "src".into(), "lib".into()])
}

pub fn build(source: &str, filter: &Filter, suite: &Suite, request: &Request, notify: Notify) -> Result<Summary> {
    let root = Path::new(source).canonicalize()?;
    let entries = checkout::entries(&root, filter)?;
    let entries = order::spread(entries, &request.seed.to_string(), |entry| [entry.repo.clone(), entry.id.clone()]);
    let builder = Builder::new(TASK.name, &root.display().to_string(), suite, request, notify);
    let names: Vec<_> = entries.iter().enumerate().map(|(place, entry)| (place, &entry.repo, &entry.id)).collect();
    let candidates = Candidates { all: &names, noun: "questions", flag: "--instance", least_items: 1 };
    builder.try_in_order(std::iter::once(BTreeMap::new()), candidates, |repositories, &(place, repo, id)| {
        let entry = &entries[place];
        if !repositories.contains_key(repo) {
            repositories.insert(repo, open(&root, repo, suite, notify)?);
        }
        let made = match (entry.oracle(), &repositories[&entry.repo]) {
            (Err(why), _) => Err(("its oracle.json cannot be read", why)),
            (_, Err(why)) => Err(("its repository cannot be had", why.clone())),
            (Ok(oracle), Ok(repository)) => item(entry, &oracle, repository, suite, request)?,
        };
        Ok(match made {
            Ok(item) => ItemSet::new([item], 1).into(),
            Err(refusal) => CandidateResult::from(Exclusion::of(&format!("{repo}/{id}"), refusal)),
        })
    })
}

fn open(root: &Path, repo: &str, suite: &Suite, notify: Notify) -> Result<Result<Repository, String>> {
    let local = root.join(LOCAL).join(repo);
    let advice = format!("its files may be put in {}", local.display());
    let files = match checkout::address(repo) {
        _ if local.is_dir() => python_files(&local.canonicalize()?),
        None => return Ok(Err(format!("foretrace does not know it; {advice}"))),
        Some(address) => match source::read_files(&address, notify, python_files) {
            Ok(files) => files,
            Err(error) if is_fatal(&error) => return Err(error),
            Err(error) => return Ok(Err(format!("{advice}; {error:#}"))),
        },
    };
    let tree =
        suite.put_tree(files.iter().map(|(path, text)| (path.clone(), module_of(path), text.clone())).collect())?;
    Ok(Ok(Repository { texts: files.into_iter().collect(), tree }))
}

fn words(text: &str, also: &[char]) -> BTreeSet<String> {
    let words = text.split(|c: char| !(c.is_alphanumeric() || c == '_' || also.contains(&c)));
    words.map(|word| word.trim_matches('.').to_owned()).collect()
}

/// The files that a text names, by their path or as the module of a dotted name.
fn named<'a>(text: &str, repository: &'a Repository) -> BTreeSet<&'a str> {
    let modules: BTreeMap<String, &str> =
        repository.texts.keys().map(|path| (module_of(path), path.as_str())).collect();
    let file = |word: &String| {
        let prefixes = word.rmatch_indices('.').map(|(at, _)| &word[..at]);
        let module = [word.as_str()]
            .into_iter()
            .chain(prefixes)
            .filter(|name| name.contains('.'))
            .find_map(|name| modules.get(name));
        repository.texts.get_key_value(word).map(|(path, _)| path.as_str()).or(module.copied())
    };
    words(text, &['.', '/', '-']).iter().filter_map(file).collect()
}

/// The question's own files, those that it names, and those that its files import if there is room.
fn excerpts(
    entry: &PublishedQuestion,
    question: &str,
    repository: &Repository,
    suite: &Suite,
    request: &Request,
) -> Result<Result<Vec<Excerpt>, Refusal>> {
    let own = entry.files();
    if own.is_empty() {
        return Ok(Err(("has no test", "its folder files/ holds no testcase.py, test_*.py or *_test.py".into())));
    }
    let tests = Vec::from_iter(own.iter().map(|(_, text)| text.as_str())).join("\n");
    let all = format!("{question}\n{tests}");
    let mentioned = words(&all, &[]);
    for (text, docstrings) in
        [(&*all, Docstrings::Whole), (question, Docstrings::Whole), (question, Docstrings::Hollow)]
    {
        let others = named(text, repository).into_iter().filter(|path| !own.iter().any(|(own, _)| own == path));
        let others = others.map(|path| (path, repository.texts[path].as_str(), false));
        let files: Vec<_> = others.chain(own.iter().map(|(path, text)| (path.as_str(), text.as_str(), true))).collect();
        let outlines: Vec<Outline> =
            files.iter().map(|(_, text, _)| Outline::parse(text).unwrap_or_default()).collect();
        let slices = files.iter().zip(&outlines).map(|((_, text, is_own), outline)| {
            let is_needed =
                |name: &&String| *is_own || name.rsplit('.').next().is_some_and(|last| mentioned.contains(last));
            let ran = outline.methods().map(|method| &method.name).filter(is_needed).cloned().collect();
            SliceFile { versions: vec![(*text, outline)], ran }
        });
        let mut random = seeded(request.seed, &["context", &entry.id]);
        if let Some(shown) = slice::fit(&Vec::from_iter(slices), request.context_chars, docstrings, &mut random) {
            let excerpt = |((path, text, _), shown): (&(&str, &str, bool), Vec<Vec<_>>)| {
                Ok(Excerpt {
                    path: (*path).into(),
                    module: module_of(path),
                    blob: suite.put_blob(text)?,
                    shown: shown.concat(),
                })
            };
            return files.iter().zip(shown).map(excerpt).collect::<Result<_>>().map(Ok);
        }
    }
    Ok(Err((
        "does not fit --context-chars",
        format!("what it names needs more than {} characters", request.context_chars),
    )))
}

fn item(
    entry: &PublishedQuestion,
    oracle: &Oracle,
    repository: &Repository,
    suite: &Suite,
    request: &Request,
) -> Result<Result<Item, Refusal>> {
    let files = match excerpts(entry, &oracle.question, repository, suite, request)? {
        Ok(files) => files,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let shape = format!("{:#}", json!({"answer": oracle.template_answer}));
    let prompt = Prompt {
        templates: vec![("user".to_owned(), suite.put_blob(TEMPLATE)?)],
        values: [("question".into(), oracle.question.as_str().into()), ("shape".into(), shape.into())]
            .into_iter()
            .collect(),
        files,
        tree: Some(repository.tree.clone()),
    };
    let id = format!("{}/sweflux/{}/{}", TASK.name, entry.repo, entry.id);
    Ok(Ok(Item {
        group: id.clone(),
        id,
        task: TASK.name.to_owned(),
        kind: oracle.kind().to_owned(),
        prompt_digest: prompt_digest(&suite.messages(&prompt)?),
        prompt,
        truth: json!({"answer": oracle.oracle_answer}),
        meta: json!(PublishedMeta {
            benchmark: "SWE-Flux".into(),
            repo: entry.repo.clone(),
            question_id: entry.id.clone()
        }),
        reference: Value::Null,
    }))
}
