//! How a hunt goes about its work, as opposed to what it hunts.

use bugjury_core::config::HuntSettings;
use serde::{Deserialize, Serialize};

use super::guidance::Guidance;
use super::intent::Intent;
use super::report::ExperimentsSummary;

#[derive(Clone, Default)]
pub struct HuntMethod {
    pub mode: HuntMode,
    pub settings: HuntSettings,
    pub experiments: ExperimentsSummary,
    pub intent: Intent,
    pub guidance: Guidance,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HuntMode {
    /// Finders propose, and juries judge.
    #[default]
    Jury,
    /// One call reviews each shard, and all that it says is reported.
    Baseline,
    /// No model is asked. The project's tests are run on both sides. `advice` says how to get a model.
    Tests { advice: String },
}
