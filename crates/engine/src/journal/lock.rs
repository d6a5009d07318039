//! A file lock that lets only one process drive a run at a time.

use std::path::PathBuf;
use std::time::Duration;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::lock::Lock;

use super::RunLog;

impl RunLog<'_> {
    pub fn lock(&self) -> Result<Lock> {
        // Wait briefly, since `is_locked` holds the lock for an instant and must not be mistaken for a driver.
        Lock::within(&self.lock_path(), Duration::from_millis(200))?.ok_or_else(|| {
            Error::new(
                Code::RunBusy,
                format!("Another bugjury is working on run {}. Wait for it, or stop it.", self.run),
            )
        })
    }

    /// Returns whether some process holds the run's lock.
    pub fn is_locked(&self) -> bool {
        Lock::is_held(&self.lock_path())
    }

    pub(super) fn lock_path(&self) -> PathBuf {
        self.journal.folder.join("locks").join(self.run)
    }
}
