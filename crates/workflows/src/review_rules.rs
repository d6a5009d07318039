//! The project's review rules in `.bugjury/rules.md`, and the reasons for dropped findings that they are drafted from.
//!
//! The file is Markdown. Each item of a list is a rule. A heading of the second level or below names the paths that the
//! rules under it apply to, as `.gitignore` patterns. Rules under no such heading apply everywhere.

use bugjury_backlog::store::{Item, ItemStatus};
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::markdown::{code, prose};
use bugjury_core::secret;
use bugjury_core::text::{self, collapse_whitespace};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use pulldown_cmark::{Event, HeadingLevel, Parser, Tag, TagEnd};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const RULES_FILE: &str = ".bugjury/rules.md";
const MAX_FILE_BYTES: usize = 256 << 10;
const MAX_REASON_BYTES: usize = 600;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReviewRule {
    /// The patterns of the paths that it applies to. With none, it applies everywhere.
    pub paths: Vec<String>,
    pub text: String,
}

/// Why a person said no to a finding.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StatedReason {
    pub id: String,
    pub file: Option<String>,
    pub title: String,
    pub reason: String,
}

impl StatedReason {
    pub fn new(id: &str, file: Option<&str>, title: &str, reason: &str) -> Self {
        let line = |text: &str| text::clip(&secret::mask(&collapse_whitespace(text)), MAX_REASON_BYTES).into_owned();
        Self { id: id.to_owned(), file: file.map(str::to_owned), title: line(title), reason: line(reason) }
    }

    /// Returns `None` unless a person dropped or rejected the item, and said why.
    pub fn of_item(item: &Item) -> Option<Self> {
        let is_refused =
            matches!(item.status, ItemStatus::Dropped | ItemStatus::Rejected) && item.duplicate_of.is_none();
        let reason = item.reason.as_ref().filter(|_| is_refused)?;
        Some(Self::new(item.name(), item.file.as_deref(), &item.title, reason))
    }
}

/// Builds a matcher from patterns as `.gitignore` has them.
pub fn path_matcher(patterns: &[String]) -> Result<Gitignore, ignore::Error> {
    let mut builder = GitignoreBuilder::new(".");
    builder.allow_unclosed_class(false);
    for pattern in patterns {
        // People write `./docs` for what git spells `/docs`.
        builder.add_line(None, &pattern.strip_prefix("./").map_or(pattern.clone(), |rest| format!("/{rest}")))?;
    }
    builder.build()
}

impl ReviewRule {
    pub fn covers_any<'a>(&self, files: impl IntoIterator<Item = &'a str>) -> bool {
        let covers = |matcher: Gitignore| {
            files
                .into_iter()
                .any(|file| !file.starts_with('/') && matcher.matched_path_or_any_parents(file, false).is_ignore())
        };
        self.paths.is_empty() || path_matcher(&self.paths).is_ok_and(covers)
    }

    /// Writes the rule as a section of the file. `sources` are the ids of the findings that it was drafted from.
    pub fn section(&self, sources: &[String]) -> String {
        let paths = Vec::from_iter(self.paths.iter().map(|pattern| code(pattern))).join(", ");
        format!("## {paths}\n\n- {} <!-- From: {} -->\n", prose(&self.text), prose(&sources.join(" ")))
    }
}

/// Decodes the file as an editor saved it, or fails if it is too large.
pub fn decode(bytes: &[u8]) -> Result<String> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(Error::new(Code::ConfigInvalid, format!("{RULES_FILE} is over 256 KiB. Keep fewer rules.")));
    }
    Ok(text::decode_saved(bytes).into_owned())
}

