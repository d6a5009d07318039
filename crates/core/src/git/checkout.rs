//! Makes a folder hold exactly one tree, and touches only the files that differ, so that builds stay warm.
//!
//! Code that ran in the folder may have changed anything. So a file is trusted only if its change time is still the one
//! that we recorded, and no link in the folder is ever followed.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::fmt::{self, Write};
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

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct WrittenFile {
    content: String,
    stamp: String,
}

pub(super) enum FileSource<'a> {
    Edit(&'a FileContents),
    /// A committed file, from the tree at this index in `Checkout::trees`.
    Commit(usize, Cow<'a, TreeEntry>),
}

impl CheckoutManifest {
    pub(super) fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Whether the file at this path was last written from `source`.
    pub(super) fn has(&self, path: &str, source: &FileSource) -> bool {
        self.0.get(path).is_some_and(|written| written.content == WrittenFile::default().describe(source, None).content)
    }
}

impl WrittenFile {
    /// Makes this the record of a file from `source` that has this metadata. It reuses its strings, since every file of
    /// a checkout is described before and after each run.
    fn describe(&mut self, source: &FileSource, metadata: Option<Metadata>) -> &Self {
        self.content.clear();
        self.stamp.clear();
        match source {
            FileSource::Edit(file) => self.content.write_str(&file.fingerprint()),
            FileSource::Commit(_, entry) => write!(self.content, "{}{:?}", entry.blob, entry.kind),
        }
        .and_then(|()| metadata.map_or(Ok(()), |found| write_stamp(&mut self.stamp, &found)))
        .expect("a string takes any text");
        self
    }
}

/// The files that a folder should hold, for writing them or for comparing the folder with them.
pub struct Checkout<'a> {
    pub(super) folder: &'a Path,
    /// The top-level tree and then its submodules, each with its path relative to `folder`.
    trees: Vec<(PathBuf, Tree)>,
    /// Paths are kept as plain strings, which compare many times as fast.
    pub(super) files: BTreeMap<Cow<'a, OsStr>, FileSource<'a>>,
    pub(super) folders: HashSet<OsString>,
}

/// How a folder differs from its tree.
#[derive(Default)]
pub(super) struct Difference<'a> {
    /// The topmost paths that the tree does not have.
    pub strays: Vec<PathBuf>,
    /// The files that are unchanged since we wrote them, and are still up to date.
    pub intact: HashSet<&'a OsStr>,
    /// The stamp of each of the tree's folders, from before it was listed.
    pub folder_stamps: Vec<(PathBuf, String)>,
}

impl<'a> Checkout<'a> {
    pub fn of(tree: &'a Tree, folder: &'a Path) -> Result<Self> {
        let mut trees = vec![(PathBuf::new(), tree.clone())];
        let mut files = BTreeMap::from_iter(
            tree.entries
                .values()
                .filter(|entry| entry.kind != EntryKind::Submodule)
                .map(|entry| (entry.os_path.as_os_str().into(), FileSource::Commit(0, Cow::Borrowed(entry)))),
        );
        add_submodules(0, &mut trees, &mut files)?;
        for (path, edit) in &tree.edits {
            match edit {
                Some(file) => files.insert(OsStr::new(path).into(), FileSource::Edit(file)),
                None => files.remove(OsStr::new(path)),
            };
        }
        let mut parents: Vec<_> = files.keys().filter_map(|path| Path::new(path).parent()).collect();
        parents.dedup_by_key(|parent| parent.as_os_str());
        let folders = parents.into_iter().flat_map(Path::ancestors).map(OsString::from).collect();
        Ok(Self { folder, trees, files, folders })
    }

    /// Brings the folder in line with the tree, and returns the paths that it wrote or removed. A path that is not in
    /// the tree is removed, unless `is_kept` accepts it, we did not write it and it is not in the way.
    pub fn write(&self, manifest: &mut CheckoutManifest, is_kept: impl Fn(&str) -> bool) -> Result<Vec<String>> {
        std::fs::create_dir_all(self.folder).map_err(Error::io("create", self.folder))?;
        self.resolve(self.compare(manifest)?, manifest, is_kept)
    }

