// Builds a few items from SOURCE into the folder SUITE, asks any MODELs, and prints each step's result.

use anyhow::{Context, Result};
use foretrace_core::{AskOptions, BuildConfig, Event, Grader, Pipeline, Rows, Selection, Suite};

fn main() -> Result<()> {
    foretrace_core::init();
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [source, folder, models @ ..] = &arguments[..] else {
        anyhow::bail!("usage: evaluate SOURCE SUITE [MODEL]...")
    };
    let notify = &|event| {
        if let Event::Warning(text) = event {
            eprintln!("warning: {text}");
        }
    };

    let config = BuildConfig { limit: 4.try_into().ok(), ..BuildConfig::new(source)? };
    let suite = Suite::create(folder.as_ref())?;
    for (task, summary) in Pipeline::open(&config, notify)?.build(&suite, None, notify)? {
        println!("built {} {task} items", summary.items);
    }

    foretrace_core::ask(&suite, models, &AskOptions::default(), notify)?;
    println!("scored {} models", foretrace_core::score(&suite)?.models.len());

    let first = suite.require_items()?.item_keys()?.remove(0);
    let graded = Grader::new(&suite)?.grade(&first.id, ["I do not know.".to_owned()].into_iter())?;
    println!("judged a shrug: {}", serde_json::to_string(&graded.context("the item is in the suite")?)?);

    let mut chats = 0;
    Selection::new(&suite, Rows::Sft, &[], None, notify)?.export(Rows::Sft, notify, |_row| {
        chats += 1;
        Ok(())
    })?;
    println!("exported {chats} chats");
    Ok(())
}
