//! The `bugjury eval` command.

use std::path::{Path, PathBuf};

use bugjury_core::error::{Exit, Result};
use bugjury_engine::context::Caller;
use bugjury_workflows::hunt::scope::ScopeRequest;
use bugjury_workflows::hunt::{HuntPurpose, HuntRequest};

use super::hunt::HuntMethodArgs;
use super::output::Output;
use crate::eval::{EvalResult, evaluate};
use crate::render::eval;

#[derive(clap::Args)]
#[command(after_long_help = r#"Each line of CASES is like this, and a change with no bugs is a clean one:
{"id": "a", "repo": "shop", "scope": "v1...v2", "bugs": [{"file": "cart.py", "lines": [2, 4], "description": "…"}]}"#)]
pub struct EvalArgs {
    /// A file of changes with their known bugs, as JSON Lines
    cases: PathBuf,
    /// Score one plain call with the same model, context and tools, and no jury
    #[arg(long)]
    baseline: bool,
    #[command(flatten)]
    method: HuntMethodArgs,
}

pub async fn run(folder: &Path, args: &EvalArgs, caller: Caller<'_>, output: &Output) -> Result<Exit> {
    let overrides = args.method.overrides();
    let purpose = if args.baseline { HuntPurpose::Baseline } else { HuntPurpose::Evaluation };
    let request = HuntRequest { purpose, ..args.method.request(ScopeRequest::Words(Vec::new()), &overrides) };
    let evaluated = evaluate(&folder.join(&args.cases), &request, caller).await?;
    match &evaluated {
        EvalResult::Scored(evaluation) => output.result(&**evaluation, eval::evaluation),
        EvalResult::Waiting(unfinished) => output.result(unfinished, eval::unfinished),
    }?;
    Ok(evaluated.exit())
}
