//! Detects which spec format a project uses, which decides where its bugs are kept.

use std::path::Path;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::{config, files, process, text};
use serde_json::Value;

use crate::bug::record::HomeKind;

/// Returns the kind of home, and a sentence that says how it was detected.
pub fn detect(root: &Path) -> Result<(HomeKind, String)> {
    if root.join(".specify").is_dir() {
        let (is_on, source) = match ask_specify(root) {
            Some(is_on) => (is_on, "`specify extension list`"),
            None => (read_registry(root), "its registry"),
        };
        let (kind, state) = if is_on { (HomeKind::SpeckitBug, "on") } else { (HomeKind::Speckit, "absent or off") };
        return Ok((kind, format!("The project has .specify/, and {source} says that the bug extension is {state}.")));
    }
    if ["changes", "specs", "config.yaml", "project.md"].iter().any(|name| root.join("openspec").join(name).exists()) {
        return Ok((HomeKind::Openspec, "The project has openspec/.".into()));
    }
    let is_spec = |folder: &std::path::PathBuf| {
        ["tasks.md", "requirements.md", "bugfix.md"].iter().any(|name| folder.join(name).is_file())
    };
    if files::entries(&root.join(".kiro/specs")).unwrap_or_default().iter().any(is_spec) {
        let message = "This project keeps its specs for Kiro, which has no place for a bug's task. Pass --home plain to keep the bug in .bugjury/.";
        return Err(Error::new(Code::BugNoUnit, message));
    }
    Ok((HomeKind::Plain, "The project has no spec format.".into()))
}

/// Asks the `specify` program whether the bug extension is enabled. Returns `None` if it gives no usable answer.
fn ask_specify(root: &Path) -> Option<bool> {
    let output =
        process::output(process::command("specify").args(["extension", "list", "--json"]).current_dir(root), &[])
            .ok()?;
    let extensions: Vec<Value> = serde_json::from_slice(&output.stdout).ok().filter(|_| output.status.success())?;
    Some(extensions.iter().any(|extension| extension["id"] == "bug" && extension["enabled"] == true))
}

/// Returns whether the bug extension is enabled. The registry is the only file of Spec Kit's that changes when an
/// extension is switched off.
fn read_registry(root: &Path) -> bool {
    let bytes = config::read_if_present(&root.join(".specify/extensions/.registry")).ok().flatten().unwrap_or_default();
    let registry: Value = serde_json::from_str(&text::decode(&bytes)).unwrap_or_default();
    registry["extensions"]["bug"].is_object() && registry["extensions"]["bug"]["enabled"] != false
}
