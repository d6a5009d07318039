//! Reads the line anchors of files in the working tree, and works out the edits that move an item to a new place.

use std::collections::HashMap;
use std::path::PathBuf;

use bugjury_core::finding::Anchors;
use bugjury_core::git::FileContents;
use bugjury_core::paths::is_safe_path;
use bugjury_core::{files, secret};

use super::front_matter::scalar;
use super::identity::place_alias;
use super::item::{self, Item};

/// The anchors of the working tree's files. Each file is read once.
pub(super) struct WorkingCode {
    root: PathBuf,
    anchors: HashMap<String, Anchors>,
}

impl WorkingCode {
    pub fn new(root: PathBuf) -> Self {
        Self { root, anchors: HashMap::new() }
    }

    /// Returns a file's anchors. There are none if the file is missing, is a `.env` file or is outside the project.
    pub fn anchors_of(&mut self, file: &str) -> &Anchors {
        self.anchors.entry(file.to_owned()).or_insert_with(|| {
            let path = self.root.join(file);
            let is_project_file = is_safe_path(file)
                && !secret::is_env_file(file)
                && path.is_file()
                && files::is_inside(&self.root, &path);
            let found = is_project_file.then(|| FileContents::read(&path).ok().flatten()).flatten();
            found.map(|file| Anchors::of(&secret::mask(&file.text()))).unwrap_or_default()
        })
    }
}

/// Returns the front matter values that move an item to a place, and record its old place as an alias. There are none
/// if it is there already.
pub(super) fn relocation_values(item: &Item, file: &str, line: Option<usize>) -> Vec<(&'static str, String)> {
    if item.file.as_deref() == Some(file) && item.line == line {
        return Vec::new();
    }
    let mut values = vec![("file", scalar(file))];
    values.extend(line.map(|line| ("line", line.to_string())));
    // A hunt's bug is known by its id, wherever it was.
    let is_captured = item.provenance.reference.as_ref().is_some_and(|name| name.starts_with("finding-hash:"));
    let former = item.file.as_deref().map(|file| place_alias(file, item.line));
    if let Some(former) = former.filter(|former| is_captured && !item.aliases.contains(former)) {
        values.push(("aliases", item::list(&[&item.aliases[..], &[former]].concat())));
    }
    values
}
