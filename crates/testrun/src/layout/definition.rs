//! Finds one test's own text in its file, and tells whether a change has weakened it.

use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::{Edits, Tree};
use bugjury_core::text::pattern;
use regex::Regex;

use crate::ecosystem::{ECOSYSTEMS, ecosystem_of};
use crate::result::TestId;
use crate::source::{is_weakened, locate_by_titles, test_text};

/// Lists the test names that a file spells out, for a runner that cannot list them.
pub fn declared_tests(source: &str) -> Vec<String> {
    static DECLARED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?m)^\s*(?:@?(?:test|tape|it)(?:\.\w+)?[\s(]+(?:'((?:[^'\\\n]|\\.)*)'|"((?:[^"\\\n]|\\.)*)"|`([^`$\n]*)`)|(?:def|func|function|sub|void) +((?i:test)\w*))"#,
        )
    });
    let names = DECLARED.captures_iter(source).filter_map(|found| found.iter().skip(1).flatten().next());
    let mut names: Vec<_> = names.map(|name| name.as_str().replace("\\'", "'").replace("\\\"", "\"")).collect();
    names.dedup();
    names
}

/// Returns the line on which a test starts, counted from 1, and its text with its decorators. Returns `None` if the
/// test is not found, as when its name is computed.
pub fn definition(source: &str, test: &TestId) -> Option<(usize, String)> {
    test_text(source, |source, lines| match ecosystem_of(&test.file) {
        Some(ecosystem) => ecosystem.locate_test(source, lines, &test.name),
        None => locate_by_titles(lines, &test.name),
    })
}

/// Whether a test of the file `before` is gone from `after`, or checks less there.
pub fn is_rewritten(before: &str, after: &str, test: &TestId) -> bool {
    is_embedded_test_rewritten(before, after, test).unwrap_or_else(|| {
        let Some((_, old)) = definition(before, test) else { return false };
        definition(after, test).is_none_or(|(_, new)| is_weakened(&old, &new))
    })
}

fn is_embedded_test_rewritten(before: &str, after: &str, test: &TestId) -> Option<bool> {
    ECOSYSTEMS.iter().find_map(|ecosystem| ecosystem.is_embedded_test_rewritten(before, after, test))
}

/// Whether a fix weakens a test through a file other than the test's own.
pub fn is_rewritten_elsewhere(before: &Tree, fix: &Edits, test: &TestId) -> Result<bool> {
    ecosystem_of(&test.file).map_or(Ok(false), |ecosystem| ecosystem.is_rewritten_elsewhere(before, fix, test))
}

/// Whether a test may be in the part of a change that `split` counts as source.
pub fn may_be_in_source(test: &TestId) -> bool {
    ecosystem_of(&test.file).is_none_or(|ecosystem| ecosystem.may_be_in_source(test))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PYTHON: &str = "def helper():\n    pass\n@mark.parametrize(\n    'x', [1],\n)\ndef test_a(\n    x,\n):\n    text = '''\nflush left\n'''\n    assert x\n\n\nclass T:\n    def test_a(self):\n        assert 2\n";

    #[test]
    fn a_test_is_found_with_its_decorators_and_in_its_class() {
        let found =
            |name| definition(PYTHON, &TestId::new("t.py", name)).map(|(line, text)| (line, text.lines().count()));
        assert_eq!([found("test_a[1]"), found("T::test_a"), found("test_b")], [Some((3, 10)), Some((16, 2)), None]);
        let js = "describe('cart', () => {\n  it('adds', () => {\n    go();\n  });\n  it('sums', () => {});\n});\n";
        assert_eq!(
            definition(js, &TestId::new("t.js", "cart > adds")).unwrap().1,
            "  it('adds', () => {\n    go();\n  });"
        );
    }

    #[test]
    fn a_test_may_grow_but_not_lose_a_line_or_return_early() {
        let rewritten = |from, to| is_rewritten(PYTHON, &PYTHON.replace(from, to), &TestId::new("t.py", "T::test_a"));
        assert!(!rewritten("assert 2", "assert 2\n        assert 3") && !rewritten("assert x", "pass"));
        assert!(rewritten("assert 2", "assert True") && rewritten("assert 2", "return\n        assert 2"));
        assert!(
            !rewritten("assert 2", "assert (\n            2\n        )") && rewritten("assert 2", "assert 2 or True")
        );
        assert!(rewritten("assert 2\n", "assert 2\n    def test_a(self):\n        pass\n"));
    }

    #[test]
    fn declared_names_are_listed() {
        assert_eq!(
            declared_tests("test('it\\'s', f);\n  test.skip(\"b\", f)\ndef test_c():\nlatest('no')"),
            ["it's", "b", "test_c"]
        );
    }

    #[track_caller]
    fn check(source: &str, test: &str, cases: &[(&str, &str, bool)]) {
        let test = TestId::try_from(test.to_owned()).unwrap();
        for (from, to, expected) in cases {
            assert!(source.contains(from), "{from}");
            assert_eq!(is_embedded_test_rewritten(source, &source.replace(from, to), &test), Some(*expected), "{to}");
        }
    }

    #[test]
    fn a_rust_example_may_move_and_grow_but_not_change() {
        let source = "//! ```\n//! go(1);\n//! ```\n\n/// Doubles.\n/// ```\n/// assert_eq!(double(4), 8);\n/// ```\n\
                      /// ```text\n/// a table\n/// ```\n#[inline]\npub const fn double() {}\n";
        let cases = [
            ("Doubles.", "More.\n/// ```\n/// return;\n/// ```", false),
            ("8);", "8);\n/// assert_eq!(double(0), 0);", false),
            ("a table", "prose", false),
            ("go(1)", "go(2)", false),
            ("8", "12", true),
            ("8", "8 + 4", true),
            ("(4), 8", "(4),\n///     8,\n/// ", false),
            ("Doubles.\n/// ```", "\n/// ```should_panic", true),
            ("/// assert", "/// # return;\n/// assert", true),
        ];
        check(source, "src/cart.rs::cart::double (doctest) #2", &cases);
        check(source, "src/cart.rs::cart (doctest)", &[("go(1)", "go(2)", true), ("8", "12", false)]);
    }

    #[test]
    fn so_may_a_python_example() {
        let source = "'''\n>>> 1\n1\n'''\ndef double(a):\n    '''Doubles.\n\n    >>> double(4)\n    8\n    '''\n    return a * 2\n";
        let cases = [
            ("a * 2", "a + a", false),
            ("    8\n", "    8\n    >>> double(0)\n    0\n", false),
            ("8", "12", true),
            ("8", "-8", true),
            ("(4)", "(4)  # doctest: +SKIP", true),
        ];
        check(source, "shop/cart.py::shop.cart.double", &cases);
        check(source, "shop/cart.py::shop.cart", &[("1\n1", "2\n2", true), ("8", "12", false)]);
    }
}
