//! Keeps a workflow in sync with its record in the journal.
//!
//! Outcomes are numbered and committed before the workflow sees them. What it then asks for is
//! committed next. A crash between the two leaves one step that is computed again, never lost.

use std::collections::BTreeMap;
use std::sync::Arc;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::{Event, EventSink};

use super::stored_call;
use super::workflow::{Effect, Job, Step, Workflow};
use crate::call::{Call, CallResult, Outcome};
use crate::journal::RunLog;

pub struct JournaledWorkflow<'a, W> {
    pub workflow: W,
    log: RunLog<'a>,
    /// Calls with no outcome yet, oldest first.
    open: Vec<Arc<Call>>,
    jobs: Vec<Job>,
    /// The number of the step that the workflow took last.
    step: u32,
    /// The effects and events of that step, if they are not in the journal yet.
    unrecorded: Option<Step>,
}

impl<'a, W: Workflow> JournaledWorkflow<'a, W> {
    /// Replays the journal's outcomes into a new workflow, without performing or writing anything. Fails if the
    /// workflow asks for other calls than the journal recorded.
    pub fn rebuild(workflow: W, log: RunLog<'a>) -> Result<Self> {
        // The order of these reads matters: a driver in another process can then only add steps that are not checked
        // here.
        let recorded_steps = log.row()?.steps;
        let recorded_calls = log.calls()?;
        let mut steps = BTreeMap::from([(0, Vec::new())]);
        for (step, outcome) in log.history::<Outcome>()? {
            steps.entry(step).or_default().push(outcome);
        }
        let mut journaled = Self { workflow, log, open: Vec::new(), jobs: Vec::new(), step: 0, unrecorded: None };
        for (step, outcomes) in steps {
            let taken = journaled.take_step(step, &outcomes)?;
            if step >= recorded_steps {
                journaled.unrecorded = Some(taken);
                continue;
            }
            let recorded_digests = recorded_calls.iter().filter(|row| row.step == step).map(|row| row.digest.clone());
            if !recorded_digests.eq(taken.effects.iter().map(Effect::digest)) {
                return Err(journaled.stale_error());
            }
        }
        Ok(journaled)
    }

    pub fn open_calls(&self) -> &[Arc<Call>] {
        &self.open
    }

    /// Returns the oldest open job. Jobs are done one at a time.
    pub fn next_job(&self) -> Option<&Job> {
        self.jobs.first()
    }

    /// Gives the workflow the outcomes in the inbox and stores each step that it takes, until the inbox is empty.
    pub fn advance(&mut self, sink: EventSink) -> Result<()> {
        loop {
            if let Some(step) = self.unrecorded.take() {
                self.store(&step)?;
                step.events.iter().for_each(sink);
            }
            let outcomes = self.log.take_inbox::<Outcome>(self.step + 1)?;
            if outcomes.is_empty() {
                return Ok(());
            }
            self.unrecorded = Some(self.take_step(self.step + 1, &outcomes)?);
        }
    }

    fn take_step(&mut self, step: u32, outcomes: &[Outcome]) -> Result<Step> {
        let mut outcome_events = Vec::new();
        for outcome in outcomes {
            if let Some(position) = self.jobs.iter().position(|job| job.id == outcome.call) {
                self.jobs.remove(position);
                continue;
            }
            let position =
                self.open.iter().position(|call| call.id == outcome.call).ok_or_else(|| self.stale_error())?;
            self.open.remove(position);
            outcome_events.push(event_for(outcome));
        }
        let mut taken = self.workflow.step(outcomes);
        taken.events.splice(0..0, outcome_events);
        for effect in taken.effects.iter().cloned() {
            match effect {
                Effect::Call(call) => self.open.push(Arc::new(call)),
                Effect::Job(job) => self.jobs.push(job),
            }
        }
        self.step = step;
        Ok(taken)
    }

    fn store(&self, step: &Step) -> Result<()> {
        self.log.atomically(|| {
            step.effects.iter().try_for_each(|effect| stored_call::save(self.log, self.step, effect))?;
            step.events.iter().try_for_each(|event| self.log.add_event(event))?;
            self.log.set_steps(self.step + 1)
        })
    }

    /// Returns the error for a run that this version's workflow cannot continue.
    pub fn stale_error(&self) -> Error {
        let run = self.log.run;
        let message = format!(
            "This bugjury would not ask what run {run} asked. `bugjury runs show {run}` still shows it; start a new run to go on."
        );
        Error::new(Code::RunStale, message)
    }
}

fn event_for(Outcome { call, result }: &Outcome) -> Event {
    match result {
        CallResult::Answered(_) => Event::CallAnswered { call: call.clone() },
        CallResult::Failed(cause) => Event::CallFailed { call: call.clone(), cause: cause.clone() },
    }
}
