//! The record of which tests were run for one fix, and how they ended. It holds no verdict, and nothing that would
//! reveal a sealed test.

use std::collections::BTreeMap;

use bugjury_testrun::{NotGreenCause, TestClass, TestId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The test results for each of the five checks. A check that was not run is `None`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Evidence {
    /// The results of the reproductions on the fixed code.
    pub red_green: Option<Vec<TestEvidence>>,
    pub held_out: Option<HeldOut>,
    /// The statements whose variant reuses an input of the reproduction. Such a variant can fail a fix, but not verify
    /// it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub too_alike: Vec<String>,
    pub pass_to_pass: Option<NeighbourResults>,
    /// The results of the reproductions when the fix's source changes are taken out again.
    pub revert: Option<Vec<TestEvidence>>,
    pub special_case: Option<Vec<Sham>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestEvidence {
    pub test: TestId,
    pub class: TestClass,
    pub excerpt: String,
    /// For a reproduction that shows the bug by a crash, whether it crashed in the same way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub is_same_crash: Option<bool>,
}

impl TestEvidence {
    pub fn new(test: &TestId, class: TestClass, excerpt: impl Into<String>) -> Self {
        Self { test: test.clone(), class, excerpt: excerpt.into(), is_same_crash: None }
    }

    /// Whether a reproduction ended as it did on the untouched code.
    pub fn shows_the_bug(&self) -> bool {
        self.is_same_crash.unwrap_or(self.class == TestClass::Assertion)
    }
}

/// How each statement's variant ended on the fixed code; `None` for a statement that has none.
pub type HeldOut = BTreeMap<String, Option<TestClass>>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NeighbourResults {
    /// The tests that passed on the untouched code, and that the fix can affect.
    pub tests: Vec<TestId>,
    pub broken: Vec<TestEvidence>,
    pub flaky: Vec<RerunHistory>,
    /// The tests that the fix can affect, but that already failed before it.
    pub not_green_before: Vec<TestId>,
    /// The files that the fix can affect, but whose tests could not all be run on the untouched code.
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
    /// One line of the test runner's output that explains it.
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RerunHistory {
    pub test: TestId,
    /// For each run without the fix, whether the test passed. `after` is the same with the fix.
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
    /// The sham fix passed the reproduction, and failed the sealed variant.
    SeenThrough,
    /// The sham fix passed both the reproduction and the sealed variant.
    Fooled,
    ShowedNothing,
}

impl Sham {
    pub fn showed_nothing(statement: &str, reason: impl Into<String>) -> Self {
        Self { statement: statement.to_owned(), result: ShamResult::ShowedNothing, reason: Some(reason.into()) }
    }
}
