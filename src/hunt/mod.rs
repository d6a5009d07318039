//! The hunt: finders propose bugs in a change, and a jury tries to disprove each one.
//!
//! `scope`, `survey` and `plan` read the repository once and pin what they find in a `Plan`.
//! From there on, `Hunt` is a state machine with no I/O.

mod build_report;
mod calibration;
mod calls;
mod candidate;
mod candidate_pool;
mod conventions;
mod diffs;
mod estimate;
mod fleet;
mod incremental;
mod jury;
mod known_findings;
mod plan;
mod proof;
mod prover;
pub mod report;
mod review;
pub mod scope;
mod shard;
mod skip;
mod surroundings;
mod synthesis;
#[cfg(test)]
mod tests;
mod verdicts;
mod workflow;

pub use calibration::Calibration;
pub use diffs::ScopeDiffs;
pub use estimate::HuntDryRun;
pub use incremental::EarlierHunt;
pub use known_findings::KnownFinding;
pub use plan::HuntPlan;
pub use proof::ProofStatus;
pub use prover::{ProjectSummary, Prover};
pub use workflow::Hunt;
