//! The data types of one call to a model: the prompt and schema that go in, and the checked answer that comes out.
//! Nothing here talks to a model.

pub mod answer;
mod nested_json;
mod outcome;
mod request;
mod template;

pub use nested_json::decode_nested_json;
pub use outcome::{Answer, CallResult, Outcome, ToolUse, Turn};
pub use request::{AnswerCheck, Call, EditScope, Prompt, Tier, schema_of};
pub use template::render;
