//! One file of a change, as it is on each side.

use super::snapshot::{EntryKind, TreeEntry};

/// At least one side is there.
#[derive(Clone, Debug)]
pub struct ChangedFile {
    pub old: Option<TreeEntry>,
    pub new: Option<TreeEntry>,
}

impl ChangedFile {
    /// Its new name, unless it was deleted.
    pub fn path(&self) -> &str {
        self.new.as_ref().or(self.old.as_ref()).map_or("", |entry| &entry.path)
    }

    pub fn sides(&self) -> impl Iterator<Item = &TreeEntry> {
        self.old.iter().chain(&self.new)
    }

    /// The sides that have contents in this repository.
    pub fn blobs(&self) -> impl Iterator<Item = &str> {
        self.sides().filter(|entry| entry.kind != EntryKind::Submodule).map(|entry| entry.blob.as_str())
    }
}
