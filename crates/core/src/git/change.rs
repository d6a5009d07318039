//! A change: a base commit, a head commit and the files that differ between them.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use super::blobs::BlobContent;
use super::changed_file::ChangedFile;
use super::command;
use super::diff::FileDiff;
use super::notebook;
use super::region::Region;
use super::repo::Repo;
use super::snapshot::{EntryKind, Snapshot, TreeEntry};
use crate::error::Result;

/// The commit ids of a change. With no base, every file counts as added.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revisions {
    pub base: Option<String>,
    pub head: String,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub repo: Repo,
    pub revisions: Revisions,
    pub base: Snapshot,
    pub head: Snapshot,
    /// The changed files, sorted by path.
    pub files: Vec<ChangedFile>,
}

impl Change {
    /// Creates a change with no changed files. Both `revisions` must be the commit of the `head` snapshot.
    pub fn none(repo: &Repo, revisions: &Revisions, head: Snapshot) -> Self {
        Self { repo: repo.clone(), revisions: revisions.clone(), base: head.clone(), head, files: Vec::new() }
    }

    pub fn open(repo: &Repo, revisions: &Revisions) -> Result<Self> {
        let head = Snapshot::open(repo, Some(&revisions.head))?;
        if revisions.base.as_ref() == Some(&revisions.head) {
            return Ok(Self::none(repo, revisions, head));
        }
        let mut files = match &revisions.base {
            Some(base) => changed_files(repo, base, &revisions.head)?,
            None => repo
                .entries(&revisions.head)?
                .into_iter()
                .map(|entry| ChangedFile { old: None, new: Some(entry) })
                .collect(),
        };
        files.sort_by(|a, b| a.path().cmp(b.path()));
        Ok(Self {
            repo: repo.clone(),
            revisions: revisions.clone(),
            base: Snapshot::open(repo, revisions.base.as_deref())?,
            head,
            files,
        })
    }

    /// Returns a copy that has only the head's files in `region`, with an empty base and no changed files.
    pub fn within(&self, region: &Region) -> Self {
        let base = Snapshot::empty(&self.repo);
        let head = self.head.within(region);
        Self { repo: self.repo.clone(), revisions: self.revisions.clone(), base, head, files: Vec::new() }
    }

    pub fn file(&self, path: &str) -> Option<&ChangedFile> {
        self.files.binary_search_by(|file| file.path().cmp(path)).ok().map(|position| &self.files[position])
    }

    /// The name that a file had at the base.
    pub fn old_path<'a>(&'a self, path: &'a str) -> &'a str {
        self.file(path).and_then(|file| file.old.as_ref()).map_or(path, |entry| &entry.path)
    }

    /// Returns the old and new contents of each file. A missing side or a submodule counts as empty text, and a
    /// notebook as its cells' source.
    pub fn contents(&self, files: &[&ChangedFile]) -> Result<Vec<[BlobContent; 2]>> {
        let sides = files.iter().flat_map(|file| file.sides()).filter(|side| side.kind != EntryKind::Submodule);
        let sides: Vec<_> = sides.map(|side| (side.path.as_str(), side.blob.as_str())).collect();
        let mut read = Vec::new();
        self.repo.read_each_for_model(&sides, notebook::source_view, |_, content| {
            read.push(content);
            ControlFlow::Continue(())
        })?;
        let mut read = read.into_iter();
        let mut next_content = |entry: &Option<TreeEntry>| {
            let content = entry.as_ref().filter(|entry| entry.kind != EntryKind::Submodule).and_then(|_| read.next());
            content.unwrap_or(BlobContent::Text(String::new()))
        };
        Ok(files.iter().map(|file| [next_content(&file.old), next_content(&file.new)]).collect())
    }

    /// Returns a file's diff, or `None` unless the file changed and both sides are text.
    pub fn diff(&self, path: &str) -> Result<Option<FileDiff>> {
        let Some(file) = self.file(path) else { return Ok(None) };
        Ok(match self.contents(&[file])?.pop() {
            Some([BlobContent::Text(old), BlobContent::Text(new)]) => Some(FileDiff::new(file, &old, &new)),
            _ => None,
        })
    }
}

fn changed_files(repo: &Repo, base: &str, head: &str) -> Result<Vec<ChangedFile>> {
    let raw = repo
        .git([
            "diff-tree",
            "-r",
            "-z",
            "--raw",
            "--no-abbrev",
            "-M",
            "-l1000",
            "--ignore-submodules=none",
            base,
            head,
            "--",
        ])
        .run()?;
    let mut fields = command::fields(&raw);
    let mut next = || {
        // `:OLD_MODE NEW_MODE OLD_BLOB NEW_BLOB STATUS`, then one path, or two for a rename.
        let header: Vec<_> = std::str::from_utf8(fields.next()?).ok()?.trim_start_matches(':').split(' ').collect();
        let [old_mode, new_mode, old_blob, new_blob, status] = header[..] else { return None };
        let old_path = fields.next()?;
        let new_path = if status.starts_with(['R', 'C']) { fields.next()? } else { old_path };
        Some(ChangedFile {
            old: TreeEntry::new(old_mode, old_blob, old_path),
            new: TreeEntry::new(new_mode, new_blob, new_path),
        })
    };
    Ok(std::iter::from_fn(&mut next).collect())
}
