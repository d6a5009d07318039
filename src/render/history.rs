//! Formats past runs and their calls for a terminal.

use bugjury_core::text::count;
use console::Style;

use super::terminal::{self, TerminalPage, table};
use super::{bug, phrases, recon};
use crate::app::prune::PruneReport;
use crate::views::{CallDetail, RunDetail, RunList, RunSummary};

const NONE: &str = "-";

pub fn list(list: &RunList) -> String {
    if list.runs.is_empty() {
        return "No runs yet. Start one with: bugjury hunt\n".to_owned();
    }
    let row = |run: &RunSummary| {
        let bugs = run.bugs.map_or(NONE.into(), |bugs| bugs.to_string());
        let cost = run.spend.cost_usd.map_or(NONE.into(), phrases::dollars);
        [
            run.run.clone(),
            local_time(&run.started),
            run.status.to_string(),
            bugs,
            cost,
            run.branch.clone().unwrap_or(NONE.into()),
            run.scope.clone(),
        ]
    };
    table(["RUN", "STARTED", "STATUS", "BUGS", "COST", "BRANCH", "SCOPE"], list.runs.iter().map(row))
}

pub fn run(detail: &RunDetail) -> String {
    let RunSummary { run, status, scope, started, resumable, .. } = &detail.summary;
    let mut page = TerminalPage::new();
    page.paragraph(
        "",
        &format!("Run {run} of {scope}, started {}: {status}", local_time(started)),
        &Style::new().bold(),
    );
    if *resumable {
        page.line(format_args!("Continue with: bugjury runs resume {run}"));
    }
    if let Some(report) = &detail.report {
        page.line(format_args!("\n{}", terminal::report(report)));
    }
    if let Some(report) = &detail.bug {
        page.line(format_args!("\n{}", bug::report(report)));
    }
    if let Some(report) = &detail.recon {
        page.line(format_args!("\n{}", recon::report(report)));
    }
    let row = |call: &CallDetail| {
        [
            call.call.clone(),
            call.status.to_string(),
            call.model.clone().unwrap_or(NONE.into()),
            call.turns.iter().flat_map(|turn| &turn.tools).filter(|tool| !tool.output.is_empty()).count().to_string(),
            phrases::tokens(call.spend.input_tokens),
            phrases::tokens(call.spend.output_tokens),
            call.spend.cost_usd.map_or(NONE.into(), phrases::dollars),
            call.wall_ms.map_or(NONE.into(), phrases::duration),
        ]
    };
    page.line(format_args!(
        "\n{}",
        table(["CALL", "STATUS", "MODEL", "TOOLS", "IN", "OUT", "COST", "TIME"], detail.calls.iter().map(row))
    ));
    page.line(format_args!("\nFor a call's prompt, tool use and answer: bugjury runs show {run} CALL"));
    page.text
}

/// Shows each call in `detail` in full: its prompt, its turns and its answer.
pub fn calls(detail: &RunDetail) -> String {
    let mut page = TerminalPage::new();
    for call in &detail.calls {
        let figures = [call.model.clone(), phrases::spend(&call.spend), call.wall_ms.map(phrases::duration)];
        let figures: String = figures.into_iter().flatten().map(|figure| format!(" · {figure}")).collect();
        page.paragraph("", &format!("{}: {}{figures}", call.call, call.status), &Style::new().bold());
        page.heading("Prompt");
        page.block(&format!("{}\n\n{}", detail.shared_prompts[call.shared_prompt], call.prompt));
        for (turn, number) in call.turns.iter().zip(1..) {
            page.heading(&format!("Turn {number}"));
            page.block(&turn.text);
            turn.tools.iter().for_each(|tool| page.block(&format!("> {} {}\n{}", tool.name, tool.input, tool.output)));
            turn.rejected.iter().for_each(|reason| page.block(&format!("Sent back: {reason}")));
        }
        if let Some(result) = call.answer.as_ref().map(|answer| format!("{answer:#}")).or(call.failure.clone()) {
            page.heading(if call.answer.is_some() { "Answer" } else { "Failure" });
            page.block(&result);
        }
    }
    page.text
}

pub fn pruned(pruned: &PruneReport) -> String {
    let verb = if pruned.dry_run { "Would remove" } else { "Removed" };
    let ids: String = pruned.removed.iter().map(|run| format!("  {run}\n")).collect();
    format!("{verb} {}, keeping {}.\n{ids}", count(pruned.removed.len(), "run"), pruned.kept)
}

fn local_time(timestamp: &str) -> String {
    let local = timestamp.parse().map(|time: jiff::Timestamp| time.to_zoned_datetime(jiff::tz::TimeZone::system()));
    local.map_or_else(|_| timestamp.to_owned(), |time| time.strftime("%Y-%m-%d %H:%M").to_string())
}
