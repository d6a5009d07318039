//! Formats bugs for a terminal: the result first, then the evidence, then the command to type next.

use bugjury_core::finding::place;
use bugjury_core::text::{count, escape_controls, escape_controls_in_code};
use bugjury_testrun::NotGreenCause;
use bugjury_workflows::bug::attest::{Audit, AuditStatus};
use bugjury_workflows::bug::report::BugReport;
use bugjury_workflows::bug::{Authorship, BugOutcome, TryStatus};
use bugjury_workflows::judge::{CheckStatus, JudgeCheck};
use bugjury_workflows::reproduce::Reproduction;
use console::{Style, style};

use super::terminal::{TerminalPage, table};
use crate::views::{BugList, BugListEntry, BugListState};

const MAX_FAILURES: usize = 5;
const MAX_NOT_COUNTED: usize = 20;
const EXCERPT_LINES: usize = 14;

pub fn report(report: &BugReport) -> String {
    let mut page = TerminalPage::new();
    evidence(&mut page, "", report);
    if let Some(next) = &report.next {
        let is_asking = report.outcome == BugOutcome::AwaitingConfirmation;
        page.heading(match (is_asking, report.is_draft()) {
            (true, true) => "Do these statements and tests say what you want?",
            (true, false) => "Do these tests show what you meant?",
            (false, _) => "Next",
        });
        change_in_git(report).iter().for_each(|change| page.paragraph("  ", change, &Style::new()));
        commands(&mut page, next, &report.alternatives);
    }
    page.text
}

/// Returns the sentence that says what the next step will change in git, if it is a yes to a draft or a landing.
pub fn change_in_git(report: &BugReport) -> Option<String> {
    let branch = report.current_branch.as_ref().map(|branch| format!("the branch {branch}"));
    match report.outcome {
        BugOutcome::AwaitingConfirmation if report.is_draft() => Some(format!(
            "A yes makes the drafted words yours, and commits them to {}. A fix stays on a branch of its own until you land it.",
            branch.unwrap_or("the detached HEAD".into())
        )),
        BugOutcome::Fixed if report.conflict.is_some() => {
            Some(format!("Make the fix again on {}, against the same tests.", branch?))
        }
        BugOutcome::Fixed if !report.landed => Some(format!("Landing commits to {}, and updates your files.", branch?)),
        _ => None,
    }
}

pub(super) fn commands(page: &mut TerminalPage, next: &str, alternatives: &[String]) {
    page.line(format_args!("  {}", style(escape_controls(next)).cyan()));
    alternatives.iter().for_each(|other| page.line(format_args!("  {}", style(escape_controls(other)).dim())));
}

/// Adds a few lines on a bug that needs no decision: what it is, and which files and checks its fix has.
pub(super) fn outline(page: &mut TerminalPage, prefix: &str, report: &BugReport) {
    let (headline, colour) = headline(report);
    let dim = Style::new().dim();
    page.paragraph(prefix, &headline, &colour.bold());
    page.paragraph("  ", &report.triad.current, &Style::new());
    if let Some(fix) = report.attempts.last() {
        let summary = fix.summary.as_deref().unwrap_or_default();
        page.paragraph("  Fix: ", &format!("{summary} ({})", fix.files.join(", ")), &dim);
        let passed = report.checks.named().into_iter().filter(|(_, check)| check.status == CheckStatus::Passed);
        page.paragraph("  Passed: ", &Vec::from_iter(passed.map(|(name, _)| name)).join(", "), &dim);
    }
    report.conflict.iter().chain(&report.warnings).for_each(|note| page.paragraph("  Note: ", note, &dim));
}

