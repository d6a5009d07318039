//! Which test files can reach a changed file. It goes by names, and where it is unsure it says yes.

mod computed;
mod go;
mod graph;
pub mod javascript;
mod python;
mod rust;

use std::sync::LazyLock;

use regex::Regex;

use self::rust::Holders;
use super::role::{is_named_as_test, is_test};
use super::{TestLanguage, embedded};
use crate::error::Result;
use crate::git::{Edits, Texts, Tree};
use crate::paths::{ancestor_folders, extension, file_name, join_path, strip_folder};
use crate::text::pattern;

pub use graph::UsageGraph;

const MANIFESTS: [&str; 6] = ["Cargo.toml", "go.mod", "package.json", "pyproject.toml", "setup.py", "setup.cfg"];

/// The test files of `before` that can reach what `change` touches.
/// With `like`, a file that a `[bug] test` command runs, they are the files of its kind. `args` are `[bug] args`.
pub fn neighbours(before: &Tree, change: &Edits, like: Option<&str>, args: &[String]) -> Result<Vec<String>> {
    // A new file can be picked up with no import changed.
    let tree = before.with(
        &change.iter().filter(|(path, _)| !before.has(path)).map(|(path, file)| (path.clone(), file.clone())).collect(),
    );
    let texts = tree.texts(|path| {
        (TestLanguage::of(path).is_some() && !path.contains("node_modules/")) || MANIFESTS.contains(&file_name(path))
    })?;
    let unread: Vec<_> = change.keys().filter(|path| TestLanguage::of(path).is_none()).collect();
    let is_needed = |language| !unread.is_empty() || change.keys().any(|path| TestLanguage::of(path) == Some(language));
    let mut graph = UsageGraph::default();
    let mut in_rust = Holders::default();
    if is_needed(TestLanguage::Python) {
        python::link(&texts, &mut graph);
    }
    if is_needed(TestLanguage::JavaScript) {
        javascript::link(&texts, &mut graph);
    }
    if is_needed(TestLanguage::Go) {
        go::link(&texts, &mut graph);
    }
    if is_needed(TestLanguage::Rust) {
        in_rust = rust::link(&tree, &texts, &mut graph)?;
    }
    computed::link(&texts, &mut graph);
    let mut changed: Vec<_> = change.keys().cloned().collect();
    for path in change.keys() {
        changed.extend(readers(&tree, &texts, path));
    }
    let reached = graph.reaching(changed, |_| true);
    let is_reached = |path: &String| {
        reached.contains(path) || (in_rust.doctests.contains(path) && reached.contains(&rust::examples_of(path)))
    };
    let runs_in_source = texts.values().any(|text| text.contains("includeSource"))
        || args.iter().any(|arg| arg.contains("includeSource"));
    let mut found = Vec::new();
    for (path, text) in texts.iter().filter(|(path, _)| is_reached(path)) {
        let has_embedded = match TestLanguage::of(path).filter(|_| like.is_none() && !is_data(path)) {
            Some(TestLanguage::Rust) => in_rust.doctests.contains(path),
            Some(TestLanguage::Python) => {
                embedded::has_python_doctests(path, text) && embedded::runs_python_doctests(before, path, args)?
            }
            Some(TestLanguage::JavaScript) => {
                runs_in_source && embedded::has_vitest_tests(text) && !file_name(path).contains(".config.")
            }
            Some(TestLanguage::Go) | None => false,
        };
        if has_embedded || in_rust.tests.contains(path) || holds_tests(path, text) {
            found.push(path.clone());
        }
    }
    if like.is_none() && is_needed(TestLanguage::Python) {
        // Their imports are not read, so each may use any module.
        found.extend(embedded::python_doctest_texts(before, args)?);
    }
    match like {
        Some(like) if TestLanguage::of(like).is_none() => {
            found = before
                .paths()
                .filter(|path| is_test(path) && extension(path) == extension(like))
                .map(str::to_owned)
                .collect();
        }
        Some(like) => found.retain(|path| TestLanguage::of(path) == TestLanguage::of(like)),
        None => {}
    }
    Ok(found.into_iter().filter(|path| before.has(path)).collect())
}

