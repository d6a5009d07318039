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
    /// The full name of its class and the path of its file, where a JUnit report gives them.
    pub class: String,
    pub file: String,
}

impl ReportedTest {
    pub fn new(name: impl Into<String>, reported: ReportedResult) -> Self {
        Self { name: name.into(), reported, class: String::new(), file: String::new() }
    }
}

#[derive(PartialEq)]
pub enum ReportedResult {
    Passed,
    /// Holds the reason, which is empty if none was given.
    Skipped(String),
    Failed(String, FailureHint),
}
