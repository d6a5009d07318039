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
    /// Only the host agent can move the run on.
    Waiting,
    /// Open calls stay open, for `runs resume`.
    Stopped(Error),
}

pub struct Driver<'a> {
    pub log: RunLog<'a>,
    pub models: &'a Models,
    pub limits: &'a Limits,
    pub sink: EventSink<'a>,
    /// For a workflow that has jobs.
    pub worker: Option<Arc<dyn Worker>>,
    /// The user's wish to stop.
    pub interrupt: &'a CancellationToken,
}

/// The state of one sitting: a run from its start or resumption until it halts.
struct DriverLoop<'a> {
    driver: &'a Driver<'a>,
    clients: Arc<Clients>,
    context: Arc<CallContext>,
    tasks: JoinSet<(String, Result<CallResult, Suspension>)>,
    /// Every call that has ever started. One that is asked again does not count against the limit twice.
    started: HashSet<String>,
    /// The calls that were started in this sitting.
    taken_up: HashSet<String>,
    spend: Spend,
    stop: Option<Error>,
    cancel: CancellationToken,
    began: Instant,
    earlier: Duration,
}

impl Driver<'_> {
    pub async fn drive(
        &self,
        journaled: &mut JournaledWorkflow<'_, impl Workflow>,
        clients: Clients,
        environment: CallEnvironment,
    ) -> Result<Halt> {
        let (sender, mut notes) = mpsc::unbounded_channel();
        let spend = self.log.spend()?;
        let cancel = self.interrupt.child_token();
        let mut driving = DriverLoop {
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
            taken_up: HashSet::new(),
            spend,
            stop: None,
            cancel,
            began: Instant::now(),
            earlier: Duration::from_millis(self.log.row()?.wall_ms),
        };
        let deadline = driving.began + self.limits.timeout.duration().saturating_sub(driving.earlier);
        loop {
            journaled.advance(self.sink)?;
            if self.interrupt.is_cancelled() {
                driving.abort(Error::interrupted());
            } else if Instant::now() >= deadline {
                driving.abort(Error::new(
                    Code::Timeout,
                    format!(
                        "The run reached its time limit of {}. A higher --timeout lets it go on.",
                        self.limits.timeout
                    ),
                ));
            }
            driving.start_calls(journaled.open_calls())?;
            driving.start_job(journaled.next_job());
            self.log.set_wall(driving.earlier + driving.began.elapsed())?;
            if driving.tasks.is_empty() {
                return driving.halt(journaled.open_calls(), journaled.next_job());
            }
            tokio::select! {
                // A call's turns are sent before it ends, so they are stored before its outcome.
                biased;
                Some(note) = notes.recv() => driving.note(note)?,
                Some(ended) = driving.tasks.join_next() => {
                    while let Ok(note) = notes.try_recv() {
                        driving.note(note)?;
                    }
                    driving.end_call(ended.map_err(|cause| Error::new(Code::Io, format!("A call crashed: {cause}.")))?)?;
                }
                () = tokio::time::sleep_until(deadline), if !driving.cancel.is_cancelled() => {}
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
        let mut queue: Vec<_> =
            open.iter().filter(|call| self.stop.is_none() && !self.taken_up.contains(&call.id)).collect();
        queue.sort_by_key(|call| !call.urgent);
        for call in queue {
            let model = models.for_call(call);
            let is_new = !self.started.contains(&call.id);
            let has_place = if model.is_host() { is_new } else { self.tasks.len() < limits.concurrency };
            if !has_place || (is_new && self.started.len() >= limits.max_calls) {
                continue;
            }
            log.start_call(&call.id, &model.to_string())?;
            self.started.insert(call.id.clone());
            self.taken_up.insert(call.id.clone());
            self.driver.emit(&Event::CallStarted {
                call: call.id.clone(),
                role: call.role,
                model: model.to_string(),
            })?;
            if !model.is_host() {
                let clients = self.clients.clone();
                let context = self.context.clone();
                let model = model.to_string();
                let call = call.clone();
                self.tasks.spawn(async move { (call.id.clone(), clients.ask(&context, &model, call).await) });
            }
        }
        Ok(())
    }

    fn start_job(&mut self, next: Option<&Job>) {
        if let Some((job, worker)) = next.cloned().zip(self.driver.worker.clone())
            && self.stop.is_none()
            && self.taken_up.insert(job.id.clone())
        {
            tracing::debug!(job = job.id, "starting a job");
            self.tasks.spawn_blocking(move || (job.id.clone(), job.done_by(&*worker).map_err(Suspension::Fatal)));
        }
    }

    fn note(&mut self, note: CallUpdate) -> Result<()> {
        match note {
            CallUpdate::Turn { call, turn } => {
                self.driver.log.add_turn(&call, &turn.spend, &turn)?;
                self.spend += turn.spend;
                self.driver.emit(&Event::Spent { spend: self.spend })
            }
            CallUpdate::Event(event) => self.driver.emit(&event),
        }
    }

    fn end_call(&mut self, (call, ending): (String, Result<CallResult, Suspension>)) -> Result<()> {
        match ending {
            Ok(ending) => return self.driver.log.add_to_inbox(&call.clone(), &Outcome { call, ending }),
            Err(Suspension::Fatal(cause)) => self.abort(cause),
            Err(Suspension::Paused(cause)) => self.stop = self.stop.take().or(Some(cause)),
            Err(Suspension::Cancelled) => {}
        }
        self.driver.emit(&Event::CallSuspended { call })
    }

    /// The first cause is the one that is reported.
    fn abort(&mut self, cause: Error) {
        self.stop.get_or_insert(cause);
        self.cancel.cancel();
    }

    fn halt(self, open: &[Arc<Call>], job: Option<&Job>) -> Result<Halt> {
        let Driver { models, limits, .. } = self.driver;
        let cause = match self.stop {
            _ if open.is_empty() && job.is_none() => return Ok(Halt::Finished),
            Some(cause) => cause,
            None if open.iter().any(|call| models.for_call(call).is_host() && self.started.contains(&call.id)) => {
                return Ok(Halt::Waiting);
            }
            None => Error::new(
                Code::MaxCalls,
                format!("The run reached its limit of {} calls. A higher --max-calls lets it go on.", limits.max_calls),
            ),
        };
        self.driver.emit(&Event::RunStopped { cause: cause.clone() })?;
        Ok(Halt::Stopped(cause))
    }
}
