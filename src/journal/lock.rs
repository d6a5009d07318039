//! One driver per run. The system drops the lock with its process, so `kill -9` leaves none behind.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Record;
use crate::error::{Code, Error, Result};

pub struct RunLock {
    _file: File,
}

impl Record<'_> {
    pub fn lock(&self) -> Result<RunLock> {
        let path = self.lock_path();
        let file = open(&path)?;
        // `is_driven` holds the lock for an instant, which must not look like a driver.
        for _ in 0..10 {
            match file.try_lock() {
                Ok(()) => return Ok(RunLock { _file: file }),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
                Err(TryLockError::Error(cause)) => return Err(Error::io("lock", &path)(cause)),
            }
        }
        Err(Error::new(
            Code::RunBusy,
            format!("Another bugjury is working on run {}. Wait for it, or stop it.", self.run),
        ))
    }

    pub fn is_driven(&self) -> bool {
        File::open(self.lock_path()).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub(super) fn lock_path(&self) -> PathBuf {
        self.journal.folder.join("locks").join(self.run)
    }
}

pub fn wait_for(path: &Path) -> Result<File> {
    let file = open(path)?;
    file.lock().map_err(Error::io("lock", path))?;
    Ok(file)
}

fn open(path: &Path) -> Result<File> {
    File::options().create(true).append(true).open(path).map_err(Error::io("open", path))
}
