//! The events of a run. The progress display, `--events` and the journal are all built from them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::finding::{JuryVerdict, Severity};

/// A callback that receives each event as it happens.
pub type EventSink<'a> = &'a dyn Fn(&Event);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// Something that the user should know, such as which base or model was chosen.
    Notice {
        message: String,
    },
    /// A run started or resumed. `relayed` means that a host agent answers the calls.
    RunStarted {
        run: String,
        resumed: bool,
        relayed: bool,
        /// `bug`, `recon` or `rules`, or absent for a hunt.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[schemars(with = "Option<String>")]
        kind: Option<RunKind>,
    },
    /// The progress of a local model's download, in bytes.
    Downloading {
        file: String,
        done: u64,
        total: u64,
    },
    CallStarted {
        call: String,
        role: Role,
        model: String,
    },
    CallRetrying {
        call: String,
        cause: String,
        wait_ms: u64,
    },
    CallAnswered {
        call: String,
    },
    CallFailed {
        call: String,
        cause: String,
    },
    /// The call stays open, and is asked again when the run is resumed.
    CallSuspended {
        call: String,
    },
    /// The run's total spend so far.
    Spent {
        spend: Spend,
    },
    /// A finder's answer was filtered: of its `raw` findings, the `new` ones go to a jury. `dry_limit` is 0 if no
    /// dry streak ends the search.
    Harvested {
        finder: String,
        raw: usize,
        new: usize,
        dry_streak: usize,
        dry_limit: usize,
    },
    /// No more finders will start.
    SearchEnded,
    JuryOpened {
        candidate: usize,
        file: String,
        line: Option<usize>,
        title: String,
        severity: Severity,
    },
    /// The program ran an experiment for a candidate, twice on each side.
    ExperimentRan {
        candidate: usize,
        title: String,
        status: String,
    },
    JuryClosed {
        candidate: usize,
        file: String,
        line: Option<usize>,
        title: String,
        verdict: JuryVerdict,
        vote: String,
    },
    /// The test for a confirmed bug was run, or no test could be run.
    ProofEnded {
        bug: String,
        title: String,
        status: String,
    },
    /// A scout returned its notes, and their citations were checked.
    Scouted {
        scout: String,
        cited: usize,
        miscited: usize,
    },
    /// A command is running in the sandbox. This is sent about once a second, and is not among the stored events.
    TestsRunning {
        /// What is being done, as in "Running 3 test files with pytest".
        doing: String,
        /// How many tests have ended.
        done: usize,
        elapsed_ms: u64,
    },
    RunStopped {
        cause: Error,
    },
    #[serde(rename = "bug.recorded")]
    BugRecorded {
        bug: String,
        path: String,
    },
    /// A test was run on the untouched code.
    #[serde(rename = "bug.tested")]
    BugTested {
        statement: String,
        test: String,
        class: String,
    },
    /// An attempt to reproduce the bug has ended. `shortfall` is null if it showed the bug.
    #[serde(rename = "bug.tried")]
    BugTried {
        call: String,
        shortfall: Option<String>,
    },
    /// The variants were sealed. `missing` lists the statements that have no variant.
    #[serde(rename = "bug.sealed")]
    BugSealed {
        missing: Vec<String>,
    },
    #[serde(rename = "bug.confirmed")]
    BugConfirmed {
        digest: String,
    },
    #[serde(rename = "bug.rejected")]
    BugRejected {
        digest: String,
    },
    /// A fix was submitted. `refusal`, if set, says why it will not be judged.
    #[serde(rename = "bug.attempted")]
    BugAttempted {
        attempt: usize,
        refusal: Option<String>,
    },
    #[serde(rename = "bug.checked")]
    BugChecked {
        check: String,
        status: String,
    },
    #[serde(rename = "bug.shipped")]
    BugShipped {
        branch: String,
        commit: String,
        verdict: String,
    },
    #[serde(rename = "bug.landed")]
    BugLanded {
        commit: String,
    },
}

impl Event {
    pub fn notice(message: impl Into<String>) -> Self {
        Self::Notice { message: message.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Rapid,
    Deep,
    Vote,
    Synthesis,
    Prove,
    Suggest,
    Draft,
    Assess,
    Reproduce,
    Variant,
    Fix,
    Cheat,
    Scout,
    Verifier,
    Rules,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ReportStatus {
    Complete,
    Incomplete,
    Waiting,
}

/// The workflow that a run carries out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunKind {
    Hunt,
    Recon,
    /// One stage of a bug.
    Bug,
    /// The drafting of review rules.
    Rules,
}

crate::display_as_in_json!(ReportStatus, RunKind);

/// A run's id, totals and reason for stopping. The journal tracks these; the workflow does not.
#[derive(Debug, Default)]
pub struct RunTotals {
    pub run: Option<String>,
    pub calls: usize,
    pub spend: Spend,
    pub wall_ms: u64,
    pub stopped: Option<Error>,
}

/// Tokens and their price, for one request or for many.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spend {
    /// All input, cached or not.
    pub input_tokens: u64,
    pub cached_input_tokens: u64,
    pub output_tokens: u64,
    /// The cost of the requests to models whose price is known; null if there were none.
    pub cost_usd: Option<f64>,
}

impl std::ops::AddAssign for Spend {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens += other.input_tokens;
        self.cached_input_tokens += other.cached_input_tokens;
        self.output_tokens += other.output_tokens;
        if let Some(cost) = other.cost_usd {
            // Rounded to millionths of a dollar, so that a total does not depend on the order of addition.
            self.cost_usd = Some(((self.cost_usd.unwrap_or(0.0) + cost) * 1e6).round() / 1e6);
        }
    }
}
