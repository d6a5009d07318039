//! The names that files have been given, as git tells them.

use std::collections::HashMap;

use super::command::{self, GitCommand};
use super::repo::Repo;

/// Enough for any branch's life, and quick on any repository.
const MOST_COMMITS: &str = "--max-count=1000";
const MOST_STEPS: usize = 20;

/// Each file's next name, by its old one.
#[derive(Default)]
pub struct Renames(HashMap<String, String>);

impl Repo {
    /// Those in the history of a commit or, with none, in that of the working tree. What git cannot tell is left out.
    pub fn renames(&self, commit: Option<&str>) -> Renames {
        let flags = ["-r", "-z", "-M", "--diff-filter=R", "--name-status"];
        // A partial clone must not download its history for this.
        let run = |git: GitCommand| git.env("GIT_NO_LAZY_FETCH", "1").run().unwrap_or_default();
        let commits = run(self.git(["rev-list", "--reverse", MOST_COMMITS, commit.unwrap_or("HEAD"), "--"]));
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
    /// The first of a file's later names that `exists`.
    pub fn follow(&self, file: &str, exists: impl Fn(&str) -> bool) -> Option<&str> {
        let names = std::iter::successors(self.0.get(file), |name| self.0.get(*name));
        names.take(MOST_STEPS).map(String::as_str).find(|name| exists(name))
    }
}
