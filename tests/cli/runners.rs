//! Every runner, for real: the right fix passes, and each kind of wrong one does not.

use crate::support::judging::Judged;
use crate::support::more_shops;
use crate::support::shop::{self, Shop, statuses};

#[test]
fn pytest() {
    Judged::of(&shop::PYTEST).fails("(a - b)", "assertion").passes_every_check(["pytest.ini", "[pytest]"]);
}

#[test]
fn django() {
    Judged::of(&more_shops::DJANGO).passes_every_check(["site_settings.py", "TEST_RUNNER = 'shop.Runner'"]);
}

#[test]
fn cargo() {
    Judged::of(&shop::CARGO).passes_every_check([".cargo/config.toml", "[build]"]);
}

#[test]
fn go() {
    Judged::of(&shop::GO).passes_every_check(["go.work", "go 1.19"]);
}

#[test]
fn node_test() {
    Judged::of(&shop::NODE).passes_every_check([".npmrc", "node-options=-v"]);
}

#[test]
fn jest() {
    Judged::of(&shop::JEST).passes_every_check(["jest.config.js", "module.exports = {};"]);
}

#[test]
fn vitest() {
    Judged::of(&shop::VITEST).passes_every_check(["vitest.config.ts", "process.exit();"]);
}

#[test]
fn mocha() {
    Judged::of(&more_shops::MOCHA)
        .refuses_an_edit_to("setup.js", "it = () => {};")
        .passes_every_check([".mocharc.yml", "grep: none"]);
}

#[test]
fn tape() {
    Judged::of(&more_shops::TAPE).passes_every_check(["node_modules/tape/index.js", "exports = () => {};"]);
}

/// `code` has a test of `double` in itself, which is then its only one.
fn judges_a_test_in_the_source(shop: &Shop, code: &str, config: &[(&str, &str)], name: &str) {
    let project = shop.reproduced();
    let [_, neighbour, _] = shop.neighbour();
    project.git(&["rm", "-q", &neighbour]);
    project.commit("Test it in place", &[&[(shop.source, code)], config].concat());
    let fixed = format!("\n\n{}", code.replace("a - b", "a + b"));
    let test = format!("{}::{name}", shop.source);
    let broken = fixed.replace("a * 2", "a * 3");
    for (code, class) in [(&fixed, ""), (&broken, "assertion"), (&broken.replace('8', "12"), "passed")] {
        project.patch(&[(shop.source, code)]);
        let report = project.json(&format!("{} --check", shop.judging()), (!class.is_empty()).into());
        let found = &report["checks"]["pass_to_pass"];
        assert_eq!(found["tests"], serde_json::json!([test]), "{report}");
        assert_eq!(found["failures"][0]["class"].as_str().unwrap_or_default(), class, "{report}");
    }
}

#[test]
fn a_rust_doctest_is_a_neighbour() {
    let example = "/// ```\n/// assert_eq!(shop::double(4), 8);\n/// ```\npub fn double";
    let code = shop::CARGO.code.replace("pub fn double", example);
    let manifest = shop::CARGO.others[0].1;
    for edition in ["2021", "2024"] {
        let config = [("Cargo.toml", &*manifest.replace("2021", edition))];
        judges_a_test_in_the_source(&shop::CARGO, &code, &config, "double (doctest)");
    }
}

#[test]
fn a_compiler_cache_that_cargos_settings_name_is_not_used() {
    let project = shop::CARGO.reproduced();
    project.commit("Cache builds", &[(".cargo/config.toml", "[build]\nrustc-wrapper = 'no-such-cache'\n")]);
    project.patch(&[(shop::CARGO.source, &shop::CARGO.with("a + b"))]);
    assert_eq!(project.json(&format!("{} --check", shop::CARGO.judging()), 0)["outcome"], "checked");
}

#[test]
fn a_python_doctest_is_a_neighbour() {
    let example =
        "def test_connection():\n    pass\n\n\ndef double(a):\n    \"\"\"\n    >>> double(4)\n    8\n    \"\"\"";
    let code = shop::PYTEST.code.replace("def double(a):", example);
    let config = [("tox.ini", "[testenv]\ncommands = pytest --doctest-modules\n")];
    judges_a_test_in_the_source(&shop::PYTEST, &code, &config, "shop.cart.double");
}

