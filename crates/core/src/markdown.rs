//! Escapes untrusted text for Markdown, so that it can add no structure other than spans of inline code.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::{self, collapse_whitespace, escape_controls};

/// Renders untrusted text on one line. Its `code` spans stay code, and everything else is escaped.
pub fn prose(untrusted: &str) -> String {
    outside_code_spans(untrusted, escape)
}

fn outside_code_spans(untrusted: &str, escape: fn(&str) -> String) -> String {
    let line = escape_controls(&collapse_whitespace(untrusted));
    let pieces: Vec<_> = line.split('`').collect();
    if pieces.len() % 2 == 0 || line.contains("``") {
        return escape(&line);
    }
    pieces
        .iter()
        .enumerate()
        .map(|(position, piece)| if position % 2 == 0 { escape(piece) } else { format!("`{piece}`") })
        .collect()
}

/// Like `prose`, for a comment on a forge. There a backslash does not stop an @mention or a link to an issue, but a word
/// joiner (U+2060) does. GitLab has more such references: `!1`, `%1`, `~label`, `$1`, `&1`, `[epic:1]`, `*iteration:1`.
pub fn public_prose(untrusted: &str) -> String {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| text::pattern(r#"([@#])|([!%~$&])([\w"\\.?-])|([\[*])([A-Za-z_\\]+:)"#));
    outside_code_spans(untrusted, |plain| REFERENCE.replace_all(&escape(plain), "$1$2$4\u{2060}$3$5").into_owned())
}

fn escape(plain: &str) -> String {
    let mut escaped = String::new();
    for (at, c) in plain.char_indices() {
        let follows_a_number = || at > 0 && plain[..at].bytes().all(|byte| byte.is_ascii_digit());
        let is_special = match c {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '#' | '|' | '~' | '&' | '$' | '@' => true,
            // The start of a list, a rule or an underline.
            '-' | '+' | '=' => at == 0,
            ')' => follows_a_number(),
            // The start of a numbered list, or a bare URL, which GitHub would make a link.
            '.' => follows_a_number() || plain[..at].ends_with("www"),
            ':' => plain[at..].starts_with("://"),
            _ => false,
        };
        escaped.extend(is_special.then_some('\\'));
        escaped.push(c);
    }
    escaped
}

/// Renders untrusted text as a span of inline code.
pub fn code(untrusted: &str) -> String {
    let shown = escape_controls(untrusted);
    match text::longest_backtick_run(&shown) {
        0 => format!("`{shown}`"),
        longest => format!("{0} {shown} {0}", "`".repeat(longest + 1)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded!(2000))]
        #[test]
        fn foreign_text_adds_no_structure(untrusted in r"(```|~~~|<img src=x>|!\[a\]\(b\)|\n# |\n\n|&lt;|1\. |    |http://a|\x1b\[2J|[ -~]){0,12}") {
            for markdown in [prose(&untrusted), format!("{} x", code(&untrusted))] {
                for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH) {
                    let is_text = matches!(event, Event::Text(_) | Event::Code(_) | Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph));
                    prop_assert!(is_text && !markdown.contains(char::is_control), "{markdown} gave {event:?}");
                }
            }
        }
    }

    #[test]
    fn a_comment_refers_to_nothing_on_a_forge() {
        let shown = public_prose("@a #1 !1 %\"b c\" ~d $1 &1 [work_item:1] *iteration:1 `@a !1` 5% x[1:] !!2 ~@a");
        let expected = "@^a #^1 !^1 %^\"b c\" ~^d $^1 &^1 [^work_item:1] *^iteration:1 `@a !1` 5% x[1:] !!^2 ~^@^a";
        assert_eq!(shown.replace('\\', "").replace('\u{2060}', "^"), expected);
    }

    #[test]
    fn inline_code_stays_code() {
        assert_eq!(prose("`a_b<T>` is *not*\nclosed"), r"`a_b<T>` is \*not\* closed");
    }
}
