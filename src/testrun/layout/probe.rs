//! Source that asks whether it is being tested. What a test shows of such code does not hold for its users.

use std::sync::LazyLock;

use regex::Regex;

use super::TestLanguage;
use super::role::is_test;
use super::rust::{self, RustOutline};
use crate::text::{collapse_whitespace, pattern};

/// How the new text asks, if it does so more often than the old. Only the plain forms are known.
pub fn new_probe(path: &str, old: &str, new: &str) -> Option<String> {
    let probes = match TestLanguage::of(path).filter(|_| !is_test(path))? {
        TestLanguage::Rust => in_rust,
        TestLanguage::Python | TestLanguage::Go | TestLanguage::JavaScript => elsewhere,
    };
    let old = probes(old);
    let new = probes(new);
    let added = new.iter().find(|probe| !old.contains(probe)).or(new.last());
    added.filter(|_| new.len() > old.len()).map(|probe| collapse_whitespace(probe))
}

/// An item that exists only in tests is no probe, unless another takes its place outside them.
fn in_rust(source: &str) -> Vec<&str> {
    static CONDITION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"\bcfg\s*!\s*[(\[{](?:[^()\[\]{}]|\((?:[^()]|\([^()]*\))*\))*[)\]}]|#\[\s*cfg\s*\([^\]]*\]")
    });
    static TEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"[(\[{,]\s*test\s*[)\]},]"));
    static NOT_TEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bnot\s*\(\s*(?:any\s*\([^()]*)?\btest\s*[),]"));
    let found: Vec<_> = CONDITION.find_iter(source).filter(|found| TEST.is_match(found.as_str())).collect();
    let Some(syntax) = (!found.is_empty()).then(|| rust::parse(source)).flatten() else { return Vec::new() };
    let outline = RustOutline::of(source);
    let is_probe = |found: &regex::Match| {
        let Some(node) = syntax.root_node().descendant_for_byte_range(found.start(), found.end()) else { return false };
        let is_prose = ["comment", "string"].iter().any(|kind| node.kind().contains(kind));
        let is_on_statement = node.parent().is_some_and(|parent| ["block", "match_arm"].contains(&parent.kind()));
        let is_in_cfg_if = source[..found.start()].trim_end().ends_with(" if");
        let branches =
            found.as_str().starts_with("cfg") || NOT_TEST.is_match(found.as_str()) || is_on_statement || is_in_cfg_if;
        branches && !is_prose && !outline.is_test_code(found.start())
    };
    found.into_iter().filter(is_probe).map(|found| found.as_str()).collect()
}

fn elsewhere(source: &str) -> Vec<&str> {
    static PROBE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?x) \bPYTEST_(?:CURRENT_TEST|VERSION)\b | ['"](?:pytest|unittest)['"]\s+(?:not\s+)?in\s+sys\.modules
            | \btesting\.Testing\(\) | \bflag\.Lookup\("test\.\w+"\)
            | \benv(?:\.|\[['"])(?:VITEST\w*|JEST_WORKER_ID|NODE_TEST_CONTEXT)\b | \b(?:NODE_ENV|env\.MODE)\s*[!=]==?\s*['"]test['"]
            | \bimport\.meta\.vitest\s*(?:\?\s|&&) | \s if\s*\(\s*!?import\.meta\.vitest\s*\)"#,
        )
    });
    let is_comment = |line: &&str| ["//", "#", "/*", "* "].iter().any(|start| line.trim_start().starts_with(start));
    let code = source.lines().filter(|line| !is_comment(line));
    code.flat_map(|line| PROBE.find_iter(line)).map(|found| found.as_str().trim()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branch_on_being_tested_is_a_probe() {
        for (path, code) in [
            ("a.rs", "fn f() -> u8 { if cfg!(test) { 1 } else { 2 } }"),
            ("a.rs", "fn f() { println!(\"{}\", std::cfg!(all(unix, not(test)))) }"),
            ("a.rs", "#[cfg(test)] fn f() {}\n#[cfg(not(test))] fn f() { g() }"),
            ("a.rs", "fn f() -> u8 {\n    #[cfg(test)]\n    return 1;\n    2\n}"),
            ("a.rs", "fn f() -> u8 { match 1 { #[cfg(test)] 1 => 1, _ => 2 } }"),
            ("a.rs", "cfg_if! { if #[cfg(test)] { fn f() {} } else { fn f() {} } }"),
            ("a.py", "if 'pytest' in sys.modules: pass"),
            ("a.go", "if testing.Testing() {}"),
            ("a.js", "const f = () => process.env.VITEST ? 1 : 2"),
            ("a.js", "function f() {\n  if (import.meta.vitest) return 1\n}"),
        ] {
            assert!(new_probe(path, "", code).is_some(), "{code}");
            assert_eq!([new_probe(path, code, &code.replace('2', "3")), new_probe(path, code, "")], [None, None]);
        }
    }

    #[test]
    fn tests_beside_the_source_are_not() {
        for (path, code) in [
            ("a.rs", "#[cfg(test)]\nmod tests { #[test] fn a() { assert!(cfg!(test)) } }"),
            ("a.rs", "#[cfg(all(test, not(miri)))] mod tests;\n#[cfg(any(test, feature = \"x\"))] fn helper() {}"),
            ("a.rs", "#![cfg_attr(not(test), no_std)]\n#[cfg_attr(test, derive(Debug))] struct A;"),
            ("a.rs", "/// Not `cfg!(test)`.\nfn f() -> bool { g(\"cfg!(test)\"); cfg!(feature = \"test\") }"),
            ("a.rs", "struct A { #[cfg(test)] calls: u8 }\nfn f() -> A { A { #[cfg(test)] calls: 0 } }"),
            ("a.js", "// Not process.env.VITEST\nif (import.meta.vitest) {\n  const { it } = import.meta.vitest\n}"),
            ("tests/a.py", "os.environ['PYTEST_CURRENT_TEST']"),
        ] {
            assert_eq!(new_probe(path, "", code), None, "{code}");
        }
    }
}
