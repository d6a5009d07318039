//! Runs named tests in a scratch checkout, inside a sandbox, and says how each ended.
//!
//! It knows trees, tests and runners. It does not know what a bug is, and never calls a model.

mod allow_list;
mod bench;
mod cause;
mod credentials;
mod environment;
mod fetch;
mod installations;
mod lab;
pub mod layout;
mod loans;
mod path_dependencies;
mod runners;
mod scratch_folder;
mod site;
mod toolchain;
mod trial;

pub use bench::{Side, clear_cache};
pub use cause::Cause;
pub use environment::with_deciding_variables;
pub use lab::Lab;
pub use trial::{Class, Ended, Survey, TestId, Trial};