    pub(super) fn resolve(
        &self,
        Difference { strays, intact, .. }: Difference,
        manifest: &mut CheckoutManifest,
        is_kept: impl Fn(&str) -> bool,
    ) -> Result<Vec<String>> {
        let mut changed = Vec::new();
        for stray in strays {
            let is_in_the_way = self.folders.contains(stray.as_os_str()) || self.files.contains_key(stray.as_os_str());
            if is_in_the_way || manifest.0.contains_key(&path_name(&stray)) || !is_kept(&path_name(&stray)) {
                files::remove(&self.folder.join(&stray))?;
                changed.push(path_name(&stray));
            }
        }
        let stale: Vec<_> = self.files.iter().filter(|(path, _)| !intact.contains::<OsStr>(path)).collect();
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
            let mut written = WrittenFile::default();
            written.describe(source, self.folder.join(path).symlink_metadata().ok());
            manifest.0.insert(path_name(path), written);
            changed.push(path_name(path));
        }
        Ok(changed)
    }

    /// Returns the topmost paths in the folder that the tree does not have.
    pub fn strays(&self, manifest: &CheckoutManifest) -> Result<Vec<String>> {
        Ok(self.compare(manifest)?.strays.iter().map(path_name).collect())
    }

    pub(super) fn files_other_than(&self, intact: &HashSet<&OsStr>) -> impl Iterator<Item = String> {
        self.files.keys().filter(|path| !intact.contains::<OsStr>(path)).map(path_name)
    }

    /// Returns the edits made to the folder since it was written. New files are left out if git ignores them or
    /// `is_excluded` accepts them.
    pub fn collect_edits(&self, manifest: &CheckoutManifest, is_excluded: impl Fn(&str) -> bool) -> Result<Edits> {
        let Difference { mut strays, intact, .. } = self.compare(manifest)?;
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

    pub(super) fn compare(&self, manifest: &CheckoutManifest) -> Result<Difference<'_>> {
        let mut difference = Difference::default();
        let mut current = WrittenFile::default();
        let mut queue = vec![PathBuf::new()];
        while let Some(folder) = queue.pop() {
            let listed = self.folder.join(&folder);
            files::unlock(&listed);
            let stamp = listed.symlink_metadata().map(|found| stamp_of(&found));
            difference.folder_stamps.push((folder.clone(), stamp.unwrap_or_default()));
            for found in files::unsorted_entries(&listed)? {
                let path = folder.join(found.file_name());
                // An entry's own metadata follows no link, and spares the system the walk from the root.
                let metadata = found.metadata().ok();
                let is_folder = metadata.as_ref().is_some_and(Metadata::is_dir);
                match self.files.get_key_value(path.as_os_str()).filter(|_| !is_folder) {
                    None if is_folder && self.folders.contains(path.as_os_str()) => queue.push(path),
                    None => difference.strays.push(path),
                    Some((known, source)) => {
                        if manifest.0.get(&path_name(&path)) == Some(current.describe(source, metadata)) {
                            difference.intact.insert(known);
                        }
                    }
                }
            }
        }
        difference.strays.sort_unstable();
        Ok(difference)
    }
}

/// Adds the submodules of the tree at `position`, and theirs. One that the user has not checked out is skipped.
fn add_submodules(
    position: usize,
    trees: &mut Vec<(PathBuf, Tree)>,
    files: &mut BTreeMap<Cow<OsStr>, FileSource>,
) -> Result<()> {
    let (prefix, tree) = trees[position].clone();
    for module in tree.entries.values().filter(|entry| entry.kind == EntryKind::Submodule) {
        let checked_out = tree.repo.root.join(&module.os_path);
        if checked_out.join(".git").exists() {
            let inner = Tree::open(&Repo::discover(&checked_out)?, &module.blob)?;
            let folder = prefix.join(&module.os_path);
            for entry in inner.entries.values().filter(|entry| entry.kind != EntryKind::Submodule) {
                let path = folder.join(&entry.os_path).into_os_string();
                files.insert(path.into(), FileSource::Commit(trees.len(), Cow::Owned(entry.clone())));
            }
            trees.push((folder, inner));
            add_submodules(trees.len() - 1, trees, files)?;
        }
    }
    Ok(())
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

pub(super) fn path_name(path: impl AsRef<OsStr>) -> String {
    command::path_name(path.as_ref().as_encoded_bytes())
}

pub(super) fn stamp_of(found: &Metadata) -> String {
    let mut stamp = String::new();
    write_stamp(&mut stamp, found).expect("a string takes any text");
    stamp
}

/// Writes a text of the file's metadata, which changes whenever the file does.
fn write_stamp(stamp: &mut String, found: &Metadata) -> fmt::Result {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        write!(stamp, "{}.{} {} {}", found.ctime(), found.ctime_nsec(), found.len(), found.ino())
    }
    #[cfg(not(unix))]
    write!(stamp, "{:?} {}", found.modified().ok(), found.len())
}
