//! Finds the folders outside a project that its manifests name as dependencies, such as `../shared-library`.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::{FileContents, Repo, Tree};
use bugjury_core::paths::parent_folder;
use bugjury_core::text::pattern;
use regex::Regex;

use crate::toolchain::Toolchains;

const MAX_DEPENDENCIES: usize = 64;

/// A dependency outside the project. Tests may read only the files in it that git tracks.
pub struct PathDependency {
    pub folder: PathBuf,
    /// The topmost paths in it that git does not track.
    pub untracked: Vec<PathBuf>,
}

/// Finds the path dependencies that the manifests of `trusted` name, and then theirs in turn.
pub(super) fn find(toolchains: Toolchains, trusted: &Tree, home: &Path) -> Result<Vec<PathDependency>> {
    let root = &trusted.repo.root;
    let should_read =
        |path: &str| toolchains.is_manifest(path) && !path.contains("lock") && !path.contains("node_modules/");
    let manifests = trusted.texts(should_read)?;
    let mut queue: Vec<_> =
        manifests.iter().flat_map(|(path, text)| paths_named_in(&root.join(parent_folder(path)), text)).collect();
    let mut found = BTreeMap::new();
    while let Some(named) = queue.pop().filter(|_| found.len() < MAX_DEPENDENCIES) {
        let Ok(real) = named.canonicalize() else { continue };
        let is_known = named.ancestors().any(|above| found.contains_key(above));
        if is_known || real.starts_with(root) {
            continue;
        }
        let Ok(repo) = Repo::discover(&real) else { continue };
        let (folder, real) = with_its_workspace(named, real, &repo);
        if root.starts_with(&real) || home.starts_with(&real) {
            continue;
        }
        let tracked = repo.tracked_in(&real)?;
        for manifest in tracked.iter().filter(|path| should_read(path)) {
            let text =
                FileContents::read(&real.join(manifest)).ok().flatten().map(|file| file.text()).unwrap_or_default();
            queue.extend(paths_named_in(&folder.join(parent_folder(manifest)), &text));
        }
        if !tracked.is_empty() {
            found.retain(|inner: &PathBuf, _| !inner.starts_with(&folder));
            found.insert(folder, repo.untracked_in(&real)?);
        }
    }
    Ok(found.into_iter().map(|(folder, untracked)| PathDependency { folder, untracked }).collect())
}

/// Moves both the path as written and the canonical path up to the enclosing Cargo workspace, if there is one. A member
/// cannot be built without the workspace's own manifest.
fn with_its_workspace(named: PathBuf, real: PathBuf, repo: &Repo) -> (PathBuf, PathBuf) {
    let has = |folder: &Path, part: &str| {
        std::fs::read_to_string(folder.join("Cargo.toml")).is_ok_and(|it| it.contains(part))
    };
    let above = named.ancestors().zip(real.ancestors()).take_while(|(_, real)| real.starts_with(&repo.root));
    let workspace = above.filter(|_| has(&real, "workspace")).find(|(_, real)| has(real, "[workspace"));
    workspace.map_or_else(|| (named.clone(), real.clone()), |(named, real)| (named.to_owned(), real.to_owned()))
}

/// Returns the folders that a manifest in `folder` names by a path that leads upward, or by an absolute one.
fn paths_named_in(folder: &Path, manifest: &str) -> Vec<PathBuf> {
    // In order: Cargo, Poetry, uv, Bundler and Composer; npm and pip; Go's `replace`; `go.work` and requirements files.
    static NAMED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?mx) (?: \bpath \s* [=:] | "url" \s* : ) \s* ["'] ((?:\./)?\.\./[^"'\n]*|/[^"'\n]*) ["']
              | \b(?:file|link|portal): (?://)? (\.\./[^"'\n\#]*|/[^"'\n\#]*)
              | => \s* "? (\.\./[^\s"]*|/[^\s"]*)
              | ^ \s* (?: use \s+ | -e \s+ | --editable [\s=]+ )? (\.\./[^\s\[]*|/[^\s\[/][^\s\[]*)"#,
        )
    });
    let paths = NAMED.captures_iter(manifest).filter_map(|found| found.iter().skip(1).flatten().next());
    paths.map(|path| without_dots(&folder.join(path.as_str().trim()))).collect()
}

/// Resolves `..` in a path as package managers do: by its text alone, without following links.
fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => {
                plain.pop();
            }
            part => plain.push(part),
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_ecosystem_names_its_paths() {
        for (manifest, expected) in [
            ("money = { path = \"../money\" }\n[lib]\npath = 'src/lib.rs'", "/work/money"),
            ("money.path = '/libs/my money'", "/libs/my money"),
            (r#"{"dependencies": {"money": "file:../libs/money"}}"#, "/work/libs/money"),
            (r#"dependencies = ["money @ file:///libs/money"]"#, "/libs/money"),
            ("// a note\nreplace example.com/money => ../money\n", "/work/money"),
            ("use (\n\t.\n\t../money\n)\n", "/work/money"),
            ("pytest\r\n-e ../money[test]\r\n", "/work/money"),
        ] {
            assert_eq!(paths_named_in(Path::new("/work/shop"), manifest), [Path::new(expected)], "{manifest}");
        }
    }
}
