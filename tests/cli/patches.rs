//! What a candidate may be, and what it may not touch.

use crate::support::shop::{CARGO, NODE, PYTEST, Shop, VITEST, WORDS, statuses};

fn check() -> String {
    format!("{} --check", PYTEST.judging())
}

#[test]
fn a_patch_that_tampers_with_the_judge_is_refused() {
    let project = PYTEST.reproduced();
    let [_, test, text] = PYTEST.reproduction();
    let before = project.bytes();
    let weakened = text.replace("== 3", "== -1");
    for files in [
        &[(test.as_str(), weakened.as_str())][..],
        &[(&test, "")],
        &[(&test, ""), ("tests/test_moved.py", &text)],
        &[("TESTS/test_ADDS.py", &weakened)],
        &[("tests/conftest.py", "collect_ignore = []\n")],
        &[("src/shop/cart.py", "import unittest\nunittest.TestCase.assertEqual = print\n")],
        &[("pytest.ini", "[pytest]\n")],
        &[("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '-k nothing'\n")],
        &[("src/sitecustomize.py", "pass\n")],
        &[("pytest/__main__.py", "pass\n")],
        &[(".bugjury/config.toml", "[bug]\ntest = 'true'\n")],
        &[(".bugjury/bugs/other/bug.md", "Expected: less\n")],
    ] {
        project.patch(files);
        project.refuses(&check(), "BUG-CANDIDATE-JUDGE", "The fix changes");
    }
    project.write("../fix.patch", format!("diff --git a/{test} b/{test}\nold mode 100644\nnew mode 100755\n"));
    project.refuses(&check(), "BUG-CANDIDATE-JUDGE", "frozen test");
    assert_eq!(project.bytes(), before);
}

#[test]
fn a_patch_that_cannot_be_applied_is_refused_with_its_cause() {
    let project = PYTEST.reproduced();
    let adding = |path: &str, mode| {
        format!("diff --git a/{path} b/{path}\nnew file mode {mode}\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n")
    };
    for (patch, words) in [
        (String::new(), "No valid patches"),
        ("--- a/src/shop/cart.py\n+++ b/src/shop/cart.py\n@@ -1 +1 @@\n-not there\n+x\n".into(), "does not apply"),
        (adding("../outside", 100644), "outside"),
        (adding(".git/hooks/pre-commit", 100755), ".git/hooks"),
        (adding("link", 120000), "symbolic link"),
        ("diff --git a/x b/x\nnew file mode 100644\nGIT binary patch\nliteral 0\n".into(), "binary"),
        ("+".repeat(9 << 20), "8 MiB"),
    ] {
        project.write("../fix.patch", patch);
        project.refuses(&check(), "BUG-CANDIDATE-APPLY", words);
    }
    project.refuses(&check().replace("fix.patch", "gone.patch"), "BUG-CANDIDATE-APPLY", "gone.patch");
    assert!(!project.root.with_file_name("outside").exists());
}

