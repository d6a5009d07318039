//! The inputs that are stored when a recon starts, and the `RunInputs` implementation that lets the engine run it.

use std::sync::Arc;

use bugjury_core::error::Result;
use bugjury_core::event::{RunKind, RunTotals};
use bugjury_core::git::Revisions;
use bugjury_engine::context::CommandContext;
use bugjury_engine::model::models::Models;
use bugjury_engine::run::{ProcedureWorkflow, RunInputs, Worker};
use bugjury_engine::tools::CallEnvironment;
use serde::{Deserialize, Serialize};

use super::artifacts::Artifacts;
use super::citations::CitationChecker;
use super::plan::ReconPlan;
use super::report::ReconReport;
use super::workflow::ReconResults;

#[derive(Serialize, Deserialize)]
pub struct ReconInputs {
    pub revisions: Revisions,
    pub models: Models,
    /// The folder that gets the report and the scouts' notes.
    pub artifacts: String,
    pub plan: ReconPlan,
}

impl RunInputs for ReconInputs {
    const KIND: RunKind = RunKind::Recon;
    type Workflow = ProcedureWorkflow<ReconPlan>;
    type Report = ReconReport;

    fn revisions(&self) -> &Revisions {
        &self.revisions
    }

    fn models(&self) -> Option<&Models> {
        Some(&self.models)
    }

    fn workflow(&self) -> Self::Workflow {
        ProcedureWorkflow::new(self.plan.clone())
    }

    fn worker(&self, _: &CommandContext, environment: &CallEnvironment) -> Result<Option<Arc<dyn Worker>>> {
        Ok(Some(Arc::new(CitationChecker(environment.change.clone()))))
    }

    fn report(&self, _: &CommandContext, workflow: &Self::Workflow, totals: RunTotals) -> Result<Option<ReconReport>> {
        let nothing = ReconResults::default();
        Ok(Some(self.plan.report(workflow.end.as_ref().unwrap_or(&nothing), self.artifacts.clone(), totals)))
    }

    fn write_files(&self, workflow: &Self::Workflow, report: &ReconReport) -> Result<()> {
        let nothing = ReconResults::default();
        Artifacts(self.artifacts.clone().into()).write(report, workflow.end.as_ref().unwrap_or(&nothing))
    }
}
