//! What happens in a run, said once. Progress, `--events` and the journal all draw on these.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::finding::{JuryVerdict, Severity};

/// Where events go as they happen.
pub type EventSink<'a> = &'a dyn Fn(&Event);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// Something that the user should know, such as the base or the model that was taken.
    Notice {
        message: String,
    },
    /// `relayed` means that a host agent answers the calls.
    RunStarted {
        run: String,
        resumed: bool,
        relayed: bool,
        /// `bug` or `recon`, or absent for a hunt.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[schemars(with = "Option<String>")]
        kind: Option<RunKind>,
    },
    /// Of a local model, in bytes.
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
    /// The run's total so far.
    Spent {
        spend: Spend,
    },
    /// A finder's answer was sifted: of its `raw` findings, `new` ones go to a jury.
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
    JuryClosed {
        candidate: usize,
        file: String,
        line: Option<usize>,
        title: String,
        verdict: JuryVerdict,
        vote: String,
    },
    /// A confirmed bug's test was run, or none could be.
    ProofEnded {
        bug: String,
        title: String,
        status: String,
    },
    /// A scout's notes are in, and their citations checked.
    Scouted {
        scout: String,
        cited: usize,
        miscited: usize,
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
    /// A try at reproducing has ended. `shortfall` is null if it showed the bug.
    #[serde(rename = "bug.tried")]
    BugTried {
        call: String,
        shortfall: Option<String>,
    },
    /// `missing` are the statements that have no variant.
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
    /// A fix was handed in. `refusal` says why it will not be judged.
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
    Assess,
    Reproduce,
    Variant,
    Fix,
    Cheat,
    Scout,
    Verifier,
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
}

crate::display_as_in_json!(ReportStatus, RunKind);

/// What the journal knows of a run, and the workflow does not.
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
            // Whole millionths, so that a total does not depend on the order of its parts.
            self.cost_usd = Some(((self.cost_usd.unwrap_or(0.0) + cost) * 1e6).round() / 1e6);
        }
    }
}
