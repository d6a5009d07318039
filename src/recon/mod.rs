//! Recon: scouts read a codebase in parallel, and one verifier tries to break what they claim.
//!
//! `atlas`, `partition` and `outline` read the repository once, and pin what they find in a `Plan`.
//! From there on, `course` does no I/O. `needle` and `survey` are what the index knows without a model.

mod artifacts;
mod build_report;
mod calls;
mod citations;
mod indexed_project;
mod markdown;
mod needle;
mod outline;
mod partition;
mod plan;
mod question;
pub mod report;
mod subsystems;
mod survey;
mod workflow;

pub use artifacts::Artifacts;
pub use citations::CitationChecker;
pub use indexed_project::IndexedProject;
pub use markdown::{AnswerBlock, blocks};
pub use plan::ReconPlan;
pub use question::{Question, ReconMode};
pub use workflow::ReconResults;
