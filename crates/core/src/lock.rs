//! File locks between processes. The system releases a lock when its process ends, so `kill -9` leaves none behind.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

pub struct Lock {
    _file: File,
}

impl Lock {
    pub fn wait_for(path: &Path) -> Result<Self> {
        let file = open(path)?;
        file.lock().map_err(Error::io("lock", path))?;
        Ok(Self { _file: file })
    }

    /// Any number of processes can hold a shared lock at once. It waits only for an exclusive one.
    pub fn shared(path: &Path) -> Result<Self> {
        let file = open(path)?;
        file.lock_shared().map_err(Error::io("lock", path))?;
        Ok(Self { _file: file })
    }

    /// Returns whether some process holds the exclusive lock. The check holds a shared one for an instant.
    pub fn is_held(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Takes an exclusive lock. Returns `None` if another process still holds it after `timeout`.
    pub fn within(path: &Path, timeout: Duration) -> Result<Option<Self>> {
        let file = open(path)?;
        let began = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self { _file: file })),
                Err(TryLockError::Error(cause)) => return Err(Error::io("lock", path)(cause)),
                Err(TryLockError::WouldBlock) if began.elapsed() >= timeout => return Ok(None),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
            }
        }
    }
}

fn open(path: &Path) -> Result<File> {
    File::options().read(true).create(true).append(true).open(path).map_err(Error::io("open", path))
}
