//! `ExperimentRunner`, which runs a script on the base and the head of a change at the same time.

use std::sync::OnceLock;
use std::time::Duration;

use bugjury_core::config::{self, BugSettings, Config, Seconds};
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::{Change, Tree};
use bugjury_core::process::sandbox::Sandbox;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::added_names::AddedNames;
use super::queue::ExperimentQueue;
use super::result::{ExperimentResult, ScriptEnding, ScriptRun};
use super::script::Experiment;
use super::side::{ExperimentSide, TimedRun};
use crate::ecosystem::{ECOSYSTEMS, Ecosystem, ecosystem_of};
use crate::executor::{FetchPolicy, TestExecutor};

/// This many lines of an output are kept as evidence.
const EVIDENCE_LINES: usize = 60;

/// How a change's code is run. A run stores these, so that they hold in every process that works on it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExperimentSettings {
    pub tests: BugSettings,
    /// The time that all of a run's scripts may take together.
    pub budget: Seconds,
    /// Whether the user has asked for code to run even in a weak sandbox, or in none.
    pub accepts_any_sandbox: bool,
    pub fetch_policy: FetchPolicy,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repetition {
    /// The script is only being tried.
    Once,
    /// The result is to be evidence.
    Twice,
}

/// The time that an experiment took on its slower side, without set-up and waiting.
#[derive(Clone, Copy, Default)]
pub struct TimeSpent {
    pub compiling: Duration,
    pub running: Duration,
}

pub struct ExperimentRunner {
    head: ExperimentSide,
    base: Option<ExperimentSide>,
    changed: Vec<String>,
    /// The time limit of one run.
    limit: Seconds,
    added_names: OnceLock<Result<AddedNames>>,
    queue: ExperimentQueue,
}

impl ExperimentSettings {
    /// Chooses the sandbox. Unless the user accepts any, it must enforce all that it promises.
    pub fn sandbox(&self) -> Result<Sandbox> {
        match Sandbox::choose(false) {
            Ok(sandbox) if sandbox.gaps.is_empty() || self.accepts_any_sandbox => Ok(sandbox),
            _ if self.accepts_any_sandbox => Sandbox::choose(true),
            _ => {
                let install = if cfg!(target_os = "linux") {
                    "Install bubblewrap and let it use user namespaces, or pass"
                } else {
                    "Pass"
                };
                let message =
                    format!("This machine has no full sandbox. {install} --run-code if you trust the change.");
                Err(Error::new(Code::SandboxMissing, message))
            }
        }
    }

    /// Opens the head of a change and, if there is one, its base. Only the base is trusted, or else `HEAD`.
    pub fn executors(
        &self,
        change: &Change,
        sandbox: &Sandbox,
        cancel: &CancellationToken,
    ) -> Result<(TestExecutor, Option<TestExecutor>)> {
        let repo = &change.repo;
        let head = Tree::open(repo, &change.revisions.head)?;
        let base = change.revisions.base.as_ref().map(|commit| Tree::open(repo, commit)).transpose()?;
        let trusted = match &base {
            Some(base) => Some(base.clone()),
            None => repo.commit("HEAD")?.map(|commit| Tree::open(repo, &commit)).transpose()?,
        };
        let mut settings = self.tests.clone();
        if let Some(base) = base.as_ref().filter(|_| self.fetch_policy == FetchPolicy::TrustedOnly) {
            // A change must not lend itself one of the user's ignored folders.
            let lent_before = shared_folders(base);
            let lent_now = shared_folders(&head);
            settings.share.retain(|folder| lent_before.contains(folder) || !lent_now.contains(folder));
        }
        let open = |tree| {
            let settings = settings.clone();
            TestExecutor::open(tree, trusted.clone(), settings, sandbox.clone(), self.fetch_policy, cancel.clone())
        };
        Ok((open(head)?, base.map(open).transpose()?))
    }

    /// Returns the time limit of one run. A script that hangs on both sides must leave most of the budget.
    fn limit(&self) -> Seconds {
        Seconds(self.tests.test_timeout.0.min((self.budget.0 / 5.0).max(10.0)))
    }
}

/// Returns `[bug] share` as a commit has it.
fn shared_folders(tree: &Tree) -> Vec<String> {
    let file = tree.file(config::PROJECT_FILE).ok().flatten();
    file.and_then(|file| Config::load(Some(&file.bytes)).ok()).map(|config| config.bug.share).unwrap_or_default()
}

impl ExperimentRunner {
    /// `changed` lists the files under review. They decide which of a tree's projects are set up.
    pub fn open(
        change: &Change,
        changed: Vec<String>,
        settings: &ExperimentSettings,
        sandbox: &Sandbox,
        cancel: &CancellationToken,
    ) -> Result<Self> {
        let (head, base) = settings.executors(change, sandbox, cancel)?;
        // The sides claim their checkouts in a fixed order, so that each finds its own again in the next process.
        [&head].into_iter().chain(&base).try_for_each(|executor| executor.checkout_folder().map(drop))?;
        Ok(Self {
            head: ExperimentSide::new(head),
            base: base.map(ExperimentSide::new),
            changed,
            limit: settings.limit(),
            added_names: OnceLock::new(),
            queue: ExperimentQueue::new(),
        })
    }

