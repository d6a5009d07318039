//! The conventions by which a path looks like a test, in any language.

use std::sync::LazyLock;

use bugjury_core::git::Tree;
use bugjury_core::paths::{ancestor_folders, file_name, join_path, parent_folder};
use bugjury_core::text::pattern;
use regex::Regex;

/// Whether a folder's own name is one that is used for tests or their data.
pub fn is_test_folder(folder: &str) -> bool {
    let names = "test tests Tests unittests spec t testdata __tests__ __mocks__ __snapshots__ __fixtures__";
    // Gradle keeps each further set of tests in a folder such as `src/integrationTest`.
    names.split(' ').any(|name| name == file_name(folder))
        || (folder.ends_with("Test") && file_name(parent_folder(folder)) == "src")
}

pub fn is_named_as_test(path: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(?:test[_-].*\.(?:py|[cm]?js|rb|sh|c|cc|cpp)|.*[_-](?:unit)?tests?\.(?:c|cc|cpp)|.*[_.-](?:test|spec)\.\w+|tests?\.(?:py|rs|[cm]?[jt]s)|conftest\.py|.*Tests?\.(?:java|kt|cs|php|cc|cpp)|.*\.(?:bats|snap))$",
        )
    });
    NAME.is_match(file_name(path))
}

/// Whether a path looks like a test, or like a helper or data for tests.
pub fn is_test(path: &str) -> bool {
    is_named_as_test(path) || ancestor_folders(path).any(is_test_folder)
}

/// Says why `is_test` holds for a path, as a clause that can follow "since".
pub fn why_test(path: &str) -> String {
    match ancestor_folders(path).find(|folder| is_test_folder(folder)) {
        Some(folder) => format!("it lies in {folder}/"),
        None => "it is named like one".to_owned(),
    }
}

/// Whether a file is the product's own code. Benchmarks, scripts and configuration are not, so a test's helper does not
/// become source when they import it.
pub fn is_product(path: &str) -> bool {
    static SUPPORT_FILE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)(?:^|/)(?:bench\w*|scripts?|tools|examples?|docs?|e2e)/|\.(?:config|setup|stories|bench)\.|(?:^|/)(?:setup\w*|noxfile|run_?tests)\.\w+$",
        )
    });
    !is_test(path) && !SUPPORT_FILE.is_match(path)
}

/// Whether a file is in a folder of test data or vendored code, where it is not a test whatever its name.
pub fn is_data(path: &str) -> bool {
    ancestor_folders(path).any(|folder| ["testdata", "fixtures", "__fixtures__", "vendor"].contains(&file_name(folder)))
}

/// Returns the nearest folder above `file` that contains one of the files named in `marks`.
pub fn nearest_folder_with<'a>(tree: &Tree, file: &'a str, marks: &[&str]) -> Option<&'a str> {
    ancestor_folders(file).find(|folder| marks.iter().any(|mark| tree.has(&join_path(folder, mark))))
}
