//! The tools that a model may use, in sets from which each call's tools are composed.

mod definition;
mod edit;
mod environment;
mod read;
mod symbols;
mod toolbox;

pub use definition::{SUBMIT, ToolDefinition, ToolOutput, ToolSet};
pub use edit::EditTools;
pub use environment::CallEnvironment;
pub use toolbox::{MAX_TOOL_BYTES, Toolbox, definitions};
