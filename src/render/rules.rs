//! Formats the result of `rules suggest` for a terminal.

use bugjury_core::text::count;
use bugjury_workflows::rule_drafting::RulesReport;
use console::Style;

use super::terminal::TerminalPage;

pub fn report(report: &RulesReport) -> String {
    let mut page = TerminalPage::new();
    let reasons = count(report.reasons, "reason");
    let headline = match (&report.failure, report.rules.len()) {
        (Some(cause), _) => format!("No rule was drafted, since the call failed: {cause}."),
        _ if report.reasons == 0 => {
            "There is no new reason to draft a rule from. Give one with: bugjury backlog drop ID --reason TEXT".into()
        }
        (None, 0) => format!("No rule follows from {reasons}."),
        (None, rules) => format!("Drafted {} from {reasons}, in {}", count(rules, "rule"), report.file),
    };
    page.paragraph("", &headline, &Style::new().bold());
    for rule in &report.rules {
        page.line("");
        page.paragraph("  ", &rule.paths.join(", "), &Style::new().cyan());
        page.paragraph("  ", &rule.text, &Style::new());
        page.paragraph("  ", &format!("from {}", rule.findings.join(", ")), &Style::new().dim());
    }
    page.list("Left out", &report.refused);
    if !report.rules.is_empty() {
        page.line("");
        page.paragraph(
            "",
            "Edit the file as you like, and commit it. A rule counts once it is in the base of a hunt.",
            &Style::new(),
        );
    }
    page.text
}
