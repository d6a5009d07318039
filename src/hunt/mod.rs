//! The hunt: finders propose bugs in a change, and a jury tries to disprove each one.
//!
//! `scope`, `survey` and `plan` read the repository once and pin what they find in a `Plan`.
//! From there on, `Hunt` is a state machine with no I/O.

mod again;
mod calibration;
mod calls;
mod conventions;
mod estimate;
mod fleet;
mod harvest;
mod jury;
mod machine;
mod plan;
mod proof;
pub mod report;
mod review;
pub mod scope;
mod settled;
mod shard;
mod skip;
mod surroundings;
mod survey;
mod synthesis;
#[cfg(test)]
mod tests;
mod verdicts;
mod write_up;

pub use again::Earlier;
pub use calibration::Calibration;
pub use estimate::DryRun;
pub use machine::Hunt;
pub use plan::Plan;
pub use proof::{Briefing, ProofStatus, Prover};
pub use settled::Settled;
pub use survey::Survey;
