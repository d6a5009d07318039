//! The files of one commit, as a model may see them.
//!
//! A path is only ever a key in this listing, so none can lead outside it. A link is a file that
//! holds its target's name. Secrets are masked, `.env` files are not listed at all, and a notebook
//! is its cells' source.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use super::blobs::BlobContent;
use super::command;
use super::edits::Edits;
use super::notebook;
use super::region::Region;
use super::repo::Repo;
use crate::error::{Error, Result};
use crate::paths::is_safe_path;
use crate::secret;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Executable,
    Link,
    Submodule,
}

#[derive(Clone, Debug)]
pub struct TreeEntry {
    pub path: String,
    pub os_path: PathBuf,
    pub kind: EntryKind,
    pub blob: String,
}

impl TreeEntry {
    /// Returns `None` for the all-zero mode that marks the missing side of a change.
    pub(super) fn new(mode: &str, blob: &str, path: &[u8]) -> Option<Self> {
        let kind = match mode {
            "000000" => return None,
            "100755" => EntryKind::Executable,
            "120000" => EntryKind::Link,
            "160000" => EntryKind::Submodule,
            _ => EntryKind::File,
        };
        Some(Self { path: command::path_name(path), os_path: command::path_from(path), kind, blob: blob.to_owned() })
    }
}

#[derive(Clone, Debug)]
pub struct Snapshot {
    repo: Repo,
    entries: BTreeMap<String, TreeEntry>,
    /// The text of the entries that come from edits, and so are not in git.
    edited: BTreeMap<String, String>,
    /// The commit's entries that a model may not see: submodules and `.env` files.
    pub hidden: Vec<TreeEntry>,
}

impl Repo {
    /// Every entry of a commit, hidden ones too.
    pub(super) fn entries(&self, commit: &str) -> Result<Vec<TreeEntry>> {
        let listing = self.git(["ls-tree", "-r", "-z", commit]).run()?;
        let entry = |record: &[u8]| {
            let tab = record.iter().position(|byte| *byte == b'\t')?;
            let mut header = std::str::from_utf8(&record[..tab]).ok()?.split(' ');
            TreeEntry::new(header.next()?, header.nth(1)?, &record[tab + 1..])
        };
        Ok(command::fields(&listing).filter_map(entry).collect())
    }

    /// The bytes of one file in a commit, if it is there.
    pub fn file_at(&self, commit: &str, path: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.git(["cat-file", "blob", &format!("{commit}:{path}")]).attempt()?.ok())
    }
}

impl Snapshot {
    /// With no commit, the snapshot is empty.
    pub fn open(repo: &Repo, commit: Option<&str>) -> Result<Self> {
        let entries = commit.map(|commit| repo.entries(commit)).transpose()?.unwrap_or_default();
        // A crafted tree can hold `..` or `.git`, which git itself would refuse to check out.
        let (shown, hidden): (Vec<_>, _) = entries
            .into_iter()
            .filter(|entry| is_safe_path(&entry.path))
            .partition(|entry| entry.kind != EntryKind::Submodule && !secret::is_env_file(&entry.path));
        Ok(Self {
            repo: repo.clone(),
            entries: shown.into_iter().map(|entry| (entry.path.clone(), entry)).collect(),
            edited: BTreeMap::new(),
            hidden,
        })
    }

    pub fn empty(repo: &Repo) -> Self {
        Self { repo: repo.clone(), entries: BTreeMap::new(), edited: BTreeMap::new(), hidden: Vec::new() }
    }

    /// Applies edits to this snapshot, in memory.
    pub fn apply_edits(&mut self, edits: &Edits) {
        for (path, file) in edits {
            self.entries.remove(path);
            if let Some(file) = file.as_ref().filter(|_| !secret::is_env_file(path)) {
                self.entries.extend(TreeEntry::new("100644", "", path.as_bytes()).map(|entry| (path.clone(), entry)));
                self.edited.insert(path.clone(), file.text());
            }
        }
    }