pub fn parse(file: &str) -> Result<Vec<ReviewRule>> {
    // Some keyboards type a no-break space after `-` or `#`, and Markdown would then see no item or heading.
    // Nor would it after the colour codes of text that was saved from a terminal.
    let file = &console::strip_ansi_codes(file).replace('\u{a0}', " ");
    let mut rules = Vec::new();
    let mut paths = Vec::new();
    let mut depth = 0;
    let mut words = String::new();
    for (event, range) in Parser::new(file).into_offset_iter() {
        let source = &file[range];
        match event {
            Event::Start(Tag::Heading { level: HeadingLevel::H1, .. }) if depth == 0 => paths.clear(),
            Event::Start(Tag::Heading { .. }) if depth == 0 => paths = patterns_in(source)?,
            Event::Start(Tag::Item) => depth += 1,
            Event::End(TagEnd::Item) if depth == 1 => {
                depth = 0;
                let text = secret::mask(&collapse_whitespace(&std::mem::take(&mut words)));
                rules.extend((!text.is_empty()).then(|| ReviewRule { paths: paths.clone(), text }));
            }
            Event::End(TagEnd::Item) => depth -= 1,
            _ if depth == 0 => {}
            Event::Text(part) => words += &part,
            Event::Code(_) => words += source,
            Event::InlineHtml(_) if !source.starts_with("<!--") => words += source,
            // What reads as emphasis is often a name, such as `__init__`.
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => words += &source[..1],
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => words += &source[..2],
            _ => words.push(' '),
        }
    }
    Ok(rules)
}

/// Returns the patterns in a heading: its spans of code or, if it has none, what stands between its commas.
fn patterns_in(heading: &str) -> Result<Vec<String>> {
    let line = heading.lines().next().unwrap_or_default().trim().trim_matches('#').trim().trim_end_matches(':');
    let spans = Parser::new(heading)
        .filter_map(|event| if let Event::Code(span) = event { Some(span.into_string()) } else { None });
    let mut patterns: Vec<_> = spans.collect();
    if patterns.is_empty() {
        patterns = line.split(',').map(|pattern| pattern.trim().to_owned()).collect();
    }
    match path_matcher(&patterns) {
        Ok(_) => Ok(patterns),
        Err(cause) => {
            Err(Error::new(Code::ConfigInvalid, format!("{RULES_FILE} has a bad pattern: {cause}. Correct it.")))
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn rule(paths: &[&str], text: &str) -> ReviewRule {
        ReviewRule { paths: paths.iter().map(|path| (*path).to_owned()).collect(), text: text.into() }
    }

    #[test]
    fn rules_are_the_items_of_lists_under_the_paths_of_their_headings() {
        let file = "# Rules\r\nProse is no rule.\r\n\r\n*\u{a0}Everywhere.\r\n\r\n## src/**/*.py, ./tools/ ##\r\n\r\n1. __init__ may\r\n   \
                    be `slow`. <!-- note -->\r\n   - Even twice.\r\n\r\n```\r\n- An example.\r\n```\r\n### Old `*.{c,h}`\r\n- A Vec<u8> leaks.\r\n\
                    <!--\r\n- Switched off.\r\n-->\r\n# More\r\n\u{1b}[1m- Again everywhere.\u{1b}[0m";
        let rules = parse(file).unwrap();
        let expected = [
            rule(&[], "Everywhere."),
            rule(&["src/**/*.py", "./tools/"], "__init__ may be `slow`. Even twice."),
            rule(&["*.{c,h}"], "A Vec<u8> leaks."),
            rule(&[], "Again everywhere."),
        ];
        assert_eq!(rules, expected);
        let covered = ["src/a/b.py", "tools/x/y.sh", "a/tools/y.sh", "b.py"].map(|file| rules[1].covers_any([file]));
        assert_eq!(covered, [true, true, false, false]);
        assert!(parse("## src/[a\n- A rule.").unwrap_err().message.contains("bad pattern"));
        assert!(!parse("##\n- A rule.").unwrap()[0].covers_any(["a.py"]));
    }

    proptest! {
        #![proptest_config(bugjury_core::seeded!(256))]
        #[test]
        fn a_drafted_rule_reads_back_as_itself_and_adds_no_other(text in "[a-z][a-z#*_<>!\\-\n \\[\\]]{0,30}", source in "[a-z>\\-\n#]{1,12}") {
            let drafted = rule(&["src/**", "*.py"], &collapse_whitespace(&text));
            let file = format!("{}\n{}", rule(&["src/**", "*.py"], &text).section(&[source]), rule(&["b"], "Last.").section(&[]));
            prop_assert_eq!(parse(&file).unwrap(), [drafted, rule(&["b"], "Last.")]);
        }
    }
}
