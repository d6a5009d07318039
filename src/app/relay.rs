//! The host agent's side of a run: what it is asked, and what it hands in.

use schemars::JsonSchema;
use serde::Serialize;

use super::App;
use super::history::status_of;
use super::runs::{INPUTS, is_bug};
use crate::config::BugSettings;
use crate::error::{Code, Error, Result};
use crate::event::ReportStatus;
use crate::git::{Change, Edits, Revisions};
use crate::journal::{CallRow, RunLog, RunState};
use crate::model::relay::{PendingCall, RelayFolder};
use crate::model::selection::Model;
use crate::model::{Answer, Call, CallEnvironment, CallResult, EditTools, MOST_BAD_ANSWERS, Outcome, Turn};
use crate::run::stored_call;
use crate::{secret, text};

pub const MAX_ANSWER_BYTES: usize = 1 << 20;

#[derive(Debug, Serialize, JsonSchema)]
pub struct WaitingRun {
    pub run: String,
    pub status: ReportStatus,
    /// If this is empty while the status is `waiting`, the run only needs resuming.
    pub pending: Vec<PendingCall>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct AnswerReceipt {
    pub run: String,
    pub call: String,
    /// True if what was recorded is a failure, not an answer.
    pub failed: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct TestOutput {
    /// In words, for a model.
    pub results: String,
}

pub enum Submission {
    Answer(String),
    Failed(String),
}

fn is_relayed(call: &CallRow) -> bool {
    call.model.as_deref() == Some(Model::HOST)
}

impl WaitingRun {
    pub(super) fn of(record: RunLog, environment: &CallEnvironment) -> Result<Self> {
        let open = record.calls()?.into_iter().filter(|call| is_relayed(call) && call.ended_at.is_none());
        let calls = open.map(|call| stored_call::load_call(record, &call.id)).collect::<Result<Vec<_>>>()?;
        let (status, pending) = match record.row()?.state {
            RunState::Finished => (status_of(record)?.unwrap_or(ReportStatus::Incomplete), Vec::new()),
            _ if calls.is_empty() => (status_of(record)?.unwrap_or(ReportStatus::Waiting), Vec::new()),
            _ => (ReportStatus::Waiting, RelayFolder::of(record.run)?.publish(environment, &calls)?),
        };
        Ok(Self { run: record.run.to_owned(), status, pending })
    }
}

impl App<'_> {
    pub fn pending(&self, name: &str) -> Result<WaitingRun> {
        let (journal, run) = self.find(name)?;
        WaitingRun::of(journal.record(&run), &self.checker_of(journal.record(&run))?)
    }

    /// Checks an answer and puts it in the run's inbox. It needs no lock, so many can arrive at once.
    pub fn answer(&self, name: &str, call: &str, submission: Submission) -> Result<AnswerReceipt> {
        let (journal, run) = self.find(name)?;
        let record = journal.record(&run);
        let asked = relayed_call(record, call)?;
        let (checked, said) = match submission {
            Submission::Failed(cause) => {
                let cause = text::clip(&secret::mask(&text::collapse_whitespace(&cause)), 600).into_owned();
                (Ok(CallResult::Failed(cause).redacted_for(&asked)), String::new())
            }
            Submission::Answer(said) => {
                let environment = self.checker_of(record)?;
                let checked = match (environment.check_text(&asked, &said)?, &environment.edit_tools) {
                    (Ok(answer), Some(edit_tools)) if asked.edit_scope.is_some() => {
                        Ok(edit_tools.accept(&asked, answer, written(record, &asked, edit_tools)?)?)
                    }
                    (checked, _) => checked,
                };
                (checked.map(CallResult::Answered), said)
            }
        };
        let receipt = AnswerReceipt {
            run: run.clone(),
            call: call.to_owned(),
            failed: matches!(checked, Ok(CallResult::Failed(_))),
        };
        // The outer result is the journal's. A refusal is the inner one, since it too must be committed.
        let filed = record.atomically(|| file(record, &asked, checked, &said))?;
        if asked.edit_scope.is_some() && record.outcome::<Outcome>(call)?.is_some() {
            RelayFolder::of(&run)?.remove_working_copy(call)?;
        }
        filed.map(|()| receipt)
    }

    /// Runs tests on a writing call's checkout as it is now.
    pub fn test(&self, name: &str, call: &str, tests: &[String]) -> Result<TestOutput> {
        let (journal, run) = self.find(name)?;
        let record = journal.record(&run);
        let asked = relayed_call(record, call)?;
        let environment = self.checker_of(record)?;
        let (Some(edit_scope), Some(edit_tools), None) =
            (&asked.edit_scope, &environment.edit_tools, record.outcome::<Outcome>(call)?)
        else {
            return Err(Error::new(
                Code::CallUnknown,
                format!("{call} has no checkout to test: it only reads, or it is over."),
            ));
        };
        Ok(TestOutput { results: edit_tools.test(edit_scope, &written(record, &asked, edit_tools)?, tests)? })
    }

    fn checker_of(&self, record: RunLog) -> Result<CallEnvironment> {
        if is_bug(record)? {
            return self.bug_checker(record);
        }
        #[derive(serde::Deserialize)]
        struct Pinned {
            revisions: Revisions,
            proving: Option<BugSettings>,
        }
        let Pinned { revisions, proving } = record.require(INPUTS)?;
        self.environment(Change::open(&self.repo, &revisions)?, proving.as_ref())
    }
}

fn relayed_call(record: RunLog, call: &str) -> Result<Call> {
    if record.calls()?.iter().any(|row| row.id == call && is_relayed(row)) {
        return stored_call::load_call(record, call);
    }
    let run = record.run;
    Err(Error::new(
        Code::CallUnknown,
        format!("Run {run} has put no call `{call}` to the host. See `bugjury runs pending {run}`."),
    ))
}

/// What is in the call's checkout or, once that is gone, what was taken from it.
fn written(record: RunLog, call: &Call, edit_tools: &EditTools) -> Result<Edits> {
    match (record.outcome::<Outcome>(&call.id)?.map(|outcome| outcome.ending), &call.edit_scope) {
        (Some(CallResult::Answered(Answer { work: Some(work), .. })), _) => edit_tools.vault.edits(&work),
        (None, Some(edit_scope)) => RelayFolder::of(record.run)?.harvest(&call.id, &edit_tools.tree(edit_scope)?),
        _ => Ok(Edits::new()),
    }
}

fn file(record: RunLog, asked: &Call, checked: Result<CallResult, String>, said: &str) -> Result<Result<()>> {
    let call = asked.id.as_str();
    let add_to_inbox = |ending: CallResult| {
        record.add_to_inbox(call, &Outcome { call: call.to_owned(), ending: ending.redacted_for(asked) })
    };
    let reason = match (record.outcome::<Outcome>(call)?, checked) {
        (Some(earlier), checked) if checked.as_ref() == Ok(&earlier.ending) => return Ok(Ok(())),
        (Some(earlier), _) => {
            let state = if matches!(earlier.ending, CallResult::Failed(_)) {
                "has already failed"
            } else {
                "already has a different answer"
            };
            return Ok(Err(Error::new(
                Code::AnswerConflict,
                format!("{call} {state}, and that stands. There is nothing more to do for it."),
            )));
        }
        (None, Ok(ending)) => return add_to_inbox(ending).map(Ok),
        (None, Err(reason)) => reason,
    };
    let turn = Turn { text: secret::mask(said), rejected: Some(reason.clone()), ..Turn::default() }.redacted_for(asked);
    record.add_turn(call, &turn.spend, &turn)?;
    let next_step = if record.turns::<Turn>(call)?.len() < MOST_BAD_ANSWERS {
        "Correct it and hand it in once more."
    } else {
        add_to_inbox(CallResult::Failed(format!("two bad answers; of the second, {reason}")))?;
        "That was the second bad answer, so the call has failed."
    };
    Ok(Err(Error::new(Code::AnswerInvalid, format!("The answer to {call} is refused: {reason}. {next_step}"))))
}
