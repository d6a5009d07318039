//! The `bugjury rules` command.

use bugjury_core::error::{Exit, Result};
use bugjury_engine::context::CommandContext;

use super::options::{LimitOptions, model_choice};
use super::output::Output;
use crate::app;

#[derive(clap::Subcommand)]
pub enum RulesCommand {
    /// Draft review rules into .bugjury/rules.md, from the reasons for which findings were dropped or dismissed
    Suggest {
        /// The model: anthropic, openai, claude, codex or local, each with an optional :MODEL; or host
        #[arg(long, value_name = "SPEC", env = "BUGJURY_MODEL")]
        model: Option<String>,
        #[command(flatten)]
        limits: LimitOptions,
    },
}

pub async fn run(context: &CommandContext<'_>, command: RulesCommand, output: &Output) -> Result<Exit> {
    let RulesCommand::Suggest { model, limits } = command;
    output.finish(&app::rules::suggest(context, model_choice(model.as_deref()), &|given| limits.apply(given)).await?)
}
