//! `bugjury bug`, `task` and `attest`.

mod args;

use std::io::Read;
use std::path::Path;

use self::args::{BugCommand, BugName, BugRunArgs, StatementArgs, UserInputArgs};
use super::options::model_choice;
use super::output::Output;
use super::prompt::Prompter;
use crate::app::App;
use crate::app::bug::{BugOptions, NewBug, Rewording, UserInput, UserPatch};
use crate::app::runs::CommandResult;
use crate::bug::attest::AuditStatus;
use crate::bug::frozen_tests::MAX_PATCH_BYTES;
use crate::bug::{BugOutcome, Triad, check_slug};
use crate::config::{BugSettings, Limits};
use crate::error::{Code, Error, Exit, Result};
use crate::paths;
use crate::render::bug;

pub use args::{AttestCommand, BugArgs, TaskCommand};

impl BugRunArgs {
    /// Options borrow what they tune, so they are lent to `work`.
    async fn with<T>(&self, no_run: bool, work: impl AsyncFnOnce(&BugOptions) -> Result<T>) -> Result<T> {
        let settings = |settings: &mut BugSettings| {
            settings.test_timeout = self.testing.test_timeout.unwrap_or(settings.test_timeout)
        };
        let limits = |limits: &mut Limits| self.limits.apply(limits);
        work(&BugOptions {
            model: model_choice(self.model.as_deref()),
            no_sandbox: self.testing.no_sandbox,
            no_run,
            settings: &settings,
            limits: &limits,
        })
        .await
    }

    /// Shows the result and, if it waits for a yes and somebody is there, asks.
    async fn conclude(
        &self,
        app: &App<'_>,
        mut result: CommandResult,
        prompter: &Prompter<'_>,
        output: &Output,
    ) -> Result<Exit> {
        loop {
            let exit = output.finish(&result)?;
            let CommandResult::Bug(report) = &result else { return Ok(exit) };
            let Some(digest) = report.digest.as_ref().filter(|_| {
                report.outcome == BugOutcome::AwaitingConfirmation && prompter.can_ask() && !self.no_prompt
            }) else {
                return Ok(exit);
            };
            result = match prompter
                .line("\nyes, no, or Enter to decide later: ")
                .await
                .map(|answer| answer.to_lowercase())
                .as_deref()
            {
                Some("y" | "yes") => {
                    self.with(false, async |options| app.confirm(&report.bug, digest, options).await).await?
                }
                Some("n" | "no") => match prompter.line("What is wrong with them? ").await {
                    Some(why) => self.with(false, async |options| app.reject(&report.bug, &why, options).await).await?,
                    None => return Ok(exit),
                },
                _ => return Ok(exit),
            };
        }
    }
}

impl UserInputArgs {
    fn read(&self, folder: &Path) -> Result<UserInput> {
        let read = |name: &String| {
            if let Some(number) = name.strip_prefix("pr:") {
                return number.parse().map(UserPatch::Pull).map_err(|_| {
                    Error::new(Code::Usage, format!("`{name}` names no pull request. Write it like pr:12."))
                });
            }
            let mut bytes = Vec::new();
            let path = folder.join(name);
            let source = if name == "-" {
                Ok(Box::new(std::io::stdin()) as Box<dyn Read>)
            } else {
                std::fs::File::open(&path).map(|file| Box::new(file) as _)
            };
            let read = source.and_then(|source| source.take(MAX_PATCH_BYTES as u64 + 1).read_to_end(&mut bytes));
            read.map_err(|cause| {
                Error::new(Code::BugCandidateApply, format!("Could not read the patch {name}: {cause}."))
            })?;
            Ok(UserPatch::Patch {
                name: if name == "-" { "standard input".into() } else { paths::file_name(name).to_owned() },
                bytes,
            })
        };
        Ok(UserInput { tests: self.test.clone(), candidate: self.candidate.as_ref().map(read).transpose()? })
    }
}