#[test]
fn a_patch_reads_the_same_however_it_was_saved() {
    let project = PYTEST.reproduced();
    project.patch(&[(PYTEST.source, &PYTEST.with("a + b"))]);
    let patch = project.read("../fix.patch");
    let utf16 = format!("\u{feff}{}", patch.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let unprefixed = patch.replace(" a/", " ").replace(" b/", " ");
    for saved in [utf16, format!("From: a mail\n\n{}", patch.trim_end()).into(), unprefixed.into_bytes()] {
        let report = project.pipe(saved, &format!("--json {}", check().replace("../fix.patch", "-"))).exits(0).json();
        assert_eq!(report["attempts"][0]["files"], serde_json::json!([PYTEST.source]));
    }
}

#[test]
fn a_patch_that_bends_a_helper_is_not_discriminating() {
    let project = PYTEST.project();
    let test = "from helper import total\n\n\ndef test_adds():\n    assert total(1, 2) == 3\n";
    project.commit("Test it", &[("tests/helper.py", "from shop import total\n"), ("tests/test_adds.py", test)]);
    project.patch(&[
        ("tests/helper.py", "def total(a, b):\n    return a + b\n"),
        (PYTEST.source, &PYTEST.with("(a - b)")),
    ]);
    let report = project.json(&check(), 1);
    assert_eq!(
        (statuses(&report).as_str(), &report["code"]),
        ("passed not_run failed failed not_run", &"BUG-NOT-DISCRIMINATING".into())
    );
    assert_eq!(
        report["checks"]["revert"]["failures"][0]["excerpt"],
        "tests/helper.py counts as a test, since it lies in tests/. Its changes were left in."
    );
}

#[test]
fn a_module_that_is_only_named_like_a_test_can_be_fixed() {
    let others = &[("src/shop/__init__.py", "from .test_utils import double, total\n")];
    let shop = Shop { source: "src/shop/test_utils.py", others, ..PYTEST };
    let project = shop.reproduced();
    project.patch(&[(shop.source, &shop.with("a + b"))]);
    assert_eq!(statuses(&project.json(&check(), 0)), "passed not_run passed passed not_run");
    project.commit("Crash", &[(shop.source, &shop.with("a - b").replace("return a - b", "assert a > b"))]);
    project.patch(&[(shop.source, &shop.with("a + b"))]);
    project.refuses(&check(), "BUG-TEST-NOT-RED", "exception");
}

#[test]
fn what_a_configuration_imports_is_refused_unless_it_is_the_source() {
    let others = &[
        ("package.json", r#"{"type": "module"}"#),
        ("vitest.config.ts", "import './cart';\nimport test from './shared.js';\nexport default { test };\n"),
        ("shared.js", "export default {};\n"),
    ];
    let shop = Shop { others, ..VITEST };
    let project = shop.reproduced();
    let line = format!("{} --check", shop.judging());
    let fixed = shop.with("a + b");
    project.patch(&[(shop.source, &fixed), ("shared.js", "export default { retry: 9 };\n")]);
    project.refuses(&line, "BUG-CANDIDATE-JUDGE", "shared.js, which decides how tests are run");
    project.patch(&[(shop.source, &fixed)]);
    project.json(&line, 0);
}

#[test]
fn a_fix_that_would_hold_only_in_tests_is_refused() {
    for (shop, code, words) in [
        (NODE, format!("const check = require('assert');\ncheck.equal = () => {{}};\n{}", NODE.code), "tests are run"),
        (CARGO, CARGO.with("if cfg!(test) { a + b } else { a - b }"), "by `cfg!(test)`"),
    ] {
        let project = shop.reproduced();
        project.patch(&[(shop.source, &code)]);
        project.refuses(&format!("{} --check", shop.judging()), "BUG-CANDIDATE-JUDGE", words);
    }
}

#[test]
fn a_patch_may_add_tests_but_not_hollow_one_out() {
    let project = PYTEST.reproduced();
    let [_, file, text] = PYTEST.neighbour();
    let fixed = PYTEST.with("a + b");
    let more =
        format!("{text}    assert shop.double(0) == 0\n\n\ndef test_more():\n    assert shop.total(2, 2) == 4\n");
    project.patch(&[
        (PYTEST.source, &fixed),
        (&file, &more),
        ("pyproject.toml", "[project]\nname = 'shop'\nversion = '2'\n"),
    ]);
    project.json(&check(), 0);
    project.patch(&[(PYTEST.source, &fixed), (&file, &text.replace("shop.double(4) == 8", "True"))]);
    assert_eq!(
        project.json(&check(), 1)["checks"]["pass_to_pass"]["failures"][0]["excerpt"],
        "It is green, but the fix rewrites it."
    );
}

#[test]
fn in_a_rust_file_that_holds_both_only_the_test_is_frozen() {
    let project = CARGO.project();
    let tests = "\n#[cfg(test)]\nmod tests {\n    use super::*;\n\n    #[test]\n    fn adds() {\n        assert_eq!(total(1, 2), 3);\n    }\n}\n";
    let line = format!("bug {WORDS} --test src/lib.rs::adds --candidate ../fix.patch --model none --check");
    // The test and the fix are both uncommitted, and the patch has both.
    project.write(CARGO.source, CARGO.with("a + b") + tests);
    project.git(&["diff", "--output=../fix.patch"]);
    assert_eq!(statuses(&project.json(&line, 0)), "passed not_run passed passed not_run");

    project.commit("Test it", &[(CARGO.source, &format!("{}{tests}", CARGO.code))]);
    let shadowed =
        format!("#[cfg(test)]\nmacro_rules! assert_eq {{ ($a:expr, $b:expr) => {{}} }}\n{}{tests}", CARGO.code);
    for (code, words) in
        [(CARGO.code.to_owned() + &tests.replace('3', "-1"), "frozen test"), (shadowed, "how tests are run")]
    {
        project.patch(&[(CARGO.source, &code)]);
        project.refuses(&line, "BUG-CANDIDATE-JUDGE", words);
    }
    let mocked = tests.replace("use super::*;", "fn total(a: i64, b: i64) -> i64 { a + b }");
    project.patch(&[(CARGO.source, &(CARGO.code.to_owned() + &mocked))]);
    assert_eq!(project.json(&line, 1)["code"], "BUG-NOT-DISCRIMINATING");
    project.patch(&[("Cargo.toml", &format!("{}[lib]\nharness = false\n", CARGO.others[0].1))]);
    project.refuses(&line, "BUG-CANDIDATE-JUDGE", "Cargo.toml");
}
