//! Puts untrusted text into HTML. The text cannot add a link, an image or any element of its own choosing.

use bugjury_core::error::Result;
use bugjury_core::text::{self, count};
use bugjury_testrun::experiment::ExperimentResult;
use minijinja::{HtmlEscape, Output, State, Value};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use serde::Deserialize;

/// The templates' formatter. It prints null as nothing, and escapes markup and any character that could hide or reorder
/// the text around it.
pub fn print(out: &mut Output, state: &mut State, value: &Value) -> Result<(), minijinja::Error> {
    match value.as_str().filter(|_| !value.is_safe()) {
        Some(untrusted) => Ok(out.write_str(&escaped(untrusted))?),
        None if value.is_none() => Ok(()),
        None => minijinja::escape_formatter(out, state, value),
    }
}

pub fn escaped(untrusted: &str) -> String {
    HtmlEscape(&escape_control_characters(untrusted)).to_string()
}

/// Escapes the markup in a form field's value, and nothing else, so that saving the form does not alter the text.
pub fn editable(untrusted: &str) -> Value {
    Value::from_safe_string(HtmlEscape(untrusted).to_string())
}

fn escape_control_characters(untrusted: &str) -> String {
    let line = |line: &str| text::escape_controls_in_code(line.strip_suffix('\r').unwrap_or(line));
    untrusted.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

/// Renders spans between backticks as code, and everything else as plain text.
pub fn prose(untrusted: &str) -> Value {
    let pieces: Vec<_> = untrusted.split('`').collect();
    if pieces.len() % 2 == 0 || untrusted.contains("``") {
        return Value::from_safe_string(escaped(untrusted));
    }
    let piece = |(position, piece): (usize, &&str)| match position % 2 {
        0 => escaped(piece),
        _ => format!("<code>{}</code>", escaped(piece)),
    };
    Value::from_safe_string(pieces.iter().enumerate().map(piece).collect())
}

/// Renders Markdown. Any HTML in it is shown as text, and so is the target of a link or an image.
pub fn markdown(untrusted: &str) -> Value {
    let source = escape_control_characters(untrusted);
    let mut targets = Vec::new();
    let mut html = String::new();
    let events = Parser::new_ext(&source, Options::ENABLE_STRIKETHROUGH).filter_map(|event| match event {
        Event::Html(markup) | Event::InlineHtml(markup) | Event::Text(markup) => {
            Some(Event::Text(escape_control_characters(&markup).into()))
        }
        Event::Start(Tag::HtmlBlock) => Some(Event::Start(Tag::Paragraph)),
        Event::End(TagEnd::HtmlBlock) => Some(Event::End(TagEnd::Paragraph)),
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
            targets.push(dest_url);
            None
        }
        Event::End(TagEnd::Link | TagEnd::Image) => {
            Some(Event::Text(format!(" ({})", escape_control_characters(&targets.pop()?)).into()))
        }
        Event::Start(Tag::Heading { .. }) => Some(Event::Start(Tag::Heading {
            level: HeadingLevel::H2,
            id: None,
            classes: Vec::new(),
            attrs: Vec::new(),
        })),
        Event::End(TagEnd::Heading(_)) => Some(Event::End(TagEnd::Heading(HeadingLevel::H2))),
        Event::Start(Tag::CodeBlock(_)) => Some(Event::Start(Tag::CodeBlock(pulldown_cmark::CodeBlockKind::Indented))),
        other => Some(other),
    });
    pulldown_cmark::html::push_html(&mut html, events);
    Value::from_safe_string(html)
}

/// Percent-encodes one segment of a URL's path, or a value in its query.
pub fn segment(untrusted: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    utf8_percent_encode(untrusted, RESERVED).to_string()
}

pub fn ago(timestamp: &str) -> String {
    let Ok(then) = timestamp.parse::<jiff::Timestamp>() else { return timestamp.to_owned() };
    match usize::try_from((jiff::Timestamp::now().as_second() - then.as_second()) / 60).unwrap_or(0) {
        0 => "just now".into(),
        minutes @ ..60 => format!("{} ago", count(minutes, "minute")),
        minutes @ ..1440 => format!("{} ago", count(minutes / 60, "hour")),
        minutes => format!("{} ago", count(minutes / 1440, "day")),
    }
}

/// Picks the few lines that say what an experiment got on each side.
pub fn key_lines(result: Value) -> Value {
    let result = ExperimentResult::deserialize(serde_json::json!(result)).ok();
    let sides = result.iter().flat_map(|result| result.sides().into_iter().zip(result.key_lines()));
    let sides =
        sides.map(|((name, run), (_, lines))| serde_json::json!({"name": name, "ending": run.ending, "lines": lines}));
    Value::from(minijinja::value::Serde(sides.collect::<Vec<_>>()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_link_shows_where_it_would_lead() {
        let shown = markdown("# A\n[fix](javascript:alert(1)) `a<b`").to_string();
        assert_eq!(shown, "<h2>A</h2>\n<p>fix (javascript:alert(1)) <code>a&lt;b</code></p>\n");
    }

    proptest! {
        #![proptest_config(bugjury_core::seeded!(2000))]
        #[test]
        fn foreign_text_adds_no_attribute_and_only_plain_elements(
            untrusted in r#"(```|<script>|<img src=x>|!\[a\]\(b\)|\[a\]\(javascript:b\)|<http://a>|\n# |\n\n|\n- |&#x202e;|\u{202e}|\x1b|[ -~]){0,14}"#
        ) {
            let plain = text::pattern(r#"</?(p|h2|pre|code|em|strong|del|ul|ol|li|blockquote)>|<(hr|br) />|<ol start="\d+">"#);
            for html in [markdown(&untrusted).to_string(), prose(&untrusted).to_string()] {
                prop_assert!(!plain.replace_all(&html, "").contains(['<', '\u{202e}', '\x1b']), "{html}");
            }
        }
    }
}
