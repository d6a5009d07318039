//! Keeps items at their code, when lines move and files are renamed.

use std::collections::HashMap;
use std::path::PathBuf;

use super::Writer;
use super::front_matter::scalar;
use super::identity::place_alias;
use super::item;
use crate::error::{Code, Result};
use crate::finding::Anchors;
use crate::repo::{File, Repo, is_sane};
use crate::{places, secret};

/// The project's files as they are now. Each is read once.
pub(super) struct WorkingCode {
    root: PathBuf,
    read: HashMap<String, Anchors>,
}

impl WorkingCode {
    pub fn new(root: PathBuf) -> Self {
        Self { root, read: HashMap::new() }
    }

    /// A file that is not there, or is not the project's, has no lines.
    pub fn of(&mut self, file: &str) -> &Anchors {
        self.read.entry(file.to_owned()).or_insert_with(|| {
            let path = self.root.join(file);
            let is_ours =
                is_sane(file) && !secret::is_env_file(file) && path.is_file() && places::is_inside(&self.root, &path);
            let found = is_ours.then(|| File::read(&path).ok().flatten()).flatten();
            found.map(|file| Anchors::of(&secret::mask(&file.text()))).unwrap_or_default()
        })
    }
}

impl Writer {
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

/// The values that put an item at a place, and remember the one that it had. There are none if it is there.
pub(super) fn moving(item: &super::Item, file: &str, line: Option<usize>) -> Vec<(&'static str, String)> {
    if item.file.as_deref() == Some(file) && item.line == line {
        return Vec::new();
    }
    let mut values = vec![("file", scalar(file))];
    values.extend(line.map(|line| ("line", line.to_string())));
    // A hunt's bug is known by its id, wherever it was.
    let is_captured = item.provenance.reference.as_ref().is_some_and(|name| name.starts_with("finding-hash:"));
    let former = item.file.as_deref().map(|file| place_alias(file, item.line));
    if let Some(former) = former.filter(|former| is_captured && !item.aliases.contains(former)) {
        values.push(("aliases", item::list(&[&item.aliases[..], &[former]].concat())));
    }
    values
}
