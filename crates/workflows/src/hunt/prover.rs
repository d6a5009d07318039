//! Implements `hunt --prove`: a model writes one test for a confirmed bug, and it is run with and without the change.

use std::sync::Arc;

use bugjury_core::error::{Code, Result};
use bugjury_core::event::Role;
use bugjury_engine::call::{Call, EditScope, Prompt, render, schema_of};
use bugjury_engine::tools::EditTools;
use bugjury_testrun::{TestClass, TestExecutor, Visibility};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::experiment;
use super::proof::{LABEL, Proof, ProofStatus};
use super::report::ConfirmedBug;
use crate::reproduce::{self, AuthoredTests, Claim, Reproduction};

/// What a test author is shown of the project.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProjectSummary {
    pub layout: String,
    /// The project's `[bug] test` command.
    pub command: Option<String>,
}

impl ProjectSummary {
    /// Builds the call that asks for a test of `bug`. `number` goes into the call's id, and counts from 1.
    pub fn call(&self, number: usize, bug: &ConfirmedBug) -> Call {
        let experiment = bug.failing_experiment().map(experiment::for_model);
        let variables = json!({"finding": bug.for_model(), "experiment": experiment, "rules": reproduce::RULES});
        let task = render(include_str!("prompts/prove.md"), &variables);
        let prompt = Prompt {
            instructions: include_str!("prompts/prove_instructions.md").trim_end().into(),
            context: reproduce::project(&self.layout, self.command.as_deref()).into(),
            task: task.into(),
        };
        let subject = json!({"bug": bug.id});
        let call = Call::new(format!("prove-{number}"), Role::Prove, subject, prompt, schema_of::<AuthoredTests>());
        Call { edit_scope: Some(EditScope { layer: None, is_sealed: false, tests: Vec::new() }), ..call }
    }
}

/// Runs the tests that are written to prove a hunt's bugs, at the head and at the base.
pub struct Prover {
    pub head: Arc<EditTools>,
    pub base: Option<TestExecutor>,
}

impl Prover {
    /// Runs the test that the vault has under the name `work`, for a bug in `file`. If the project's tests cannot be run,
    /// the proof is "not demonstrated" and the hunt keeps its findings.
    pub fn prove(&self, work: &str, file: &str) -> Result<Proof> {
        match self.run_on_both_sides(work, file) {
            Err(error) if error.code == Code::BugSetup => Ok(Proof::not_demonstrated(error.message)),
            proof => proof,
        }
    }

    fn run_on_both_sides(&self, work: &str, file: &str) -> Result<Proof> {
        let work = self.head.vault.get(work)?;
        let claim = Claim { label: LABEL.into(), text: String::new(), is_broken: true };
        let mut checked =
            reproduce::check_tests(&self.head.executor, &Default::default(), &work, &[claim], Visibility::Open)?;
        let Some(Reproduction { test, trial: head, .. }) = checked.reproductions.pop() else {
            return Ok(Proof::not_demonstrated(
                checked.refusal.unwrap_or("The author named no test that it wrote.".into()),
            ));
        };
        let (base, is_new_file) = match self.base.as_ref().filter(|_| head.class == TestClass::Assertion) {
            Some(executor) => (Some(executor.run_test(&work.edits, &test, Visibility::Open)), !executor.base.has(file)),
            None => (None, false),
        };
        let base = match base {
            // A package that the change brings in has no runner at the base.
            Some(Err(error)) if error.code == Code::BugSetup && is_new_file => None,
            base => base.transpose()?,
        };
        let (status, reason) = judge(head.class, base.as_ref().map(|run| run.class), is_new_file);
        let files = work.edits.iter().filter_map(|(path, file)| Some((path.clone(), file.as_ref()?.text())));
        Ok(Proof { status, reason, test: Some(test.to_string()), files: files.collect(), head: Some(head), base })
    }
}

/// Decides the status, and its reason, from how the test ended at the head and at the base. `is_new_file` means that
/// the bug's file does not exist at the base, where a test of it can fail to load in many ways.
fn judge(head: TestClass, base: Option<TestClass>, is_new_file: bool) -> (ProofStatus, String) {
    let fails_to_load = matches!(
        base,
        Some(TestClass::BuildError | TestClass::CollectionError | TestClass::Exception | TestClass::NothingCollected)
    );
    let (status, reason) = match (head, base) {
        (TestClass::Assertion, Some(TestClass::Passed)) => {
            (ProofStatus::Proven, "The test fails with the change, and passes without it.".into())
        }
        (TestClass::Assertion, Some(TestClass::Assertion)) => {
            (ProofStatus::PreExisting, "The test fails without the change too.".into())
        }
        (TestClass::Assertion, None) if !is_new_file => {
            (ProofStatus::Proven, "The test fails, and there is no base to compare.".into())
        }
        (TestClass::Assertion, None | Some(TestClass::AbsentSymbol)) => (ProofStatus::Proven, NOT_THERE.into()),
        (TestClass::Assertion, _) if fails_to_load && is_new_file => (ProofStatus::Proven, NOT_THERE.into()),
        (TestClass::Assertion, Some(other)) => {
            (ProofStatus::NotDemonstrated, format!("The test fails with the change, but without it ends as {other}."))
        }
        (TestClass::Passed, _) => (ProofStatus::NotDemonstrated, "The test passes with the change.".into()),
        (other, _) => {
            (ProofStatus::NotDemonstrated, format!("With the change, the test ends as {other}, not by its own check."))
        }
    };
    (status, reason)
}

const NOT_THERE: &str = "The test fails with the change, and the code that it tests is new.";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_test_that_is_red_because_of_the_change_proves_anything() {
        use ProofStatus::*;
        use TestClass::*;
        for (head, base, is_new_file, expected) in [
            (Assertion, Some(Passed), false, Proven),
            (Assertion, Some(AbsentSymbol), false, Proven),
            (Assertion, Some(CollectionError), true, Proven),
            (Assertion, None, false, Proven),
            (Assertion, Some(Assertion), true, PreExisting),
            (Assertion, Some(BuildError), false, NotDemonstrated),
            (Assertion, Some(Exception), false, NotDemonstrated),
            (Assertion, Some(Timeout), true, NotDemonstrated),
            (Assertion, Some(Skipped), false, NotDemonstrated),
            (Passed, None, false, NotDemonstrated),
            (Flaky, None, false, NotDemonstrated),
            (Exception, None, true, NotDemonstrated),
        ] {
            assert_eq!(judge(head, base, is_new_file).0, expected, "{head} {base:?}");
        }
    }
}
