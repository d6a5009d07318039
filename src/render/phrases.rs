//! Wording that more than one format shares. None of it is escaped yet.

use bugjury_core::event::Spend;
use bugjury_core::finding::place;
use bugjury_core::git::DiffSide;
use bugjury_core::text::count;
use bugjury_workflows::hunt::report::{
    ConfirmedBug, DropReason, HuntReport, Novelty, Scope, UncoveredCode, format_line_range,
};

/// How many of one kind of blind spot a person is shown. The JSON has them all.
const MAX_LISTED: usize = 12;

pub fn location(bug: &ConfirmedBug) -> String {
    let place = place(&bug.file, bug.line);
    if bug.side == DiffSide::Base { format!("{place} (before the change)") } else { place }
}

pub fn provenance(bug: &ConfirmedBug) -> String {
    let state = if bug.state == Novelty::StillOpen { "still open · " } else { "" };
    let shown = if bug.is_shown() { "shown" } else { "argued" };
    let vote = if bug.has_jury() { format!(" · vote {}", bug.vote) } else { String::new() };
    format!("{state}{shown}{vote} · {} · found by {} · id {}", bug.category, bug.finder, bug.id)
}

/// Returns a line for each test that the change rewrote or deleted, and that fails as it was.
pub fn changed_tests(report: &HuntReport) -> Vec<String> {
    truncate_list(report.changed_tests.iter().map(ToString::to_string))
}

/// Returns a line for each bug of an earlier hunt that is gone.
pub fn gone(report: &HuntReport) -> Vec<String> {
    report
        .gone
        .iter()
        .map(|gone| format!("{}: {}. {}", place(&gone.file, gone.line), gone.title, gone.evidence))
        .collect()
}

/// Returns a line for each dismissal on the pull request, and for each that was not carried out.
pub fn dismissals(report: &HuntReport) -> Vec<String> {
    report.dismissed.iter().map(ToString::to_string).chain(report.dismissal_problems.iter().cloned()).collect()
}

/// Returns a line for each failed call, each finding that got no jury, and each piece of code that was not read.
pub fn blind_spots(report: &HuntReport) -> Vec<String> {
    let untried = report.dropped.iter().filter_map(|dropped| {
        let why = match dropped.reason {
            DropReason::BadLocation => "there is no such place",
            DropReason::Budget => "the jury budget was spent",
            DropReason::Surplus => "its finder gave too many",
            DropReason::Dismissed if report.dismissed.iter().any(|it| it.file == dropped.file) => "it was dismissed",
            DropReason::Dismissed => "you dropped it from the backlog",
            DropReason::Duplicate if dropped.duplicate_of.as_ref()?.crowded => "three other candidates hold that spot",
            DropReason::Duplicate => return None,
        };
        Some(format!(
            "Not tried, as {why}: {}: {} ({})",
            place(&dropped.file, dropped.line),
            dropped.title,
            dropped.severity
        ))
    });
    let failed = report.failures.chunk_by(|a, b| a.cause == b.cause).map(|same_cause| {
        let calls = truncate_list(same_cause.iter().map(|failure| failure.call.clone())).join(", ");
        format!("Failed: {calls}: {}", same_cause[0].cause)
    });
    [truncate_list(failed), truncate_list(untried), unread(&report.scope, &report.uncovered)].concat()
}

/// Returns a line for each piece of code that a hunt did not cover, skipped or left out.
pub fn unread(scope: &Scope, uncovered: &[UncoveredCode]) -> Vec<String> {
    let gaps =
        uncovered.iter().map(|gap| format!("Not covered: {}: {}", format_line_range(&gap.file, gap.lines), gap.reason));
    let skipped = scope.skipped.iter().map(|skipped| format!("Skipped: {} ({})", skipped.file, skipped.reason));
    let left_out = (!scope.uncommitted_left_out.is_empty()).then(|| {
        let files = truncate_list(scope.uncommitted_left_out.iter().cloned()).join(", ");
        format!("Uncommitted changes were left out: {files}. --with-uncommitted or --uncommitted hunts them.")
    });
    [truncate_list(gaps), truncate_list(skipped), Vec::from_iter(left_out)].concat()
}

/// Keeps the first few lines, and adds one that counts the rest.
fn truncate_list(mut lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut shown: Vec<_> = lines.by_ref().take(MAX_LISTED).collect();
    if let rest @ 1.. = lines.count() {
        shown.push(format!("and {rest} more"));
    }
    shown
}

/// Returns a line that counts the work and, if tokens were counted, one for its cost. Returns `None` if there was no
/// run.
pub fn figures(report: &HuntReport) -> Option<Vec<String>> {
    let stats = &report.stats;
    if stats.agent_calls == 0 && report.since.is_none() && report.stopped.is_none() {
        return Some(vec![format!("No model was asked · {} · run {}", duration(stats.wall_ms), report.run.as_ref()?)]);
    }
    let still_open = match report.all_bugs().filter(|bug| bug.state == Novelty::StillOpen).count() {
        0 => String::new(),
        bugs => format!(" · {bugs} still open"),
    };
    let work = format!(
        "{} · {} tried, {} confirmed, {} killed{still_open} · {} · run {}",
        count(stats.rapid_spawned + stats.deep_spawned, "finder"),
        stats.voted,
        stats.confirmed,
        stats.killed,
        count(stats.agent_calls, "call"),
        report.run.as_ref()?,
    );
    // With a host agent there are no tokens to count, and bugjury's own running time means nothing.
    let cost = spend(&stats.spend).map(|spend| format!("{spend} · {}", duration(stats.wall_ms)));
    Some([work].into_iter().chain(cost).collect())
}

/// Describes the tokens used and their cost. Returns `None` if no token was counted.
pub fn spend(spend: &Spend) -> Option<String> {
    let cached = (spend.cached_input_tokens * 100).checked_div(spend.input_tokens)?;
    let cost = spend.cost_usd.map(|cost| format!(" · {}", dollars(cost))).unwrap_or_default();
    Some(format!(
        "{} tokens in ({cached}% cached), {} out{cost}",
        tokens(spend.input_tokens),
        tokens(spend.output_tokens)
    ))
}

/// Describes the progress of a test run, from the fields of a `tests_running` event.
pub fn tests_running(doing: &str, done: usize, elapsed_ms: u64) -> String {
    let done = if done == 0 { String::new() } else { format!("{done} done, ") };
    format!("{doing}: {done}{} s", elapsed_ms / 1000)
}

pub fn dollars(cost: f64) -> String {
    if cost > 0.0 && cost < 0.01 { format!("${cost:.4}") } else { format!("${cost:.2}") }
}

pub fn tokens(count: u64) -> String {
    match count {
        ..10_000 => count.to_string(),
        10_000..1_000_000 => format!("{}k", count / 1000),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

pub fn duration(milliseconds: u64) -> String {
    match milliseconds / 1000 {
        ..60 => format!("{:.1}s", milliseconds as f64 / 1000.0),
        seconds => format!("{}m {}s", seconds / 60, seconds % 60),
    }
}
