//! Finds Python's doctests: the `>>>` examples in modules and documents, if the project has pytest run them.

use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::Tree;
use bugjury_core::paths::{ancestor_folders, file_name, join_path};
use bugjury_core::text::pattern;
use globset::Glob;
use regex::Regex;

use super::toolchain::TOOLCHAIN;
use crate::result::TestId;
use crate::source::{DocExample, has_lost_an_example, is_named_as_test, may_hold_examples, without_formatting};

pub const DOCTEST_MODULES: &str = "--doctest-modules";

/// Whether a module holds doctests. pytest does not look for them in a file that would run a program when imported.
pub fn has_python_doctests(path: &str, source: &str) -> bool {
    source.contains(">>> ") && !["setup.py", "__main__.py"].contains(&file_name(path))
}

/// Whether the project has pytest run the doctests of this module.
pub fn runs_python_doctests(tree: &Tree, path: &str, args: &[String]) -> Result<bool> {
    Ok(pytest_options(tree, path, args)?.contains(DOCTEST_MODULES))
}

/// Lists the documents whose examples the project has pytest run.
pub fn python_doctest_documents(tree: &Tree, args: &[String]) -> Result<Vec<String>> {
    static GLOB: LazyLock<Regex> = LazyLock::new(|| pattern(r#"--doctest-glob[='"\s,\\]+([^'"\s,\\]+)"#));
    let mut found = Vec::new();
    for (path, text) in tree.texts(may_hold_examples)? {
        if !text.contains(">>> ") {
            continue;
        }
        let options = pytest_options(tree, &path, args)?;
        let mut globs: Vec<_> = GLOB.captures_iter(&options).map(|found| found[1].to_owned()).collect();
        if globs.is_empty() {
            globs.push("test*.txt".into());
        }
        let matches_path =
            |glob: &String| Glob::new(&format!("**/{glob}")).is_ok_and(|glob| glob.compile_matcher().is_match(&path));
        if globs.iter().any(matches_path) {
            found.push(path);
        }
    }
    Ok(found)
}

/// Returns the text of every place where the project may set pytest's options for a file, without comments.
fn pytest_options(tree: &Tree, path: &str, args: &[String]) -> Result<String> {
    let names = [
        "pytest.ini",
        ".pytest.ini",
        "pytest.toml",
        "pyproject.toml",
        "setup.cfg",
        "tox.ini",
        "noxfile.py",
        "Makefile",
    ];
    let paths: Vec<_> = ancestor_folders(path).flat_map(|folder| names.map(|name| join_path(folder, name))).collect();
    let texts = tree.texts_of(paths.iter().map(String::as_str))?;
    let lines = texts.values().flat_map(|text| text.lines()).chain(args.iter().map(String::as_str));
    Ok(lines.filter_map(|line| line.split(['#', ';']).next()).collect::<Vec<_>>().join("\n"))
}

/// Whether a file is a Python module that is not a test file, so that its only tests are doctests.
pub fn is_python_source(path: &str) -> bool {
    TOOLCHAIN.owns(path) && !is_named_as_test(path)
}

/// For a doctest, whether an example of its item is gone or changed. Returns `None` for any other test.
pub fn is_doctest_rewritten(before: &str, after: &str, test: &TestId) -> Option<bool> {
    let is_in_document = may_hold_examples(&test.file);
    if !is_in_document && (!is_python_source(&test.file) || test.name.contains("::")) {
        return None;
    }
    // The text must match exactly, since adding to an example's output changes what it expects.
    let is_same = |old: &str, new: &str| without_formatting(old) == without_formatting(new);
    let old = python_examples(before);
    let new = python_examples(after);
    if is_in_document {
        let is_kept = |old: &DocExample| new.iter().any(|new| new.mode == old.mode && is_same(&old.code, &new.code));
        return Some(!old.iter().all(is_kept));
    }
    Some(has_lost_an_example(&old, &new, &test.name, &test.file, is_same))
}

/// Parses the examples in a text. Each is one `>>>` prompt, with the output that it expects.
fn python_examples(source: &str) -> Vec<DocExample<'_>> {
    static ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:async +)?(?:def|class) +(\w+)"));
    let mut examples = Vec::<DocExample>::new();
    let mut owner = None;
    let mut is_in_example = false;
    for line in source.lines().map(|line| line.trim().trim_start_matches(['"', '\''])) {
        if line.starts_with(">>> ") {
            let mode = ["+SKIP", "+ELLIPSIS"].into_iter().filter(|flag| line.contains(flag)).collect();
            examples.push(DocExample { owner, mode, code: String::new() });
            is_in_example = true;
        }
        is_in_example &= !line.is_empty();
        match examples.last_mut().filter(|_| is_in_example) {
            Some(example) => example.code.extend([line, "\n"]),
            None => owner = ITEM.captures(line).and_then(|found| Some(found.get(1)?.as_str())).or(owner),
        }
        is_in_example &= !line.ends_with("\"\"\"") && !line.ends_with("'''");
    }
    examples
}
