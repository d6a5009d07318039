//! The hunt: finders propose bugs in a change, experiments show them, and a jury tries to disprove each one.
//!
//! `scope`, `diffs` and `plan` read the repository once, and store what they find in a `HuntPlan`. From there on,
//! `Hunt` in `workflow` is a state machine with no I/O. `start` is the entry point.

mod assignments;
mod backlog_findings;
mod build_report;
mod calibration;
mod calls;
mod candidate;
mod candidate_pool;
mod case;
mod conventions;
mod diff_lines;
mod diffs;
mod estimate;
pub mod experiment;
mod fleet;
mod guidance;
mod header;
mod history;
mod incremental;
mod inputs;
mod intent;
mod jobs;
mod jury;
mod known_findings;
mod method;
mod plan;
mod prepare;
mod proof;
mod prover;
mod publish;
pub mod report;
mod request;
pub mod scope;
mod shard;
mod skip;
#[cfg(test)]
mod standard_tests;
mod start;
mod suggested_fix;
mod suggestion_check;
mod suggestions;
mod surroundings;
mod synthesis;
mod test_comparison;
#[cfg(test)]
mod tests;
mod verdicts;
mod vote;
mod workflow;

pub use calibration::Calibration;
pub use estimate::HuntDryRun;
pub use history::{latest_bug, latest_hunt};
pub use inputs::{FixAfterHunt, HuntInputs};
pub use proof::ProofStatus;
pub use publish::HuntResult;
pub use request::{HuntPurpose, HuntRequest, MAX_CONTEXT_BYTES};
pub use start::{dry_run, recipe_of, resume, start};
