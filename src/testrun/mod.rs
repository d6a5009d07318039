//! Runs named tests in a scratch checkout, inside a sandbox, and says how each ended.
//!
//! It knows trees, tests and runners. It does not know what a bug is, and never calls a model.

mod allow_list;
mod cause;
mod credentials;
mod environment;
mod executor;
mod fetch;
mod installations;
pub mod layout;
mod path_dependencies;
mod result;
mod runner_context;
mod runners;
mod scratch_checkout;
mod scratch_folder;
mod shared_deps;
mod toolchain;

pub use cause::NotGreenCause;
pub use environment::with_deciding_variables;
pub use executor::TestExecutor;
pub use result::{TestClass, TestId, TestResult, TestResults, TestRun};
pub use scratch_checkout::{Visibility, clear_cache};
