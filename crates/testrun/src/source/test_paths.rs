//! The conventions by which a path looks like a test, in any language.

use std::sync::LazyLock;

use bugjury_core::git::Tree;
use bugjury_core::paths::{ancestor_folders, file_name, join_path};
use bugjury_core::text::pattern;
use regex::Regex;

pub fn ends_in_tests(folder: &str) -> bool {
    let names = ["test", "tests", "spec", "t", "testdata", "__tests__", "__mocks__", "__snapshots__", "__fixtures__"];
    names.contains(&file_name(folder))
}

pub fn is_named_as_test(path: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(?:test[_-].*\.(?:py|[cm]?js|rb|sh)|.*[_.-](?:test|spec)\.\w+|tests?\.(?:py|rs|[cm]?[jt]s)|conftest\.py|.*Tests?\.(?:java|kt|cs|php)|.*\.(?:bats|snap))$",
        )
    });
    NAME.is_match(file_name(path))
}

/// A test, or a helper or data for tests, by its path.
pub fn is_test(path: &str) -> bool {
    is_named_as_test(path) || ancestor_folders(path).any(ends_in_tests)
}

/// For a path that `is_test`, the reason as a clause.
pub fn why_test(path: &str) -> String {
    match ancestor_folders(path).find(|folder| ends_in_tests(folder)) {
        Some(folder) => format!("it lies in {folder}/"),
        None => "it is named like one".to_owned(),
    }
}

/// Benchmarks, scripts and configuration may borrow a test's helper, and it stays one.
pub fn is_product(path: &str) -> bool {
    static ASIDE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)(?:^|/)(?:bench\w*|scripts?|tools|examples?|docs?|e2e)/|\.(?:config|setup|stories|bench)\.|(?:^|/)(?:setup\w*|noxfile|run_?tests)\.\w+$",
        )
    });
    !is_test(path) && !ASIDE.is_match(path)
}

/// Whether a file lies among the data that tests read, where it is no test whatever its name.
pub fn is_data(path: &str) -> bool {
    ancestor_folders(path).any(|folder| ["testdata", "fixtures", "__fixtures__", "vendor"].contains(&file_name(folder)))
}

/// The nearest folder above a file that has one of these files in it.
pub fn nearest_folder_with<'a>(tree: &Tree, file: &'a str, marks: &[&str]) -> Option<&'a str> {
    ancestor_folders(file).find(|folder| marks.iter().any(|mark| tree.has(&join_path(folder, mark))))
}
