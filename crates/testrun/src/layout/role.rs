//! Decides whether a file is a test or source. Its path decides, unless the source itself imports it.

use bugjury_core::error::Result;
use bugjury_core::git::Tree;
use bugjury_core::paths::ancestor_folders;

use crate::ecosystem::{InlineTests, ecosystem_of};
use crate::source::{is_named_as_test, is_test, is_test_folder};

/// Like `is_test`, except that a module counts as source if it is merely named like a test and the source imports it.
pub fn is_test_in(tree: &Tree, path: &str) -> Result<bool> {
    if !is_named_as_test(path) || ancestor_folders(path).any(is_test_folder) {
        return Ok(is_test(path));
    }
    ecosystem_of(path).map_or(Ok(true), |ecosystem| ecosystem.is_really_a_test(tree, path))
}

/// Whether a file is in a language whose tests can sit among its source.
pub fn has_inline_tests(path: &str) -> bool {
    ecosystem_of(path).is_some_and(|ecosystem| ecosystem.inline_tests().is_some())
}

/// Returns the way to separate a source file's inline tests. Returns `None` for a test file, or if the language has no
/// such tests.
pub fn inline_tests(tree: &Tree, path: &str) -> Result<Option<&'static dyn InlineTests>> {
    match ecosystem_of(path).and_then(|ecosystem| ecosystem.inline_tests()) {
        Some(inline) if !is_test_in(tree, path)? => Ok(Some(inline)),
        _ => Ok(None),
    }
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
