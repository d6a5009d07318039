//! The commands that the front ends share. Each front end calls these, and shows what they return.

pub mod backlog;
mod bug_origin;
pub mod check;
pub mod dispatch;
pub mod finding_lookup;
pub mod fixing;
pub mod jobs;
pub mod prune;
pub mod requests;
mod result;
pub mod rules;
pub mod runs;

pub use bug_origin::{Background, record_bug};
pub use dispatch::block_on;
pub use result::{BatchResult, CommandResult};
