//! A TAP or JUnit report, as it was read.

use super::thrown::FailureHint;

pub struct ParsedReport {
    pub tests: Vec<ReportedTest>,
    /// The runner got to its end.
    pub is_whole: bool,
}

pub struct ReportedTest {
    pub name: String,
    pub said: ReportedResult,
}

#[derive(PartialEq)]
pub enum ReportedResult {
    Passed,
    /// With the reason, if one was given.
    Skipped(String),
    Failed(String, FailureHint),
}
