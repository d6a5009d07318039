//! Builds the report on a bug: its state, the evidence, and the command to type next.

use bugjury_core::error::{Code, Result};
use bugjury_core::process::sandbox::Sandbox;
use bugjury_core::secret;
use bugjury_engine::context::CommandContext;
use bugjury_engine::journal::Vault;
use bugjury_testrun::NotGreenCause;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::record::{Acceptance, Authorship, BugOutcome, FixAttempt, Home, ReproductionTry};
use super::ship::FIXED_ELSEWHERE;
use super::transitions::Bug;
use super::triad::Triad;
use crate::judge::{CheckStatus, JudgeChecks};
use crate::reproduce::Reproduction;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BugReport {
    /// The bug's id, as `UNIT/TASK`. With `--check`, the id that it would have in the plain home.
    pub bug: String,
    /// The name to type in commands: the finding's id if the bug was drafted from one, and otherwise `bug`.
    #[serde(default)]
    pub name: String,
    /// The id of the finding that it came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finding: Option<String>,
    /// The id of the backlog item that it came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<String>,
    /// The id of the latest run.
    pub run: Option<String>,
    /// Where the bug's statements are kept. Null with `--check`.
    pub home: Option<Home>,
    pub triad: Triad,
    #[serde(default)]
    pub authorship: Authorship,
    pub outcome: BugOutcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<Code>,
    /// The digest to pass to `bug confirm`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// The command to type next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    /// Other commands that could be typed instead.
    pub alternatives: Vec<String>,
    /// The commit on which the bug is reproduced and fixed.
    pub base: Option<String>,
    /// Files whose uncommitted changes were not used.
    pub left_out: Vec<String>,
    pub reproductions: Vec<Reproduction>,
    /// The full text of the test files. Filled in only while they await confirmation.
    pub test_files: Vec<TestFile>,
    pub tries: Vec<ReproductionTry>,
    pub attempts: Vec<AttemptSummary>,
    /// The results of the checks on the last attempt.
    pub checks: JudgeChecks,
    /// `verified` or `attested`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The fix's own branch, once it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The branch that is checked out. A yes to a draft commits to it, and `bug land` brings the fix onto it. Absent
    /// for a detached HEAD, and in the report that a run has stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub current_branch: Option<String>,
    /// Why the fix could not land. `next` then makes it again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conflict: Option<String>,
    pub landed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub landed_on: Option<String>,
    pub sandbox: Option<Sandbox>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TestFile {
    pub file: String,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct AttemptSummary {
    /// Where the fix came from: a model call, a patch file, or a pull request with its head commit.
    pub source: String,
    pub summary: Option<String>,
    pub files: Vec<String>,
    /// Why the fix was refused without being judged.
    pub refusal: Option<String>,
    /// The checks that it failed.
    pub failed: Vec<String>,
}

impl BugReport {
    /// Like `of`, and it also names the branch that is checked out.
    pub fn in_project(bug: &Bug, context: &CommandContext) -> Result<Self> {
        Ok(Self { current_branch: context.repo.symbolic("HEAD")?, ..Self::of(bug, &context.vault())? })
    }

    /// Returns whether its statements are a draft to which no person has said yes.
    pub fn is_draft(&self) -> bool {
        self.authorship.is_draft()
    }

    pub fn of(bug: &Bug, vault: &Vault) -> Result<Self> {
        let is_asking = bug.outcome == BugOutcome::AwaitingConfirmation;
        let files = bug
            .suite
            .as_ref()
            .filter(|_| is_asking)
            .map(|suite| vault.edits(&suite.work))
            .transpose()?
            .unwrap_or_default();
        let attempted = |attempt: &FixAttempt| {
            let checks = JudgeChecks::of(&attempt.evidence.clone().unwrap_or_default());
            let failed = checks.named().into_iter().filter(|(_, check)| check.status == CheckStatus::Failed);
            Ok(AttemptSummary {
                source: attempt.source.clone(),
                summary: attempt.summary.clone(),
                files: attempt
                    .work
                    .as_deref()
                    .map(|work| vault.edits(work))
                    .transpose()?
                    .unwrap_or_default()
                    .into_keys()
                    .collect(),
                refusal: attempt.refusal.clone(),
                failed: failed.map(|(name, _)| name.to_owned()).collect(),
            })
        };
        let mut steps = next_steps(bug).into_iter();
        Ok(Self {
            bug: bug.id.clone(),
            name: bug.name().to_owned(),
            finding: bug.origin.finding.clone(),
            item: bug.origin.item.clone(),
            run: bug.run.clone(),
            home: Some(bug.home.clone()),
            triad: bug.triad.clone(),
            authorship: bug.authorship,
            outcome: bug.outcome,
            code: code(bug),
            digest: bug.digest().filter(|_| bug.acceptance != Some(Acceptance::PersonTest)),
            next: steps.next(),
            alternatives: steps.collect(),
            base: bug.base.clone(),
            left_out: bug.left_out.clone(),
            reproductions: bug.suite.as_ref().map(|suite| suite.reproductions.clone()).unwrap_or_default(),
            test_files: files
                .into_iter()
                .filter_map(|(file, it)| Some(TestFile { file, text: secret::mask(&it?.text()) }))
                .collect(),
            tries: bug.tries.iter().map(|it| ReproductionTry { work: None, ..it.clone() }).collect(),
            attempts: bug.attempts[bug.spent_attempts..].iter().map(attempted).collect::<Result<_>>()?,
            checks: bug.checks(),
            verdict: bug.verdict().map(|verdict| verdict.to_string()),
            commit: bug.commit.clone(),
            branch: bug.commit.as_ref().map(|_| bug.branch()),
            current_branch: None,
            conflict: bug.conflict.clone(),
            landed: bug.is_landed,
            landed_on: bug.landed_on.clone(),
            sandbox: bug.sandbox.clone(),
            warnings: warnings(bug),
        })
    }
}

/// Returns the error code that goes with the bug's outcome, if there is one.
pub fn code(bug: &Bug) -> Option<Code> {
    match bug.outcome {
        BugOutcome::CannotReproduce => Some(Code::BugCannotReproduce),
        BugOutcome::AlreadySatisfied => Some(Code::BugAlreadySatisfied),
        BugOutcome::UnchangedNotHolding => Some(Code::BugUnchangedNotHolding),
        BugOutcome::AwaitingRuling | BugOutcome::Failed => bug.checks().code(),
        BugOutcome::Recorded
        | BugOutcome::Skipped
        | BugOutcome::AwaitingConfirmation
        | BugOutcome::Fixed
        | BugOutcome::Checked
        | BugOutcome::Inconclusive => None,
    }
}

/// Returns the commands that the user could type next, the likeliest first.
pub fn next_steps(bug: &Bug) -> Vec<String> {
    let confirm = format!("bug confirm {{}} --digest {}", bug.digest().unwrap_or_default());
    let reject = "bug confirm {} --reject --reason TEXT";
    let run = "bug run --task {}";
    let reword = "bug reword {} --expected TEXT";
    let skip = "task skip {}";
    let own_test = "bug run --task {} --test PATH::NAME";
    let own_fix = "bug run --task {} --candidate PATCH";
    let steps = match bug.outcome {
        _ if bug.is_running => vec![run],
        BugOutcome::Recorded if bug.acceptance.is_some() => vec![run, own_fix],
        BugOutcome::Recorded => vec![run, own_test],
        BugOutcome::AwaitingConfirmation if bug.is_draft() => vec![&confirm, reword, reject, skip],
        BugOutcome::AwaitingConfirmation => vec![&confirm, reject],
        BugOutcome::CannotReproduce => vec![own_test, reword, run, skip],
        BugOutcome::AlreadySatisfied => vec!["bug keep {} --reason TEXT", skip],
        BugOutcome::UnchangedNotHolding => vec!["bug reword {} --unchanged TEXT", run, skip],
        BugOutcome::AwaitingRuling if !bug.checks().has_enough_neighbours() => {
            vec!["bug run --task {} --again", "task rule {} --tests-right --reason TEXT"]
        }
        BugOutcome::AwaitingRuling => vec!["task rule {} --tests-right --reason TEXT", reword],
        BugOutcome::Failed => vec![run, own_fix, reword, skip],
        BugOutcome::Fixed if bug.commit.is_none() => vec![run],
        BugOutcome::Fixed if bug.conflict.is_some() => vec!["bug run --task {} --again", "bug land {}"],
        BugOutcome::Fixed if !bug.is_landed => vec!["bug land {}"],
        BugOutcome::Fixed | BugOutcome::Skipped | BugOutcome::Checked | BugOutcome::Inconclusive => vec![],
    };
    steps.into_iter().map(|step| format!("bugjury {}", step.replace("{}", bug.name()))).collect()
}

fn warnings(bug: &Bug) -> Vec<String> {
    let Some(suite) = &bug.suite else { return Vec::new() };
    let lacking = |has: &dyn Fn(&str) -> bool| {
        bug.triad
            .claims()
            .into_iter()
            .map(|claim| claim.label)
            .filter(|label| !has(label))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let unsealed = lacking(&|label| suite.variant(label).is_some());
    let untested = lacking(&|label| {
        suite.variant(label).is_some() || suite.reproductions.iter().any(|test| test.statement == label)
    });
    let has_sealed = suite.variants.as_ref().is_some_and(|variants| !variants.is_empty());
    let too_alike = Vec::from_iter(suite.too_alike.iter().cloned()).join(", ");
    let checks = bug.checks();
    let is_lacking = checks.pass_to_pass.not_counted.iter().any(|test| test.cause == NotGreenCause::Missing);
    let beneath = bug.stack.as_ref().map(|stack| stack.after.join(", "));
    let warnings = [
        (!bug.passed_without_fix.is_empty(), FIXED_ELSEWHERE.into()),
        (beneath.is_some(), format!("It was made on top of the fixes of {}, which must land first.", beneath.unwrap_or_default())),
        (bug.outcome == BugOutcome::AwaitingConfirmation && !too_alike.is_empty(), format!("The sealed test of {too_alike} keeps an input of the test above, so `verified` is out of reach.")),
        (is_lacking && !checks.has_enough_neighbours(), "To give tests what they lack, set [bug] share or [bug] env, or [sandbox] in your own config.".into()),
        (bug.outcome == BugOutcome::AwaitingConfirmation && !bug.is_draft() && !unsealed.is_empty(), format!("There is no sealed test of {unsealed}, so `verified` is out of reach.")),
        (!untested.is_empty(), format!("There is no test for {untested}.")),
        (bug.was_relayed && has_sealed, "The host agent's sub-agents ran outside our sandbox. Only their instructions kept them from the sealed tests.".into()),
    ];
    warnings.into_iter().filter_map(|(applies, warning)| applies.then_some(warning)).collect()
}
