//! Formats the result of one experiment for a terminal.

use bugjury_core::text::escape_controls_in_code;
use bugjury_engine::tools::MAX_TOOL_BYTES;
use bugjury_testrun::experiment::ExperimentResult;
use bugjury_workflows::hunt::experiment::{CheckReport, CheckVerdict};
use console::Style;

use super::terminal::{TerminalPage, before_and_after};

/// Formats all that a script printed, for the sub-agent that ran it.
pub fn transcript(result: &ExperimentResult) -> String {
    result.transcript(MAX_TOOL_BYTES).lines().map(|line| escape_controls_in_code(line) + "\n").collect()
}

pub fn check(report: &CheckReport) -> String {
    let mut page = TerminalPage::new();
    let (verdict, colour) = match report.verdict {
        CheckVerdict::Present => ("STILL THERE", Style::new().red()),
        CheckVerdict::Gone => ("GONE", Style::new().green()),
        CheckVerdict::Broke => ("COULD NOT TELL", Style::new().yellow()),
    };
    page.paragraph(&format!("{} ", colour.bold().apply_to(verdict)), &report.title, &Style::new().bold());
    before_and_after(&mut page, &report.experiment);
    if report.verdict == CheckVerdict::Broke && !report.experiment.head.output.is_empty() {
        page.heading("All that it printed");
        page.block(&report.experiment.head.output);
    }
    page.text
}
