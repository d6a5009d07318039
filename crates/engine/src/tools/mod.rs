//! The tools that a model may use. They are grouped in sets, and a call's role decides which sets it gets.

mod definition;
mod edit;
mod environment;
mod experiment;
mod read;
mod symbols;
mod toolbox;

pub use definition::{SUBMIT, ToolDefinition, ToolOutput, ToolSet};
pub use edit::EditTools;
pub use environment::CallEnvironment;
pub use experiment::{ExperimentLedger, ExperimentTools, RUN_EXPERIMENT};
pub use toolbox::{MAX_TOOL_BYTES, Toolbox, definitions};
