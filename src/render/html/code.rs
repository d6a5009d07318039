//! Source code as lines of HTML, coloured by the grammars that the symbol index has.

use std::sync::OnceLock;

use minijinja::Value;
use tree_sitter_highlight::{HighlightConfiguration, HighlightEvent, Highlighter};

use super::text::escaped;
use crate::index::Language;

/// A larger file is shown plain.
const MAX_BYTES: usize = 300_000;
/// The grammars' names for what they find, each with its class in the style sheet.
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
    let coloured = Language::of(path).filter(|_| source.len() <= MAX_BYTES).and_then(|it| coloured(it, source));
    let html = coloured.unwrap_or_else(|| escaped(source));
    html.lines().map(|line| Value::from_safe_string(line.to_owned())).collect()
}

/// No element spans two lines.
fn coloured(language: Language, source: &str) -> Option<String> {
    let mut highlighter = Highlighter::new();
    let mut open = Vec::new();
    let mut html = String::new();
    for event in highlighter.highlight(configuration(language)?, source.as_bytes(), None, None, |_| None).ok()? {
        match event.ok()? {
            HighlightEvent::HighlightStart(found) => open.push(CLASSES[found.0].1),
            HighlightEvent::HighlightEnd => drop(open.pop()),
            HighlightEvent::Source { start, end } => {
                let piece = escaped(source.get(start..end)?);
                html += &match open.last() {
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

fn configuration(language: Language) -> Option<&'static HighlightConfiguration> {
    static COMPILED: [OnceLock<Option<HighlightConfiguration>>; 9] = [const { OnceLock::new() }; 9];
    let compile = || {
        let script = tree_sitter_javascript::HIGHLIGHT_QUERY;
        let typed = tree_sitter_typescript::HIGHLIGHTS_QUERY;
        let c = tree_sitter_c::HIGHLIGHT_QUERY;
        let (grammar, queries) = match language {
            Language::Rust => (tree_sitter_rust::LANGUAGE, [tree_sitter_rust::HIGHLIGHTS_QUERY, ""]),
            Language::Python => (tree_sitter_python::LANGUAGE, [tree_sitter_python::HIGHLIGHTS_QUERY, ""]),
            Language::JavaScript => (tree_sitter_javascript::LANGUAGE, [script, ""]),
            Language::TypeScript => (tree_sitter_typescript::LANGUAGE_TYPESCRIPT, [script, typed]),
            Language::Tsx => (tree_sitter_typescript::LANGUAGE_TSX, [script, typed]),
            Language::Go => (tree_sitter_go::LANGUAGE, [tree_sitter_go::HIGHLIGHTS_QUERY, ""]),
            Language::Java => (tree_sitter_java::LANGUAGE, [tree_sitter_java::HIGHLIGHTS_QUERY, ""]),
            Language::C => (tree_sitter_c::LANGUAGE, [c, ""]),
            Language::Cpp => (tree_sitter_cpp::LANGUAGE, [c, tree_sitter_cpp::HIGHLIGHT_QUERY]),
        };
        let mut compiled =
            HighlightConfiguration::new(grammar.into(), language.name(), &queries.join("\n"), "", "").ok()?;
        compiled.configure(&CLASSES.map(|(name, _)| name));
        Some(compiled)
    };
    COMPILED[language as usize].get_or_init(compile).as_ref()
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
