//! Untidy projects: installed copies, workspaces, odd names, tests that are red or flaky already, set-up.

use serde_json::json;

use crate::support::shop::{CARGO, JEST, NODE, PYTEST, TOOLS, WORDS, statuses};
use crate::support::{Project, Ran};

const GOOD: &str = "passed not_run passed passed not_run";

fn shell(project: &Project, script: &str) {
    Ran::of(project.command("sh").args(["-ec", script]).spawn().unwrap()).exits(0);
}

fn checking(test: &str) -> String {
    format!("bug {WORDS} --test {} --candidate ../fix.patch --check", shlex::try_quote(test).unwrap())
}

/// An environment that has pytest through a path file, so that nothing is downloaded.
fn make_environment() -> String {
    format!(
        "python -m venv --without-pip .venv; echo {}/python/lib/*/site-packages > \"$(echo .venv/lib/*/site-packages)/tools.pth\"",
        TOOLS.display()
    )
}

#[test]
fn an_editable_install_in_an_ignored_environment_leads_to_the_checkout() {
    let project = Project::empty().with_tools();
    let packaging = "[project]\nname = 'shop'\nversion = '1'\n[tool.setuptools]\npackage-dir = {shop = 'code'}\npackages = ['shop']\n";
    let [test, file, text] = PYTEST.reproduction();
    let init = "from ._version import VERSION\nfrom .cart import total\n";
    project.commit(
        "Start",
        &[
            ("code/cart.py", PYTEST.code),
            ("code/__init__.py", init),
            ("pyproject.toml", packaging),
            (&file, &text),
            (".gitignore", ".venv\n*.egg-info\n_version.py\n"),
        ],
    );
    project.write("code/_version.py", "VERSION = 1\n");
    shell(
        &project,
        &format!(
            "{}; .venv/bin/python -m pip install -q --no-build-isolation --no-deps --no-index -e .",
            make_environment()
        ),
    );
    project.patch(&[("code/cart.py", &PYTEST.with("a + b"))]);
    // The installed copy is fixed, and must not be what runs.
    project.write("code/cart.py", PYTEST.with("a + b"));
    let report = project.json(&checking(&test), 0);
    assert_eq!(
        (statuses(&report).as_str(), &report["left_out"]),
        ("passed not_run none_selected passed not_run", &json!(["code/cart.py"]))
    );
}

#[test]
fn a_path_file_that_leads_into_the_project_leads_to_the_checkout() {
    let project = Project::empty().with_tools();
    let [test, file, text] = PYTEST.reproduction();
    project.commit("Start", &[("lib/shop.py", PYTEST.code), (&file, &text), (".gitignore", ".venv\n")]);
    shell(
        &project,
        &format!("{}; echo \"$PWD/lib\" > \"$(echo .venv/lib/*/site-packages)/shop.pth\"", make_environment()),
    );
    project.patch(&[("lib/shop.py", &PYTEST.with("a + b"))]);
    project.json(&checking(&test), 0);
}

