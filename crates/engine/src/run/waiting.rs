//! Describes a run that waits for a host agent, with the calls that the agent has to answer.

use bugjury_core::error::Result;
use bugjury_core::event::ReportStatus;
use schemars::JsonSchema;
use serde::Serialize;

use super::documents::report_status;
use super::stored_call;
use crate::journal::{CallRow, RunLog, RunState};
use crate::model::models::Model;
use crate::model::relay::{PendingCall, RelayFolder};
use crate::tools::CallEnvironment;

#[derive(Debug, Serialize, JsonSchema)]
pub struct WaitingRun {
    pub run: String,
    pub status: ReportStatus,
    /// If this is empty while the status is `waiting`, the run only needs resuming.
    pub pending: Vec<PendingCall>,
}

pub fn is_relayed(call: &CallRow) -> bool {
    call.model.as_deref() == Some(Model::HOST)
}

impl WaitingRun {
    pub fn of(log: RunLog, environment: &CallEnvironment) -> Result<Self> {
        let open = log.calls()?.into_iter().filter(|call| is_relayed(call) && call.ended_at.is_none());
        let calls = open.map(|call| stored_call::load_call(log, &call.id)).collect::<Result<Vec<_>>>()?;
        let (status, pending) = match log.row()?.state {
            RunState::Finished => (report_status(log)?.unwrap_or(ReportStatus::Incomplete), Vec::new()),
            _ if calls.is_empty() => (report_status(log)?.unwrap_or(ReportStatus::Waiting), Vec::new()),
            _ => (ReportStatus::Waiting, RelayFolder::of(log.run)?.publish(environment, &calls)?),
        };
        Ok(Self { run: log.run.to_owned(), status, pending })
    }
}
