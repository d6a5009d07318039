//! One file of a change, as it is on each side.

use super::snapshot::{EntryKind, TreeEntry};

/// A file's entries at the base (`old`) and at the head (`new`). At least one is present.
#[derive(Clone, Debug)]
pub struct ChangedFile {
    pub old: Option<TreeEntry>,
    pub new: Option<TreeEntry>,
}

impl ChangedFile {
    /// Returns the file's new path, or its old path if it was deleted.
    pub fn path(&self) -> &str {
        self.new.as_ref().or(self.old.as_ref()).map_or("", |entry| &entry.path)
    }

    pub fn sides(&self) -> impl Iterator<Item = &TreeEntry> {
        self.old.iter().chain(&self.new)
    }

    /// Returns the blob id of each side. Submodules are skipped, since their contents are not in this repository.
    pub fn blobs(&self) -> impl Iterator<Item = &str> {
        self.sides().filter(|entry| entry.kind != EntryKind::Submodule).map(|entry| entry.blob.as_str())
    }
}
