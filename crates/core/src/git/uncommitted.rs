//! Saves uncommitted work as a commit on no branch. It works on a copy of the index, so the user's is untouched.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::blobs::max_bytes_of;
use super::command;
use super::repo::Repo;
use crate::error::{Code, Error, Result};
use crate::{files, secret, text};

/// More untracked text than this is a missing `.gitignore` line, not a change.
const MAX_UNTRACKED_BYTES: u64 = 256 << 20;

#[derive(Debug, Default)]
pub struct Uncommitted {
    pub commit: String,
    /// Untracked files that were kept out of git's object store, and so out of the commit.
    pub secret: Vec<String>,
    pub binary: Vec<String>,
    pub too_large: Vec<String>,
    pub repositories: Vec<String>,
}

impl Repo {
    /// Saves the index as a commit.
    pub fn freeze_index(&self) -> Result<Uncommitted> {
        self.freeze(|index| {
            let unmerged = self.git(["ls-files", "--unmerged"]).env("GIT_INDEX_FILE", index).run()?;
            if unmerged.is_empty() {
                return Ok(Uncommitted::default());
            }
            Err(Error::new(
                Code::UnmergedFiles,
                "The index has unmerged files. Resolve the conflicts and stage them first.",
            ))
        })
    }

    /// Saves the working tree as a commit, with its untracked files but not its ignored ones.
    pub fn freeze_working_tree(&self) -> Result<Uncommitted> {
        self.freeze(|index| {
            let git = |args: &[&str]| self.git(args.iter().copied()).env("GIT_INDEX_FILE", index);
            git(&["add", "--update"]).run()?;
            let untracked = git(&["ls-files", "-z", "--others", "--exclude-standard"]).run()?;
            let mut work = Uncommitted::default();
            let selected = self.select_untracked(&untracked, &mut work)?;
            git(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]).input(selected.join(&0)).run()?;
            Ok(work)
        })
    }

    /// Returns the paths with uncommitted changes. With `unstaged_only`, staged changes do not count.
    pub fn dirty_paths(&self, unstaged_only: bool) -> Result<Vec<String>> {
        let status = self.git([
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=all",
            "--ignore-submodules=none",
        ]);
        let output = status.env("GIT_INDEX_FILE", self.index_file()?).run()?;
        let records =
            command::fields(&output).filter(|record| record.len() > 3 && !(unstaged_only && record[1] == b' '));
        Ok(records.map(|record| command::path_name(&record[3..])).collect())
    }

    /// Returns the untracked files to commit, and records the rest in `left_out`.
    fn select_untracked<'a>(&self, listing: &'a [u8], left_out: &mut Uncommitted) -> Result<Vec<&'a [u8]>> {
        let mut selected = Vec::new();
        let mut total = 0;
        for raw in command::fields(listing) {
            let name = command::path_name(raw);
            let path = self.root.join(command::path_from(raw));
            let size = path.symlink_metadata().map_or(0, |metadata| metadata.len());
            if name.ends_with('/') {
                left_out.repositories.push(name);
            } else if secret::is_env_file(&name) {
                left_out.secret.push(name);
            } else if size > max_bytes_of(&name) {
                let mut start = Vec::new();
                std::fs::File::open(&path)
                    .and_then(|file| file.take(8000).read_to_end(&mut start))
                    .map_err(Error::io("read", &path))?;
                if text::is_binary(&start) {
                    left_out.binary.push(name);
                } else {
                    left_out.too_large.push(name);
                }
            } else {
                total += size;
                selected.push(raw);
            }
        }
        if total > MAX_UNTRACKED_BYTES {
            let message = format!(
                "Untracked files add up to {} MiB, and the limit is {}. Add build output and dependencies to .gitignore.",
                total >> 20,
                MAX_UNTRACKED_BYTES >> 20
            );
            return Err(Error::new(Code::DiffTooLarge, message));
        }
        Ok(selected)
    }

    fn freeze(&self, prepare: impl FnOnce(&Path) -> Result<Uncommitted>) -> Result<Uncommitted> {
        let scratch = files::scratch()?;
        let index = self.index_file()?;
        let copy = scratch.path().join("index");
        if let Ok(written) = index.metadata().and_then(|metadata| metadata.modified()) {
            // Git rereads files as new as the index. A fresh date would hide an edit made just after `git add`.
            let copied = std::fs::copy(&index, &copy).and_then(|_| std::fs::File::options().write(true).open(&copy));
            copied.and_then(|file| file.set_modified(written)).map_err(Error::io("copy", &index))?;
        }
        let work = prepare(&copy)?;
        let tree = self.git(["write-tree"]).env("GIT_INDEX_FILE", &copy).text()?;
        let mut commit = self.git(["commit-tree", "--no-gpg-sign", "-m", "Uncommitted work", &tree]);
        commit = commit.with_bugjury_as("AUTHOR").with_bugjury_as("COMMITTER");
        if let Some(head) = self.commit("HEAD")? {
            commit = commit.arg("-p").arg(head);
        }
        Ok(Uncommitted { commit: commit.text()?, ..work })
    }

    /// Returns the path of the index in use. During `git commit -a`, git points its hooks at a temporary one.
    pub(super) fn index_file(&self) -> Result<PathBuf> {
        let output = self.git(["rev-parse", "--absolute-git-dir"]).run()?;
        let git_dir = command::path_from(output.trim_ascii_end());
        let named = std::env::var_os("GIT_INDEX_FILE").map(|path| self.root.join(path));
        Ok(named.filter(|path| path.starts_with(&git_dir)).unwrap_or_else(|| git_dir.join("index")))
    }
}
