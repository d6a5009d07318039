//! Chooses the folder for a scratch checkout. Its path must be as ordinary as that of the user's own project.
//!
//! The usual cache is `~/.cache`, and code that serves or lists files often refuses a path with a dot folder in it.
//! Tests of such code would fail before any fix, and so prove nothing.

use std::path::{Path, PathBuf};

use bugjury_core::error::{Error, Result};
use bugjury_core::{dirs, text};

/// Returns the folder for the checkout whose caches are in `cache`, and creates it if necessary.
pub(super) fn of(cache: &Path, project: &Path) -> Result<PathBuf> {
    let is_ordinary = |folder: &Path| {
        !folder.starts_with(project) && folder.iter().all(|part| !part.as_encoded_bytes().starts_with(b"."))
    };
    // Below the home folder, Cargo would find the user's own settings, and fail to read them.
    let is_in_home =
        |folder: &Path| dirs::home().and_then(|home| canonical(&home)).is_ok_and(|home| folder.starts_with(home));
    let shared = std::env::var_os("TMPDIR").map(PathBuf::from).into_iter().chain(["/var/tmp".into(), "/tmp".into()]);
    let mut shared =
        shared.filter_map(|folder| folder.canonicalize().ok()).filter(|it| is_ordinary(it) && !is_in_home(it));
    let folder = match is_ordinary(cache) && !is_in_home(cache) {
        true => None,
        false => shared.find_map(|folder| private_folder_in(&folder)),
    };
    let name = format!("{:.12}", text::digest(&cache.to_string_lossy()));
    let folder = folder.map_or_else(|| cache.join("scratch"), |private| private.join(name));
    std::fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
    Ok(folder)
}

fn canonical(path: &Path) -> Result<PathBuf> {
    path.canonicalize().map_err(Error::io("find", path))
}

/// Returns a folder inside `shared` that only this user can access. Returns `None` if programs cannot be run there, or
/// if another user has taken the name.
#[cfg(unix)]
fn private_folder_in(shared: &Path) -> Option<PathBuf> {
    use std::os::unix::fs::MetadataExt;

    #[cfg(target_os = "linux")]
    if rustix::fs::statvfs(shared).ok()?.f_flag.contains(rustix::fs::StatVfsMountFlags::NOEXEC) {
        return None;
    }
    let user = rustix::process::geteuid().as_raw();
    let folder = shared.join(format!("bugjury-{user}"));
    bugjury_core::files::create_private_folder(&folder).ok()?;
    let found = folder.symlink_metadata().ok()?;
    (found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0).then_some(folder)
}

#[cfg(not(unix))]
fn private_folder_in(shared: &Path) -> Option<PathBuf> {
    Some(shared.join("bugjury"))
}
