//! Moves the user's branch, index and files on to a commit, all or nothing.
//!
//! `git merge` writes files in place, so a full disk leaves one truncated. Here each file is first written in full to a
//! staging folder, and then only renamed. The branch moves last; if that fails, the earlier steps are undone.

use std::path::{Path, PathBuf};

use super::edits::Edits;
use super::repo::Repo;
use super::tree::Tree;
use crate::error::{Code, Error, Result};
use crate::files;

/// Backups of the files that a landing has changed, so that they can be restored if it fails.
#[derive(Default)]
struct Rollback {
    /// Each path that was changed, with the path of its backup if a file was there.
    replaced: Vec<(PathBuf, Option<PathBuf>)>,
}

impl Rollback {
    /// Backs up the file as a hard link, which takes no disk space.
    fn back_up(&mut self, path: &Path, backups: &Path) -> Result<()> {
        let backup = path.is_file().then(|| backups.join(self.replaced.len().to_string()));
        if let Some(backup) = &backup {
            // Some file systems have no hard links.
            let copied = std::fs::hard_link(path, backup).or_else(|_| std::fs::copy(path, backup).map(drop));
            copied.map_err(Error::io("keep a copy of", path))?;
        }
        self.replaced.push((path.to_owned(), backup));
        Ok(())
    }

    fn restore(self, root: &Path) -> Result<()> {
        for (path, backup) in self.replaced.iter().rev() {
            match backup {
                Some(backup) => move_file(backup, path)?,
                None => remove_with_empty_folders(path, root)?,
            }
        }
        Ok(())
    }
}

impl Repo {
    /// Moves HEAD, the index and the working tree to `commit`. It must be a child of HEAD, and `changes` must be its
    /// changes. The current contents of those paths are overwritten.
    pub fn fast_forward(&self, commit: &str, changes: &Edits) -> Result<()> {
        self.require_inside(changes)?;
        let index = self.index_file()?;
        let index_backups = index.with_file_name("bugjury-landing");
        // A rename works only within one file system, and a linked worktree may be on a different one from `.git`.
        let staging = if is_on_same_device(&self.root, &index) {
            index_backups.join("files")
        } else {
            self.root.join(".bugjury-landing")
        };
        let mut rollback = Rollback::default();
        let landed = self.land(commit, changes, (&index, &index_backups), &staging, &mut rollback);
        let result = match landed {
            Ok(()) => Ok(()),
            Err(error) => match rollback.restore(&self.root) {
                Ok(()) => Err(error.with_advice("Nothing was landed, and your files are as they were.")),
                // The backups are then the only copies, so they must not be removed.
                Err(restore_error) => {
                    return Err(error
                        .with_advice(restore_error)
                        .with_advice(format_args!("Your files are in {}.", staging.display()))
                        .after_changes());
                }
            },
        };
        files::remove(&staging).and(files::remove(&index_backups)).ok();
        result
    }

    fn land(
        &self,
        commit: &str,
        changes: &Edits,
        (index, index_backups): (&Path, &Path),
        staging: &Path,
        rollback: &mut Rollback,
    ) -> Result<()> {
        let head = self.head()?;
        let new = staging.join("new");
        let backups = staging.join("old");
        [index_backups, &new, &backups].into_iter().try_for_each(files::clear)?;
        let written = changes.iter().filter(|(_, file)| file.is_some()).map(|(path, _)| path);
        Tree::open(self, commit)?
            .check_out(&new, written.clone().flat_map(|path| path.bytes().chain([0])).collect())?;
        for path in written.clone().map(|path| new.join(path)) {
            std::fs::File::open(&path).and_then(|file| file.sync_all()).map_err(Error::io("write", &path))?;
        }

        // A file may make way for a folder of its name, so removals come first.
        for path in changes.iter().filter(|(_, file)| file.is_none()).map(|(path, _)| self.root.join(path)) {
            rollback.back_up(&path, &backups)?;
            remove_with_empty_folders(&path, &self.root)?;
        }
        for path in written {
            rollback.back_up(&self.root.join(path), &backups)?;
            move_file(&new.join(path), &self.root.join(path))?;
        }
        rollback.back_up(index, index_backups)?;
        self.stage(changes)?;
        self.move_ref("HEAD", Some(&head), commit)
    }

    /// Fails if one of these paths leads out of the working tree.
    pub(super) fn require_inside(&self, edits: &Edits) -> Result<()> {
        match edits.keys().find(|path| !files::is_inside(&self.root, &self.root.join(path))) {
            Some(path) => {
                Err(Error::new(Code::Io, format!("{path} lies outside the project, through a link. Remove the link.")))
            }
            None => Ok(()),
        }
    }
}

fn move_file(from: &Path, to: &Path) -> Result<()> {
    let folder = to.parent().map_or(Ok(()), std::fs::create_dir_all);
    folder.and_then(|()| std::fs::rename(from, to)).map_err(Error::io("write", to))
}

/// Removes a file and, as git does, any folders that this leaves empty.
fn remove_with_empty_folders(path: &Path, root: &Path) -> Result<()> {
    if path.is_file() {
        std::fs::remove_file(path).map_err(Error::io("remove", path))?;
    }
    path.ancestors().skip(1).take_while(|folder| *folder != root).try_for_each(std::fs::remove_dir).ok();
    Ok(())
}

pub(super) fn is_on_same_device(folder: &Path, file: &Path) -> bool {
    #[cfg(unix)]
    {
        let disk = |path: &Path| path.metadata().ok().map(|metadata| std::os::unix::fs::MetadataExt::dev(&metadata));
        disk(folder) == file.parent().and_then(disk)
    }
    #[cfg(not(unix))]
    file.starts_with(folder)
}