    /// Returns a snapshot that has only the files in `region`.
    pub fn within(&self, region: &Region) -> Self {
        let entries = self.entries.iter().filter(|(path, _)| region.contains(path));
        let entries = entries.map(|(path, entry)| (path.clone(), entry.clone())).collect();
        Self { repo: self.repo.clone(), entries, edited: self.edited.clone(), hidden: Vec::new() }
    }

    pub fn repo(&self) -> &Repo {
        &self.repo
    }

    pub fn get(&self, path: &str) -> Option<&TreeEntry> {
        self.entries.get(path)
    }

    pub fn entries(&self) -> impl Iterator<Item = &TreeEntry> {
        self.entries.values()
    }

    /// A file's masked text; `None` if it is absent, binary or too large.
    pub fn text(&self, path: &str) -> Result<Option<String>> {
        let mut found = None;
        self.each_text(&Vec::from_iter(self.get(path)), |_, text| {
            found = Some(text);
            ControlFlow::Break(())
        })?;
        Ok(found)
    }

    /// Returns the text of each of these files, with secrets masked. Absent, binary and oversized files are skipped.
    pub fn texts<'a>(&self, paths: impl IntoIterator<Item = &'a str>) -> Result<BTreeMap<String, String>> {
        let mut texts = BTreeMap::new();
        self.each_text(&paths.into_iter().filter_map(|path| self.get(path)).collect::<Vec<_>>(), |entry, text| {
            texts.insert(entry.path.clone(), text);
            ControlFlow::Continue(())
        })?;
        Ok(texts)
    }

    /// Calls `visit` with the text of each entry, with secrets masked. Binary and oversized files are skipped.
    pub fn each_text(
        &self,
        entries: &[&TreeEntry],
        mut visit: impl FnMut(&TreeEntry, String) -> ControlFlow<()>,
    ) -> Result<()> {
        self.each_unmasked_text(entries, |entry, text| visit(entry, secret::mask(text)))
    }

    /// Like `each_text`, but does not mask secrets.
    pub fn each_unmasked_text(
        &self,
        entries: &[&TreeEntry],
        visit: impl FnMut(&TreeEntry, &str) -> ControlFlow<()>,
    ) -> Result<()> {
        self.each_viewed_text(entries, notebook::source_view, visit)
    }

    fn each_viewed_text(
        &self,
        entries: &[&TreeEntry],
        notebook_view: fn(&str) -> String,
        mut visit: impl FnMut(&TreeEntry, &str) -> ControlFlow<()>,
    ) -> Result<()> {
        let (edited, entries): (Vec<&TreeEntry>, Vec<_>) =
            entries.iter().partition(|entry| self.edited.contains_key(&entry.path));
        let flow = edited.iter().try_for_each(|entry| match &self.edited[&entry.path] {
            text if notebook::is_notebook(&entry.path) => visit(entry, &notebook_view(text)),
            text => visit(entry, text),
        });
        if flow.is_break() || entries.is_empty() {
            return Ok(());
        }
        let files: Vec<_> = entries.iter().map(|entry| (entry.path.as_str(), entry.blob.as_str())).collect();
        self.repo.read_each_for_model(&files, notebook_view, |position, content| match content {
            BlobContent::Text(text) => visit(entries[position], &text),
            BlobContent::Binary | BlobContent::TooLarge => ControlFlow::Continue(()),
        })
    }

    /// Writes these entries' text under `folder` as plain files, for a reader that has its own tools.
    pub fn export(&self, entries: &[&TreeEntry], folder: &Path) -> Result<()> {
        std::fs::create_dir_all(folder).map_err(Error::io("create", folder))?;
        let mut written = Ok(());
        self.each_viewed_text(entries, notebook::without_outputs, |entry, text| {
            let path = folder.join(&entry.path);
            let created = std::fs::create_dir_all(path.parent().unwrap_or(folder));
            written =
                created.and_then(|()| std::fs::write(&path, secret::mask(text))).map_err(Error::io("write", &path));
            if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        written
    }
}
