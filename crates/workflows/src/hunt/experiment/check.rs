//! Implements `bugjury check`: it runs one bug's experiment on the working tree, with no model.

use bugjury_core::config::Config;
use bugjury_core::error::{Code, Error, Exit, Result};
use bugjury_core::git::{Change, Edits, Revisions};
use bugjury_core::process::sandbox::Sandbox;
use bugjury_engine::context::CommandContext;
use bugjury_testrun::experiment::{
    Experiment, ExperimentResult, ExperimentRunner, ExperimentSettings, Repetition, ScriptEnding,
};
use bugjury_testrun::{FetchPolicy, TestId, Visibility};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::text::read_item;
use crate::hunt::report::ConfirmedBug;

/// A bug with the experiment that tells whether it is there.
pub struct BugCheck {
    id: String,
    title: String,
    file: Option<String>,
    script: Experiment,
    test: Option<TestId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckVerdict {
    /// The script saw the fault twice.
    Present,
    /// The script passed twice.
    Gone,
    /// The script broke, which shows nothing.
    Broke,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct CheckReport {
    pub id: String,
    pub title: String,
    pub verdict: CheckVerdict,
    /// The working tree is the `head`, and there is no `base`.
    pub experiment: ExperimentResult,
}

impl CheckReport {
    pub fn exit(&self) -> Exit {
        match self.verdict {
            CheckVerdict::Present => Exit::Negative,
            CheckVerdict::Gone => Exit::Done,
            CheckVerdict::Broke => Exit::Incomplete,
        }
    }
}

impl BugCheck {
    /// Returns `None` if the item has no experiment.
    pub fn of_item(id: &str, title: &str, file: Option<&str>, body: &str) -> Option<Self> {
        let (script, test) = read_item(body)?;
        Some(Self { id: id.into(), title: title.into(), file: file.map(Into::into), script, test })
    }

    /// Returns `None` unless the bug's experiment saw its fault.
    pub fn of_bug(bug: ConfirmedBug) -> Option<Self> {
        let ExperimentResult { script, test, .. } = bug.failing_experiment()?.clone();
        Some(Self { id: bug.id, title: bug.title, file: Some(bug.file), script, test })
    }

    pub fn run(self, context: &CommandContext, no_sandbox: bool) -> Result<CheckReport> {
        let config = Config::of_project(&context.repo.root)?;
        config.bug.check()?;
        let settings = ExperimentSettings {
            tests: config.bug,
            budget: config.hunt.experiment_budget,
            accepts_any_sandbox: true,
            fetch_policy: FetchPolicy::TrustedOnly,
        };
        let sandbox = Sandbox::choose(no_sandbox)?;
        let head = context.repo.freeze_working_tree()?.commit;
        let change = Change::open(&context.repo, &Revisions { base: None, head })?;
        let ran = match &self.test {
            Some(test) => settings.executors(&change, &sandbox, &context.interrupt).and_then(|(executor, _)| {
                let executor = executor.reporting_to(&context.test_activity);
                let run = context.with_test_progress(|| executor.run_twice(&Edits::new(), test, Visibility::Open))?;
                Ok(ExperimentResult::of_test(test.clone(), &run, false))
            }),
            None => Experiment::parse(&json!(self.script)).and_then(|script| {
                let files = Vec::from_iter(self.file);
                let runner = ExperimentRunner::open(&change, files, &settings, &sandbox, &context.interrupt)?;
                Ok(runner.run(&script, Repetition::Twice)?.0)
            }),
        };
        let experiment = match ran {
            Err(Error { code: Code::ExperimentInvalid | Code::BugSetup, message, .. }) => {
                ExperimentResult::refused(self.script, message)
            }
            ran => ran?,
        };
        let verdict = match experiment.head.ending {
            ScriptEnding::Bug => CheckVerdict::Present,
            ScriptEnding::Passed => CheckVerdict::Gone,
            ScriptEnding::Broke | ScriptEnding::LacksNewCode => CheckVerdict::Broke,
        };
        Ok(CheckReport { id: self.id, title: self.title, verdict, experiment })
    }
}
