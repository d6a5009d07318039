//! The hunt: finders propose bugs in a change, and a jury tries to disprove each one.
//!
//! `scope`, `diffs` and `plan` read the repository once, and store what they find in a `HuntPlan`. From there on,
//! `Hunt` in `workflow` is a state machine with no I/O. `start` is the entry point.

mod backlog_findings;
mod build_report;
mod calibration;
mod calls;
mod candidate;
mod candidate_pool;
mod conventions;
mod diffs;
mod estimate;
mod fleet;
mod history;
mod incremental;
mod inputs;
mod jury;
mod known_findings;
mod plan;
mod proof;
mod prover;
mod publish;
pub mod report;
pub mod scope;
mod shard;
mod skip;
mod start;
mod surroundings;
mod synthesis;
#[cfg(test)]
mod tests;
mod verdicts;
mod workflow;

pub use calibration::Calibration;
pub use estimate::HuntDryRun;
pub use history::latest_hunt;
pub use inputs::HuntInputs;
pub use proof::ProofStatus;
pub use publish::HuntResult;
pub use start::{HuntRequest, dry_run, recipe_of, resume, start};
