//! Renders a recon's report as Markdown. A model's answer keeps its paragraphs, lists and code blocks, and any other
//! markup in it is escaped.

use bugjury_core::markdown::{code, prose};
use bugjury_core::text::{self, escape_controls_in_code};

use super::report::ReconReport;

#[derive(Debug, PartialEq)]
pub enum AnswerBlock {
    Paragraph(String),
    Item { is_nested: bool, marker: String, text: String },
    Code(String),
}

/// Splits a model's answer into paragraphs, list items and code blocks.
pub fn blocks(answer: &str) -> Vec<AnswerBlock> {
    let mut blocks = Vec::new();
    let mut is_open = false;
    let mut lines = answer.lines();
    while let Some(line) = lines.next() {
        let (first, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
        let number =
            first.strip_suffix(['.', ')']).filter(|digits| digits.parse::<u16>().is_ok() && !digits.starts_with('+'));
        let was_open = std::mem::replace(&mut is_open, !first.is_empty());
        match blocks.last_mut() {
            _ if first.is_empty() => {}
            _ if first.starts_with("```") => {
                let inside = lines.by_ref().take_while(|line| !line.trim_start().starts_with("```"));
                blocks.push(AnswerBlock::Code(inside.map(|line| escape_controls_in_code(line) + "\n").collect()));
            }
            _ if !rest.is_empty() && (matches!(first, "-" | "*") || number.is_some()) => {
                blocks.push(AnswerBlock::Item {
                    is_nested: line.starts_with([' ', '\t']) && matches!(blocks.last(), Some(AnswerBlock::Item { .. })),
                    marker: number.map_or("-".into(), |number| format!("{number}.")),
                    text: rest.to_owned(),
                })
            }
            Some(AnswerBlock::Paragraph(text) | AnswerBlock::Item { text, .. }) if was_open => {
                *text += &format!(" {line}")
            }
            _ => blocks.push(AnswerBlock::Paragraph(line.to_owned())),
        }
    }
    blocks
}

impl ReconReport {
    pub fn markdown(&self) -> String {
        let list =
            |lines: &[String]| lines.iter().map(|line| format!("- {}", prose(line))).collect::<Vec<_>>().join("\n");
        let diagram = self.diagram.as_ref().map(|diagram| {
            let left_out = self.arrows_left_out().map(|sentence| format!(" {sentence}")).unwrap_or_default();
            format!("The subsystems, and the strongest imports between them. A number counts importing files.{left_out}\n\n```mermaid\n{diagram}\n```")
        });
        let files = self.files().iter().map(|name| code(name)).collect::<Vec<_>>().join(", ");
        let parts = [
            Some(format!("# {}\n\n{}", prose(&self.question), self.status_sentence())),
            Some(format!("## Answer\n\n{}", render_answer(&self.answer))),
            diagram,
            Some("## Corrections".to_owned()),
            Some(if self.corrections.is_empty() { self.no_corrections().to_owned() } else { list(&self.corrections) }),
            Some(format!("## Coverage\n\n{}", list(&self.coverage()))),
            Some(format!("## Artifacts\n\n{} holds {files}.\n", code(&self.artifacts))),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
    }
}

fn render_answer(answer: &str) -> String {
    let mut page = String::new();
    let mut in_list = false;
    for block in blocks(answer) {
        let follows_item = std::mem::replace(&mut in_list, matches!(block, AnswerBlock::Item { .. }));
        page += if in_list && follows_item { "\n" } else { "\n\n" };
        page += &match block {
            AnswerBlock::Paragraph(text) => prose(&text),
            AnswerBlock::Code(lines) => text::fenced(&lines),
            AnswerBlock::Item { is_nested, marker, text } => {
                format!("{}{marker} {}", if is_nested { "    " } else { "" }, prose(&text))
            }
        };
    }
    page.trim_start().to_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    #[test]
    fn paragraphs_lists_and_code_survive() {
        let answer = "It signs\nin `a_b`.\n1) One\n   - inner\n     more\n2. Two\n\n```py\n\tx = 1\n```\n## Coverage";
        assert_eq!(
            render_answer(answer),
            "It signs in `a_b`.\n\n1. One\n    - inner more\n2. Two\n\n```\n    x = 1\n```\n\n\\#\\# Coverage"
        );
    }

    proptest! {
        #![proptest_config(bugjury_core::seeded!(2000))]
        #[test]
        fn an_answer_adds_no_other_structure(answer in r"(```|~~~|<img src=x>|!\[a\]\(b\)|\n# |\n\n|\n- |\n  1\. |\n---|\n> |\r|\x1b\[2J|[ -~]){0,14}") {
            let page = format!("{}\n\n## End", render_answer(&answer));
            let mut headings = 0;
            for event in Parser::new_ext(&page, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
                headings += usize::from(matches!(event, Event::Start(Tag::Heading { .. })));
                let is_plain = matches!(event, Event::Text(_) | Event::Code(_) | Event::End(_) | Event::SoftBreak)
                    || matches!(event, Event::Start(Tag::Paragraph | Tag::List(_) | Tag::Item | Tag::CodeBlock(_) | Tag::Heading { .. }));
                prop_assert!(is_plain, "{page} gave {event:?}");
            }
            prop_assert!(headings == 1 && !page.contains(['\x1b', '\r']), "{}", page);
        }
    }
}
