//! What a hunt reports. This is the JSON that programs read, so keys are added but never changed.

use std::fmt;

use bugjury_core::config::Effort;
use bugjury_core::error::{Error, Exit};
use bugjury_core::event::{ReportStatus, Role, Spend};
use bugjury_core::finding::{self, Category, Confidence, Severity};
use bugjury_core::git::{DiffSide, Excerpt};
use bugjury_core::text;
use bugjury_testrun::TestId;
use bugjury_testrun::experiment::{ExperimentResult, ScriptEnding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::proof::Proof;
use super::scope::ScopeKind;
use super::suggested_fix::SuggestedFix;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HuntReport {
    /// The run's id. Null if there was nothing to ask a model.
    pub run: Option<String>,
    pub status: ReportStatus,
    /// Reasons to doubt the verdicts.
    #[serde(default)]
    pub warnings: Vec<String>,
    pub summary: String,
    /// Why the status is `incomplete`.
    pub incomplete_because: Vec<String>,
    /// What stopped the run early. `runs resume` goes on from there.
    pub stopped: Option<Error>,
    pub scope: Scope,
    #[serde(default = "effort_of_first_release")]
    pub effort: Effort,
    #[serde(default)]
    pub experiments: ExperimentsSummary,
    /// The confirmed bugs, most severe first. Within a severity, those that an experiment shows come first.
    pub bugs: Vec<ConfirmedBug>,
    /// Confirmed bugs that were there before the change, by their jury or by their proof. They do not count for `--fail-on`.
    #[serde(default)]
    pub pre_existing: Vec<ConfirmedBug>,
    /// With no model: the tests that fail as they were, and that the change rewrote or deleted. They do not count for
    /// `--fail-on`.
    #[serde(default)]
    pub changed_tests: Vec<ChangedTest>,
    /// The run id of the earlier hunt that this one builds on.
    #[serde(default)]
    pub since: Option<String>,
    /// The bugs that the earlier hunt had open, and that are gone.
    #[serde(default)]
    pub gone: Vec<GoneBug>,
    /// Every bug that a hunt of this scope has found gone, with the evidence for that. A later push may bring one back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fixed: Vec<ConfirmedBug>,
    /// The findings that someone with write access has dismissed on the pull request. They are not raised again there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dismissed: Vec<DismissedFinding>,
    /// Why a dismissal was not carried out, or why none could be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dismissal_problems: Vec<String>,
    pub killed: Vec<UnconfirmedFinding>,
    pub undecided: Vec<UnconfirmedFinding>,
    pub dropped: Vec<DroppedFinding>,
    pub uncovered: Vec<UncoveredCode>,
    pub failures: Vec<CallFailure>,
    pub stats: HuntStats,
}

fn effort_of_first_release() -> Effort {
    Effort::Thorough
}

/// Whether a hunt ran code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExperimentsSummary {
    pub enabled: bool,
    /// Why no code was run or, if `enabled` is true, why some experiments were turned away. It ends with the remedy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl ExperimentsSummary {
    /// Returns the line that tells a reader why code was not run, if there is anything to tell.
    pub fn notice(&self) -> Option<String> {
        let start = if self.enabled { "Not every experiment was run." } else { "No code was run." };
        Some(format!("{start} {}", self.reason.as_ref()?))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChangedTest {
    pub test: TestId,
    /// Whether the head has no such test. Otherwise the change has altered the test or something that it uses.
    pub is_deleted: bool,
    /// How the old test fails on the new code.
    pub output: String,
}

impl fmt::Display for ChangedTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = if self.is_deleted { "deleted" } else { "rewrote" };
        write!(f, "{} fails as it was, and the change {what} it.", self.test)
    }
}

impl HuntReport {
    /// Returns the bugs that the change brought in, followed by those that existed before it.
    pub fn all_bugs(&self) -> impl Iterator<Item = &ConfirmedBug> {
        self.bugs.iter().chain(&self.pre_existing)
    }

