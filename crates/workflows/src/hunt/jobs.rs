//! A hunt's jobs, which are the effects that need no model, and the worker that does them.

use std::sync::Arc;

use bugjury_core::error::{Code, Error, Result};
use bugjury_engine::run::{Job, Worker};
use bugjury_engine::tools::ExperimentTools;
use bugjury_testrun::experiment::{Experiment, ExperimentResult, Repetition};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::prover::Prover;
use super::report::ConfirmedBug;
use super::suggested_fix::LineReplacement;
use super::suggestion_check::SuggestionChecker;
use super::test_comparison::TestComparer;

pub const COMPARE_TESTS: &str = "compare-tests";

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum HuntJob {
    /// `work` is the vault's name for a test author's files, and `file` is that of the bug.
    Proof {
        work: String,
        file: String,
    },
    Experiment {
        experiment: Experiment,
    },
    /// `script` is the experiment that shows the bug in `file`.
    Suggestion {
        file: String,
        lines: LineReplacement,
        script: Experiment,
    },
    TestComparison {},
}

/// Builds the job that runs the test which `call` wrote.
pub fn proof(call: &str, work: String, bug: &ConfirmedBug) -> Job {
    Job { id: format!("examine-{call}"), input: json!(HuntJob::Proof { work, file: bug.file.clone() }) }
}

/// Builds the job that runs an experiment twice on each side. Its outcome is null if experiments have stopped.
pub fn experiment(id: String, experiment: Experiment) -> Job {
    Job { id, input: json!(HuntJob::Experiment { experiment }) }
}

/// Builds the job that judges the fix which `call` suggested.
pub fn suggestion(call: &str, file: &str, lines: LineReplacement, script: Experiment) -> Job {
    Job { id: format!("judge-{call}"), input: json!(HuntJob::Suggestion { file: file.to_owned(), lines, script }) }
}

pub fn test_comparison() -> Job {
    Job { id: COMPARE_TESTS.into(), input: json!(HuntJob::TestComparison {}) }
}

/// Each part is there if the hunt can ask for its job.
pub struct HuntWorker {
    pub prover: Option<Prover>,
    pub experiments: Option<Arc<ExperimentTools>>,
    pub comparer: Option<TestComparer>,
    pub suggestions: Option<SuggestionChecker>,
}

impl Worker for HuntWorker {
    fn work(&self, input: &Value) -> Result<Value> {
        match (HuntJob::deserialize(input), self) {
            (Ok(HuntJob::Proof { work, file }), Self { prover: Some(prover), .. }) => {
                Ok(json!(prover.prove(&work, &file)?))
            }
            (Ok(HuntJob::Experiment { experiment }), Self { experiments: Some(tools), .. }) => {
                match tools.run(&experiment, Repetition::Twice) {
                    Err(error) if error.code == Code::ExperimentsOff => Ok(Value::Null),
                    Err(error) if error.code == Code::ExperimentInvalid => {
                        Ok(json!(ExperimentResult::refused(experiment, error.message)))
                    }
                    result => Ok(json!(result?)),
                }
            }
            (Ok(HuntJob::Suggestion { file, lines, script }), Self { suggestions: Some(checker), .. }) => {
                Ok(json!(checker.check(&file, &lines, &script)?))
            }
            (Ok(HuntJob::TestComparison {}), Self { comparer: Some(comparer), .. }) => Ok(json!(comparer.compare()?)),
            _ => Err(Error::new(Code::RunStale, "The run has a job that this bugjury cannot do. Start a new run.")),
        }
    }
}
