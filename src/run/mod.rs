//! Carries out a workflow's effects, within limits, and keeps the journal ahead of the workflow.

mod course;
mod driver;
pub mod stored;

pub use course::Course;
pub use driver::{Driver, Halt};

use crate::agent::{Call, Outcome};
use crate::event::Event;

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

#[derive(Debug)]
pub enum Effect {
    Call(Call),
}
