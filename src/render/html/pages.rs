//! Builds the variables for each page's template.

use bugjury_backlog::store::{Item, ItemList, ItemStatus, ItemWithBody};
use bugjury_core::error::Error;
use bugjury_core::event::Event;
use bugjury_core::git::diff::{DiffLine, FileDiff, LineKind};
use bugjury_engine::call::ToolUse;
use bugjury_workflows::hunt::report::{HuntReport, UnconfirmedFinding};
use bugjury_workflows::recon::report::ReconReport;
use bugjury_workflows::recon::{self, AnswerBlock};
use serde::Serialize;
use serde_json::{Value, json};

use super::diagram::Diagram;
use super::timeline::Timeline;
use super::{HtmlPage, text};
use crate::app::CommandResult;
use crate::app::jobs::BackgroundJob;
use crate::render::bug::change_in_git;
use crate::render::phrases;
use crate::render::progress::Progress;
use crate::views::bug_detail::BugDetail;
use crate::views::run_overview::RunOverview;
use crate::views::{BugList, BugListEntry, FindingDetail, PendingFixes, RunDetail, RunSummary, unconfirmed_key};

const MAX_LOG_LINES: usize = 200;

/// Which part of a long list is shown. Pages count from 1.
#[derive(Clone, Copy, Serialize)]
pub struct Paging {
    pub page: usize,
    pub size: usize,
    pub total: usize,
}

/// The search that the user entered on the backlog page.
#[derive(Serialize)]
pub struct BacklogSearch {
    pub words: String,
    pub status: String,
    pub priority: String,
}

/// The item that the user has just changed, and the status that it had before, if a ruling changed that.
pub struct LatestChange<'a> {
    pub item: &'a Item,
    pub was: Option<ItemStatus>,
}

pub fn home(overview: &BugList, runs: &[RunSummary], backlog: &ItemList, jobs: &[BackgroundJob]) -> HtmlPage {
    let is_superseded = |old: &BackgroundJob| {
        let has_same_subject = |new: &BackgroundJob| {
            old.bug.is_some() && new.bug == old.bug || old.runs.last().is_some_and(|run| new.has_run(run))
        };
        jobs.iter().any(|new| new.number > old.number && has_same_subject(new))
    };
    let should_list = |job: &&BackgroundJob| match &job.result {
        None => job.runs.is_empty(),
        Some(result) => result.is_err() && !job.stop.is_cancelled() && !is_superseded(job),
    };
    let jobs: Vec<_> = jobs.iter().filter(should_list).map(job_variables).collect();
    let urgent: Vec<_> = backlog.items.iter().filter(|item| item.status.is_open()).take(5).collect();
    let variables =
        json!({"overview": overview, "runs": runs, "jobs": jobs, "counts": counts(backlog), "urgent": urgent});
    HtmlPage { template: "home.html", variables }
}

pub fn runs(runs: &[RunSummary], paging: Paging) -> HtmlPage {
    HtmlPage { template: "runs.html", variables: json!({"runs": runs, "paging": paging}) }
}

pub fn run(overview: &RunOverview, job: Option<&BackgroundJob>) -> HtmlPage {
    let variables = json!({
        "run": overview,
        "timeline": Timeline::of(&overview.progress),
        "log": log(overview),
        "tests": overview.tests.as_ref().and_then(event_line),
        "job": job.map(job_variables),
        "hunt": overview.report.as_ref().map(hunt_variables),
        "recon": overview.recon.as_ref().map(recon_variables),
    });
    HtmlPage { template: "run.html", variables }
}

pub fn call(detail: &RunDetail) -> HtmlPage {
    let pretty = |value: &Value| format!("{value:#}");
    let call = detail.calls.first();
    let tool = |tool: &ToolUse| json!({"name": tool.name, "brief": bugjury_core::text::clip(&tool.input.to_string(), 140), "input": pretty(&tool.input), "output": tool.output});
    let tools: Vec<Vec<_>> =
        call.iter().flat_map(|call| &call.turns).map(|turn| turn.tools.iter().map(tool).collect()).collect();
    let variables = json!({
        "run": detail.summary,
        "call": call,
        "shared": detail.shared_prompts.first(),
        "tools": tools,
        "answer": call.and_then(|call| call.answer.as_ref()).map(pretty),
    });
    HtmlPage { template: "call.html", variables }
}

/// The page of a finding. `fix` is the bug that was recorded from it.
pub fn finding(detail: &FindingDetail, item: Option<&Item>, fix: Option<&BugListEntry>) -> HtmlPage {
    let variables = json!({"detail": detail, "source": detail.source, "item": item, "fix": fix});
    HtmlPage { template: "finding.html", variables }
}

pub fn report(report: &HuntReport) -> HtmlPage {
    HtmlPage { template: "report.html", variables: json!({"hunt": hunt_variables(report), "recon": null}) }
}

