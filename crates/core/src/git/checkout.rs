//! Makes a folder hold exactly one tree, and touches only the files that differ, so that builds stay warm.
//!
//! Code that ran in the folder may have changed anything. So a file is trusted only if its change time is still the one
//! that we recorded, and no link in the folder is ever followed.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::command;
use super::edits::{Edits, FileContents};
use super::repo::Repo;
use super::snapshot::{EntryKind, TreeEntry};
use super::tree::Tree;
use crate::error::{Error, Result};
use crate::files;
use crate::paths::ancestor_folders;

/// A record of the files that we last wrote to a folder. It is stored where a test cannot write.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct CheckoutManifest(BTreeMap<String, WrittenFile>);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct WrittenFile {
    content: String,
    stamp: String,
}

enum FileSource<'a> {
    Edit(&'a FileContents),
    /// A committed file, from the tree at this index in `Checkout::trees`.
    Commit(usize, TreeEntry),
}

impl FileSource<'_> {
    fn content_id(&self) -> String {
        match self {
            Self::Edit(file) => file.fingerprint(),
            Self::Commit(_, entry) => format!("{}{:?}", entry.blob, entry.kind),
        }
    }
}

/// The files that a folder should hold, for writing them or for comparing the folder with them.
pub struct Checkout<'a> {
    folder: &'a Path,
    /// The top-level tree and then its submodules, each with its path relative to `folder`.
    trees: Vec<(PathBuf, Tree)>,
    /// Paths are kept as plain strings, which compare many times as fast.
    files: BTreeMap<OsString, FileSource<'a>>,
    folders: HashSet<OsString>,
}

/// How a folder differs from its tree.
#[derive(Default)]
struct Difference {
    /// The topmost paths that the tree does not have.
    strays: Vec<PathBuf>,
    /// The files that are unchanged since we wrote them, and are still up to date.
    intact: HashSet<OsString>,
}

impl<'a> Checkout<'a> {
    pub fn of(tree: &'a Tree, folder: &'a Path) -> Result<Self> {
        let mut checkout = Self { folder, trees: Vec::new(), files: BTreeMap::new(), folders: HashSet::new() };
        checkout.add(PathBuf::new(), tree.clone())?;
        for (path, edit) in &tree.edits {
            match edit {
                Some(file) => checkout.files.insert(path.into(), FileSource::Edit(file)),
                None => checkout.files.remove(OsStr::new(path)),
            };
        }
        let mut parents: Vec<_> = checkout.files.keys().filter_map(|path| Path::new(path).parent()).collect();
        parents.dedup_by_key(|parent| parent.as_os_str());
        checkout.folders = parents.into_iter().flat_map(Path::ancestors).map(OsString::from).collect();
        Ok(checkout)
    }

    /// Adds a tree's files, and those of its submodules. A submodule that the user has not checked out is skipped.
    fn add(&mut self, prefix: PathBuf, tree: Tree) -> Result<()> {
        let position = self.trees.len();
        self.trees.push((prefix.clone(), tree.clone()));
        for entry in tree.entries.values() {
            let path = prefix.join(&entry.os_path);
            let inner = || tree.repo.root.join(&entry.os_path);
            if entry.kind != EntryKind::Submodule {
                self.files.insert(path.into(), FileSource::Commit(position, entry.clone()));
            } else if inner().join(".git").exists() {
                self.add(path, Tree::open(&Repo::discover(&inner())?, &entry.blob)?)?;
            }
        }
        Ok(())
    }

    /// Brings the folder in line with the tree, and returns the paths that it wrote or removed. A path that is not in
    /// the tree is removed, unless `is_kept` accepts it, we did not write it and it is not in the way.
    pub fn write(&self, manifest: &mut CheckoutManifest, is_kept: impl Fn(&str) -> bool) -> Result<Vec<String>> {
        std::fs::create_dir_all(self.folder).map_err(Error::io("create", self.folder))?;
        let Difference { strays, intact } = self.compare(manifest)?;
        let mut changed = Vec::new();
        for stray in strays {
            let is_in_the_way = self.folders.contains(stray.as_os_str()) || self.files.contains_key(stray.as_os_str());
            if is_in_the_way || manifest.0.contains_key(&path_name(&stray)) || !is_kept(&path_name(&stray)) {
                files::remove(&self.folder.join(&stray))?;
                changed.push(path_name(&stray));
            }
        }
        let stale: Vec<_> = self.files.iter().filter(|(path, _)| !intact.contains(*path)).collect();
        let mut from_git = vec![Vec::new(); self.trees.len()];
        for (path, source) in &stale {
            let target = self.folder.join(path);
            files::remove(&target)?;
            if let FileSource::Commit(tree, entry) = source {
                from_git[*tree].extend([entry.os_path.as_os_str().as_encoded_bytes(), b"\0"].concat());
            }
        }
        // Edits are written before git creates any links. A case-insensitive file system could otherwise take a link
        // for one of their folders.
        for (path, source) in &stale {
            let target = self.folder.join(path);
            match source {
                FileSource::Edit(_) if !files::is_inside(self.folder, &target) => {
                    Err(std::io::ErrorKind::InvalidInput.into())
                }
                FileSource::Edit(file) => file.create(&target),
                FileSource::Commit(..) => Ok(()),
            }
            .map_err(Error::io("write", &target))?;
        }
        for ((prefix, tree), paths) in self.trees.iter().zip(from_git).filter(|(_, paths)| !paths.is_empty()) {
            tree.check_out(&self.folder.join(prefix), paths)?;
        }
        manifest.0.retain(|path, _| intact.contains(OsStr::new(path)));
        for (path, source) in stale {
            let written = WrittenFile {
                content: source.content_id(),
                stamp: metadata_stamp(self.folder.join(path).symlink_metadata().ok()),
            };
            manifest.0.insert(path_name(path), written);
            changed.push(path_name(path));
        }
        Ok(changed)
    }

