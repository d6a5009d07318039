//! The settings of a hunt: how hard it searches, how its juries vote, and whether it runs code.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::seconds::Seconds;
use super::validation::check_range;
use crate::error::Result;

/// A setting that is `None` depends on the effort. One that the user has set holds under both.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HuntSettings {
    pub effort: Effort,
    /// How many finders work at once.
    pub fleet: usize,
    /// How many seats every jury has. If it is set, no jury is short.
    pub votes: Option<usize>,
    /// How many refuting votes kill a finding.
    pub refutations: usize,
    /// How many candidates get a jury. Beyond that, only high and critical ones do.
    pub verify_budget: Option<usize>,
    /// How many deep finders in a row must find nothing new for the search to end.
    pub dry_streak: Option<usize>,
    pub jury: Option<JuryMode>,
    pub exclude: Vec<String>,
    /// Whether experiments are off.
    pub read_only: bool,
    /// The time that all of a hunt's experiments may take together.
    pub experiment_budget: Seconds,
}

impl Default for HuntSettings {
    fn default() -> Self {
        Self {
            effort: Effort::Standard,
            fleet: 5,
            votes: None,
            refutations: 2,
            verify_budget: None,
            dry_streak: None,
            jury: None,
            exclude: Vec::new(),
            read_only: false,
            experiment_budget: Seconds(600.0),
        }
    }
}

impl HuntSettings {
    pub fn check(&self) -> Result<()> {
        check_range("fleet", self.fleet, 1, 64)?;
        check_range("votes", self.seats(), 1, 15)?;
        check_range("refutations", self.refutations, 1, self.seats())?;
        check_range("experiment_budget", self.experiment_budget.0, 0.0, 86_400.0)?;
        self.dry_streak.map_or(Ok(()), |passes| check_range("dry_streak", passes, 1, 100))
    }

    /// Returns the number of seats on a full jury.
    pub fn seats(&self) -> usize {
        self.votes.unwrap_or(5)
    }

    pub fn jury_budget(&self) -> usize {
        self.verify_budget.unwrap_or(20)
    }

    /// Whether the first seats can decide on a finding whose script sees the fault.
    pub fn has_short_juries(&self) -> bool {
        self.effort == Effort::Standard && self.votes.is_none()
    }

    pub fn jury_mode(&self) -> JuryMode {
        self.jury.unwrap_or(if self.has_short_juries() { JuryMode::Thrifty } else { JuryMode::Full })
    }

    /// Returns the dry streak that ends the search, or `None` if the search follows the size of the change alone.
    pub fn dry_limit(&self) -> Option<usize> {
        self.dry_streak.or((self.effort == Effort::Thorough).then_some(3))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    /// One analyst for each part of the change, and two jurors for a finding that a script shows
    Standard,
    /// A fleet that searches until it runs dry, and five jurors for every finding
    Thorough,
}

crate::display_as_in_json!(Effort);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum JuryMode {
    /// Every seat votes, unless the first votes kill the candidate
    Full,
    /// Only votes that can still change the verdict are asked for
    Thrifty,
}
