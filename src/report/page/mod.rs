//! The report: one HTML file that needs nothing else.
//!
//! The template draws the leaderboard, the plots and the builds, so they can be read where scripts are off. The items
//! are far larger, so they travel as compressed JSON, and the script draws the one that is chosen.

mod board;
mod items;
mod line_store;
mod plot;
mod provenance;

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::words::{counted, notes};
use crate::error::failure;
use crate::score::Scores;
use crate::suite::Suite;
use crate::task;
use items::{Items, Limits};

const FILE_NAME: &str = "report.html";
const TEMPLATES: [(&str, &str); 4] = [
    ("page.html", include_str!("assets/page.html")),
    ("board.html", include_str!("assets/board.html")),
    ("plots.html", include_str!("assets/plots.html")),
    ("provenance.html", include_str!("assets/provenance.html")),
];
const STYLE: &str = concat!(include_str!("assets/page.css"), include_str!("assets/items.css"));
const SCRIPT: &str = include_str!("assets/page.js");

/// Writes the suite's report, and returns its path. A reader finds the old page or the new one, never a part.
pub fn write(suite: &Suite, scores: &Scores) -> Result<PathBuf> {
    let html = Page::of(suite, scores, Limits::USUAL)?.render()?;
    let path = suite.folder().join(FILE_NAME);
    replace(suite.folder(), &path, &html).map_err(|error| {
        failure(
            format!("cannot write {}: {error}", path.display()),
            "Check that you may write there and that the disk has room, then run `foretrace report`.",
        )
    })?;
    Ok(path)
}

fn replace(folder: &Path, path: &Path, text: &str) -> std::io::Result<()> {
    // A temporary file is private unless it is told otherwise, and a report is for sharing. The umask still applies.
    let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

/// Everything that the templates show.
#[derive(Serialize)]
struct Page {
    /// Counts for the head of the page.
    totals: Vec<String>,
    /// What a reader must know before trusting the scores.
    cautions: Vec<String>,
    tasks: Vec<TaskSection>,
    items: Items,
    provenance: provenance::Provenance,
}

#[derive(Serialize)]
struct TaskSection {
    name: &'static str,
    boards: Vec<board::Board>,
    plots: Vec<plot::Figure>,
}

impl Page {
    fn of(suite: &Suite, scores: &Scores, limits: Limits) -> Result<Self> {
        let items = Items::of(suite, scores, limits)?;
        let provenance = provenance::Provenance::of(suite)?;
        let mut tasks = Vec::new();
        for scored in &scores.tasks {
            let task = task::named(&scored.name)?;
            let plots = task.view.plots.iter().filter_map(|plot| plot::figure(plot, scored, scores, &items.points));
            let boards = board::boards(&task.view, scored, scores);
            tasks.push(TaskSection { name: task.name, boards, plots: plots.collect() });
        }
        let baselines = scores.models.iter().filter(|model| model.baseline).count();
        let totals = vec![
            counted(items.total, "item"),
            counted(scores.tasks.iter().map(|task| task.groups).sum(), "group"),
            counted(scores.models.len() - baselines, "model"),
            counted(baselines, "baseline"),
        ];
        let failed = scores.models.iter().filter(|model| model.provider_errors > 0).map(|model| {
            let requests = counted(model.provider_errors, "request");
            format!("The run is incomplete: {requests} to {} failed at the provider.", model.name)
        });
        let cautions = provenance.unfinished().chain(failed).chain(notes(scores)).collect();
        Ok(Self { totals, cautions, tasks, items, provenance })
    }

    fn render(&self) -> Result<String> {
        // Every value is escaped, because the templates' names end in `.html`.
        let mut jinja = minijinja::Environment::new();
        jinja.set_undefined_behavior(minijinja::UndefinedBehavior::Strict);
        jinja.set_trim_blocks(true);
        jinja.set_lstrip_blocks(true);
        for (name, source) in TEMPLATES {
            jinja.add_template(name, source)?;
        }
        let values = minijinja::context! {
            style => STYLE,
            script => SCRIPT,
            script_digest => BASE64_STANDARD.encode(Sha256::digest(SCRIPT)),
            version => env!("CARGO_PKG_VERSION"),
            ..minijinja::Value::from_serialize(self)
        };
        jinja.get_template("page.html")?.render(values).context("cannot render the report")
    }
}

#[cfg(test)]
mod tests;
