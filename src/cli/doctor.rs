//! `foretrace doctor`

use anyhow::Result;
use indicatif::DecimalBytes;
use serde::Serialize;

use super::output;
use foretrace_core::error::{Problem, failure};
use foretrace_core::language::go::installation::Installation;
use foretrace_core::language::python::environment::tools::{self, InstallerProgram, Python, SUPPORTED_MINORS};
use foretrace_exec::sandbox::Sandbox;

/// The first that can be told to leave the user's settings aside.
const FIRST_GIT: [u64; 2] = [2, 32];
const LITTLE_ROOM: u64 = 1_000_000_000;

#[derive(clap::Args)]
pub struct Args {
    /// Write JSON instead of text
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    status: Status,
    found: Vec<String>,
    advice: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    /// It works, with the gaps that the advice is about.
    Partial,
    Missing,
}

impl Check {
    fn new(name: &'static str, found: Vec<String>, advice: Vec<String>) -> Self {
        Self { name, status: if advice.is_empty() { Status::Ok } else { Status::Partial }, found, advice }
    }

    fn missing(name: &'static str, found: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { name, status: Status::Missing, found: vec![found.into()], advice: vec![advice.into()] }
    }

    fn failed(name: &'static str, error: &anyhow::Error) -> Self {
        let advice = error.downcast_ref::<Problem>().map(|problem| problem.hint.clone());
        Self { name, status: Status::Missing, found: vec![format!("{error:#}")], advice: Vec::from_iter(advice) }
    }

    fn text(&self) -> String {
        let status = match self.status {
            Status::Ok => "ok",
            Status::Partial => "partial",
            Status::Missing => "missing",
        };
        let advice = self.advice.iter().map(|advice| format!("hint: {advice}"));
        let lines = Vec::from_iter(self.found.iter().cloned().chain(advice));
        format!("{:<11}{status:<9}{}", self.name, lines.join("\n").replace('\n', &format!("\n{:20}", "")))
    }
}

pub fn run(args: Args) -> Result<()> {
    let pythons = tools::pythons();
    let checks = [python(&pythons), installer(&pythons), go(), git(), isolation(), docker(), cache()];
    match args.json {
        true => output::json(&serde_json::json!({"checks": checks, "interpreters": serde_json::to_value(&pythons)?}))?,
        false => output::text(Vec::from_iter(checks.iter().map(Check::text)).join("\n"))?,
    }
    let [python, _, go, _, isolation, docker, cache] = checks.map(|check| check.status != Status::Missing);
    if cache && (((python || go) && isolation) || docker) {
        return Ok(());
    }
    Err(failure("no test can be run on this machine", "Follow the hints of the checks that are `missing`."))
}

fn python(pythons: &[Python]) -> Check {
    let absent = Vec::from_iter(SUPPORTED_MINORS.filter(|minor| pythons.iter().all(|python| python.minor != *minor)));
    if pythons.is_empty() {
        let found = "no CPython from 3.6 to 3.15 on PATH or among those of uv, pyenv and conda";
        return Check::missing("python", found, tools::how_to_install(12));
    }
    let found = pythons.iter().map(|python| format!("{:<8} {}", python.version, python.path.display()));
    let advice = absent.first().map(|first| {
        let absent = Vec::from_iter(absent.iter().map(|minor| format!("3.{minor}"))).join(", ");
        format!(
            "There is no {absent}, which matters only if a project or a recipe asks for it.\n{}",
            tools::how_to_install(*first)
        )
    });
    Check::new("python", found.collect(), Vec::from_iter(advice))
}

fn installer(pythons: &[Python]) -> Check {
    let versions = |installer| {
        let served = pythons.iter().filter(|python| python.installer == installer);
        Some(Vec::from_iter(served.map(|python| format!("3.{}", python.minor))).join(", "))
            .filter(|all| !all.is_empty())
    };
    let (mut found, mut advice) = (Vec::new(), Vec::new());
    match tools::program("uv") {
        Some(InstallerProgram { path, version: Some(version) }) => {
            found.push(format!("uv {version}, {}", path.display()))
        }
        Some(InstallerProgram { path, version: None }) => {
            return Check::missing(
                "installer",
                format!("{} does not run", path.display()),
                "Install uv again, or take it off PATH.",
            );
        }
        None => advice.push("Install uv, which builds environments faster than pip.".into()),
    }
    found.extend(versions(Some("pip")).map(|versions| format!("venv and pip, for Python {versions}")));
    advice.extend(versions(None).map(|versions| {
        format!("Python {versions} lacks ensurepip: install the system's python3-venv package, or use --python.")
    }));
    if found.is_empty() {
        return Check::missing(
            "installer",
            "neither uv nor pip",
            "Install uv, or name a built environment with --python.",
        );
    }
    Check::new("installer", found, advice)
}

fn go() -> Check {
    match Installation::on_path() {
        Ok(go) => Check::new("go", vec![format!("{}, {}", go.version, go.program().display())], Vec::new()),
        Err(error) => Check::failed("go", &error),
    }
}

fn git() -> Check {
    let needed = "git URLs, instances and --bugs history need";
    let Some(InstallerProgram { path, version: Some(version) }) = tools::program("git") else {
        return Check::missing("git", "no git on PATH that runs", format!("Install git, which {needed}."));
    };
    let is_old = version.split('.').map_while(|part| part.parse::<u64>().ok()).lt(FIRST_GIT);
    let advice = is_old.then(|| format!("Upgrade git: {needed} {}.{} or later.", FIRST_GIT[0], FIRST_GIT[1]));
    Check::new("git", vec![format!("git {version}, {}", path.display())], Vec::from_iter(advice))
}

fn isolation() -> Check {
    match Sandbox::detect() {
        Ok(sandbox) => {
            let gaps = sandbox.missing();
            let advice = (!gaps.is_empty()).then(|| {
                "Use a host that allows user namespaces, with FORETRACE_SANDBOX unset.\n\
                 A default Docker container forbids them, and so does AppArmor on recent Ubuntu releases."
                    .into()
            });
            let found = [sandbox.level_name().to_owned()].into_iter().chain(gaps).collect();
            Check::new("isolation", found, Vec::from_iter(advice))
        }
        Err(error) => Check::failed("isolation", &error),
    }
}

fn docker() -> Check {
    match foretrace_exec::docker::describe() {
        Ok(engine) => Check::new("docker", vec![engine], Vec::new()),
        Err(why) => {
            let advice = "Only SWE-bench's images need it; --environments runs instances without.\n\
                          Start the engine, check that you may use its socket, or set DOCKER_HOST.";
            Check::missing("docker", why, advice)
        }
    }
}

fn cache() -> Check {
    match tools::cache() {
        Ok((folder, free)) => {
            let room = free.map(|free| format!(", {} free", DecimalBytes(free))).unwrap_or_default();
            let advice = free
                .filter(|free| *free < LITTLE_ROOM)
                .map(|_| "An environment takes up to several hundred MB. Try `foretrace cache clean`.".into());
            Check::new("cache", vec![format!("{}{room}", folder.display())], Vec::from_iter(advice))
        }
        Err(error) => Check::failed("cache", &error),
    }
}
