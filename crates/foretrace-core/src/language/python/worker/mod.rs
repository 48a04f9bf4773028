//! Starts interpreters with the probe and the driver in them.

mod contained;
mod greeting;
pub(crate) mod local;

use std::sync::OnceLock;

use anyhow::Result;

use super::environment::Environment;
use super::launch::TestLaunch;
use super::runner::Runner;
use super::syntax;
use crate::digest::Key;
use crate::error::usage;
use crate::language::TestRunner;
use crate::source::Tree;
use crate::worker::process::Process;
use crate::worker::{Host, Isolation, Options, Pacing, World};

/// How the driver is to run one subject's tests.
pub struct Driver {
    environment: Environment,
    runner: Runner,
    launch: TestLaunch,
    /// Whether importing the runner leaves the project alone. Finding that out takes an import, so only the first worker does.
    may_preload: OnceLock<bool>,
}

impl Driver {
    pub fn new(environment: &Environment, tree: &Tree, options: &Options) -> Result<Self> {
        let has_pytest = environment.has_pytest || is_pytest(tree);
        // An image, and a repository's own runner, come with all that their tests need.
        let is_given = environment.image.is_some() || matches!(options.runner, Some(Runner::Django | Runner::Sympy));
        let launch = if is_given { TestLaunch::default() } else { TestLaunch::of(tree) };
        // Arguments for pytest say that the user wants pytest.
        let own = launch.runner.filter(|_| options.runner_args.is_empty());
        let runner = options.runner.or(own).unwrap_or(if has_pytest { Runner::Pytest } else { Runner::Unittest });
        if runner == Runner::Manage && !environment.has_django {
            let python = environment.python.display();
            return Err(usage(format!("{python} has no Django"), "Install it there, or choose another --runner."));
        }
        if runner == Runner::Pytest && !has_pytest {
            let python = environment.python.display();
            return Err(usage(format!("{python} has no pytest"), "Install it there, or pass --runner unittest."));
        }
        if runner != Runner::Pytest && !options.runner_args.is_empty() {
            let message = format!("--runner-arg is for pytest, and these tests run with {}", runner.description());
            return Err(usage(message, "Leave it out."));
        }
        Ok(Self { environment: environment.clone(), runner, launch, may_preload: OnceLock::new() })
    }
}

impl TestRunner for Driver {
    fn name(&self) -> &'static str {
        self.runner.name()
    }

    fn description(&self) -> &'static str {
        self.runner.description()
    }

    fn advice(&self) -> &'static str {
        match self.runner {
            Runner::Pytest | Runner::Manage | Runner::Django | Runner::Sympy => {
                "Name the folder that holds the project and its tests, or a test file with --test."
            }
            Runner::Unittest => {
                "It looks for TestCase classes in files named test*.py. Plain test functions need pytest in the environment."
            }
        }
    }

    fn add_to(&self, key: Key) -> Key {
        if self.launch == TestLaunch::default() { key } else { key.field("launch", &self.launch) }
    }

    /// Programs also wait for memory, so they lose less than the probe's work does. The slope was 0.84 for SymPy, 0.67 for
    /// a plain loop, 0.62 for Jinja and 0.40 for NumPy's SVD.
    fn pacing(&self) -> Pacing {
        Pacing { file: "pace", build: foretrace_python_runtime::FILES[0].1.into(), elasticity: 0.7 }
    }

    fn start(&self, host: &Host, world: World) -> Result<Box<dyn Process>> {
        match &host.sandbox {
            Isolation::Local(sandbox) => local::start(self, host, sandbox, world),
            Isolation::Container(image) => contained::start(self, host, image, world),
        }
    }
}

/// Whether the project is pytest itself, which its environment then need not have.
fn is_pytest(tree: &Tree) -> bool {
    let paths = tree.sources.keys().filter(|path| path.ends_with("pytest.py") || path.ends_with("pytest/__init__.py"));
    paths.into_iter().any(|path| syntax::module_name(path, &tree.import_roots) == "pytest")
}
