//! Reads a commit's message, trailers and changes.

use super::edits::Edits;
use super::repo::Repo;
use super::snapshot::{EntryKind, TreeEntry};
use super::{command, history};
use crate::error::Result;
use crate::paths;

/// A commit's tree, first parent and message. It leaves out who made the commit, and when.
#[derive(Debug, PartialEq)]
pub struct CommitInfo {
    pub tree: String,
    pub parent: Option<String>,
    trailers: Vec<(String, String)>,
    message: String,
}

impl CommitInfo {
    pub fn trailers<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.trailers.iter().filter(move |(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub fn trailer<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.trailers(name).last()
    }
}

impl Repo {
    pub fn describe(&self, commit: &str) -> Result<CommitInfo> {
        let output = self
            .git(history::LOG)
            .arg("-1")
            .arg("--format=%T%x00%P%x00%(trailers:only,unfold)%x00%B")
            .arg(commit)
            .arg("--")
            .text()?;
        let mut fields = output.split('\0');
        let mut next = || fields.next().unwrap_or_default();
        Ok(CommitInfo {
            tree: next().to_owned(),
            parent: next().split_whitespace().next().map(str::to_owned),
            trailers: next()
                .lines()
                .filter_map(|line| line.split_once(':'))
                .map(|(key, value)| (key.trim().into(), value.trim().into()))
                .collect(),
            message: next().to_owned(),
        })
    }

    /// Returns the commits reachable from `tip` whose message has a line that starts with `start`, newest first.
    pub fn commits_with_line_prefix(&self, tip: &str, start: &str) -> Result<Vec<String>> {
        let listed = self
            .git(["rev-list", "--topo-order", "--basic-regexp", "-i", &format!("--grep=^{start}"), tip, "--"])
            .text()?;
        Ok(listed.lines().map(str::to_owned).collect())
    }

    pub fn is_ancestor(&self, commit: &str, of: &str) -> Result<bool> {
        Ok(self.git(["merge-base", "--is-ancestor", commit, of]).optional()?.is_some())
    }

    /// Returns the commit's changes to regular files, relative to its first parent.
    pub fn edits_of(&self, commit: &str) -> Result<Edits> {
        let args = [
            "diff-tree",
            "-r",
            "-z",
            "--raw",
            "--no-abbrev",
            "--no-renames",
            "--no-commit-id",
            "--root",
            "--diff-merges=first-parent",
            commit,
            "--",
        ];
        let raw = self.git(args).run()?;
        let mut edits = Edits::new();
        for (path, [old, new]) in raw_changes(&raw) {
            if old.iter().chain(&new).all(|entry| matches!(entry.kind, EntryKind::File | EntryKind::Executable))
                && paths::is_safe_path(&path)
            {
                edits.insert(path, new.map(|entry| self.file_of(&entry)).transpose()?);
            }
        }
        Ok(edits)
    }

    /// Returns the changes of `edits_of` as a patch, for the paths that `is_wanted` accepts.
    pub fn patch_of(&self, commit: &str, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<u8>> {
        let paths: Vec<_> = self.edits_of(commit)?.into_keys().filter(|path| is_wanted(path)).collect();
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        self.git(
            ["diff-tree", "-r", "-p", "--no-commit-id", commit, "--"]
                .into_iter()
                .chain(paths.iter().map(String::as_str)),
        )
        .run()
    }
}

/// Parses `--raw -z --no-renames` output into each path with its old and new entry.
pub(super) fn raw_changes(raw: &[u8]) -> Vec<(String, [Option<TreeEntry>; 2])> {
    let fields: Vec<_> = command::fields(raw).collect();
    let read = |pair: &[&[u8]]| {
        let header: Vec<_> = std::str::from_utf8(pair[0]).ok()?.trim_start_matches(':').split(' ').collect();
        let [old_mode, new_mode, old_blob, new_blob, _] = header[..] else { return None };
        Some((
            command::path_name(pair[1]),
            [TreeEntry::new(old_mode, old_blob, pair[1]), TreeEntry::new(new_mode, new_blob, pair[1])],
        ))
    };
    fields.chunks_exact(2).filter_map(read).collect()
}
