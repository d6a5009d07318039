//! Needs You: the bugs that wait for a person. Reading takes no lock.

use schemars::JsonSchema;
use serde::Serialize;

use crate::app::App;
use crate::bug::report::{self, Report};
use crate::bug::{Bug, Outcome, Store};
use crate::error::{Code, Result};
use crate::journal::Vault;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Overview {
    pub needs_you: Vec<Entry>,
    /// Open bugs that need only a command, or a host agent's answers, to go on.
    pub in_progress: Vec<Entry>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Entry {
    pub bug: String,
    pub title: String,
    pub outcome: Outcome,
    pub code: Option<Code>,
    pub state: State,
    /// `bug_confirm` if it waits for a yes, and otherwise the outcome.
    pub kind: String,
    pub next: Option<String>,
    pub alternatives: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Blocked,
    ToReview,
    InProgress,
}

impl App<'_> {
    pub fn status(&self) -> Result<Overview> {
        let entries = Store::of(&self.repo.common_dir).all()?.into_iter().filter(Bug::is_open).map(entry);
        let (in_progress, needs_you) = entries.partition(|entry| entry.state == State::InProgress);
        Ok(Overview { needs_you, in_progress })
    }

    /// Those that have landed or were skipped.
    pub fn closed_bugs(&self) -> Result<Vec<Entry>> {
        Ok(Store::of(&self.repo.common_dir).all()?.into_iter().filter(|bug| !bug.is_open()).map(entry).collect())
    }

    pub fn show_bug(&self, name: &str) -> Result<Report> {
        let (slug, filed) = self.resolve(name)?;
        Report::of(&self.load(&slug, filed)?, &Vault::of(&self.repo.common_dir))
    }
}

fn entry(bug: Bug) -> Entry {
    let state = match bug.outcome {
        Outcome::Recorded | Outcome::Skipped | Outcome::Checked | Outcome::Inconclusive => State::InProgress,
        Outcome::AlreadySatisfied | Outcome::Fixed => State::ToReview,
        Outcome::AwaitingConfirmation
        | Outcome::CannotReproduce
        | Outcome::UnchangedNotHolding
        | Outcome::AwaitingRuling
        | Outcome::Failed => State::Blocked,
    };
    let mut steps = report::next_steps(&bug).into_iter();
    Entry {
        title: bug.triad.title(),
        outcome: bug.outcome,
        code: report::code(&bug),
        state,
        kind: if bug.outcome == Outcome::AwaitingConfirmation { "bug_confirm".into() } else { bug.outcome.to_string() },
        next: steps.next(),
        alternatives: steps.collect(),
        bug: bug.id,
    }
}
