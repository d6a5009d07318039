//! The report as Markdown. Foreign text can add no structure to it, beyond spans of inline code.

use super::phrases;
use crate::finding::place;
use crate::hunt::report::{Bug, Report, Status, Tried};
use crate::text::{self, count, squeeze, visible};

pub fn report(report: &Report) -> String {
    let headline = match (report.status, report.bugs.len()) {
        (Status::Complete, _) if report.run.is_none() => "Nothing to hunt".to_owned(),
        (Status::Complete, 0) => "No bugs confirmed".to_owned(),
        (Status::Complete, bugs) => count(bugs, "bug"),
        _ => "Incomplete hunt".to_owned(),
    };
    let mut blocks = vec![format!("# {headline}"), code(&report.scope.to_string()), prose(&report.summary)];
    let plain = |lines: &[String]| lines.iter().map(|line| prose(line)).collect::<Vec<_>>();
    blocks.extend(list("Why it is incomplete", plain(&report.incomplete_because)));
    blocks.extend(report.bugs.iter().flat_map(bug));
    blocks.extend(list("Killed by the jury", report.killed.iter().map(tried).collect()));
    blocks.extend(list("Undecided", report.undecided.iter().map(tried).collect()));
    blocks.extend(list("Blind spots", plain(&phrases::blind_spots(report))));
    blocks.extend(phrases::figures(report).map(|figures| format!("---\n\n{}", figures.join(" · "))));
    blocks.join("\n\n") + "\n"
}

fn bug(bug: &Bug) -> Vec<String> {
    let mut blocks = vec![
        format!("## {}: {}", bug.severity.to_string().to_uppercase(), prose(&bug.title)),
        format!("{} · {}", code(&phrases::location(bug)), phrases::provenance(bug)),
    ];
    let line = |(number, code): (usize, &str)| {
        format!(
            "{}{number:>5} | {}\n",
            if Some(number) == bug.line { '>' } else { ' ' },
            visible(&code.replace('\t', "    "))
        )
    };
    blocks.extend(
        (!bug.excerpt.lines.is_empty()).then(|| text::fenced(&bug.excerpt.numbered().map(line).collect::<String>())),
    );
    blocks.extend([prose(&bug.description), format!("**Jury:** {}", prose(&bug.evidence))]);
    blocks.extend(bug.merged.iter().map(|merged| {
        format!("**Also:** {}: {} ({})", code(&place(&merged.file, merged.line)), prose(&merged.title), merged.vote)
    }));
    blocks
}

fn tried(candidate: &Tried) -> String {
    let evidence =
        if candidate.evidence.is_empty() { String::new() } else { format!("\\\n  {}", prose(&candidate.evidence)) };
    format!(
        "**{}** {}: {}{evidence}",
        candidate.vote,
        code(&place(&candidate.file, candidate.line)),
        prose(&candidate.title)
    )
}

fn list(title: &str, items: Vec<String>) -> Option<String> {
    (!items.is_empty()).then(|| format!("## {title}\n\n- {}", items.join("\n- ")))
}

/// Foreign text on one line. Its own `code` stays code, and all else is escaped.
fn prose(foreign: &str) -> String {
    let line = visible(&squeeze(foreign));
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

fn escape(plain: &str) -> String {
    let mut escaped = String::new();
    for (at, c) in plain.char_indices() {
        let is_special = match c {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '#' | '|' | '~' | '&' | '$' | '@' => true,
            // The start of a list, a rule or an underline.
            '-' | '+' | '=' => at == 0,
            ')' => plain[..at].bytes().all(|byte| byte.is_ascii_digit()),
            // The same, or a bare URL, which GitHub would make a link.
            '.' => plain[..at].bytes().all(|byte| byte.is_ascii_digit()) || plain[..at].ends_with("www"),
            ':' => plain[at..].starts_with("://"),
            _ => false,
        };
        escaped.extend(is_special.then_some('\\'));
        escaped.push(c);
    }
    escaped
}

fn code(foreign: &str) -> String {
    let shown = visible(foreign);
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
        #![proptest_config(crate::seeded(2000))]
        #[test]
        fn foreign_text_adds_no_structure(foreign in r"(```|~~~|<img src=x>|!\[a\]\(b\)|\n# |\n\n|&lt;|1\. |    |http://a|\x1b\[2J|[ -~]){0,12}") {
            for markdown in [prose(&foreign), format!("{} x", code(&foreign))] {
                for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH) {
                    let is_text = matches!(event, Event::Text(_) | Event::Code(_) | Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph));
                    prop_assert!(is_text && !markdown.contains(char::is_control), "{markdown} gave {event:?}");
                }
            }
        }
    }

    #[test]
    fn inline_code_stays_code() {
        assert_eq!(prose("`a_b<T>` is *not*\nclosed"), r"`a_b<T>` is \*not\* closed");
    }
}
