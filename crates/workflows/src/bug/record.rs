//! The stored record of one bug, and the types in it. A record lives for days and spans many runs.

use std::collections::{BTreeMap, BTreeSet};

use bugjury_core::config::BugSettings;
use bugjury_core::error::{Code, Error, Exit, Result};
use bugjury_core::process::sandbox::Sandbox;
use bugjury_core::text;
use bugjury_testrun::TestClass;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::triad::{EXPECTED_LETTER, Triad, check_slug};
use crate::judge::{Evidence, FixVerdict, JudgeChecks, Sham};
use crate::reproduce::Reproduction;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BugOutcome {
    /// Work remains: the bug has no tests yet, or has accepted tests and no judged fix.
    Recorded,
    /// A person gave the bug up.
    Skipped,
    /// Tests show the bug, and wait for a person's yes.
    AwaitingConfirmation,
    /// No try gave tests that show the bug.
    CannotReproduce,
    /// The tests of the expected behaviour pass on the code as it is.
    AlreadySatisfied,
    /// A test of behaviour that must stay unchanged fails already.
    UnchangedNotHolding,
    /// A fix failed no check, but the checks are too few for a verdict without a person's ruling.
    AwaitingRuling,
    /// The bug has a verdict: `verified` or `attested`.
    Fixed,
    /// With `--check`: the patch passed the checks that need no model.
    Checked,
    /// With `--check`: no check failed, but too few neighbours could run.
    Inconclusive,
    /// The last fix was refused, or failed a check.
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

/// The stage of the work that one run does for a bug.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Assess,
    Reproduce,
    Fix,
}

/// Whose words a bug's triad is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Authorship {
    /// A person wrote them.
    #[default]
    Person,
    /// They only name a finding, and a model is yet to draft them.
    Undrafted,
    /// They were drafted from a finding. Nothing is committed or fixed until a person says yes.
    Draft,
    /// They began as a draft, and a person's yes has made them that person's.
    ConfirmedDraft,
}

impl Authorship {
    pub fn is_draft(self) -> bool {
        matches!(self, Self::Undrafted | Self::Draft)
    }
}

/// The fields of a `Bug`. Only `transitions` changes them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BugRecord {
    /// The bug's id, in the form `UNIT/TASK`.
    pub id: String,
    pub slug: String,
    pub home: Home,
    pub triad: Triad,
    #[serde(default)]
    pub authorship: Authorship,
    /// Whether this triad has been committed to the bug's home.
    pub is_filed: bool,
    /// The vault name of the assessment written for Spec Kit's bug extension. It is cleared once the bug is filed.
    pub assessment: Option<String>,
    pub origin: BugOrigin,
    /// The model that the user last named for this bug.
    pub model: Option<String>,
    /// The commit on which the bug is reproduced and fixed (the untouched code).
    pub base: Option<String>,
    /// The files whose uncommitted changes are not part of `base`.
    pub left_out: Vec<String>,
    /// The settings for running its tests. Once there are tests, changes to the project's settings are ignored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<BugSettings>,
    pub tries: Vec<ReproductionTry>,
    /// How many of `tries` were made before the last restart. They do not count against the limit.
    pub spent_tries: usize,
    /// How many of `attempts` were made before the last restart. They do not count towards the outcome.
    pub spent_attempts: usize,
    pub suite: Option<Suite>,
    pub variant_calls: usize,
    pub acceptance: Option<Acceptance>,
    /// A user's patch, which will be judged once the bug has tests.
    pub patch: Option<PendingPatch>,
    pub attempts: Vec<FixAttempt>,
    /// The reason that a person gave when vouching for the tests.
    pub ruling: Option<String>,
    pub outcome: BugOutcome,
    /// The id of the latest run.
    pub run: Option<String>,
    /// Whether the result of the latest run is still to come.
    pub is_running: bool,
    pub commit: Option<String>,
    pub is_landed: bool,
    /// The branch that the fix has landed on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub landed_on: Option<String>,
    /// Why the fix cannot land as it is, if the last landing met a conflict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conflict: Option<String>,
    /// The name that the bugs which were confirmed together share. Resuming one of them resumes them all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch: Option<String>,
    /// The sandbox in which its tests ran, which records what could not be enforced.
    pub sandbox: Option<Sandbox>,
    /// Whether any of its model calls went through the host relay.
    pub was_relayed: bool,
}

/// Where a bug came from, if not only from the command line.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BugOrigin {
    pub issue: Option<u64>,
    /// The id of the backlog item that the bug came from.
    pub item: Option<String>,
    /// The id of the hunt's finding that the bug came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finding: Option<String>,
    pub background: Option<String>,
    /// The vault name of the test with which a hunt proved the bug.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<String>,
}

