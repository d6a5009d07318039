//! Copies of a scratch checkout, so that several scripts can run at once after one set-up.
//!
//! The sandbox shows a copy at the path of its original, with what set-up left there mounted read-only. So every path
//! that set-up recorded, such as that of a virtual environment, still holds. This needs bubblewrap.

use std::path::PathBuf;
use std::time::Duration;

use bugjury_core::error::{Error, Result};
use bugjury_core::files;
use bugjury_core::git::{Checkout, Tree};
use bugjury_core::lock::Lock;
use tokio_util::sync::CancellationToken;

use super::scratch::{CheckoutState, OriginalCheckout, ScratchCheckout};
use crate::result::Visibility;

/// This is how many scripts can run on one commit at once. A copy is made only when all the others are in use.
const MAX_COPIES: usize = 6;
/// This file says what a copy held after its last command. It is removed when the copy is next locked, so that it
/// cannot outlive a command that was killed.
const INSPECTION: &str = "inspection.json";

impl OriginalCheckout {
    /// Locks a copy that is not in use, waiting if there is none.
    pub fn acquire_copy(&self, cancel: &CancellationToken) -> Result<ScratchCheckout> {
        while !cancel.is_cancelled() {
            for number in 0..MAX_COPIES {
                let scratch = self.scratch.join("copies").join(number.to_string());
                std::fs::create_dir_all(&scratch).map_err(Error::io("create", &scratch))?;
                if let Some(lock) = Lock::within(&scratch.join("lock"), Duration::ZERO)? {
                    return self.copy_in(scratch, lock);
                }
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Err(Error::interrupted())
    }

    fn copy_in(&self, scratch: PathBuf, lock: Lock) -> Result<ScratchCheckout> {
        let mut state = CheckoutState::read(&scratch).unwrap_or_default();
        state.checkout = scratch.join(self.checkout.strip_prefix(&self.scratch).unwrap_or("tree".as_ref()));
        let inspection = std::fs::read(scratch.join(INSPECTION)).unwrap_or_default();
        files::remove(&scratch.join(INSPECTION))?;
        Ok(ScratchCheckout {
            folder: self.folder.clone(),
            scratch,
            original: Some(self.clone()),
            visibility: Visibility::Open,
            protects_dependencies: true,
            has_trusted_downloads: self.has_trusted_downloads,
            state,
            inspection: serde_json::from_slice(&inspection).ok(),
            _lock: lock,
        })
    }
}

impl ScratchCheckout {
    /// Gives the checkout up after a command, and returns the files of `tree` that the command touched.
    pub fn release_after_command(self, tree: &Tree) -> Result<Vec<String>> {
        let inspection = Checkout::of(tree, &self.checkout())?.inspect(&self.state.manifest)?;
        if self.original.is_some() {
            // It only saves work, so a failure to store it does not matter.
            serde_json::to_vec(&inspection)
                .ok()
                .and_then(|json| std::fs::write(self.scratch.join(INSPECTION), json).ok());
        }
        Ok(inspection.touched)
    }

    pub fn as_original(&self) -> OriginalCheckout {
        OriginalCheckout {
            folder: self.folder.clone(),
            scratch: self.scratch.clone(),
            checkout: self.checkout(),
            fetched_paths: self.state.kept.clone(),
            has_trusted_downloads: self.has_trusted_downloads,
        }
    }
}
