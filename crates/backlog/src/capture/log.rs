//! The log file for a sweep's problems. A hook has no user to show them to.

use std::io::Write;

use bugjury_core::error::Error;
use bugjury_core::{dirs, secret, text};

/// At this size the log becomes `capture.log.1`, in place of the one before.
const MAX_BYTES: u64 = 256 << 10;

/// Appends a problem to the log. A failure to write the log is ignored, since there is nowhere to report it.
pub fn log_problem(problem: &Error) {
    let append = || {
        let folder = dirs::state().ok()?;
        let path = folder.join("capture.log");
        std::fs::create_dir_all(&folder).ok()?;
        if path.metadata().is_ok_and(|log| log.len() > MAX_BYTES) {
            std::fs::rename(&path, folder.join("capture.log.1")).ok();
        }
        let message = text::escape_controls(&text::clip(&secret::mask(&problem.message), 1000));
        let line = format!("{:.0} {} {message}\n", jiff::Timestamp::now(), problem.code);
        std::fs::File::options().create(true).append(true).open(path).ok()?.write_all(line.as_bytes()).ok()
    };
    append();
}