    /// Returns the topmost paths in the folder that the tree does not have.
    pub fn strays(&self, manifest: &CheckoutManifest) -> Result<Vec<String>> {
        Ok(self.compare(manifest)?.strays.iter().map(path_name).collect())
    }

    /// Returns the files that were written to, replaced or removed since `write`, even if they were put back.
    pub fn touched_files(&self, manifest: &CheckoutManifest) -> Result<Vec<String>> {
        Ok(self.files_other_than(&self.compare(manifest)?.intact).collect())
    }

    fn files_other_than(&self, intact: &HashSet<OsString>) -> impl Iterator<Item = String> {
        self.files.keys().filter(|path| !intact.contains(*path)).map(path_name)
    }

    /// Returns the edits made to the folder since it was written. New files are left out if git ignores them or
    /// `is_excluded` accepts them.
    pub fn collect_edits(&self, manifest: &CheckoutManifest, is_excluded: impl Fn(&str) -> bool) -> Result<Edits> {
        let Difference { mut strays, intact } = self.compare(manifest)?;
        let tree = &self.trees[0].1;
        let mut added = BTreeSet::new();
        while let Some(stray) = strays.pop() {
            match self.folder.join(&stray) {
                _ if is_excluded(&path_name(&stray)) => {}
                path if path.is_dir() && !path.is_symlink() => {
                    let children = files::entries(&path)?;
                    strays.extend(children.iter().filter_map(|entry| Some(stray.join(entry.file_name()?))));
                }
                _ => {
                    added.insert(path_name(&stray));
                }
            }
        }
        let ignored = tree.repo.ignored_among(&added)?;
        let touched = self.files_other_than(&intact);
        let mut edits = Edits::new();
        for path in touched.chain(added.difference(&ignored).cloned()) {
            let is_reachable = ancestor_folders(&path).all(|folder| !self.folder.join(folder).is_symlink());
            let file = if is_reachable { FileContents::read(&self.folder.join(&path))? } else { None };
            if file != tree.file(&path)? {
                edits.insert(path, file);
            }
        }
        Ok(edits)
    }

    fn compare(&self, manifest: &CheckoutManifest) -> Result<Difference> {
        let mut difference = Difference::default();
        let mut queue = vec![PathBuf::new()];
        while let Some(folder) = queue.pop() {
            files::unlock(&self.folder.join(&folder));
            for found in files::entries(&self.folder.join(&folder))? {
                let path = folder.join(found.file_name().unwrap_or_default());
                let metadata = found.symlink_metadata().ok();
                let is_folder = metadata.as_ref().is_some_and(Metadata::is_dir);
                match self.files.get(path.as_os_str()).filter(|_| !is_folder) {
                    None if is_folder && self.folders.contains(path.as_os_str()) => queue.push(path),
                    None => difference.strays.push(path),
                    Some(source) => {
                        let current = WrittenFile { content: source.content_id(), stamp: metadata_stamp(metadata) };
                        if manifest.0.get(&path_name(&path)) == Some(&current) {
                            difference.intact.insert(path.into());
                        }
                    }
                }
            }
        }
        Ok(difference)
    }
}

impl Tree {
    /// Writes the NUL-separated `paths` to `folder`. It uses git, so that line endings and large-file filters are
    /// applied as in the user's own checkout.
    pub(super) fn check_out(&self, folder: &Path, paths: Vec<u8>) -> Result<()> {
        let scratch = files::scratch()?;
        let git =
            |args: &[&str]| self.repo.git(args.iter().copied()).env("GIT_INDEX_FILE", scratch.path().join("index"));
        git(&["read-tree", "--no-sparse-checkout", &self.commit]).run()?;
        let check_out = git(&["checkout-index", "--force", "-z", "--stdin", "--prefix"]);
        check_out.arg(folder.join("")).input(paths).run().map(drop)
    }
}

fn path_name(path: impl AsRef<OsStr>) -> String {
    command::path_name(path.as_ref().as_encoded_bytes())
}

/// Returns a string of the file's metadata, which changes whenever the file does.
fn metadata_stamp(metadata: Option<Metadata>) -> String {
    let Some(found) = metadata else { return String::new() };
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        format!("{}.{} {} {}", found.ctime(), found.ctime_nsec(), found.len(), found.ino())
    }
    #[cfg(not(unix))]
    format!("{:?} {}", found.modified().ok(), found.len())
}
