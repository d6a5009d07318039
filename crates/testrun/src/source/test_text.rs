//! Finds a test's own lines in its file, and tells whether a new version of them checks less.

use std::sync::LazyLock;

use bugjury_core::text::{self, pattern};
use regex::Regex;

/// The first and the last line of a test, counted from 0.
pub type LineRange = (usize, usize);

/// Returns the line on which a test starts, from 1, and its text. `locate` is given the source and its lines.
pub fn test_text(source: &str, locate: impl FnOnce(&str, &[&str]) -> Option<LineRange>) -> Option<(usize, String)> {
    let source = &*text::decode_saved(source.as_bytes());
    let lines: Vec<_> = source.lines().collect();
    let (first, last) = locate(source, &lines)?;
    Some((first + 1, lines.get(first..=last)?.join("\n")))
}

/// Finds a test by its titles, as in `it("adds", …)`, or else as a function of that name.
pub fn locate_by_titles(lines: &[&str], name: &str) -> Option<LineRange> {
    let names: Vec<_> = name.split(" > ").collect();
    let pattern_for =
        |name: &str| format!(r#"(?:[\w)][\s(]+['"`]{name}['"`]|^\s*(?:def|function|sub|.*void) +{name}\b)"#);
    locate_nested(lines, &names, pattern_for).or_else(|| locate_nested(lines, &names[names.len() - 1..], pattern_for))
}

/// Finds a test by the names of the classes or suites around it, followed by its own. `pattern_for` makes the pattern
/// that matches a name's declaration.
pub fn locate_nested(lines: &[&str], names: &[&str], pattern_for: impl Fn(&str) -> String) -> Option<LineRange> {
    Some(block(lines, declaration(lines, names, pattern_for)?))
}

/// Returns the line that declares the last name, looking for each name inside the one before. Of two declarations with
/// one name it takes the later, as Python does.
fn declaration(lines: &[&str], names: &[&str], pattern_for: impl Fn(&str) -> String) -> Option<usize> {
    let mut range = 0..lines.len();
    let mut found = None;
    for name in names {
        let pattern_for = Regex::new(&pattern_for(&regex::escape(name))).ok()?;
        let at = range.rev().filter(|at| pattern_for.is_match(lines[*at])).min_by_key(|at| indent(lines[*at]))?;
        range = at + 1..block(lines, at).1 + 1;
        found = Some(at);
    }
    found
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Returns the first and last line of the block declared at line `at`. The block includes the lines indented further,
/// its closing brackets, and the decorators above it.
fn block(lines: &[&str], at: usize) -> (usize, usize) {
    let depth = indent(lines[at]);
    let mut last = at;
    let mut in_string = false;
    for (position, line) in lines.iter().enumerate().skip(at + 1).filter(|(_, line)| !line.trim().is_empty()) {
        // An opening brace on a line of its own belongs to the block too.
        let closes =
            indent(line) == depth && line.trim_start().starts_with([')', ']', '}', '{']) || line.trim() == "end";
        if !in_string && indent(line) <= depth && !closes {
            break;
        }
        in_string ^=
            (line.matches("\"\"\"").count() + line.matches("'''").count() + line.matches('`').count()) % 2 == 1;
        last = position;
    }
    let above = lines[..at].iter().rev().take_while(|line| !line.trim().is_empty() && indent(line) >= depth);
    let decorated =
        above.take_while(|line| indent(line) > depth || line.trim_start().starts_with(['@', ')', ']'])).enumerate();
    let top_decorator =
        decorated.filter(|(_, line)| indent(line) == depth && line.trim_start().starts_with('@')).last();
    (at - top_decorator.map_or(0, |(up, _)| up + 1), last)
}

/// Whether `new` checks less than `old`. A test may be reformatted, and may gain code, such as a row of its table. It
/// is weakened if it loses code, or gains a way around its checks, such as `return`.
pub fn is_weakened(old: &str, new: &str) -> bool {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w+|\|\||/\*|[^\w\s(){}\[\],;'\x22]"));
    let tokens = |text: &str| -> Vec<String> {
        let code =
            text.lines().filter(|line| !["//", "# ", "@"].iter().any(|start| line.trim_start().starts_with(start)));
        code.flat_map(|line| TOKEN.find_iter(line)).map(|token| token.as_str().to_owned()).collect()
    };
    let old = tokens(old);
    let new = tokens(new);
    let mut unmatched = old.iter().peekable();
    let added: Vec<_> =
        new.iter().filter(|token| unmatched.next_if(|next| next == token).is_none()).map(String::as_str).collect();
    let bypasses_check =
        |pair: &[&str]| matches!(pair, ["if", "false" | "False" | "0"] | ["or" | "||", "true" | "True" | "1"]);
    unmatched.peek().is_some()
        || added.iter().any(|token| ["return", "try", "/*"].contains(token))
        || added.windows(2).any(bypasses_check)
}

/// Whether `new` keeps every check of an embedded test, such as a doctest. This is stricter than `is_weakened`, because
/// the old version of such a test is not run on the fixed code: lines may be added, but not extended.
pub fn keeps_every_check(old: &str, new: &str) -> bool {
    let whole = without_formatting(new);
    let mut lines = old.lines().filter(|line| !line.trim_start().starts_with("//"));
    !is_weakened(old, new) && lines.all(|line| whole.contains(&without_formatting(line)))
}

/// Removes what a formatter might change: white space, commas, semicolons and quotes.
pub fn without_formatting(code: &str) -> String {
    code.chars().filter(|c| !c.is_whitespace() && !",;'\"".contains(*c)).collect()
}

/// Returns the matches of a pattern in the lines that are not comments.
pub fn matches_in_code<'a>(regex: &Regex, source: &'a str) -> Vec<&'a str> {
    let is_comment = |line: &&str| ["//", "#", "/*", "* "].iter().any(|start| line.trim_start().starts_with(start));
    let code = source.lines().filter(|line| !is_comment(line));
    code.flat_map(|line| regex.find_iter(line)).map(|found| found.as_str().trim()).collect()
}
