//! How a project is laid out: what is a test, what sets a runner up, and which tests can reach which files.
//!
//! This module only reads trees. It passes each question on to the ecosystem of the file's language.

mod definition;
mod probe;
mod reach;
mod role;
mod setup;
mod split;

pub use definition::{declared_tests, definition, is_rewritten, is_rewritten_elsewhere, may_be_in_source};
pub use probe::new_probe;
pub use reach::{neighbours, test_files};
pub use role::{has_inline_tests, inline_tests, is_test_in};
pub use setup::RunnerSetup;
pub use split::split;
