//! What a working tree holds that git does not.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::command::{self, GitCommand};
use super::repo::Repo;
use crate::error::Result;

impl Repo {
    /// The topmost ignored paths. A folder's ends in a slash.
    pub fn ignored(&self) -> Result<Vec<String>> {
        self.others(&["--directory", "--ignored"])
    }

    /// The same for what is untracked and not ignored.
    pub fn untracked(&self) -> Result<Vec<String>> {
        self.others(&["--directory"])
    }

    pub fn ignored_files(&self) -> Result<Vec<String>> {
        self.others(&["--ignored"])
    }

    /// The files that git tracks in a folder of this repository, from that folder.
    pub fn tracked_in(&self, folder: &Path) -> Result<Vec<String>> {
        Ok(command::fields(&GitCommand::new(folder, ["ls-files", "-z"]).run()?).map(command::path_name).collect())
    }

    /// The topmost paths in a folder that git does not track, ignored or not, and its submodules' too.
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

    fn others(&self, more: &[&str]) -> Result<Vec<String>> {
        let args = ["ls-files", "-z", "--others", "--exclude-standard"].iter().chain(more);
        Ok(command::fields(&self.git(args.copied()).run()?).map(command::path_name).collect())
    }

    pub(super) fn ignored_among(&self, paths: &BTreeSet<String>) -> Result<BTreeSet<String>> {
        let mut check = self.git(["check-ignore", "-z", "--stdin", "--no-index"]);
        check.command.env_remove("GIT_LITERAL_PATHSPECS");
        // It fails if none is ignored.
        let found = check.input(paths.iter().map(|path| format!("./{path}\0")).collect::<String>()).attempt()?;
        Ok(command::fields(&found.unwrap_or_default()).map(|path| command::path_name(&path[2..])).collect())
    }
}
