//! The `runs` commands that act on a run of any kind. This is the one place that chooses by a run's kind.

use bugjury_core::config::{Limits, Overrides};
use bugjury_core::error::Result;
use bugjury_core::event::RunKind;
use bugjury_core::finding::Severity;
use bugjury_core::git::Change;
use bugjury_engine::context::CommandContext;
use bugjury_engine::journal::RunLog;
use bugjury_engine::run::{self, AnswerReceipt, INPUTS, Run, RunInputs, Submission, TestOutput, WaitingRun};
use bugjury_engine::tools::CallEnvironment;
use bugjury_testrun::experiment::ExperimentResult;
use bugjury_workflows::bug::report::BugReport;
use bugjury_workflows::bug::{self, BugInputs};
use bugjury_workflows::hunt::{self, HuntInputs, HuntResult};
use bugjury_workflows::recon::ReconInputs;
use bugjury_workflows::rule_drafting::RuleDraftingInputs;
use serde_json::Value;

use super::fixing;
use super::result::CommandResult;

/// Continues a run. For a hunt, `fail_on`, if given, replaces the severity that it was started with.
pub async fn resume(
    context: &CommandContext<'_>,
    name: &str,
    limits: Overrides<'_, Limits>,
    fail_on: Option<Severity>,
) -> Result<CommandResult> {
    let (journal, id) = context.find_run(name)?;
    let log = journal.log(&id);
    Ok(match log.row()?.kind {
        RunKind::Hunt => {
            fixing::after_hunt(context, hunt::resume(context, &id, limits, fail_on).await?, limits).await?
        }
        RunKind::Rules => Run::<RuleDraftingInputs>::open(context, &id)?.resume(limits).await?.into(),
        RunKind::Recon => Run::<ReconInputs>::open(context, &id)?.resume(limits).await?.into(),
        RunKind::Bug => bug::resume(context, log.require(INPUTS)?, limits).await?.into(),
    })
}

/// Rebuilds a run's report from the journal, without calling a model or running a test.
pub fn replay(context: &CommandContext, name: &str, fail_on: Option<Severity>) -> Result<CommandResult> {
    let (journal, id) = context.find_run(name)?;
    let log = journal.log(&id);
    Ok(match log.row()?.kind {
        RunKind::Hunt => {
            let inputs: HuntInputs = log.require(INPUTS)?;
            let report = run::replay(context, log, &inputs)?;
            CommandResult::Hunt(HuntResult { report, fail_on: fail_on.or(inputs.fail_on), post_error: None }.into())
        }
        RunKind::Recon => CommandResult::Recon(run::replay::<ReconInputs>(context, log, &log.require(INPUTS)?)?.into()),
        RunKind::Rules => {
            CommandResult::Rules(run::replay::<RuleDraftingInputs>(context, log, &log.require(INPUTS)?)?.into())
        }
        RunKind::Bug => {
            let report = run::replay::<BugInputs>(context, log, &log.require(INPUTS)?)?;
            CommandResult::Bug(BugReport { current_branch: context.repo.symbolic("HEAD")?, ..report }.into())
        }
    })
}

/// Lists the calls that wait for a host agent, and writes their prompt files.
pub fn pending(context: &CommandContext, name: &str) -> Result<WaitingRun> {
    let (journal, id) = context.find_run(name)?;
    let log = journal.log(&id);
    WaitingRun::of(log, &environment_of(context, log)?)
}

/// Submits a host agent's answer to a pending call.
pub fn answer(context: &CommandContext, name: &str, call: &str, submission: Submission) -> Result<AnswerReceipt> {
    let (journal, id) = context.find_run(name)?;
    let log = journal.log(&id);
    run::submit(log, call, submission, || environment_of(context, log))
}

/// Runs tests for the host agent that is working on a pending call.
pub fn test(context: &CommandContext, name: &str, call: &str, tests: &[String]) -> Result<TestOutput> {
    let (journal, id) = context.find_run(name)?;
    let log = journal.log(&id);
    run::run_tests(log, call, tests, &environment_of(context, log)?)
}

/// Runs an experiment for the host agent that is working on a pending call.
pub fn experiment(context: &CommandContext, name: &str, call: &str, given: &Value) -> Result<ExperimentResult> {
    let (journal, id) = context.find_run(name)?;
    let log = journal.log(&id);
    run::run_experiment(log, call, given, &environment_of(context, log)?)
}

fn environment_of(context: &CommandContext, log: RunLog) -> Result<CallEnvironment> {
    fn open<I: RunInputs>(context: &CommandContext, log: RunLog) -> Result<CallEnvironment> {
        let inputs: I = log.require(INPUTS)?;
        inputs.environment(context, log.run, Change::open(&context.repo, inputs.revisions())?)
    }
    match log.row()?.kind {
        RunKind::Hunt => open::<HuntInputs>(context, log),
        RunKind::Recon => open::<ReconInputs>(context, log),
        RunKind::Rules => open::<RuleDraftingInputs>(context, log),
        RunKind::Bug => open::<BugInputs>(context, log),
    }
}
