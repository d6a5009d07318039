//! A project's files that are due to be swept. A file is noted before its sweep waits for its turn, so
//! one that gives up, runs out of time or is killed leaves its work to the next.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bugjury_core::error::{Error, Result};
use bugjury_core::lock::Lock;
use bugjury_core::{dirs, files, text};
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;
const KEPT: &str = "kept";
const CURSOR_LIFE: Duration = Duration::from_secs(90 * 86400);

pub struct SweepQueue {
    folder: PathBuf,
}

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

    /// Each note has its own name, so that none is lost with that of a sweep which is just ending.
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

    /// Saves findings whose source cannot be read again, and notes them as due.
    pub fn keep(&self, findings: &[serde_json::Value], agent: Option<String>) -> Result<()> {
        let json = serde_json::json!({"findings": findings}).to_string();
        let path = self.folder.join(KEPT).join(format!("{:.24}.json", text::digest(&json)));
        files::replace(&path, json)?;
        self.add(&DueNote::new(path, agent))
    }

    /// Removes the notes on a file that has been swept, and the file too if `keep` wrote it.
    pub fn finish(&self, due: &DueNote, notes: &[PathBuf]) -> Result<()> {
        notes.iter().try_for_each(|note| std::fs::remove_file(note).map_err(Error::io("remove", note)))?;
        if due.path.starts_with(self.folder.join(KEPT)) { files::remove(&due.path) } else { Ok(()) }
    }

    /// Whether `keep` has saved findings for this project. It writes nothing.
    pub fn has_kept(root: &Path) -> bool {
        folder_of(root).and_then(|folder| files::entries(&folder.join(KEPT))).is_ok_and(|kept| !kept.is_empty())
    }

    pub fn turn(&self, patience: Duration) -> Result<Option<Lock>> {
        Lock::within(&self.folder.join("lock"), patience)
    }

    /// Adds each file that is due to the list, with the notes that say so.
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

    pub fn cursor(&self, transcript: &Path) -> PathBuf {
        self.folder.join("cursors").join(format!("{:.24}.json", text::digest(&transcript.to_string_lossy())))
    }

    pub fn forget_old_cursors(&self) {
        let age = |path: &Path| path.metadata().ok()?.modified().ok()?.elapsed().ok();
        let cursors = files::entries(&self.folder.join("cursors")).unwrap_or_default();
        cursors.iter().filter(|path| age(path) > Some(CURSOR_LIFE)).for_each(|path| drop(std::fs::remove_file(path)));
    }
}
