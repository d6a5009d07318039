//! Formats a hunt's report as Markdown.

use bugjury_core::event::ReportStatus;
use bugjury_core::finding::place;
use bugjury_core::markdown::{code, prose};
use bugjury_core::text::{count, fenced};
use bugjury_workflows::hunt::experiment::{MarkdownStyle, as_markdown};
use bugjury_workflows::hunt::report::{ConfirmedBug, HuntReport, UnconfirmedFinding, format_line_range};

use super::phrases;

pub fn report(report: &HuntReport) -> String {
    let headline = match (report.status, report.bugs.len()) {
        (ReportStatus::Complete, _) if report.run.is_none() => "Nothing to hunt".to_owned(),
        (ReportStatus::Complete, 0) => "No bugs confirmed".to_owned(),
        (ReportStatus::Complete, bugs) => count(bugs, "bug"),
        _ => "Incomplete hunt".to_owned(),
    };
    let mut blocks = vec![format!("# {headline}"), code(&report.scope.to_string()), prose(&report.summary)];
    blocks.splice(1..1, report.warnings.iter().map(|warning| format!("> **Warning:** {}", prose(warning))));
    blocks.extend(report.experiments.notice().map(|notice| prose(&notice)));
    let plain = |lines: &[String]| lines.iter().map(|line| prose(line)).collect::<Vec<_>>();
    blocks.extend(list("Why it is incomplete", plain(&report.incomplete_because)));
    blocks.extend(report.bugs.iter().flat_map(bug));
    blocks.extend((!report.pre_existing.is_empty()).then(|| "# There before this change".to_owned()));
    blocks.extend(report.pre_existing.iter().flat_map(bug));
    blocks.extend(list("Changed tests", plain(&phrases::changed_tests(report))));
    blocks.extend(list("Gone", plain(&phrases::gone(report))));
    blocks.extend(list("Killed by the jury", report.killed.iter().map(unconfirmed).collect()));
    blocks.extend(list("Undecided", report.undecided.iter().map(unconfirmed).collect()));
    blocks.extend(list("Blind spots", plain(&phrases::blind_spots(report))));
    blocks.extend(phrases::figures(report).map(|figures| format!("---\n\n{}", figures.join(" · "))));
    blocks.join("\n\n") + "\n"
}

fn bug(bug: &ConfirmedBug) -> Vec<String> {
    let mut blocks = vec![
        format!("## {}: {}", bug.severity.to_string().to_uppercase(), prose(&bug.title)),
        format!("{} · {}", code(&phrases::location(bug)), phrases::provenance(bug)),
    ];
    blocks.extend(bug.experiment.iter().flat_map(|result| as_markdown(result, MarkdownStyle::Report)));
    blocks.extend(bug.excerpt.fenced(bug.line));
    let label = if bug.has_jury() { "**Jury:** " } else { "" };
    blocks.extend([prose(&bug.description), format!("{label}{}", prose(&bug.evidence))]);
    blocks.extend(bug.stated_as_intended.iter().map(|words| format!("**Stated as intended:** {}", prose(words))));
    blocks.extend(bug.merged.iter().map(|merged| {
        format!("**Also:** {}: {} ({})", code(&place(&merged.file, merged.line)), prose(&merged.title), merged.vote)
    }));
    if let Some(fix) = &bug.suggestion {
        let lines = code(&format_line_range(&bug.file, Some((fix.first_line, fix.last_line))));
        blocks.extend([format!("**Suggested** in place of {lines}:"), fenced(&fix.replacement), prose(&fix.checks)]);
    }
    blocks.extend(bug.proof.iter().flat_map(|proof| proof.blocks(prose)));
    blocks
}

fn unconfirmed(candidate: &UnconfirmedFinding) -> String {
    let evidence =
        if candidate.evidence.is_empty() { String::new() } else { format!("\\\n  {}", prose(&candidate.evidence)) };
    let intended =
        candidate.intended.as_ref().map(|words| format!("\\\n  Intended: {}", prose(words))).unwrap_or_default();
    let rule = candidate.rule.as_ref().map(|rule| format!("\\\n  By the rule: {}", prose(rule))).unwrap_or_default();
    format!(
        "**{}** {}: {}{evidence}{rule}{intended}",
        candidate.vote,
        code(&place(&candidate.file, candidate.line)),
        prose(&candidate.title)
    )
}

fn list(title: &str, items: Vec<String>) -> Option<String> {
    (!items.is_empty()).then(|| format!("## {title}\n\n- {}", items.join("\n- ")))
}
