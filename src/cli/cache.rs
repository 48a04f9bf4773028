//! `foretrace cache`

use anyhow::Result;
use clap::ValueEnum;
use indicatif::DecimalBytes;

use super::output;
use foretrace_core::cache::cache_folder;
use foretrace_core::cache::storage::{self, DiskUsage, EntryKind};
use foretrace_core::error::failure;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Write JSON instead of text
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Remove all that no running command uses. Suites are never in the cache
    Clean {
        /// After `clean`: only these kinds
        #[arg(value_name = "KIND")]
        kinds: Vec<EntryKind>,
    },
}

pub fn run(Args { action, json }: Args) -> Result<()> {
    let folder = cache_folder()?;
    if let Err(error) = std::fs::read_dir(&folder)
        && error.kind() != std::io::ErrorKind::NotFound
    {
        return Err(failure(
            format!("cannot read the cache at {}: {error}", folder.display()),
            "Check FORETRACE_CACHE.",
        ));
    }
    let all = EntryKind::value_variants();
    let Some(Action::Clean { kinds }) = action else {
        let usage = storage::survey(&folder, all, false);
        return match json {
            true => output::json(&serde_json::json!({"folder": folder.to_string_lossy(), "kinds": usage})),
            false => output::text(format_args!("{}\n\n{}", folder.display(), table(&usage))),
        };
    };
    let kinds = Vec::from_iter(all.iter().copied().filter(|kind| kinds.is_empty() || kinds.contains(kind)));
    let found = storage::survey(&folder, &kinds, true);
    let kept: u64 = found.iter().map(|usage| usage.bytes_in_use).sum();
    let freed = found.iter().map(|usage| usage.bytes).sum::<u64>() - kept;
    match (json, kept) {
        (true, _) => output::json(&serde_json::json!({"freed_bytes": freed, "kept_bytes": kept}))?,
        (false, 0) => output::text(format_args!("Freed {}.", DecimalBytes(freed)))?,
        (false, _) => output::text(format_args!(
            "Freed {}. Kept {} that running commands use.",
            DecimalBytes(freed),
            DecimalBytes(kept)
        ))?,
    }
    Ok(())
}

fn table(usage: &[DiskUsage]) -> String {
    let line = |[kind, entries, size, in_use, about]: [&str; 5]| {
        format!("{kind:<12}  {entries:>7}  {size:>10}  {in_use:>10}  {about}").trim_end().to_owned()
    };
    let row = |name: &str, parts: &[DiskUsage], about: &str| {
        let size = |of: fn(&DiskUsage) -> u64| DecimalBytes(parts.iter().map(of).sum()).to_string();
        let entries = parts.iter().map(|part| part.entries).sum::<usize>().to_string();
        line([name, &entries, &size(|part| part.bytes), &size(|part| part.bytes_in_use), about])
    };
    let mut lines = vec![line(["Kind", "Entries", "Size", "In use", ""])];
    for part in usage {
        let about = part.kind.to_possible_value().and_then(|value| Some(value.get_help()?.to_string()));
        lines.push(row(&part.kind.name(), std::slice::from_ref(part), &about.unwrap_or_default()));
    }
    lines.push(row("total", usage, ""));
    lines.join("\n") + "\n\n`foretrace cache clean [KIND]...` removes what is not in use."
}
