//! What was run for one fix, and how it ended. It holds no conclusion, and nothing that is sealed.

use std::collections::BTreeMap;

use bugjury_testrun::{NotGreenCause, TestClass, TestId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A check that was not run is `None`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Evidence {
    /// The reproductions, on the fixed code.
    pub red_green: Option<Vec<TestEvidence>>,
    pub held_out: Option<HeldOut>,
    /// The statements whose variants keep an input of their reproductions. Such a variant can fail a fix, but not verify it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub too_alike: Vec<String>,
    pub pass_to_pass: Option<NeighbourResults>,
    /// The reproductions, on the fixed code less its source changes.
    pub revert: Option<Vec<TestEvidence>>,
    pub special_case: Option<Vec<Sham>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestEvidence {
    pub test: TestId,
    pub class: TestClass,
    pub excerpt: String,
}

/// How each statement's variant ended on the fixed code; `None` for a statement that has none.
pub type HeldOut = BTreeMap<String, Option<TestClass>>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NeighbourResults {
    /// Green on the untouched code, and within reach of the fix.
    pub tests: Vec<TestId>,
    pub broken: Vec<TestEvidence>,
    pub flaky: Vec<RerunHistory>,
    /// Within reach, but red before the fix.
    pub not_green_before: Vec<TestId>,
    /// Files within reach whose tests could not all be run on the untouched code.
    pub unrun: Vec<UnrunFile>,
    #[serde(default)]
    pub not_counted: Vec<NotCounted>,
}

/// A neighbour that was red or skipped before the fix, or whose file did not run to its end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NotCounted {
    pub test: TestId,
    pub class: TestClass,
    pub cause: NotGreenCause,
    /// What the runner said, in a line.
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RerunHistory {
    pub test: TestId,
    /// Whether each run was green.
    pub before: Vec<bool>,
    pub after: Vec<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UnrunFile {
    pub file: String,
    pub class: TestClass,
    pub excerpt: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sham {
    pub statement: String,
    pub result: ShamResult,
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ShamResult {
    /// It passed the reproduction, and failed the variant.
    SeenThrough,
    /// It passed both.
    Fooled,
    ShowedNothing,
}

impl Sham {
    pub fn showed_nothing(statement: &str, reason: impl Into<String>) -> Self {
        Self { statement: statement.to_owned(), result: ShamResult::ShowedNothing, reason: Some(reason.into()) }
    }
}
