//! Copies of a scratch checkout, so that several scripts can run at once after one set-up.
//!
//! The sandbox shows a copy at the path of its original, with what set-up left there mounted read-only. So every path
//! that set-up recorded, such as that of a virtual environment, still holds. This needs bubblewrap.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use bugjury_core::error::{Error, Result};
use bugjury_core::files;
use bugjury_core::lock::Lock;
use tokio_util::sync::CancellationToken;

use super::scratch::{CheckoutState, ScratchCheckout};
use crate::result::Visibility;

/// This is how many scripts can run on one commit at once. A copy is made only when all the others are in use.
const MAX_COPIES: usize = 6;

/// What a copy needs to know of a checkout that has been set up. It holds no lock on that checkout.
#[derive(Clone)]
pub struct OriginalCheckout {
    folder: PathBuf,
    pub(super) scratch: PathBuf,
    checkout: PathBuf,
    pub(super) fetched_paths: BTreeSet<String>,
    has_trusted_downloads: bool,
}

impl OriginalCheckout {
    /// Locks a copy that is not in use, waiting if there is none.
    pub fn acquire_copy(&self, cancel: &CancellationToken) -> Result<ScratchCheckout> {
        while !cancel.is_cancelled() {
            for number in 0..MAX_COPIES {
                let scratch = self.scratch.join("copies").join(number.to_string());
                std::fs::create_dir_all(&scratch).map_err(Error::io("create", &scratch))?;
                if let Some(lock) = Lock::within(&scratch.join("lock"), Duration::ZERO)? {
                    return Ok(self.copy_in(scratch, lock));
                }
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Err(Error::interrupted())
    }

    fn copy_in(&self, scratch: PathBuf, lock: Lock) -> ScratchCheckout {
        let mut state = CheckoutState::read(&scratch).unwrap_or_default();
        state.checkout = scratch.join(self.checkout.strip_prefix(&self.scratch).unwrap_or("tree".as_ref()));
        ScratchCheckout {
            folder: self.folder.clone(),
            scratch,
            original: Some(self.clone()),
            visibility: Visibility::Open,
            protects_dependencies: true,
            has_trusted_downloads: self.has_trusted_downloads,
            state,
            _lock: lock,
        }
    }
}

impl ScratchCheckout {
    pub fn as_original(&self) -> OriginalCheckout {
        OriginalCheckout {
            folder: self.folder.clone(),
            scratch: self.scratch.clone(),
            checkout: self.checkout(),
            fetched_paths: self.state.kept.clone(),
            has_trusted_downloads: self.has_trusted_downloads,
        }
    }

    /// Returns the path at which commands see the checkout.
    pub fn checkout_in_sandbox(&self) -> PathBuf {
        self.original.as_ref().map_or_else(|| self.checkout(), |original| original.checkout.clone())
    }

    /// Gives a copy the links that set-up left in its original, since a link cannot be mounted.
    pub(super) fn copy_fetched_links(&self) -> Result<()> {
        let Some(original) = &self.original else { return Ok(()) };
        for path in &original.fetched_paths {
            let link = self.checkout().join(path);
            if let Ok(target) = original.checkout.join(path).read_link()
                && link.symlink_metadata().is_err()
                && files::is_inside(&self.checkout(), &link)
            {
                files::link(&target, &link)?;
            }
        }
        Ok(())
    }
}
