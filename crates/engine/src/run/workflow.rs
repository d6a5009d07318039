//! Defines a workflow: a state machine that turns outcomes into effects.

use bugjury_core::error::Result;
use bugjury_core::event::Event;
use bugjury_core::text;
use serde_json::{Value, json};

use crate::call::{Answer, Call, CallResult, Outcome};
use crate::context::CommandContext;

/// A state machine with no I/O. The same outcomes, in the same steps, always give the same effects.
pub trait Workflow {
    /// The first step has no outcomes. Each later one has all that arrived since the step before, in order.
    /// The workflow is done when a step leaves no effect outstanding.
    fn step(&mut self, outcomes: &[Outcome]) -> Step;
}

#[derive(Debug, Default)]
pub struct Step {
    pub effects: Vec<Effect>,
    pub events: Vec<Event>,
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "most effects are calls")]
pub enum Effect {
    Call(Call),
    Job(Job),
}

/// Work that needs no model, such as running tests. An interrupted job is done again from its start.
#[derive(Clone, Debug)]
pub struct Job {
    pub id: String,
    pub input: Value,
}

/// Does a workflow's jobs. An error suspends the run, and leaves the job open.
pub trait Worker: Send + Sync {
    fn work(&self, input: &Value) -> Result<Value>;
}

impl Effect {
    pub(super) fn id(&self) -> &str {
        match self {
            Self::Call(Call { id, .. }) | Self::Job(Job { id, .. }) => id,
        }
    }

    pub(super) fn digest(&self) -> String {
        match self {
            Self::Call(call) => call.digest(),
            Self::Job(job) => {
                let mut identity = json!([job.id, job.input]);
                identity.sort_all_objects();
                text::digest(&identity.to_string())
            }
        }
    }
}

impl Job {
    pub(super) fn run_with(&self, worker: &dyn Worker) -> Result<CallResult> {
        worker.work(&self.input).map(|value| CallResult::Answered(Answer::of(value)))
    }
}

/// Runs a workflow that calls no model, without recording it in the journal.
pub fn run_without_journal(workflow: &mut impl Workflow, worker: &dyn Worker, context: &CommandContext) -> Result<()> {
    let mut outcomes = Vec::new();
    loop {
        let step = workflow.step(&std::mem::take(&mut outcomes));
        step.events.iter().for_each(context.sink);
        for effect in &step.effects {
            if let Effect::Job(job) = effect {
                let result = context.with_test_progress(|| job.run_with(worker))?;
                outcomes.push(Outcome { call: job.id.clone(), result });
            }
        }
        if outcomes.is_empty() {
            return Ok(());
        }
    }
}
