//! One call to a model, as data: a prompt and a schema in, a checked answer out. Nothing here talks to a model.

pub mod answer;
mod outcome;
mod request;
mod template;

pub use outcome::{Answer, CallResult, Outcome, ToolUse, Turn};
pub use request::{AnswerCheck, Call, EditScope, Prompt, Tier, schema_of};
pub use template::render;
