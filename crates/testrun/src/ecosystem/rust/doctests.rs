//! Reads Rust's doctests, and tells whether a change has weakened them.

use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::{Edits, FileContents, Tree};
use bugjury_core::paths::file_name;
use bugjury_core::text::pattern;
use regex::Regex;

use super::toolchain::TOOLCHAIN;
use crate::result::TestId;
use crate::source::{DocExample, has_lost_an_example, keeps_every_check, may_hold_examples};

/// Follows the item's path in the name of a Rust doctest. The line number is left out, since any change can move it.
pub const DOCTEST: &str = "(doctest)";

/// Whether the source may hold doctests. It errs toward yes, since rustdoc decides in the end.
pub fn has_rust_doctests(source: &str) -> bool {
    static CODE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^\s*(?://[/!](?:.*(?:```|~~~)| {5})|/\*[*!])|\bdoc\s*=|\bdoctest!"));
    CODE.is_match(source)
}

/// Whether the source takes documentation, and so perhaps examples, from another file.
pub fn includes_docs(source: &str) -> bool {
    static INCLUDED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bdoc\s*=\s*include_str!|\bdoctest!"));
    INCLUDED.is_match(source)
}

/// The path of the item that a test documents, if it is a doctest.
pub fn documented_item(test: &TestId) -> Option<&str> {
    test.name.split_once(DOCTEST).map(|(item, _)| item.trim()).filter(|_| TOOLCHAIN.owns(&test.file))
}

/// For a doctest, whether an example of its item is gone or weakened. Returns `None` for any other test.
pub fn is_doctest_rewritten(before: &str, after: &str, test: &TestId) -> Option<bool> {
    let item = documented_item(test)?;
    Some(has_lost_an_example(&rust_examples(before), &rust_examples(after), item, &test.file, keeps_every_check))
}

/// Whether a fix weakens an example in a document that the doctest's own file includes, such as the README.
pub fn is_included_example_rewritten(before: &Tree, fix: &Edits, test: &TestId) -> Result<bool> {
    if documented_item(test).is_none() {
        return Ok(false);
    }
    let source = before.text(&test.file)?.unwrap_or_default();
    for (path, new) in fix.iter().filter(|(path, _)| is_included_by(path, &source)) {
        let old = before.text(path)?.unwrap_or_default();
        if is_document_rewritten(&old, &new.as_ref().map(FileContents::text).unwrap_or_default()) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether some Rust source may take its documentation from this file.
fn is_included_by(document: &str, source: &str) -> bool {
    may_hold_examples(document) && includes_docs(source) && source.contains(file_name(document))
}

/// Whether a Rust example of a Markdown file is gone or weakened.
fn is_document_rewritten(before: &str, after: &str) -> bool {
    let [before, after] =
        [before, after].map(|text| text.lines().map(|line| format!("//! {line}\n")).collect::<String>());
    let new = rust_examples(&after);
    !rust_examples(&before)
        .iter()
        .all(|old| new.iter().any(|new| new.mode == old.mode && keeps_every_check(&old.code, &new.code)))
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

/// Whether rustdoc runs a code block, judging by the words after its opening fence. An unknown word is either another
/// language or `ignore`.
fn is_run(info: &str) -> bool {
    let known = ["rust", "should_panic", "compile_fail", "no_run", "edition", "test_harness", "standalone_crate", "E0"];
    info.split([',', ' ', '`']).all(|word| word.is_empty() || known.iter().any(|start| word.starts_with(start)))
}
