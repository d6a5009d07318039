//! The parsed form of a TAP or JUnit report.

use super::thrown::FailureHint;

pub struct ParsedReport {
    pub tests: Vec<ReportedTest>,
    /// Whether the runner ran to its end.
    pub is_complete: bool,
}

pub struct ReportedTest {
    pub name: String,
    pub reported: ReportedResult,
}

#[derive(PartialEq)]
pub enum ReportedResult {
    Passed,
    /// Holds the reason, which is empty if none was given.
    Skipped(String),
    Failed(String, FailureHint),
}
