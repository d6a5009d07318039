//! Proof: one test for a confirmed bug, run on both sides of the change.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::report::Bug;
use crate::agent::{Call, Desk, Prompt, Tier, Workshop, render, schema_of};
use crate::error::{Code, Error, Result};
use crate::event::Role;
use crate::finding::place;
use crate::journal::Work;
use crate::repo::File;
use crate::reproduce::{self, Authored, Claim, Reproduction};
use crate::run::{Job, Worker};
use crate::testrun::{Class, Lab, Side, Trial};
use crate::text;

const LABEL: &str = "E1";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProofStatus {
    /// Red twice at the head. At the base it is green, or the code under test is not there.
    Proven,
    /// Red on both sides.
    PreExisting,
    NotDemonstrated,
}

crate::display_as_in_json!(ProofStatus);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Proof {
    pub status: ProofStatus,
    /// What the status rests on, in a sentence.
    pub reason: String,
    /// As `PATH::NAME`. Null if none was run.
    pub test: Option<String>,
    /// What the author wrote, by path.
    pub files: BTreeMap<String, String>,
    pub head: Option<Trial>,
    pub base: Option<Trial>,
}

/// What a test author is shown of the project.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Briefing {
    pub layout: String,
    /// Its `[bug] test`.
    pub command: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Task {
    work: String,
    file: String,
}

impl Proof {
    pub fn not_demonstrated(reason: String) -> Self {
        Self {
            status: ProofStatus::NotDemonstrated,
            reason,
            test: None,
            files: BTreeMap::new(),
            head: None,
            base: None,
        }
    }

    /// The test and its command, if it passed on the change. That speaks against the finding.
    pub fn green_test(&self) -> Option<String> {
        let head = self.head.as_ref().filter(|trial| trial.class == Class::Passed)?;
        let files: String = self.files.iter().map(|(path, text)| format!("{path}:\n{text}\n")).collect();
        Some(format!("{}$ {}", text::clip(&files, 8000), head.command))
    }

    /// As a test author's work on a bug's first statement, if it was red.
    pub fn work(&self) -> Option<Work> {
        let edits = self.files.iter().map(|(path, text)| (path.clone(), Some(File::of(text.as_str())))).collect();
        let answer = json!({"tests": [{"statement": LABEL, "test": self.test.as_ref()?}]});
        (self.status != ProofStatus::NotDemonstrated).then_some(Work { edits, answer })
    }
}

impl Briefing {
    /// `number` counts from 1.
    pub fn call(&self, number: usize, bug: &Bug) -> Call {
        let finding = format!(
            "Place: {}\nClaim: {}\n\n{}\n\nThe jury's evidence: {}",
            text::visible(&place(&bug.file, bug.line)),
            bug.title,
            bug.description,
            bug.evidence
        );
        let task = render(include_str!("prompts/prove.md"), &json!({"finding": finding, "rules": reproduce::RULES}));
        Call {
            id: format!("prove-{number}"),
            role: Role::Prove,
            tier: Tier::Deep,
            seat: None,
            urgent: false,
            subject: json!({"bug": bug.id}),
            prompt: Prompt {
                instructions: include_str!("prompts/prove_instructions.md").trim_end().into(),
                context: reproduce::project(&self.layout, self.command.as_deref()).into(),
                task: task.into(),
            },
            schema: schema_of::<Authored>(),
            checks: Vec::new(),
            desk: Some(Desk { layer: None, is_sealed: false, tests: Vec::new() }),
            region: None,
        }
    }
}

pub fn job(call: &str, work: String, bug: &Bug) -> Job {
    Job { id: format!("examine-{call}"), input: json!(Task { work, file: bug.file.clone() }) }
}

/// Does a hunt's jobs. The workshop has the head.
pub struct Prover {
    pub head: Arc<Workshop>,
    pub base: Option<Lab>,
}

impl Worker for Prover {
    /// A project whose tests cannot be run has no proof, and still has its findings.
    fn work(&self, input: &Value) -> Result<Value> {
        let task = Task::deserialize(input)
            .map_err(|cause| Error::new(Code::RunStale, format!("A job could not be read: {cause}.")))?;
        match self.prove(&task) {
            Err(error) if error.code == Code::BugSetup => Ok(json!(Proof::not_demonstrated(error.message))),
            proof => proof.map(|proof| json!(proof)),
        }
    }
}

impl Prover {
    fn prove(&self, Task { work, file }: &Task) -> Result<Proof> {
        let (work, claim) =
            (self.head.vault.get(work)?, Claim { label: LABEL.into(), text: String::new(), is_broken: true });
        let mut examined = reproduce::examine(&self.head.lab, &Default::default(), &work, &[claim], Side::Open)?;
        let Some(Reproduction { test, trial: head, .. }) = examined.reproductions.pop() else {
            return Ok(Proof::not_demonstrated(
                examined.refusal.unwrap_or("The author named no test that it wrote.".into()),
            ));
        };
        let (base, is_new_file) = match self.base.as_ref().filter(|_| head.class == Class::Assertion) {
            Some(lab) => (Some(lab.one(&work.edits, &test, Side::Open)), !lab.base.has(file)),
            None => (None, false),
        };
        let base = match base {
            // A package that the change brings in has no runner at the base.
            Some(Err(error)) if error.code == Code::BugSetup && is_new_file => None,
            base => base.transpose()?,
        };
        let (status, reason) = judge(head.class, base.as_ref().map(|trial| trial.class), is_new_file);
        let files = work.edits.iter().filter_map(|(path, file)| Some((path.clone(), file.as_ref()?.text())));
        Ok(Proof { status, reason, test: Some(test.to_string()), files: files.collect(), head: Some(head), base })
    }
}

/// `is_new_file` says that the bug's file is not at the base, where a test of it can fail to load in many ways.
fn judge(head: Class, base: Option<Class>, is_new_file: bool) -> (ProofStatus, String) {
    let fails_to_load =
        matches!(base, Some(Class::BuildError | Class::CollectionError | Class::Exception | Class::NothingCollected));
    let (status, reason) = match (head, base) {
        (Class::Assertion, Some(Class::Passed)) => {
            (ProofStatus::Proven, "The test fails with the change, and passes without it.".into())
        }
        (Class::Assertion, Some(Class::Assertion)) => {
            (ProofStatus::PreExisting, "The test fails without the change too.".into())
        }
        (Class::Assertion, None) if !is_new_file => {
            (ProofStatus::Proven, "The test fails, and there is no base to compare.".into())
        }
        (Class::Assertion, None | Some(Class::AbsentSymbol)) => (ProofStatus::Proven, NOT_THERE.into()),
        (Class::Assertion, _) if fails_to_load && is_new_file => (ProofStatus::Proven, NOT_THERE.into()),
        (Class::Assertion, Some(other)) => {
            (ProofStatus::NotDemonstrated, format!("The test fails with the change, but without it ends as {other}."))
        }
        (Class::Passed, _) => (ProofStatus::NotDemonstrated, "The test passes with the change.".into()),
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
        use Class::*;
        use ProofStatus::*;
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