/// Adds all of a bug's report but its next step. `prefix` goes before its headline.
pub(super) fn evidence(page: &mut TerminalPage, prefix: &str, report: &BugReport) {
    let plain = Style::new();
    let dim = Style::new().dim();
    let (headline, colour) = headline(report);
    page.paragraph(prefix, &headline, &colour.bold());
    page.line("");
    page.paragraph("  Now ", &report.triad.current, &plain);
    for claim in report.triad.claims() {
        page.paragraph(&format!("  {:<3} ", claim.label), &claim.text, &plain);
    }
    for file in &report.test_files {
        page.heading(&escape_controls(&file.file));
        (1..).zip(file.text.lines()).for_each(|(number, line)| {
            page.line(format_args!("  {} {}", dim.apply_to(format!("{number:>4} │")), escape_controls_in_code(line)))
        });
    }
    if !report.reproductions.is_empty() {
        page.heading("On the untouched code");
        report.reproductions.iter().for_each(|test| reproduction(page, test));
    }
    if report.reproductions.is_empty() && report.outcome != BugOutcome::Recorded {
        tries(page, report);
    }
    attempts(page, report);
    notes(page, report);
}

fn headline(report: &BugReport) -> (String, Style) {
    let good = Style::new().green();
    let bad = Style::new().red();
    let open = Style::new().yellow();
    let verdict = report.verdict.as_deref().unwrap_or("fixed").to_uppercase();
    let commit = format!("{:.10}", report.commit.as_deref().unwrap_or_default());
    let (words, colour) = match report.outcome {
        BugOutcome::Recorded => ("RECORDED".into(), Style::new()),
        BugOutcome::Skipped => ("SKIPPED".into(), Style::new()),
        BugOutcome::AwaitingConfirmation if report.is_draft() => {
            ("DRAFTED and reproduced, and waiting for your yes".into(), open)
        }
        BugOutcome::AwaitingConfirmation => ("REPRODUCED, and waiting for your yes".into(), open),
        BugOutcome::CannotReproduce => ("NOT REPRODUCED: no try is left".into(), open),
        BugOutcome::AlreadySatisfied => ("ALREADY SATISFIED: the code does what you expect".into(), open),
        BugOutcome::UnchangedNotHolding => ("NOT HOLDING: an Unchanged statement is false before any fix".into(), open),
        BugOutcome::AwaitingRuling => ("NO CHECK FAILED, but the fix is not verified".into(), open),
        BugOutcome::Fixed if report.landed => {
            let branch = report.landed_on.as_ref().map(|branch| format!(" on {branch}")).unwrap_or_default();
            (format!("{verdict}, and landed{branch} as {commit}"), good)
        }
        BugOutcome::Fixed if report.conflict.is_some() => (format!("{verdict}, but in conflict and not landed"), open),
        BugOutcome::Fixed => {
            let branch =
                report.branch.as_ref().map(|branch| format!(": the fix is {commit} on {branch}")).unwrap_or_default();
            (format!("{verdict}, and not landed yet{branch}"), good)
        }
        BugOutcome::Checked => ("CHECKED: no check failed".into(), good),
        BugOutcome::Inconclusive => ("INCONCLUSIVE: no check failed, but too few neighbours could run".into(), open),
        BugOutcome::Failed => ("FAILED: the fix was not accepted".into(), bad),
    };
    // A report that the first release stored has no name.
    let name = if report.name.is_empty() { &report.bug } else { &report.name };
    let code = report.code.map(|code| format!(" [{code}]")).unwrap_or_default();
    (report.home.as_ref().map_or(format!("{words}{code}"), |_| format!("{words}{code} · {name}")), colour)
}

fn excerpt(page: &mut TerminalPage, text: &str) {
    let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    let shown = lines.iter().take(EXCERPT_LINES);
    let cut = lines.len().saturating_sub(EXCERPT_LINES);
    shown.for_each(|line| page.line(style(format!("      {}", escape_controls_in_code(line))).dim()));
    if cut > 0 {
        page.line(style(format!("      … {} more", count(cut, "line"))).dim());
    }
}

fn reproduction(page: &mut TerminalPage, test: &Reproduction) {
    let outcome = if test.is_red() { style("red twice".to_owned()).red() } else { style(test.trial.class.to_string()) };
    page.line(format_args!(
        "  {:<3} {}  {}  {outcome}",
        test.statement,
        escape_controls(&test.test.name),
        style(escape_controls(&place(&test.file, test.line))).underlined()
    ));
    page.line(format_args!("      $ {}", escape_controls(&test.trial.command)));
    excerpt(page, &test.trial.excerpt);
}

