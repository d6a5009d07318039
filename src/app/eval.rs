//! Hunting a list of changes, and scoring the hunts. The same command again goes on, and asks nothing twice.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::hunt::HuntRequest;
use super::relay::WaitingRun;
use super::runs::CommandResult;
use super::{App, Caller, OutsideGit};
use crate::error::{Code, Error, Exit, Result};
use crate::eval::{self, EvalCase, Evaluation, ScoredCase};
use crate::event::{Event, ReportStatus};
use crate::git::Revisions;
use crate::hunt::scope::ScopeRequest;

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

/// The scope of `request` is not used. With `fresh`, earlier runs of the cases are not either.
pub async fn evaluate(list: &Path, request: &HuntRequest<'_>, caller: Caller<'_>) -> Result<EvalResult> {
    let cases = eval::read(list)?;
    let mut ready = Vec::new();
    let in_case = |case: &EvalCase, error: Error| error.with_advice(format_args!("That is in the case `{}`.", case.id));
    // A slip in the last case must not show only once the others are paid for.
    for case in &cases {
        let app = App::open(&case.repo, OutsideGit::Refuse, caller.clone()).map_err(|error| in_case(case, error))?;
        let request = HuntRequest {
            scope: ScopeRequest::Words(vec![case.scope.clone()]),
            capture: false,
            is_trial: true,
            ..request.clone()
        };
        let recipe = app.recipe_of(&request).await.map_err(|error| in_case(case, error))?;
        ready.push((case, app, request, recipe));
    }
    let mut scored = Vec::new();
    let mut runs = Vec::new();
    for (case, app, request, (revisions, recipe)) in ready {
        if caller.interrupt.is_cancelled() {
            return Err(Error::interrupted().with_advice("The same command goes on from there.").after_changes());
        }
        (caller.sink)(&Event::notice(format!("Case {}.", case.id)));
        let concluded = match app.trial_of(&revisions, &recipe)?.filter(|_| !request.fresh) {
            Some(run) => app.resume(&run, request.limits, None).await,
            None => app.hunt(&request).await,
        };
        match concluded.map_err(|error| in_case(case, error))? {
            CommandResult::Report { report, .. } => scored.push(ScoredCase::of(case, &report)),
            CommandResult::Waiting(waiting) => runs.push(waiting),
            _ => return Err(in_case(case, Error::new(Code::Journal, "Its run is no hunt."))),
        }
    }
    Ok(if runs.is_empty() {
        EvalResult::Scored(Evaluation::of(scored).into())
    } else {
        EvalResult::Waiting(WaitingEvaluation { status: ReportStatus::Waiting, runs })
    })
}

impl App<'_> {
    /// The latest hunt that `eval` made of these commits in this way.
    fn trial_of(&self, revisions: &Revisions, recipe: &str) -> Result<Option<String>> {
        let found = self
            .latest_hunt(|_, inputs| Ok(inputs.is_trial && inputs.revisions == *revisions && inputs.recipe == recipe));
        Ok(found?.map(|(run, _)| run))
    }
}
