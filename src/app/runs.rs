//! Carrying a run out, resuming it and replaying it.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::filing::{self, FilingCounts};
use super::relay::WaitingRun;
use super::{App, recon};
use crate::bug::report::BugReport;
use crate::config::{BugSettings, Config, Limits};
use crate::error::{Code, Error, Exit, Result};
use crate::event::{Event, RunTotals, Spend};
use crate::finding::Severity;
use crate::git::{Change, Repo, Revisions};
use crate::hunt::report::HuntReport;
use crate::hunt::{Hunt, HuntPlan, Prover};
use crate::journal::{RunLog, RunState, Vault};
use crate::model::relay::RelayFolder;
use crate::model::selection::{Model, Models};
use crate::model::{CallEnvironment, Clients, EditTools};
use crate::recon::report::ReconReport;
use crate::run::{Driver, Halt, JournaledWorkflow, Workflow};
use crate::testrun::TestExecutor;
use crate::text::count;

// The names of a run's documents in the journal.
pub(super) const INPUTS: &str = "inputs";
pub(super) const LIMITS: &str = "limits";
pub(super) const REPORT: &str = "report";
const STOPPED: &str = "stopped";
const FILED: &str = "filed";

/// What a request changes in settings that were read from elsewhere.
pub type Overrides<'a, T> = &'a dyn Fn(&mut T);

/// What a run pins at its start.
#[derive(Serialize, Deserialize)]
pub(super) struct HuntInputs {
    pub revisions: Revisions,
    pub models: Models,
    pub fail_on: Option<Severity>,
    /// The working tree whose backlog gets the confirmed bugs, if any does.
    pub backlog: Option<String>,
    pub plan: HuntPlan,
    /// A digest of the models and the settings.
    #[serde(default)]
    pub recipe: String,
    /// It is one of an evaluation.
    #[serde(default)]
    pub is_trial: bool,
    /// How tests are run, if the bugs are to be proved.
    pub proving: Option<BugSettings>,
    /// The pull request that gets the report.
    pub post: Option<u64>,
}

pub enum CommandResult {
    /// `unposted` is why it did not reach its pull request.
    Report {
        report: Box<HuntReport>,
        fail_on: Option<Severity>,
        unposted: Option<Error>,
    },
    Bug(Box<BugReport>),
    Recon(Box<ReconReport>),
    Waiting(WaitingRun),
}

impl CommandResult {
    pub fn exit(&self) -> Exit {
        match self {
            Self::Report { report, fail_on, unposted } => match report.exit(*fail_on) {
                Exit::Done if unposted.is_some() => Exit::Incomplete,
                exit => exit,
            },
            Self::Bug(report) => report.outcome.exit(),
            Self::Recon(report) => report.exit(),
            Self::Waiting(_) => Exit::Waiting,
        }
    }
}

