//! Moves the user's branch, index and files on to a commit, all or nothing.
//!
//! `git merge` writes files in place, so a full disk leaves one cut short. Here each is first written whole beside
//! the repository, and then only renamed. The branch moves last, and what was done before is undone if it cannot.

use std::path::{Path, PathBuf};

use super::edits::Edits;
use super::repo::Repo;
use super::tree::Tree;
use crate::error::{Code, Error, Result};
use crate::files;

/// Puts files back as they were, unless it is told that all went well.
#[derive(Default)]
struct Rollback {
    /// Each path that was changed, and the spare name of the file that it had.
    replaced: Vec<(PathBuf, Option<PathBuf>)>,
}

impl Rollback {
    /// Gives the file a second name, which takes no room on the disk.
    fn keep(&mut self, path: &Path, spares: &Path) -> Result<()> {
        let spare = path.is_file().then(|| spares.join(self.replaced.len().to_string()));
        if let Some(spare) = &spare {
            // Some file systems have no hard links.
            let kept = std::fs::hard_link(path, spare).or_else(|_| std::fs::copy(path, spare).map(drop));
            kept.map_err(Error::io("keep a copy of", path))?;
        }
        self.replaced.push((path.to_owned(), spare));
        Ok(())
    }

    fn restore(self, root: &Path) -> Result<()> {
        for (path, spare) in self.replaced.iter().rev() {
            match spare {
                Some(spare) => move_in(spare, path)?,
                None => remove_with_empty_folders(path, root)?,
            }
        }
        Ok(())
    }
}

impl Repo {
    /// `commit` is a child of HEAD, and `changes` are what it changes. What those paths hold now is replaced.
    pub fn fast_forward(&self, commit: &str, changes: &Edits) -> Result<()> {
        self.require_inside(changes)?;
        let index = self.index_file()?;
        let beside_index = index.with_file_name("bugjury-landing");
        // A file can be renamed only within one disk, and a linked worktree may be on another than git's folder.
        let staging = if is_on_one_disk(&self.root, &index) {
            beside_index.join("files")
        } else {
            self.root.join(".bugjury-landing")
        };
        let mut undo = Rollback::default();
        let landed = self.land(commit, changes, (&index, &beside_index), &staging, &mut undo);
        let result = match landed {
            Ok(()) => Ok(()),
            Err(error) => match undo.restore(&self.root) {
                Ok(()) => Err(error.with_advice("Nothing was landed, and your files are as they were.")),
                // The spare copies are then the only ones, and must stay.
                Err(stuck) => {
                    return Err(error
                        .with_advice(stuck)
                        .with_advice(format_args!("Your files are in {}.", staging.display()))
                        .after_changes());
                }
            },
        };
        files::remove(&staging).and(files::remove(&beside_index)).ok();
        result
    }

    fn land(
        &self,
        commit: &str,
        changes: &Edits,
        (index, beside_index): (&Path, &Path),
        staging: &Path,
        undo: &mut Rollback,
    ) -> Result<()> {
        let head = self.head()?;
        let new = staging.join("new");
        let spares = staging.join("old");
        [beside_index, &new, &spares].into_iter().try_for_each(files::clear)?;
        let written = changes.iter().filter(|(_, file)| file.is_some()).map(|(path, _)| path);
        Tree::open(self, commit)?
            .check_out(&new, written.clone().flat_map(|path| path.bytes().chain([0])).collect())?;
        for path in written.clone().map(|path| new.join(path)) {
            std::fs::File::open(&path).and_then(|file| file.sync_all()).map_err(Error::io("write", &path))?;
        }

        // A file may make way for a folder of its name, so removals come first.
        for path in changes.iter().filter(|(_, file)| file.is_none()).map(|(path, _)| self.root.join(path)) {
            undo.keep(&path, &spares)?;
            remove_with_empty_folders(&path, &self.root)?;
        }
        for path in written {
            undo.keep(&self.root.join(path), &spares)?;
            move_in(&new.join(path), &self.root.join(path))?;
        }
        undo.keep(index, beside_index)?;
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

fn move_in(from: &Path, to: &Path) -> Result<()> {
    let folder = to.parent().map_or(Ok(()), std::fs::create_dir_all);
    folder.and_then(|()| std::fs::rename(from, to)).map_err(Error::io("write", to))
}

/// As git does, it leaves no folder that the file alone was in.
fn remove_with_empty_folders(path: &Path, root: &Path) -> Result<()> {
    if path.is_file() {
        std::fs::remove_file(path).map_err(Error::io("remove", path))?;
    }
    path.ancestors().skip(1).take_while(|folder| *folder != root).try_for_each(std::fs::remove_dir).ok();
    Ok(())
}

pub(super) fn is_on_one_disk(folder: &Path, file: &Path) -> bool {
    #[cfg(unix)]
    {
        let disk = |path: &Path| path.metadata().ok().map(|found| std::os::unix::fs::MetadataExt::dev(&found));
        disk(folder) == file.parent().and_then(disk)
    }
    #[cfg(not(unix))]
    file.starts_with(folder)
}
