//! The `bugjury recon` command.

use std::path::PathBuf;

use bugjury_core::error::{Code, Exit, Result};
use bugjury_engine::context::CommandContext;
use bugjury_workflows::recon::{Question, ReconMode, ReconRequest, dry_run};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::options::{LimitOptions, model_choice};
use super::output::{Format, Output};
use super::prompt::Prompter;
use crate::render::recon;

#[derive(clap::Args)]
pub struct ReconArgs {
    /// What you want to know, in quotes
    question: String,
    /// Files or folders to keep to [default: the whole project]
    #[arg(value_name = "PATH", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    paths: Vec<String>,
    /// Find particular places, whatever the wording
    #[arg(long, conflicts_with = "survey")]
    needle: bool,
    /// Draw a map, whatever the wording
    #[arg(long)]
    survey: bool,
    /// Print the territories, with no model
    #[arg(long)]
    dry_run: bool,
    /// Where to make the folder of the report and the notes [default: bugjury/recon in git's folder]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The model for every role: anthropic, openai, claude, codex or local, each with an optional :MODEL; host; or none for the index alone
    #[arg(long, value_name = "SPEC", env = "BUGJURY_MODEL")]
    model: Option<String>,
    /// How to print the report [default: terminal]
    #[arg(long, conflicts_with_all = ["json", "events"], value_parser = plain_format())]
    pub format: Option<Format>,
    #[command(flatten)]
    limits: LimitOptions,
}

/// Parses the formats that suit a recon's report. SARIF and rdjson can hold only findings.
fn plain_format() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(["terminal", "markdown", "html", "json"])
        .try_map(|name| clap::ValueEnum::from_str(&name, false))
}

/// Runs the command. The project is opened only once the question is known to be valid.
pub async fn run<'a>(
    open: impl Fn() -> Result<CommandContext<'a>>,
    args: &ReconArgs,
    prompter: &Prompter<'_>,
    output: &Output,
) -> Result<Exit> {
    let flagged = args.needle.then_some(ReconMode::Needle).or(args.survey.then_some(ReconMode::Survey));
    let question = match Question::new(&args.question, flagged) {
        Err(error) if error.code == Code::ReconAmbiguous && prompter.can_ask() => {
            let choice = prompter.line("Find particular places (n, a needle), or draw a map (s, a survey)? ").await;
            let choice = choice.ok_or(error.clone())?.to_lowercase();
            let mode =
                [ReconMode::Needle, ReconMode::Survey].into_iter().find(|mode| mode.to_string().starts_with(&choice));
            Question::new(&args.question, Some(mode.ok_or(error)?))?
        }
        asked => asked?,
    };
    let request = ReconRequest {
        question,
        paths: &args.paths,
        out: args.out.clone(),
        model: model_choice(args.model.as_deref()),
        limits: &|limits| args.limits.apply(limits),
    };
    if args.dry_run {
        return output.result(&dry_run(&open()?, &request)?, recon::dry_run);
    }
    output.finish(&bugjury_workflows::recon::start(&open()?, &request).await?.into())
}