impl App<'_> {
    /// `fail_on`, if given, replaces the one that the run began with.
    pub async fn resume(
        &self,
        name: &str,
        tune: Overrides<'_, Limits>,
        fail_on: Option<Severity>,
    ) -> Result<CommandResult> {
        let (journal, run) = self.find(name)?;
        let record = journal.record(&run);
        if is_bug(record)? {
            return self.resume_bug(record, tune).await;
        }
        if record.row()?.kind == recon::KIND {
            return self.resume_recon(record, tune).await;
        }
        let _lock = record.lock()?;
        let mut inputs: HuntInputs = record.require(INPUTS)?;
        inputs.fail_on = fail_on.or(inputs.fail_on);
        if record.row()?.state == RunState::Finished {
            let report: Box<HuntReport> = record.require(REPORT)?;
            self.file(record, inputs.backlog.as_deref(), &report);
            let unposted = self.post(inputs.post, &report).await;
            return Ok(CommandResult::Report { report, fail_on: inputs.fail_on, unposted });
        }
        let limits = retune(record, tune)?;
        let clients = self.backends.connect(&inputs.models, &Config::load(None)?, &limits).await?;
        let change = Change::open(&self.repo, &inputs.revisions)?;
        self.carry_out(record, inputs, change, clients, &limits).await
    }

    pub fn replay(&self, name: &str, fail_on: Option<Severity>) -> Result<CommandResult> {
        let (journal, run) = self.find(name)?;
        let record = journal.record(&run);
        if is_bug(record)? {
            return self.replay_bug(record);
        }
        if record.row()?.kind == recon::KIND {
            return self.replay_recon(record);
        }
        let inputs: HuntInputs = record.require(INPUTS)?;
        let report = match JournaledWorkflow::rebuild(Hunt::new(inputs.plan), record) {
            Ok(journaled) => journaled.workflow.report(totals_so_far(record, &journaled)?),
            // A run that was decided by other rules still has the report that they gave.
            Err(error) if error.code == Code::RunStale => record.get(REPORT)?.ok_or(error)?,
            Err(error) => return Err(error),
        };
        Ok(CommandResult::Report { report: report.into(), fail_on: fail_on.or(inputs.fail_on), unposted: None })
    }

    /// The caller holds the run's lock.
    pub(super) async fn carry_out(
        &self,
        record: RunLog<'_>,
        inputs: HuntInputs,
        change: Change,
        clients: Clients,
        limits: &Limits,
    ) -> Result<CommandResult> {
        let HuntInputs { models, fail_on, backlog, plan, proving, post, revisions, .. } = inputs;
        let mut journaled = JournaledWorkflow::rebuild(Hunt::new(plan), record)?;
        let environment = self.environment(change, proving.as_ref())?;
        let base = proving.as_ref().zip(revisions.base.as_ref());
        let base = base.map(|(settings, base)| self.sandboxed(base, &revisions, settings)).transpose()?;
        let worker = environment.edit_tools.clone().map(|head| Arc::new(Prover { head, base }) as _);
        let driver = Driver { record, models: &models, limits, sink: self.sink, worker, interrupt: &self.interrupt };
        let driving = async {
            settle(record, RunState::Running, None, REPORT, |_| Ok(None::<HuntReport>))?;
            let resumed = record.row()?.steps > 0;
            let relayed = models.all().any(Model::is_host);
            driver.emit(&Event::RunStarted { run: record.run.to_owned(), resumed, relayed, kind: None })?;
            let (state, stopped) = standing(driver.drive(&mut journaled, clients, environment.clone()).await?, record);
            let write_up = |totals| Ok((state != RunState::Waiting).then(|| journaled.workflow.report(totals)));
            match settle(record, state, stopped, REPORT, write_up)? {
                Some(report) => Ok(CommandResult::Report { report: report.into(), fail_on, unposted: None }),
                None => Ok(CommandResult::Waiting(WaitingRun::of(record, &environment)?)),
            }
        };
        let mut result = driving.await.map_err(|error: Error| resumable(error, record.run).after_changes())?;
        if let CommandResult::Report { report, unposted, .. } = &mut result {
            self.file(record, backlog.as_deref(), report);
            match &report.stopped {
                Some(cause) if never_started(&report.stats.spend, cause) => return Err(cause.clone()),
                Some(_) => {}
                None => RelayFolder::of(record.run).iter().for_each(RelayFolder::clear),
            }
            *unposted = self.post(post, report).await;
        }
        Ok(result)
    }

    /// With `proving`, calls can write tests for the head and run them.
    pub(super) fn environment(&self, change: Change, proving: Option<&BugSettings>) -> Result<CallEnvironment> {
        let executor =
            proving.map(|settings| self.sandboxed(&change.revisions.head, &change.revisions, settings)).transpose()?;
        let edit_tools = executor.map(|executor| {
            Arc::new(EditTools { executor: Arc::new(executor), vault: Vault::of(&self.repo.common_dir) })
        });
        Ok(CallEnvironment { change: Arc::new(change), edit_tools })
    }

    /// `commit` is one side of the change. Only the base's code is trusted.
    fn sandboxed(&self, commit: &str, change: &Revisions, settings: &BugSettings) -> Result<TestExecutor> {
        let trusted = change.base.clone().or(self.repo.commit("HEAD")?);
        self.executor(commit, trusted.as_deref(), settings, false)
    }

    /// A backlog that cannot be written costs nobody the report. Until it is, each resume tries again.
    fn file(&self, record: RunLog, backlog: Option<&str>, report: &HuntReport) {
        let Some(root) = backlog.map(Path::new).filter(|_| !record.has(FILED).unwrap_or(false)) else { return };
        let repo = if root.is_dir() { Repo { root: root.to_owned(), ..self.repo.clone() } } else { self.repo.clone() };
        let file = || {
            let started = jiff::Timestamp::from_millisecond(record.row()?.created_at).unwrap_or_default();
            let tally = filing::file_bugs(&repo, report, started)?;
            if report.stopped.is_none() { record.put(FILED, &true).map(|()| tally) } else { Ok(tally) }
        };
        match file() {
            Ok(FilingCounts { new, reopened }) => {
                if new > 0 {
                    self.notice(format!("Filed {} in the backlog.", count(new, "new bug")));
                }
                if reopened > 0 {
                    self.notice(format!("Reopened {} in the backlog, whose bug is back.", count(reopened, "item")));
                }
            }
            Err(error) => self.notice(format!(
                "The bugs are not all in the backlog. {error} `bugjury runs resume {}` files them.",
                record.run
            )),
        }
    }
}

