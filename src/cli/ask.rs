//! `foretrace ask`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::value_parser;

use super::{progress, say};
use crate::error::{failure, usage};
use crate::model::{self, Connection, Model, Patience, Plan, Settings, Tally};
use crate::score;
use crate::suite::{Status, Suite};

#[derive(clap::Args)]
pub struct Args {
    /// The suite's folder
    suite: PathBuf,
    #[command(flatten)]
    options: Options,
}

/// Whom to ask, and how.
#[derive(clap::Args)]
#[group(id = "asking")]
pub struct Options {
    /// A model to ask: openai/NAME, openai-compatible/NAME or baseline/NAME. May be repeated
    #[arg(long = "model", value_name = "MODEL")]
    models: Vec<String>,
    /// The server's address, such as http://localhost:8000/v1. Keys are read from OPENAI_API_KEY for openai, and
    /// from OPENAI_COMPATIBLE_API_KEY for openai-compatible
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The address that the same server had when it was first asked, so that its answers from then are kept
    #[arg(long, value_name = "URL")]
    moved_from: Option<String>,
    /// Answers to get for each item
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=1000))]
    samples: u32,
    /// Requests in flight at once
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u16).range(1..=512))]
    concurrency: u16,
    /// The most tokens in a response, reasoning included [default: the server's]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    max_tokens: Option<u32>,
    /// The sampling temperature [default: the server's]
    #[arg(long, value_name = "T", value_parser = temperature)]
    temperature: Option<f64>,
    /// How long one request may take
    #[arg(long, value_name = "SECONDS", default_value = "600", value_parser = timeout)]
    request_timeout: Duration,
    /// How often a request is sent again after a rate limit, a server error or a timeout
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = value_parser!(u32).range(..=100))]
    retries: u32,
}

fn temperature(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value| (0.0..=100.0).contains(value)).ok_or("it must be a number from 0 to 100")
}

fn timeout(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|value| (0.001..=86_400.0).contains(value));
    seconds.map(Duration::from_secs_f64).ok_or("it must be a number of seconds above 0, and at most 86400")
}

impl Options {
    /// Finds what is wrong with the names, addresses and keys, without any request.
    pub fn check(&self) -> Result<()> {
        self.language_models().map(drop)
    }

    fn language_models(&self) -> Result<Vec<Model>> {
        let mut names = Vec::new();
        for name in self.models.iter().map(String::as_str) {
            if !is_baseline(name) && !names.contains(&name) {
                names.push(name);
            } else if is_baseline(name) && !score::BASELINES.contains(&name) {
                let hint = format!("The baselines are {}.", score::BASELINES.join(", "));
                return Err(usage(format!("there is no {name}"), hint));
            }
        }
        let settings = Settings { max_tokens: self.max_tokens, temperature: self.temperature };
        let variable = |name: &str| Some(std::env::var_os(name)?.to_string_lossy().into_owned());
        let (base_url, moved_from) = (self.base_url.as_deref(), self.moved_from.as_deref());
        model::resolve(&names, Connection { base_url, moved_from, variable: &variable }, settings)
    }
}

fn is_baseline(name: &str) -> bool {
    name.starts_with("baseline/")
}

pub fn run(Args { suite, options }: Args) -> Result<()> {
    if options.models.is_empty() {
        return Err(usage("there is no model to ask", "Name one with --model, such as --model openai/gpt-5."));
    }
    options.check()?;
    ask(&Suite::open(&suite)?, &options)
}

/// Asks each model for the answers that the suite lacks, and fails if it still lacks some.
pub fn ask(suite: &Suite, options: &Options) -> Result<()> {
    let models = options.language_models()?;
    if options.models.iter().any(|name| is_baseline(name)) {
        suite.require_items()?;
        score::answer_baselines(suite)?;
        say("The baselines have answered");
    }
    let patience = Patience { timeout: options.request_timeout, retries: options.retries };
    let plan = Plan { samples: options.samples, concurrency: options.concurrency.into(), patience };
    let mut gaps = Vec::new();
    for model in &models {
        let tally = progress::show(|notify| model::ask(suite, model, plan, notify))?;
        say(format_args!("{}: {}", model.name, summary(&tally)));
        if let Some(error) = &tally.last_error {
            let missing = tally.wanted - tally.done();
            gaps.push(format!("{} lacks {missing} of {} answers, after: {error}", model.name, tally.wanted));
        }
    }
    if gaps.is_empty() {
        return Ok(());
    }
    Err(failure(
        format!("the run is incomplete: {}", gaps.join("; ")),
        "Repeat the command: it asks only for what is missing.",
    ))
}

fn summary(tally: &Tally) -> String {
    let mut parts = vec![format!("{} of {} answers, {} new", tally.done(), tally.wanted, tally.new)];
    let wrong =
        [(Status::Truncated, "truncated"), (Status::Refused, "refused"), (Status::ContextOverflow, "context overflow")];
    parts.extend(wrong.iter().filter_map(|(status, name)| Some(format!("{} {name}", tally.stored.get(status)?))));
    if tally.input_tokens > 0 || tally.output_tokens > 0 {
        parts.push(format!("used {} input and {} output tokens", tally.input_tokens, tally.output_tokens));
    }
    parts.join("; ")
}
