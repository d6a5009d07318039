//! Finds one test's own text in its file.

use std::sync::LazyLock;

use regex::Regex;

use super::role::is_test;
use super::rust::RustOutline;
use super::{TestLanguage, embedded};
use crate::testrun::result::TestId;
use crate::text::{self, pattern};

/// The names that a file spells out, for a runner that cannot list them.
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

/// The line on which it starts, from 1, and its text with its decorators. `None` for a name that is computed.
pub fn definition(source: &str, test: &TestId) -> Option<(usize, String)> {
    let source = &*text::decode_saved(source.as_bytes());
    let lines: Vec<_> = source.lines().collect();
    let (first, last) = match TestLanguage::of(&test.file) {
        Some(TestLanguage::Rust) => {
            let line_at = |offset: usize| source[..offset].matches('\n').count();
            match RustOutline::of(source).test(&test.name) {
                Some(found) => (line_at(found.range.start), line_at(found.range.end)),
                None => block(
                    &lines,
                    declaration(&lines, &[test.name.rsplit("::").next()?], |name| format!(r"!\s*[({{]\s*{name}\b"))?,
                ),
            }
        }
        Some(TestLanguage::Python) => {
            let names: Vec<_> = test.name.split('[').next()?.split("::").collect();
            block(&lines, declaration(&lines, &names, |name| format!(r"^\s*(?:class|def|async def) +{name}\b"))?)
        }
        Some(TestLanguage::Go) => {
            block(&lines, declaration(&lines, &[test.name.split('/').next()?], |name| format!(r"^func {name}\("))?)
        }
        _ => {
            let names: Vec<_> = test.name.split(" > ").collect();
            let shape =
                |name: &str| format!(r#"(?:[\w)][\s(]+['"`]{name}['"`]|^\s*(?:def|function|sub|.*void) +{name}\b)"#);
            block(
                &lines,
                declaration(&lines, &names, shape).or_else(|| declaration(&lines, &names[names.len() - 1..], shape))?,
            )
        }
    };
    Some((first + 1, lines.get(first..=last)?.join("\n")))
}

/// Each name is looked for inside the one before. Of two with one name, the last is the one that Python keeps.
fn declaration(lines: &[&str], names: &[&str], shape: impl Fn(&str) -> String) -> Option<usize> {
    let mut range = 0..lines.len();
    let mut found = None;
    for name in names {
        let shape = Regex::new(&shape(&regex::escape(name))).ok()?;
        let at = range.rev().filter(|at| shape.is_match(lines[*at])).min_by_key(|at| indent(lines[*at]))?;
        range = at + 1..block(lines, at).1 + 1;
        found = Some(at);
    }
    found
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// The first and last line: what is indented further, the brackets that close it, and the decorators above.
fn block(lines: &[&str], at: usize) -> (usize, usize) {
    let depth = indent(lines[at]);
    let mut last = at;
    let mut in_string = false;
    for (position, line) in lines.iter().enumerate().skip(at + 1).filter(|(_, line)| !line.trim().is_empty()) {
        let closes = indent(line) == depth && line.trim_start().starts_with([')', ']', '}']) || line.trim() == "end";
        if !in_string && indent(line) <= depth && !closes {
            break;
        }
        in_string ^=
            (line.matches("\"\"\"").count() + line.matches("'''").count() + line.matches('`').count()) % 2 == 1;
        last = position;
    }
    let above = lines[..at].iter().rev().take_while(|line| !line.trim().is_empty() && indent(line) >= depth);
    let decorated =
        above.take_while(|line| indent(line) > depth || line.trim_start().starts_with(['@', ')', ']'])).enumerate();
    let height = decorated.filter(|(_, line)| indent(line) == depth && line.trim_start().starts_with('@')).last();
    (at - height.map_or(0, |(up, _)| up + 1), last)
}

pub fn is_rewritten(before: &str, after: &str, test: &TestId) -> bool {
    embedded::is_doctest_rewritten(before, after, test).unwrap_or_else(|| {
        let Some((_, old)) = definition(before, test) else { return false };
        let is_in_source = !is_test(&test.file) && embedded::has_vitest_tests(before);
        definition(after, test)
            .is_none_or(|(_, new)| if is_in_source { !embedded::keeps(&old, &new) } else { is_weakened(&old, &new) })
    })
}

/// A test may be laid out anew, and may gain code, such as a row of its table. It may not lose any, or gain a way out.
pub(super) fn is_weakened(old: &str, new: &str) -> bool {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w+|\|\||/\*|[^\w\s(){}\[\],;'\x22]"));
    let tokens = |text: &str| -> Vec<String> {
        let code =
            text.lines().filter(|line| !["//", "# ", "@"].iter().any(|start| line.trim_start().starts_with(start)));
        code.flat_map(|line| TOKEN.find_iter(line)).map(|token| token.as_str().to_owned()).collect()
    };
    let old = tokens(old);
    let new = tokens(new);
    let mut kept = old.iter().peekable();
    let added: Vec<_> =
        new.iter().filter(|token| kept.next_if(|next| next == token).is_none()).map(String::as_str).collect();
    let is_way_out =
        |pair: &[&str]| matches!(pair, ["if", "false" | "False" | "0"] | ["or" | "||", "true" | "True" | "1"]);
    kept.peek().is_some()
        || added.iter().any(|token| ["return", "try", "/*"].contains(token))
        || added.windows(2).any(is_way_out)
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
}
