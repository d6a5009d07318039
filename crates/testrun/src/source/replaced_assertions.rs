//! Finds code that replaces a test's assertions at run time, as Python and JavaScript allow. Only the common forms are
//! recognised.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use bugjury_core::text::pattern;
use regex::Regex;

static OVERRIDE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x) \b(?:import|from)\s+_pytest\b | setattr\(\s*(?:\w+\.)?TestCase
        | (?: \b(?:TestCase|pytest|assert|expect) | \(['"](?:node:)?assert(?:/strict)?['"]\) ) \.\w+ \s*=[^=>]
        | \bglobal(?:This)?\.(?:expect|it|test) \s*=[^=>]"#,
    )
});

/// The names that the modules and objects that hold assertions have in every file.
const USUAL_NAMES: [&str; 4] = ["assert", "expect", "pytest", "TestCase"];
/// A bundled file could have more aliases than one regular expression can hold.
const MAX_ALIASES: usize = 500;
/// A module that holds assertions, as an import spells it.
const MODULE: &str = r#"['"](?:(?:node:)?assert(?:/strict)?|vitest|chai|expect|@jest/globals)['"]"#;
/// The functions that tests check with. An alias may be a common name, so only these count when set through one.
const CHECK: &str = r"(?:\w*[eE]qual|ok|fail|throws|rejects|match|ifError|doesNot\w+|assert\w*|expect|raises|warns|approx|to(?:Be|Throw|Match|Have|Contain)\w*)";

/// Lists each piece of a file that replaces an assertion. A change to this list is a change to how tests are run.
pub fn replaced_assertions(source: &str) -> Vec<String> {
    // The pattern takes milliseconds to compile, and most files have no aliases of their own.
    static USUAL: LazyLock<Regex> = LazyLock::new(|| replacement_pattern(&USUAL_NAMES.into()));
    let aliases = aliases(source);
    let replacement_pattern = if aliases.len() == USUAL_NAMES.len() { &*USUAL } else { &replacement_pattern(&aliases) };
    let found = OVERRIDE.find_iter(source).chain(replacement_pattern.find_iter(source));
    found.map(|found| found.as_str().to_owned()).collect()
}

/// Returns the names that a file gives to the modules and objects that hold assertions.
fn aliases(source: &str) -> BTreeSet<&str> {
    static IMPORTED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(
            r"(?x) \bimport\s+ ((?:\w+\s*,\s*)? (?:[\w$]+|\*\s*as\s+[\w$]+|\{{[^}}]*\}})) \s*from\s*{MODULE}
            | ([\w$]+|\{{[^{{}}]*\}}) \s*=\s* \(?(?:await\s+)?(?:require|import)\(\s*{MODULE}
            | \b(?:pytest|unittest|TestCase)\s+as\s+(\w+)"
        ))
    });
    static COPIED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?mR)([\w$]+)[ \t]*=[ \t]*([\w$.]+)(?:[ \t]+as[ \t]+\w+)?[ \t]*(?:;|$)"));
    let clauses = IMPORTED.captures_iter(source).filter_map(|found| found.iter().skip(1).flatten().next());
    let names = clauses.flat_map(|clause| clause.as_str().split(','));
    let mut aliases = BTreeSet::from(USUAL_NAMES);
    aliases.extend(
        names.filter_map(|name| {
            name.rsplit(|c: char| !c.is_alphanumeric() && !"_$".contains(c)).find(|it| !it.is_empty())
        }),
    );
    for (_, [copy, original]) in COPIED.captures_iter(source).map(|found| found.extract()) {
        if original.split('.').any(|part| aliases.contains(part)) {
            aliases.insert(copy);
        }
    }
    aliases
}

/// Builds a pattern that matches setting an assertion function through any of these aliases.
fn replacement_pattern(aliases: &BTreeSet<&str>) -> Regex {
    let names = aliases.iter().take(MAX_ALIASES).map(|name| regex::escape(name)).collect::<Vec<_>>().join("|");
    let holder = format!(r"(?:{names}|require\(\s*{MODULE}\s*\))(?:\.\w+)*(?:\s+as\s+\w+\))?");
    pattern(&format!(
        r#"(?x) (?:^|[^\w$.]) {holder} (?:\.{CHECK}|\[\s*['"`]{CHECK}['"`]\s*\]) \s*=[^=>]
        | \b(?:assign|defineProperty|defineProperties|Reflect\.set|setattr)\( \s*{holder} \s*,\s* (?:\{{\s*)?['"`]?{CHECK}\b
        | (?:^|[^\w$.]) {holder} \.extend\(\s*\{{\s* (?:toBe|toEqual|toStrictEqual|toThrow)\b"#
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_assertion_that_is_replaced_is_found_under_any_name() {
        for code in [
            "import a from \"node:assert/strict\"; a.equal = () => {}",
            "import * as a from 'assert'\na.default.ok = f",
            "import b, { strict as $a } from 'node:assert'\n$a['deepEqual'] = f",
            "import a from 'assert';\n(a as any).strictEqual = f",
            "const a = require('assert').strict;\nconst b = a;\nb.throws = f",
            "const { strict: a } = await import('node:assert'); Object.assign(a, { equal() {} })",
            "Object.defineProperty(require('assert'), 'equal', { value: f })",
            "require('assert').strict.equal = f",
            "import { expect as e } from 'vitest'; e.extend({ toBe: f })",
            "from unittest import TestCase as T\nT.assertEqual = print",
            "import pytest as p\nsetattr(p, 'raises', f)",
            "import unittest\nT = unittest.TestCase\nT.assertTrue = print",
        ] {
            assert!(!replaced_assertions(code).is_empty(), "{code}");
        }
    }

    #[test]
    fn to_use_an_assertion_is_not_to_replace_it() {
        for code in [
            "import a from 'node:assert'; a.equal(x, 1); if (a.ok === f) {}",
            "import a from 'node:assert'; const grow = (a) => { a.size = 1; b.a.equal = 2 }",
            "import a from './compare.js'; a.equal = f",
            "import { expect } from 'vitest'; expect.extend({ toBeEven: f })",
            "import pytest as p\nresult.ok = p.approx(1)",
        ] {
            assert_eq!(replaced_assertions(code), [""; 0], "{code}");
        }
    }
}