pub fn recon(report: &ReconReport) -> HtmlPage {
    HtmlPage { template: "report.html", variables: json!({"hunt": null, "recon": recon_variables(report)}) }
}

/// The backlog page, or the review queue if there is no `search`.
pub fn backlog(
    all: &ItemList,
    items: &[&Item],
    search: Option<&BacklogSearch>,
    paging: Paging,
    changed: Option<LatestChange>,
) -> HtmlPage {
    let query = search.map_or_else(String::new, |BacklogSearch { words, status, priority }| {
        let given =
            [("q", words), ("status", status), ("priority", priority)].into_iter().filter(|it| !it.1.is_empty());
        given.map(|(name, value)| format!("{name}={}&", text::segment(value))).collect()
    });
    let items: Vec<_> = items.iter().copied().map(item_variables).collect();
    let changed = changed.map(change_variables);
    let problems = &all.problems[..all.problems.len().min(20)];
    let variables = json!({
        "items": items, "search": search, "query": query, "paging": paging, "changed": changed, "counts": counts(all),
        "problems": problems, "unreadable": all.problems.len(),
    });
    HtmlPage { template: "backlog.html", variables }
}

pub fn item(shown: &ItemWithBody, changed: Option<LatestChange>, fix: Option<&BugListEntry>) -> HtmlPage {
    let changed = changed.map(change_variables);
    let variables = json!({"item": item_variables(&shown.item), "body": shown.body, "changed": changed, "fix": fix});
    HtmlPage { template: "item.html", variables }
}

pub fn bugs(overview: &BugList, closed: &[BugListEntry]) -> HtmlPage {
    HtmlPage { template: "bugs.html", variables: json!({"overview": overview, "closed": closed}) }
}

pub fn bug(detail: &BugDetail, job: Option<&BackgroundJob>) -> HtmlPage {
    let commands: Vec<_> = detail.report.next.iter().chain(&detail.report.alternatives).collect();
    let checks = detail.report.checks.named().map(|(name, check)| json!({"name": name, "check": check}));
    let variables = json!({
        "bug": detail,
        "claims": detail.report.triad.claims(),
        "commands": commands,
        "change_in_git": change_in_git(&detail.report),
        "checks": checks,
        "diffs": detail.diffs.iter().map(diff).collect::<Vec<_>>(),
        "run": detail.under_way,
        "timeline": detail.under_way.as_ref().map(|overview| Timeline::of(&overview.progress)),
        "log": detail.under_way.as_ref().map(log),
        "tests": detail.under_way.as_ref().and_then(|overview| event_line(overview.tests.as_ref()?)),
        "job": job.map(job_variables),
    });
    HtmlPage { template: "bug.html", variables }
}

/// The screen for several bugs. `job` is the latest that works on several, and `fixes` has its runs.
pub fn fixes(fixes: &PendingFixes, job: Option<&BackgroundJob>) -> HtmlPage {
    let result = job.and_then(|job| job.result.as_ref()?.as_deref().ok());
    let (batch, hunt) = match result {
        Some(CommandResult::Batch(result)) => (Some(&result.batch), result.hunt.as_ref()),
        Some(CommandResult::Hunt(result)) => (None, Some(&result.report)),
        _ => (None, None),
    };
    let variables = json!({
        "fixes": fixes,
        "job": job.map(job_variables),
        "batch": batch,
        "hunt": hunt,
        "change_in_git": fixes.to_confirm.iter().find_map(change_in_git),
    });
    HtmlPage { template: "fixes.html", variables }
}

/// The form for recording a bug on `branch`. `background` is the id and the text of the finding that the bug comes from.
pub fn record(background: Option<(String, String)>, branch: Option<String>) -> HtmlPage {
    HtmlPage { template: "record.html", variables: json!({"background": background, "branch": branch}) }
}

pub fn hunt_form() -> HtmlPage {
    HtmlPage { template: "hunt.html", variables: json!({}) }
}

/// The form for a recon. `answers` has the name and the question of each recent answer from the index.
pub fn recon_form(answers: &[(String, String)]) -> HtmlPage {
    HtmlPage { template: "ask.html", variables: json!({"answers": answers}) }
}

/// The page of a background job. If the job ended with a hunt's report, that report is shown.
pub fn job(job: &BackgroundJob) -> HtmlPage {
    match job.result.as_ref().and_then(|result| result.as_deref().ok()) {
        Some(CommandResult::Hunt(hunt)) => report(&hunt.report),
        _ => HtmlPage { template: "job.html", variables: json!({"job": job_variables(job)}) },
    }
}

pub fn failure(error: &Error, typed: &[(String, String)]) -> HtmlPage {
    HtmlPage { template: "failure.html", variables: json!({"error": error, "typed": typed}) }
}

