//! Everything that is asked of git.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::location::{DAY, Fetched};
use crate::cache::{self, Cache, CacheEntry};
use crate::digest::Digest;
use crate::error::{failure, fatal, usage};
use crate::event::Event;
use crate::text::{last_words, pattern};
use crate::variables::Variables;
use foretrace_exec::guard;

pub const QUESTION_LIMIT: Duration = Duration::from_secs(120);
pub const TRANSFER_LIMIT: Duration = Duration::from_secs(3600);
pub const NEAREST_TAG: [&str; 4] = ["describe", "--tags", "--abbrev=0", "--match=*[0-9]*"];
const URL_FORMS: &str = "Write https://HOST/PATH, ssh://HOST/PATH, USER@HOST:PATH or file:///PATH, then @REV if you like. \
                         Percent-encode special characters in a password.";
const CHECKOUT: &str = "checkout";
pub const BARE: &str = "repository.git";
const TAG: &str = "tag";

/// A repository, and the revision that is wanted of it.
#[derive(Clone)]
pub struct Remote {
    /// As it was written: only git sees it.
    url: String,
    public_url: String,
    revision: Option<String>,
}

impl Remote {
    /// No error repeats the text, which may hold a password in a place where it cannot be recognised.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.strip_prefix("git+").unwrap_or(text);
        let with_scheme = pattern!(
            r"^(?<scheme>(?:https?|ssh|git|file)://)(?<user>[^/]*@)?(?<host>(?:\w[\w.-]*|\[[\da-fA-F:]+\])?(?::\d+)?)(?<path>/[^@?#]*)(?:@(?<revision>.*))?$"
        );
        let like_scp = pattern!(r"^(?<user>\w[\w.-]*@)?(?<host>\w[\w.-]*:)(?<path>[^@:-][^@:]*)(?:@(?<revision>.*))?$");
        let parts = if text.contains("://") { with_scheme.captures(text) } else { like_scp.captures(text) };
        let parts = parts.filter(|_| !text.contains(char::is_control));
        let malformed = || usage("the source is neither a folder nor a git URL that foretrace can read", URL_FORMS);
        let parts = parts.ok_or_else(malformed)?;
        let [scheme, user, host, path] =
            ["scheme", "user", "host", "path"].map(|name| parts.name(name).map_or("", |part| part.as_str()));
        let revision = parts.name("revision").map(|revision| revision.as_str().to_owned());
        // `user:password@host/path` with no scheme would pass for a host, a path and a revision.
        let is_password = scheme.is_empty() && user.is_empty() && revision.is_some() && !path.contains('/');
        if is_password || user.starts_with('-') || (host.is_empty() && scheme != "file://") {
            return Err(malformed());
        }
        if revision.as_ref().is_some_and(|revision| !pattern!(r"^\w[\w./+@-]*$").is_match(revision)) {
            return Err(usage("what follows the git URL's @ is not a branch, a tag or a commit", URL_FORMS));
        }
        // Over HTTP the user's name is often a token. Over SSH it is part of the address.
        let public_user = if scheme.starts_with("http") || user.contains(':') { "" } else { user };
        Ok(Self {
            url: format!("{scheme}{user}{host}{path}"),
            public_url: format!("{scheme}{public_user}{host}{path}"),
            revision,
        })
    }

    /// The source that names this revision of the same repository.
    pub fn at(&self, revision: &str) -> String {
        format!("{}@{revision}", self.url)
    }

    pub fn repository(&self) -> &str {
        let path = self.public_url.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/');
        path.rsplit(['/', ':']).next().unwrap_or(path)
    }

    /// The commit that is wanted, and a clone with all files of all commits up to it. One that has the commit is reused.
    pub fn fetch_history(
        &self,
        revision: Option<&str>,
        cache: &Cache,
        variables: &Variables,
    ) -> Result<(CacheEntry, String)> {
        let wanted = Self { revision: revision.map(str::to_owned).or(self.revision.clone()), ..self.clone() };
        let revision = wanted.revision.as_deref().unwrap_or("HEAD");
        let family = cache.family("histories", &self.public_url)?;
        let entry = family.find_or_make(&Digest::of(""), |folder| {
            git(folder, &["init", "--quiet", "--bare", BARE], QUESTION_LIMIT, variables).map(drop)
        })?;
        let run = |arguments: &[&str]| {
            git(&entry.folder.join(BARE), &[&["--git-dir=."], arguments].concat(), TRANSFER_LIMIT, variables)
        };
        let commit = |name: &str| {
            let found = run(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")]);
            found.ok().map(|commit| commit.trim().to_owned())
        };
        // The URL is stored nowhere, since it may hold credentials.
        let fetch = |names: &[&str]| {
            run(&[
                &[
                    "fetch",
                    "--quiet",
                    "--prune",
                    "--update-shallow",
                    "--update-head-ok",
                    "--no-write-fetch-head",
                    "--",
                    &self.url,
                ],
                names,
            ]
            .concat())
        };
        let own_name = format!("refs/wanted/{}", Digest::of(revision).short());
        let is_commit = pattern!("^[0-9a-fA-F]{4,64}$").is_match(revision);
        if let Some(commit) = commit(revision).filter(|commit| is_commit && commit.starts_with(revision)) {
            return Ok((entry, commit));
        }
        (cache.notify)(Event::Step(format!("Fetching the history of {}", self.public_url)));
        if let Err(error) = fetch(&["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]) {
            let earlier = commit(&own_name).ok_or_else(|| self.unreachable(&error))?;
            (cache.notify)(Event::Warning(format!("cannot reach {}; using what was fetched before", self.public_url)));
            return Ok((entry, earlier));
        }
        let found = commit(revision).filter(|_| is_commit);
        let found = found.or_else(|| fetch(&[&format!("+{revision}:{own_name}")]).ok().and_then(|_| commit(&own_name)));
        let found = found.ok_or_else(|| wanted.no_such_revision())?;
        Ok((entry, found))
    }

    pub fn fetch(&self, cache: &Cache, variables: &Variables) -> Result<Fetched> {
        if variables.which("git").is_none() {
            return Err(failure("git is not on PATH", "Install git, or download the project and name its folder."));
        }
        let family = cache.family("clones", &self.public_url)?;
        let revision = self.revision.as_deref().unwrap_or("HEAD");
        let last_seen = family.folder.join(format!("revision-{}", Digest::of(revision).short()));
        let earlier = fs::read_to_string(&last_seen).ok().filter(|commit| family.find(&Digest::of(commit)).is_some());
        let commit = match earlier {
            Some(commit) if commit == revision => commit,
            _ => match (self.references(&family.folder, revision, variables), earlier) {
                (Ok(references), _) => self.resolve(revision, &references)?,
                (Err(error), None) => return Err(self.unreachable(&error)),
                (Err(_), Some(commit)) => {
                    let warning = format!("cannot reach {}; using the commit that was fetched before", self.public_url);
                    (cache.notify)(Event::Warning(warning));
                    commit
                }
            },
        };
        let entry = family.find_or_make(&Digest::of(&commit), |folder| {
            (cache.notify)(Event::Step(format!("Cloning {self}")));
            self.clone_into(folder, &commit, cache, variables)
        })?;
        fs::write(last_seen, commit)?;
        let [tag, day] = [TAG, DAY].map(|name| fs::read_to_string(entry.folder.join(name)).ok());
        Ok(Fetched { root: entry.folder.join(CHECKOUT), tag, day, entry: Some(entry) })
    }

    fn references(&self, folder: &Path, revision: &str, variables: &Variables) -> Result<String> {
        git(folder, &["ls-remote", "--", &self.url, revision, &format!("{revision}^{{}}")], QUESTION_LIMIT, variables)
    }

    fn resolve(&self, revision: &str, references: &str) -> Result<String> {
        let commits: BTreeMap<&str, &str> =
            references.lines().filter_map(|line| line.split_once('\t')).map(|(commit, name)| (name, commit)).collect();
        let names = ["", "refs/", "refs/tags/", "refs/heads/"].map(|prefix| format!("{prefix}{revision}"));
        let found =
            names.iter().find_map(|name| commits.get(&*format!("{name}^{{}}")).or_else(|| commits.get(&**name)));
        let commit = found.copied().unwrap_or(revision);
        let is_commit = pattern!("^[0-9a-fA-F]{4,64}$").is_match(commit);
        is_commit.then(|| commit.to_owned()).ok_or_else(|| self.no_such_revision())
    }

    fn clone_into(&self, folder: &Path, commit: &str, cache: &Cache, variables: &Variables) -> Result<()> {
        // The history is needed for its tags, but not the files of old commits.
        let clone =
            ["clone", "--quiet", "--no-checkout", "--filter=blob:none", "--origin=origin", "--", &self.url, CHECKOUT];
        git(folder, &clone, TRANSFER_LIMIT, variables).map_err(|error| self.unreachable(&error))?;
        let checkout = folder.join(CHECKOUT);
        let run = |arguments: &[&str]| git(&checkout, arguments, TRANSFER_LIMIT, variables);
        let object = format!("{commit}^{{commit}}");
        if run(&["cat-file", "-e", &object]).is_err() {
            // A commit on no branch, such as a pull request's, does not come with a clone.
            let revision = self.revision.as_deref().unwrap_or(commit);
            run(&["fetch", "--quiet", "--", "origin", revision]).map_err(|_| self.no_such_revision())?;
        }
        run(&["checkout", "--quiet", "--detach", &object, "--"]).map_err(|error| self.unreachable(&error))?;
        if checkout.join(".gitmodules").exists()
            && let Err(error) = run(&["submodule", "--quiet", "update", "--init", "--recursive"])
        {
            (cache.notify)(Event::Warning(format!("a submodule of {self} is left out:{error}")));
        }
        for (name, text) in [(TAG, nearest_tag(&checkout, variables)), (DAY, last_day(&checkout, variables))] {
            text.map_or(Ok(()), |text| fs::write(folder.join(name), text))?;
        }
        // Its configuration holds the URL with any credentials.
        cache::remove(&checkout.join(".git"));
        Ok(())
    }

    fn unreachable(&self, error: &anyhow::Error) -> anyhow::Error {
        failure(
            format!("cannot clone {}:{error}", self.public_url),
            "Check the URL, and that `git clone` works on it without asking anything.",
        )
    }

    fn no_such_revision(&self) -> anyhow::Error {
        let revision = self.revision.as_deref().unwrap_or("HEAD");
        usage(
            format!("{} has no branch, tag or commit {revision}", self.public_url),
            "`git ls-remote URL` lists its branches and tags.",
        )
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.public_url)?;
        self.revision.iter().try_for_each(|revision| write!(f, "@{revision}"))
    }
}

