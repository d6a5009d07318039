//! The `bugjury bug`, `task` and `attest` commands.

mod args;

use std::io::Read;
use std::path::Path;

use bugjury_core::config::{BugSettings, Limits};
use bugjury_core::error::{Code, Error, Exit, Result};
use bugjury_core::paths;
use bugjury_engine::context::CommandContext;
use bugjury_workflows::bug::attest::AuditStatus;
use bugjury_workflows::bug::frozen_tests::MAX_PATCH_BYTES;
use bugjury_workflows::bug::{
    BatchAnswer, BatchChoice, BugDecision, BugOptions, FindingToFix, NewBug, Rewording, Triad, UserInput, UserPatch,
    answer_all, check_slug, decide, fix_finding, land_all,
};

use self::args::{BugCommand, BugName, BugRunArgs, StatementArgs, UserInputArgs};
use super::confirm::show_and_confirm;
use super::options::model_choice;
use super::output::Output;
use super::prompt::Prompter;
use crate::app::finding_lookup::NamedFinding;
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

    /// Does `work`, shows its result, and asks about any tests that wait for a yes.
    async fn run(
        &self,
        context: &CommandContext<'_>,
        prompter: &Prompter<'_>,
        no_run: bool,
        work: impl AsyncFnOnce(&BugOptions) -> Result<CommandResult>,
    ) -> Result<Exit> {
        let result = self.with_options(no_run, work).await?;
        let prompter = Prompter { is_off: self.no_prompt, ..*prompter };
        self.with_options(false, async |options| show_and_confirm(context, result, &prompter, options).await).await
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
        None => return record(context, folder, args, prompter).await,
        Some(BugCommand::Show(BugName { bug })) => {
            return output.result(&views::bug_report(context, &bug)?, bug::report);
        }
        Some(BugCommand::Confirm { bugs, digest, reason, no_run, how, .. }) => match (&bugs[..], &digest[..]) {
            ([bug], []) => (bug.clone(), BugDecision::Reject { reason: reason.unwrap_or_default() }, no_run, how),
            ([bug], [digest]) => (bug.clone(), BugDecision::Confirm { digest: digest.clone() }, no_run, how),
            _ if bugs.len() == digest.len() => {
                let answer = |(bug, digest)| BatchAnswer { bug, digest, choice: BatchChoice::Accept };
                let answers = bugs.into_iter().zip(digest).map(answer).collect();
                let confirm = async |options: &BugOptions<'_>| Ok(answer_all(context, answers, options).await?.into());
                return how.run(context, prompter, no_run, confirm).await;
            }
            _ => {
                return Err(Error::new(
                    Code::Usage,
                    "Give one --digest for each bug, in order. --reject takes one bug.",
                ));
            }
        },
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
        Some(BugCommand::Land { bug, testing, .. }) => {
            let how = BugRunArgs { testing, ..BugRunArgs::default() };
            let land = async |options: &BugOptions<'_>| Ok(land_all(context, None, None, options).await?.into());
            let Some(bug) = bug else { return how.run(context, prompter, false, land).await };
            (bug, BugDecision::Land { onto: None }, false, how)
        }
    };
    how.run(context, prompter, no_run, async |options| Ok(decide(context, &name, decision, options).await?.into()))
        .await
}

async fn record(context: &CommandContext<'_>, folder: &Path, args: BugArgs, prompter: &Prompter<'_>) -> Result<Exit> {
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
    let has_own_part = symptom.is_some()
        || !expected.is_empty()
        || !unchanged.is_empty()
        || !own.test.is_empty()
        || own.candidate.is_some();
    if let Some(id) = from.as_ref().filter(|_| !has_own_part) {
        let finding = FindingToFix { slug, is_plain: home.is_some(), ..app::fixing::to_fix(context, id, issue).await? };
        return how
            .run(context, prompter, no_run, async |options| Ok(fix_finding(context, finding, options).await?.into()))
            .await;
    }
    let triad = match (symptom, &from) {
        (Some(symptom), _) => Some(Triad::new(&symptom, &expected, &unchanged)?),
        (None, Some(id)) if prompter.can_ask() && !how.no_prompt => {
            Some(prompter.triad(&NamedFinding::of(context, id)?.text()?, expected, unchanged).await?)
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
            Ok(decide(context, &slug.unwrap_or_default(), decision, options).await?.into())
        }
    };
    how.run(context, prompter, no_run, start).await
}

pub async fn task(context: &CommandContext<'_>, command: TaskCommand, output: &Output) -> Result<Exit> {
    let (name, decision) = match command {
        TaskCommand::Rule { named, reason, .. } => (named.bug, BugDecision::Rule { reason }),
        TaskCommand::Skip(BugName { bug }) => (bug, BugDecision::Skip),
    };
    let end = BugRunArgs::default()
        .with_options(false, async |options| decide(context, &name, decision, options).await)
        .await?;
    output.finish(&end.into())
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