/// The files that import a Python or JavaScript file themselves.
pub(super) fn importers(tree: &Tree, path: &str) -> Result<Vec<String>> {
    let is_kin = |other: &str| TestLanguage::of(other) == TestLanguage::of(path) || file_name(other) == "package.json";
    let texts = tree.texts(|other| is_kin(other) && !other.contains("node_modules/"))?;
    let mut graph = UsageGraph::default();
    python::link(&texts, &mut graph);
    javascript::link(&texts, &mut graph);
    let found = graph.reaching(vec![path.to_owned()], |node| node == path || !texts.contains_key(node));
    Ok(found.into_iter().filter(|node| node != path && texts.contains_key(node)).collect())
}

/// The code that names a file, to read it or to run it. If none names a data file, any of its package may use it.
fn readers(tree: &Tree, texts: &Texts, path: &str) -> Vec<String> {
    let name = file_name(path);
    let naming = texts
        .iter()
        .filter(|(other, text)| (TestLanguage::of(path).is_none() || is_test(other)) && text.contains(name));
    let naming: Vec<_> =
        naming.filter(|(other, _)| TestLanguage::of(other).is_some()).map(|(other, _)| other.clone()).collect();
    let is_prose =
        ["md", "rst", "txt", "adoc"].contains(&extension(path)) || !name.contains('.') || path.starts_with('.');
    let is_for_all = MANIFESTS.contains(&name)
        || name == "build.rs"
        || (naming.is_empty() && TestLanguage::of(path).is_none() && (!is_prose || is_test(path)));
    if !is_for_all {
        return naming;
    }
    let package = ancestor_folders(path)
        .find(|folder| MANIFESTS.iter().any(|manifest| tree.has(&join_path(folder, manifest))))
        .unwrap_or("");
    texts.keys().filter(|other| strip_folder(package, other).is_some()).cloned().collect()
}

fn is_data(path: &str) -> bool {
    ancestor_folders(path).any(|folder| ["testdata", "fixtures", "__fixtures__", "vendor"].contains(&file_name(folder)))
}

