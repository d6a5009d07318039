//! Caches the backlog for a long-running server. Its files are parsed again only when one of them has changed.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bugjury_backlog::store::{Backlog, BacklogCommands, ItemFilter, ItemList, ItemStatus, ItemWithBody};
use bugjury_core::error::Result;
use bugjury_core::{dirs, process};
use clap::ValueEnum;

pub struct BacklogCache {
    root: PathBuf,
    /// The last listing, with the fingerprint that the files had just before they were read.
    cached: Mutex<Option<(u64, Arc<ItemList>)>>,
}

impl BacklogCache {
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self { root: dirs::project(folder)?, cached: Mutex::default() })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Opens the commands that read and change the backlog, bypassing the cache.
    pub fn commands(&self) -> Result<BacklogCommands> {
        BacklogCommands::open(&self.root)
    }

    /// Returns the items and proposals of every status.
    pub fn all(&self) -> Result<Arc<ItemList>> {
        let mut cached = process::locked(&self.cached);
        let folders = Backlog { root: self.root.clone() }.folders();
        let current = folders.iter().map(|(folder, _)| fingerprint(folder)).fold(0, u64::wrapping_add);
        if let Some((_, listing)) = cached.as_ref().filter(|(previous, _)| *previous == current) {
            return Ok(listing.clone());
        }
        let everything = ItemFilter { statuses: ItemStatus::value_variants().to_vec(), ..ItemFilter::default() };
        Ok(cached.insert((current, Arc::new(self.commands()?.list(&everything)?))).1.clone())
    }

    pub fn show(&self, id: &str) -> Result<ItemWithBody> {
        match self.all()?.items.iter().filter(|item| item.id == id).collect::<Vec<_>>()[..] {
            [item] => Ok(ItemWithBody { body: item.body()?, item: item.clone() }),
            _ => self.commands()?.show(id),
        }
    }
}

/// Returns a hash that changes with the name, size or time of any file in the folder. The order in which the files are
/// listed does not affect it.
fn fingerprint(folder: &Path) -> u64 {
    let of_file = |entry: std::fs::DirEntry| {
        let mut hasher = DefaultHasher::new();
        let found = entry.metadata().ok();
        (folder.as_os_str(), entry.file_name(), found.as_ref().map(|it| (it.len(), it.modified().ok())))
            .hash(&mut hasher);
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            found.map(|it| (it.ino(), it.ctime(), it.ctime_nsec())).hash(&mut hasher);
        }
        hasher.finish()
    };
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(of_file).fold(0, u64::wrapping_add)
}