#[test]
fn a_workspace_link_in_node_modules_leads_to_the_checkout() {
    let project = Project::empty().with_tools();
    let [_, _, text] = NODE.reproduction();
    let text = text.replace("../cart", "@shop/cart");
    let other = NODE.neighbour()[2].replace("../cart", "@shop/cart");
    project.commit(
        "Start",
        &[
            ("package.json", r#"{"workspaces": ["packages/*"]}"#),
            (".gitignore", "node_modules\n"),
            ("packages/cart/package.json", r#"{"name": "@shop/cart", "version": "1.0.0"}"#),
            ("packages/cart/index.js", NODE.code),
            ("packages/web/package.json", r#"{"name": "web", "dependencies": {"@shop/cart": "*"}}"#),
            ("packages/web/adds.test.js", &text),
            ("packages/web/doubles.test.js", &other),
        ],
    );
    project.patch(&[("packages/cart/index.js", &NODE.with("a + b"))]);
    // First it has to be installed, which npm can do with no network. Then the user's own is lent.
    assert_eq!(statuses(&project.json(&checking("packages/web/adds.test.js::adds"), 0)), GOOD);
    shell(&project, "npm install --offline --no-package-lock --no-audit");
    project.commit("Move on", &[("packages/note.js", "")]);
    assert_eq!(
        statuses(
            &project.json(
                &format!("-C packages/web {}", checking("adds.test.js::cart adds").replace("../", "../../../")),
                0
            )
        ),
        GOOD
    );
}

#[test]
fn a_cargo_workspace_compiles_its_dependency_once_and_judges_the_crates_that_use_the_fix() {
    let project = Project::empty().with_tools();
    let package = |name: &str, uses: &str| {
        format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n[dependencies]\n{uses}")
    };
    let counter = r#"fn main() { use std::io::Write; std::fs::File::options().append(true).create(true).open(std::env::var("CARGO_TARGET_DIR").unwrap() + "/builds").unwrap().write_all(b"x").unwrap(); }"#;
    project.commit(
        "Start",
        &[
            ("Cargo.toml", "[workspace]\nmembers = ['shop', 'web', 'money']\nresolver = '2'\n"),
            ("money/Cargo.toml", &package("money", "")),
            ("money/src/lib.rs", ""),
            ("money/build.rs", counter),
            ("shop/Cargo.toml", &package("shop", "money.path = '../money'")),
            ("shop/src/lib.rs", CARGO.code),
            ("shop/tests/adds.rs", &CARGO.reproduction()[2]),
            ("web/Cargo.toml", &package("web", "shop.path = '../shop'")),
            ("web/src/main.rs", "mod page;\nfn main() {}\n"),
            ("web/src/page.rs", &format!("{}#[test]\nfn aborts() {{ std::process::abort() }}\n", CARGO.neighbour()[2])),
        ],
    );
    project.patch(&[("shop/src/lib.rs", &CARGO.with("a + b").replace("* 2", "* 3"))]);
    let neighbours = project.json(&checking("shop/tests/adds.rs::adds"), 1)["checks"]["pass_to_pass"].take();
    assert_eq!(
        (&neighbours["failed"], &neighbours["not_green_before"]),
        (&json!(["web/src/page.rs::doubles"]), &json!(["web/src/page.rs::aborts"]))
    );
    let counts =
        crate::support::shop::files_under(&project.home).into_iter().filter(|(path, _)| path.ends_with("cargo/builds"));
    assert_eq!(counts.map(|(_, bytes)| bytes).collect::<Vec<_>>(), [b"x"]);
}

#[test]
fn a_parametrised_id_with_spaces_and_quotes_names_one_test() {
    let project = PYTEST.project();
    let text = "import pytest, shop\n\n@pytest.mark.parametrize('why', ['it\\'s \"a\" $(b) c::d', 'other'])\ndef test_adds(why):\n    assert shop.total(1, 2) == 3\n";
    project.write("tests/test_adds.py", text);
    project.patch(&[(PYTEST.source, &PYTEST.with("a + b"))]);
    let report = project.json(&checking("tests/test_adds.py::test_adds[it's \"a\" $(b) c::d]"), 0);
    assert_eq!(
        shlex::split(report["reproductions"][0]["command"].as_str().unwrap()).unwrap()[3],
        report["reproductions"][0]["test"]
    );
    project.refuses(&checking("tests/test_adds.py::test_adds"), "BUG-TEST-NOT-RED", "other_tests_ran");
    project.refuses(
        &format!("{} --expected more", checking("tests/test_adds.py::x")),
        "BUG-TEST-COVERAGE",
        "1 test for 2",
    );
}

/// Python that counts the runs so far, in the build cache.
const RUNS: &str = "import os, pathlib\n\ndef runs():\n    path = pathlib.Path(os.environ['XDG_CACHE_HOME'] + '-runs')\n    path.write_text(path.read_text() + 'x' if path.exists() else 'x')\n    return len(path.read_text())\n\n";

#[test]
fn neighbours_that_were_red_or_are_flaky_are_reported_and_not_held_against_the_fix() {
    let project = PYTEST.reproduced();
    let tests = format!(
        "{RUNS}import shop, unittest\n\ndef test_dies():\n    os._exit(3)\n\ndef test_red():\n    assert 0\n\nclass Old(unittest.TestCase):\n    def test_flaky(self):\n        self.assertNotEqual(runs(), 1)\n"
    );
    project.commit(
        "More",
        &[
            ("tests/test_old.py", &tests),
            ("tests/test_unloadable.py", "import shop, not_installed\n"),
            ("pytest.ini", "[pytest]\naddopts = -x -n 2\n"),
        ],
    );
    project.patch(&[(PYTEST.source, &PYTEST.with("a + b"))]);
    let neighbours = project.json(&checking(&PYTEST.reproduction()[0]), 0)["checks"]["pass_to_pass"].take();
    let after = [false, true, true, true, true, true, true];
    assert_eq!(
        neighbours["flaky"],
        json!([{"test": "tests/test_old.py::Old::test_flaky", "before": after.map(|_| true), "after": after}])
    );
    assert_eq!(neighbours["not_green_before"], json!(["tests/test_old.py::test_dies", "tests/test_old.py::test_red"]));
    assert_eq!(neighbours["unrun"][0]["file"], "tests/test_unloadable.py");
}

#[test]
fn a_test_is_red_only_by_its_own_check_and_only_twice() {
    let project = PYTEST.project();
    project.patch(&[(PYTEST.source, &PYTEST.with("a + b"))]);
    for (body, code, words) in [
        ("def test_it():\n    assert runs() > 1", "BUG-TEST-NOT-RED", "flaky"),
        (
            "def test_it():\n    shop.total(1, None)",
            "BUG-TEST-NOT-RED",
            "If the TypeError in src/shop/cart.py is the bug, pass --crashes.",
        ),
        ("@pytest.mark.xfail\ndef test_it():\n    assert 0", "BUG-TEST-NOT-RED", "skipped"),
        ("def test_it(no_fixture):\n    assert 0", "BUG-TEST-NOT-RED", "exception"),
        ("def test_it(:", "BUG-TEST-NOT-RED", "collection_error"),
        ("import not_installed", "BUG-SETUP", "not_installed"),
    ] {
        project.write("tests/test_it.py", format!("{RUNS}import pytest, shop\n{body}\n"));
        project.refuses(&checking("tests/test_it.py::test_it"), code, words);
    }
    project.write(
        "tests/test_it.py",
        "import pytest, shop\n\ndef test_it():\n    with pytest.raises(TypeError):\n        shop.total(1, 2)\n",
    );
    assert_eq!(project.json(&checking("tests/test_it.py::test_it"), 1)["reproductions"][0]["class"], "assertion");
}

#[test]
fn a_crash_that_jest_catches_is_red() {
    let project = JEST.project();
    project.commit("Crash", &[(JEST.source, &JEST.with("a.b.c"))]);
    project.write(
        "test/it.test.js",
        "it('works', () => {\n  expect(() => require('../cart').total(1, 2)).not.toThrow();\n});\n",
    );
    project.patch(&[(JEST.source, &JEST.with("a + b"))]);
    assert_eq!(statuses(&project.json(&checking("test/it.test.js::works"), 0)), GOOD);
}

#[test]
fn set_up_runs_once_as_it_is_committed_and_what_it_makes_stays() {
    let project = PYTEST.reproduced();
    let setup = format!("[bug]\nsetup = '''{}; echo x >> .venv/count'''\n", make_environment());
    let test = "import sys, shop\n\ndef test_adds():\n    assert open(sys.prefix + '/count').read() == 'x\\n' and shop.total(1, 2) == 3\n";
    project.commit("Set up", &[(".bugjury/config.toml", &setup), ("tests/test_adds.py", test)]);
    project.patch(&[(PYTEST.source, &PYTEST.with("a + b"))]);
    project.write(".bugjury/config.toml", "[bug]\nsetup = 'echo no such package >&2; exit 7'\n");
    for _ in 0..2 {
        assert_eq!(statuses(&project.json(&checking("tests/test_adds.py::test_adds"), 0)), GOOD);
    }
    project.commit("Break it", &[]);
    project.refuses(&checking("tests/test_adds.py::test_adds"), "BUG-SETUP", "no such package");
}

#[test]
fn a_runner_that_is_missing_is_named() {
    let project = PYTEST.project();
    project.patch(&[(PYTEST.source, &PYTEST.with("a + b"))]);
    project.write("cart_spec.lua", "");
    project.refuses(&checking("cart_spec.lua::adds"), "BUG-SETUP", "set [bug] test");
    project.write(".bugjury/config.toml", "[bug]\ntest = 'no-such-runner {file}'\n");
    project.refuses(&checking("cart_spec.lua::adds"), "BUG-SETUP", "no-such-runner");
}

#[test]
fn a_submodule_is_in_the_checkout() {
    let project = PYTEST.project();
    let inner = Project::empty();
    inner.commit("Start", &[("want.txt", "3")]);
    project.git(&["-c", "protocol.file.allow=always", "submodule", "add", inner.root.to_str().unwrap(), "data"]);
    project.commit(
        "Use it",
        &[("tests/test_adds.py", &PYTEST.test("adds", "total(1, 2)", "int(open('data/want.txt').read())")[2])],
    );
    project.patch(&[(PYTEST.source, &PYTEST.with("a + b"))]);
    assert_eq!(statuses(&project.json(&checking("tests/test_adds.py::test_adds"), 0)), GOOD);
}
