//! A part of a tree, named by whole folders wherever it can be.

use serde::{Deserialize, Serialize};

use crate::paths::ancestor_folders;

/// A set of files and folders. Both lists are sorted, and a folder ends in a slash. The whole tree is `./`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Region {
    pub paths: Vec<String>,
    /// The files and folders inside `paths` that are excluded.
    pub except: Vec<String>,
}

impl Region {
    pub fn contains(&self, path: &str) -> bool {
        is_among(&self.paths, path) && !is_among(&self.except, path)
    }
}

fn is_among(list: &[String], path: &str) -> bool {
    let is_listed = |wanted: &str| list.binary_search_by(|listed| listed.as_str().cmp(wanted)).is_ok();
    is_listed(path)
        || ancestor_folders(path).any(|folder| is_listed(if folder.is_empty() { "./" } else { &path[..=folder.len()] }))
}
