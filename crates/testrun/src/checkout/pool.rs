//! Keeps a small pool of checkouts for each project, and chooses which one a commit gets.
//!
//! The base and the head of a change each keep their own, so that switching between them repeats no set-up or build.
//! A new commit takes over a checkout that nobody is using, since its build caches are still worth having.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use bugjury_core::error::{Error, Result};
use bugjury_core::git::Repo;
use bugjury_core::lock::Lock;
use bugjury_core::{dirs, files};

use super::location;
use super::scratch::seed_caches;

/// The pool is small because each checkout has its own build caches, which can be large.
const MAX_CHECKOUTS: usize = 4;
/// This file holds the digest of the code that last claimed a checkout. Its modification time is that of the claim.
const OWNER: &str = "owner";
/// The lock file that is held while a checkout is claimed.
const CLAIM: &str = "claim";

/// A claim on one checkout. While it is held, other code gets another checkout, unless all are claimed. In that case
/// they take turns in this one.
pub struct CheckoutClaim {
    pub folder: PathBuf,
    _lock: Lock,
}

/// Claims a checkout for the code that has the digest `owner`.
pub fn claim(repo: &Repo, owner: &str) -> Result<CheckoutClaim> {
    let (cache, _pool_lock) = lock_pool(repo)?;
    let used = checkouts_by_age(&cache)?;
    let is_own = |folder: &&PathBuf| std::fs::read_to_string(folder.join(OWNER)).is_ok_and(|stored| stored == owner);
    let mut free = (0..MAX_CHECKOUTS)
        .map(|number| cache.join("checkouts").join(number.to_string()))
        .filter(|folder| !used.contains(folder));
    let folder = match used.iter().find(is_own).or_else(|| used.iter().find(|folder| !is_claimed(folder))) {
        Some(folder) => folder.clone(),
        None => match free.next() {
            Some(new) => {
                files::clear(&new)?;
                used.last().map_or(Ok(()), |latest| seed_caches(latest, &new))?;
                new
            }
            None => used[0].clone(),
        },
    };
    std::fs::write(folder.join(OWNER), owner).map_err(Error::io("write in", &folder))?;
    tracing::debug!(folder = %folder.display(), "claimed a checkout");
    Ok(CheckoutClaim { _lock: Lock::shared(&folder.join(CLAIM))?, folder })
}

/// Removes all that is cached for a project. It does nothing while any of its checkouts is claimed.
pub fn clear_cache(repo: &Repo) -> Result<()> {
    if !cache_of(repo)?.is_dir() {
        return Ok(());
    }
    let (cache, _pool_lock) = lock_pool(repo)?;
    let used = checkouts_by_age(&cache)?;
    if used.iter().any(|folder| is_claimed(folder)) {
        return Ok(());
    }
    for folder in used {
        files::remove(&folder.join(OWNER))?;
        files::remove(&location::of(&folder, &repo.root)?)?;
    }
    files::entries(&cache)?.iter().filter(|entry| !entry.ends_with("lock")).try_for_each(|entry| files::remove(entry))
}

fn cache_of(repo: &Repo) -> Result<PathBuf> {
    Ok(dirs::of_project(&dirs::cache()?, &repo.root))
}

/// Returns the real path of the project's cache, with the lock under which checkouts are chosen and removed.
fn lock_pool(repo: &Repo) -> Result<(PathBuf, Lock)> {
    let cache = cache_of(repo)?;
    let cache =
        std::fs::create_dir_all(&cache).and_then(|()| cache.canonicalize()).map_err(Error::io("create", &cache))?;
    let lock = Lock::wait_for(&cache.join("lock"))?;
    Ok((cache, lock))
}

/// Lists the existing checkouts, starting with the one that was claimed longest ago.
fn checkouts_by_age(cache: &Path) -> Result<Vec<PathBuf>> {
    let with_claim_time =
        |folder: PathBuf| Some((folder.join(OWNER).metadata().and_then(|file| file.modified()).ok()?, folder));
    let mut used: Vec<(SystemTime, PathBuf)> =
        files::entries(&cache.join("checkouts"))?.into_iter().filter_map(with_claim_time).collect();
    used.sort();
    Ok(used.into_iter().map(|(_, folder)| folder).collect())
}

fn is_claimed(folder: &Path) -> bool {
    !matches!(Lock::within(&folder.join(CLAIM), Duration::ZERO), Ok(Some(_)))
}
