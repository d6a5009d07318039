//! What a hunt adds to the experiments of `bugjury_testrun`: when they may run, how they are written down, and the check
//! of one bug on the working tree.

mod check;
pub(super) mod permission;
mod text;

pub use check::{BugCheck, CheckReport, CheckVerdict};
pub use text::{MarkdownStyle, as_markdown, as_text, for_model};
