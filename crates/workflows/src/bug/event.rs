//! Everything that can happen to a bug. `transitions` says what each does to it.

use bugjury_core::config::BugSettings;
use bugjury_core::process::sandbox::Sandbox;

use super::record::{BugRecord, FixAttempt, PendingPatch, ReproductionTry, Suite};
use super::triad::Triad;

pub enum BugEvent {
    /// A person has said yes to the tests that have this digest.
    Confirmed {
        digest: String,
    },
    /// A person has turned the tests down. `most_tries` is the setting that limits tries at reproducing.
    Rejected {
        reason: String,
        most_tries: usize,
    },
    Reworded(Triad),
    /// A person wants tests that turned out green to be kept as a guard.
    Kept {
        reason: String,
    },
    /// A person vouches for the tests of a fix that failed no check.
    Ruled {
        reason: String,
    },
    Skipped,
    /// A person has typed `bug run`.
    Continued(Continuation),
    ModelNamed(String),
    /// A person's own tests were red on `base`. Naming them was the yes to them.
    TestsGiven {
        suite: Suite,
        base: String,
        left_out: Vec<String>,
        sandbox: Sandbox,
        settings: BugSettings,
    },
    PatchGiven(PendingPatch),

    /// The bug was found in its home, with no record, as in a fresh clone.
    Adopted {
        assessment: Option<String>,
        is_filed: bool,
        landed_as: Option<String>,
    },
    /// Its triad has been committed to its home.
    Filed,
    /// Tests are about to be written for this commit.
    BaseChosen {
        base: String,
        left_out: Vec<String>,
    },
    /// The untouched code is now this commit. `tests` are the bug's tests, if they had to be merged onto it.
    BaseMoved {
        base: String,
        tests: Option<String>,
    },
    /// The patch that was waiting has been looked at, whatever came of it.
    PatchTaken,
    FixProposed(FixAttempt),

    RunStarted {
        run: String,
        sandbox: Sandbox,
        settings: BugSettings,
        is_relayed: bool,
    },
    /// `settings` are given if they may still change, since no test has been run by the earlier ones.
    RunResumed {
        sandbox: Sandbox,
        settings: Option<BugSettings>,
    },
    /// The run has left its own copy of the bug in this state.
    RunFinished(Box<BugRecord>),

    /// The stage that writes Spec Kit's assessment has ended, with its work if there is any.
    Assessed(Option<String>),
    Tried(ReproductionTry),
    VariantAsked,
    /// The suite has gained sealed variants, or has been found to get none.
    VariantsSealed(Suite),
    ReproducingEnded,
    /// The latest attempt has its refusal or its evidence.
    FixJudged(FixAttempt),
    FixingEnded,
    /// `bug --check` has judged its one fix.
    CheckEnded,

    /// The fix is a commit on its own branch.
    Shipped {
        commit: String,
    },
    /// The current branch had moved on. `fix` is the same fix for the new base, if the bug has a fix.
    Rebased {
        fix: Option<String>,
    },
    Landed,
}

/// What a person asks for with `bug run`.
pub struct Continuation {
    /// With `--again`, these are today's settings, which replace the pinned ones.
    pub again_with: Option<BugSettings>,
    pub has_tests: bool,
    pub has_patch: bool,
    /// A model was named, and could now write the sealed tests that the bug lacks.
    pub can_seal: bool,
}
