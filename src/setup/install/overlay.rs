//! The overlay that puts our judge into Spec Kit's `bugfix` workflow.

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::{config, files, text};
use serde_json::json;

use super::{InstallLocation, InstallReport, conflict, hook};

const FILE: &str = ".specify/workflows/overlays/bugfix/bugjury.yml";
const TEMPLATE: &str = include_str!("overlay.yml");

/// Returns the overlay's path, and its contents if it exists. Fails if the file was not written by us.
fn find(location: &InstallLocation) -> Result<(std::path::PathBuf, Option<Vec<u8>>)> {
    let path = location.file(FILE)?;
    match config::read_if_present(&path)? {
        Some(text) if !text::decode(&text).lines().next().eq(&TEMPLATE.lines().next()) => {
            Err(conflict(&path, "was not written by bugjury. Move it away first."))
        }
        text => Ok((path, text)),
    }
}

pub fn add_overlay(location: &InstallLocation) -> Result<InstallReport> {
    if !location.file(".specify")?.is_dir() {
        return Err(Error::new(
            Code::InstallConflict,
            "This project has no .specify/ folder. Run `specify init` first.",
        ));
    }
    let command = format!("{} bug run --slug '{{{{ inputs.slug }}}}' --no-prompt", hook::program());
    let (path, old) = find(location)?;
    let new = TEMPLATE.replace("COMMAND", &json!(command).to_string());
    InstallReport::write(vec![(path, (old.as_deref() != Some(new.as_bytes())).then_some(new))])
}

pub fn remove_overlay(location: &InstallLocation) -> Result<InstallReport> {
    let (path, old) = find(location)?;
    files::remove(&path)?;
    Ok(InstallReport { written: Vec::from_iter(old.map(|_| path.display().to_string())), ..InstallReport::default() })
}
