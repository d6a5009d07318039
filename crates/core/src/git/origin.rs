//! Classifies files by their paths and attributes: lock files, vendored or generated code, source, prose and tests.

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
/// Folders that may hold vendored code. The names also occur in a project's own packages, such as `com.acme.vendor`.
const VENDOR_FOLDERS: [&str; 2] = ["vendor", "third_party"];
/// A package manager puts its `vendor` folder beside one of these files.
const MANIFESTS: [&str; 6] = ["go.mod", "composer.json", "Gemfile", "Cargo.toml", "package.json", "CMakeLists.txt"];
const GENERATED_SUFFIXES: [&str; 8] =
    [".min.js", ".min.css", ".js.map", ".css.map", ".pb.go", "_pb2.py", "_pb2_grpc.py", ".pb.cc"];

/// Why a file is not the project's own handwritten code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileOrigin {
    Lock,
    Vendored,
    Generated,
}

/// Returns whether a path is one of bugjury's own files, such as the backlog and proposals, which are never in scope.
/// The config file does not count: it is read like any other file.
pub fn is_ours(path: &str) -> bool {
    path.starts_with(".bugjury/") && path != config::PROJECT_FILE
}

/// Classifies a file by its path, or returns `None` for an ordinary file. `has` says whether a path is in the tree.
pub fn by_name(path: &str, has: impl Fn(&str) -> bool) -> Option<FileOrigin> {
    let name = file_name(path);
    let is_vendored = |folder: &str| {
        let parent = parent_folder(folder);
        let is_where_packages_go = || {
            ["", "static", "public", "assets"].contains(&file_name(parent))
                || MANIFESTS.iter().any(|manifest| has(&join_path(parent, manifest)))
        };
        PACKAGE_FOLDERS.contains(&file_name(folder))
            || (VENDOR_FOLDERS.contains(&file_name(folder)) && is_where_packages_go())
    };
    if LOCK_FILES.contains(&name) || name.ends_with(".lock") || name.ends_with(".lockfile") {
        Some(FileOrigin::Lock)
    } else if ancestor_folders(path).any(is_vendored) {
        Some(FileOrigin::Vendored)
    } else {
        GENERATED_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)).then_some(FileOrigin::Generated)
    }
}

/// Whether a comment at the top says that a tool wrote the file.
pub fn has_generated_header(text: &str) -> bool {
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

/// Whether a file's name suggests that it is documentation.
pub fn is_prose(path: &str) -> bool {
    let name = file_name(path).to_lowercase();
    let (stem, extension) = name.rsplit_once('.').unwrap_or((&name, ""));
    let stems = ["readme", "license", "licence", "notice", "changes", "changelog", "news", "history", "authors"];
    ["md", "mdx", "rst", "adoc", "pod"].contains(&extension)
        || (["", "txt"].contains(&extension) && (stems.contains(&stem) || path.starts_with("doc")))
}

/// Guesses whether a file is a test, test data, an example or a benchmark. The guess is only good enough for ranking.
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
        || ["_test", "_tests", ".test", ".spec", "_spec"].iter().any(|suffix| stem.ends_with(suffix))
}

/// What `.gitattributes` files say of some paths: whether each is generated, and whether it is vendored.
#[derive(Default)]
pub struct Attributes {
    generated: HashMap<String, bool>,
    vendored: HashMap<String, bool>,
}

impl Attributes {
    /// Returns a file's origin. The attributes override `by_name`, the guess from its path, in both directions.
    pub fn origin(&self, path: &str, by_name: Option<FileOrigin>) -> Option<FileOrigin> {
        let stated = [(&self.vendored, FileOrigin::Vendored), (&self.generated, FileOrigin::Generated)];
        let stated = stated.into_iter().find(|(paths, _)| paths.get(path) == Some(&true)).map(|(_, origin)| origin);
        by_name.or(stated).filter(|origin| !self.denies(path, *origin))
    }

    /// Returns whether the attributes explicitly rule out this origin, as `-linguist-vendored` does.
    pub fn denies(&self, path: &str, origin: FileOrigin) -> bool {
        let values = if origin == FileOrigin::Vendored { &self.vendored } else { &self.generated };
        values.get(path) == Some(&false)
    }
}

impl Repo {
    /// Reads the attributes of `entries` at `commit`. `snapshot` must be the snapshot of that commit.
    pub fn attributes(&self, commit: &str, snapshot: &Snapshot, entries: &[&TreeEntry]) -> Result<Attributes> {
        let rules = snapshot.entries().map(|entry| entry.path.as_str()).filter(|path| path.ends_with(".gitattributes"));
        let rules = snapshot.texts(rules)?;
        let values_of = |attribute| match rules.values().any(|text| text.contains(attribute)) {
            true => self.attribute_values(commit, attribute, entries),
            false => Ok(HashMap::new()),
        };
        Ok(Attributes { generated: values_of("linguist-generated")?, vendored: values_of("linguist-vendored")? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_comment_at_the_top_marks_a_file_as_generated() {
        assert!(has_generated_header("// Code generated by mockgen. DO NOT EDIT.\npackage a"));
        assert!(!has_generated_header("HEADER = '# @generated'"));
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
