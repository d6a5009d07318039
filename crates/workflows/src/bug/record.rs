//! All that is known of one bug. It lives for days and spans many runs.

use std::collections::{BTreeMap, BTreeSet};

use bugjury_core::config::BugSettings;
use bugjury_core::error::{Code, Error, Exit, Result};
use bugjury_core::process::sandbox::Sandbox;
use bugjury_core::text;
use bugjury_testrun::TestClass;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::judge::{Evidence, FixVerdict, JudgeChecks, Sham};
use super::triad::Triad;
use crate::reproduce::Reproduction;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BugOutcome {
    Recorded,
    Skipped,
    AwaitingConfirmation,
    CannotReproduce,
    AlreadySatisfied,
    UnchangedNotHolding,
    AwaitingRuling,
    Fixed,
    Checked,
    /// With `--check`: no check failed, but too few neighbours could run.
    Inconclusive,
    Failed,
}

bugjury_core::display_as_in_json!(BugOutcome, Phase, TryStatus);

impl BugOutcome {
    pub fn exit(self) -> Exit {
        match self {
            Self::Recorded | Self::Skipped | Self::Fixed | Self::Checked => Exit::Done,
            Self::Failed => Exit::Negative,
            Self::Inconclusive => Exit::Incomplete,
            Self::AwaitingConfirmation
            | Self::CannotReproduce
            | Self::AlreadySatisfied
            | Self::UnchangedNotHolding
            | Self::AwaitingRuling => Exit::Waiting,
        }
    }
}

/// What one run does for a bug.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Assess,
    Reproduce,
    Fix,
}

