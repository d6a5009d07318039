//! Creates a private git repository for a folder that is not in one, so that it too can have snapshots and runs.
//!
//! It lives in the user's state folder. Nothing is written to the folder itself.

use std::path::{Path, PathBuf};

use super::command::GitCommand;
use super::repo::Repo;
use crate::error::{Error, Result};
use crate::lock::Lock;
use crate::{dirs, files};

/// The ignore rules. Such a folder seldom has a `.gitignore`, and may be somebody's home folder.
const IGNORED: &str = ".*\nnode_modules/\n__pycache__/\nvenv/\ntarget/\n";

impl Repo {
    /// Opens the private repository that was created for this folder or for one above it.
    pub fn open_private(folder: &Path) -> Option<Self> {
        let open_existing = |root: &Path| {
            Some(Self::private(root, git_dir(root).ok().filter(|dir| dir.join("info/exclude").is_file())?))
        };
        folder.ancestors().find_map(open_existing)
    }

    pub fn create_private(folder: &Path) -> Result<Self> {
        let git_dir = git_dir(folder)?;
        std::fs::create_dir_all(&git_dir).map_err(Error::io("create", &git_dir))?;
        let _lock = Lock::wait_for(&git_dir.join("lock"))?;
        GitCommand::new(&git_dir, ["init", "--quiet", "--bare", "--template="]).run()?;
        // Every file then goes straight into one pack.
        GitCommand::new(&git_dir, ["--git-dir=.", "config", "core.bigFileThreshold", "1"]).run()?;
        files::replace(&git_dir.join("info/exclude"), IGNORED)?;
        Ok(Self::private(folder, git_dir))
    }

    /// Creates a repository with a single file in an empty folder, with a commit for each `(message, text)` in
    /// `versions`.
    pub fn of_one_file(folder: &Path, name: &str, versions: &[(&str, &str)]) -> Result<Self> {
        let git = |args: &[&str]| {
            GitCommand::new(folder, args.iter().copied()).with_bugjury_as("AUTHOR").with_bugjury_as("COMMITTER").run()
        };
        git(&["init", "--quiet", "--template="])?;
        for (message, text) in versions {
            files::replace(&folder.join(name), text)?;
            git(&["add", "--force", name])?;
            git(&["commit", "--quiet", "--no-gpg-sign", "--message", message])?;
        }
        Self::discover(folder)
    }

    fn private(root: &Path, common_dir: PathBuf) -> Self {
        Self { root: root.to_owned(), common_dir, is_private: true }
    }
}

fn git_dir(root: &Path) -> Result<PathBuf> {
    Ok(dirs::of_project(&dirs::state()?, root).join("git"))
}
