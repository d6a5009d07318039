//! Checks the file and line that a model cites against the files that really exist.

use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::change::Change;
use crate::error::Result;
use crate::text;

const LINES_AROUND: usize = 15;
const MAX_CITATIONS: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DiffSide {
    Base,
    Head,
}

/// A location that was checked to exist, with the code around it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: Option<usize>,
    pub side: DiffSide,
    pub excerpt: Excerpt,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Excerpt {
    pub first_line: usize,
    pub lines: Vec<String>,
}

impl Excerpt {
    /// Renders a Markdown code block with the line `marked` pointed out. Returns `None` if there is no code.
    pub fn fenced(&self, marked: Option<usize>) -> Option<String> {
        let line = |(number, code): (usize, &str)| {
            let mark = if Some(number) == marked { '>' } else { ' ' };
            format!("{mark}{number:>5} | {}\n", text::escape_controls_in_code(code))
        };
        (!self.lines.is_empty()).then(|| text::fenced(&self.numbered().map(line).collect::<String>()))
    }

    /// Returns the index in `lines` of a line number, or `None` if it is outside the excerpt.
    pub fn position_of(&self, line: Option<usize>) -> Option<usize> {
        line?.checked_sub(self.first_line).filter(|at| *at < self.lines.len())
    }

    pub fn numbered(&self) -> impl Iterator<Item = (usize, &str)> {
        (self.first_line..).zip(self.lines.iter().map(String::as_str))
    }

    /// Builds an excerpt of the lines at most `radius` away from `line`.
    pub fn around<'a>(numbered: impl Iterator<Item = (usize, &'a str)>, line: usize, radius: usize) -> Self {
        let near: Vec<_> = numbered.filter(|(number, _)| number.abs_diff(line) <= radius).collect();
        let lines = near.iter().map(|(_, code)| text::clip(code, 300).into_owned()).collect();
        Self { first_line: near.first().map_or(line, |(number, _)| *number), lines }
    }
}

impl Change {
    /// Resolves a path that a model wrote to the file's path at the head or, for a deleted file, at the base.
    pub fn resolve(&self, written: &str) -> Option<String> {
        if let Some(path) = self.resolve_exact(written) {
            return Some(path);
        }
        let cleaned = written.trim().trim_matches(['`', '"', '\'']).replace('\\', "/");
        let inside = cleaned.strip_prefix(&*self.repo.root.to_string_lossy()).unwrap_or(&cleaned);
        let relative = inside.trim_start_matches("./").trim_start_matches('/');
        let mut spellings = vec![relative];
        spellings.extend(["a/", "b/"].iter().filter_map(|prefix| relative.strip_prefix(prefix)));
        // The relay exports the two sides to folders of these names.
        if inside.starts_with(['/', '.']) {
            spellings.extend(["/head/", "/base/"].iter().filter_map(|folder| Some(inside.split_once(folder)?.1)));
        }
        spellings
            .into_iter()
            .find_map(|spelling| self.resolve_exact(spelling))
            .or_else(|| self.resolve_by_suffix(written, relative))
    }

    fn resolve_exact(&self, path: &str) -> Option<String> {
        if self.head.get(path).is_some() {
            return Some(path.to_owned());
        }
        self.base.get(path)?;
        let changed = self.files.iter().find(|file| file.old.as_ref().is_some_and(|old| old.path == path));
        changed
            .map(|file| file.path().to_owned())
            .filter(|new_path| new_path == path || self.head.get(new_path).is_some())
    }

    /// Finds the file whose path ends in `relative`, or equals `written` once its control characters are escaped. The
    /// match must be the only one among the changed files, or else among all files.
    fn resolve_by_suffix(&self, written: &str, relative: &str) -> Option<String> {
        let suffix = format!("/{relative}");
        let fits =
            |path: &&str| path.ends_with(&suffix) || (written.contains('\\') && text::escape_controls(path) == written);
        let only = |paths: Vec<&str>| if let [path] = paths[..] { self.resolve_exact(path) } else { None };
        only(self.files.iter().map(|file| file.path()).filter(fits).collect())
            .or_else(|| only(self.head.entries().map(|entry| entry.path.as_str()).filter(fits).collect()))
    }

    /// Resolves a finding's file and line. If the quoted code is on another line, that line is used. Returns `None` if
    /// the location does not exist.
    pub fn locate(&self, written: &str, line: Option<i64>, quote: Option<&str>) -> Result<Option<Location>> {
        let with_line = || {
            let (path, number) = written.rsplit_once(':')?;
            Some((self.resolve(path)?, line.or(Some(number.parse().ok()?))))
        };
        let Some((file, line)) = self.resolve(written).map(|file| (file, line)).or_else(with_line) else {
            return Ok(None);
        };
        let head = self.head.text(&file)?;
        let base = self.base.text(self.old_path(&file))?;
        let [head, base] = [&head, &base].map(|side| side.as_deref().unwrap_or_default().lines().collect::<Vec<_>>());
        let line = line.map(|line| usize::try_from(line).unwrap_or(0));
        Ok(match choose_line(&head, &base, line, quote.unwrap_or_default()) {
            Some((side, line)) => {
                let lines = if side == DiffSide::Head { head } else { base };
                Some(Location {
                    file,
                    line: Some(line),
                    side,
                    excerpt: Excerpt::around((1..).zip(lines), line, LINES_AROUND),
                })
            }
            None if line.is_none() => {
                let side = if self.head.get(&file).is_some() { DiffSide::Head } else { DiffSide::Base };
                Some(Location { file, line: None, side, excerpt: Excerpt::default() })
            }
            None => None,
        })
    }

