//! The `bugjury bug`, `task` and `attest` commands.

mod args;

use std::io::Read;
use std::path::Path;

use bugjury_core::config::{BugSettings, Limits};
use bugjury_core::error::{Code, Error, Exit, Result};
use bugjury_core::paths;
use bugjury_engine::context::CommandContext;
use bugjury_engine::forge;
use bugjury_workflows::bug::attest::AuditStatus;
use bugjury_workflows::bug::frozen_tests::MAX_PATCH_BYTES;
use bugjury_workflows::bug::{
    BugDecision, BugOptions, BugOutcome, NewBug, Rewording, Triad, UserInput, UserPatch, check_slug,
};

use self::args::{BugCommand, BugName, BugRunArgs, StatementArgs, UserInputArgs};
use super::options::model_choice;
use super::output::Output;
use super::prompt::Prompter;
use crate::app::{self, Background, CommandResult, record_bug};
use crate::render::bug;
use crate::views;

pub use args::{AttestCommand, BugArgs, TaskCommand};

impl BugRunArgs {
    /// Builds `BugOptions` from the flags and passes them to `work`. They cannot be returned, since they borrow local
    /// closures.
    async fn with_options<T>(&self, no_run: bool, work: impl AsyncFnOnce(&BugOptions) -> Result<T>) -> Result<T> {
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

    async fn decide(
        &self,
        context: &CommandContext<'_>,
        bug: &str,
        decision: BugDecision,
        no_run: bool,
    ) -> Result<CommandResult> {
        self.with_options(no_run, async |options| {
            Ok(bugjury_workflows::bug::decide(context, bug, decision, options).await?.into())
        })
        .await
    }

    /// Shows the result. If the bug's tests await confirmation and the user can be asked, it asks and then continues.
    async fn show_and_confirm(
        &self,
        context: &CommandContext<'_>,
        mut result: CommandResult,
        prompter: &Prompter<'_>,
        output: &Output,
    ) -> Result<Exit> {
        loop {
            let exit = output.finish(&result)?;
            let CommandResult::Bug(report) = &result else { return Ok(exit) };
            let Some(digest) = &report.digest else { return Ok(exit) };
            if report.outcome != BugOutcome::AwaitingConfirmation || !prompter.can_ask() || self.no_prompt {
                return Ok(exit);
            }
            let answer = prompter.line("\nyes, no, or Enter to decide later: ").await.unwrap_or_default();
            let decision = match answer.to_lowercase().as_str() {
                "y" | "yes" => BugDecision::Confirm { digest: digest.clone() },
                "n" | "no" => match prompter.line("What is wrong with them? ").await {
                    Some(reason) => BugDecision::Reject { reason },
                    None => return Ok(exit),
                },
                _ => return Ok(exit),
            };
            result = self.decide(context, &report.bug, decision, false).await?;
        }
    }
}

impl UserInputArgs {
    fn read(&self, folder: &Path) -> Result<UserInput> {
        let read = |name: &String| {
            if let Some(number) = forge::strip_request_prefix(name) {
                return number.parse().map(UserPatch::Pull).map_err(|_| {
                    Error::new(Code::Usage, format!("`{name}` names no pull request. Write it like pr:12 or mr:12."))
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
        let candidate = self.candidate.as_ref().map(read).transpose()?;
        Ok(UserInput { tests: self.test.clone(), crashes: self.crashes, candidate })
    }
}

pub async fn run(
    context: &CommandContext<'_>,
    folder: &Path,
    args: BugArgs,
    prompter: &Prompter<'_>,
    output: &Output,
) -> Result<Exit> {
    let non_empty = |list: Vec<String>| Some(list).filter(|list| !list.is_empty());
    let (name, decision, no_run, how) = match args.command {
        None => return record(context, folder, args, prompter, output).await,
        Some(BugCommand::Show(BugName { bug })) => {
            return output.result(&views::bug_report(context, &bug)?, bug::report);
        }
        Some(BugCommand::Confirm { named, digest, reason, no_run, how, .. }) => {
            let decision = match digest {
                Some(digest) => BugDecision::Confirm { digest },
                None => BugDecision::Reject { reason: reason.unwrap_or_default() },
            };
            (named.bug, decision, no_run, how)
        }
        Some(BugCommand::Run { task, slug, own, again, how }) => {
            slug.as_deref().map_or(Ok(()), check_slug)?;
            (task.or(slug).unwrap_or_default(), BugDecision::Run { input: own.read(folder)?, again }, false, how)
        }
        Some(BugCommand::Reword { named, symptom, words, no_unchanged, no_run, how }) => {
            let words = Rewording {
                current: symptom,
                expected: non_empty(words.expected),
                unchanged: non_empty(words.unchanged).or(no_unchanged.then(Vec::new)),
            };
            (named.bug, BugDecision::Reword(words), no_run, how)
        }
        Some(BugCommand::Keep { named, reason }) => {
            (named.bug, BugDecision::Keep { reason }, false, BugRunArgs::default())
        }
        Some(BugCommand::Land { named, testing }) => {
            (named.bug, BugDecision::Land, false, BugRunArgs { testing, ..BugRunArgs::default() })
        }
    };
    let result = how.decide(context, &name, decision, no_run).await?;
    how.show_and_confirm(context, result, prompter, output).await
}

async fn record(
    context: &CommandContext<'_>,
    folder: &Path,
    args: BugArgs,
    prompter: &Prompter<'_>,
    output: &Output,
) -> Result<Exit> {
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
            Some(prompter.triad(&app::finding_text(context, id)?.1, expected, unchanged).await?)
        }
        (None, None) if expected.is_empty() && unchanged.is_empty() => None,
        (None, _) => {
            return Err(Error::new(
                Code::BugEmpty,
                "The symptom is missing. Say what happens, in your own words, after `bugjury bug`.",
            ));
        }
    };
    let input = own.read(folder)?;
    let start = async |options: &BugOptions<'_>| match triad {
        Some(triad) if check => {
            Ok(CommandResult::Bug(bugjury_workflows::bug::check_only(context, triad, &input, options).await?.into()))
        }
        Some(triad) => {
            let new = NewBug { triad, slug, is_plain: home.is_some(), input };
            record_bug(context, new, Background { issue, from }, options).await
        }
        None => {
            let decision = BugDecision::Run { input, again: false };
            Ok(bugjury_workflows::bug::decide(context, &slug.unwrap_or_default(), decision, options).await?.into())
        }
    };
    how.show_and_confirm(context, how.with_options(no_run, start).await?, prompter, output).await
}

pub async fn task(context: &CommandContext<'_>, command: TaskCommand, output: &Output) -> Result<Exit> {
    let (name, decision) = match command {
        TaskCommand::Rule { named, reason, .. } => (named.bug, BugDecision::Rule { reason }),
        TaskCommand::Skip(BugName { bug }) => (bug, BugDecision::Skip),
    };
    output.finish(&BugRunArgs::default().decide(context, &name, decision, false).await?)
}

pub async fn attest(
    context: &CommandContext<'_>,
    AttestCommand::Verify { branch, rerun, testing }: AttestCommand,
    output: &Output,
) -> Result<Exit> {
    let how = BugRunArgs { testing, ..BugRunArgs::default() };
    let audit = how
        .with_options(false, async |options| {
            bugjury_workflows::bug::audit_branch(context, branch.as_deref().unwrap_or("HEAD"), rerun, options)
        })
        .await?;
    output.result(&audit, bug::audit)?;
    Ok(if audit.fixes.iter().all(|fix| fix.status == AuditStatus::Valid) { Exit::Done } else { Exit::Negative })
}
