//! Takes findings to their fixes with no words typed: `hunt --fix`, and `bug --from ID` alone.

use bugjury_core::config::{Limits, Overrides};
use bugjury_core::error::{Error, Result};
use bugjury_engine::context::CommandContext;
use bugjury_engine::model::ModelChoice;
use bugjury_engine::run::{INPUTS, RunEnd, WaitingRun};
use bugjury_workflows::bug::{self, BugOptions, FindingToFix};
use bugjury_workflows::hunt::{self, HuntInputs, HuntRequest, HuntResult};

use super::bug_origin::origin;
use super::finding_lookup::NamedFinding;
use super::result::{BatchResult, CommandResult};

/// Hunts, and then drafts a bug for each finding if the request asks for fixes.
pub async fn hunt(context: &CommandContext<'_>, request: &HuntRequest<'_>) -> Result<CommandResult> {
    after_hunt(context, hunt::start(context, request).await?, request.limits).await
}

/// Drafts and reproduces the bugs of a hunt that was started with `--fix`, once it has ended. Resuming the hunt's run
/// goes on with them all, so that is the run which a host agent is told to resume.
pub(super) async fn after_hunt(
    context: &CommandContext<'_>,
    end: RunEnd<HuntResult>,
    limits: Overrides<'_, Limits>,
) -> Result<CommandResult> {
    let RunEnd::Reported(result) = end else { return Ok(end.into()) };
    let report = &result.report;
    let run = report.run.clone().filter(|_| report.stopped.is_none() && !report.bugs.is_empty());
    let inputs = run.as_ref().map(|run| context.journal()?.log(run).require::<HuntInputs>(INPUTS)).transpose()?;
    let Some((run, fix)) = run.zip(inputs.and_then(|inputs| inputs.fix)) else {
        return Ok(RunEnd::Reported(result).into());
    };

    let model = fix.model.map(|spec| ModelChoice { spec, setting: "the hunt's --model".into() });
    let options = BugOptions { model, no_sandbox: false, no_run: false, settings: &|_| {}, limits };
    let fixing = async {
        let mut findings = Vec::new();
        for found in &report.bugs {
            let finding = to_fix(context, &found.id, None).await?;
            findings.push(FindingToFix { seen_at: Some(fix.head.clone()), ..finding });
        }
        bug::fix_findings(context, findings, &options).await
    };
    let advise = |error: Error| {
        error
            .with_advice(format_args!("The hunt is kept: `bugjury runs resume {run}` goes on to the fixes."))
            .after_changes()
    };
    Ok(match fixing.await.map_err(advise)? {
        RunEnd::Waiting(waiting) => CommandResult::Waiting(WaitingRun { run, ..waiting }),
        RunEnd::Reported(batch) => {
            result.post_error.iter().for_each(|error| context.notice(error.message.clone()));
            CommandResult::Batch(
                BatchResult { batch, hunt_exit: Some(result.exit()), hunt: Some(result.report) }.into(),
            )
        }
    })
}

/// Gathers what a bug is drafted from: the finding or the backlog item `id` and, if one is given, an issue.
pub async fn to_fix(context: &CommandContext<'_>, id: &str, issue: Option<u64>) -> Result<FindingToFix> {
    let named = NamedFinding::of(context, id)?;
    let is_open = named.item().is_some_and(|item| item.status.is_open());
    Ok(FindingToFix {
        title: named.title().to_owned(),
        origin: origin(context, issue, Some((id, &named))).await?,
        seen_at: is_open.then(|| context.repo.head()).transpose()?,
        slug: None,
        is_plain: false,
    })
}
