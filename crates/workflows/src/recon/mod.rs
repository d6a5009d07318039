//! Recon: scouts read a codebase in parallel, and one verifier tries to break what they claim.
//!
//! `atlas`, `partition` and `outline` read the repository once, and pin what they find in a `Plan`.
//! From there on, `course` does no I/O. `needle` and `survey` are what the index knows without a model.

mod artifacts;
mod build_report;
mod calls;
mod citations;
mod indexed_project;
mod inputs;
mod markdown;
mod needle;
mod outline;
mod partition;
mod plan;
mod question;
pub mod report;
mod start;
mod subsystems;
mod survey;
mod workflow;

pub use inputs::ReconInputs;
pub use markdown::{AnswerBlock, blocks};
pub use question::{Question, ReconMode};
pub use start::{ReconRequest, dry_run, start};
