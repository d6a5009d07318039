//! Stores the answers that the index gave alone. They have no run, so the journal does not hold them.

use std::path::Path;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::Repo;
use bugjury_core::{files, text};
use serde::{Deserialize, Serialize};

use super::artifacts::{self, Artifacts};
use super::report::ReconReport;

const VERSION: u32 = 1;
const FILE: &str = "report.json";

#[derive(Serialize, Deserialize)]
struct StoredAnswer<T> {
    version: u32,
    report: T,
}

pub(super) fn store(artifacts: &Artifacts, report: &ReconReport) -> Result<()> {
    files::replace(&artifacts.0.join(FILE), serde_json::json!(StoredAnswer { version: VERSION, report }).to_string())
}

/// Loads an answer by the name of its folder.
pub fn load(repo: &Repo, name: &str) -> Result<ReconReport> {
    let mut folders = files::entries(&artifacts::default_parent(repo))?.into_iter();
    let folder =
        folders.find(|folder| folder.file_name().is_some_and(|own| own == name) && folder.join(FILE).is_file());
    let unknown = || Error::new(Code::RunUnknown, format!("There is no answer `{}`.", text::clip(name, 80)));
    read(&folder.ok_or_else(unknown)?.join(FILE))
}

/// Returns the folder's name and the question of the newest answers that can be read, newest first.
pub fn newest(repo: &Repo, limit: usize) -> Result<Vec<(String, String)>> {
    let written = |folder: &Path| folder.join(FILE).metadata().and_then(|file| file.modified()).ok();
    let folders = files::entries(&artifacts::default_parent(repo))?.into_iter();
    let mut folders: Vec<_> = folders.filter_map(|folder| Some((written(&folder)?, folder))).collect();
    folders.sort();
    let entry =
        |folder: &Path| Some((folder.file_name()?.to_str()?.to_owned(), read(&folder.join(FILE)).ok()?.question));
    Ok(folders.iter().rev().filter_map(|(_, folder)| entry(folder)).take(limit).collect())
}

fn read(path: &Path) -> Result<ReconReport> {
    let damaged = |cause| Error::new(Code::Journal, format!("{} is damaged: {cause}. Ask again.", path.display()));
    let bytes = std::fs::read(path).map_err(Error::io("read", path))?;
    let StoredAnswer { version, report } =
        serde_json::from_slice::<StoredAnswer<serde_json::Value>>(&bytes).map_err(damaged)?;
    if version > VERSION {
        let message =
            format!("{} has format {version}, and this bugjury knows {VERSION}. Upgrade bugjury.", path.display());
        return Err(Error::new(Code::FormatTooNew, message));
    }
    serde_json::from_value(report).map_err(damaged)
}
