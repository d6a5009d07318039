//! The inputs that are stored when a hunt starts, and the `RunInputs` implementation that lets the engine run it.

use std::sync::Arc;

use bugjury_core::config::BugSettings;
use bugjury_core::error::Result;
use bugjury_core::event::{RunKind, RunTotals};
use bugjury_core::finding::Severity;
use bugjury_core::git::Revisions;
use bugjury_engine::context::CommandContext;
use bugjury_engine::model::models::Models;
use bugjury_engine::run::{RunInputs, Worker};
use bugjury_engine::tools::CallEnvironment;
use bugjury_testrun::TestExecutor;
use serde::{Deserialize, Serialize};

use super::plan::HuntPlan;
use super::prover::Prover;
use super::report::HuntReport;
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
    /// The number of the pull request on which the report is posted.
    pub post: Option<u64>,
}

impl RunInputs for HuntInputs {
    const KIND: RunKind = RunKind::Hunt;
    type Workflow = Hunt;
    type Report = HuntReport;

    fn revisions(&self) -> &Revisions {
        &self.revisions
    }

    fn models(&self) -> Option<&Models> {
        Some(&self.models)
    }

    fn workflow(&self) -> Hunt {
        Hunt::new(self.plan.clone())
    }

    fn test_executor(&self, context: &CommandContext) -> Result<Option<TestExecutor>> {
        self.executor_for(context, Some(&self.revisions.head))
    }

    fn worker(&self, context: &CommandContext, environment: &CallEnvironment) -> Result<Option<Arc<dyn Worker>>> {
        let Some(head) = environment.edit_tools.clone() else { return Ok(None) };
        let base = self.executor_for(context, self.revisions.base.as_deref())?;
        Ok(Some(Arc::new(Prover { head, base })))
    }

    fn report(&self, _: &CommandContext, hunt: &Hunt, totals: RunTotals) -> Result<Option<HuntReport>> {
        Ok(Some(hunt.report(totals)))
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
