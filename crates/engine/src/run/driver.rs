//! The loop that starts calls, many at a time, and commits each outcome as it arrives.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use bugjury_core::config::Limits;
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::{Event, EventSink, Spend};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::journaled::JournaledWorkflow;
use super::workflow::{Job, Worker, Workflow};
use crate::call::{Call, CallResult, Outcome};
use crate::journal::RunLog;
use crate::model::models::Models;
use crate::model::{CallContext, CallUpdate, Clients, Suspension};
use crate::tools::CallEnvironment;

/// Why a driver returned.
#[derive(Debug)]
pub enum Halt {
    Finished,
    /// The run waits for the host agent to answer calls.
    Waiting,
    /// A limit, an error or the user stopped the run. Its open calls are left for `runs resume`.
    Stopped(Error),
}

pub struct Driver<'a> {
    pub log: RunLog<'a>,
    pub models: &'a Models,
    pub limits: &'a Limits,
    pub sink: EventSink<'a>,
    /// Does the workflow's jobs, if it has any.
    pub worker: Option<Arc<dyn Worker>>,
    /// This is cancelled when the user asks to stop.
    pub interrupt: &'a CancellationToken,
}

/// The driver's state from the start or resumption of a run until it halts.
struct DriverLoop<'a> {
    driver: &'a Driver<'a>,
    clients: Arc<Clients>,
    context: Arc<CallContext>,
    tasks: JoinSet<(String, Result<CallResult, Suspension>)>,
    /// Every call that has ever started in this run. A call that is made again after a resume counts against the limit
    /// only once.
    started: HashSet<String>,
    /// The calls and jobs that have started since the run was started or last resumed.
    started_since_resume: HashSet<String>,
    spend: Spend,
    /// Why the run is stopping. No call or job starts once this is set.
    stop_cause: Option<Error>,
    /// Why the first of the calls that wait for a resume could not be answered.
    postponed_cause: Option<Error>,
    cancel: CancellationToken,
    began: Instant,
    /// The time that the run had taken before it was resumed.
    earlier_time: Duration,
}

impl Driver<'_> {
    /// Starts the workflow's calls and jobs and gives it their outcomes, until it finishes, waits or is stopped.
    pub async fn drive(
        &self,
        journaled: &mut JournaledWorkflow<'_, impl Workflow>,
        clients: Clients,
        environment: CallEnvironment,
    ) -> Result<Halt> {
        let (sender, mut updates) = mpsc::unbounded_channel();
        let spend = self.log.spend()?;
        let cancel = self.interrupt.child_token();
        let mut state = DriverLoop {
            driver: self,
            clients: Arc::new(clients),
            context: Arc::new(CallContext::new(
                environment,
                self.limits.clone(),
                spend.cost_usd.unwrap_or(0.0),
                sender,
                cancel.clone(),
            )),
            tasks: JoinSet::new(),
            started: self.log.calls()?.into_iter().filter(|call| call.model.is_some()).map(|call| call.id).collect(),
            started_since_resume: HashSet::new(),
            spend,
            stop_cause: None,
            postponed_cause: None,
            cancel,
            began: Instant::now(),
            earlier_time: Duration::from_millis(self.log.row()?.wall_ms),
        };
        let deadline = state.began + self.limits.timeout.duration().saturating_sub(state.earlier_time);
        loop {
            journaled.advance(self.sink)?;
            if self.interrupt.is_cancelled() {
                state.abort(Error::interrupted());
            } else if Instant::now() >= deadline {
                state.abort(Error::new(
                    Code::Timeout,
                    format!(
                        "The run reached its time limit of {}. A higher --timeout lets it go on.",
                        self.limits.timeout
                    ),
                ));
            }
            state.start_calls(journaled.open_calls())?;
            state.start_job(journaled.next_job());
            self.log.set_wall_time(state.earlier_time + state.began.elapsed())?;
            if state.tasks.is_empty() {
                return state.halt(journaled.open_calls(), journaled.next_job());
            }
            tokio::select! {
                // A call's turns are sent before it ends, so they are stored before its outcome.
                biased;
                Some(update) = updates.recv() => state.record_update(update)?,
                Some(joined) = state.tasks.join_next() => {
                    while let Ok(update) = updates.try_recv() {
                        state.record_update(update)?;
                    }
                    state.end_call(joined.map_err(|cause| Error::new(Code::Io, format!("A call crashed: {cause}.")))?)?;
                }
                () = tokio::time::sleep_until(deadline), if !state.cancel.is_cancelled() => {}
            }
        }
    }

    pub fn emit(&self, event: &Event) -> Result<()> {
        tracing::debug!(run = self.log.run, ?event);
        self.log.add_event(event)?;
        (self.sink)(event);
        Ok(())
    }
}

