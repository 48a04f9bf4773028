//! A dataset's README.md: a header that tells `datasets` the files of each split, and an account of the rows.

use std::collections::{BTreeMap, BTreeSet};

use clap::ValueEnum;

use super::{ExportedItem, Rows, Split};
use crate::report::sheets::{escaped, markdown_table};

pub struct Card {
    rows: Rows,
    /// The sentence on how the rows were split.
    split: String,
    /// The number of rows by split and task.
    tasks: BTreeMap<(&'static str, String), usize>,
    /// The number of rows by source, repository and licence.
    sources: BTreeMap<[String; 3], usize>,
    benchmarks: BTreeSet<String>,
}

fn name(value: &impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

impl Card {
    pub fn new(rows: Rows, split: Option<&Split>) -> Self {
        let split =
            split.map_or("No rows are set aside for testing.".into(), |Split { unit, test_share, seed, .. }| {
                format!("The rows were split with `--split {} --test-share {test_share} --seed {seed}`.", name(unit))
            });
        Self { rows, split, tasks: BTreeMap::new(), sources: BTreeMap::new(), benchmarks: BTreeSet::new() }
    }

    pub fn count(&mut self, split: &'static str, ExportedItem { item, origin, license, .. }: &ExportedItem) {
        *self.tasks.entry((split, item.task.clone())).or_default() += 1;
        let license = license.clone().unwrap_or_else(|| "not known".into());
        *self.sources.entry([origin.source.clone(), origin.repository.clone(), license]).or_default() += 1;
        if !origin.benchmark.is_empty() {
            self.benchmarks.insert(origin.benchmark.clone());
        }
    }

    pub fn render(&self) -> String {
        // `train` comes first, since a viewer opens the first split.
        let splits = BTreeSet::from_iter(self.tasks.keys().map(|(split, _)| *split)).into_iter().rev();
        let files = splits.map(|split| format!("  - split: {split}\n    path: data/{split}-*.parquet\n"));
        let header = format!(
            "---\ntags:\n- code\n- foretrace\ntask_categories:\n- text-generation\n\
             configs:\n- config_name: default\n  data_files:\n{}---",
            String::from_iter(files)
        );
        let tasks =
            self.tasks.iter().rev().map(|((split, task), n)| vec![(*split).into(), task.clone(), n.to_string()]);
        let sources = self.sources.iter().map(|(texts, n)| [&texts[..], &[n.to_string()]].concat());
        let mut paragraphs = vec![
            header,
            "# Questions about how code runs".into(),
            format!(
                "foretrace {} exported these rows. It got their answers by running the code. {}",
                env!("CARGO_PKG_VERSION"),
                self.split
            ),
            table(&["Split", "Task", "Rows"], tasks),
            "## Columns".into(),
            format!("| Column | Meaning |\n|---|---|\n{COMMON_COLUMNS}{}", own_columns(self.rows)),
            "## Sources and licences".into(),
            "The rows contain source code, which stays under its own licence. Each licence is as the project's \
             metadata declares it, so check it before you publish or train."
                .into(),
            table(&["Source", "Repository", "Licence", "Rows"], sources),
        ];
        if !self.benchmarks.is_empty() {
            let names = Vec::from_iter(self.benchmarks.iter().map(|name| escaped(name))).join(", ");
            paragraphs.push(format!(
                "Some rows come from public benchmarks: {names}. A model that is trained on them can no longer be \
                 measured by those. `origin.benchmark` marks them."
            ));
        }
        paragraphs.join("\n\n") + "\n"
    }
}

fn table(head: &[&str], lines: impl Iterator<Item = Vec<String>>) -> String {
    markdown_table(&Vec::from_iter(std::iter::once(head.iter().map(|&name| name.into()).collect()).chain(lines)))
}

const COMMON_COLUMNS: &str = "\
| `id`, `task`, `kind` | The question, its family, and its kind in that family |
| `group` | Rows of one group are not independent |
| `split` | `train` or `test`, or `all` if there is no split |
| `origin` | Where the code came from, and the versions of the language (as `python`) and of foretrace that ran it |
| `license` | The licence that the code's project declares, or null |
| `rung` | The order of magnitude of the irregular work that the answer depends on, or null |
";

fn own_columns(rows: Rows) -> &'static str {
    match rows {
        Rows::Items => {
            "| `messages` | The prompt |\n| `truth`, `meta` | The answer, and facts about the item, as JSON |"
        }
        Rows::Sft => {
            "| `messages` | The prompt and the right response |\n\
             | `explanation` | `recorded` if the response tells recorded steps, or else `none` |"
        }
        Rows::NextState => {
            "| `messages` | The code, the steps so far, and the next step |\n\
             | `state`, `next_state` | The local variables before and at that step, as JSON |"
        }
        Rows::Cwm => "| `text` | A trace in the format of Meta's Code World Model |",
    }
}
