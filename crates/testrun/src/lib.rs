//! Runs named tests and the scripts of experiments in a scratch checkout, inside a sandbox, and says how each ended.
//!
//! It knows trees, tests and runners. It does not know what a bug is, and never calls a model.

mod access;
mod activity;
mod cause;
pub mod checkout;
mod custom_runner;
mod ecosystem;
mod executor;
pub mod experiment;
mod fetch;
pub mod layout;
pub mod pinned_settings;
mod private_files;
mod result;
mod runner;
mod setup_fault;
pub mod source;
mod toolchain;
mod trial_run;

pub use activity::TestActivity;
pub use cause::NotGreenCause;
pub use executor::{FetchPolicy, TestExecutor};
pub use result::{TestClass, TestId, TestResult, TestResults, TestRun, Visibility};
pub use trial_run::TrialRun;
