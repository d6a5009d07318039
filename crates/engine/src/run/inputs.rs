//! The trait through which each kind of run plugs into the life cycle that all kinds share.

use std::sync::Arc;

use bugjury_core::error::Result;
use bugjury_core::event::{RunKind, RunTotals};
use bugjury_core::git::{Change, Revisions};
use bugjury_testrun::TestExecutor;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::workflow::{Worker, Workflow};
use crate::context::CommandContext;
use crate::model::models::Models;
use crate::tools::{CallEnvironment, EditTools, ExperimentTools};

/// All that a run pins at its start. It is stored in the journal, and the run can be rebuilt from it and its outcomes.
pub trait RunInputs: Serialize + DeserializeOwned {
    const KIND: RunKind;
    type Workflow: Workflow;
    type Report: Serialize + DeserializeOwned;

    fn revisions(&self) -> &Revisions;

    /// Returns `None` for a run that asks no model.
    fn models(&self) -> Option<&Models>;

    /// Makes the workflow as it is before its first step.
    fn workflow(&self) -> Self::Workflow;

    /// Opens the code that the run's calls may edit and test, if they may do so.
    fn test_executor(&self, _context: &CommandContext) -> Result<Option<TestExecutor>> {
        Ok(None)
    }

    /// Makes the means by which the run with the id `run` does experiments, if it may.
    fn experiments(&self, _context: &CommandContext, _run: &str, _change: &Arc<Change>) -> Option<ExperimentTools> {
        None
    }

    /// Makes whatever does the workflow's jobs, if it has any.
    fn worker(&self, _context: &CommandContext, _environment: &CallEnvironment) -> Result<Option<Arc<dyn Worker>>> {
        Ok(None)
    }

    /// Reports on the workflow, finished or not. Returns `None` if there is nothing to report until it has finished.
    fn report(
        &self,
        context: &CommandContext,
        workflow: &Self::Workflow,
        totals: RunTotals,
    ) -> Result<Option<Self::Report>>;

    /// Writes any files that go with a report. A run counts as finished only once they are there.
    fn write_files(&self, _workflow: &Self::Workflow, _report: &Self::Report) -> Result<()> {
        Ok(())
    }

    /// Opens what the run's calls can reach through their tools.
    fn environment(&self, context: &CommandContext, run: &str, change: Change) -> Result<CallEnvironment> {
        let edit_tools = self
            .test_executor(context)?
            .map(|executor| Arc::new(EditTools { executor: Arc::new(executor), vault: context.vault() }));
        let change = Arc::new(change);
        let experiments = self.experiments(context, run, &change).map(Arc::new);
        Ok(CallEnvironment { change, edit_tools, experiments })
    }
}
