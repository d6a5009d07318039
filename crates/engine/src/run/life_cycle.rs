//! The life of a run of any kind: create it, open it again, drive it until it halts, and replay it.
//!
//! A run halts when it has finished, when it waits for a host agent, or when a limit, an error or Ctrl-C stops it.
//! In the last two cases every outcome so far is in the journal, and driving it again goes on from there.
//!
//! Resuming takes the run's lock, feeds the stored outcomes to a new workflow (`journaled.rs`), and drives on. No
//! answered call is made again. It is refused:
//! - with `RUN-BUSY`, if another process holds the lock;
//! - with `RUN-STALE`, if the workflow now asks for other calls than the journal holds, as after an upgrade;
//! - if the new limits are not valid, or the run's models cannot be set up.
//!
//! A bug's run is resumed through its bug (`bug/decisions.rs` in `bugjury_workflows`), which also refuses if the bug's
//! statements were edited in the meantime.

use std::sync::Arc;

use bugjury_core::config::{Config, Limits, Overrides};
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::{Event, RunKind};
use bugjury_core::git::Change;
use bugjury_core::lock::Lock;
use bugjury_testrun::TestActivity;

use super::documents::{INPUTS, LIMITS, STOPPED, report_name, store_test_progress, stored_report, totals};
use super::driver::{Driver, Halt};
use super::inputs::RunInputs;
use super::journaled::JournaledWorkflow;
use super::waiting::WaitingRun;
use super::workflow::Worker;
use crate::context::CommandContext;
use crate::journal::{Journal, NewRun, RunLog, RunState};
use crate::model::Clients;
use crate::model::models::{Model, Models};
use crate::model::relay::RelayFolder;
use crate::tools::CallEnvironment;

/// A run whose lock this process holds.
pub struct Run<'a, I> {
    context: &'a CommandContext<'a>,
    journal: Journal,
    id: String,
    limits: Limits,
    pub inputs: I,
    _lock: Lock,
}

/// What `runs list` shows of a new run.
pub struct RunLabel {
    pub id: String,
    pub title: String,
    pub branch: Option<String>,
}

/// How a command that drove a run ends, if not with an error.
pub enum RunEnd<T> {
    /// The run has finished, or it was stopped and its report says so.
    Reported(T),
    Waiting(WaitingRun),
}

impl<T> RunEnd<T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> RunEnd<U> {
        match self {
            Self::Reported(report) => RunEnd::Reported(convert(report)),
            Self::Waiting(waiting) => RunEnd::Waiting(waiting),
        }
    }
}

/// A report, with the workflow that it was made from.
pub struct Reported<I: RunInputs> {
    pub report: I::Report,
    pub workflow: I::Workflow,
}

impl<'a, I: RunInputs> Run<'a, I> {
    /// Pins the run's commits and records the run in the journal. Check the request first, so that a refused one leaves
    /// no run behind.
    pub fn create(context: &'a CommandContext<'a>, label: RunLabel, inputs: I, limits: Limits) -> Result<Self> {
        let RunLabel { id, title, branch } = label;
        let journal = context.journal()?;
        let log = journal.log(&id);
        let lock = log.lock()?;
        context.repo.pin(&id, inputs.revisions())?;
        log.atomically(|| {
            let worktree = &context.repo.root;
            log.create(&NewRun { kind: I::KIND, title: &title, branch: branch.as_deref(), worktree })?;
            log.put(INPUTS, &inputs)?;
            log.put(LIMITS, &limits)
        })?;
        tracing::info!(run = id, kind = %I::KIND, "created a run");
        Ok(Self { context, journal, id, limits, inputs, _lock: lock })
    }

    /// Locks a stored run and reads its inputs. Fails with `RUN-BUSY` if another process is driving it.
    pub fn open(context: &'a CommandContext<'a>, id: &str) -> Result<Self> {
        let journal = context.journal()?;
        let log = journal.log(id);
        let lock = log.lock()?;
        let inputs = log.require(INPUTS)?;
        let limits = log.require(LIMITS)?;
        Ok(Self { context, journal, id: id.to_owned(), limits, inputs, _lock: lock })
    }