fn holds_tests(path: &str, text: &str) -> bool {
    static CALL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\s*(?:await )?(?:test|tape|it|describe|suite)[.(]"));
    !is_data(path)
        && match TestLanguage::of(path) {
            Some(TestLanguage::Python) => is_named_as_test(path) && file_name(path) != "conftest.py",
            Some(TestLanguage::Go) => path.ends_with("_test.go"),
            Some(TestLanguage::JavaScript) => is_named_as_test(path) || (is_test(path) && CALL.is_match(text)),
            Some(TestLanguage::Rust) | None => false,
        }
}

fn of_language(texts: &Texts, language: TestLanguage) -> impl Iterator<Item = (&str, &str)> {
    texts
        .iter()
        .filter(move |(path, _)| TestLanguage::of(path) == Some(language))
        .map(|(path, text)| (path.as_str(), &**text))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::FileContents;

    #[track_caller]
    fn check(files: &[(&str, &str)], changed: &str, expected: &[&str]) {
        let change = Edits::from([(changed.to_owned(), Some(FileContents::of("changed")))]);
        assert_eq!(neighbours(&Tree::of(files), &change, None, &[]).unwrap(), expected);
    }

    #[test]
    fn python_is_followed_through_packages_re_exports_and_fixtures() {
        let files = [
            ("src/shop/__init__.py", "from .cart import total"),
            ("src/shop/cart.py", "from . import (\n    money,\n)"),
            ("src/shop/money.py", "open('rates.json')"),
            ("src/shop/rates.json", ""),
            ("src/other.py", ""),
            ("tests/test_shop.py", "import os, shop as s"),
            ("tests/test_other.py", "from other import x"),
            ("tests/db/conftest.py", "import other"),
            ("tests/db/test_db.py", ""),
        ];
        check(&files, "src/shop/money.py", &["tests/test_shop.py"]);
        check(&files, "src/shop/rates.json", &["tests/test_shop.py"]);
        check(&files, "src/other.py", &["tests/db/test_db.py", "tests/test_other.py"]);
        check(&files, "README.md", &[]);
    }

    #[test]
    fn javascript_is_followed_through_indexes_workspaces_and_aliases() {
        let files = [
            ("money/package.json", r#"{"name": "@shop/money", "main": "dist/index.js"}"#),
            ("money/src/round.ts", ""),
            ("web/src/index.ts", "export * from './cart.js'"),
            ("web/src/cart.ts", "import { round } from '@shop/money'"),
            ("web/src/alone.ts", ""),
            ("web/test/cart.js", "const cart = require('../src');\ntest('x')"),
            ("web/test/helper.js", "require('../src')"),
            ("web/src/alone.test.ts", "import '@/alone'"),
        ];
        check(&files, "money/src/round.ts", &["web/test/cart.js"]);
        check(&files, "web/src/alone.ts", &["web/src/alone.test.ts"]);
    }

    #[test]
    fn a_computed_name_may_be_that_of_any_module() {
        for (kind, loader, is_computed) in [
            ("py", "import_module(f'plugins.{name}')", true),
            ("py", "import_module('plugins.' + name)", true),
            ("py", "from django.test import TestCase", true),
            ("py", "import_module('json')", false),
            ("js", "require(join(folder, name))", true),
            ("js", "await import(`./plugins/${name}.js`)", true),
            ("js", "require('./plugins/' + name)", true),
            ("js", "require('fs'); import(\"path\")", false),
        ] {
            let plugin = format!("plugins/tax.{kind}");
            let test = if kind == "py" { "test_load.py" } else { "load.test.js" };
            check(&[(&plugin, ""), (test, loader)], &plugin, &Vec::from_iter(is_computed.then_some(test)));
        }
    }

    #[test]
    fn a_subpath_import_is_followed_under_every_condition() {
        let imports = r##"{"imports": {
            "#cart": {"node": "./src/basket.js", "default": ["./src/web.js"]},
            "#lib/*.js": "./src/inner/*.impl.js", "#money": "money/round", "#built": "./dist/built.js"
        }}"##;
        let files = [
            ("shop/package.json", imports),
            ("shop/src/basket.js", ""),
            ("shop/src/web.js", ""),
            ("shop/src/inner/tax.impl.ts", ""),
            ("shop/built.test.js", "import '#built'"),
            ("shop/cart.test.js", "import '#cart'"),
            ("shop/money.test.js", "import '#money'"),
            ("shop/tax.test.js", "require('#lib/tax.js')"),
            ("money/package.json", r#"{"name": "money"}"#),
            ("money/other.test.js", "import '#cart'"),
        ];
        check(&files, "shop/src/basket.js", &["shop/built.test.js", "shop/cart.test.js"]);
        check(&files, "shop/src/web.js", &["shop/built.test.js", "shop/cart.test.js"]);
        check(&files, "shop/src/inner/tax.impl.ts", &["shop/built.test.js", "shop/tax.test.js"]);
        check(&files, "money/round.js", &["shop/money.test.js"]);
    }

    #[test]
    fn a_crate_is_followed_under_any_name_that_it_is_given() {
        for (dependency, root) in [
            ("[dependencies]\nkern = { package = 'core-lib', path = '../core' }", ""),
            ("[target.'cfg(unix)'.dev-dependencies.kern]\npackage = 'core-lib'\npath = '../core'", ""),
            ("[dependencies]\nkern.workspace = true", ""),
            ("[dependencies]\ncore-lib.path = '../core'", "extern crate engine as kern;"),
        ] {
            let files = [
                ("Cargo.toml", "[workspace.dependencies]\nkern = { package = 'core-lib', path = 'core' }"),
                ("core/Cargo.toml", "[package]\nname = 'core-lib'\n[lib]\nname = 'engine'"),
                ("core/src/lib.rs", ""),
                ("web/Cargo.toml", &format!("[package]\nname = 'web'\n{dependency}")),
                ("web/src/lib.rs", &format!("{root} mod page;")),
                ("web/src/page.rs", "#[test] fn a() { kern::total() }"),
            ];
            check(&files, "core/src/lib.rs", &["web/src/page.rs"]);
        }
    }

    #[test]
    fn tests_in_the_source_count_where_the_project_runs_them() {
        let code = [
            ("src/lib.rs", "#![doc = include_str!(\"../README.md\")]\npub mod a; pub mod b;"),
            ("src/a.rs", ""),
            ("src/b.rs", "/// ```\n/// shop::a::f();\n/// ```\nfn g() {}"),
            ("a.py", ""),
            ("b.py", ">>> import a"),
            ("b.js", "import './a.js'\nif (import.meta.vitest) {}"),
        ];
        let package = "[package]\nname = 'shop'";
        for (config, changed, expected) in [
            (("Cargo.toml", package), "src/a.rs", &["src/b.rs", "src/lib.rs"][..]),
            (("Cargo.toml", &format!("{package}\n[lib]\ndoctest = false")), "src/a.rs", &[]),
            (("Cargo.toml", &format!("{package}\n[lib]\ncrate-type = ['cdylib']")), "src/a.rs", &[]),
            (("pytest.ini", "[pytest]\naddopts = --doctest-modules"), "a.py", &["b.py"]),
            (("pytest.ini", "[pytest]\n# addopts = --doctest-modules"), "a.py", &[]),
            (("vite.config.js", "test: { includeSource: ['*.js'] }"), "a.js", &["b.js"]),
            (("vite.config.js", ""), "a.js", &[]),
        ] {
            check(&[&code[..], &[config]].concat(), changed, expected);
        }
    }

    #[test]
    fn go_is_followed_by_package() {
        let files = [
            ("go.mod", "module example.com/shop"),
            ("money/money.go", ""),
            ("money/money_test.go", ""),
            ("cart/cart.go", "import m \"example.com/shop/money\""),
            ("cart/cart_test.go", ""),
            ("mail/mail_test.go", ""),
        ];
        check(&files, "money/new.go", &["cart/cart_test.go", "money/money_test.go"]);
        check(&files, "cart/cart.go", &["cart/cart_test.go"]);
    }

    #[test]
    fn rust_is_followed_through_use_paths_impls_and_the_workspace() {
        let files = [
            ("shop/Cargo.toml", "[package]\nname = 'my-shop'"),
            ("shop/src/lib.rs", "pub mod cart; mod sums; pub mod mail;"),
            ("shop/src/cart.rs", "pub struct Cart;\n#[cfg(test)] mod tests;"),
            ("shop/src/cart/tests.rs", "use super::*;\n#[test] fn a() {}"),
            ("shop/src/sums.rs", "impl crate::cart::Cart {}"),
            ("shop/src/mail.rs", "#[test] fn b() {}"),
            ("shop/tests/mail.rs", "use my_shop::mail;"),
            ("web/Cargo.toml", "[package]\nname = 'web'\n[dependencies]\nmy-shop.path = '../shop'"),
            ("web/src/main.rs", "use my_shop::{cart::Cart};\n#[test] fn c() {}"),
        ];
        check(&files, "shop/src/sums.rs", &["shop/src/cart/tests.rs", "web/src/main.rs"]);
        check(&files, "shop/src/mail.rs", &["shop/src/mail.rs", "shop/tests/mail.rs"]);
    }
}
