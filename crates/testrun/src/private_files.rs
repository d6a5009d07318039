//! Finds the files that may hold credentials, inside folders that tests may otherwise read.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use bugjury_core::paths::file_name;
use bugjury_core::secret;

use crate::toolchain::Toolchains;

/// How deep an installation is searched. Settings lie near its top, and deeper files are what its packages published.
const SEARCH_DEPTH: usize = 3;

/// Whether a file holds a package manager's settings, and so may hold its credentials.
pub fn is_registry_settings(toolchains: Toolchains, path: &Path) -> bool {
    toolchains.words(|toolchain| toolchain.registry_file_endings).any(|ending| path.ends_with(ending))
}

/// Lists what to hide in a folder that tests may read: registry settings, `.env` files, `.git`, and the files in which
/// environments keep variables. If `is_installed`, only the top few levels are searched.
pub fn private_paths_in(toolchains: Toolchains, folder: &Path, is_installed: bool) -> Vec<PathBuf> {
    // Installations have many thousands of files, so the name alone rules nearly all of them out.
    let settings_names: HashSet<_> =
        toolchains.words(|toolchain| toolchain.registry_file_endings).map(file_name).collect();
    let mut found = Vec::new();
    let mut queue = vec![(folder.to_owned(), if is_installed { SEARCH_DEPTH } else { usize::MAX })];
    while let Some((folder, depth)) = queue.pop() {
        // A version manager has a whole installation in each folder here.
        let holds_installations = ["versions", "envs", "installs"].iter().any(|holder| folder.ends_with(holder));
        for entry in std::fs::read_dir(&folder).into_iter().flatten().flatten() {
            let path = entry.path();
            let name = entry.file_name().to_string_lossy().into_owned();
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let keeps_variables = [".envrc", "postactivate", "preactivate"].contains(&name.as_str());
                let is_settings = settings_names.contains(&*name) && is_registry_settings(toolchains, &path);
                if (keeps_variables || secret::is_env_file(&name) || is_settings) && path.is_file() {
                    found.push(path);
                }
            } else if [".git", "conda-meta"].contains(&name.as_str()) || (name == "conda" && folder.ends_with("etc")) {
                found.push(path);
            } else if holds_installations {
                queue.push((path, depth.max(SEARCH_DEPTH)));
            } else if depth > 1 {
                queue.push((path, depth - 1));
            }
        }
    }
    found
}
