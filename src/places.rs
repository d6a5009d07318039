//! The user's own folders, and replacing a file in one step.

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::error::{Code, Error, Result};

pub fn home() -> Result<PathBuf> {
    std::env::home_dir().ok_or_else(|| Error::new(Code::Io, "There is no home folder. Set HOME."))
}

pub fn cache() -> Result<PathBuf> {
    xdg("XDG_CACHE_HOME", ".cache")
}

pub fn config() -> Result<PathBuf> {
    xdg("XDG_CONFIG_HOME", ".config")
}

fn xdg(variable: &str, default: &str) -> Result<PathBuf> {
    let base = match std::env::var_os(variable).map(PathBuf::from) {
        Some(path) if path.is_absolute() => path,
        _ => home()?.join(default),
    };
    Ok(base.join("bugjury"))
}

/// Writes a file, and the folders above it, so that a reader sees the old or the new, never half.
pub fn replace(path: &Path, contents: &str) -> Result<()> {
    let write = || {
        let folder = path.parent().unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder)?;
        // A plain `create_new` gives the mode that the umask asks for, not a temporary file's 0600.
        let mut file = tempfile::Builder::new().make_in(folder, |name| std::fs::File::create_new(name))?;
        file.write_all(contents.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(Error::io("write", path))
}