    pub fn exit(&self, fail_on: Option<Severity>) -> Exit {
        match self.status {
            _ if fail_on.is_some_and(|floor| self.bugs.iter().any(|bug| bug.severity.is_at_least(floor))) => {
                Exit::Negative
            }
            ReportStatus::Complete => Exit::Done,
            ReportStatus::Incomplete => Exit::Incomplete,
            ReportStatus::Waiting => Exit::Waiting,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Scope {
    pub kind: ScopeKind,
    /// The scope's name, such as `main...HEAD`.
    pub label: String,
    /// The base as it was named.
    pub base_ref: Option<String>,
    /// The id of the base commit. Null for paths and for a first commit.
    pub base: Option<String>,
    /// The id of the head commit. For uncommitted work, this is a snapshot commit that is on no branch.
    pub head: String,
    pub files: Vec<String>,
    pub skipped: Vec<SkippedFile>,
    /// Files with uncommitted changes that were not hunted.
    pub uncommitted_left_out: Vec<String>,
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label)?;
        match self.base_ref.as_ref().zip(self.base.as_ref()) {
            Some((name, id)) if id.starts_with(name.as_str()) => write!(f, " (base {id:.8})"),
            Some((name, id)) => write!(f, " (base {name}, {id:.8})"),
            None => Ok(()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SkippedFile {
    pub file: String,
    pub reason: SkipReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SkipReason {
    Binary,
    Generated,
    Vendored,
    Lock,
    Excluded,
    Secret,
    Submodule,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ConfirmedBug {
    /// A hash of the file's path and the code at the bug, so that it stays the same after edits elsewhere.
    pub id: String,
    pub file: String,
    pub line: Option<usize>,
    /// `base` if the line is one that the change removed.
    pub side: DiffSide,
    pub title: String,
    pub description: String,
    pub severity: Severity,
    pub category: Category,
    pub finder: String,
    /// The numbers of upholding and refuting votes, as in `4-1`.
    pub vote: String,
    pub evidence: String,
    pub confidence: Confidence,
    pub excerpt: Excerpt,
    /// Other confirmed findings with the same root cause.
    pub merged: Vec<MergedFinding>,
    #[serde(default)]
    pub state: Novelty,
    /// The script that was run for the bug, with what it printed on each side.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub experiment: Option<ExperimentResult>,
    /// Whether all the upholding jurors said that the fault was there before the change.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pre_existing: bool,
    /// The author's words that would have killed the finding, if it were not critical or about security.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stated_as_intended: Option<String>,
    /// The result of testing the bug. Present only with `--prove`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
    /// A small fix that passed its checks. Present only with `--suggest`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suggestion: Option<SuggestedFix>,
}

impl ConfirmedBug {
    /// Whether an experiment shows the bug. Otherwise it is only argued.
    pub fn is_shown(&self) -> bool {
        self.experiment.as_ref().is_some_and(|result| result.status.is_shown())
    }

    /// Returns its experiment if that saw the fault at the head. Any other would pass with the bug still there.
    pub fn failing_experiment(&self) -> Option<&ExperimentResult> {
        self.experiment.as_ref().filter(|result| result.head.ending == ScriptEnding::Bug)
    }

    /// Describes the bug to a model that is to write a test or a fix for it.
    pub(super) fn for_model(&self) -> String {
        format!(
            "Place: {}\nClaim: {}\n\n{}\n\nThe jury's evidence: {}",
            text::escape_controls(&finding::place(&self.file, self.line)),
            self.title,
            self.description,
            self.evidence
        )
    }

    /// Whether a fix could be suggested for it, and none has been.
    pub(super) fn wants_suggestion(&self) -> bool {
        self.is_shown() && !self.pre_existing && self.suggestion.is_none()
    }

    /// Whether a jury has voted on the bug. None has on a test that the change broke.
    pub fn has_jury(&self) -> bool {
        self.vote != "0-0"
    }

    /// Returns the sentences that say how the bug was judged, and on what evidence.
    pub fn judgement(&self) -> String {
        let votes = if self.has_jury() { format!("The jury voted {}. ", self.vote) } else { String::new() };
        let argued = if self.is_shown() { "" } else { "It is argued, not shown by an experiment. " };
        let intended = self.stated_as_intended.as_ref().map(|words| format!(" It is stated as intended: “{words}”"));
        format!("{argued}{votes}{}{}", self.evidence, intended.unwrap_or_default())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Novelty {
    #[default]
    New,
    /// The earlier hunt reported this bug too.
    StillOpen,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GoneBug {
    pub id: String,
    pub file: String,
    pub line: Option<usize>,
    pub title: String,
    pub severity: Severity,
    pub evidence: String,
}

impl GoneBug {
    pub(super) fn of(bug: &ConfirmedBug, evidence: &str) -> Self {
        let ConfirmedBug { id, file, line, title, severity, .. } = bug.clone();
        Self { id, file, line, title, severity, evidence: evidence.to_owned() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MergedFinding {
    pub id: String,
    pub file: String,
    pub line: Option<usize>,
    pub title: String,
    pub vote: String,
    pub evidence: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DismissedFinding {
    pub id: String,
    pub title: String,
    pub file: String,
    pub line: Option<usize>,
    pub reason: String,
    /// The user name, on the forge, of whoever dismissed it.
    pub by: String,
}

impl fmt::Display for DismissedFinding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}. By {}: {}", finding::place(&self.file, self.line), self.title, self.by, self.reason)
    }
}

/// A candidate that a jury did not confirm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UnconfirmedFinding {
    pub file: String,
    pub line: Option<usize>,
    pub title: String,
    pub description: String,
    pub severity: Severity,
    pub finder: String,
    pub vote: String,
    /// The most confident juror's evidence. Empty if nobody voted.
    pub evidence: String,
    /// The author's words that killed the finding, if any did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub intended: Option<String>,
    /// The review rule that killed the finding, if any did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub experiment: Option<ExperimentResult>,
}

/// A finding that got no jury.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DroppedFinding {
    pub file: String,
    pub line: Option<usize>,
    pub title: String,
    pub description: String,
    pub severity: Severity,
    pub finder: String,
    pub reason: DropReason,
    /// For a duplicate, the candidate in the same file that was tried in its place.
    #[serde(rename = "holder")]
    pub duplicate_of: Option<DuplicateOf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DropReason {
    /// Neither side of the change has that file or line.
    BadLocation,
    Duplicate,
    /// `verify_budget` was used up, and the finding's severity is medium or below.
    Budget,
    /// Its finder gave more new findings than its role allows.
    Surplus,
    /// The user has dropped it from the backlog, or it was dismissed on the pull request.
    Dismissed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DuplicateOf {
    pub candidate: usize,
    pub line: Option<usize>,
    pub title: String,
    /// Always false in a new report. In one of version 0.1.0, it marks a finding that was dropped for its place alone.
    #[serde(default)]
    pub crowded: bool,
}

/// Changed code that no rapid finder read, or source code that no deep finder read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UncoveredCode {
    pub file: String,
    /// The first and the last line. Null for the whole file.
    pub lines: Option<(usize, usize)>,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CallFailure {
    pub call: String,
    pub role: Role,
    pub cause: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HuntStats {
    pub rapid_spawned: usize,
    pub deep_spawned: usize,
    /// The number of candidates that got a jury.
    pub voted: usize,
    pub confirmed: usize,
    pub killed: usize,
    /// The number of confirmed bugs after those with the same root cause are merged.
    pub after_semantic_dedup: usize,
    /// The number of findings that were dropped as duplicates.
    pub naive_dupes: usize,
    pub budget_dropped: usize,
    pub agent_calls: usize,
    pub failed_calls: usize,
    #[serde(flatten)]
    pub spend: Spend,
    /// The time that bugjury ran, without pauses and without waits for a host agent.
    pub wall_ms: u64,
}

/// Formats a range of lines as `file:first-last`, `file:line`, or the file alone.
pub fn format_line_range(file: &str, lines: Option<(usize, usize)>) -> String {
    match lines {
        Some((first, last)) if first < last => format!("{file}:{first}-{last}"),
        _ => finding::place(file, lines.map(|(first, _)| first)),
    }
}

bugjury_core::display_as_in_json!(SkipReason, DropReason);
