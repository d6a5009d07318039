//! The host agent's side of a run: what it is asked, and what it hands in.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::App;
use super::runs::{INPUTS, stored_report};
use crate::agent::models::Model;
use crate::agent::relay::{Pending, Relay};
use crate::agent::{Checker, Ending, MOST_BAD_ANSWERS, Outcome, Turn};
use crate::error::{Code, Error, Result};
use crate::hunt::report::Status;
use crate::journal::{CallRow, Record};
use crate::repo::{Change, Revisions};
use crate::run::stored;
use crate::{secret, text};

pub const MAX_ANSWER_BYTES: usize = 1 << 20;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Waiting {
    pub run: String,
    pub status: Status,
    /// If this is empty while the status is `waiting`, the run only needs resuming.
    pub pending: Vec<Pending>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Receipt {
    pub run: String,
    pub call: String,
    /// True if what was recorded is a failure, not an answer.
    pub failed: bool,
}

pub enum Submission {
    Answer(String),
    Failed(String),
}

fn is_relayed(call: &CallRow) -> bool {
    call.model.as_deref() == Some(Model::HOST)
}

impl Waiting {
    pub(super) fn of(record: Record, change: &Change) -> Result<Self> {
        let open = record.calls()?.into_iter().filter(|call| is_relayed(call) && call.ended_at.is_none());
        let calls = open.map(|call| stored::load_call(record, &call.id)).collect::<Result<Vec<_>>>()?;
        let (status, pending) = if calls.is_empty() {
            (stored_report(record)?.map_or(Status::Waiting, |report| report.status), Vec::new())
        } else {
            (Status::Waiting, Relay::of(record.run)?.publish(change, &calls)?)
        };
        Ok(Self { run: record.run.to_owned(), status, pending })
    }
}

impl App<'_> {
    pub fn pending(&self, name: &str) -> Result<Waiting> {
        let (journal, run) = self.find(name)?;
        Waiting::of(journal.record(&run), &self.change_of(journal.record(&run))?)
    }

    /// Checks an answer and puts it in the run's inbox. It needs no lock, so many can arrive at once.
    pub fn answer(&self, name: &str, call: &str, submission: Submission) -> Result<Receipt> {
        let (journal, run) = self.find(name)?;
        let record = journal.record(&run);
        if !record.calls()?.iter().any(|row| row.id == call && is_relayed(row)) {
            return Err(Error::new(
                Code::CallUnknown,
                format!("Run {run} has put no call `{call}` to the host. See `bugjury runs pending {run}`."),
            ));
        }
        let (checked, said) = match submission {
            Submission::Failed(cause) => {
                (Ok(Ending::Failed(text::clip(&secret::mask(&text::squeeze(&cause)), 600).into_owned())), String::new())
            }
            Submission::Answer(said) => {
                let checker = Checker { change: Arc::new(self.change_of(record)?) };
                (checker.check_text(&stored::load_call(record, call)?, &said)?.map(Ending::Answered), said)
            }
        };
        let receipt =
            Receipt { run: run.clone(), call: call.to_owned(), failed: matches!(checked, Ok(Ending::Failed(_))) };
        // The outer result is the journal's. A refusal is the inner one, since it too must be committed.
        record.atomically(|| file(record, call, checked, &said))?.map(|()| receipt)
    }

    fn change_of(&self, record: Record) -> Result<Change> {
        #[derive(serde::Deserialize)]
        struct Pinned {
            revisions: Revisions,
        }
        Change::open(&self.repo, &record.require::<Pinned>(INPUTS)?.revisions)
    }
}

fn file(record: Record, call: &str, checked: Result<Ending, String>, said: &str) -> Result<Result<()>> {
    let hand_in = |ending| record.hand_in(call, &Outcome { call: call.to_owned(), ending });
    let reason = match (record.outcome::<Outcome>(call)?, checked) {
        (Some(earlier), checked) if checked.as_ref() == Ok(&earlier.ending) => return Ok(Ok(())),
        (Some(earlier), _) => {
            let state = if matches!(earlier.ending, Ending::Failed(_)) {
                "has already failed"
            } else {
                "already has a different answer"
            };
            return Ok(Err(Error::new(
                Code::AnswerConflict,
                format!("{call} {state}, and that stands. There is nothing more to do for it."),
            )));
        }
        (None, Ok(ending)) => return hand_in(ending).map(Ok),
        (None, Err(reason)) => reason,
    };
    let turn = Turn { text: secret::mask(said), rejected: Some(reason.clone()), ..Turn::default() };
    record.add_turn(call, &turn.spend, &turn)?;
    let next_step = if record.turns::<Turn>(call)?.len() < MOST_BAD_ANSWERS {
        "Correct it and hand it in once more."
    } else {
        hand_in(Ending::Failed(format!("two bad answers; of the second, {reason}")))?;
        "That was the second bad answer, so the call has failed."
    };
    Ok(Err(Error::new(Code::AnswerInvalid, format!("The answer to {call} is refused: {reason}. {next_step}"))))
}
