//! The settings that one of a bug's runs pins at its start.

use serde::{Deserialize, Serialize};

/// What a run is given, apart from the bug.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StageSettings {
    pub has_model: bool,
    pub held_out: bool,
    pub reproduce_tries: usize,
    pub fix_tries: usize,
    /// A listing of the project, and its `[bug] test`, for prompts.
    pub layout: String,
    pub command: Option<String>,
    /// Goes into the names of sealed files.
    pub token: String,
    pub assess_command: Option<String>,
}
