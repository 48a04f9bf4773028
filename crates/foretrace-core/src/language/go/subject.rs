//! Makes a subject of a Go module.

use std::sync::Arc;

use anyhow::Result;

use super::Go;
use super::installation::Installation;
use super::modules::Modules;
use super::runtime::Runtime;
use crate::digest::Digest;
use crate::error::usage;
use crate::language::{TestRunner, Toolchain};
use crate::source::shown::Ignored;
use crate::source::{Checkout, Subject, Tree, snapshot};
use crate::worker;

#[derive(Debug, Clone)]
pub struct GoEnvironment {
    pub runtime: Runtime,
    pub modules: Modules,
}

pub fn prepare(
    Checkout { source, name, kind, fetched, excluded, cache, variables, options, .. }: Checkout,
) -> Result<Subject> {
    let project = snapshot::list(&fetched.root, &source, cache)?;
    if !project.has("go.mod") {
        return Err(usage(format!("{source} has no go.mod"), "Name the module's own folder, which has that file."));
    }
    let go = Installation::find(variables)?;
    let (entry, root) = snapshot::take(&[&project], &source, &name, cache)?;
    let modules = Modules::fetch(&root, &source, &go, cache, (variables, &options.test_variables))?;
    let runtime = Runtime::prepare(go, &modules.standard, cache)?;
    let tree = Tree::new(&Go, root, project, Vec::new(), Ignored::of(&kind, variables), &excluded, cache);
    let in_use = fetched.entry.into_iter().chain([entry]).collect();
    Ok(Subject { source, name, tree, environment: Arc::new(GoEnvironment { runtime, modules }), _in_use: in_use })
}

impl Toolchain for GoEnvironment {
    fn version(&self) -> &str {
        &self.runtime.go.version
    }

    fn digest(&self) -> &Digest {
        &self.modules.digest
    }

    fn test_runner(&self, _: &Tree, _: &worker::Options) -> Result<Box<dyn TestRunner>> {
        Ok(Box::new(self.clone()))
    }
}