/// The fields of a `Bug`. Only `transitions` changes them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BugRecord {
    /// `UNIT/TASK`.
    pub id: String,
    pub slug: String,
    pub home: Home,
    pub triad: Triad,
    /// Its home has this triad, in a commit.
    pub is_filed: bool,
    /// What the extension's prompt wrote, until it is filed.
    pub assessment: Option<String>,
    pub origin: BugOrigin,
    /// The model that was last named for it.
    pub model: Option<String>,
    /// The untouched code.
    pub base: Option<String>,
    /// Uncommitted changes that are not part of it.
    pub left_out: Vec<String>,
    /// How its tests are run. Once there are tests, a change to the project's settings no longer counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<BugSettings>,
    pub tries: Vec<ReproductionTry>,
    /// How many tries, and how many attempts, were made before the person last asked for more.
    pub spent_tries: usize,
    pub spent_attempts: usize,
    pub suite: Option<Suite>,
    pub variant_calls: usize,
    pub acceptance: Option<Acceptance>,
    /// A patch that waits for the tests, by its name in the vault.
    pub patch: Option<PendingPatch>,
    pub attempts: Vec<FixAttempt>,
    /// Why a person vouched for it.
    pub ruling: Option<String>,
    pub outcome: BugOutcome,
    /// The latest run, and whether its result is still to come.
    pub run: Option<String>,
    pub is_running: bool,
    pub commit: Option<String>,
    pub is_landed: bool,
    /// What could not be enforced while it was worked on.
    pub sandbox: Option<Sandbox>,
    pub was_relayed: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BugOrigin {
    pub issue: Option<u64>,
    /// A backlog item's id.
    pub item: Option<String>,
    pub background: Option<String>,
    /// A hunt's proof of it, by its name in the vault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingPatch {
    pub work: String,
    /// Where it came from, for people.
    pub source: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReproductionTry {
    pub call: String,
    pub status: TryStatus,
    /// Why it fell short, or was turned down.
    pub reason: Option<String>,
    pub tests: Vec<Reproduction>,
    /// Its files, by their name in the vault.
    #[schemars(skip)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TryStatus {
    Demonstrated,
    NotDemonstrated,
    Rejected,
}

/// The tests that a fix is judged by.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Suite {
    /// What they add to the untouched code, by its name in the vault.
    pub work: String,
    pub reproductions: Vec<Reproduction>,
    /// Each statement's sealed work. `None` until variants have been asked for.
    pub variants: Option<BTreeMap<String, String>>,
    /// The statements whose variants keep an input of their reproductions.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub too_alike: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Acceptance {
    BugConfirmation(String),
    PersonTest,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FixAttempt {
    /// A call, a patch file or a pull request.
    pub source: String,
    pub summary: Option<String>,
    /// What it changes in the code that has the tests, by its name in the vault.
    pub work: Option<String>,
    /// Why it was not judged.
    pub refusal: Option<String>,
    /// `None` until it has been judged.
    pub evidence: Option<Evidence>,
    /// It is a fix that has a verdict, moved onto newer code.
    pub is_rebased: bool,
    /// What sham fixes showed of the tests then, which holds still.
    pub known_shams: Option<Vec<Sham>>,
}

impl FixAttempt {
    pub fn of(source: String, work: String) -> Self {
        Self {
            source,
            summary: None,
            work: Some(work),
            refusal: None,
            evidence: None,
            is_rebased: false,
            known_shams: None,
        }
    }

    pub fn awaits_judging(&self) -> bool {
        self.refusal.is_none() && self.evidence.is_none()
    }
}

impl Suite {
    pub fn of(work: String, reproductions: Vec<Reproduction>) -> Self {
        Self { work, reproductions, variants: None, too_alike: BTreeSet::new() }
    }

    pub fn expected(&self) -> impl Iterator<Item = &Reproduction> {
        self.reproductions.iter().filter(|test| test.statement.starts_with('E'))
    }

    pub fn variant(&self, statement: &str) -> Option<&String> {
        self.variants.as_ref()?.get(statement)
    }
}

impl ReproductionTry {
    /// Every statement has a test, and each is green.
    pub fn is_all_green(&self, triad: &Triad) -> bool {
        self.tests.len() == triad.claims().len() && self.tests.iter().all(|test| test.trial.class == TestClass::Passed)
    }
}

impl BugRecord {
    pub(super) fn new(id: String, slug: String, home: Home, triad: Triad, origin: BugOrigin) -> Self {
        Self {
            id,
            slug,
            home,
            triad,
            is_filed: false,
            assessment: None,
            origin,
            model: None,
            base: None,
            left_out: Vec::new(),
            settings: None,
            tries: Vec::new(),
            spent_tries: 0,
            spent_attempts: 0,
            suite: None,
            variant_calls: 0,
            acceptance: None,
            patch: None,
            attempts: Vec::new(),
            ruling: None,
            outcome: BugOutcome::Recorded,
            run: None,
            is_running: false,
            commit: None,
            is_landed: false,
            sandbox: None,
            was_relayed: false,
        }
    }

    /// The attempt that the outcome rests on.
    pub fn attempt(&self) -> Option<&FixAttempt> {
        self.attempts[self.spent_attempts..].last()
    }

    /// Whether a fix that had a verdict has been moved onto newer code, and is yet to be judged there.
    pub fn awaits_judging_after_rebase(&self) -> bool {
        self.attempt().is_some_and(|attempt| attempt.is_rebased && attempt.awaits_judging())
    }

    pub fn has_fix_to_judge(&self) -> bool {
        self.attempt().is_some_and(FixAttempt::awaits_judging)
    }

    pub fn evidence(&self) -> Option<&Evidence> {
        self.attempt()?.evidence.as_ref()
    }

    pub fn checks(&self) -> JudgeChecks {
        JudgeChecks::of(self.evidence().unwrap_or(&Evidence::default()))
    }

    pub fn verdict(&self) -> Option<FixVerdict> {
        let suite = self.suite.as_ref().filter(|_| self.acceptance.is_some())?;
        match self.attempt() {
            Some(attempt) => FixVerdict::of_fix(attempt.evidence.as_ref()?, self.ruling.as_deref()),
            None => FixVerdict::of_guard(&suite.reproductions, self.ruling.as_deref()?),
        }
    }

    /// Over all that the person is shown, and so over all that they say yes to.
    pub fn digest(&self) -> Option<String> {
        let suite = self.suite.as_ref()?;
        let shown: Vec<_> = suite
            .reproductions
            .iter()
            .map(|it| json!([it.statement, it.test, it.trial.command, it.trial.class, it.trial.excerpt]))
            .collect();
        Some(text::digest(&json!([self.triad.lines(""), suite.work, shown]).to_string())[..32].to_owned())
    }

    pub fn branch(&self) -> String {
        format!("bugjury/{}", self.slug)
    }

    pub fn is_open(&self) -> bool {
        !self.is_landed && self.outcome != BugOutcome::Skipped
    }

    pub fn require_rewordable(&self) -> Result<()> {
        self.require(!self.is_landed, "its words are part of a verdict; record a new bug")
    }

    /// Refuses a command that the bug's state does not allow. `what` completes the sentence "The bug is STATE, and".
    pub fn require(&self, is_allowed: bool, what: &str) -> Result<()> {
        if is_allowed {
            return Ok(());
        }
        let state = if self.is_landed { "landed".to_owned() } else { self.outcome.to_string() };
        Err(Error::new(Code::BugState, format!("{} is {state}, and {what}. See `bugjury status`.", self.id)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HomeKind {
    Plain,
    Openspec,
    Speckit,
    SpeckitBug,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Home {
    pub kind: HomeKind,
    /// A folder, from the top of the repository.
    pub path: String,
    /// How we could tell.
    pub reason: String,
}
