//! Extracts what agents wrote from the transcripts of Claude Code, Codex and Gemini CLI.
//!
//! The formats are internal to those programs, so each reader takes the records that it knows and
//! skips the rest. A record is parsed in one pass, and the text of most is never unescaped.

mod calls;
mod claude;
mod codex;
mod gemini;
mod json;
mod reader;
mod record;
mod shell;
#[cfg(test)]
mod tests;

pub use calls::PendingToolCalls;
pub use reader::{TranscriptReader, is_record, time_of};
