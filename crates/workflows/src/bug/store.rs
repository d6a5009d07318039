//! Stores each bug's record as a JSON file in git's common directory, and provides the locks that guard them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::files;
use bugjury_core::lock::Lock;
use serde::{Deserialize, Serialize};

use super::transitions::Bug;

const VERSION: u32 = 1;

pub struct BugStore(PathBuf);

#[derive(Serialize, Deserialize)]
struct StoredBug<T> {
    version: u32,
    bug: T,
}

impl BugStore {
    pub fn of(common_dir: &Path) -> Self {
        Self(common_dir.join("bugjury/bugs"))
    }

    fn path(&self, slug: &str) -> PathBuf {
        self.0.join(format!("{slug}.json"))
    }

    pub fn slugs(&self) -> Result<Vec<String>> {
        let names = files::entries(&self.0)?
            .into_iter()
            .filter_map(|path| Some(path.file_name()?.to_str()?.strip_suffix(".json")?.to_owned()));
        Ok(names.collect())
    }

    pub fn all(&self) -> Result<Vec<Bug>> {
        self.slugs()?.iter().filter_map(|slug| self.load(slug).transpose()).collect()
    }

    pub fn load(&self, slug: &str) -> Result<Option<Bug>> {
        let path = self.path(slug);
        let bytes = match std::fs::read(&path) {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(Error::io("read", &path))?,
        };
        let damaged = |cause| {
            Error::new(Code::Journal, format!("{} is damaged: {cause}. Restore it, or move it away.", path.display()))
        };
        let StoredBug { version, bug } =
            serde_json::from_slice::<StoredBug<serde_json::Value>>(&bytes).map_err(damaged)?;
        if version > VERSION {
            let message =
                format!("{} has format {version}, and this bugjury knows {VERSION}. Upgrade bugjury.", path.display());
            return Err(Error::new(Code::FormatTooNew, message));
        }
        serde_json::from_value(bug).map_err(damaged)
    }

    pub fn save(&self, bug: &Bug) -> Result<()> {
        files::replace(&self.path(&bug.slug), serde_json::json!(StoredBug { version: VERSION, bug }).to_string())
    }

    pub fn forget(&self, slug: &str) -> Result<()> {
        files::remove(&self.path(slug))
    }

    fn lock_path(&self, name: &str) -> Result<PathBuf> {
        std::fs::create_dir_all(&self.0).map_err(Error::io("create", &self.0))?;
        Ok(self.0.join(format!("{name}.lock")))
    }

    pub fn lock(&self, slug: &str) -> Result<Lock> {
        let busy =
            || Error::new(Code::BugBusy, format!("Another bugjury is working on {slug}. Wait for it, or stop it."));
        Lock::within(&self.lock_path(slug)?, Duration::from_millis(200))?.ok_or_else(busy)
    }

    /// Returns whether some process is working on the bug.
    pub fn is_locked(&self, slug: &str) -> bool {
        Lock::is_held(&self.0.join(format!("{slug}.lock")))
    }

    /// Takes the lock that is held while a bug gets its number, and while the current branch is moved.
    pub fn lock_homes(&self) -> Result<Lock> {
        Lock::wait_for(&self.lock_path("_homes")?)
    }
}