/// The run's limits with a request's changes, which are kept.
pub(super) fn retune(record: RunLog, tune: Overrides<Limits>) -> Result<Limits> {
    let mut limits: Limits = record.require(LIMITS)?;
    tune(&mut limits);
    limits.check()?;
    record.put(LIMITS, &limits).map(|()| limits)
}

pub(super) fn standing(halt: Halt, record: RunLog) -> (RunState, Option<Error>) {
    match halt {
        Halt::Finished => (RunState::Finished, None),
        Halt::Waiting => (RunState::Waiting, None),
        Halt::Stopped(cause) => (RunState::Suspended, Some(resumable(cause, record.run))),
    }
}

/// Stores a run's state with the report that goes with it, under `name`, so that the two never disagree.
pub(super) fn settle<R: Serialize>(
    record: RunLog,
    state: RunState,
    stopped: Option<Error>,
    name: &str,
    write_up: impl FnOnce(RunTotals) -> Result<Option<R>>,
) -> Result<Option<R>> {
    record.atomically(|| {
        record.set_state(state)?;
        record.put(STOPPED, &stopped)?;
        let report = write_up(totals(record)?)?;
        record.put(name, &report)?;
        Ok(report)
    })
}

/// For a replay, which may be of a run that has not finished.
pub(super) fn totals_so_far(record: RunLog, journaled: &JournaledWorkflow<impl Workflow>) -> Result<RunTotals> {
    let mut totals = totals(record)?;
    if (!journaled.open_calls().is_empty() || journaled.next_job().is_some()) && totals.stopped.is_none() {
        totals.stopped = Some(resumable(Error::new(Code::Interrupted, "The run has not finished."), record.run));
    }
    Ok(totals)
}

pub(super) fn stored_report(record: RunLog) -> Result<Option<HuntReport>> {
    Ok(record.get(REPORT)?.flatten())
}

fn totals(record: RunLog) -> Result<RunTotals> {
    Ok(RunTotals {
        run: Some(record.run.to_owned()),
        calls: record.calls()?.iter().filter(|call| call.model.is_some()).count(),
        spend: record.spend()?,
        wall_ms: record.row()?.wall_ms,
        stopped: record.get(STOPPED)?.flatten(),
    })
}

/// A key or a model that was refused before anything was spent is a refusal, with no result to show.
pub(super) fn never_started(spend: &Spend, cause: &Error) -> bool {
    matches!(cause.code, Code::KeyRefused | Code::CreditExhausted | Code::ModelUnknown) && spend.input_tokens == 0
}

pub(super) fn is_bug(record: RunLog) -> Result<bool> {
    Ok(record.row()?.kind == "bug")
}

pub(super) fn resumable(cause: Error, run: &str) -> Error {
    cause.with_advice(format_args!("Every answer so far is kept: `bugjury runs resume {run}` continues."))
}
