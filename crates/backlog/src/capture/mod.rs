//! Keeps the findings that agents state, with no model and no question asked.
//!
//! A sweep reads a source for candidates and files them. It never fails: what goes wrong is a problem in
//! its result and in the log, and what it could not finish stays due for the next sweep.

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