/// Adds each try at writing a test that reproduces the bug.
fn tries(page: &mut TerminalPage, report: &BugReport) {
    for attempt in &report.tries {
        page.heading(&format!(
            "{}: {}",
            attempt.call,
            if attempt.status == TryStatus::Rejected {
                "you turned it down".into()
            } else {
                attempt.status.to_string().replace('_', " ")
            }
        ));
        attempt
            .reason
            .iter()
            .flat_map(|reason| reason.lines())
            .for_each(|line| page.paragraph("  ", line, &Style::new()));
        attempt.tests.iter().for_each(|test| reproduction(page, test));
    }
}

/// Adds the last attempt at a fix with its checks, and says why earlier ones were not accepted.
fn attempts(page: &mut TerminalPage, report: &BugReport) {
    let Some((last, earlier)) = report.attempts.split_last() else { return };
    page.heading(&format!("The fix, from {}", escape_controls(&last.source)));
    page.paragraph("  ", &last.files.join(", "), &Style::new());
    last.summary.iter().for_each(|summary| page.paragraph("  ", summary, &Style::new().dim()));
    for attempt in earlier.iter().filter(|attempt| attempt.refusal.is_some() || !attempt.failed.is_empty()) {
        let why = attempt.refusal.clone().unwrap_or_else(|| format!("It failed {}.", attempt.failed.join(" and ")));
        page.paragraph("  ", &format!("Before it, {} was not accepted. {why}", attempt.source), &Style::new().dim());
    }
    page.line("");
    match &last.refusal {
        Some(refusal) => page.paragraph("  ", refusal, &Style::new().red()),
        None => report.checks.named().iter().for_each(|(name, result)| check(page, name, result)),
    }
}

fn check(page: &mut TerminalPage, name: &str, check: &JudgeCheck) {
    let status = format!("{:<13}", check.status.to_string().replace('_', " "));
    let status = match check.status {
        CheckStatus::Passed => style(status).green(),
        CheckStatus::Failed => style(status).red().bold(),
        CheckStatus::NoneSelected | CheckStatus::NotRun => style(status).yellow(),
    };
    page.paragraph(
        &format!("  {name:<13} {status} "),
        if check.reason.is_empty() { "-" } else { &check.reason },
        &Style::new(),
    );
    for failure in check.failures.iter().take(MAX_FAILURES) {
        page.line(format_args!("    {}  {}", escape_controls(&failure.test.to_string()), failure.class));
        excerpt(page, &failure.excerpt);
    }
    if let more @ 1.. = check.failures.len().saturating_sub(MAX_FAILURES) {
        page.line(format_args!("    and {more} more; --json lists them all"));
    }
    let pass_count = |runs: &[bool]| format!("{} of {}", runs.iter().filter(|green| **green).count(), runs.len());
    for flaky in check.flaky.iter().take(MAX_FAILURES) {
        page.paragraph(
            "    ",
            &format!(
                "Flaky: {} was green in {} runs before the fix, and {} after.",
                flaky.test,
                pass_count(&flaky.before),
                pass_count(&flaky.after)
            ),
            &Style::new().yellow(),
        );
    }
    // A record written by an older version has only the names, without reasons.
    if check.not_counted.is_empty() {
        let names =
            check.not_green_before.iter().map(ToString::to_string).chain(check.unrun.iter().map(|it| it.file.clone()));
        names
            .take(MAX_NOT_COUNTED)
            .for_each(|name| page.paragraph("    ", &format!("Not counted: {name}"), &Style::new().dim()));
    }
    // Tests that lacked something come first, since the user can supply it.
    let mut not_counted: Vec<_> = check.not_counted.iter().collect();
    not_counted.sort_by_key(|it| it.cause != NotGreenCause::Missing);
    for it in not_counted.iter().take(MAX_NOT_COUNTED) {
        let style = if it.cause == NotGreenCause::Missing { Style::new().yellow() } else { Style::new().dim() };
        page.paragraph("    ", &format!("Not counted: {} ({}): {}", it.test, it.class, it.reason), &style);
    }
    if let more @ 1.. = not_counted.len().saturating_sub(MAX_NOT_COUNTED) {
        page.line(format_args!("    and {more} more; --json lists them all"));
    }
}

