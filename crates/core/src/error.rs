//! Errors with stable codes, and the exit statuses that every command shares.

use std::fmt;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The exit status of a command. `docs/errors.md` says when each is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Negative = 1,
    Refused = 2,
    Waiting = 3,
    Incomplete = 4,
}

/// A stable error code. Programs match on these names, so none is ever renamed or reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING-KEBAB-CASE")]
pub enum Code {
    Usage,
    Io,
    Git,
    NotARepository,
    NoCommits,
    NoBase,
    UnknownRevision,
    AmbiguousScope,
    EmptyScope,
    NoMergeBase,
    ShallowClone,
    UnmergedFiles,
    DiffTooLarge,
    ConfigInvalid,
    FormatTooNew,
    NoModel,
    ModelInvalid,
    ModelUnknown,
    ModelUnpriced,
    ModelUnreachable,
    ProgramMissing,
    ConsentNeeded,
    DownloadFailed,
    ContextTooSmall,
    KeyMissing,
    KeyRefused,
    CreditExhausted,
    RateLimited,
    MaxCalls,
    MaxCost,
    Timeout,
    Interrupted,
    Journal,
    RunUnknown,
    RunAmbiguous,
    RunBusy,
    RunStale,
    CallUnknown,
    AnswerInvalid,
    AnswerConflict,
    InstallConflict,
    ItemUnknown,
    ItemAmbiguous,
    ItemInvalid,
    ItemChanged,
    BacklogBusy,
    InputInvalid,
    SandboxMissing,
    ExperimentInvalid,
    ExperimentMissing,
    ExperimentsOff,
    GithubFailed,
    GitlabFailed,
    ReconAmbiguous,
    ReconQuestion,
    ReconEmpty,
    BugEmpty,
    BugNoExpected,
    BugSlug,
    BugUnknown,
    BugAmbiguous,
    BugBusy,
    BugState,
    BugDigest,
    BugNoUnit,
    BugAssessmentDrift,
    BugAssessmentUnreadable,
    BugSetup,
    BugTestCoverage,
    BugTestNotFound,
    BugTestPasses,
    BugTestNotRed,
    BugCandidateJudge,
    BugCandidateApply,
    BugCannotReproduce,
    BugAlreadySatisfied,
    BugUnchangedNotHolding,
    BugNotDiscriminating,
    BugReproWeak,
    BugLand,
}

crate::display_as_in_json!(Code);

/// What went wrong. The message gives the cause, then the next step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Error {
    pub code: Code,
    pub message: String,
    /// Whether something had already been changed when the error occurred.
    #[serde(skip)]
    after_changes: bool,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), after_changes: false }
    }

    /// Returns a `map_err` closure for a failed file operation, as in `Error::io("read", path)`.
    pub fn io(verb: &str, path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::new(Code::Io, format!("Could not {verb} {}: {cause}.", path.display()))
    }

    pub fn interrupted() -> Self {
        Self::new(Code::Interrupted, "The run was interrupted.")
    }

    /// Appends a next step to the message.
    pub fn with_advice(mut self, next_step: impl fmt::Display) -> Self {
        self.message = format!("{} {next_step}", self.message);
        self
    }

    /// Marks the error as having occurred after changes were made, so the command exits as incomplete, not as refused.
    pub fn after_changes(self) -> Self {
        Self { after_changes: true, ..self }
    }

    pub fn exit(&self) -> Exit {
        if self.after_changes { Exit::Incomplete } else { Exit::Refused }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        Self::new(Code::Journal, format!("Could not use the journal: {cause}."))
    }
}
