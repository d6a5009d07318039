//! A git repository, read through the `git` program.
//!
//! Only `commits` and `landing` change the user's working tree, index or branches. The rest adds only objects, for a
//! snapshot of uncommitted work, and refs under `refs/bugjury/`.

mod attributes;
mod blobs;
mod change;
mod checkout;
mod citation;
mod commits;
mod described;
pub mod diff;
mod edits;
mod git;
mod history;
mod ignored;
pub mod index;
mod landing;
pub mod origin;
mod patch;
mod region;
mod renames;
mod snapshot;
mod stand_in;
mod tree;
mod uncommitted;
mod unseen;

use std::path::{Component, Path, PathBuf};

pub use blobs::{Content, MAX_FILE_BYTES};
pub use change::{Change, ChangedFile, Revisions};
pub use checkout::{Checkout, Manifest};
pub use citation::{Excerpt, Side, Spot};
pub use described::Described;
pub use edits::{Edits, File, is_sane, layered};
pub use region::Region;
pub use renames::Renames;
pub use snapshot::{Entry, Kind, Snapshot};
pub use tree::{Texts, Tree, above, below, folder_of, joined, name_of};
pub use uncommitted::Uncommitted;
pub use unseen::Unseen;

use crate::error::{Code, Error, Result};
use git::Git;

#[derive(Clone, Debug)]
pub struct Repo {
    /// The top of the working tree.
    pub root: PathBuf,
    /// Git's own folder, which linked worktrees share.
    pub common_dir: PathBuf,
    /// The folder is in no repository, and `common_dir` is a private one.
    pub is_stand_in: bool,
}

pub fn git_version() -> Result<String> {
    Git::new(Path::new("."), ["--version"]).text()
}

impl Repo {
    pub fn discover(folder: &Path) -> Result<Self> {
        let locate = |what| {
            let found = Git::new(folder, ["rev-parse", "--path-format=absolute", what]).attempt()?;
            found.map(|bytes| git::path_from(bytes.strip_suffix(b"\n").unwrap_or(&bytes))).map_err(|cause| {
                let message = format!(
                    "{} is not in a git working tree ({cause}). Run bugjury inside one, or name one with -C.",
                    folder.display()
                );
                Error::new(Code::NotARepository, message)
            })
        };
        Ok(Self { root: locate("--show-toplevel")?, common_dir: locate("--git-common-dir")?, is_stand_in: false })
    }

    fn git<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Git {
        let git = Git::new(&self.root, args);
        if self.is_stand_in { git.env("GIT_DIR", &self.common_dir).env("GIT_WORK_TREE", &self.root) } else { git }
    }

    /// A path that a user wrote in `folder`, from the top of the working tree. `hint` is for one that does not exist.
    pub fn path_of(&self, folder: &Path, word: &str, hint: &str) -> Result<String> {
        let path = folder.join(word);
        // The last part is left as it is, so that a link stays a link.
        let real = match (path.components().next_back(), path.parent()) {
            (Some(Component::Normal(name)), Some(parent)) if !path.is_dir() => {
                path.symlink_metadata().and(parent.canonicalize()).map(|real| real.join(name))
            }
            _ => path.canonicalize(),
        };
        let real =
            real.map_err(|_| Error::new(Code::EmptyScope, format!("There is no file or folder `{word}`. {hint}")))?;
        let inside = real.strip_prefix(&self.root).map_err(|_| {
            Error::new(Code::EmptyScope, format!("`{word}` is outside this repository. Name its own with -C."))
        })?;
        Ok(inside.to_string_lossy().into_owned())
    }

    /// Keeps a run's commits from garbage collection.
    pub fn pin(&self, run: &str, revisions: &Revisions) -> Result<()> {
        let mut script = format!("update refs/bugjury/{run}/head {}\n", revisions.head);
        if let Some(base) = &revisions.base {
            script += &format!("update refs/bugjury/{run}/base {base}\n");
        }
        self.git(["update-ref", "--stdin"]).input(script).run().map(drop)
    }

    pub fn unpin(&self, run: &str) -> Result<()> {
        let script = format!("delete refs/bugjury/{run}/head\ndelete refs/bugjury/{run}/base\n");
        self.git(["update-ref", "--stdin"]).input(script).run().map(drop)
    }
}
