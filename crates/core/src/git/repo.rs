//! Finds the repository that holds a folder, and starts git in it.

use std::path::{Component, Path, PathBuf};

use super::command::{self, GitCommand};
use crate::error::{Code, Error, Result};

#[derive(Clone, Debug)]
pub struct Repo {
    /// The top of the working tree.
    pub root: PathBuf,
    /// Git's own folder, which linked worktrees share.
    pub common_dir: PathBuf,
    /// Whether the folder is outside any git repository, so that `common_dir` is a private one that we created.
    pub is_private: bool,
}

pub fn git_version() -> Result<String> {
    GitCommand::new(Path::new("."), ["--version"]).text()
}

impl Repo {
    pub fn discover(folder: &Path) -> Result<Self> {
        let locate = |what| {
            let found = GitCommand::new(folder, ["rev-parse", "--path-format=absolute", what]).attempt()?;
            found.map(|bytes| command::path_from(bytes.strip_suffix(b"\n").unwrap_or(&bytes))).map_err(|cause| {
                let message = format!(
                    "{} is not in a git working tree ({cause}). Run bugjury inside one, or name one with -C.",
                    folder.display()
                );
                Error::new(Code::NotARepository, message)
            })
        };
        Ok(Self { root: locate("--show-toplevel")?, common_dir: locate("--git-common-dir")?, is_private: false })
    }

    pub(super) fn git<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> GitCommand {
        let git = GitCommand::new(&self.root, args);
        if self.is_private { git.env("GIT_DIR", &self.common_dir).env("GIT_WORK_TREE", &self.root) } else { git }
    }

    /// Converts a path that the user typed in `folder` to one relative to the root of the working tree. `hint` is added
    /// to the error if the path does not exist.
    pub fn path_of(&self, folder: &Path, typed: &str, hint: &str) -> Result<String> {
        let path = folder.join(typed);
        // The last part is left as it is, so that a link stays a link.
        let real = match (path.components().next_back(), path.parent()) {
            (Some(Component::Normal(name)), Some(parent)) if !path.is_dir() => {
                path.symlink_metadata().and(parent.canonicalize()).map(|real| real.join(name))
            }
            _ => path.canonicalize(),
        };
        let real =
            real.map_err(|_| Error::new(Code::EmptyScope, format!("There is no file or folder `{typed}`. {hint}")))?;
        let inside = real.strip_prefix(&self.root).map_err(|_| {
            Error::new(Code::EmptyScope, format!("`{typed}` is outside this repository. Name its own with -C."))
        })?;
        Ok(inside.to_string_lossy().into_owned())
    }
}
