//! Builds the environment of a test. It starts empty, and gets these, each over the ones before:
//!
//! 1. The user's variables that a toolchain needs. `ecosystem/common_toolchain.rs` lists `PATH`, the locale, `CI`,
//!    `TZ` and the C compilers' variables, and the `toolchain.rs` of each ecosystem lists its own, such as
//!    `VIRTUAL_ENV` or `RUSTFLAGS`.
//! 2. The variables that the user names in `[sandbox] variables`.
//! 3. The literal values in `[bug] env`.
//! 4. `HOME`, `TMPDIR` and the build caches, which point into the scratch checkout, and fixed values such as
//!    `NO_COLOR`.
//!
//! A runner then adds what it needs itself, such as `NODE_OPTIONS`.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::checkout::{ScratchCheckout, SharedDeps};
use crate::toolchain::Toolchains;

pub type Variables = BTreeMap<OsString, OsString>;

/// Whether tests get the user's value of this variable by default.
pub fn is_inherited(toolchains: Toolchains, name: &str) -> bool {
    toolchains.has(|toolchain| toolchain.variables, name)
        || toolchains.has(|toolchain| toolchain.path_variables, name)
        || toolchains.has(|toolchain| toolchain.pinned_variables, name)
        || toolchains
            .pairs(|toolchain| toolchain.variable_families)
            .any(|(start, end)| name.starts_with(start) && name.ends_with(end))
}

/// The variables that make each toolchain keep its build cache in this folder.
pub fn caches(toolchains: Toolchains, folder: &Path) -> impl Iterator<Item = (OsString, OsString)> {
    toolchains.pairs(|toolchain| toolchain.build_caches).map(|(name, inner)| (name.into(), folder.join(inner).into()))
}

/// Returns the user's variables that a test gets. `passed_through` are the names in `[sandbox] variables`.
pub fn inherited(toolchains: Toolchains, passed_through: &[String]) -> Variables {
    let is_wanted = |name: &str| {
        is_inherited(toolchains, name) || passed_through.iter().any(|passed_through| passed_through == name)
    };
    std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_wanted)).collect()
}

/// Returns the paths that the user's build variables name, such as `JAVA_HOME` or `CFLAGS`.
pub fn located_paths(toolchains: Toolchains) -> Vec<PathBuf> {
    toolchains
        .words(|toolchain| toolchain.path_variables)
        .filter_map(std::env::var_os)
        .flat_map(|value| paths_in(&value))
        .collect()
}

/// The absolute paths in a list such as `PYTHONPATH`, or in flags such as `-I/opt/include -Wl,-rpath,/opt/lib`.
pub fn paths_in(value: &OsStr) -> Vec<PathBuf> {
    let text = value.to_string_lossy();
    let in_flags = text.split([' ', ',', '=']).map(|word| word.trim_start_matches("-I").trim_start_matches("-L"));
    let all = std::env::split_paths(value).chain(in_flags.map(PathBuf::from));
    all.filter(|path| path.is_absolute() && path.exists()).collect()
}

/// Returns the whole environment of a command. `configured` holds the values of `[bug] env`. A path into the user's
/// working tree is rewritten to point into the checkout.
pub fn of(
    inherited: &Variables,
    configured: &BTreeMap<String, String>,
    scratch: &ScratchCheckout,
    shared_deps: &SharedDeps,
) -> Variables {
    let toolchains = shared_deps.toolchains;
    let mut variables = inherited.clone();
    for (name, value) in configured {
        if value.is_empty() && toolchains.has(|toolchain| toolchain.pinned_variables, name) {
            variables.remove(OsStr::new(name));
        } else {
            variables.insert(name.into(), value.into());
        }
    }
    for value in variables.values_mut().filter(|value| value.as_encoded_bytes().contains(&b'/')) {
        let paths = std::env::split_paths(value).map(|path| shared_deps.translate(&path, &scratch.checkout()));
        if let Ok(translated) = std::env::join_paths(paths) {
            *value = translated;
        }
    }
    let folders = [
        ("HOME", scratch.home()),
        ("TMPDIR", scratch.temp()),
        ("GIT_CEILING_DIRECTORIES", scratch.checkout().with_file_name("")),
    ];
    variables.extend(folders.map(|(name, path)| (name.into(), path.into())));
    variables.extend(caches(toolchains, &scratch.build()));
    variables
        .extend(toolchains.pairs(|toolchain| toolchain.fixed_values).map(|(name, value)| (name.into(), value.into())));
    variables
}

pub fn add_node_option(variables: &mut Variables, option: &str) {
    variables.entry("NODE_OPTIONS".into()).or_default().push(format!(" {option}"));
}

/// Makes every Node process load this script first.
pub fn preload_in_node(variables: &mut Variables, script: &str) {
    add_node_option(variables, &format!("--require {}", serde_json::json!(script)));
}

/// Puts folders at the front of a list such as `PATH`.
pub fn prepend(variables: &mut Variables, name: &str, folders: impl IntoIterator<Item = PathBuf>) {
    let existing = variables.get(&OsString::from(name)).filter(|list| !list.is_empty());
    let all: Vec<_> = folders.into_iter().chain(existing.into_iter().flat_map(std::env::split_paths)).collect();
    variables.extend(std::env::join_paths(all).ok().map(|list| (name.into(), list)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_found_in_lists_and_in_flags() {
        let found = |value: &str| paths_in(value.as_ref());
        assert_eq!(found("/usr/bin:relative:/no/such"), [Path::new("/usr/bin")]);
        assert_eq!(found("-O2 -I/usr -Wl,-rpath,/usr/lib"), [Path::new("/usr"), Path::new("/usr/lib")]);
    }
}
