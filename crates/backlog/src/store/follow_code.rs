//! Keeps items at their code, when lines move and files are renamed.

use bugjury_core::error::{Code, Result};
use bugjury_core::git::Repo;

use super::working_code::moving;
use super::writer::BacklogWriter;

impl BacklogWriter {
    /// Gives each item whose file git knows to be renamed the new name. Returns their ids.
    pub fn follow_renames(&mut self) -> Result<Vec<String>> {
        let root = self.backlog.root.clone();
        let exists = |file: &str| root.join(file).exists();
        let is_lost = |at: &usize| self.contents.items[*at].file.as_deref().is_some_and(|file| !exists(file));
        let lost: Vec<_> = (0..self.contents.items.len()).filter(is_lost).collect();
        self.has_followed_renames = true;
        let repo = (!lost.is_empty() && exists(".git")).then(|| Repo::discover(&root).ok()).flatten();
        let renames = repo.map(|repo| repo.renames(None)).unwrap_or_default();
        let mut moved = Vec::new();
        for at in lost {
            let item = &self.contents.items[at];
            if let Some(file) = item.file.as_deref().and_then(|file| renames.follow(file, exists)) {
                moved.extend(self.follow(at, file)?);
            }
        }
        Ok(moved)
    }

    /// Gives each open item the line that its code is on today. Returns the ids of those that had another.
    pub(super) fn follow_lines(&mut self) -> Result<Vec<String>> {
        let mut moved = Vec::new();
        for at in 0..self.contents.items.len() {
            let item = &self.contents.items[at];
            if let Some(file) = item.file.clone().filter(|_| item.status.is_open() && item.anchor.is_some()) {
                moved.extend(self.follow(at, &file)?);
            }
        }
        Ok(moved)
    }

    /// An item that cannot be edited stays where it is.
    fn follow(&mut self, at: usize, file: &str) -> Result<Option<String>> {
        let item = &self.contents.items[at];
        let found =
            item.anchor.as_ref().zip(item.line).and_then(|(anchor, line)| self.code.of(file).find(anchor, line));
        let values = moving(item, file, found.or(item.line));
        match (!values.is_empty()).then(|| self.change(at, self.contents.items[at].status, &values)).transpose() {
            Err(error) if error.code == Code::ItemInvalid => Ok(None),
            changed => Ok(changed?.map(|item| item.id)),
        }
    }
}