    pub fn log(&self) -> RunLog<'_> {
        self.journal.log(&self.id)
    }

    /// Stores a change to `inputs`, so that other processes see it too. It must not change what the workflow asks.
    pub fn save_inputs(&self) -> Result<()> {
        self.log().put(INPUTS, &self.inputs)
    }

    /// Returns the stored report if the run has finished, and otherwise continues the run.
    pub async fn resume(&mut self, overrides: Overrides<'_, Limits>) -> Result<RunEnd<I::Report>> {
        match stored_report::<I>(self.log())? {
            Some(report) if self.log().row()?.state == RunState::Finished => Ok(RunEnd::Reported(report)),
            _ => Ok(self.reconnect_and_drive(overrides).await?.map(|reported| reported.report)),
        }
    }

    /// Connects to the run's models again and drives it. The changes to its limits are kept for later resumes.
    pub async fn reconnect_and_drive(&mut self, overrides: Overrides<'_, Limits>) -> Result<RunEnd<Reported<I>>> {
        overrides(&mut self.limits);
        self.limits.check()?;
        self.log().put(LIMITS, &self.limits)?;
        let clients = self.context.backends.connect(&self.models(), &Config::load(None)?, &self.limits).await?;
        let change = Change::open(&self.context.repo, self.inputs.revisions())?;
        self.drive(clients, change).await
    }

    /// Performs the workflow's effects until it halts. `change` must be the change between the run's revisions.
    pub async fn drive(&self, clients: Clients, change: Change) -> Result<RunEnd<Reported<I>>> {
        let mut journaled = JournaledWorkflow::rebuild(self.inputs.workflow(), self.log())?;
        let environment = self.inputs.environment(self.context, &self.id, change)?;
        let worker = self.inputs.worker(self.context, &environment)?;
        let interrupted = |error| with_resume_advice(error, &self.id).after_changes();

        let halt = self.perform(&mut journaled, clients, environment.clone(), worker).await.map_err(interrupted)?;
        tracing::info!(run = self.id, ?halt, "the run halted");
        let (state, stopped) = match halt {
            Halt::Finished => (RunState::Finished, None),
            Halt::Waiting => (RunState::Waiting, None),
            Halt::Stopped(cause) => (RunState::Suspended, Some(with_resume_advice(cause, &self.id))),
        };
        let report = self.store_state(state, &stopped, &journaled).map_err(interrupted)?;

        match (report, stopped) {
            // No model ever answered, so the error says more than an empty report would.
            (Some(_), Some(cause)) if is_provider_refusal(&cause) && self.log().spend()?.input_tokens == 0 => {
                Err(cause)
            }
            (Some(report), stopped) => {
                if stopped.is_none() {
                    RelayFolder::clear_for(&self.id);
                }
                Ok(RunEnd::Reported(Reported { report, workflow: journaled.workflow }))
            }
            // These are faults of the set-up, and keep their own exit status.
            (None, Some(cause)) if is_provider_refusal(&cause) || cause.code == Code::BugSetup => Err(cause),
            // Work was done and stored, so the exit status must say that the run is incomplete.
            (None, Some(cause)) => Err(cause.after_changes()),
            (None, None) if state == RunState::Finished => Err(journaled.stale_error()),
            (None, None) => WaitingRun::of(self.log(), &environment).map(RunEnd::Waiting).map_err(interrupted),
        }
    }

    async fn perform(
        &self,
        journaled: &mut JournaledWorkflow<'_, I::Workflow>,
        clients: Clients,
        environment: CallEnvironment,
        worker: Option<Arc<dyn Worker>>,
    ) -> Result<Halt> {
        let log = self.log();
        let driver = Driver {
            log,
            models: &self.models(),
            limits: &self.limits,
            sink: self.context.sink,
            worker,
            interrupt: &self.context.interrupt,
        };
        self.store_state(RunState::Running, &None, journaled)?;
        driver.emit(&Event::RunStarted {
            run: self.id.clone(),
            resumed: log.row()?.steps > 0,
            relayed: self.inputs.models().is_some_and(|models| models.all().any(Model::is_host)),
            kind: Some(I::KIND).filter(|kind| *kind != RunKind::Hunt),
        })?;
        let show_tests = |event: &Event| {
            // A journal that cannot be written stops the run at its next outcome.
            store_test_progress(log, event).ok();
            self.context.emit(event);
        };
        let mut driving = std::pin::pin!(driver.drive(journaled, clients, environment));
        loop {
            match tokio::time::timeout(TestActivity::INTERVAL, &mut driving).await {
                Ok(halt) => return halt,
                Err(_) => self.context.test_activity.report(&show_tests),
            }
        }
    }

    /// Stores a state and the report that goes with it in one transaction, so that the two never disagree.
    fn store_state(
        &self,
        state: RunState,
        stopped: &Option<Error>,
        journaled: &JournaledWorkflow<I::Workflow>,
    ) -> Result<Option<I::Report>> {
        let log = self.log();
        log.atomically(|| {
            log.put(STOPPED, stopped)?;
            let report = match state {
                RunState::Running | RunState::Waiting => None,
                RunState::Suspended | RunState::Finished => {
                    self.inputs.report(self.context, &journaled.workflow, totals(log)?)?
                }
            };
            if let Some(report) = &report {
                self.inputs.write_files(&journaled.workflow, report)?;
            }
            // A workflow that cannot read an older version's outcome has no effects left, but has not reached its end
            // either.
            let is_stuck = state == RunState::Finished && report.is_none();
            log.set_state(if is_stuck { RunState::Suspended } else { state })?;
            log.put(report_name(I::KIND), &report)?;
            Ok(report)
        })
    }

    fn models(&self) -> Models {
        self.inputs.models().cloned().unwrap_or_else(Models::host)
    }
}

/// Rebuilds a run's report from its journal. It takes no lock, performs nothing and writes nothing.
pub fn replay<I: RunInputs>(context: &CommandContext, log: RunLog, inputs: &I) -> Result<I::Report> {
    let journaled = match JournaledWorkflow::rebuild(inputs.workflow(), log) {
        // If an older version's rules decided the run, fall back on the report that was stored then.
        Err(error) if error.code == Code::RunStale => return stored_report::<I>(log)?.ok_or(error),
        rebuilt => rebuilt?,
    };
    let unfinished = with_resume_advice(Error::new(Code::Interrupted, "The run has not finished."), log.run);
    let mut totals = totals(log)?;
    if !journaled.open_calls().is_empty() || journaled.next_job().is_some() {
        totals.stopped.get_or_insert(unfinished.clone());
    }
    inputs.report(context, &journaled.workflow, totals)?.ok_or(unfinished.after_changes())
}

/// Ends a run whose result is no longer wanted, so that nobody is asked to resume it.
pub fn abandon(context: &CommandContext, id: &str) -> Result<()> {
    context.journal()?.log(id).set_state(RunState::Finished)?;
    RelayFolder::clear_for(id);
    Ok(())
}

/// Returns whether the server refused the key, the account or the model, as opposed to failing in the middle of the
/// run.
fn is_provider_refusal(cause: &Error) -> bool {
    matches!(cause.code, Code::KeyRefused | Code::CreditExhausted | Code::ModelUnknown)
}

fn with_resume_advice(cause: Error, run: &str) -> Error {
    cause.with_advice(format_args!("Every answer so far is kept: `bugjury runs resume {run}` continues."))
}
