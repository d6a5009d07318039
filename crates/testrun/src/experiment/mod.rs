//! Experiments: a script is run on both sides of a change, and how it ends on each decides what it shows.
//!
//! `script.rs` checks the script, `runner.rs` runs it through a `side.rs` for each commit, `output.rs` reads what it
//! printed, and `result.rs` has the rules that turn those runs into a status.

mod added_names;
mod output;
mod queue;
mod result;
mod runner;
mod script;
mod side;

pub use result::{ExperimentResult, ExperimentStatus, ScriptEnding, ScriptRun};
pub use runner::{ExperimentRunner, ExperimentSettings, Repetition, TimeSpent, advice_for};
pub use script::Experiment;
