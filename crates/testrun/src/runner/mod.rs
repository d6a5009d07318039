//! What every test runner is given and must report, and the report formats that several of them share.
//!
//! A pass is trusted only if the runner finished, and reported it through a channel that tests cannot print to.

mod context;
mod fetch;
mod interface;
pub mod junit;
mod parsed;
mod progress;
mod raised;
mod script_support;
pub mod standard_report;
pub mod steps;
pub mod tap;
mod test_names;
pub mod thrown;

pub use context::{CommandLine, CommandPurpose, RunnerContext};
pub use interface::{Readiness, Runner, RunnerChoice, RunnerReport, TestSelection};
pub use parsed::{ParsedReport, ReportedResult, ReportedTest};
pub use progress::TestProgress;
pub use raised::{ExceptionKind, RaisedException};
pub use script_support::ScriptSupport;
pub use test_names::{TITLE_SEPARATOR, add_cases, add_results, escaped, name_pattern, titles};
