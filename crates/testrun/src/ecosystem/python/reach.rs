//! Adds Python files to the usage graph. It follows imports, dotted names in strings, and the `conftest.py` files above
//! a test.

use std::sync::LazyLock;

use bugjury_core::git::Texts;
use bugjury_core::paths::{ancestor_folders, join_path, parent_folder, strip_folder};
use bugjury_core::text::pattern;
use regex::Regex;

use super::toolchain::TOOLCHAIN;
use crate::source::UsageGraph;

static FROM: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\bfrom[ \t]+(\.*)([\w.]*)[ \t]+import[ \t]*(\([^)]*\)|(?:\\\r?\n|[^\n])*)"));
static IMPORT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)(?:^|[;:]|>>>)[ \t]*import[ \t]+([\w., \t]+)"));
static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?:import_module\(|__import__\(|importorskip\(|"-m",|'-m',)\s*['"]([\w.]+)|['"](\w+\.[\w.]+)['":]"#)
});

/// Matches code that loads a module at run time. Group 1 is set if the module's name is spelled out. Django's tests
/// count too, since Django finds models and views by its own conventions.
static LOADER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x) \b (?: import_module | __import__ | import_string ) \( \s* ( ['"] \w [\w.]* ['"] \s* \) )?
          | \b (?: iter_modules | walk_packages | entry_points | spec_from_file_location | run_module | run_path ) \(
          | \b django (?: \.test | _db ) \b"#,
    )
});

pub fn link(texts: &Texts, graph: &mut UsageGraph) {
    link_imports(texts, graph);
    graph.link_computed_imports("Python", TOOLCHAIN.files_in(texts), &LOADER);
}

/// Links only the imports whose names are spelled out.
pub fn link_imports(texts: &Texts, graph: &mut UsageGraph) {
    for (path, text) in TOOLCHAIN.files_in(texts) {
        let stem = path.trim_end_matches(".py");
        let module = ["/__init__", "/__main__"].iter().fold(stem, |stem, end| stem.trim_end_matches(end));
        graph.add(&format!("at {module}"), path);
        // Any folder that is not a package could be on the import path.
        for root in ancestor_folders(module).filter(|root| !texts.contains_key(&join_path(root, "__init__.py"))) {
            graph.add(&format!("named {}", strip_folder(root, module).unwrap_or(module)), path);
        }
        for folder in ancestor_folders(path) {
            ["conftest.py", "__init__.py"].iter().for_each(|name| graph.add(path, &join_path(folder, name)));
        }
        let mut import = |dots: usize, dotted: &str| {
            let name = dotted.replace('.', "/");
            let from = ancestor_folders(path).nth(dots.saturating_sub(1)).unwrap_or("");
            for name in [name.as_str()].into_iter().chain(ancestor_folders(&name).filter(|package| !package.is_empty()))
            {
                graph.add(path, &format!("at {}", join_path(if dots == 0 { parent_folder(path) } else { from }, name)));
                if dots == 0 {
                    graph.add(path, &format!("named {name}"));
                }
            }
        };
        for found in FROM.captures_iter(text) {
            import(found[1].len(), &found[2]);
            for name in found[3].split(|c: char| !c.is_alphanumeric() && c != '_').filter(|name| !name.is_empty()) {
                import(found[1].len(), format!("{}.{name}", &found[2]).trim_start_matches('.'));
            }
        }
        for found in IMPORT.captures_iter(text) {
            found[1].split(',').filter_map(|clause| clause.split_whitespace().next()).for_each(|name| import(0, name));
        }
        QUOTED
            .captures_iter(text)
            .filter_map(|found| found.get(1).or(found.get(2)))
            .for_each(|name| import(0, name.as_str()));
    }
}
