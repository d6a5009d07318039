//! The bug workflow, which takes a person's description of a bug to a verified fix. Models write the tests and the
//! code, and bugjury runs the tests and decides.
//!
//! `advance` drives the stages, and `transitions` holds the state machine. "The untouched code" is the commit on which
//! the bug is reproduced, without any fix.

mod advance;
mod already_fixed;
pub mod attest;
mod audit;
mod batch;
mod batch_report;
mod calls;
mod check;
mod combined_fixes;
mod decisions;
mod drafting;
mod event;
pub mod frozen_tests;
pub mod home;
mod inputs;
mod jobs;
mod joint_check;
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
pub use batch::{BatchAnswer, BatchChoice, answer_all, fix_findings, fixes_to_land, land_all, report_on, resume};
pub use batch_report::{BatchReport, BugsResult};
pub use check::check_only;
pub use decisions::{BugDecision, Rewording, decide};
pub use drafting::{FindingToFix, fix_finding};
pub use inputs::BugInputs;
pub use joint_check::JointCheck;
pub use lookup::{find, of_finding};
pub use new_bug::{NewBug, record_new};
pub use options::BugOptions;
pub use record::{Authorship, BugOrigin, BugOutcome, TryStatus};
pub use store::BugStore;
pub use transitions::Bug;
pub use triad::{Triad, check_slug};
pub use user_input::{UserInput, UserPatch};
