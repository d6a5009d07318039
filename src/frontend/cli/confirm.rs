//! Asks a person at the terminal about the bugs whose tests wait for a yes, all on one screen.

use bugjury_core::error::{Code, Exit, Result};
use bugjury_core::text::escape_controls;
use bugjury_engine::context::CommandContext;
use bugjury_workflows::bug::report::BugReport;
use bugjury_workflows::bug::{self, BatchAnswer, BatchChoice, BugDecision, BugOptions, BugOutcome, Rewording};

use super::prompt::Prompter;
use crate::app::CommandResult;

/// Shows a result. While it has tests that wait for a yes, it asks, acts on the answer, and shows what follows.
pub async fn show_and_confirm(
    context: &CommandContext<'_>,
    mut result: CommandResult,
    prompter: &Prompter<'_>,
    options: &BugOptions<'_>,
) -> Result<Exit> {
    loop {
        let exit = prompter.output.finish(&result)?;
        if result.awaiting_confirmation().is_empty() || !prompter.can_ask() {
            return Ok(exit);
        }
        match ask(context, &result, prompter, options).await? {
            Some(next) => result = next,
            None => return Ok(exit),
        }
    }
}

/// Asks until the person decides something, and returns what that leads to. Returns `None` if they put it off.
async fn ask(
    context: &CommandContext<'_>,
    result: &CommandResult,
    prompter: &Prompter<'_>,
    options: &BugOptions<'_>,
) -> Result<Option<CommandResult>> {
    let shown = match result {
        CommandResult::Batch(result) => result.batch.bugs.iter().collect(),
        _ => result.awaiting_confirmation(),
    };
    let question = match shown[..] {
        [_] => "\nyes, edit, skip, no, or Enter to decide later: ",
        _ => "\nyes to all, edit N, skip N, no N, or Enter to decide later: ",
    };
    while let Some(answer) = prompter.line(question).await {
        let answer = answer.to_lowercase();
        let (word, number) = answer.split_once(' ').unwrap_or((&answer, if shown.len() == 1 { "1" } else { "" }));
        if matches!(&*answer, "y" | "yes" | "yes to all") {
            return accept(context, result, options).await.map(Some);
        }
        let chosen = number.trim().parse().ok().and_then(|number: usize| shown.get(number.checked_sub(1)?));
        let Some(chosen) = chosen.filter(|bug| bug.outcome == BugOutcome::AwaitingConfirmation) else { continue };
        let decision = match word {
            "e" | "edit" => BugDecision::Reword(edit(chosen, prompter).await),
            "s" | "skip" => BugDecision::Skip,
            "n" | "no" => match prompter.line("What is wrong with them? ").await {
                Some(reason) => BugDecision::Reject { reason },
                None => return Ok(None),
            },
            _ => continue,
        };
        if context.interrupt.is_cancelled() {
            break;
        }
        return Ok(Some(match bug::decide(context, &chosen.bug, decision, options).await.map(CommandResult::from) {
            Err(error) if matches!(error.code, Code::BugEmpty | Code::BugNoExpected | Code::InputInvalid) => {
                prompter.output.warn(&error);
                continue;
            }
            Ok(CommandResult::Bug(_)) if matches!(result, CommandResult::Batch(_)) => {
                bug::report_on(context, &Vec::from_iter(shown.iter().map(|bug| bug.bug.clone())))?.into()
            }
            decided => decided?,
        }));
    }
    Ok(None)
}

async fn accept(
    context: &CommandContext<'_>,
    result: &CommandResult,
    options: &BugOptions<'_>,
) -> Result<CommandResult> {
    let digest = |report: &BugReport| report.digest.clone().unwrap_or_default();
    if let CommandResult::Bug(report) = result {
        return Ok(bug::decide(context, &report.bug, BugDecision::Confirm { digest: digest(report) }, options)
            .await?
            .into());
    }
    let answer = |report: &BugReport| BatchAnswer {
        bug: report.bug.clone(),
        digest: digest(report),
        choice: BatchChoice::Accept,
    };
    Ok(bug::answer_all(context, result.awaiting_confirmation().into_iter().map(answer).collect(), options)
        .await?
        .into())
}

/// Shows each statement, and takes its new words.
async fn edit(report: &BugReport, prompter: &Prompter<'_>) -> Rewording {
    let mut words = Rewording { current: None, expected: Some(Vec::new()), unchanged: Some(Vec::new()) };
    for (kind, old) in report.triad.statements() {
        let may_drop = if kind == "Current" { "" } else { ", - to drop it" };
        let question = format!("\n{kind}: {}\nNew words{may_drop}, or Enter to keep it: ", escape_controls(old));
        let new = prompter.line(&question).await.unwrap_or_else(|| old.to_owned());
        match kind {
            "Current" => words.current = Some(new),
            _ if new == "-" => {}
            "Expected" => words.expected.get_or_insert_default().push(new),
            _ => words.unchanged.get_or_insert_default().push(new),
        }
    }
    words
}
