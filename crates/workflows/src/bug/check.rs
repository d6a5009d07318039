//! Implements `bug --check`: judges a user's fix by the three checks that need no model, and records nothing.

use std::sync::Arc;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::files;
use bugjury_engine::context::CommandContext;
use bugjury_engine::journal::Vault;
use bugjury_engine::run::{self, ProcedureWorkflow};
use bugjury_engine::tools::EditTools;

use super::event::BugEvent;
use super::home;
use super::jobs::BugWorker;
use super::options::BugOptions;
use super::record::{BugOrigin, FixAttempt, Home, HomeKind, Phase};
use super::report::BugReport;
use super::stage::Stage;
use super::stage_settings::StageSettings;
use super::transitions::Bug;
use super::triad::Triad;
use super::user_input::{CheckedInput, UserInput, check_input};

pub async fn check_only(
    context: &CommandContext<'_>,
    triad: Triad,
    input: &UserInput,
    options: &BugOptions<'_>,
) -> Result<BugReport> {
    let config = options.config(&context.repo)?;
    config.warnings.iter().for_each(|warning| context.notice(warning));
    let checked = check_input(context, &triad, input, None, &config.bug, options).await?;

    let scratch = files::scratch()?;
    let vault = Vault::of(scratch.path());
    let slug = triad.slug();
    let home = Home { kind: HomeKind::Plain, path: String::new(), reason: String::new() };
    let bug = Bug::new(home::standalone_id(&slug), slug, home, triad, BugOrigin::default());
    let bug = checked.add_to(bug, &vault)?;
    let CheckedInput { fix: Some((source, _, edits)), tests: Some(_), executor: Some(executor), .. } = checked else {
        return Err(Error::new(Code::Usage, "--check needs --test and --candidate."));
    };
    let bug = bug.after(BugEvent::FixProposed(FixAttempt::of(source, vault.put_edits(edits)?)))?;

    let mut stage = ProcedureWorkflow::new(Stage { phase: Phase::Fix, bug, pinned: StageSettings::default() });
    let worker = BugWorker(Arc::new(EditTools { executor: Arc::new(executor), vault: vault.clone() }));
    run::run_without_journal(&mut stage, &worker, context)?;
    let unread =
        || Error::new(Code::RunStale, "The results of the tests could not be read, so the fix was not judged.");
    let bug = stage.end.ok_or_else(unread)?.after(BugEvent::CheckEnded)?;
    Ok(BugReport { home: None, next: None, alternatives: Vec::new(), ..BugReport::of(&bug, &vault)? })
}
