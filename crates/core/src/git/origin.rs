//! Tells the files that a project's people write from those that a tool or somebody else did.

use std::collections::HashMap;
use std::sync::LazyLock;

use fnv::FnvHashSet;

use super::repo::Repo;
use super::snapshot::{Snapshot, TreeEntry};
use crate::config;
use crate::error::Result;
use crate::paths::{ancestor_folders, file_name, join_path, parent_folder};

const LOCK_FILES: [&str; 9] = [
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "packages.lock.json",
    "Package.resolved",
    "go.sum",
    "go.work.sum",
    "bun.lockb",
    ".terraform.lock.hcl",
];
const PACKAGE_FOLDERS: [&str; 2] = ["node_modules", "bower_components"];
/// These also name packages of a project's own code, such as `com.acme.vendor`.
const VENDOR_FOLDERS: [&str; 2] = ["vendor", "third_party"];
/// A package manager puts its `vendor` beside one of these.
const MANIFESTS: [&str; 6] = ["go.mod", "composer.json", "Gemfile", "Cargo.toml", "package.json", "CMakeLists.txt"];
const GENERATED_ENDINGS: [&str; 8] =
    [".min.js", ".min.css", ".js.map", ".css.map", ".pb.go", "_pb2.py", "_pb2_grpc.py", ".pb.cc"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileOrigin {
    Lock,
    Vendored,
    Generated,
}

/// Our own backlog and proposals are no part of any scope. The config is read like any other file.
pub fn is_ours(path: &str) -> bool {
    path.starts_with(".bugjury/") && path != config::PROJECT_FILE
}

/// `has` says whether the tree has a file.
pub fn by_name(path: &str, has: impl Fn(&str) -> bool) -> Option<FileOrigin> {
    let name = file_name(path);
    let is_vendored = |folder: &str| {
        let parent = parent_folder(folder);
        let is_where_packages_go = || {
            ["", "static", "public", "assets"].contains(&file_name(parent))
                || MANIFESTS.iter().any(|it| has(&join_path(parent, it)))
        };
        PACKAGE_FOLDERS.contains(&file_name(folder))
            || (VENDOR_FOLDERS.contains(&file_name(folder)) && is_where_packages_go())
    };
    if LOCK_FILES.contains(&name) || name.ends_with(".lock") || name.ends_with(".lockfile") {
        Some(FileOrigin::Lock)
    } else if ancestor_folders(path).any(is_vendored) {
        Some(FileOrigin::Vendored)
    } else {
        GENERATED_ENDINGS.iter().any(|ending| name.ends_with(ending)).then_some(FileOrigin::Generated)
    }
}

/// Whether a comment at the top says that a tool wrote the file.
pub fn says_generated(text: &str) -> bool {
    let comments =
        text.lines().take(8).map(str::trim_start).filter(|line| line.starts_with(['#', '/', '*', '-', '<', ';']));
    comments
        .map(str::to_lowercase)
        .any(|line| line.contains("@generated") || (line.contains("generated") && line.contains("do not edit")))
}

/// Whether a file's extension is that of a programming language.
pub fn is_source(path: &str) -> bool {
    const EXTENSIONS: &str = "asm bash c cc cjs clj cljs cpp cr cs cts cu cxx d dart el elm erl ex exs f90 fs go groovy h hh \
        hpp hrl hs java jl js jsx kt kts lisp lua m mjs ml mli mm mts nim php pl pm ps1 py pyi pyx r rb rs scala scm sh sol \
        sql svelte swift tcl ts tsx v vb vue zig zsh";
    let extension = file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension);
    EXTENSIONS.split(' ').any(|known| known.eq_ignore_ascii_case(extension))
}

/// Whether a file is for people to read, by its name.
pub fn is_prose(path: &str) -> bool {
    let name = file_name(path).to_lowercase();
    let (stem, extension) = name.rsplit_once('.').unwrap_or((&name, ""));
    let stems = ["readme", "license", "licence", "notice", "changes", "changelog", "news", "history", "authors"];
    ["md", "mdx", "rst", "adoc", "pod"].contains(&extension)
        || (["", "txt"].contains(&extension) && (stems.contains(&stem) || path.starts_with("doc")))
}

