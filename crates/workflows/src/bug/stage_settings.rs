//! The settings that are stored when one of a bug's runs starts.

use serde::{Deserialize, Serialize};

/// A run's inputs other than the bug itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StageSettings {
    pub has_model: bool,
    /// Whether to write sealed variants.
    pub held_out: bool,
    pub reproduce_tries: usize,
    pub fix_tries: usize,
    /// A listing of the project's files, for prompts.
    pub layout: String,
    /// The project's `[bug] test` command, for prompts.
    pub command: Option<String>,
    /// A random string that goes into the names of sealed files.
    pub token: String,
    /// The prompt of Spec Kit's own assess command, if this run is to follow it.
    pub assess_command: Option<String>,
}
