//! The `run_experiment` tool, and the budget that all of a run's experiments share.
//!
//! A host's sub-agents each run their experiments in a process of their own, so the budget is kept in the journal.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::Change;
use bugjury_core::text;
use bugjury_testrun::experiment::{
    Experiment, ExperimentResult, ExperimentRunner, ExperimentSettings, Repetition, TimeSpent,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::definition::{ToolDefinition, ToolOutput, ToolSet};
use crate::journal::{Journal, RunLog};

pub const RUN_EXPERIMENT: &str = "run_experiment";
const LEDGER: &str = "experiments";
/// Models may use this much of the budget to try scripts out, so that they cannot starve the runs that are evidence.
const SHARE_FOR_TRYING: f64 = 0.7;
const MAX_REASON_BYTES: usize = 600;

pub(super) fn experiment_definition() -> ToolDefinition {
    let texts = |description: &str| json!({"type": "object", "additionalProperties": {"type": "string"}, "description": description});
    ToolSet::Experiment.tool(
        RUN_EXPERIMENT,
        "Run a command in a sandbox, on the code before the change and after it. Returns each side's exit status and output.",
        json!({
            "files": texts("New files: the text of each, by its path from the repository's root"),
            "append": texts("Text to add to the end of a source file, by that file's path"),
            "command": {"type": "string", "description": "A shell line, run at the repository's root"},
        }),
        &["command"],
    )
}

/// What a run's experiments have used so far, and what has stopped any of them.
#[derive(Default, Serialize, Deserialize)]
pub struct ExperimentLedger {
    /// How many experiments have been run.
    pub count: usize,
    pub spent_seconds: f64,
    /// Why each set-up that was tried has failed, by its name. None is tried twice.
    failed_setups: BTreeMap<String, String>,
    /// Why an experiment was first turned away.
    pub stop_reason: Option<String>,
}

impl ExperimentLedger {
    pub fn read(log: RunLog) -> Result<Self> {
        Ok(log.get(LEDGER)?.unwrap_or_default())
    }

    fn update(log: RunLog, change: impl FnOnce(&mut Self)) -> Result<()> {
        log.atomically(|| {
            let mut ledger = Self::read(log)?;
            change(&mut ledger);
            log.put(LEDGER, &ledger)
        })
    }
}

pub struct ExperimentTools {
    run: String,
    change: Arc<Change>,
    /// The files under review.
    files: Vec<String>,
    settings: ExperimentSettings,
    cancel: CancellationToken,
    /// Nothing is opened or set up until the first experiment.
    runner: OnceLock<Result<ExperimentRunner>>,
}

impl ExperimentTools {
    pub fn new(
        run: &str,
        change: Arc<Change>,
        files: Vec<String>,
        settings: ExperimentSettings,
        cancel: CancellationToken,
    ) -> Self {
        Self { run: run.to_owned(), change, files, settings, cancel, runner: OnceLock::new() }
    }

    /// Runs an experiment within the run's budget. Fails with `EXPERIMENT-INVALID` if the fault is the script's, and
    /// with `EXPERIMENTS-OFF` if the project cannot be set up or the budget is spent.
    pub fn run(&self, script: &Experiment, repetition: Repetition) -> Result<ExperimentResult> {
        let journal = Journal::open(&self.change.repo.common_dir)?;
        let log = journal.log(&self.run);
        let ledger = ExperimentLedger::read(log)?;
        let turn_away = |reason: String| {
            ExperimentLedger::update(log, |ledger| {
                ledger.stop_reason = ledger.stop_reason.take().or(Some(reason.clone()))
            })?;
            Err(Error::new(Code::ExperimentsOff, reason))
        };
        let budget = self.settings.budget;
        if ledger.spent_seconds >= budget.0 {
            return turn_away(format!(
                "The experiments have used their {budget}. [hunt] experiment_budget gives more."
            ));
        } else if repetition == Repetition::Once && ledger.spent_seconds >= budget.0 * SHARE_FOR_TRYING {
            return turn_away(format!(
                "What is left of the experiments' {budget} is kept for the scripts that are handed in. \
                 [hunt] experiment_budget gives more."
            ));
        }
        let runner = match self.runner.get_or_init(|| self.open_runner()) {
            Ok(runner) => runner,
            Err(error) => return turn_away(setup_failure(error)),
        };
        let setup = runner.setup_name(script);
        if let Some(reason) = ledger.failed_setups.get(&setup) {
            return turn_away(reason.clone());
        }
        match runner.run(script, repetition) {
            Ok((result, TimeSpent { compiling, running })) => {
                // The first build compiles the dependencies, which is a part of set-up.
                let spent = if ledger.count == 0 { running } else { compiling + running };
                ExperimentLedger::update(log, |ledger| {
                    ledger.count += 1;
                    ledger.spent_seconds += spent.as_secs_f64();
                })?;
                Ok(result)
            }
            Err(error) if matches!(error.code, Code::Interrupted | Code::ExperimentInvalid) => Err(error),
            // A script can make a checkout hard to write or to clear. That must not stop the hunt, or the next script,
            // so only a failure of the set-up itself is remembered.
            Err(error) => {
                let reason = setup_failure(&error);
                if error.code == Code::BugSetup {
                    ExperimentLedger::update(log, |ledger| drop(ledger.failed_setups.insert(setup, reason.clone())))?;
                }
                turn_away(reason)
            }
        }
    }

    fn open_runner(&self) -> Result<ExperimentRunner> {
        let sandbox = self.settings.sandbox()?;
        ExperimentRunner::open(&self.change, self.files.clone(), &self.settings, &sandbox, &self.cancel)
    }

    pub(super) fn use_tool(&self, input: &Value, max_bytes: usize) -> Result<ToolOutput> {
        match Experiment::parse(input).and_then(|script| self.run(&script, Repetition::Once)) {
            Ok(result) => Ok(Ok(result.transcript(max_bytes))),
            Err(error) if error.code == Code::ExperimentInvalid => Ok(Err(error.message)),
            Err(error) if error.code == Code::ExperimentsOff => Ok(Err(format!("{error} Go on by reading."))),
            Err(error) => Err(error),
        }
    }
}

fn setup_failure(error: &Error) -> String {
    format!("Set-up failed. {}", text::clip(&text::collapse_whitespace(&error.message), MAX_REASON_BYTES))
}
