//! Captures the findings that coding agents state, without calling a model or asking the user.
//!
//! A sweep reads a transcript or a review, detects its findings and files them in the backlog. It never fails: what
//! goes wrong is listed in its result and in the log, and what it could not finish is queued for the next sweep.

mod commands;
mod cursor;
mod detect;
mod filing;
mod hook;
pub mod log;
mod queue;
mod reading;
mod source;
mod sweep;
mod transcript;
mod words;

pub use commands::{sweep_file, sweep_for_hook, sweep_in_background};
pub use filing::SweepReport;