fn notes(page: &mut TerminalPage, report: &BugReport) {
    let gaps = report.sandbox.iter().flat_map(|sandbox| &sandbox.gaps);
    let mut warnings: Vec<_> = report.conflict.iter().chain(&report.warnings).chain(gaps).cloned().collect();
    if !report.left_out.is_empty() && !report.landed {
        let more = match report.left_out.len().saturating_sub(MAX_FAILURES) {
            0 => String::new(),
            unlisted => format!(" and {unlisted} more"),
        };
        warnings.push(format!(
            "Uncommitted changes were left out: {}{more}.",
            report.left_out[..report.left_out.len().min(MAX_FAILURES)].join(", ")
        ));
    }
    page.list("Note", &warnings);
    let facts = [
        report.base.as_ref().map(|base| format!("untouched code {base:.10}")),
        report.sandbox.as_ref().map(|sandbox| format!("sandbox {}", sandbox.kind)),
        report.home.as_ref().filter(|_| !report.is_draft()).map(|home| home.path.clone()),
        report.finding.as_ref().or(report.item.as_ref()).map(|id| format!("from finding {id}")),
        (report.authorship == Authorship::ConfirmedDraft).then(|| "its words began as a draft".to_owned()),
        report.run.as_ref().map(|run| format!("run {run}")),
    ];
    page.line("");
    page.paragraph("", &facts.into_iter().flatten().collect::<Vec<_>>().join(" · "), &Style::new().dim());
}

pub fn status(overview: &BugList) -> String {
    let mut page = TerminalPage::new();
    page.line(style(if overview.needs_you.is_empty() { "Nothing needs you." } else { "Needs You" }).bold());
    let show = |page: &mut TerminalPage, entry: &BugListEntry| {
        let state = match entry.state {
            _ if entry.stopped_run.is_some() => style("stopped  ").yellow(),
            BugListState::Blocked => style("blocked  ").yellow(),
            BugListState::ToReview => style("to review").green(),
            BugListState::InProgress => style("open     ").dim(),
        };
        page.line("");
        page.paragraph(&format!("  {state} "), &entry.title, &Style::new().bold());
        page.line(format_args!(
            "            {} · {}",
            escape_controls(&entry.bug),
            entry.outcome.to_string().replace('_', " ")
        ));
        if entry.outcome == BugOutcome::AwaitingConfirmation {
            page.line(format_args!("            bugjury bug show {}", escape_controls(&entry.bug)));
        }
        entry
            .next
            .iter()
            .chain(&entry.alternatives)
            .for_each(|step| page.line(format_args!("            {}", escape_controls(step))));
    };
    overview.needs_you.iter().for_each(|entry| show(&mut page, entry));
    if !overview.in_progress.is_empty() {
        page.heading("In progress");
    }
    overview.in_progress.iter().for_each(|entry| show(&mut page, entry));
    page.text
}

pub fn audit(audit: &Audit) -> String {
    let mut page = TerminalPage::new();
    if audit.fixes.is_empty() {
        return format!("{} has no commit with a verdict.\n", escape_controls(&audit.branch));
    }
    let rows = audit
        .fixes
        .iter()
        .map(|fix| [format!("{:.10}", fix.commit), fix.status.to_string(), fix.verdict.clone(), fix.bug.clone()]);
    page.line(table(["COMMIT", "STATUS", "VERDICT", "BUG"], rows));
    for fix in audit.fixes.iter().filter(|fix| fix.status != AuditStatus::Valid) {
        page.list(&format!("{:.10}", fix.commit), &fix.problems);
    }
    if !audit.rerun {
        page.line(style("\nNo test was run, and anybody can write a trailer. --rerun runs them.").dim());
    }
    page.text
}
