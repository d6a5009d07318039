//! The types that all workflows use to describe a finding, and the means to compare and locate findings.

mod anchor;
mod signature;
mod wording;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use anchor::{Anchors, anchor, distinctive_code};
pub use signature::Signature;
pub use wording::Wording;

// Ordered most severe first, so that an ascending sort puts the worst on top.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Critical,
    High,
    Medium,
    Low,
    Nit,
}

impl Severity {
    pub fn is_at_least(self, floor: Self) -> bool {
        self <= floor
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Category {
    Logic,
    Security,
    Performance,
    Convention,
    Correctness,
    ResourceLeak,
    Race,
    #[default]
    Other,
}

// Ordered most confident first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Confidence {
    High,
    Medium,
    Low,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum JuryVerdict {
    Confirmed,
    Killed,
    Undecided,
}

/// Formats a location as `file:line`, or as the file alone if there is no line.
pub fn place(file: &str, line: Option<usize>) -> String {
    line.map_or_else(|| file.to_owned(), |line| format!("{file}:{line}"))
}

crate::display_as_in_json!(Severity, Category, Confidence, JuryVerdict);
