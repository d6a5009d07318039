//! Tests in files that are not named as tests: Rust's and Python's doctests, and Vitest's in-source tests.

use std::sync::LazyLock;

use globset::Glob;
use regex::Regex;

use super::TestLanguage;
use super::definition::is_weakened;
use super::role::is_named_as_test;
use crate::error::Result;
use crate::git::Tree;
use crate::paths::{ancestor_folders, extension, file_name, join_path};
use crate::testrun::result::TestId;
use crate::text::pattern;

/// Follows the item's path in the name of a Rust doctest. Its line is left out, since any change moves that.
pub const DOCTEST: &str = "(doctest)";
pub const DOCTEST_MODULES: &str = "--doctest-modules";

/// It errs toward yes, since rustdoc has the last word.
pub fn has_rust_doctests(source: &str) -> bool {
    static CODE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^\s*(?://[/!](?:.*(?:```|~~~)| {5})|/\*[*!])|\bdoc\s*=|\bdoctest!"));
    CODE.is_match(source)
}

/// Its documentation may hold examples that are written in another file.
pub fn includes_docs(source: &str) -> bool {
    static INCLUDED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bdoc\s*=\s*include_str!|\bdoctest!"));
    INCLUDED.is_match(source)
}

/// pytest looks for none in a file that would run a program when it is imported.
pub fn has_python_doctests(path: &str, source: &str) -> bool {
    source.contains(">>> ") && !["setup.py", "__main__.py"].contains(&file_name(path))
}

/// Whether the project has pytest run the doctests of this module.
pub fn runs_python_doctests(tree: &Tree, path: &str, args: &[String]) -> Result<bool> {
    Ok(pytest_options(tree, path, args)?.contains(DOCTEST_MODULES))
}

/// Whether the name is one that a text with Python's doctests can have.
pub fn is_prose(path: &str) -> bool {
    ["txt", "rst", "md"].contains(&extension(path))
}

/// The texts whose examples the project has pytest run.
pub fn python_doctest_texts(tree: &Tree, args: &[String]) -> Result<Vec<String>> {
    static GLOB: LazyLock<Regex> = LazyLock::new(|| pattern(r#"--doctest-glob[='"\s,\\]+([^'"\s,\\]+)"#));
    let mut found = Vec::new();
    for (path, text) in tree.texts(is_prose)? {
        if !text.contains(">>> ") {
            continue;
        }
        let options = pytest_options(tree, &path, args)?;
        let mut globs: Vec<_> = GLOB.captures_iter(&options).map(|found| found[1].to_owned()).collect();
        if globs.is_empty() {
            globs.push("test*.txt".into());
        }
        let fits =
            |glob: &String| Glob::new(&format!("**/{glob}")).is_ok_and(|glob| glob.compile_matcher().is_match(&path));
        if globs.iter().any(fits) {
            found.push(path);
        }
    }
    Ok(found)
}

/// The lines, less their comments, in which the project may give pytest its options for a file.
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

pub fn has_vitest_tests(source: &str) -> bool {
    source.contains("import.meta.vitest")
}

/// A Python module of which only the doctests are tests.
pub fn is_python_source(path: &str) -> bool {
    TestLanguage::of(path) == Some(TestLanguage::Python) && !is_named_as_test(path)
}

/// The path of the item that a test documents, if it is a doctest.
fn documented(test: &TestId) -> Option<&str> {
    match TestLanguage::of(&test.file)? {
        TestLanguage::Rust => test.name.split_once(DOCTEST).map(|(item, _)| item.trim()),
        TestLanguage::Python => (is_python_source(&test.file) && !test.name.contains("::")).then_some(&test.name),
        TestLanguage::Go | TestLanguage::JavaScript => None,
    }
}

/// It may be in the part of a change that `split` takes for source.
pub fn may_be_in_source(test: &TestId) -> bool {
    TestLanguage::of(&test.file) != Some(TestLanguage::Rust) || documented(test).is_some()
}

/// Such a test is not run as it was on the fixed code, so it may gain lines, but a line may gain nothing.
pub(super) fn keeps(old: &str, new: &str) -> bool {
    let whole = packed(new);
    let mut lines = old.lines().filter(|line| !line.trim_start().starts_with("//"));
    !is_weakened(old, new) && lines.all(|line| whole.contains(&packed(line)))
}

/// Less what a formatter would change.
fn packed(code: &str) -> String {
    code.chars().filter(|c| !c.is_whitespace() && !",;'\"".contains(*c)).collect()
}

struct DocExample<'a> {
    /// The name of what it documents. `None` for the file's own module.
    owner: Option<&'a str>,
    /// The words on its fence that decide what it is to pass.
    mode: Vec<&'a str>,
    code: String,
}

/// For a doctest, whether an example of its item is gone or weakened. `None` for any other test.
pub(super) fn is_doctest_rewritten(before: &str, after: &str, test: &TestId) -> Option<bool> {
    if is_prose(&test.file) {
        let new = python_examples(after);
        let is_kept =
            |old: &DocExample| new.iter().any(|new| new.mode == old.mode && packed(&new.code) == packed(&old.code));
        return Some(!python_examples(before).iter().all(is_kept));
    }
    let item = documented(test)?.rsplit([':', '.']).next()?.split('<').next()?;
    let is_python = is_python_source(&test.file);
    let examples = if is_python { python_examples } else { rust_examples };
    let old = examples(before);
    let new = examples(after);
    let owner = Some(item).filter(|item| old.iter().any(|example| example.owner == Some(item)));
    // To add to a prompt's output is to expect something else.
    let is_same = |old: &str, new: &str| if is_python { packed(old) == packed(new) } else { keeps(old, new) };
    let is_kept = |old: &DocExample| {
        new.iter().any(|new| new.owner == old.owner && new.mode == old.mode && is_same(&old.code, &new.code))
    };
    let is_module = item.is_empty() || test.file.split(['/', '.']).any(|part| part == item);
    Some((owner.is_some() || is_module) && !old.iter().filter(|example| example.owner == owner).all(is_kept))
}

/// Whether some Rust source may take its documentation from this file.
pub fn is_included_by(document: &str, source: &str) -> bool {
    is_prose(document) && includes_docs(source) && source.contains(file_name(document))
}

/// Whether a Rust example of a Markdown file is gone or weakened.
pub fn is_document_rewritten(before: &str, after: &str) -> bool {
    let [before, after] =
        [before, after].map(|text| text.lines().map(|line| format!("//! {line}\n")).collect::<String>());
    let new = rust_examples(&after);
    !rust_examples(&before).iter().all(|old| new.iter().any(|new| new.mode == old.mode && keeps(&old.code, &new.code)))
}

fn rust_examples(source: &str) -> Vec<DocExample<'_>> {
    static ITEM: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(?:pub\S*\s+)?(?:(?:const|async|unsafe|extern \S+)\s+)*(?:(?:fn|struct|enum|union|trait|type|mod|const|static|macro_rules!)\s+)?(\w+)",
        )
    });
    let mut examples = Vec::new();
    let mut open = None::<(&str, DocExample)>;
    let lines: Vec<_> = source.lines().map(str::trim).collect();
    for (at, line) in lines.iter().enumerate() {
        let Some(text) = line.strip_prefix("///").or(line.strip_prefix("//!")).map(str::trim) else { continue };
        let fence = text.strip_prefix("```").or(text.strip_prefix("~~~"));
        match (open.take(), fence) {
            (None, None) => {}
            (None, Some(info)) => {
                let item = lines[at..].iter().find_map(|line| Some(ITEM.captures(line)?.get(1)?.as_str()));
                let mode = ["should_panic", "compile_fail", "no_run"].into_iter().filter(|word| info.contains(word));
                let owner = item.filter(|_| line.starts_with("///"));
                open = Some((info, DocExample { owner, mode: mode.collect(), code: String::new() }));
            }
            (Some((info, mut example)), None) => {
                // A line that starts with `# ` is hidden from readers, but runs.
                example.code.extend([text.strip_prefix("# ").unwrap_or(text), "\n"]);
                open = Some((info, example));
            }
            (Some((info, example)), Some(_)) => examples.extend(Some(example).filter(|_| is_run(info))),
        }
    }
    examples
}

