//! A commit's files with edits applied. Unlike a `Snapshot`, it hides no files and masks no secrets.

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
    /// The text of the blobs read so far, by blob id. It is `None` for a blob that is binary or too large.
    text_cache: Arc<Mutex<HashMap<String, Option<Arc<str>>>>>,
}

impl Tree {
    pub fn open(repo: &Repo, commit: &str) -> Result<Self> {
        let entries = repo.entries(commit)?.into_iter().filter(|entry| paths::is_safe_path(&entry.path));
        Ok(Self {
            repo: repo.clone(),
            commit: commit.to_owned(),
            edits: Edits::new(),
            entries: Arc::new(entries.map(|entry| (entry.path.clone(), entry)).collect()),
            text_cache: Arc::default(),
        })
    }

    /// For tests: a tree of just these files, in no repository.
    pub fn of(files: &[(&str, &str)]) -> Self {
        Self {
            repo: Repo { root: Default::default(), common_dir: Default::default(), is_private: false },
            commit: String::new(),
            edits: files.iter().map(|(path, text)| (path.to_string(), Some(FileContents::of(*text)))).collect(),
            entries: Arc::default(),
            text_cache: Arc::default(),
        }
    }

    /// Returns a copy with these edits applied on top of its own.
    pub fn with(&self, edits: &Edits) -> Self {
        Self { edits: edits::merge_edits([&self.edits, edits]), ..self.clone() }
    }

    pub fn has(&self, path: &str) -> bool {
        self.edits.get(path).map_or_else(|| self.entries.contains_key(path), Option::is_some)
    }

    /// Returns the path of every file: the commit's first, and then those that edits add.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let added = self.edits.keys().filter(|path| !self.entries.contains_key(*path));
        self.entries.keys().chain(added).map(String::as_str).filter(|path| self.has(path))
    }

    pub fn has_folder(&self, folder: &str) -> bool {
        let prefix = format!("{folder}/");
        let committed = self.entries.range(prefix.clone()..).map(|(path, _)| path);
        let edited = self.edits.keys().filter(|path| path.starts_with(&prefix));
        committed.take_while(|path| path.starts_with(&prefix)).chain(edited).any(|path| self.has(path))
    }

    /// Returns whether a regular file can be written at `path`. It cannot if the path is unsafe, is a link, submodule
    /// or folder, or lies below a file, link or submodule.
    pub fn admits(&self, path: &str) -> bool {
        let is_special =
            self.entries.get(path).is_some_and(|entry| matches!(entry.kind, EntryKind::Link | EntryKind::Submodule));
        paths::is_safe_path(path)
            && !is_special
            && !self.has_folder(path)
            && !ancestor_folders(path).any(|folder| self.has(folder))
    }

    /// Returns a hash of the committed files whose paths `is_included` accepts.
    pub fn digest(&self, is_included: impl Fn(&str) -> bool) -> String {
        let entries = self.entries.values().filter(|entry| is_included(&entry.path));
        text::digest(&entries.map(|entry| format!("{} {}\n", entry.blob, entry.path)).collect::<String>())
    }

    pub fn file(&self, path: &str) -> Result<Option<FileContents>> {
        match (self.edits.get(path), self.entries.get(path)) {
            (Some(edit), _) => Ok(edit.clone()),
            (None, Some(entry)) if entry.kind != EntryKind::Submodule => self.repo.file_of(entry).map(Some),
            _ => Ok(None),
        }
    }

    /// Returns a file's text, with secrets unmasked, or `None` if it is absent, binary or too large.
    pub fn text(&self, path: &str) -> Result<Option<Arc<str>>> {
        Ok(self.texts_of([path])?.remove(path))
    }

    pub fn texts(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Texts> {
        self.texts_of(self.paths().filter(|path| is_wanted(path)))
    }

    /// Reads the text of these files through a single git process.
    pub fn texts_of<'a>(&self, paths: impl IntoIterator<Item = &'a str>) -> Result<Texts> {
        let (edited, committed): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| self.edits.contains_key(*path));
        let is_plain = |entry: &&TreeEntry| matches!(entry.kind, EntryKind::File | EntryKind::Executable);
        let entries: Vec<_> = committed.iter().filter_map(|path| self.entries.get(*path)).filter(is_plain).collect();
        let mut text_cache = process::locked(&self.text_cache);
        let unread: Vec<_> =
            entries.iter().map(|entry| entry.blob.as_str()).filter(|blob| !text_cache.contains_key(*blob)).collect();
        if !unread.is_empty() {
            for (blob, content) in unread.iter().zip(self.repo.read_all(&unread)?) {
                let text = if let BlobContent::Text(text) = content { Some(text.into()) } else { None };
                text_cache.insert((*blob).to_owned(), text);
            }
        }
        let committed = entries.iter().filter_map(|entry| Some((entry.path.clone(), text_cache[&entry.blob].clone()?)));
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
