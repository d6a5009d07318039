//! A workflow whose steps follow one another, written as one function.
//!
//! The function is run from its start after every outcome. What it has asked before comes back at
//! once, and it stops at the first thing that has no outcome yet. It must do no I/O.

use std::collections::{HashMap, HashSet};

use bugjury_core::error::Result;
use bugjury_core::event::Event;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::workflow::{Effect, Job, Step, Workflow};
use crate::call::{Call, CallResult, Outcome};

/// An effect has no outcome yet.
#[derive(Debug)]
pub struct AwaitingOutcome;

pub type Resumable<T> = Result<T, AwaitingOutcome>;

pub trait Procedure {
    type End;

    fn run(&self, steps: &mut ProcedureContext) -> Resumable<Self::End>;
}

#[derive(Default)]
pub struct ProcedureContext {
    known: HashMap<String, CallResult>,
    asked: HashSet<String>,
    /// How many events earlier plays have emitted, and how many this one has come to.
    told: usize,
    reached: usize,
    told_keys: HashSet<String>,
    step: Step,
}

impl ProcedureContext {
    pub fn call(&mut self, call: Call) -> Resumable<CallResult> {
        self.ask(Effect::Call(call))
    }

    /// They are made side by side.
    pub fn calls(&mut self, calls: impl IntoIterator<Item = Call>) -> Resumable<Vec<CallResult>> {
        calls.into_iter().map(|call| self.call(call)).collect::<Vec<_>>().into_iter().collect()
    }

    /// An outcome that another version stored in another shape leaves the plot without an end.
    pub fn job<T: DeserializeOwned>(&mut self, id: String, input: &impl Serialize) -> Resumable<T> {
        self.ask(Effect::Job(Job { id, input: json!(input) }))?
            .parse()
            .map(|(value, _)| value)
            .map_err(|_| AwaitingOutcome)
    }

    pub fn emit(&mut self, event: Event) {
        self.reached += 1;
        if self.reached > self.told {
            self.told = self.reached;
            self.step.events.push(event);
        }
    }

    /// For branches that go on side by side, whose events come in no fixed order.
    pub fn emit_once(&mut self, key: String, event: Event) {
        if self.told_keys.insert(key) {
            self.step.events.push(event);
        }
    }

    fn ask(&mut self, effect: Effect) -> Resumable<CallResult> {
        let known = self.known.get(effect.id()).cloned();
        if self.asked.insert(effect.id().to_owned()) {
            self.step.effects.push(effect);
        }
        known.ok_or(AwaitingOutcome)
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
        self.steps.known.extend(outcomes.iter().map(|outcome| (outcome.call.clone(), outcome.ending.clone())));
        self.steps.reached = 0;
        self.end = self.procedure.run(&mut self.steps).ok();
        std::mem::take(&mut self.steps.step)
    }
}