impl DriverLoop<'_> {
    fn start_calls(&mut self, open: &[Arc<Call>]) -> Result<()> {
        let Driver { log, models, limits, .. } = self.driver;
        let mut queue: Vec<_> = open
            .iter()
            .filter(|call| self.stop_cause.is_none() && !self.started_since_resume.contains(&call.id))
            .collect();
        queue.sort_by_key(|call| !call.urgent);
        for call in queue {
            let model = models.for_call(call);
            let is_new = !self.started.contains(&call.id);
            let has_capacity = if model.is_host() { is_new } else { self.tasks.len() < limits.concurrency };
            if !has_capacity || (is_new && self.started.len() >= limits.max_calls) {
                continue;
            }
            log.start_call(&call.id, &model.to_string())?;
            self.started.insert(call.id.clone());
            self.started_since_resume.insert(call.id.clone());
            self.driver.emit(&Event::CallStarted {
                call: call.id.clone(),
                role: call.role,
                model: model.to_string(),
            })?;
            if !model.is_host() {
                let clients = self.clients.clone();
                let context = self.context.clone();
                let model = model.clone();
                let call = call.clone();
                self.tasks.spawn(async move { (call.id.clone(), clients.ask(&context, &model, call).await) });
            }
        }
        Ok(())
    }

    fn start_job(&mut self, next: Option<&Job>) {
        if let Some((job, worker)) = next.cloned().zip(self.driver.worker.clone())
            && self.stop_cause.is_none()
            && self.started_since_resume.insert(job.id.clone())
        {
            tracing::debug!(job = job.id, "starting a job");
            self.tasks.spawn_blocking(move || (job.id.clone(), job.run_with(&*worker).map_err(Suspension::Fatal)));
        }
    }

    fn record_update(&mut self, update: CallUpdate) -> Result<()> {
        match update {
            CallUpdate::Turn { call, turn } => {
                self.driver.log.add_turn(&call, &turn.spend, &turn)?;
                self.spend += turn.spend;
                self.driver.emit(&Event::Spent { spend: self.spend })
            }
            CallUpdate::Event(event) => self.driver.emit(&event),
        }
    }

    fn end_call(&mut self, (call, result): (String, Result<CallResult, Suspension>)) -> Result<()> {
        match result {
            Ok(result) => return self.driver.log.add_to_inbox(&call.clone(), &Outcome { call, result }),
            Err(Suspension::Fatal(cause)) => self.abort(cause),
            Err(Suspension::Paused(cause)) => self.stop_cause = self.stop_cause.take().or(Some(cause)),
            Err(Suspension::Postponed(cause)) => self.postponed_cause = self.postponed_cause.take().or(Some(cause)),
            Err(Suspension::Cancelled) => {}
        }
        self.driver.emit(&Event::CallSuspended { call })
    }

    /// Stops the run and cancels the calls under way. If there are several causes, the first is reported.
    fn abort(&mut self, cause: Error) {
        self.stop_cause.get_or_insert(cause);
        self.cancel.cancel();
    }

    fn halt(self, open: &[Arc<Call>], job: Option<&Job>) -> Result<Halt> {
        let Driver { models, limits, .. } = self.driver;
        let cause = match self.stop_cause {
            _ if open.is_empty() && job.is_none() => return Ok(Halt::Finished),
            Some(cause) => cause,
            None if open.iter().any(|call| models.for_call(call).is_host() && self.started.contains(&call.id)) => {
                return Ok(Halt::Waiting);
            }
            None => self.postponed_cause.unwrap_or_else(|| {
                let limit = limits.max_calls;
                let message =
                    format!("The run reached its limit of {limit} calls. A higher --max-calls lets it go on.");
                Error::new(Code::MaxCalls, message)
            }),
        };
        self.driver.emit(&Event::RunStopped { cause: cause.clone() })?;
        Ok(Halt::Stopped(cause))
    }
}
