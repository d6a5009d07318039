//! Formats a hunt's results for a terminal, and has the page and table helpers that other terminal output uses. Control
//! characters in untrusted text are always escaped.

use bugjury_core::event::ReportStatus;
use bugjury_core::finding::{Severity, place};
use bugjury_core::text::{collapse_whitespace, count, escape_controls, escape_controls_in_code};
use bugjury_engine::run::WaitingRun;
use bugjury_testrun::experiment::{ExperimentResult, ScriptEnding};
use bugjury_workflows::hunt::report::{ConfirmedBug, HuntReport, UnconfirmedFinding, format_line_range};
use bugjury_workflows::hunt::{HuntDryRun, ProofStatus, experiment};
use console::{Style, style};

use super::phrases;

/// Lines of output, wrapped to the terminal.
pub(super) struct TerminalPage {
    pub text: String,
    width: usize,
}

impl TerminalPage {
    pub fn new() -> Self {
        let columns = console::Term::stdout().size_checked().map_or(100, |(_, columns)| usize::from(columns));
        Self { text: String::new(), width: columns.clamp(40, 100) }
    }

    /// Adds a line as it is. The caller must have escaped any untrusted text in it.
    pub fn line(&mut self, line: impl std::fmt::Display) {
        self.text += line.to_string().trim_end();
        self.text.push('\n');
    }

    pub fn heading(&mut self, title: &str) {
        self.line(format_args!("\n{}", style(title).bold()));
    }

    /// Adds untrusted text as one wrapped paragraph, after `prefix`. Paths are never split, so that they can be
    /// clicked.
    pub fn paragraph(&mut self, prefix: &str, prose: &str, style: &Style) {
        let indent = " ".repeat(console::measure_text_width(prefix));
        let options = textwrap::Options::new(self.width - indent.len()).break_words(false);
        let options = options
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .word_separator(textwrap::WordSeparator::AsciiSpace);
        for (position, line) in
            textwrap::wrap(&escape_controls(&collapse_whitespace(prose)), options).iter().enumerate()
        {
            self.line(format_args!("{}{}", if position == 0 { prefix } else { &indent }, style.apply_to(line)));
        }
    }

    /// Adds untrusted text, indented and with its own line breaks.
    pub fn block(&mut self, text: &str) {
        text.lines().for_each(|line| self.line(format_args!("  {}", escape_controls_in_code(line))));
    }

    pub fn list(&mut self, title: &str, lines: &[String]) {
        if !lines.is_empty() {
            self.heading(title);
        }
        lines.iter().for_each(|line| self.paragraph("  - ", line, &Style::new()));
    }
}

pub(super) fn table<const N: usize>(titles: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<_> =
        [titles.map(str::to_owned)].into_iter().chain(rows.map(|row| row.map(|cell| escape_controls(&cell)))).collect();
    // The last column needs no padding, and one long cell must not pad all the others.
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().filter(|_| column + 1 < N);
    let widths: [_; N] = std::array::from_fn(|column| width(column).unwrap_or(0).min(60));
    let line =
        |row: &[String; N]| row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>();
    rows.iter().map(|row| format!("{}\n", line(row).trim_end())).collect()
}

