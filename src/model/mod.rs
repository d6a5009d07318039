//! One call to a model: a prompt and a schema in, a checked answer out.

mod answer;
mod api;
mod backends;
mod call;
mod cli;
mod context;
mod local;
mod prompt;
pub mod relay;
pub mod selection;
mod symbols;
mod throttle;
mod toolbox;
mod tools;
mod workshop;

pub use answer::{CallEnvironment, MOST_BAD_ANSWERS};
pub use backends::Backends;
pub use call::{Answer, AnswerCheck, Call, CallResult, EditScope, Outcome, Prompt, Tier, ToolUse, Turn, schema_of};
pub use context::{CallContext, CallUpdate, Clients, Suspension};
pub use local::Consent;
pub use prompt::render;
pub use workshop::EditTools;