/// By the words on its fence. Any other word names another language, or `ignore`.
fn is_run(info: &str) -> bool {
    let known = ["rust", "should_panic", "compile_fail", "no_run", "edition", "test_harness", "standalone_crate", "E0"];
    info.split([',', ' ', '`']).all(|word| word.is_empty() || known.iter().any(|start| word.starts_with(start)))
}

/// Each is one prompt, with the output that it expects.
fn python_examples(source: &str) -> Vec<DocExample<'_>> {
    static ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:async +)?(?:def|class) +(\w+)"));
    let mut examples = Vec::<DocExample>::new();
    let mut owner = None;
    let mut is_open = false;
    for line in source.lines().map(|line| line.trim().trim_start_matches(['"', '\''])) {
        if line.starts_with(">>> ") {
            let mode = ["+SKIP", "+ELLIPSIS"].into_iter().filter(|flag| line.contains(flag)).collect();
            examples.push(DocExample { owner, mode, code: String::new() });
            is_open = true;
        }
        is_open &= !line.is_empty();
        match examples.last_mut().filter(|_| is_open) {
            Some(example) => example.code.extend([line, "\n"]),
            None => owner = ITEM.captures(line).and_then(|found| Some(found.get(1)?.as_str())).or(owner),
        }
        is_open &= !line.ends_with("\"\"\"") && !line.ends_with("'''");
    }
    examples
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(source: &str, test: &str, cases: &[(&str, &str, bool)]) {
        let test = TestId::try_from(test.to_owned()).unwrap();
        for (from, to, expected) in cases {
            assert!(source.contains(from), "{from}");
            assert_eq!(is_doctest_rewritten(source, &source.replace(from, to), &test), Some(*expected), "{to}");
        }
    }

    #[test]
    fn a_rust_example_may_move_and_grow_but_not_change() {
        let source = "//! ```\n//! go(1);\n//! ```\n\n/// Doubles.\n/// ```\n/// assert_eq!(double(4), 8);\n/// ```\n\
                      /// ```text\n/// a table\n/// ```\n#[inline]\npub const fn double() {}\n";
        let cases = [
            ("Doubles.", "More.\n/// ```\n/// return;\n/// ```", false),
            ("8);", "8);\n/// assert_eq!(double(0), 0);", false),
            ("a table", "prose", false),
            ("go(1)", "go(2)", false),
            ("8", "12", true),
            ("8", "8 + 4", true),
            ("(4), 8", "(4),\n///     8,\n/// ", false),
            ("Doubles.\n/// ```", "\n/// ```should_panic", true),
            ("/// assert", "/// # return;\n/// assert", true),
        ];
        check(source, "src/cart.rs::cart::double (doctest) #2", &cases);
        check(source, "src/cart.rs::cart (doctest)", &[("go(1)", "go(2)", true), ("8", "12", false)]);
    }

    #[test]
    fn so_may_a_python_example() {
        let source = "'''\n>>> 1\n1\n'''\ndef double(a):\n    '''Doubles.\n\n    >>> double(4)\n    8\n    '''\n    return a * 2\n";
        let cases = [
            ("a * 2", "a + a", false),
            ("    8\n", "    8\n    >>> double(0)\n    0\n", false),
            ("8", "12", true),
            ("8", "-8", true),
            ("(4)", "(4)  # doctest: +SKIP", true),
        ];
        check(source, "shop/cart.py::shop.cart.double", &cases);
        check(source, "shop/cart.py::shop.cart", &[("1\n1", "2\n2", true), ("8", "12", false)]);
    }
}
