//! `foretrace export`

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::Result;

use super::{output, say};
use foretrace_core::error::usage;
use foretrace_core::event::{Event, Notify};
use foretrace_core::export::{
    Contamination, DatasetFolder, ExportedItem, Rows, Selection, Split, SplitSide, Unit, columns, exclusions,
};
use foretrace_core::suite::Suite;

#[derive(clap::Args)]
pub struct Args {
    /// The suite's folder
    suite: PathBuf,
    /// What to write
    #[arg(long)]
    format: Format,
    /// Write only this task's items. May be repeated
    #[arg(long = "task", value_name = "TASK")]
    tasks: Vec<String>,
    /// With --format parquet, the format whose rows it holds [default: items]
    #[arg(long, value_name = "FORMAT")]
    rows: Option<Rows>,
    /// With --format parquet, write a dataset into this new folder: files for each side, and a dataset card
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
    /// With --out, begin another file after this many bytes of text, before compression
    #[arg(long, value_name = "N", default_value_t = 1_000_000_000, requires = "out", value_parser = clap::value_parser!(u64).range(1..))]
    shard_bytes: u64,
    /// Mark each row as `train` or `test`. Twins, variants and equal code are never parted
    #[arg(long, value_name = "BY")]
    split: Option<Unit>,
    /// Write only this side of the split
    #[arg(long, requires = "split")]
    part: Option<SplitSide>,
    /// The chance of each group or repository to be for testing
    #[arg(long, value_name = "SHARE", default_value_t = 0.1, value_parser = share, requires = "split")]
    test_share: f64,
    /// Decides the split
    #[arg(long, value_name = "N", default_value_t = 0, requires = "split")]
    seed: u64,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// A line of JSON for each item, with its messages and its truth
    Items,
    /// A line of JSON for each test, file or instance that gave no item, with the reason
    Exclusions,
    /// A chat for each item, which ends with the right answer and the recorded steps to it
    Sft,
    /// A chat for each step of a trace, which asks what happens next
    NextState,
    /// Each trace as a text for Meta's Code World Model
    Cwm,
    /// Parquet, with the rows that --rows names: one file, or with --out a folder of them
    Parquet,
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|share| *share > 0.0 && *share < 1.0)
        .ok_or("give more than 0 and less than 1, such as 0.1")
}

pub fn run(Args { suite, format, tasks, rows, out, shard_bytes, split, part, test_share, seed }: Args) -> Result<()> {
    if rows.is_some() && format != Format::Parquet {
        return Err(usage("--rows is for --format parquet", "Leave --rows out."));
    } else if out.is_some() && format != Format::Parquet {
        return Err(usage("--out is for --format parquet", "Add `> FILE` to the command instead."));
    } else if split.is_some() && format == Format::Exclusions {
        return Err(usage("--split is for items, and exclusions are none", "Leave --split out."));
    } else if !tasks.is_empty() && format == Format::Exclusions {
        return Err(usage("--task is for items, and exclusions are none", "Leave --task out."));
    } else if format == Format::Parquet && out.is_none() && std::io::stdout().is_terminal() {
        return Err(usage(
            "Parquet is not text, and stdout is a terminal",
            "Add `--out FOLDER` or `> FILE.parquet` to the command.",
        ));
    }
    let suite = Suite::open_to_read(&suite)?;
    let rows = match format {
        Format::Exclusions => {
            exclusions(&suite)?.iter().try_for_each(output::json)?;
            return suite.require_finished();
        }
        Format::Items | Format::Parquet => rows.unwrap_or(Rows::Items),
        Format::Sft => Rows::Sft,
        Format::NextState => Rows::NextState,
        Format::Cwm => Rows::Cwm,
    };
    // A progress bar would be drawn across the rows.
    let notify: Notify = &|event| {
        if let Event::Warning(warning) = event {
            say(format_args!("warning: {warning}"));
        }
    };
    let split = split.map(|unit| Split { unit, test_share, seed, only: part });
    let selection = Selection::new(&suite, rows, &tasks, split.as_ref(), notify)?;
    if let Some(out) = out {
        suite.require_finished()?;
        let mut folder = DatasetFolder::create(&out, rows, split.as_ref(), shard_bytes)?;
        selection.export(rows, notify, |row| folder.add(row))?;
        return folder.finish();
    }
    match format {
        // Without a split, these are for asking a model elsewhere.
        Format::Items => items(&suite, &selection, if split.is_some() { notify } else { &|_| () }),
        Format::Parquet => {
            let mut writer = columns::ParquetWriter::new(std::io::stdout(), rows)?;
            selection.export(rows, notify, |row| writer.add(row))?;
            writer.finish()
        }
        _ => selection.export(rows, notify, |row| output::json(&row)),
    }?;
    suite.require_finished()
}

fn items(suite: &Suite, selection: &Selection, notify: Notify) -> Result<()> {
    let mut guard = Contamination::default();
    for chosen in selection.items() {
        let chosen = chosen?;
        guard.check(&chosen, notify);
        let ExportedItem { item, origin, part, .. } = chosen;
        output::json(&serde_json::json!({
            "id": item.id,
            "task": item.task,
            "kind": item.kind,
            "group": item.group,
            "split": part,
            "origin": origin,
            "messages": suite.messages(&item.prompt)?,
            "truth": item.truth,
            "meta": item.meta,
            "machine": suite.measured_on(&item.id)?,
        }))?;
    }
    Ok(())
}