impl BugOrigin {
    /// Returns the id of the finding, or else of the backlog item.
    pub fn id(&self) -> Option<&str> {
        self.finding.as_deref().or(self.item.as_deref())
    }

    pub fn has_id(&self, id: &str) -> bool {
        self.finding.iter().chain(&self.item).any(|own| own == id)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingPatch {
    pub work: String,
    /// Where the patch came from, as it is shown to the user.
    pub source: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReproductionTry {
    pub call: String,
    pub status: TryStatus,
    /// Why the try did not demonstrate the bug, or why a person rejected it.
    pub reason: Option<String>,
    pub tests: Vec<Reproduction>,
    /// The vault name of the files that the try wrote.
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
    /// The vault name of the edits that add the tests to the untouched code.
    pub work: String,
    pub reproductions: Vec<Reproduction>,
    /// The vault name of each statement's sealed variant, by label. `None` until variants have been asked for.
    pub variants: Option<BTreeMap<String, String>>,
    /// The statements whose variant reuses an input of the reproduction.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub too_alike: BTreeSet<String>,
}

/// How a person accepted the tests: by confirming those with this digest, or by supplying their own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Acceptance {
    BugConfirmation(String),
    PersonTest,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FixAttempt {
    /// Where the fix came from: a model call, a patch file or a pull request.
    pub source: String,
    pub summary: Option<String>,
    /// The vault name of the fix's edits, which apply to the base with the tests added.
    pub work: Option<String>,
    /// Why the fix was refused without being judged.
    pub refusal: Option<String>,
    /// The test results. `None` until the fix has been judged.
    pub evidence: Option<Evidence>,
    /// Whether this is a fix that already had a verdict, rebased onto newer code.
    pub is_rebased: bool,
    /// The results of the sham fixes from before the rebase, which are still valid.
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
        self.reproductions.iter().filter(|test| test.statement.starts_with(EXPECTED_LETTER))
    }

    pub fn variant(&self, statement: &str) -> Option<&String> {
        self.variants.as_ref()?.get(statement)
    }
}

impl ReproductionTry {
    /// Returns whether every statement has a test, and every test passed.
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
            authorship: Authorship::Person,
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
            landed_on: None,
            conflict: None,
            batch: None,
            sandbox: None,
            was_relayed: false,
        }
    }

    /// Returns the latest attempt since the last restart, which decides the outcome.
    pub fn attempt(&self) -> Option<&FixAttempt> {
        self.attempts[self.spent_attempts..].last()
    }

    /// Returns whether a fix that had a verdict has been rebased onto newer code, and is yet to be judged there.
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

    /// Returns the digest that `bug confirm` takes. It covers everything that the person is shown, and so everything
    /// that they confirm. Returns `None` if the bug has no tests.
    pub fn digest(&self) -> Option<String> {
        let suite = self.suite.as_ref()?;
        let shown: Vec<_> = suite
            .reproductions
            .iter()
            .map(|it| json!([it.statement, it.test, it.trial.command, it.trial.class, it.trial.excerpt]))
            .collect();
        Some(text::digest(&json!([self.triad.lines(""), suite.work, shown]).to_string())[..32].to_owned())
    }

    /// Returns whether its statements are a draft to which no person has said yes.
    pub fn is_draft(&self) -> bool {
        self.authorship.is_draft()
    }

    /// Returns the name to type in commands. A bug that was drafted from a finding goes by that finding's id, unless
    /// somebody has given the item an id that is not safe in a command.
    pub fn name(&self) -> &str {
        self.origin
            .id()
            .filter(|id| self.authorship != Authorship::Person && check_slug(id).is_ok())
            .unwrap_or(&self.id)
    }

    /// Returns whether it has a fix with a verdict that has not landed. A rebased fix counts while it is judged again.
    pub fn awaits_landing(&self) -> bool {
        !self.is_landed && (self.outcome == BugOutcome::Fixed || self.awaits_judging_after_rebase())
    }

    /// Returns the lines for a commit message that name the bug's finding, and say if its words began as a draft.
    pub fn origin_trailers(&self) -> String {
        let finding = self.origin.id().map(|id| format!("Finding: {}\n", text::escape_controls(id)));
        let draft = (self.authorship != Authorship::Person).then(|| "Authorship: confirmed_draft\n".to_owned());
        finding.into_iter().chain(draft).collect()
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
    /// The home's folder, relative to the repository's root.
    pub path: String,
    /// A sentence that says why this kind of home was chosen.
    pub reason: String,
}
