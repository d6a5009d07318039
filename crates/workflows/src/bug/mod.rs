//! The bug workflow, which takes a person's description of a bug to a verified fix. Models write the tests and the
//! code, and bugjury runs the tests and decides.
//!
//! `advance` drives the stages, and `transitions` holds the state machine. "The untouched code" is the commit on which
//! the bug is reproduced, without any fix.

mod advance;
pub mod attest;
mod audit;
mod calls;
mod check;
mod decisions;
mod event;
pub mod frozen_tests;
pub mod home;
mod inputs;
mod jobs;
pub mod judge;
mod land;
pub mod listing;
mod locked;
mod lookup;
mod new_bug;
mod options;
mod record;
pub mod report;
pub mod ship;
mod stage;
mod stage_runs;
mod stage_settings;
mod store;
mod transitions;
mod triad;
mod user_input;
pub mod user_tests;

pub use audit::audit_branch;
pub use check::check_only;
pub use decisions::{BugDecision, Rewording, decide, resume};
pub use inputs::BugInputs;
pub use lookup::find;
pub use new_bug::{NewBug, record_new};
pub use options::BugOptions;
pub use record::{BugOrigin, BugOutcome, TryStatus};
pub use store::BugStore;
pub use transitions::Bug;
pub use triad::{Triad, check_slug};
pub use user_input::{UserInput, UserPatch};
