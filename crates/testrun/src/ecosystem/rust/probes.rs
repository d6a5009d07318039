//! Finds Rust source that checks whether it is being tested.

use std::sync::LazyLock;

use bugjury_core::text::pattern;
use regex::Regex;

use super::outline::{self, RustOutline};

/// Lists the conditions on `test` that change what the source does. An item that exists only in tests does not count,
/// unless another takes its place outside them.
pub fn find_probes(source: &str) -> Vec<&str> {
    static CONDITION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"\bcfg\s*!\s*[(\[{](?:[^()\[\]{}]|\((?:[^()]|\([^()]*\))*\))*[)\]}]|#\[\s*cfg\s*\([^\]]*\]")
    });
    static TEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"[(\[{,]\s*test\s*[)\]},]"));
    static NOT_TEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bnot\s*\(\s*(?:any\s*\([^()]*)?\btest\s*[),]"));
    let found: Vec<_> = CONDITION.find_iter(source).filter(|found| TEST.is_match(found.as_str())).collect();
    let Some(syntax) = (!found.is_empty()).then(|| outline::parse(source)).flatten() else { return Vec::new() };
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
