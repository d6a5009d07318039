//! Whether a file is a test or source. Its path decides, unless the source itself imports it.

use std::sync::LazyLock;

use regex::Regex;

use super::rust::RustOutline;
use super::{TestLanguage, reach};
use crate::error::Result;
use crate::git::Tree;
use crate::paths::{ancestor_folders, file_name, parent_folder};
use crate::text::pattern;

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

/// As `is_test`, but a module that only has a test's name, and that the source imports, is source.
pub fn is_test_in(tree: &Tree, path: &str) -> Result<bool> {
    if !is_named_as_test(path) || ancestor_folders(path).any(ends_in_tests) || file_name(path) == "conftest.py" {
        return Ok(is_test(path));
    }
    Ok(match TestLanguage::of(path) {
        Some(TestLanguage::Rust) => !is_built_outside_tests(tree, path)?,
        Some(TestLanguage::Go) => path.ends_with("_test.go"),
        Some(TestLanguage::Python | TestLanguage::JavaScript) => {
            !reach::importers(tree, path)?.iter().any(|it| is_product(it))
        }
        None => true,
    })
}

/// Benchmarks, scripts and configuration may borrow a test's helper, and it stays one.
fn is_product(path: &str) -> bool {
    static ASIDE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)(?:^|/)(?:bench\w*|scripts?|tools|examples?|docs?|e2e)/|\.(?:config|setup|stories|bench)\.|(?:^|/)(?:setup\w*|noxfile|run_?tests)\.\w+$",
        )
    });
    !is_test(path) && !ASIDE.is_match(path)
}

fn is_built_outside_tests(tree: &Tree, path: &str) -> Result<bool> {
    let folder = parent_folder(path);
    let name = file_name(path).trim_end_matches(".rs");
    let own = tree.text(path)?.unwrap_or_default();
    if own.contains("#![cfg(test)]") || RustOutline::of(&own).has_bare_tests() {
        return Ok(false);
    }
    let declared = pattern(&format!(r"(?m)^[ \t]*(?:pub\S*\s+)?mod\s+{}\s*;", regex::escape(name)));
    let is_parent =
        |other: &str| other.strip_suffix(".rs").is_some_and(|it| it == folder || parent_folder(it) == folder);
    let parents = tree.texts(|other| is_parent(other) && !is_test(other))?;
    Ok(parents
        .values()
        .any(|text| declared.find(text).is_some_and(|at| !RustOutline::of(text).is_test_code(at.end() - 1))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_known_by_their_paths() {
        for path in [
            "tests/data/a.json",
            "pkg/test_a.py",
            "a_test.go",
            "src/a.spec.tsx",
            "src/a/tests.rs",
            "src/test/java/A.java",
        ] {
            assert!(is_test(path), "{path}");
        }
        for path in ["src/contest.py", "src/click/testing.py", "latest/a.rs", "src/attest.js", "testify.go"] {
            assert!(!is_test(path), "{path}");
        }
    }

    #[test]
    fn a_module_that_the_source_imports_is_source_whatever_its_name() {
        let source = ["src/pkg/test_utils.py", "web/api-spec.js", "src/target_spec.rs", "type_spec.go"];
        let tests = ["src/pkg/test_helpers.py", "conftest.py", "tests/helper.py", "web/test-kit.js", "src/a_test.rs"];
        let files = [
            ("src/pkg/__init__.py", ""),
            ("src/pkg/cart.py", "from .test_utils import add\nimport tests.helper"),
            ("src/pkg/test_cart.py", "from . import test_helpers"),
            ("benchmarks/speed.py", "import pkg.test_helpers"),
            ("web/index.js", "import './api-spec.js'"),
            ("web/vitest.setup.js", "import './test-kit.js'"),
            ("src/lib.rs", "pub mod target_spec;\n#[cfg(test)]\nmod a_test;"),
        ];
        let empty: Vec<_> = source.iter().chain(&tests).map(|path| (*path, "")).collect();
        let tree = Tree::of(&[&files[..], &empty].concat());
        for (path, _) in empty {
            assert_eq!(is_test_in(&tree, path).unwrap(), tests.contains(&path), "{path}");
        }
    }
}
