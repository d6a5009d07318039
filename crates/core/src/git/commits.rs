//! Turns edits into commits, and moves branches. Only `bugjury bug` does this, and only when its command asks for it.

use super::command::{self, GitCommand};
use super::edits::{Edits, FileContents};
use super::landing;
use super::repo::Repo;
use super::tree::Tree;
use crate::error::{Code, Error, Result};
use crate::files;

/// Builds a git command that works on one particular index file.
type GitWithIndex<'a> = &'a dyn Fn(&[&str]) -> GitCommand;

impl Tree {
    /// Loads this tree with its edits into the index that `git` uses, and returns the id of the resulting git tree.
    pub(super) fn write_tree(&self, git: GitWithIndex) -> Result<String> {
        git(&["read-tree", "--no-sparse-checkout", &self.commit]).run()?;
        stage(git, &self.edits, self.commit.len())?;
        git(&["write-tree"]).text()
    }

    /// Commits the edits on top of this tree's commit, without moving any branch. Returns the new commit's id.
    pub fn record(&self, message: &str) -> Result<String> {
        let scratch = files::scratch()?;
        let index = scratch.path().join("index");
        let tree = self.write_tree(&|args| self.repo.git(args.iter().copied()).env("GIT_INDEX_FILE", &index))?;
        let mut commit = self.repo.git(["commit-tree", &tree, "-p", &self.commit]).input(message);
        if self.repo.git(["config", "--bool", "commit.gpgsign"]).optional()?.as_deref() == Some("true") {
            commit = commit.arg("-S");
        }
        // A CI job has no git identity, and must still be able to reach a verdict.
        for role in ["AUTHOR", "COMMITTER"] {
            if self.repo.git(["var", &format!("GIT_{role}_IDENT")]).optional()?.is_none() {
                commit = commit.with_bugjury_as(role);
            }
        }
        commit.text()
    }
}

fn stage(git: GitWithIndex, edits: &Edits, id_length: usize) -> Result<()> {
    let mut script = String::new();
    for (path, file) in edits {
        script += &match file {
            Some(file) => {
                let blob = git(&["hash-object", "-w", "--stdin", "--path", path]).input(file.bytes.clone()).text()?;
                format!("{} {blob}\t{path}\0", if file.executable { "100755" } else { "100644" })
            }
            None => format!("0 {}\t{path}\0", "0".repeat(id_length)),
        };
    }
    git(&["update-index", "--replace", "-z", "--index-info"]).input(script).run().map(drop)
}

impl Repo {
    pub fn head(&self) -> Result<String> {
        let no_commits = || Error::new(Code::NoCommits, "This repository has no commit yet. Commit the code first.");
        self.commit("HEAD")?.ok_or_else(no_commits)
    }

    /// Moves a ref to `to`. Fails if it is no longer at `from` or, if `from` is `None`, if it already exists.
    pub fn move_ref(&self, name: &str, from: Option<&str>, to: &str) -> Result<()> {
        self.git(["update-ref", "-m", "bugjury", name, to, from.unwrap_or_default()]).run().map(drop)
    }

    /// Returns whether the branch is checked out in any worktree.
    pub fn is_checked_out(&self, branch: &str) -> Result<bool> {
        Ok(self
            .git(["worktree", "list", "--porcelain"])
            .text()?
            .lines()
            .any(|line| line.strip_prefix("branch ") == Some(branch)))
    }

    /// Fails if a merge, cherry-pick or rebase is in progress, since a commit of ours would become part of it.
    pub fn require_no_merge(&self) -> Result<()> {
        let git_dir = command::path_from(self.git(["rev-parse", "--absolute-git-dir"]).run()?.trim_ascii_end());
        if ["MERGE_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply"]
            .iter()
            .any(|marker| git_dir.join(marker).exists())
        {
            return Err(Error::new(Code::UnmergedFiles, "A merge or a rebase is under way. Finish it first."));
        }
        Ok(())
    }

    /// Does a three-way merge of one file. Returns `None` if the two changes conflict.
    pub fn merge_file(
        &self,
        base: &FileContents,
        ours: &FileContents,
        theirs: &FileContents,
    ) -> Result<Option<FileContents>> {
        let scratch = files::scratch()?;
        let mut merge = self.git(["merge-file", "--stdout"]);
        for (name, file) in [("ours", ours), ("base", base), ("theirs", theirs)] {
            files::replace(&scratch.path().join(name), &file.bytes)?;
            merge = merge.arg(scratch.path().join(name));
        }
        let executable = if theirs.executable == base.executable { ours.executable } else { theirs.executable };
        Ok(merge.attempt()?.ok().map(|bytes| FileContents { bytes, executable }))
    }

    /// Writes these files into the user's working tree.
    pub fn put(&self, edits: &Edits) -> Result<()> {
        self.require_inside(edits)?;
        // A crash must not leave an unfinished file among the user's own.
        let index = self.index_file()?;
        let staging = index.parent().filter(|_| landing::is_on_same_device(&self.root, &index)).unwrap_or(&self.root);
        let write = |(path, file): (&String, &Option<FileContents>)| match file {
            Some(file) => files::replace_through(staging, &self.root.join(path), &file.bytes),
            None => files::remove(&self.root.join(path)),
        };
        edits.iter().try_for_each(write)
    }

    /// Puts these files into the user's index, and leaves the rest of it as it is.
    pub fn stage(&self, edits: &Edits) -> Result<()> {
        stage(&|args| self.git(args.iter().copied()), edits, self.head()?.len())
    }
}
