//! The jobs (running tests and judging fixes) that a bug's run can ask for, and the worker that does them.

use std::collections::BTreeMap;
use std::sync::Arc;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::Edits;
use bugjury_engine::run::Worker;
use bugjury_engine::tools::EditTools;
use bugjury_testrun::{TestId, Visibility};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::frozen_tests::FrozenTests;
use super::record::Suite;
use super::triad::{EXPECTED_LETTER, UNCHANGED_LETTER};
use crate::judge::{Judge, Sham};
use crate::reproduce::{self, Claim};

/// A request to the worker. `beneath`, `work` and `fix` are the names of sets of files in the vault.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum BugJob {
    /// Runs an author's tests on the untouched code, with the files in `beneath` added first.
    Examine {
        beneath: Option<String>,
        work: String,
        claims: Vec<Claim>,
        side: Visibility,
        /// For variants, the tests whose inputs theirs must differ from.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        reproductions: Vec<(Claim, TestId)>,
    },
    Judge {
        suite: Suite,
        fix: String,
        step: JudgeStep,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum JudgeStep {
    /// Checks whether the fix must be refused without running any test.
    Vet,
    RedGreen,
    HeldOut,
    PassToPass,
    Revert,
    /// Judges a sham fix for the statement with this label.
    Sham(String),
}

pub struct BugWorker(pub Arc<EditTools>);

impl Worker for BugWorker {
    fn work(&self, input: &Value) -> Result<Value> {
        let EditTools { executor, vault } = &*self.0;
        match BugJob::deserialize(input)
            .map_err(|cause| Error::new(Code::RunStale, format!("A job could not be read: {cause}.")))?
        {
            BugJob::Examine { beneath, work, claims, side: visibility, reproductions } => {
                let beneath = beneath.map_or(Ok(Edits::new()), |name| vault.edits(&name))?;
                let work = vault.get(&work)?;
                let mut checked = reproduce::check_tests(executor, &beneath, &work, &claims, visibility)?;
                reproduce::compare_inputs(
                    &executor.base.with(&beneath).with(&work.edits),
                    &work,
                    &reproductions,
                    &mut checked,
                )?;
                Ok(json!(checked))
            }
            BugJob::Judge { suite, fix, step } => self.judge(&suite, vault.edits(&fix)?, step),
        }
    }
}

impl BugWorker {
    fn judge(&self, suite: &Suite, fix: Edits, step: JudgeStep) -> Result<Value> {
        let EditTools { executor, vault } = &*self.0;
        let frozen = FrozenTests::of(suite, vault)?;
        let of_kind = |letter| {
            suite
                .reproductions
                .iter()
                .filter(move |it| it.statement.starts_with(letter))
                .map(|it| it.test.clone())
                .collect()
        };
        let judge = Judge {
            executor,
            frozen: frozen.edits.clone(),
            expected: of_kind(EXPECTED_LETTER),
            crashes: suite.expected().filter_map(|it| Some((it.test.clone(), it.expected_crash()?.clone()))).collect(),
            unchanged: of_kind(UNCHANGED_LETTER),
            fix,
        };
        let refusal = || match judge.fix.is_empty() {
            true => Ok(Some("It changes nothing.".to_owned())),
            false => frozen.refusal_reason(executor, &judge.fix).map(|refusal| refusal.map(|error| error.message)),
        };
        Ok(match step {
            JudgeStep::Vet => json!(refusal()?),
            JudgeStep::RedGreen => json!(judge.red_green()?),
            JudgeStep::PassToPass => json!(judge.pass_to_pass()?),
            JudgeStep::Revert => json!(judge.revert()?),
            JudgeStep::HeldOut => {
                let run =
                    |(label, work): (&String, &String)| Ok((label.clone(), judge.variant(label, &vault.get(work)?)?));
                json!(suite.variants.iter().flatten().map(run).collect::<Result<BTreeMap<_, _>>>()?)
            }
            JudgeStep::Sham(label) => json!(match (
                refusal()?,
                suite.expected().find(|it| it.statement == label).zip(suite.variant(&label))
            ) {
                (None, Some((reproduction, sealed))) => judge.sham(&label, &reproduction.test, &vault.get(sealed)?)?,
                (refusal, _) => Sham::showed_nothing(&label, refusal.unwrap_or_default()),
            }),
        })
    }
}
