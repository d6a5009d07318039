//! Updates the file and line of items when their code moves or its file is renamed.

use bugjury_core::error::{Code, Result};
use bugjury_core::git::Repo;

use super::working_code::relocation_values;
use super::writer::BacklogWriter;

impl BacklogWriter {
    /// Updates the path of each item whose file git knows to be renamed. Returns their ids.
    pub fn follow_renames(&mut self) -> Result<Vec<String>> {
        let root = self.backlog.root.clone();
        let exists = |file: &str| root.join(file).exists();
        let is_file_missing = |at: &usize| self.contents.items[*at].file.as_deref().is_some_and(|file| !exists(file));
        let missing: Vec<_> = (0..self.contents.items.len()).filter(is_file_missing).collect();
        self.has_followed_renames = true;
        let repo = (!missing.is_empty() && exists(".git")).then(|| Repo::discover(&root).ok()).flatten();
        let renames = repo.map(|repo| repo.renames(None)).unwrap_or_default();
        let mut moved = Vec::new();
        for at in missing {
            let item = &self.contents.items[at];
            if let Some(file) = item.file.as_deref().and_then(|file| renames.follow(file, exists)) {
                moved.extend(self.relocate(at, file)?);
            }
        }
        Ok(moved)
    }

    /// Updates the line of each open item whose code has moved. Returns their ids.
    pub(super) fn follow_lines(&mut self) -> Result<Vec<String>> {
        let mut moved = Vec::new();
        for at in 0..self.contents.items.len() {
            let item = &self.contents.items[at];
            if let Some(file) = item.file.clone().filter(|_| item.status.is_open() && item.anchor.is_some()) {
                moved.extend(self.relocate(at, &file)?);
            }
        }
        Ok(moved)
    }

    /// Points an item at its code in `file`, and returns its id if that changed it. An item that cannot be edited is
    /// left as it is.
    fn relocate(&mut self, at: usize, file: &str) -> Result<Option<String>> {
        let item = &self.contents.items[at];
        let found = item
            .anchor
            .as_ref()
            .zip(item.line)
            .and_then(|(anchor, line)| self.code.anchors_of(file).find(anchor, line));
        let values = relocation_values(item, file, found.or(item.line));
        if values.is_empty() {
            return Ok(None);
        }
        match self.change(at, item.status, &values) {
            Err(error) if error.code == Code::ItemInvalid => Ok(None),
            changed => Ok(Some(changed?.id)),
        }
    }
}
