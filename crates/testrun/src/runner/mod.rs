//! What every test runner is given and must report, and the report formats that several of them share.
//!
//! A pass is believed only from a channel that printing does not reach, and only if the runner finished.

mod context;
mod fetch;
mod interface;
pub mod junit;
mod parsed;
pub mod tap;
mod test_names;
pub mod thrown;

pub use context::{CommandLine, CommandPurpose, RunnerContext};
pub use interface::{Readiness, Runner, RunnerChoice, RunnerReport, TestSelection};
pub use parsed::{ParsedReport, ReportedResult};
pub use test_names::{JOINER, add_results, titles};
