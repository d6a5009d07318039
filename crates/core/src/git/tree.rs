//! A commit's files as they really are, with edits laid over them.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use super::blobs::BlobContent;
use super::edits::{self, Edits, FileContents};
use super::repo::Repo;
use super::snapshot::{EntryKind, TreeEntry};
use crate::error::Result;
use crate::paths::{self, ancestor_folders};
use crate::{process, text};

/// The text of files, by path.
pub type Texts = BTreeMap<String, Arc<str>>;

#[derive(Clone, Debug)]
pub struct Tree {
    pub repo: Repo,
    pub commit: String,
    pub edits: Edits,
    pub(super) entries: Arc<BTreeMap<String, TreeEntry>>,
    /// By blob; `None` for one that is binary or too large.
    read: Arc<Mutex<HashMap<String, Option<Arc<str>>>>>,
}

impl Tree {
    pub fn open(repo: &Repo, commit: &str) -> Result<Self> {
        let entries = repo.entries(commit)?.into_iter().filter(|entry| paths::is_safe_path(&entry.path));
        Ok(Self {
            repo: repo.clone(),
            commit: commit.to_owned(),
            edits: Edits::new(),
            entries: Arc::new(entries.map(|entry| (entry.path.clone(), entry)).collect()),
            read: Arc::default(),
        })
    }

    /// For tests: a tree of just these files, in no repository.
    pub fn of(files: &[(&str, &str)]) -> Self {
        Self {
            repo: Repo { root: Default::default(), common_dir: Default::default(), is_private: false },
            commit: String::new(),
            edits: files.iter().map(|(path, text)| (path.to_string(), Some(FileContents::of(*text)))).collect(),
            entries: Arc::default(),
            read: Arc::default(),
        }
    }

    pub fn with(&self, edits: &Edits) -> Self {
        Self { edits: edits::merge_edits([&self.edits, edits]), ..self.clone() }
    }

    pub fn has(&self, path: &str) -> bool {
        self.edits.get(path).map_or_else(|| self.entries.contains_key(path), Option::is_some)
    }

    /// The commit's, then the added ones.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let added = self.edits.keys().filter(|path| !self.entries.contains_key(*path));
        self.entries.keys().chain(added).map(String::as_str).filter(|path| self.has(path))
    }

    pub fn has_folder(&self, folder: &str) -> bool {
        let prefix = format!("{folder}/");
        self.paths().any(|path| path.starts_with(&prefix))
    }

    /// Whether a plain file can stand here: no link, file or submodule is on the way, and no folder in its place.
    pub fn admits(&self, path: &str) -> bool {
        let is_special =
            self.entries.get(path).is_some_and(|entry| matches!(entry.kind, EntryKind::Link | EntryKind::Submodule));
        paths::is_safe_path(path)
            && !is_special
            && !self.has_folder(path)
            && !ancestor_folders(path).any(|folder| self.has(folder))
    }

    /// It changes with any file of the commit that `counts`.
    pub fn digest(&self, counts: impl Fn(&str) -> bool) -> String {
        let entries = self.entries.values().filter(|entry| counts(&entry.path));
        text::digest(&entries.map(|entry| format!("{} {}\n", entry.blob, entry.path)).collect::<String>())
    }

    pub fn file(&self, path: &str) -> Result<Option<FileContents>> {
        match (self.edits.get(path), self.entries.get(path)) {
            (Some(edit), _) => Ok(edit.clone()),
            (None, Some(entry)) if entry.kind != EntryKind::Submodule => self.repo.file_of(entry).map(Some),
            _ => Ok(None),
        }
    }

    /// Not masked. `None` if it is absent, binary or too large.
    pub fn text(&self, path: &str) -> Result<Option<Arc<str>>> {
        Ok(self.texts_of([path])?.remove(path))
    }

    pub fn texts(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Texts> {
        self.texts_of(self.paths().filter(|path| is_wanted(path)))
    }

    /// All through one git process.
    pub fn texts_of<'a>(&self, paths: impl IntoIterator<Item = &'a str>) -> Result<Texts> {
        let (edited, committed): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| self.edits.contains_key(*path));
        let is_plain = |entry: &&TreeEntry| matches!(entry.kind, EntryKind::File | EntryKind::Executable);
        let entries: Vec<_> = committed.iter().filter_map(|path| self.entries.get(*path)).filter(is_plain).collect();
        let mut read = process::locked(&self.read);
        let unread: Vec<_> =
            entries.iter().map(|entry| entry.blob.as_str()).filter(|blob| !read.contains_key(*blob)).collect();
        if !unread.is_empty() {
            for (blob, content) in unread.iter().zip(self.repo.read_all(&unread)?) {
                read.insert(
                    (*blob).to_owned(),
                    if let BlobContent::Text(text) = content { Some(text.into()) } else { None },
                );
            }
        }
        let committed = entries.iter().filter_map(|entry| Some((entry.path.clone(), read[&entry.blob].clone()?)));
        let edited =
            edited.iter().filter_map(|path| Some(((*path).to_owned(), self.edits[*path].as_ref()?.text().into())));
        Ok(committed.chain(edited).collect())
    }
}

impl Repo {
    pub(super) fn file_of(&self, entry: &TreeEntry) -> Result<FileContents> {
        let bytes = self.git(["cat-file", "blob", &entry.blob]).run()?;
        Ok(FileContents { bytes, executable: entry.kind == EntryKind::Executable })
    }
}
