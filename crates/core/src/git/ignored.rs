//! Lists the ignored, untracked and tracked files of a working tree.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::command::{self, GitCommand};
use super::repo::Repo;
use crate::error::Result;

impl Repo {
    /// Returns the topmost ignored paths. A folder's path ends in a slash.
    pub fn ignored(&self) -> Result<Vec<String>> {
        self.list_untracked(&["--directory", "--ignored"])
    }

    /// Returns the topmost paths that are untracked and not ignored. A folder's path ends in a slash.
    pub fn untracked(&self) -> Result<Vec<String>> {
        self.list_untracked(&["--directory"])
    }

    pub fn ignored_files(&self) -> Result<Vec<String>> {
        self.list_untracked(&["--ignored"])
    }

    /// Returns the files that git tracks in `folder`, relative to that folder.
    pub fn tracked_in(&self, folder: &Path) -> Result<Vec<String>> {
        Ok(command::fields(&GitCommand::new(folder, ["ls-files", "-z"]).run()?).map(command::path_name).collect())
    }

    /// Returns the topmost paths in `folder` and its submodules that git does not track, whether ignored or not.
    pub fn untracked_in(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let listed = GitCommand::new(folder, ["ls-files", "-z", "--others", "--directory"]).run()?;
        let mut paths: Vec<_> = command::fields(&listed).map(|path| folder.join(command::path_from(path))).collect();
        for inner in self.tracked_in(folder)?.iter().map(|path| folder.join(path)) {
            if !inner.is_symlink() && inner.join(".git").exists() {
                paths.extend(self.untracked_in(&inner)?);
            }
        }
        paths.push(folder.join(".git"));
        Ok(paths)
    }

    fn list_untracked(&self, extra_args: &[&str]) -> Result<Vec<String>> {
        let args = ["ls-files", "-z", "--others", "--exclude-standard"].iter().chain(extra_args);
        Ok(command::fields(&self.git(args.copied()).run()?).map(command::path_name).collect())
    }

    pub(super) fn ignored_among(&self, paths: &BTreeSet<String>) -> Result<BTreeSet<String>> {
        let mut check = self.git(["check-ignore", "-z", "--stdin", "--no-index"]);
        check.command.env_remove("GIT_LITERAL_PATHSPECS");
        // `git check-ignore` exits with an error if no path is ignored.
        let found = check.input(paths.iter().map(|path| format!("./{path}\0")).collect::<String>()).attempt()?;
        Ok(command::fields(&found.unwrap_or_default()).map(|path| command::path_name(&path[2..])).collect())
    }
}
