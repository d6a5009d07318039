//! The inputs that are stored when one of a bug's runs starts, and the `RunInputs` implementation that lets the engine
//! run it.

use std::sync::Arc;

use bugjury_core::config::{BugSettings, Seconds};
use bugjury_core::error::Result;
use bugjury_core::event::{RunKind, RunTotals};
use bugjury_core::git::Revisions;
use bugjury_engine::context::CommandContext;
use bugjury_engine::model::models::Models;
use bugjury_engine::run::{ProcedureWorkflow, RunInputs, Worker};
use bugjury_engine::tools::CallEnvironment;
use bugjury_testrun::TestExecutor;
use serde::{Deserialize, Serialize};

use super::jobs::BugWorker;
use super::options::{BugOptions, executor_for};
use super::report::BugReport;
use super::stage::Stage;

#[derive(Serialize, Deserialize)]
pub struct BugInputs {
    pub revisions: Revisions,
    pub models: Option<Models>,
    pub stage: Stage,
    pub no_sandbox: bool,
    pub no_run: bool,
    pub test_timeout: Seconds,
}

impl RunInputs for BugInputs {
    const KIND: RunKind = RunKind::Bug;
    type Workflow = ProcedureWorkflow<Stage>;
    type Report = BugReport;

    fn revisions(&self) -> &Revisions {
        &self.revisions
    }

    fn models(&self) -> Option<&Models> {
        self.models.as_ref()
    }

    fn workflow(&self) -> Self::Workflow {
        ProcedureWorkflow::new(self.stage.clone())
    }

    fn test_executor(&self, context: &CommandContext) -> Result<Option<TestExecutor>> {
        let settings = |settings: &mut BugSettings| settings.test_timeout = self.test_timeout;
        let options =
            BugOptions { model: None, no_sandbox: false, no_run: false, settings: &settings, limits: &|_| {} };
        let today = options.config(&context.repo)?.bug;
        let settings = self.stage.bug.settings.as_ref().map_or(today.clone(), |pinned| today.with_pinned(pinned));
        executor_for(context, &self.revisions.head, &settings, self.no_sandbox).map(Some)
    }

    fn worker(&self, _: &CommandContext, environment: &CallEnvironment) -> Result<Option<Arc<dyn Worker>>> {
        Ok(environment.edit_tools.clone().map(|edit_tools| Arc::new(BugWorker(edit_tools)) as _))
    }

    fn report(&self, context: &CommandContext, workflow: &Self::Workflow, _: RunTotals) -> Result<Option<BugReport>> {
        workflow.end.as_ref().map(|bug| BugReport::of(bug, &context.vault())).transpose()
    }
}
