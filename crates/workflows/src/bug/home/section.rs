//! One bug's part of a Markdown file that people and other bugs share.

use std::ops::Range;

use bugjury_core::text;

pub struct Section {
    pub file: String,
    /// What a new file starts with.
    pub preamble: String,
    /// What its first line starts with. A heading's section runs to the next heading that is no deeper; another is one line.
    pub key: String,
    pub text: String,
    /// A new one goes at the end of the section of the first of these headings that the file has, or else of the file.
    pub within: &'static [&'static str],
}

fn depth(line: &str) -> Option<usize> {
    Some(line.bytes().take_while(|byte| *byte == b'#').count())
        .filter(|depth| *depth > 0 && line[*depth..].starts_with(' '))
}

/// Without the blank lines at its end.
pub fn span(text: &str, is_first: impl Fn(&str) -> bool) -> Option<Range<usize>> {
    let mut lines =
        text.split_inclusive('\n').scan(0, |at, line| Some((std::mem::replace(at, *at + line.len()), line)));
    let (start, first) = lines.find(|(_, line)| is_first(line))?;
    let is_next = |line: &str| depth(first).is_none_or(|own| depth(line).is_some_and(|its| its <= own));
    let end = lines.find(|(_, line)| is_next(line)).map_or(text.len(), |(at, _)| at);
    Some(start..start + text[start..end].trim_end().len())
}

/// The section under each heading that the pattern matches, with what its group matched.
pub fn headed<'a>(text: &'a str, pattern: &str) -> Vec<(String, &'a str)> {
    let pattern = text::pattern(pattern);
    let mut found = Vec::new();
    for heading in pattern.captures_iter(text) {
        let rest = &text[heading.get_match().start()..];
        found.extend(span(rest, |_| true).map(|range| (heading[1].to_owned(), &rest[range])));
    }
    found
}

impl Section {
    pub fn put_into(&self, old: Option<&[u8]>) -> String {
        let old =
            old.map(text::decode_saved).filter(|old| !old.trim().is_empty()).unwrap_or(self.preamble.as_str().into());
        let mut new = old.replace("\r\n", "\n");
        let own = self.text.trim_end();
        if let Some(range) = span(&new, |line| format!("{}\n", line.trim_end()).starts_with(&self.key)) {
            new.replace_range(range, own);
        } else {
            let holder = self.within.iter().find_map(|heading| span(&new, |line| line.starts_with(heading)));
            let end = holder.map_or(new.trim_end().len(), |range| range.end);
            let follows_an_item =
                own.starts_with("- ") && new[..end].lines().next_back().is_some_and(|line| line.starts_with("- "));
            new.insert_str(
                end,
                &format!(
                    "{}{own}",
                    if end == 0 {
                        ""
                    } else if follows_an_item {
                        "\n"
                    } else {
                        "\n\n"
                    }
                ),
            );
        }
        let new = if new.ends_with('\n') { new } else { new + "\n" };
        if old.contains("\r\n") { new.replace('\n', "\r\n") } else { new }
    }
}
