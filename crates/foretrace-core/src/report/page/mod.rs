//! The report: one HTML file that needs nothing else.
//!
//! The template draws the findings, the tables and the plots, so they can be read where scripts are off. The items
//! are far larger, so they travel as compressed JSON, and the script draws the one that is chosen.

mod board;
mod cost;
mod findings;
mod grid;
mod items;
mod ladder;
mod line_store;
mod packer;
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

use super::words::{counted, notes, spending};
use crate::error::failure;
use crate::score::{ScoredModel, Scores};
use crate::suite::Suite;
use crate::task;
use items::{Items, PageLimits};

const FILE_NAME: &str = "report.html";
const TEMPLATES: &[(&str, &str)] = &[
    ("page.html", include_str!("assets/page.html")),
    ("findings.html", include_str!("assets/findings.html")),
    ("board.html", include_str!("assets/board.html")),
    ("grid.html", include_str!("assets/grid.html")),
    ("breakdowns.html", include_str!("assets/breakdowns.html")),
    ("plots.html", include_str!("assets/plots.html")),
    ("ladder.html", include_str!("assets/ladder.html")),
    ("cost.html", include_str!("assets/cost.html")),
    ("study.html", include_str!("assets/study.html")),
    ("provenance.html", include_str!("assets/provenance.html")),
];
const STYLE: &str =
    concat!(include_str!("assets/page.css"), include_str!("assets/findings.css"), include_str!("assets/items.css"));
/// Each comes after those that it imports, so they are one module once the imports are dropped.
const MODULES: &str = concat!(
    include_str!("assets/dom.js"),
    include_str!("assets/source.js"),
    include_str!("assets/detail.js"),
    include_str!("assets/filters.js"),
    include_str!("assets/page.js"),
);
/// As many as the style has.
const COLOURS: usize = 8;

/// Whether the page holds the project's code, and whatever may quote it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Shown,
    Hidden,
}

/// The class that gives a model one colour throughout the page.
fn series(scores: &Scores, model: &ScoredModel) -> String {
    let place = scores.models.iter().position(|other| other.id == model.id).unwrap_or_default();
    if model.baseline { "baseline".into() } else { format!("model-{}", place % COLOURS) }
}

/// Writes the suite's report to `out`, or else into the suite's folder, and returns its path.
pub fn write(suite: &Suite, scores: &Scores, source: Source, out: Option<&Path>) -> Result<PathBuf> {
    let html = Page::of(suite, scores, PageLimits::USUAL, source)?.render()?;
    let out = out.unwrap_or(suite.folder());
    let path = if out.is_dir() { out.join(FILE_NAME) } else { out.to_owned() };
    replace(&path, &html).map_err(|error| {
        failure(
            format!("cannot write {}: {error}", path.display()),
            "Check that you may write there and that the disk has room, or name another file with `foretrace report --out`.",
        )
    })?;
    Ok(path)
}

/// A reader finds the old page or the new one, never a part.
fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    // A link or a device, such as /dev/stdout, is written through and must stay what it is.
    if path.symlink_metadata().is_ok_and(|it| !it.is_file()) && !path.ends_with(FILE_NAME) {
        return std::fs::write(path, text);
    }
    let folder = path.parent().unwrap_or(path);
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
    correlations: Vec<grid::Grid>,
    studies: Vec<super::studies::Chapter>,
    items: Items,
    has_source: bool,
    spending: Vec<String>,
    provenance: provenance::Provenance,
}

#[derive(Serialize)]
struct TaskSection {
    name: &'static str,
    about: &'static str,
    size: String,
    findings: Option<findings::Findings>,
    boards: Vec<board::Board>,
    dimensions: Vec<grid::Dimension>,
    confusions: Vec<(&'static str, Vec<grid::Grid>)>,
    plots: Vec<plot::Figure>,
    ladder: Option<ladder::LadderPlots>,
    cost: Option<cost::CostPlot>,
}

impl Page {
    fn of(suite: &Suite, scores: &Scores, limits: PageLimits, source: Source) -> Result<Self> {
        let items = Items::of(suite, scores, limits, source)?;
        let provenance = provenance::Provenance::of(suite, source)?;
        let mut tasks = Vec::new();
        for scored in &scores.tasks {
            let task::Task { name, view, .. } = task::named(&scored.name)?;
            tasks.push(TaskSection {
                name,
                about: view.about,
                size: format!("{} in {}", counted(scored.items, "item"), counted(scored.groups, "group")),
                findings: findings::findings(scored, scores),
                boards: board::boards(view, scored, scores),
                dimensions: grid::dimensions(scored, scores),
                confusions: view.confusions.iter().map(|it| (it.title, grid::confusions(it, scored, scores))).collect(),
                plots: view.plots.iter().filter_map(|plot| plot::figure(plot, scored, scores, &items.points)).collect(),
                ladder: ladder::plots(scored, scores),
                cost: cost::plot(scored, scores),
            });
        }
        let baselines = scores.models.iter().filter(|model| model.baseline && model.answered > 0).count();
        let totals = vec![
            counted(items.total, "item"),
            counted(scores.models.iter().filter(|model| !model.baseline).count(), "model"),
            counted(baselines, "baseline"),
        ];
        let failed = scores.models.iter().filter(|model| model.provider_errors > 0).map(|model| {
            let requests = counted(model.provider_errors, "request");
            format!("The run is incomplete: {requests} to {} failed at the provider.", model.name)
        });
        let cautions = provenance.unfinished().chain(failed).chain(notes(scores)).collect();
        let (correlations, has_source) = (grid::correlations(scores), source == Source::Shown);
        Ok(Self {
            totals,
            cautions,
            tasks,
            correlations,
            studies: super::studies::chapters(scores).collect(),
            items,
            has_source,
            spending: spending(scores).collect(),
            provenance,
        })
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
        let script: String = MODULES.split_inclusive('\n').filter(|line| !line.starts_with("import ")).collect();
        let values = minijinja::context! {
            style => STYLE,
            script => script,
            script_digest => BASE64_STANDARD.encode(Sha256::digest(&script)),
            version => env!("CARGO_PKG_VERSION"),
            ..minijinja::Value::from_serialize(self)
        };
        jinja.get_template("page.html")?.render(values).context("cannot render the report")
    }
}

#[cfg(test)]
mod tests;
