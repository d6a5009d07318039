//! Every event that can happen to a bug. `transitions` defines how each one changes the bug.

use bugjury_core::config::BugSettings;
use bugjury_core::process::sandbox::Sandbox;

use super::record::{BugRecord, FixAttempt, PendingPatch, ReproductionTry, Suite};
use super::triad::Triad;

pub enum BugEvent {
    /// A person has confirmed the tests that have this digest.
    Confirmed {
        digest: String,
    },
    /// A person has rejected the tests. `max_tries` is the configured limit on tries at reproducing the bug.
    Rejected {
        reason: String,
        max_tries: usize,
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
    /// The bug has been confirmed together with the others that have this name for their batch.
    JoinedBatch(String),
    /// A person's own tests failed on `base`, as they must. They need no confirmation, since the person chose them.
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
    /// The bug was recorded from a finding, and its statements are to be drafted.
    DraftWanted,
    /// The bug's triad has been committed to its home.
    Filed,
    /// Tests are about to be written for this commit.
    BaseChosen {
        base: String,
        left_out: Vec<String>,
    },
    /// The bug's base has moved to this commit. If that changed the tests, `tests` is their new name in the vault.
    BaseMoved {
        base: String,
        tests: Option<String>,
    },
    /// The tests conflict with the commit that the bug is to start over from.
    TestsOutdated,
    /// The pending patch has been handled, whether it was accepted or refused.
    PatchTaken,
    FixProposed(FixAttempt),

    RunStarted {
        run: String,
        sandbox: Sandbox,
        settings: BugSettings,
        is_relayed: bool,
    },
    /// A run is being resumed. `settings` replace the pinned ones, and are given only if no test has been run yet.
    RunResumed {
        sandbox: Sandbox,
        settings: Option<BugSettings>,
    },
    /// A run has finished. This is its own copy of the bug, in its final state.
    RunFinished(Box<BugRecord>),

    /// The stage that writes Spec Kit's assessment has ended. This is the vault name of what it wrote, if anything.
    Assessed(Option<String>),
    /// Drafting has ended. If the model gave no statements, those made from the finding's title stay.
    Drafted(Option<Triad>),
    /// One try at writing tests that reproduce the bug has ended.
    Tried(ReproductionTry),
    VariantAsked,
    /// The search for sealed variants has ended. The suite holds those that were found, which may be none.
    VariantsSealed(Suite),
    ReproducingEnded,
    /// The latest attempt has been judged, and holds either its evidence or the reason why it was refused.
    FixJudged(FixAttempt),
    FixingEnded,
    /// `bug --check` has judged its one fix.
    CheckEnded,

    /// The fix is a commit on its own branch.
    Shipped {
        commit: String,
    },
    /// The fix was rebased, because the current branch had moved. `fix` is the vault name of the rebased fix, if the
    /// bug has a fix.
    Rebased {
        fix: Option<String>,
    },
    /// The fix could not be rebased onto the current branch, for this reason.
    Conflicted(String),
    Landed {
        branch: String,
    },
}

/// What a person asks for with `bug run`.
pub struct Continuation {
    /// With `--again`, the project's current settings, which replace the pinned ones.
    pub again_with: Option<BugSettings>,
    pub has_tests: bool,
    pub has_patch: bool,
    /// Whether the user named a model, which could write the sealed tests that the bug lacks.
    pub can_seal: bool,
}