    /// Returns a name for the set-up that a script needs. If that fails, it fails for every script with the same name.
    pub fn setup_name(&self, script: &Experiment) -> String {
        self.head.setup_name(script, &self.ecosystems_of(script), &self.changed)
    }

    /// Runs a script on both sides. Fails with `EXPERIMENT-INVALID` if it is refused, and with `BUG-SETUP` if the
    /// project cannot be set up.
    pub fn run(&self, script: &Experiment, repetition: Repetition) -> Result<(ExperimentResult, TimeSpent)> {
        let head_edits = self.head.edits_for(script)?;
        let base = self.base.as_ref();
        let new_file = base.and_then(|base| script.missing_file(&base.tree));
        let base = base.filter(|_| new_file.is_none());
        let base_edits = base.map(|base| base.edits_for(script)).transpose()?;
        let ecosystems = self.ecosystems_of(script);
        let _turn = self.queue.wait(self.head.needs_original(&ecosystems));
        let run_on = |side: &ExperimentSide, edits, is_base: bool| {
            repeat(repetition, || {
                let timed = side.run((script, edits), &ecosystems, &self.changed, self.limit)?;
                if is_base && timed.has_failed { self.with_missing_name(timed, side) } else { Ok(timed) }
            })
        };
        let (head, base) = std::thread::scope(|scope| {
            let base = base.zip(base_edits.as_ref()).map(|(base, edits)| scope.spawn(|| run_on(base, edits, true)));
            let head = run_on(&self.head, &head_edits, false);
            (head, base.map(|thread| thread.join().unwrap_or_else(|crash| std::panic::resume_unwind(crash))))
        });
        let head = head?;
        let base = base.transpose()?;
        let slowest = |part: fn(&TimedRun) -> Duration| base.iter().map(part).fold(part(&head), Duration::max);
        let spent = TimeSpent { compiling: slowest(|run| run.compiling), running: slowest(|run| run.running) };
        let not_there = new_file.map(|path| ScriptRun::not_started(String::new()).lacking(path));
        Ok((ExperimentResult::of(script.clone(), head.run, base.map(|timed| timed.run).or(not_there)), spent))
    }

    fn with_missing_name(&self, timed: TimedRun, base: &ExperimentSide) -> Result<TimedRun> {
        let added = self.added_names.get_or_init(|| AddedNames::of(&base.tree, &self.head.tree, &self.changed));
        Ok(match added.as_ref().map_err(Error::clone)?.missing_in(&timed.run.output).map(str::to_owned) {
            Some(name) => TimedRun { run: timed.run.lacking(&name), ..timed },
            None => timed,
        })
    }

    /// Lists the ecosystems whose files or programs a script has. If it has none, it lists those of the change.
    fn ecosystems_of(&self, script: &Experiment) -> Vec<&'static dyn Ecosystem> {
        let shell_scripts = script.files.iter().filter(|(path, _)| ecosystem_of(path).is_none()).map(|(_, text)| text);
        let commands = shell_scripts.chain([&script.command]).flat_map(|text| text.split(['\n', ';', '&', '|', '(']));
        let programs: Vec<_> =
            commands.filter_map(|command| command.split_whitespace().find(|word| !word.contains('='))).collect();
        let is_used = |ecosystem: &&dyn Ecosystem| {
            script.paths().any(|path| ecosystem.toolchain().owns(path))
                || ecosystem.scripts().programs().split(' ').any(|program| programs.contains(&program))
        };
        let used: Vec<_> = ECOSYSTEMS.iter().copied().filter(is_used).collect();
        if used.is_empty() { ecosystems_among(&self.changed).collect() } else { used }
    }
}

/// Runs a script as often as asked. One that broke is not run again, since nothing could then count.
fn repeat(repetition: Repetition, run: impl Fn() -> Result<TimedRun>) -> Result<TimedRun> {
    let mut first = run()?;
    if repetition == Repetition::Once {
        return Ok(first);
    }
    first.run.output = first.run.short_output(EVIDENCE_LINES);
    if first.run.ending == ScriptEnding::Broke {
        return Ok(first);
    }
    let second = run()?;
    Ok(TimedRun {
        run: first.run.and(&second.run),
        compiling: first.compiling + second.compiling,
        running: first.running + second.running,
        ..first
    })
}

fn ecosystems_among(paths: &[String]) -> impl Iterator<Item = &'static dyn Ecosystem> {
    ECOSYSTEMS.iter().copied().filter(|ecosystem| paths.iter().any(|path| ecosystem.toolchain().owns(path)))
}

/// Returns the advice on writing scripts for each language among these files.
pub fn advice_for(paths: &[String]) -> Vec<&'static str> {
    ecosystems_among(paths).map(|ecosystem| ecosystem.scripts().advice()).collect()
}
