//! The inputs that are stored when a hunt starts, and the `RunInputs` implementation that lets the engine run it.

use std::sync::Arc;

use bugjury_core::config::BugSettings;
use bugjury_core::error::Result;
use bugjury_core::event::{RunKind, RunTotals};
use bugjury_core::finding::Severity;
use bugjury_core::git::{Change, Revisions};
use bugjury_engine::context::CommandContext;
use bugjury_engine::model::models::Models;
use bugjury_engine::run::{RunInputs, Worker};
use bugjury_engine::tools::{CallEnvironment, ExperimentLedger, ExperimentTools};
use bugjury_testrun::TestExecutor;
use bugjury_testrun::experiment::ExperimentSettings;
use serde::{Deserialize, Serialize};

use super::jobs::HuntWorker;
use super::method::HuntMode;
use super::plan::HuntPlan;
use super::prover::Prover;
use super::report::{ExperimentsSummary, HuntReport};
use super::suggestion_check::SuggestionChecker;
use super::test_comparison::TestComparer;
use super::workflow::Hunt;

#[derive(Serialize, Deserialize)]
pub struct HuntInputs {
    pub revisions: Revisions,
    pub models: Models,
    pub fail_on: Option<Severity>,
    /// The working tree whose backlog gets the confirmed bugs, if any does.
    pub backlog: Option<String>,
    pub plan: HuntPlan,
    /// A digest of the models and the settings. A hunt builds only on an earlier hunt with the same digest.
    #[serde(default)]
    pub recipe: String,
    /// Whether the hunt is part of an evaluation (`bugjury eval`).
    #[serde(default)]
    pub is_trial: bool,
    /// How tests are run, if the bugs are to be proved.
    pub proving: Option<BugSettings>,
    /// How the change's code is run, if it may be.
    #[serde(default)]
    pub running: Option<ExperimentSettings>,
    /// The number of the pull request on which the report is posted.
    pub post: Option<u64>,
    /// It is set if the hunt's bugs are to be fixed once it has ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<FixAfterHunt>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FixAfterHunt {
    /// The model that the user named for the hunt, which the fixes use too.
    pub model: Option<String>,
    /// The commit that was checked out when the hunt began.
    pub head: String,
}

impl RunInputs for HuntInputs {
    const KIND: RunKind = RunKind::Hunt;
    type Workflow = Hunt;
    type Report = HuntReport;

    fn revisions(&self) -> &Revisions {
        &self.revisions
    }

    fn models(&self) -> Option<&Models> {
        (!matches!(self.plan.mode, HuntMode::Tests { .. })).then_some(&self.models)
    }

    fn workflow(&self) -> Hunt {
        Hunt::new(self.plan.clone())
    }

    fn test_executor(&self, context: &CommandContext) -> Result<Option<TestExecutor>> {
        self.executor_for(context, Some(&self.revisions.head))
    }

    fn experiments(&self, context: &CommandContext, run: &str, change: &Arc<Change>) -> Option<ExperimentTools> {
        let files = match change.revisions.base {
            Some(_) => change.files.iter().map(|file| file.path().to_owned()).collect(),
            None => self.plan.scope.files.clone(),
        };
        Some(ExperimentTools::new(run, change.clone(), files, self.running.clone()?, context.interrupt.clone()))
    }

    fn worker(&self, context: &CommandContext, environment: &CallEnvironment) -> Result<Option<Arc<dyn Worker>>> {
        let base = self.executor_for(context, self.revisions.base.as_deref())?;
        let comparer = self.running.clone().map(|settings| TestComparer {
            change: environment.change.clone(),
            settings,
            cancel: context.interrupt.clone(),
            activity: context.test_activity.clone(),
        });
        let suggestions = self.running.clone().map(|settings| SuggestionChecker {
            change: environment.change.clone(),
            settings,
            cancel: context.interrupt.clone(),
            activity: context.test_activity.clone(),
        });
        let prover = environment.edit_tools.clone().map(|head| Prover { head, base });
        Ok(Some(Arc::new(HuntWorker { prover, experiments: environment.experiments.clone(), comparer, suggestions })))
    }

    fn report(&self, context: &CommandContext, hunt: &Hunt, totals: RunTotals) -> Result<Option<HuntReport>> {
        let journal = context.journal()?;
        let ledger = totals.run.as_ref().map(|run| ExperimentLedger::read(journal.log(run))).transpose()?;
        let mut report = hunt.report(totals);
        if let Some(ExperimentLedger { count, stop_reason: reason @ Some(_), .. }) = ledger {
            report.experiments = ExperimentsSummary { enabled: count > 0, reason };
        }
        Ok(Some(report))
    }
}

impl HuntInputs {
    /// Opens one side of the change for running tests, if bugs are to be proved. Only the base's code is trusted.
    fn executor_for(&self, context: &CommandContext, commit: Option<&str>) -> Result<Option<TestExecutor>> {
        let Some((settings, commit)) = self.proving.as_ref().zip(commit) else { return Ok(None) };
        let trusted = self.revisions.base.clone().or(context.repo.commit("HEAD")?);
        context.test_executor(commit, trusted.as_deref(), settings, false).map(Some)
    }
}