/// The files under `folder` that are tracked or not ignored, if it is in a repository that git can read.
pub fn visible_files(folder: &Path, variables: &Variables) -> Option<BTreeSet<String>> {
    let list = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
    let listed = git(folder, &list, QUESTION_LIMIT, variables).ok()?;
    let mut files = BTreeSet::new();
    for path in listed.split('\0').map(|path| path.trim_end_matches('/')).filter(|path| !["", "."].contains(path)) {
        let full = folder.join(path);
        // A submodule or a nested repository is listed as one entry.
        if full.join(".git").exists() && !full.is_symlink() {
            files.extend(visible_files(&full, variables).into_iter().flatten().map(|inner| format!("{path}/{inner}")));
        } else {
            files.insert(path.to_owned());
        }
    }
    Some(files)
}

pub fn nearest_tag(folder: &Path, variables: &Variables) -> Option<String> {
    folder.join(".git").exists().then_some(())?;
    let tag = git(folder, &NEAREST_TAG, QUESTION_LIMIT, variables).ok()?;
    Some(tag.trim().to_owned())
}

/// The day of the latest commit, if git tracks files in this folder.
pub fn last_day(folder: &Path, variables: &Variables) -> Option<String> {
    folder.ancestors().find(|above| above.join(".git").exists())?;
    let ask = |question: &[&str]| git(folder, question, QUESTION_LIMIT, variables).ok().filter(|said| !said.is_empty());
    ask(&["ls-tree", "HEAD"])?;
    ask(&["log", "-1", "--no-show-signature", "--date=short", "--format=%cd"]).map(|day| day.trim().to_owned())
}

