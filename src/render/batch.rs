//! Formats several bugs as one screen for a terminal, with one next step for them all.

use bugjury_workflows::bug::{BatchReport, BugOutcome, JointCheck};
use bugjury_workflows::judge::CheckStatus;
use console::{Style, style};

use super::bug;
use super::terminal::{self, TerminalPage};
use crate::app::BatchResult;

pub fn result(result: &BatchResult) -> String {
    result.hunt.as_ref().map(|hunt| terminal::report(hunt) + "\n").unwrap_or_default() + &report(&result.batch)
}

/// The bugs are numbered from 1, and a person names them by those numbers when they are asked.
pub fn report(batch: &BatchReport) -> String {
    let mut page = TerminalPage::new();
    for (number, report) in (1..).zip(&batch.bugs) {
        if number > 1 {
            page.line("");
        }
        let prefix =
            if batch.bugs.len() > 1 { style(format!("[{number}] ")).bold().to_string() } else { String::new() };
        match report.outcome {
            BugOutcome::Fixed | BugOutcome::Skipped => bug::outline(&mut page, &prefix, report),
            _ => bug::evidence(&mut page, &prefix, report),
        }
        // The others are served by the step at the end.
        let has_own_step = report.conflict.is_some()
            || !matches!(report.outcome, BugOutcome::AwaitingConfirmation | BugOutcome::Fixed);
        if let Some(next) = report.next.as_ref().filter(|next| has_own_step && batch.next.as_ref() != Some(next)) {
            bug::commands(&mut page, next, &report.alternatives);
        }
    }
    batch.together.iter().for_each(|check| together(&mut page, check));
    let problems =
        batch.problems.iter().map(|it| format!("{}: {}", it.bug.as_deref().unwrap_or("Combining the fixes"), it.error));
    page.list("Stopped", &problems.collect::<Vec<_>>());
    next_step(&mut page, batch);
    page.text
}

fn together(page: &mut TerminalPage, check: &JointCheck) {
    let (headline, colour) = match check.status {
        CheckStatus::Passed => (format!("{} fixes pass together", check.bugs.len()), Style::new().green()),
        CheckStatus::Failed => (format!("{} fixes FAIL together", check.bugs.len()), Style::new().red()),
        CheckStatus::NotRun | CheckStatus::NoneSelected => {
            ("The fixes were not judged together".into(), Style::new().yellow())
        }
    };
    page.line("");
    page.paragraph("", &headline, &colour.bold());
    page.paragraph("  ", &check.reason, &Style::new());
    check.failed.iter().for_each(|test| page.paragraph("  - ", test, &Style::new()));
    for bug in &check.conflicting {
        let words = format!(
            "The fix of {bug} conflicts with another, or with the branch. It can be made again once the others have landed."
        );
        page.paragraph("  ", &words, &Style::new().yellow());
    }
}

fn next_step(page: &mut TerminalPage, batch: &BatchReport) {
    let Some(next) = &batch.next else { return };
    let waiting: Vec<_> = batch.awaiting_confirmation().collect();
    let owner = batch.bugs.iter().find(|bug| bug.next.as_ref() == Some(next));
    let to_land =
        batch.bugs.iter().find(|bug| bug.outcome == BugOutcome::Fixed && !bug.landed && bug.conflict.is_none());
    let leader = owner.or(waiting.first().copied()).or(to_land);
    page.heading(&match waiting.len() {
        0 => "Next".to_owned(),
        1 => "Do these statements and tests say what you want?".to_owned(),
        bugs => format!("Do the statements and tests of these {bugs} bugs say what you want?"),
    });
    leader.and_then(bug::change_in_git).iter().for_each(|change| page.paragraph("  ", change, &Style::new()));
    let others = [
        "bugjury bug reword ID --expected TEXT",
        "bugjury bug confirm ID --reject --reason TEXT",
        "bugjury task skip ID",
    ];
    let own = owner.map(|bug| bug.alternatives.clone());
    bug::commands(
        page,
        next,
        &own.unwrap_or_else(|| others.iter().filter(|_| !waiting.is_empty()).map(ToString::to_string).collect()),
    );
}
