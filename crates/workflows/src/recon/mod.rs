//! Recon: scouts read a codebase in parallel, and one verifier tries to disprove what they claim.
//!
//! `indexed_project`, `partition` and `outline` read the repository once, and store what they find in a `ReconPlan`.
//! From there on, `workflow` does no I/O. `needle` and `survey` answer from the index, without a model.

mod artifacts;
mod build_report;
mod calls;
mod citations;
pub mod index_answers;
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
