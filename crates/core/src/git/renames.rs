//! Follows files through the renames that git detects.

use std::collections::HashMap;

use super::command::{self, GitCommand};
use super::repo::Repo;

/// How much history is searched. It covers the life of any branch, and is quick on any repository.
const MAX_COMMITS: &str = "--max-count=1000";
const MAX_RENAME_CHAIN: usize = 20;

/// Each renamed file's new path, by its old path.
#[derive(Default)]
pub struct Renames(HashMap<String, String>);

impl Repo {
    /// Returns the renames in the history of `commit` or, if that is `None`, of the working tree. Failures of git are
    /// ignored.
    pub fn renames(&self, commit: Option<&str>) -> Renames {
        let flags = ["-r", "-z", "-M", "--diff-filter=R", "--name-status"];
        // A partial clone must not download its history for this.
        let run = |git: GitCommand| git.env("GIT_NO_LAZY_FETCH", "1").run().unwrap_or_default();
        let commits = run(self.git(["rev-list", "--reverse", MAX_COMMITS, commit.unwrap_or("HEAD"), "--"]));
        let mut listed =
            run(self.git(["diff-tree", "--stdin", "--no-commit-id"].into_iter().chain(flags)).input(commits));
        if commit.is_none() {
            listed.extend(run(self.git(["diff-index"].into_iter().chain(flags).chain(["HEAD", "--"]))));
        }
        let fields: Vec<_> = command::fields(&listed).map(command::path_name).collect();
        Renames(fields.chunks_exact(3).map(|record| (record[1].clone(), record[2].clone())).collect())
    }
}

impl Renames {
    /// Returns the first of a file's later paths for which `exists` is true.
    pub fn follow(&self, file: &str, exists: impl Fn(&str) -> bool) -> Option<&str> {
        let names = std::iter::successors(self.0.get(file), |name| self.0.get(*name));
        names.take(MAX_RENAME_CHAIN).map(String::as_str).find(|name| exists(name))
    }
}
