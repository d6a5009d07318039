//! Splits a text into lines and strips their Markdown markers. Agents and programs write loose Markdown in which each
//! line is a statement, so this works line by line, where a Markdown parser would join them.

use std::ops::Range;

/// A line longer than this is treated as data, since no statement is so long.
const MAX_LINE_BYTES: usize = 8000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineShape {
    Blank,
    /// Source code, a diff or JSON.
    Code,
    Heading(usize),
    Item,
    Row,
    Plain,
}

#[derive(Clone, Copy, Debug)]
pub struct MarkdownLine<'a> {
    pub raw: &'a str,
    /// The line without its indent and its heading, list or quote marker.
    pub text: &'a str,
    pub shape: LineShape,
    pub indent: usize,
    /// Whether `marks::find` found a mark in the line, so that it may state a finding by itself.
    pub is_marked: bool,
}

impl MarkdownLine<'_> {
    /// Whether it is bold from end to end, and so serves as a heading.
    pub fn is_bold(&self) -> bool {
        self.text.starts_with("**") && self.text.trim_end_matches(':').ends_with("**")
    }

    /// Returns the level of a heading. A line that is entirely bold counts as level 7.
    pub fn heading_level(&self) -> Option<usize> {
        match self.shape {
            LineShape::Heading(level) => Some(level),
            LineShape::Plain if self.is_bold() => Some(7),
            _ => None,
        }
    }
}

/// Splits `text` into lines. `marks` has the offsets from `marks::find`, and `json` the spans that were read as JSON,
/// both in order.
pub fn lines<'a>(text: &'a str, marks: &[usize], json: &[Range<usize>]) -> Vec<MarkdownLine<'a>> {
    let mut marks = marks.iter().peekable();
    let mut json = json.iter().peekable();
    let mut at = 0;
    // The open fence's length, and whether it holds code.
    let mut fence: Option<(usize, bool)> = None;
    let mut in_hunk = false;
    let line = |raw: &'a str| {
        let start = at + raw.len() - raw.trim_start().len();
        at += raw.len();
        let is_marked = std::iter::from_fn(|| marks.next_if(|mark| **mark < at)).count() > 0;
        let line = MarkdownLine { is_marked, ..parse_line(raw.trim_end()) };
        let ticks = line.text.len() - line.text.trim_start_matches(['`', '~']).len();
        let language = line.text[ticks..].trim();
        let is_fence = ticks >= 3 && !language.contains('`');
        match fence {
            Some((opening, _)) if is_fence && ticks >= opening && language.is_empty() => fence = None,
            None | Some((_, false)) if is_fence => {
                let is_prose = matches!(language, "" | "text" | "txt" | "plaintext" | "markdown" | "md" | "console");
                fence = Some((ticks, !is_prose));
            }
            _ => {}
        }
        while json.next_if(|span| span.end <= start).is_some() {}
        let is_json = json.peek().is_some_and(|span| span.start <= start);
        in_hunk = raw.starts_with("@@ -") || (in_hunk && raw.starts_with([' ', '+', '-', '\\']));
        let is_code =
            in_hunk || is_fence || is_json || raw.len() > MAX_LINE_BYTES || fence.is_some_and(|(_, code)| code);
        if is_code { MarkdownLine { shape: LineShape::Code, text: "", ..line } } else { line }
    };
    text.split_inclusive('\n').map(line).collect()
}

fn parse_line(raw: &str) -> MarkdownLine<'_> {
    let text = raw.trim_start_matches(|c: char| c.is_whitespace() || c == '>' || c == '\u{feff}');
    let indent = raw[..raw.len() - text.len()].chars().map(|c| if c == '\t' { 4 } else { 1 }).sum();
    let hashes = text.len() - text.trim_start_matches('#').len();
    let (shape, text) = if text.chars().all(|c| matches!(c, '-' | '=' | '*' | '_' | '─' | '━' | ' ')) {
        (LineShape::Blank, "")
    } else if text.starts_with(['|', '│']) {
        (LineShape::Row, text)
    } else if (1..=6).contains(&hashes) && text[hashes..].starts_with(char::is_whitespace) {
        let title = text[hashes..].trim_end_matches('#').trim();
        (LineShape::Heading(hashes), after_marker(title).unwrap_or(title))
    } else if let Some(item) = after_marker(text) {
        (LineShape::Item, item.strip_prefix("[ ] ").unwrap_or(item))
    } else {
        (LineShape::Plain, text)
    };
    MarkdownLine { raw, text, shape, indent, is_marked: false }
}

/// The text after a bullet, or a number such as `3.` or `3)`.
pub fn after_marker(text: &str) -> Option<&str> {
    let unnumbered = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = match text.len() - unnumbered.len() {
        0 => text.strip_prefix(['-', '*', '+', '•', '◦', '‣', '–']),
        1..=4 => unnumbered.strip_prefix(['.', ')']),
        _ => None,
    };
    rest.filter(|rest| rest.starts_with(char::is_whitespace)).map(str::trim_start)
}

/// The text without bold marks and backslash escapes. Code, `**kwargs` and `__init__` stay as they are.
pub fn plain(text: &str) -> String {
    if memchr::memchr2(b'*', b'\\', text.as_bytes()).is_none() {
        return text.to_owned();
    }
    let mut plain = String::new();
    let mut in_code = false;
    let mut opened = None;
    let mut rest = text;
    while let Some(c) = rest.chars().next() {
        let after = &rest[c.len_utf8()..];
        in_code ^= c == '`';
        if let Some(after) = rest.strip_prefix("**").filter(|_| !in_code) {
            let closes =
                !plain.ends_with(char::is_whitespace) && !after.starts_with(|c: char| c.is_ascii_alphanumeric());
            match opened.take().filter(|_| closes) {
                Some(at) => plain.replace_range(at..at + 2, ""),
                None => {
                    opened = (!plain.ends_with(|c: char| c.is_ascii_alphanumeric())).then_some(plain.len());
                    plain.push_str("**");
                }
            }
            rest = after;
            continue;
        }
        if in_code || c != '\\' || !after.starts_with(|c| "_*[]<>#|~&$@".contains(c)) {
            plain.push(c);
        }
        rest = after;
    }
    plain
}

/// The lines that belong to the statement at `at`: its section, or what is indented beneath it.
pub fn extent(lines: &[MarkdownLine], at: usize) -> Range<usize> {
    let statement_line = lines[at];
    let belongs = |line: &&MarkdownLine| match (statement_line.heading_level(), line.heading_level()) {
        (Some(own_level), Some(level)) => level > own_level && level == 7,
        (Some(_), None) => true,
        (None, _) => matches!(line.shape, LineShape::Blank | LineShape::Code) || line.indent > statement_line.indent,
    };
    at + 1..at + 1 + lines[at + 1..].iter().take(60).take_while(belongs).count()
}
