//! A command that is to run in a sandbox.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

/// A command to run, with its complete environment.
pub struct SandboxedCommand<'a> {
    /// The program and its arguments.
    pub words: &'a [String],
    pub folder: &'a Path,
    pub variables: &'a [(OsString, OsString)],
    /// The time after which the command is killed.
    pub limit: Duration,
}