fn counts(backlog: &ItemList) -> Value {
    let count_where = |test: fn(ItemStatus) -> bool| backlog.items.iter().filter(|item| test(item.status)).count();
    json!({"open": count_where(ItemStatus::is_open), "proposed": count_where(|status| status == ItemStatus::Proposed), "all": backlog.items.len()})
}

fn item_variables(item: &Item) -> Value {
    let mut variables = json!(item);
    variables["name"] = json!(item.name());
    variables["stamp"] = json!(item.stamp);
    variables["is_open"] = json!(item.status.is_open());
    variables["is_closed"] = json!(item.status.is_closed());
    variables["is_proposal"] = json!(item.status.is_proposal());
    variables
}

fn change_variables(LatestChange { item, was }: LatestChange) -> Value {
    json!({"item": item_variables(item), "undo_to": was.filter(|was| *was != item.status && !was.is_closed())})
}

fn event_line(event: &Event) -> Option<String> {
    match event {
        Event::Downloading { file, done, total } => {
            let [done, total] = [done, total].map(|bytes| bugjury_core::text::size(*bytes as usize));
            Some(format!("Downloading {file}: {done} of {total}"))
        }
        Event::TestsRunning { doing, done, elapsed_ms } => Some(phrases::tests_running(doing, *done, *elapsed_ms)),
        event => Progress::remote().narrate(event),
    }
}

fn job_variables(job: &BackgroundJob) -> Value {
    json!({
        "number": job.number,
        "title": job.title,
        "typed": job.typed,
        "lines": job.events.iter().filter_map(event_line).collect::<Vec<_>>(),
        "is_batch": job.is_batch,
        "is_active": job.result.is_none(),
        "is_stopping": job.stop.is_cancelled(),
        "error": job.result.as_ref().and_then(|result| result.as_ref().err()),
    })
}

/// Returns the progress lines that a terminal would show, newest first. Spend is left out, since the page shows it
/// elsewhere.
fn log(overview: &RunOverview) -> Vec<(u64, String)> {
    let mut progress = Progress::remote();
    let events = overview.progress.events.iter();
    let events = events.filter(|(_, event)| !matches!(event, Event::Spent { .. }));
    let lines: Vec<_> = events.filter_map(|(at, event)| Some((*at, progress.narrate(event)?))).collect();
    lines.into_iter().rev().take(MAX_LOG_LINES).collect()
}

fn hunt_variables(report: &HuntReport) -> Value {
    let with_keys = |findings: &[UnconfirmedFinding]| -> Vec<_> {
        findings.iter().map(|finding| json!([unconfirmed_key(finding), finding])).collect()
    };
    json!({
        "report": report,
        "killed": with_keys(&report.killed),
        "undecided": with_keys(&report.undecided),
        "scope": report.scope.to_string(),
        "notice": report.experiments.notice(),
        "changed_tests": phrases::changed_tests(report),
        "gone": phrases::gone(report),
        "dismissals": phrases::dismissals(report),
        "blind_spots": phrases::blind_spots(report),
        "figures": phrases::figures(report).unwrap_or_default(),
    })
}

fn recon_variables(report: &ReconReport) -> Value {
    let block = |block| match block {
        AnswerBlock::Paragraph(text) => json!({"kind": "paragraph", "text": text}),
        AnswerBlock::Code(text) => json!({"kind": "code", "text": text}),
        AnswerBlock::Item { is_nested, marker, text } => {
            json!({"kind": "item", "text": text, "marker": marker, "is_nested": is_nested})
        }
    };
    json!({
        "report": report,
        "status_sentence": report.status_sentence(),
        "blocks": recon::blocks(&report.answer).into_iter().map(block).collect::<Vec<_>>(),
        "diagram": Diagram::of(report),
        "arrows_left_out": report.arrows_left_out(),
        "no_corrections": report.no_corrections(),
        "coverage": report.coverage(),
        "files": report.files(),
    })
}

/// Returns the variables for one file's diff. The old and the new text of a hunk are each given whole, so that they can
/// be highlighted, and each line has its index in one of them.
fn diff(file: &FileDiff) -> Value {
    let hunk = |lines: &Vec<DiffLine>| {
        let mut old = Vec::new();
        let mut new = Vec::new();
        let mut shown = Vec::new();
        for line in lines {
            shown.push(match line.mark {
                LineKind::Removed(number) => json!({"mark": "removed", "number": number, "at": old.len()}),
                LineKind::Added => json!({"mark": "added", "number": line.number, "at": new.len()}),
                LineKind::Context => json!({"mark": "context", "number": line.number, "at": new.len()}),
            });
            old.extend((line.mark != LineKind::Added).then(|| format!("{}\n", line.text)));
            new.extend((!matches!(line.mark, LineKind::Removed(_))).then(|| format!("{}\n", line.text)));
        }
        json!({"lines": shown, "old": old.concat(), "new": new.concat()})
    };
    json!({"path": file.path, "summary": file.summary, "hunks": file.hunks.iter().map(hunk).collect::<Vec<_>>()})
}