pub fn report(report: &HuntReport) -> String {
    let mut page = TerminalPage::new();
    report.warnings.iter().for_each(|warning| page.paragraph("WARNING ", warning, &Style::new().yellow()));
    let headline = match (report.status, report.bugs.len()) {
        _ if report.run.is_none() && report.status == ReportStatus::Complete => None,
        (ReportStatus::Complete, 0) => Some(("No bugs confirmed in".to_owned(), Style::new().green())),
        (ReportStatus::Complete, bugs) => Some((format!("{} in", count(bugs, "bug")), Style::new())),
        _ => Some(("INCOMPLETE hunt of".to_owned(), Style::new().yellow())),
    };
    if let Some((headline, colour)) = headline {
        page.paragraph("", &format!("{headline} {}", report.scope), &colour.bold());
    }
    page.paragraph("", &report.summary, &Style::new());
    report.experiments.notice().iter().for_each(|notice| page.line(style(escape_controls(notice)).yellow()));
    page.list("Why it is incomplete", &report.incomplete_because);
    report.bugs.iter().for_each(|found| bug(&mut page, found));
    if !report.pre_existing.is_empty() {
        page.heading("There before this change");
    }
    report.pre_existing.iter().for_each(|found| bug(&mut page, found));
    page.list("Changed tests", &phrases::changed_tests(report));
    page.list("Gone", &phrases::gone(report));
    unconfirmed(&mut page, "Killed by the jury", &report.killed);
    unconfirmed(&mut page, "Undecided", &report.undecided);
    page.list("Blind spots", &phrases::blind_spots(report));
    if let Some(figures) = phrases::figures(report) {
        page.line("");
        figures.iter().for_each(|line| page.paragraph("", line, &Style::new().dim()));
    }
    page.text
}

fn bug(page: &mut TerminalPage, bug: &ConfirmedBug) {
    let plain = Style::new();
    let dim = Style::new().dim();
    let colour = match bug.severity {
        Severity::Critical | Severity::High => Style::new().red(),
        Severity::Medium => Style::new().yellow(),
        Severity::Low | Severity::Nit => Style::new().cyan(),
    };
    page.line("");
    page.paragraph(
        &format!("{} ", colour.bold().apply_to(bug.severity.to_string().to_uppercase())),
        &bug.title,
        &Style::new().bold(),
    );
    page.line(format_args!(
        "  {}  {}",
        style(escape_controls(&phrases::location(bug))).underlined(),
        dim.apply_to(phrases::provenance(bug))
    ));
    bug.experiment.iter().for_each(|result| before_and_after(page, result));
    let lines: Vec<_> = bug.excerpt.lines.iter().map(|line| escape_controls_in_code(line)).collect();
    for (number, line) in (bug.excerpt.first_line..).zip(textwrap::dedent(&lines.join("\n")).lines()) {
        let (mark, style) = if Some(number) == bug.line { (">", &plain) } else { (" ", &dim) };
        page.line(style.apply_to(format!("  {mark}{number:>5} │ {line}").trim_end()));
    }
    page.paragraph("  ", &bug.description, &plain);
    page.paragraph(if bug.has_jury() { "  Jury: " } else { "  " }, &bug.evidence, &dim);
    bug.stated_as_intended.iter().for_each(|words| page.paragraph("  Stated as intended: ", words, &plain));
    for merged in &bug.merged {
        page.paragraph(
            "  Also: ",
            &format!("{}: {} ({})", place(&merged.file, merged.line), merged.title, merged.vote),
            &dim,
        );
    }
    if let Some(fix) = &bug.suggestion {
        let lines = format_line_range(&bug.file, Some((fix.first_line, fix.last_line)));
        page.paragraph("  Suggested in place of ", &format!("{lines}:"), &plain);
        page.block(&textwrap::indent(if fix.replacement.is_empty() { "(nothing)" } else { &fix.replacement }, "  + "));
        page.paragraph("  ", &fix.checks, &dim);
    }
    if let Some(proof) = &bug.proof {
        let colour = if proof.status == ProofStatus::Proven { Style::new().green() } else { Style::new().yellow() };
        page.paragraph(
            &format!("  {} ", colour.bold().apply_to(format!("{}:", proof.headline()))),
            &proof.reason,
            &plain,
        );
        let ran = proof.head.iter().map(|test_run| format!("$ {}\n{}", test_run.command, test_run.excerpt));
        for part in
            proof.files.iter().map(|(path, text)| format!("{path}:\n{}", textwrap::indent(text, "  "))).chain(ran)
        {
            page.block(&textwrap::indent(&part, "  "));
        }
    }
}