/// Makes `folder` a repository with one empty, tagged commit, from which every tool that asks git gets a version.
/// `SETUPTOOLS_SCM_PRETEND_VERSION` serves only one such tool, and would give its version to dependencies too.
pub fn imitate_release(folder: &Path, tag: &str, variables: &Variables) -> Result<()> {
    let mut plain = variables.clone();
    plain
        .0
        .extend([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")].map(|(k, v)| (k.into(), v.into())));
    for role in ["AUTHOR", "COMMITTER"] {
        let identity = [("NAME", "foretrace"), ("EMAIL", "foretrace@localhost"), ("DATE", "2020-01-01T00:00:00Z")];
        plain.0.extend(identity.map(|(field, value)| (format!("GIT_{role}_{field}").into(), value.into())));
    }
    let steps: [&[&str]; 3] = [
        &["init", "--quiet"],
        &["commit", "--quiet", "--allow-empty", "-m", "Build"],
        &["tag", "-m", "Build", "--", tag],
    ];
    steps.iter().try_for_each(|step| git(folder, step, QUESTION_LIMIT, &plain).map(drop))
}

pub fn require(variables: &Variables) -> Result<()> {
    variables.which("git").map(drop).ok_or_else(|| fatal("git is not on PATH", "Install git."))
}

/// Returns what git printed. An error holds git's last words, on lines of their own.
pub fn git(folder: &Path, arguments: &[&str], limit: Duration, variables: &Variables) -> Result<String> {
    let mut command = command(folder, variables);
    command.args(arguments);
    Ok(String::from_utf8_lossy(&printed(command, limit)?).into_owned())
}

pub fn printed(command: Command, limit: Duration) -> Result<Vec<u8>> {
    let output = guard::output(command, limit).map_err(|error| anyhow!(" git: {error}"))?;
    if !output.status.success() {
        return Err(anyhow!(last_words(&output.stderr)));
    }
    Ok(output.stdout)
}

pub fn command(folder: &Path, variables: &Variables) -> Command {
    let mut command = variables.command("git");
    // No daemon, hook or upkeep: they would write to the repository or outlive the command.
    for setting in ["core.fsmonitor=false", "core.hooksPath=/dev/null", "gc.auto=0", "maintenance.auto=false"] {
        command.args(["-c", setting]);
    }
    command.current_dir(folder).envs([
        ("GIT_OPTIONAL_LOCKS", "0"),
        ("GIT_TERMINAL_PROMPT", "0"),
        ("GIT_ASKPASS", ""),
        ("GCM_INTERACTIVE", "never"),
        ("SSH_ASKPASS_REQUIRE", "never"),
    ]);
    command
}

/// For work whose result must not depend on the user's settings or language.
pub fn without_settings(command: &mut Command) -> &mut Command {
    command
        .env_remove("GIT_CONFIG_PARAMETERS")
        .env_remove("GIT_DIFF_OPTS")
        .args(["-c", "core.attributesFile=/dev/null"])
        .envs([
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_CONFIG_COUNT", "0"),
            ("GIT_ATTR_NOSYSTEM", "1"),
            ("LC_ALL", "C"),
        ])
}
