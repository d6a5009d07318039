//! From a person's words to a verified fix. Models write tests and code; the program runs them and decides.

pub mod attest;
mod calls;
pub mod frozen_tests;
pub mod home;
mod jobs;
pub mod judge;
mod record;
pub mod report;
pub mod ship;
mod stage;
mod stage_settings;
mod store;
mod triad;
pub mod user_tests;

pub use jobs::BugWorker;
pub use record::{
    Acceptance, Bug, BugOrigin, BugOutcome, FixAttempt, Home, HomeKind, PendingPatch, Phase, Suite, TryStatus,
};
pub use stage::Stage;
pub use stage_settings::StageSettings;
pub use store::BugStore;
pub use triad::{Triad, check_slug};