/// Adds an experiment's command, and what it got on each side.
pub(super) fn before_and_after(page: &mut TerminalPage, result: &ExperimentResult) {
    let mut colour = Style::new().dim();
    let sides = result.sides();
    for line in experiment::as_text(result) {
        if let Some((_, run)) = sides.iter().find(|(side, _)| line.starts_with(side)) {
            colour = match run.ending {
                ScriptEnding::Bug => Style::new().red(),
                ScriptEnding::Passed => Style::new().green(),
                ScriptEnding::LacksNewCode | ScriptEnding::Broke => Style::new().dim(),
            };
        }
        page.line(format_args!("  {}", colour.apply_to(line)));
    }
}

fn unconfirmed(page: &mut TerminalPage, title: &str, candidates: &[UnconfirmedFinding]) {
    if !candidates.is_empty() {
        page.heading(title);
    }
    for candidate in candidates {
        page.paragraph(
            &format!("  {} ", candidate.vote),
            &format!("{}: {}", place(&candidate.file, candidate.line), candidate.title),
            &Style::new(),
        );
        if !candidate.evidence.is_empty() {
            page.paragraph("      ", &candidate.evidence, &Style::new().dim());
        }
        candidate.rule.iter().for_each(|rule| page.paragraph("      By the rule: ", rule, &Style::new().dim()));
        candidate.intended.iter().for_each(|words| page.paragraph("      Intended: ", words, &Style::new().dim()));
    }
}

pub fn waiting(waiting: &WaitingRun) -> String {
    let mut page = TerminalPage::new();
    let run = &waiting.run;
    match (waiting.status, waiting.pending.len()) {
        (ReportStatus::Waiting, 0) => {
            page.line(format_args!("Run {run} has no call pending. Continue with: bugjury runs resume {run}"))
        }
        (ReportStatus::Waiting, calls) => {
            page.line(format_args!(
                "Run {run} waits for {}. Give each file to a fresh sub-agent:",
                count(calls, "answer")
            ));
            page.line("");
            waiting
                .pending
                .iter()
                .for_each(|call| page.line(format_args!("  {:<10} {}", call.call, escape_controls(&call.prompt_file))));
            page.line(format_args!("\nThen continue with: bugjury runs resume {run}"));
        }
        (status, _) => page
            .line(format_args!("Run {run} is {status}, and has no call pending. See it with: bugjury runs show {run}")),
    }
    page.text
}

pub fn dry_run(plan: &HuntDryRun) -> String {
    let mut page = TerminalPage::new();
    page.paragraph(
        "",
        &format!("Would hunt {}: {}", plan.scope, count(plan.scope.files.len(), "file")),
        &Style::new().bold(),
    );
    for (shard, number) in plan.shards.iter().zip(1..) {
        let files = shard.parts.chunk_by(|a, b| a.file == b.file);
        let files = files.map(|parts| {
            format!("{} ({})", parts[0].file, count(parts.iter().map(|part| part.changed_lines).sum(), "changed line"))
        });
        let name = match plan.shards.len() {
            1 => "One shard".to_owned(),
            shards => format!("Shard {number} of {shards}"),
        };
        page.list(
            &format!("{name}, about {} tokens", phrases::tokens(shard.tokens as u64)),
            &files.collect::<Vec<_>>(),
        );
    }
    page.list("Blind spots", &phrases::unread(&plan.scope, &plan.uncovered));
    let low = &plan.estimate.low;
    let high = &plan.estimate.high;
    let cost = match low.cost_usd.zip(high.cost_usd) {
        Some((low, high)) => format!("roughly {} to {}", phrases::dollars(low), phrases::dollars(high)),
        None => "at no known price".to_owned(),
    };
    page.line("");
    page.paragraph(
        "",
        &format!("Estimate: {} to {} calls, {cost}, with {}.", low.calls, high.calls, plan.models),
        &Style::new(),
    );
    page.text
}
