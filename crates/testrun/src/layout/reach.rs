//! Finds the test files that can reach a changed file. It goes by names alone, and includes a file when in doubt.

use std::collections::BTreeSet;

use bugjury_core::config::BugSettings;
use bugjury_core::error::Result;
use bugjury_core::git::{Edits, Texts, Tree, origin};
use bugjury_core::paths::{ancestor_folders, extension, file_name, join_path, strip_folder};

use crate::ecosystem::{ECOSYSTEMS, Ecosystem, Reach, ecosystem_of, toolchains};
use crate::source::{UsageGraph, is_data, is_test};

/// Lists the test files of `before` that can reach what `change` touches. `args` is the value of `[bug] args`.
/// `like` is a file that the `[bug] test` command runs. If it is given, only files in its language are listed.
pub fn neighbours(before: &Tree, change: &Edits, like: Option<&str>, args: &[String]) -> Result<Vec<String>> {
    // Add the change's new files, since existing code can pick one up without any import changing.
    let tree = before.with(
        &change.iter().filter(|(path, _)| !before.has(path)).map(|(path, file)| (path.clone(), file.clone())).collect(),
    );
    let texts = code_of(&tree)?;
    let mut changed: Vec<_> = change.keys().cloned().collect();
    for path in change.keys() {
        changed.extend(readers(&tree, &texts, path));
    }
    // Linking is slow, so only the languages that the change can touch are linked.
    let is_of_no_language = change.keys().any(|path| is_foreign(&tree, path));
    let is_touched =
        |ecosystem: &&&dyn Ecosystem| is_of_no_language || changed.iter().any(|path| ecosystem.toolchain().owns(path));
    let touched: Vec<_> = ECOSYSTEMS.iter().filter(is_touched).collect();
    let mut graph = UsageGraph::default();
    touched.iter().try_for_each(|ecosystem| ecosystem.link(&tree, &texts, &mut graph))?;

    let reached = graph.reaching(changed, |_| true);
    let reach = Reach { before, texts: &texts, reached: &reached, args, with_embedded: like.is_none() };
    let mut found = BTreeSet::new();
    for ecosystem in touched {
        found.extend(ecosystem.neighbours(&reach)?);
    }
    // The command's tests may be of a kind that their ecosystem does not know.
    let knows = |ecosystem: &&dyn Ecosystem| {
        let reached = BTreeSet::from_iter(like.map(str::to_owned));
        ecosystem.neighbours(&Reach { reached: &reached, ..reach }).is_ok_and(|files| !files.is_empty())
    };
    match like.map(|like| (like, ecosystem_of(like).filter(knows))) {
        Some((_, Some(ecosystem))) => found.retain(|path| ecosystem.toolchain().owns(path)),
        Some((like, None)) => {
            found = before
                .paths()
                .filter(|path| is_test(path) && extension(path) == extension(like))
                .map(str::to_owned)
                .collect();
        }
        None => {}
    }
    Ok(found.into_iter().filter(|path| before.has(path)).collect())
}

/// Lists all of a tree's files that hold tests.
pub fn test_files(tree: &Tree, settings: &BugSettings) -> Result<Vec<String>> {
    let texts = code_of(tree)?;
    let reached = texts.keys().cloned().collect();
    let reach = Reach { before: tree, texts: &texts, reached: &reached, args: &settings.args, with_embedded: false };
    let mut found = Vec::new();
    for ecosystem in ECOSYSTEMS {
        found.extend(ecosystem.neighbours(&reach)?);
    }
    if found.is_empty() {
        let is_code = |path: &str| origin::is_source(path) || ["t", "bats"].contains(&extension(path));
        found.extend(tree.paths().filter(|path| is_test(path) && is_code(path) && !is_data(path)).map(str::to_owned));
    }
    Ok(found)
}

/// Reads the source files of every ecosystem, and the files that mark their packages.
fn code_of(tree: &Tree) -> Result<Texts> {
    tree.texts(|path| (ecosystem_of(path).is_some() && !path.contains("node_modules/")) || is_package_file(path))
}

/// Lists the code that mentions a file's name, and so may read it or run it. For a manifest, a build script, or a data
/// file that nothing mentions, it lists the whole package.
fn readers(tree: &Tree, texts: &Texts, path: &str) -> Vec<String> {
    let name = file_name(path);
    let is_foreign = is_foreign(tree, path);
    let naming = texts.iter().filter(|(other, text)| (is_foreign || is_test(other)) && text.contains(name));
    let naming: Vec<_> =
        naming.filter(|(other, _)| ecosystem_of(other).is_some()).map(|(other, _)| other.clone()).collect();
    let is_prose =
        ["md", "rst", "txt", "adoc"].contains(&extension(path)) || !name.contains('.') || path.starts_with('.');
    let affects_whole_package = is_package_file(path)
        || toolchains().has(|toolchain| toolchain.build_scripts, name)
        || ((naming.is_empty() || ecosystem_of(path).is_some()) && is_foreign && (!is_prose || is_test(path)));
    if !affects_whole_package {
        return naming;
    }
    let package = ancestor_folders(path)
        .find(|folder| {
            toolchains()
                .words(|toolchain| toolchain.package_files)
                .any(|manifest| tree.has(&join_path(folder, manifest)))
        })
        .unwrap_or("");
    texts.keys().filter(|other| strip_folder(package, other).is_some()).cloned().collect()
}

/// Whether a file is used in ways that no ecosystem's own links show.
fn is_foreign(tree: &Tree, path: &str) -> bool {
    ecosystem_of(path).is_none_or(|ecosystem| ecosystem.is_built_by_another(tree, path))
}

fn is_package_file(path: &str) -> bool {
    toolchains().has(|toolchain| toolchain.package_files, file_name(path))
}

#[cfg(test)]
mod tests {
    use bugjury_core::git::FileContents;

    use super::*;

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
    fn a_language_without_full_imports_is_followed_by_the_names_that_it_mentions() {
        for [build, changed, user, test, other] in [
            [
                ("pom.xml", ""),
                ("src/main/java/a/Money.java", "class Money {}"),
                ("src/main/kotlin/a/Sums.kt", "fun total() = Money()"),
                ("src/test/java/a/CartTest.java", "@Test void a() { total(); }"),
                ("src/test/java/a/MailTest.java", "@Test void a() {}"),
            ],
            [
                ("Gemfile", ""),
                ("lib/coins.rb", "class Money; end"),
                ("lib/cart.rb", "Money.new"),
                ("spec/a_spec.rb", "require 'cart'"),
                ("spec/b_spec.rb", ""),
            ],
            [
                ("composer.json", ""),
                ("src/helpers.php", "<?php\nfunction money() {}"),
                ("src/Cart.php", "class Cart { function a() { money(); } }"),
                ("tests/ATest.php", "new Cart();"),
                ("tests/BTest.php", ""),
            ],
            [
                ("CMakeLists.txt", "project(a)"),
                ("src/coins.c", "int\nmoney(void)\n{\n}"),
                ("src/cart.c", "int total() { return money(); }"),
                ("tests/a.c", "#include <cart.h>\nint main() {}"),
                ("tests/googletest-1.16/test/b.c", "int main() { total(); }"),
            ],
        ] {
            check(&[build, changed, user, test, other], changed.0, &[test.0]);
        }
        let extension =
            [("Cargo.toml", "[package]\nname = 'a'"), ("src/lib.rs", "#[test] fn a() {}"), ("c/fast.c", "")];
        check(&extension, "c/fast.c", &["src/lib.rs"]);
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