#[test]
fn an_example_in_a_readme_is_a_neighbour_and_may_not_be_rewritten() {
    let included = format!("#![doc = include_str!(\"../README.md\")]\n{}", shop::CARGO.code);
    let options = ("Makefile", "test:\n\tpytest --doctest-glob='*.md'\n");
    for (shop, code, example) in [
        (shop::CARGO, &*included, "```\nassert_eq!(shop::double(4), 8);\n```\n"),
        (shop::PYTEST, shop::PYTEST.code, ">>> from shop.cart import double\n>>> double(4)\n8\n"),
    ] {
        let project = shop.reproduced();
        let [_, neighbour, _] = shop.neighbour();
        project.git(&["rm", "-q", &neighbour]);
        project.commit("Show an example", &[(shop.source, code), ("README.md", example), options]);
        let fixed = code.replace("a - b", "a + b");
        let broken = fixed.replace("a * 2", "a * 3");
        for (code, result, class) in [(&fixed, "8", ""), (&broken, "8", "assertion"), (&broken, "12", "passed")] {
            project
                .patch(&[(shop.source, code), ("README.md", &format!("Use it.\n\n{}", example.replace('8', result)))]);
            let report = project.json(&format!("{} --check", shop.judging()), (!class.is_empty()).into());
            let found = &report["checks"]["pass_to_pass"];
            assert_eq!(found["tests"].as_array().unwrap().len(), 1, "{report}");
            assert_eq!(found["failures"][0]["class"].as_str().unwrap_or_default(), class, "{report}");
        }
    }
}

#[test]
fn an_in_source_vitest_test_is_a_neighbour() {
    let test = "if (import.meta.vitest) {\n  const { it, expect } = import.meta.vitest;\n  \
                it('doubles', () => {\n    expect(double(4)).toBe(8);\n  });\n}\n";
    let config = [("vitest.config.ts", "export default { test: { includeSource: ['*.ts'] } };\n")];
    judges_a_test_in_the_source(&shop::VITEST, &format!("{}{test}", shop::VITEST.code), &config, "doubles");
}

#[test]
fn a_matcher_that_throws_a_plain_error_is_the_tests_own_check() {
    let checks = [
        "await expect(Promise.resolve()).rejects.toThrow()",
        "await expect((async () => shop.total.a.b())()).resolves.toBe(3)",
        "expect.assertions(1)",
        "expect.hasAssertions()",
        "expect.extend({ toBeEven: () => ({ pass: false, message: () => 'odd' }) }); expect(1).toBeEven()",
        "await expect.poll(() => 1, { timeout: 50 }).toBe(3)",
    ];
    for (shop, checks) in [(shop::VITEST, &checks[..]), (shop::JEST, &checks[..5])] {
        let project = shop.project();
        let [_, file, text] = shop.neighbour();
        // Each is green on the untouched code, and fails its check once `double` is broken.
        let test =
            |(at, check)| format!("it('{at}', async () => {{\n  if (shop.double(4) === 8) return;\n  {check};\n}});\n");
        let tests: String = checks.iter().enumerate().map(test).collect();
        let [_, reproduction, its_text] = shop.reproduction();
        project.commit("Check more", &[(&file, &(text + &tests)), (&reproduction, &its_text)]);
        project.patch(&[(shop.source, &shop.with("a + b").replace("a * 2", "a * 3"))]);
        let report = project.json(&format!("{} --check", shop.judging()), 1);
        let failures = report["checks"]["pass_to_pass"]["failures"].as_array().unwrap();
        assert_eq!(failures.len(), checks.len() + 1, "{report}");
        assert!(failures.iter().all(|failure| failure["class"] == "assertion"), "{report}");
    }
}

#[test]
fn a_command_that_prints_tap() {
    Judged::of(&shop::TAP_COMMAND)
        .accepts_the_right_fix()
        .fails_a_fix_that_breaks_or_tampers_with_neighbours()
        .fails_a_hang_and_a_forgery()
        .refuses_tests_that_are_not_red("BUG-TEST-NOT-RED")
        .takes_a_crash_for_the_bug_only_if_told_to();
}

#[test]
fn a_command_that_writes_junit_xml() {
    let others = &[
        (".bugjury/config.toml", "[bug]\ntest = 'pytest {file} -k \"{name}\" --junitxml={report}'\n"),
        ("src/shop/__init__.py", "from .cart import double, total\n"),
    ];
    let judged = |shop: &Shop, body, status| {
        let project = shop.reproduced();
        project.patch(&[(shop.source, &shop.with(body))]);
        statuses(&project.json(&format!("{} --check", shop.judging()), status))
    };
    let shop = Shop { others, ..shop::PYTEST };
    assert_eq!(judged(&shop, "a + b", 0), "passed not_run passed passed not_run");
    assert!(judged(&shop, shop.forgery, 1).starts_with("failed"));
}
