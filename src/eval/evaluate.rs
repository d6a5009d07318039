//! Hunts each case and scores the hunts. Running the same command again continues the earlier runs, and repeats no
//! call.

use std::path::Path;

use bugjury_core::error::{Error, Exit, Result};
use bugjury_core::event::{Event, ReportStatus};
use bugjury_core::git::Revisions;
use bugjury_engine::context::{Caller, CommandContext, OutsideGit};
use bugjury_engine::run::{RunEnd, WaitingRun};
use bugjury_workflows::hunt::scope::ScopeRequest;
use bugjury_workflows::hunt::{self, HuntRequest, HuntResult, latest_hunt};
use schemars::JsonSchema;
use serde::Serialize;

use super::cases::{EvalCase, read};
use super::score::{Evaluation, ScoredCase};

pub enum EvalResult {
    Scored(Box<Evaluation>),
    Waiting(WaitingEvaluation),
}

/// The hunts that wait for a host agent.
#[derive(Debug, Serialize, JsonSchema)]
pub struct WaitingEvaluation {
    pub status: ReportStatus,
    pub runs: Vec<WaitingRun>,
}

impl EvalResult {
    pub fn exit(&self) -> Exit {
        match self {
            Self::Scored(evaluation) if evaluation.status == ReportStatus::Complete => Exit::Done,
            Self::Scored(_) => Exit::Incomplete,
            Self::Waiting(_) => Exit::Waiting,
        }
    }
}

/// Hunts and scores each case in the file `list`. The scope of `request` is ignored. If `request.fresh` is set, earlier
/// runs of the cases are not reused.
pub async fn evaluate(list: &Path, request: &HuntRequest<'_>, caller: Caller<'_>) -> Result<EvalResult> {
    let cases = read(list)?;
    let mut ready = Vec::new();
    let in_case = |case: &EvalCase, error: Error| error.with_advice(format_args!("That is in the case `{}`.", case.id));
    // Check every case first, so that a mistake in the last one shows before the others have been paid for.
    for case in &cases {
        let context = CommandContext::open(&case.repo, OutsideGit::Refuse, caller.clone())
            .map_err(|error| in_case(case, error))?;
        let request =
            HuntRequest { scope: ScopeRequest::Words(vec![case.scope.clone()]), capture: false, ..request.clone() };
        let recipe = hunt::recipe_of(&context, &request).await.map_err(|error| in_case(case, error))?;
        ready.push((case, context, request, recipe));
    }
    let mut scored = Vec::new();
    let mut runs = Vec::new();
    for (case, context, request, (revisions, recipe)) in ready {
        if caller.interrupt.is_cancelled() {
            return Err(Error::interrupted().with_advice("The same command goes on from there.").after_changes());
        }
        (caller.sink)(&Event::notice(format!("Case {}.", case.id)));
        let run_end = match earlier_eval_run(&context, &revisions, &recipe)?.filter(|_| !request.fresh) {
            Some(run) => hunt::resume(&context, &run, request.limits, None).await,
            None => hunt::start(&context, &request).await,
        };
        match run_end.map_err(|error| in_case(case, error))? {
            RunEnd::Reported(HuntResult { report, .. }) => scored.push(ScoredCase::of(case, &report)),
            RunEnd::Waiting(waiting) => runs.push(waiting),
        }
    }
    Ok(if runs.is_empty() {
        EvalResult::Scored(Evaluation::of(scored).into())
    } else {
        EvalResult::Waiting(WaitingEvaluation { status: ReportStatus::Waiting, runs })
    })
}

/// Returns the latest hunt that `eval` made of these commits with the same recipe.
fn earlier_eval_run(context: &CommandContext, revisions: &Revisions, recipe: &str) -> Result<Option<String>> {
    let found = latest_hunt(context, |_, inputs| {
        Ok(inputs.is_trial && inputs.revisions == *revisions && inputs.recipe == recipe)
    });
    Ok(found?.map(|(run, _)| run))
}