    /// Whether the prose holds a `file:line` that exists on either side.
    pub fn is_cited_in(&self, prose: &str) -> Result<bool> {
        static LINE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"`?(?::L?|#L)([0-9]{1,9})").expect("a tested constant"));
        for found in LINE.captures_iter(prose).take(MAX_CITATIONS) {
            let before = &prose[..found.get_match().start()];
            // A path may hold spaces and brackets, so try every place where it could begin, longest first.
            let breaks =
                before.char_indices().rev().filter(|(_, c)| !c.is_ascii_alphanumeric() && !"/._-\\".contains(*c));
            let mut starts: Vec<_> = breaks.map(|(at, c)| at + c.len_utf8()).chain([0]).take(24).collect();
            starts.reverse();
            let Some(file) = starts.into_iter().find_map(|start| self.resolve(&before[start..])) else { continue };
            if self.locate(&file, found[1].parse().ok(), None)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Chooses the side and line that a citation means, from the line number and the quote that it gives.
fn choose_line(head: &[&str], base: &[&str], line: Option<usize>, quote: &str) -> Option<(DiffSide, usize)> {
    let at_head = find_quote(head, line, quote).map(|found| (DiffSide::Head, found));
    let at_base = find_quote(base, line, quote).map(|found| (DiffSide::Base, found));
    let as_given = |side, lines: &[&str]| line.filter(|line| (1..=lines.len()).contains(line)).map(|line| (side, line));
    // Removed code may be cited by its old number, or by the line that now stands in its place.
    let by_old_number = at_base.filter(|(_, found)| Some(*found) == line);
    at_head.or(by_old_number).or(as_given(DiffSide::Head, head)).or(at_base).or(as_given(DiffSide::Base, base))
}

/// Finds the occurrence of `quote` nearest to the line `near`. Returns `near` if that occurrence covers it, and
/// otherwise the occurrence's first line.
fn find_quote(lines: &[&str], near: Option<usize>, quote: &str) -> Option<usize> {
    static GUTTER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^\s*(?:\(?[0-9]+\)?\s*[-+|]?|[-+])\s").expect("a tested constant"));
    let strip_spaces = |code: &str| code.split_whitespace().collect::<String>();
    let as_written: Vec<_> = quote.lines().map(strip_spaces).filter(|code| !code.is_empty()).collect();
    let without_gutter: Vec<_> =
        quote.lines().map(|code| strip_spaces(&GUTTER.replace(code, ""))).filter(|code| !code.is_empty()).collect();
    let code: Vec<_> =
        (1..).zip(lines.iter().map(|code| strip_spaces(code))).filter(|(_, code)| !code.is_empty()).collect();
    let find = |wanted: &[String]| {
        // A brace or a short name occurs everywhere, so it cannot identify a line.
        if wanted.concat().len() < 5 {
            return None;
        }
        let matches = code
            .windows(wanted.len())
            .filter(|window| window.iter().zip(wanted).all(|((_, code), part)| code.contains(part)));
        let lines = matches.map(|window| {
            let first_line = window[0].0;
            let last_line = window[window.len() - 1].0;
            near.filter(|near| (first_line..=last_line).contains(near)).unwrap_or(first_line)
        });
        lines.min_by_key(|line| line.abs_diff(near.unwrap_or(0)))
    };
    find(&as_written).or_else(|| find(&without_gutter))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: [&str; 6] = ["fn a() {", "    total += price;", "}", "", "fn b() {", "    total += price;"];
    const BASE: [&str; 8] = ["fn a() {", "    check(price);", "    total += price;", "}", "", "", "", "end"];

    #[test]
    fn a_line_is_kept_corrected_or_refused() {
        for (line, quote, expected) in [
            (Some(2), "total += price;", Some((DiffSide::Head, 2))),
            (Some(5), "total+=price", Some((DiffSide::Head, 6))),
            (Some(900), "fn b() {", Some((DiffSide::Head, 5))),
            (None, "fn b()", Some((DiffSide::Head, 5))),
            (Some(6), "fn b() {\n  total += price;", Some((DiffSide::Head, 6))),
            (Some(1), "    5 + fn b() {", Some((DiffSide::Head, 5))),
            (Some(1), "}", Some((DiffSide::Head, 1))),
            (Some(3), "code that is nowhere", Some((DiffSide::Head, 3))),
            (Some(2), "check(price);", Some((DiffSide::Base, 2))),
            (Some(1), "check(price);", Some((DiffSide::Head, 1))),
            (Some(8), "", Some((DiffSide::Base, 8))),
            (Some(9), "code that is nowhere", None),
            (Some(0), "", None),
        ] {
            assert_eq!(choose_line(&HEAD, &BASE, line, quote), expected, "{line:?} {quote:?}");
        }
    }
}
