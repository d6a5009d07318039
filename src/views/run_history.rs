//! Loads past runs and their calls. It uses only what is stored, so it works for a run of any earlier version.

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::{Event, ReportStatus, Role, RunKind, Spend};
use bugjury_engine::call::{CallResult, Outcome, Turn};
use bugjury_engine::context::CommandContext;
use bugjury_engine::journal::{CallRow, RunLog, RunRow, RunState};
use bugjury_engine::run::{report_status, stored_call, stored_report};
use bugjury_workflows::bug::BugInputs;
use bugjury_workflows::bug::report::BugReport;
use bugjury_workflows::hunt::HuntInputs;
use bugjury_workflows::hunt::report::HuntReport;
use bugjury_workflows::recon::ReconInputs;
use bugjury_workflows::recon::report::ReconReport;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

#[derive(Debug, Serialize, JsonSchema)]
pub struct RunList {
    /// Newest first.
    pub runs: Vec<RunSummary>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RunSummary {
    pub run: String,
    #[schemars(with = "String")]
    pub kind: RunKind,
    pub status: RunStatus,
    /// Whether `runs resume` has anything left to do.
    pub resumable: bool,
    pub scope: String,
    pub branch: Option<String>,
    pub started: String,
    /// Null until the run has a report.
    pub bugs: Option<usize>,
    #[serde(flatten)]
    pub spend: Spend,
    pub wall_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RunStatus {
    Complete,
    Incomplete,
    Waiting,
    Running,
    /// The run's process died.
    Interrupted,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RunDetail {
    #[serde(flatten)]
    pub summary: RunSummary,
    pub report: Option<HuntReport>,
    /// For a bug's run, the bug as the run left it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bug: Option<BugReport>,
    /// For a recon, its report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recon: Option<ReconReport>,
    pub calls: Vec<CallDetail>,
    /// The texts that many prompts begin with.
    pub shared_prompts: Vec<String>,
    pub events: Vec<TimedEvent>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct CallDetail {
    pub call: String,
    pub role: Role,
    pub model: Option<String>,
    pub status: CallStatus,
    /// An index into `shared_prompts`. That text comes before `prompt`.
    pub shared_prompt: usize,
    pub prompt: String,
    pub turns: Vec<Turn>,
    pub answer: Option<Value>,
    pub failure: Option<String>,
    #[serde(flatten)]
    pub spend: Spend,
    pub wall_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CallStatus {
    Open,
    Answered,
    Failed,
}

bugjury_core::display_as_in_json!(RunStatus, CallStatus);

#[derive(Debug, Serialize, JsonSchema)]
pub struct TimedEvent {
    pub at: String,
    #[serde(flatten)]
    pub event: Event,
}

pub fn run_list(context: &CommandContext) -> Result<RunList> {
    let journal = context.journal()?;
    Ok(RunList { runs: journal.runs()?.iter().map(|row| summarise(journal.log(&row.id), row)).collect::<Result<_>>()? })
}

/// Loads a run with all its calls, or with just the call whose id is `only`.
pub fn run_detail(context: &CommandContext, name: &str, only: Option<&str>) -> Result<RunDetail> {
    let (journal, run) = context.find_run(name)?;
    let log = journal.log(&run);
    let rows = log.calls()?.into_iter().filter(|row| only.is_none_or(|id| id == row.id));
    let rows = rows.filter(|row| stored_call::is_call(log, &row.id).unwrap_or(true));
    let mut shared_prompts = Vec::new();
    let calls = rows.map(|row| detail(log, row, &mut shared_prompts)).collect::<Result<Vec<_>>>()?;
    if let Some(id) = only.filter(|_| calls.is_empty()) {
        return Err(Error::new(
            Code::CallUnknown,
            format!("Run {run} has no call `{id}`. See `bugjury runs show {run}`."),
        ));
    }
    let events = log.events()?.into_iter().map(|(at, event)| TimedEvent { at: timestamp(at), event }).collect();
    Ok(RunDetail {
        summary: summarise(log, &log.row()?)?,
        report: stored_report::<HuntInputs>(log)?,
        bug: stored_report::<BugInputs>(log)?,
        recon: stored_report::<ReconInputs>(log)?,
        calls,
        shared_prompts,
        events,
    })
}

pub fn summarise(log: RunLog, row: &RunRow) -> Result<RunSummary> {
    let report = stored_report::<HuntInputs>(log)?;
    let status = match row.state {
        RunState::Running if log.is_locked() => RunStatus::Running,
        RunState::Running => RunStatus::Interrupted,
        RunState::Waiting => RunStatus::Waiting,
        RunState::Finished if report_status(log)? == Some(ReportStatus::Complete) => RunStatus::Complete,
        RunState::Finished | RunState::Suspended => RunStatus::Incomplete,
    };
    Ok(RunSummary {
        run: row.id.clone(),
        kind: row.kind,
        status,
        resumable: row.state != RunState::Finished,
        scope: row.title.clone(),
        branch: row.branch.clone(),
        started: timestamp(row.created_at),
        bugs: report.map(|report| report.bugs.len()),
        spend: log.spend()?,
        wall_ms: row.wall_ms,
    })
}

fn detail(log: RunLog, row: CallRow, shared_prompts: &mut Vec<String>) -> Result<CallDetail> {
    let call = stored_call::load_call(log, &row.id)?;
    let shared = format!("{}\n\n{}", call.prompt.instructions, call.prompt.context);
    let shared_prompt = shared_prompts.iter().position(|known| *known == shared).unwrap_or_else(|| {
        shared_prompts.push(shared);
        shared_prompts.len() - 1
    });
    let (status, answer, failure) = match log.outcome::<Outcome>(&row.id)?.map(|outcome| outcome.result) {
        Some(CallResult::Answered(answer)) => (CallStatus::Answered, Some(answer.value), None),
        Some(CallResult::Failed(cause)) => (CallStatus::Failed, None, Some(cause)),
        None => (CallStatus::Open, None, None),
    };
    let turns: Vec<Turn> = log.turns(&row.id)?;
    let mut spend = Spend::default();
    turns.iter().for_each(|turn| spend += turn.spend);
    let wall_ms = row.ended_at.zip(row.started_at).map(|(ended, started)| ended.abs_diff(started));
    Ok(CallDetail {
        call: row.id,
        role: call.role,
        model: row.model,
        status,
        shared_prompt,
        prompt: call.prompt.task.to_string(),
        turns,
        answer,
        failure,
        spend,
        wall_ms,
    })
}

fn timestamp(milliseconds: i64) -> String {
    format!("{:.3}", jiff::Timestamp::from_millisecond(milliseconds).unwrap_or_default())
}
