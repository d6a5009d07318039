//! Finds, replaces and inserts one bug's section in a Markdown file that also holds other text.

use std::ops::Range;

use bugjury_core::text;

pub struct Section {
    pub file: String,
    /// The text that the file starts with if it has to be created.
    pub preamble: String,
    /// The start of the section's first line. If that line is a heading, the section runs to the next heading that is
    /// no deeper. Otherwise the section is that one line.
    pub key: String,
    pub text: String,
    /// The headings under which a new section may go. It is added at the end of the first that the file has, or else at
    /// the end of the file.
    pub within: &'static [&'static str],
}

/// Returns the level of a Markdown heading, or `None` if the line is not a heading.
fn depth(line: &str) -> Option<usize> {
    Some(line.bytes().take_while(|byte| *byte == b'#').count())
        .filter(|depth| *depth > 0 && line[*depth..].starts_with(' '))
}

/// Returns the byte range of the section whose first line matches `is_first`, without its trailing blank lines.
pub fn span(text: &str, is_first: impl Fn(&str) -> bool) -> Option<Range<usize>> {
    let mut lines =
        text.split_inclusive('\n').scan(0, |at, line| Some((std::mem::replace(at, *at + line.len()), line)));
    let (start, first) = lines.find(|(_, line)| is_first(line))?;
    let is_next = |line: &str| depth(first).is_none_or(|level| depth(line).is_some_and(|next| next <= level));
    let end = lines.find(|(_, line)| is_next(line)).map_or(text.len(), |(at, _)| at);
    Some(start..start + text[start..end].trim_end().len())
}

/// For each heading that `pattern` matches, returns what its first group matched and the whole section.
pub fn matching_sections<'a>(text: &'a str, pattern: &str) -> Vec<(String, &'a str)> {
    let pattern = text::pattern(pattern);
    let mut found = Vec::new();
    for heading in pattern.captures_iter(text) {
        let rest = &text[heading.get_match().start()..];
        found.extend(span(rest, |_| true).map(|range| (heading[1].to_owned(), &rest[range])));
    }
    found
}

impl Section {
    /// Returns the file's text with this section replaced or added. The file's line endings are kept.
    pub fn put_into(&self, old: Option<&[u8]>) -> String {
        let old =
            old.map(text::decode_saved).filter(|old| !old.trim().is_empty()).unwrap_or(self.preamble.as_str().into());
        let mut new = old.replace("\r\n", "\n");
        let section = self.text.trim_end();
        if let Some(range) = span(&new, |line| format!("{}\n", line.trim_end()).starts_with(&self.key)) {
            new.replace_range(range, section);
        } else {
            let parent = self.within.iter().find_map(|heading| span(&new, |line| line.starts_with(heading)));
            let end = parent.map_or(new.trim_end().len(), |range| range.end);
            let follows_an_item =
                section.starts_with("- ") && new[..end].lines().next_back().is_some_and(|line| line.starts_with("- "));
            let separator = if end == 0 {
                ""
            } else if follows_an_item {
                "\n"
            } else {
                "\n\n"
            };
            new.insert_str(end, &format!("{separator}{section}"));
        }
        let new = if new.ends_with('\n') { new } else { new + "\n" };
        if old.contains("\r\n") { new.replace('\n', "\r\n") } else { new }
    }
}
