//! The queue of a project's files that are waiting to be swept. A file is queued before its sweep waits for the lock,
//! so a sweep that gives up, runs out of time or is killed leaves its work to the next.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bugjury_core::error::{Error, Result};
use bugjury_core::lock::Lock;
use bugjury_core::{dirs, files, text};
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;
const SAVED_FINDINGS_FOLDER: &str = "kept";
const MAX_CURSOR_AGE: Duration = Duration::from_secs(90 * 86400);

pub struct SweepQueue {
    folder: PathBuf,
}

/// A queue entry, which says that a file is waiting to be swept.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct DueNote {
    version: u32,
    pub path: PathBuf,
    /// The sub-agent whose transcript it is.
    pub agent: Option<String>,
}

impl DueNote {
    pub fn new(path: PathBuf, agent: Option<String>) -> Self {
        Self { version: VERSION, path, agent }
    }
}

fn folder_of(root: &Path) -> Result<PathBuf> {
    Ok(dirs::of_project(&dirs::state()?, root).join("capture"))
}

impl SweepQueue {
    pub fn open(root: &Path) -> Result<Self> {
        let folder = folder_of(root)?;
        for part in ["due", "cursors"].map(|name| folder.join(name)) {
            std::fs::create_dir_all(&part).map_err(Error::io("create", &part))?;
        }
        Ok(Self { folder })
    }

    /// Queues a file. Each note gets a unique name, so that a sweep which is just ending cannot remove it with its own.
    pub fn add(&self, due: &DueNote) -> Result<()> {
        let folder = self.folder.join("due");
        let write = || {
            let note = tempfile::NamedTempFile::new_in(&self.folder)?;
            std::fs::write(note.path(), serde_json::to_vec(due)?)?;
            let name = folder.join(note.path().file_name().unwrap_or_default());
            note.persist(name)?;
            Ok(())
        };
        write().map_err(Error::io("write in", &folder))
    }

    /// Saves findings whose source cannot be read again to a file, and queues that file.
    pub fn save_findings(&self, findings: &[serde_json::Value], agent: Option<String>) -> Result<()> {
        let json = serde_json::json!({"findings": findings}).to_string();
        let path = self.folder.join(SAVED_FINDINGS_FOLDER).join(format!("{:.24}.json", text::digest(&json)));
        files::replace(&path, json)?;
        self.add(&DueNote::new(path, agent))
    }

    /// Removes the notes for a file that has been swept, and the file too if `save_findings` wrote it.
    pub fn finish(&self, due: &DueNote, notes: &[PathBuf]) -> Result<()> {
        notes.iter().try_for_each(|note| std::fs::remove_file(note).map_err(Error::io("remove", note)))?;
        if due.path.starts_with(self.folder.join(SAVED_FINDINGS_FOLDER)) { files::remove(&due.path) } else { Ok(()) }
    }

    /// Whether `save_findings` has saved any for this project. It writes nothing.
    pub fn has_saved_findings(root: &Path) -> bool {
        folder_of(root)
            .and_then(|folder| files::entries(&folder.join(SAVED_FINDINGS_FOLDER)))
            .is_ok_and(|saved| !saved.is_empty())
    }

    /// Takes the project's sweep lock. Returns `None` if another sweep still holds it after `timeout`.
    pub fn lock(&self, timeout: Duration) -> Result<Option<Lock>> {
        Lock::within(&self.folder.join("lock"), timeout)
    }

    /// Adds each queued file to `all`, with the paths of its notes.
    pub fn list(&self, all: &mut Vec<(DueNote, Vec<PathBuf>)>) -> Result<()> {
        for note in files::entries(&self.folder.join("due"))? {
            let due = std::fs::read(&note).ok().and_then(|bytes| serde_json::from_slice::<DueNote>(&bytes).ok());
            let Some(due) = due.filter(|due| due.version == VERSION) else { continue };
            match all.iter_mut().find(|(same, _)| *same == due) {
                Some((_, notes)) => notes.push(note),
                None => all.push((due, vec![note])),
            }
        }
        Ok(())
    }

    pub fn cursor_path(&self, transcript: &Path) -> PathBuf {
        self.folder.join("cursors").join(format!("{:.24}.json", text::digest(&transcript.to_string_lossy())))
    }

    pub fn remove_old_cursors(&self) {
        let age = |path: &Path| path.metadata().ok()?.modified().ok()?.elapsed().ok();
        let cursors = files::entries(&self.folder.join("cursors")).unwrap_or_default();
        for path in cursors.iter().filter(|path| age(path) > Some(MAX_CURSOR_AGE)) {
            std::fs::remove_file(path).ok();
        }
    }
}