pub async fn run(
    app: &App<'_>,
    folder: &Path,
    args: BugArgs,
    prompter: &Prompter<'_>,
    output: &Output,
) -> Result<Exit> {
    let given = |list: Vec<String>| Some(list).filter(|list| !list.is_empty());
    let (how, result) = match args.command {
        None => return record(app, folder, args, prompter, output).await,
        Some(BugCommand::Show(BugName { bug })) => return output.result(&app.show_bug(&bug)?, bug::report),
        Some(BugCommand::Confirm { named, digest, reason, no_run, how, .. }) => {
            let decide = async |options: &BugOptions<'_>| match &digest {
                Some(digest) => app.confirm(&named.bug, digest, options).await,
                None => app.reject(&named.bug, &reason.unwrap_or_default(), options).await,
            };
            let result = how.with(no_run, decide).await?;
            (how, result)
        }
        Some(BugCommand::Run { task, slug, own, again, how }) => {
            slug.as_deref().map_or(Ok(()), check_slug)?;
            let name = task.or(slug).unwrap_or_default();
            let brought = own.read(folder)?;
            let result = how.with(false, async |options| app.run_bug(&name, &brought, again, options).await).await?;
            (how, result)
        }
        Some(BugCommand::Reword { named, symptom, words, no_unchanged, no_run, how }) => {
            let words = Rewording {
                current: symptom,
                expected: given(words.expected),
                unchanged: given(words.unchanged).or(no_unchanged.then(Vec::new)),
            };
            let result = how.with(no_run, async |options| app.reword(&named.bug, words, options).await).await?;
            (how, result)
        }
        Some(BugCommand::Keep { named, reason }) => (
            BugRunArgs::default(),
            BugRunArgs::default().with(false, async |options| app.keep(&named.bug, &reason, options).await).await?,
        ),
        Some(BugCommand::Land { named, testing }) => (
            BugRunArgs::default(),
            BugRunArgs { testing, ..BugRunArgs::default() }
                .with(false, async |options| app.land(&named.bug, options).await)
                .await?,
        ),
    };
    how.conclude(app, result, prompter, output).await
}

async fn record(app: &App<'_>, folder: &Path, args: BugArgs, prompter: &Prompter<'_>, output: &Output) -> Result<Exit> {
    let BugArgs {
        symptom,
        words: StatementArgs { expected, unchanged },
        slug,
        home,
        issue,
        from,
        own,
        check,
        no_run,
        how,
        ..
    } = args;
    slug.as_deref().map_or(Ok(()), check_slug)?;
    let triad = match (symptom, &from) {
        (Some(symptom), _) => Some(Triad::new(&symptom, &expected, &unchanged)?),
        (None, Some(id)) if prompter.can_ask() && !how.no_prompt => {
            Some(prompter.triad(&app.finding(id)?.1, expected, unchanged).await?)
        }
        (None, None) if expected.is_empty() && unchanged.is_empty() => None,
        (None, _) => {
            return Err(Error::new(
                Code::BugEmpty,
                "The symptom is missing. Say what happens, in your own words, after `bugjury bug`.",
            ));
        }
    };
    let brought = own.read(folder)?;
    let start = async |options: &BugOptions<'_>| match triad {
        Some(triad) if check => Ok(CommandResult::Bug(app.check(triad, &brought, options).await?.into())),
        Some(triad) => {
            app.record_bug(NewBug { triad, slug, is_plain: home.is_some(), issue, from, brought }, options).await
        }
        None => app.run_bug(&slug.unwrap_or_default(), &brought, false, options).await,
    };
    how.conclude(app, how.with(no_run, start).await?, prompter, output).await
}

pub async fn task(app: &App<'_>, command: TaskCommand, output: &Output) -> Result<Exit> {
    let decide = async |options: &BugOptions<'_>| match command {
        TaskCommand::Rule { named, reason, .. } => app.rule(&named.bug, &reason, options).await,
        TaskCommand::Skip(BugName { bug }) => app.skip(&bug, options),
    };
    output.finish(&BugRunArgs::default().with(false, decide).await?)
}

pub async fn attest(
    app: &App<'_>,
    AttestCommand::Verify { branch, rerun, testing }: AttestCommand,
    output: &Output,
) -> Result<Exit> {
    let how = BugRunArgs { testing, ..BugRunArgs::default() };
    let audit = how.with(false, async |options| app.audit(branch.as_deref().unwrap_or("HEAD"), rerun, options)).await?;
    output.result(&audit, bug::audit)?;
    Ok(if audit.fixes.iter().all(|fix| fix.status == AuditStatus::Valid) { Exit::Done } else { Exit::Negative })
}