/// Tests, their data, examples and benchmarks. It is a guess, fit for ranking only.
pub fn is_for_tests(path: &str) -> bool {
    static FOLDERS: LazyLock<FnvHashSet<&str>> = LazyLock::new(|| {
        "test tests testing __tests__ spec specs testdata fixtures testFixtures e2e example examples \
        samples bench benches benchmark benchmarks jmh"
            .split_whitespace()
            .collect()
    });
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    // Below its source root, a Java folder is named for a package.
    let folders = folders.split("src/main/").next().unwrap_or_default();
    folders.split('/').any(|folder| FOLDERS.contains(folder))
        || matches!(stem, "test" | "tests" | "conftest")
        || stem.starts_with("test_")
        || ["_test", "_tests", ".test", ".spec", "_spec"].iter().any(|ending| stem.ends_with(ending))
}

/// What `.gitattributes` files say of some paths: whether each is generated, and whether it is vendored.
#[derive(Default)]
pub struct Attributes {
    generated: HashMap<String, bool>,
    vendored: HashMap<String, bool>,
}

impl Attributes {
    /// They count for more than what a path's name suggests, either way.
    pub fn origin(&self, path: &str, by_name: Option<FileOrigin>) -> Option<FileOrigin> {
        let stated = [(&self.vendored, FileOrigin::Vendored), (&self.generated, FileOrigin::Generated)];
        let stated = stated.into_iter().find(|(paths, _)| paths.get(path) == Some(&true)).map(|(_, origin)| origin);
        by_name.or(stated).filter(|origin| !self.denies(path, *origin))
    }

    /// As with `-linguist-vendored`.
    pub fn denies(&self, path: &str, origin: FileOrigin) -> bool {
        if origin == FileOrigin::Vendored { &self.vendored } else { &self.generated }.get(path) == Some(&false)
    }
}

impl Repo {
    /// Those of `commit`, whose snapshot this is.
    pub fn attributes(&self, commit: &str, snapshot: &Snapshot, entries: &[&TreeEntry]) -> Result<Attributes> {
        let rules = snapshot.entries().map(|entry| entry.path.as_str()).filter(|path| path.ends_with(".gitattributes"));
        let rules = snapshot.texts(rules)?;
        let marked = |attribute| match rules.values().any(|text| text.contains(attribute)) {
            true => self.marked(commit, attribute, entries),
            false => Ok(HashMap::new()),
        };
        Ok(Attributes { generated: marked("linguist-generated")?, vendored: marked("linguist-vendored")? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_comment_at_the_top_marks_a_file_as_generated() {
        assert!(says_generated("// Code generated by mockgen. DO NOT EDIT.\npackage a"));
        assert!(!says_generated("HEADER = '# @generated'"));
    }

    #[test]
    fn a_vendor_folder_is_somebody_elses_only_where_packages_go() {
        let origin = |path| by_name(path, |other| other == "api/go.mod");
        for path in
            ["vendor/a.go", "api/vendor/a/b.go", "web/static/vendor/a.js", "src/node_modules/a.js", "third_party/a.c"]
        {
            assert_eq!(origin(path), Some(FileOrigin::Vendored), "{path}");
        }
        for path in
            ["src/main/java/com/acme/vendor/Payout.java", "shop/vendor/models.py", "api/internal/third_party/a.go"]
        {
            assert_eq!(origin(path), None, "{path}");
        }
    }

    #[test]
    fn tests_are_told_by_their_paths() {
        assert!(["tests/a.rs", "a/b_test.go", "a.spec.ts", "m/src/test/java/A.java"].into_iter().all(is_for_tests));
        assert!(!["src/contest.py", "latest/a.py", "m/src/main/java/com/example/A.java"].into_iter().any(is_for_tests));
    }
}
