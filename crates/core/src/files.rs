//! File operations that report the path in their errors, and that replace a file in one step.

use std::fs::DirEntry;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

/// Whether `path`, which need not exist yet, lies below `root` once links are followed.
pub fn is_inside(root: &Path, path: &Path) -> bool {
    let existing = path.ancestors().find(|above| above.symlink_metadata().is_ok());
    existing.and_then(|existing| existing.canonicalize().ok()).is_some_and(|real| real.starts_with(root))
}

/// Writes a file atomically, creating its parent folders. A reader sees the old or the new content, never a part.
pub fn replace(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    replace_through(path.parent().unwrap_or(Path::new(".")), path, contents)
}

/// Like `replace`, but creates the temporary file in `staging`, which must be on the same file system.
pub fn replace_through(staging: &Path, path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let write = || {
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        // A plain `create_new` gives the mode that the umask asks for, not a temporary file's 0600.
        let mut file = tempfile::Builder::new().make_in(staging, |name| std::fs::File::create_new(name))?;
        if let Ok(old) = std::fs::metadata(path) {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.write_all(contents.as_ref())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(Error::io("write", path))
}

/// Returns the entries of a folder, sorted. A folder that does not exist has no entries.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths: Vec<_> = unsorted_entries(folder)?.iter().map(DirEntry::path).collect();
    paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(paths)
}

/// Like `entries`, in the system's own order.
pub fn unsorted_entries(folder: &Path) -> Result<Vec<DirEntry>> {
    match std::fs::read_dir(folder).and_then(Iterator::collect) {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(Vec::new()),
        listed => listed.map_err(Error::io("list", folder)),
    }
}

/// Creates a temporary folder, which is deleted when it is dropped.
pub fn scratch() -> Result<tempfile::TempDir> {
    tempfile::tempdir().map_err(Error::io("create a folder in", &std::env::temp_dir()))
}

/// Removes the file, link or folder at `path`, if any. It removes read-only folders too, and follows no link.
pub fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Err(_) => Ok(()),
        Ok(metadata) if !metadata.is_dir() => std::fs::remove_file(path).map_err(Error::io("remove", path)),
        Ok(_) if std::fs::remove_dir_all(path).is_ok() => Ok(()),
        Ok(_) => {
            unlock(path);
            entries(path)?.iter().try_for_each(|entry| remove(entry))?;
            std::fs::remove_dir(path).map_err(Error::io("remove", path))
        }
    }
}

/// Restores the owner's permissions on a folder, which a test may have taken away.
pub fn unlock(folder: &Path) {
    #[cfg(unix)]
    if folder.metadata().is_ok_and(|metadata| std::os::unix::fs::MetadataExt::mode(&metadata) & 0o700 != 0o700) {
        std::fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o755)).ok();
    }
}

/// Lets everyone run a file.
pub fn make_executable(path: &Path) -> Result<()> {
    #[cfg(unix)]
    return std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755))
        .map_err(Error::io("change the mode of", path));
    #[cfg(not(unix))]
    path.metadata().map(drop).map_err(Error::io("find", path))
}

/// Replaces whatever is at `folder` with an empty folder.
pub fn clear(folder: &Path) -> Result<()> {
    remove(folder)?;
    std::fs::create_dir_all(folder).map_err(Error::io("create", folder))
}

/// Creates a folder that only this user can enter, with its parents. One that exists is left as it is.
pub fn create_private_folder(folder: &Path) -> Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder).map_err(Error::io("create", folder))
}

/// Creates a symbolic link at `path` that points to `target`.
pub fn link(target: &Path, path: &Path) -> Result<()> {
    #[cfg(unix)]
    let created = std::os::unix::fs::symlink(target, path);
    #[cfg(windows)]
    let created = std::os::windows::fs::symlink_dir(target, path);
    created.map_err(Error::io("create", path))
}

/// Lists everything below a folder, including hidden and ignored files. It follows no link, and skips what it cannot
/// read.
pub fn walk(folder: &Path) -> impl Iterator<Item = ignore::DirEntry> {
    ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten()
}
