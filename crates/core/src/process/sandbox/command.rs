//! A command that is to run in a sandbox.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

/// A command, with the whole of its environment.
pub struct SandboxedCommand<'a> {
    pub words: &'a [String],
    pub folder: &'a Path,
    pub variables: &'a [(OsString, OsString)],
    pub limit: Duration,
}
