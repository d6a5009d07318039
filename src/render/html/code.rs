//! Highlights source code as lines of HTML, with the grammars that the symbol index uses.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use bugjury_core::process;
use bugjury_engine::index::Language;
use minijinja::Value;
use tree_sitter_highlight::{HighlightConfiguration, HighlightEvent, Highlighter};

use super::text::escaped;

/// A larger file is shown without highlighting.
const MAX_BYTES: usize = 300_000;
/// The grammars' highlight names, each with its class in the style sheet.
const CLASSES: [(&str, &str); 11] = [
    ("keyword", "k"),
    ("string", "s"),
    ("escape", "n"),
    ("number", "n"),
    ("constant", "n"),
    ("comment", "c"),
    ("function", "f"),
    ("type", "t"),
    ("constructor", "t"),
    ("attribute", "t"),
    ("variable.builtin", "k"),
];

pub fn lines(path: &str, source: &str) -> Vec<Value> {
    let highlighted = Language::of(path).filter(|_| source.len() <= MAX_BYTES).and_then(|it| highlighted(it, source));
    let html = highlighted.unwrap_or_else(|| escaped(source));
    html.lines().map(|line| Value::from_safe_string(line.to_owned())).collect()
}

/// Returns the highlighted HTML. No element spans two lines, so the result can be split into lines.
fn highlighted(language: Language, source: &str) -> Option<String> {
    let configuration = configuration(language)?;
    let mut highlighter = Highlighter::new();
    let mut open_classes = Vec::new();
    let mut html = String::new();
    for event in highlighter.highlight(&configuration, source.as_bytes(), None, None, |_| None).ok()? {
        match event.ok()? {
            HighlightEvent::HighlightStart(found) => open_classes.push(CLASSES[found.0].1),
            HighlightEvent::HighlightEnd => {
                open_classes.pop();
            }
            HighlightEvent::Source { start, end } => {
                let piece = escaped(source.get(start..end)?);
                html += &match open_classes.last() {
                    Some(class) => {
                        let opening = format!("<span class=\"{class}\">");
                        format!("{opening}{}</span>", piece.replace('\n', &format!("</span>\n{opening}")))
                    }
                    None => piece,
                };
            }
        }
    }
    Some(html)
}

/// Compiling a grammar's queries is slow, so each is compiled once.
fn configuration(language: Language) -> Option<Arc<HighlightConfiguration>> {
    static COMPILED: Mutex<BTreeMap<Language, Option<Arc<HighlightConfiguration>>>> = Mutex::new(BTreeMap::new());
    let compile = || {
        let grammar = language.grammar();
        let queries = grammar.highlight_queries.join("\n");
        let mut compiled = HighlightConfiguration::new((grammar.load)(), grammar.name, &queries, "", "").ok()?;
        compiled.configure(&CLASSES.map(|(name, _)| name));
        Some(Arc::new(compiled))
    };
    process::locked(&COMPILED).entry(language).or_insert_with(compile).clone()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(path: &str, source: &str) -> Vec<String> {
        lines(path, source).iter().map(Value::to_string).collect()
    }

    #[test]
    fn every_language_with_a_grammar_is_coloured() {
        for ending in ["rs", "py", "js", "ts", "tsx", "go", "java", "c", "cpp"] {
            let line = shown(&format!("a.{ending}"), "x = \"<b>\";").concat();
            assert!(line.contains("<span class=\"s\">") && !line.contains("<b>"), "{ending}: {line}");
        }
        assert_eq!(shown("a.txt", "<b>\r\n\tx\u{202e}\n"), ["&lt;b&gt;", "    x\\u{202e}"]);
    }

    #[test]
    fn a_comment_over_two_lines_is_closed_on_each() {
        assert_eq!(
            shown("a.c", "/* a\nb */\n"),
            ["<span class=\"c\">&#x2f;* a</span>", "<span class=\"c\">b *&#x2f;</span>"]
        );
    }
}
