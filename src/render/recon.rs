//! Formats a recon's report for a terminal.

use bugjury_core::event::ReportStatus;
use bugjury_core::text::{count, escape_controls};
use bugjury_workflows::recon::report::{ReconDryRun, ReconReport};
use bugjury_workflows::recon::{AnswerBlock, blocks};
use console::Style;

use super::phrases;
use super::terminal::TerminalPage;

pub fn report(report: &ReconReport) -> String {
    let mut page = TerminalPage::new();
    let plain = Style::new();
    page.paragraph("", &report.question, &Style::new().bold());
    let tone = if report.status == ReportStatus::Complete { Style::new().dim() } else { Style::new().yellow() };
    page.paragraph("", &report.status_sentence(), &tone);
    page.heading("Answer");
    for (position, block) in blocks(&report.answer).into_iter().enumerate() {
        match block {
            AnswerBlock::Item { is_nested, marker, text } => {
                page.paragraph(&format!("{}  {marker} ", if is_nested { "  " } else { "" }), &text, &plain);
            }
            AnswerBlock::Paragraph(text) => {
                if position > 0 {
                    page.line("");
                }
                page.paragraph("  ", &text, &plain);
            }
            AnswerBlock::Code(lines) => page.block(&textwrap::indent(&lines, "  ")),
        }
    }
    if report.diagram.is_some() {
        page.line(format_args!("\n  {}", Style::new().dim().apply_to("A diagram of the subsystems is in report.md.")));
    }
    page.list("Corrections", &report.corrections);
    if report.corrections.is_empty() {
        page.heading("Corrections");
        page.paragraph("  ", report.no_corrections(), &plain);
    }
    page.list("Coverage", &report.coverage());
    page.heading("Artifacts");
    page.line(format_args!("  {}\n  {}", escape_controls(&report.artifacts), report.files().join(", ")));
    if let Some(run) = &report.run {
        let cost =
            phrases::spend(&report.spend).map(|spend| format!(" · {spend} · {}", phrases::duration(report.wall_ms)));
        page.line("");
        let figures = format!("{}{} · run {run}", count(report.calls, "call"), cost.unwrap_or_default());
        page.paragraph("", &figures, &Style::new().dim());
    }
    page.text
}

pub fn dry_run(plan: &ReconDryRun) -> String {
    let mut page = TerminalPage::new();
    for line in plan.lines() {
        page.paragraph(if line.starts_with(' ') { "  " } else { "" }, &line, &Style::new());
    }
    page.text
}
