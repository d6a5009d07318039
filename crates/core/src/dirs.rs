//! Where things are stored: the user's XDG folders, and the top of a project.

use std::path::{Path, PathBuf};

use crate::error::{Code, Error, Result};
use crate::text;

pub fn home() -> Result<PathBuf> {
    std::env::home_dir().ok_or_else(|| Error::new(Code::Io, "There is no home folder. Set HOME."))
}

pub fn cache() -> Result<PathBuf> {
    xdg("XDG_CACHE_HOME", ".cache")
}

pub fn config() -> Result<PathBuf> {
    xdg("XDG_CONFIG_HOME", ".config")
}

pub fn data() -> Result<PathBuf> {
    xdg("XDG_DATA_HOME", ".local/share")
}

pub fn state() -> Result<PathBuf> {
    xdg("XDG_STATE_HOME", ".local/state")
}

/// Returns the root of the working tree that contains `folder`. Outside git, returns the nearest folder with a backlog,
/// or else `folder` itself. It starts no process, since hooks call it after every agent turn.
pub fn project(folder: &Path) -> Result<PathBuf> {
    let folder = folder.canonicalize().map_err(Error::io("enter", folder))?;
    let nearest = |marker| folder.ancestors().find(|above| above.join(marker).exists());
    Ok(nearest(".git").or_else(|| nearest(".bugjury")).unwrap_or(&folder).to_owned())
}

/// Returns the folder for the project at `root`, below the folder `shared` that all projects use. Two projects with the
/// same name get different folders.
pub fn of_project(shared: &Path, root: &Path) -> PathBuf {
    let name = root.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name: String = name.chars().take(40).map(|c| if c.is_alphanumeric() { c } else { '-' }).collect();
    shared.join("projects").join(format!("{name}-{:.8}", text::digest(&root.to_string_lossy())))
}

fn xdg(variable: &str, default: &str) -> Result<PathBuf> {
    let base = match std::env::var_os(variable).map(PathBuf::from) {
        Some(path) if path.is_absolute() => path,
        _ => home()?.join(default),
    };
    Ok(base.join("bugjury"))
}
