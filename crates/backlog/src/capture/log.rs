//! Where a sweep says what went wrong, since a hook has nobody to tell.

use std::io::Write;

use bugjury_core::error::Error;
use bugjury_core::{dirs, secret, text};

/// At this size the log becomes `capture.log.1`, in place of the one before.
const MAX_BYTES: u64 = 256 << 10;

/// If the log itself cannot be written, there is nothing more to be done.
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
