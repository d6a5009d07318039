//! Lets a workflow whose steps follow one another be written as one ordinary function.
//!
//! The function is run again from its start after every outcome. Calls and jobs that have an outcome return it at once,
//! and the function stops at the first one that has none. It must do no I/O.

use std::collections::{HashMap, HashSet};

use bugjury_core::error::Result;
use bugjury_core::event::Event;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::workflow::{Effect, Job, Step, Workflow};
use crate::call::{Call, CallResult, Outcome};

/// The error that stops a procedure because a call or a job has no outcome yet.
#[derive(Debug)]
pub struct AwaitingOutcome;

pub type Resumable<T> = Result<T, AwaitingOutcome>;

pub trait Procedure {
    type End;

    fn run(&self, steps: &mut ProcedureContext) -> Resumable<Self::End>;
}

/// What a procedure uses to ask for calls and jobs, and to emit events.
#[derive(Default)]
pub struct ProcedureContext {
    results: HashMap<String, CallResult>,
    requested: HashSet<String>,
    /// The number of events that have been emitted in all passes through the function.
    events_emitted: usize,
    /// The number of `emit` calls that the current pass has reached.
    events_reached: usize,
    emitted_keys: HashSet<String>,
    step: Step,
}

impl ProcedureContext {
    pub fn call(&mut self, call: Call) -> Resumable<CallResult> {
        self.request(Effect::Call(call))
    }

    /// Asks for several calls, which are made concurrently.
    pub fn calls(&mut self, calls: impl IntoIterator<Item = Call>) -> Resumable<Vec<CallResult>> {
        calls.into_iter().map(|call| self.call(call)).collect::<Vec<_>>().into_iter().collect()
    }

    /// Asks for a job. If another version stored its outcome in a shape that cannot be read, the procedure never
    /// reaches its end.
    pub fn job<T: DeserializeOwned>(&mut self, id: String, input: &impl Serialize) -> Resumable<T> {
        self.request(Effect::Job(Job { id, input: json!(input) }))?
            .parse()
            .map(|(value, _)| value)
            .map_err(|_| AwaitingOutcome)
    }

    /// Emits an event, unless an earlier pass through the function has emitted it.
    pub fn emit(&mut self, event: Event) {
        self.events_reached += 1;
        if self.events_reached > self.events_emitted {
            self.events_emitted = self.events_reached;
            self.step.events.push(event);
        }
    }

    /// Emits an event once for each key. Use it in concurrent branches, whose events come in no fixed order.
    pub fn emit_once(&mut self, key: String, event: Event) {
        if self.emitted_keys.insert(key) {
            self.step.events.push(event);
        }
    }

    fn request(&mut self, effect: Effect) -> Resumable<CallResult> {
        let results = self.results.get(effect.id()).cloned();
        if self.requested.insert(effect.id().to_owned()) {
            self.step.effects.push(effect);
        }
        results.ok_or(AwaitingOutcome)
    }
}

pub struct ProcedureWorkflow<P: Procedure> {
    procedure: P,
    steps: ProcedureContext,
    pub end: Option<P::End>,
}

impl<P: Procedure> ProcedureWorkflow<P> {
    pub fn new(procedure: P) -> Self {
        Self { procedure, steps: ProcedureContext::default(), end: None }
    }
}

impl<P: Procedure> Workflow for ProcedureWorkflow<P> {
    fn step(&mut self, outcomes: &[Outcome]) -> Step {
        self.steps.results.extend(outcomes.iter().map(|outcome| (outcome.call.clone(), outcome.result.clone())));
        self.steps.events_reached = 0;
        self.end = self.procedure.run(&mut self.steps).ok();
        std::mem::take(&mut self.steps.step)
    }
}
