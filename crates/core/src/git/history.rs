//! Queries a repository's revisions, branches, remotes, log and blame.

use super::command;
use super::repo::Repo;
use super::snapshot::TreeEntry;
use crate::error::Result;
use crate::secret;

/// The arguments for `git log` that keep the user's `log.*` settings from affecting the output.
pub(super) const LOG: [&str; 6] =
    ["log", "--no-color", "--no-show-signature", "--no-notes", "--no-follow", "--encoding=UTF-8"];

impl Repo {
    /// The id of the commit that a revision names, if it names one.
    pub fn commit(&self, revision: &str) -> Result<Option<String>> {
        let verify = |name: &str| self.git(["rev-parse", "--verify", "--quiet", "--end-of-options", name]).optional();
        // In two steps, since a suffix would become part of a search such as `:/fix`.
        match verify(revision)? {
            Some(object) if !object.starts_with('^') => verify(&format!("{object}^{{commit}}")),
            _ => Ok(None),
        }
    }

    pub fn merge_base(&self, one: &str, other: &str) -> Result<Option<String>> {
        self.git(["merge-base", one, other]).optional()
    }

    /// The first parent that the commit records, even if a shallow clone lacks it.
    pub fn recorded_parent(&self, commit: &str) -> Result<Option<String>> {
        let object = self.git(["cat-file", "commit", commit]).text()?;
        let mut headers = object.lines().take_while(|line| !line.is_empty());
        Ok(headers.find_map(|line| line.strip_prefix("parent ")).map(str::to_owned))
    }

    pub fn is_shallow(&self) -> Result<bool> {
        Ok(self.git(["rev-parse", "--is-shallow-repository"]).text()? == "true")
    }

    /// Returns the remote to use: `upstream`, `origin` or the first one, in that order of preference.
    fn remote(&self) -> Result<Option<String>> {
        let remotes = self.git(["remote"]).text()?;
        let name = ["upstream", "origin"]
            .into_iter()
            .find(|name| remotes.lines().any(|remote| remote == *name))
            .or(remotes.lines().next());
        Ok(name.map(str::to_owned))
    }

    pub fn remotes(&self) -> Result<Vec<String>> {
        Ok(self.git(["remote"]).text()?.lines().map(str::to_owned).collect())
    }

    /// The branch that the current one tracks, such as `upstream/main`.
    pub fn tracked_branch(&self) -> Result<Option<String>> {
        self.git(["rev-parse", "--abbrev-ref", "@{upstream}"]).optional()
    }

    /// How many commits `head` has that `base` has not.
    pub fn commits_between(&self, base: &str, head: &str) -> Result<usize> {
        Ok(self.git(["rev-list", "--count", &format!("{base}..{head}"), "--"]).text()?.parse().unwrap_or(usize::MAX))
    }

    pub fn remote_url(&self) -> Result<Option<String>> {
        self.remote()?.map_or(Ok(None), |name| self.git(["remote", "get-url", "--", &name]).optional())
    }

    /// Fetches the objects of a ref or commit from the preferred remote, without moving any ref. Returns false if that
    /// fails.
    pub fn fetch(&self, wanted: &str) -> Result<bool> {
        let Some(remote) = self.remote()? else { return Ok(false) };
        let flags = "fetch --quiet --no-tags --no-write-fetch-head --no-recurse-submodules --no-auto-gc --refmap= --";
        Ok(self.git(flags.split(' ').chain([&*remote, wanted])).attempt()?.is_ok())
    }

    /// What a symbolic ref such as `HEAD` points at, in short form.
    pub fn symbolic(&self, name: &str) -> Result<Option<String>> {
        self.git(["symbolic-ref", "--quiet", "--short", name]).optional()
    }

    /// Returns the messages of the newest commits in `base..head`. Merges are skipped, as they do not describe the
    /// work.
    pub fn messages(&self, base: Option<&str>, head: &str, max_commits: usize) -> Result<Vec<String>> {
        let range = base.map_or_else(|| head.to_owned(), |base| format!("{base}..{head}"));
        let log = self.git(LOG.into_iter().chain(["-z", "--format=%B", "--no-merges"]));
        let output = log.arg(format!("-{max_commits}")).arg(range).arg("--").run()?;
        Ok(command::fields(&output).map(|message| secret::mask(String::from_utf8_lossy(message).trim())).collect())
    }

    /// Returns a line for each of the newest commits up to `head`, or only for those that touch `file`.
    pub fn log(&self, head: &str, file: Option<&TreeEntry>, max_commits: usize) -> Result<String> {
        let mut log = self.git(LOG).arg("--format=%h %as %s").arg(format!("-{max_commits}")).arg(head).arg("--");
        if let Some(file) = file {
            log = log.arg(&file.os_path);
        }
        Ok(secret::mask(&log.text()?))
    }

    /// For each line from `first` to `last`, the commit that last changed it, with its subject.
    pub fn blame(&self, head: &str, file: &TreeEntry, first: usize, last: usize) -> Result<Vec<String>> {
        let range = format!("-L{first},{last}");
        let blame = self.git(["blame", "--line-porcelain", "--no-textconv", "--ignore-revs-file=", &range, head, "--"]);
        let output = blame.arg(&file.os_path).text()?;
        let mut commits = Vec::new();
        let mut id = None;
        for line in output.lines() {
            if line.starts_with('\t') {
                id = None;
            } else if let Some(subject) = line.strip_prefix("summary ") {
                commits.push(format!("{} {}", id.unwrap_or_default(), secret::mask(subject)));
            } else {
                id = id.or(line.get(..8));
            }
        }
        Ok(commits)
    }
}
