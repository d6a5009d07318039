//! Handles what a host agent hands in for a call: an answer, a failure, or a request to run tests or an experiment.

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::Edits;
use bugjury_core::{secret, text};
use bugjury_testrun::experiment::{Experiment, ExperimentResult, Repetition};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::stored_call;
use super::waiting::is_relayed;
use crate::call::answer::{MAX_BAD_ANSWERS, check_message};
use crate::call::{Answer, Call, CallResult, Outcome, ToolUse, Turn};
use crate::journal::RunLog;
use crate::model::relay::RelayFolder;
use crate::tools::{CallEnvironment, EditTools, MAX_TOOL_BYTES, RUN_EXPERIMENT};

pub const MAX_ANSWER_BYTES: usize = 1 << 20;

#[derive(Debug, Serialize, JsonSchema)]
pub struct AnswerReceipt {
    pub run: String,
    pub call: String,
    /// True if what was recorded is a failure, not an answer.
    pub failed: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct TestOutput {
    /// The test results, as text for a model to read.
    pub results: String,
}

pub enum Submission {
    Answer(String),
    Failed(String),
}

/// Checks an answer and puts it in the run's inbox. It does not take the run's lock, so many answers can arrive at
/// once. `environment` is called only if there is an answer to check.
pub fn submit(
    log: RunLog,
    call: &str,
    submission: Submission,
    environment: impl FnOnce() -> Result<CallEnvironment>,
) -> Result<AnswerReceipt> {
    let request = relayed_call(log, call)?;
    let (checked, answer_text) = match submission {
        Submission::Failed(cause) => {
            let cause = text::clip(&secret::mask(&text::collapse_whitespace(&cause)), 600).into_owned();
            (Ok(CallResult::Failed(cause).redacted_for(&request)), String::new())
        }
        Submission::Answer(answer_text) => {
            let environment = environment()?;
            let checked = match (check_message(&environment.change, &request, &answer_text)?, &environment.edit_tools) {
                (Ok(answer), Some(edit_tools)) if request.edit_scope.is_some() => {
                    Ok(edit_tools.accept(&request, answer, edits_of(log, &request, edit_tools)?)?)
                }
                (checked, _) => checked,
            };
            (checked.map(CallResult::Answered), answer_text)
        }
    };
    let failed = matches!(checked, Ok(CallResult::Failed(_)));
    // The outer error is a failure of the journal. A rejection is the inner error, since its record must be committed
    // too.
    let recorded = log.atomically(|| record_submission(log, &request, checked, &answer_text))?;
    if request.edit_scope.is_some() && log.outcome::<Outcome>(call)?.is_some() {
        RelayFolder::of(log.run)?.remove_working_copy(call)?;
    }
    recorded.map(|()| AnswerReceipt { run: log.run.to_owned(), call: call.to_owned(), failed })
}

/// Runs tests on the current state of the checkout that a call edits.
pub fn run_tests(log: RunLog, call: &str, tests: &[String], environment: &CallEnvironment) -> Result<TestOutput> {
    let request = relayed_call(log, call)?;
    let is_open = log.outcome::<Outcome>(call)?.is_none();
    let editing = request.edit_scope.as_ref().zip(environment.edit_tools.as_ref());
    let Some((scope, edit_tools)) = editing.filter(|_| is_open) else {
        let message = format!("{call} has no checkout to test: it only reads, or it is over.");
        return Err(Error::new(Code::CallUnknown, message));
    };
    Ok(TestOutput { results: edit_tools.test(scope, &edits_of(log, &request, edit_tools)?, tests)? })
}

/// Runs an experiment once on each side, for a call that is still open, and records that as a turn of the call.
pub fn run_experiment(
    log: RunLog,
    call: &str,
    given: &Value,
    environment: &CallEnvironment,
) -> Result<ExperimentResult> {
    let request = relayed_call(log, call)?;
    if log.outcome::<Outcome>(call)?.is_some() {
        return Err(Error::new(Code::CallUnknown, format!("{call} is over, so it can run no more experiments.")));
    }
    let Some(experiments) = environment.experiments.as_ref().filter(|_| request.may_experiment) else {
        return Err(Error::new(Code::ExperimentsOff, format!("{call} may run no experiments. Go on by reading.")));
    };
    let script = Experiment::parse(given)?;
    let result = experiments.run(&script, Repetition::Once).map_err(|error| match error.code {
        Code::ExperimentsOff => error.with_advice("Go on by reading."),
        _ => error,
    })?;
    let masked = secret::mask(&json!(script).to_string());
    let input = serde_json::from_str(&masked).unwrap_or(masked.into());
    let used = ToolUse { name: RUN_EXPERIMENT.into(), input, output: result.transcript(MAX_TOOL_BYTES) };
    let turn = Turn { tools: vec![used], ..Turn::default() };
    log.add_turn(call, &turn.spend, &turn).map(|()| result)
}

fn relayed_call(log: RunLog, call: &str) -> Result<Call> {
    if log.calls()?.iter().any(|row| row.id == call && is_relayed(row)) {
        return stored_call::load_call(log, call);
    }
    let run = log.run;
    Err(Error::new(
        Code::CallUnknown,
        format!("Run {run} has put no call `{call}` to the host. See `bugjury runs pending {run}`."),
    ))
}

/// Returns the edits in the call's checkout or, once the call is answered, the edits that were stored from it.
fn edits_of(log: RunLog, call: &Call, edit_tools: &EditTools) -> Result<Edits> {
    match (log.outcome::<Outcome>(&call.id)?.map(|outcome| outcome.result), &call.edit_scope) {
        (Some(CallResult::Answered(Answer { work: Some(work), .. })), _) => edit_tools.vault.edits(&work),
        (None, Some(edit_scope)) => RelayFolder::of(log.run)?.collect_edits(&call.id, &edit_tools.tree(edit_scope)?),
        _ => Ok(Edits::new()),
    }
}

fn record_submission(
    log: RunLog,
    request: &Call,
    checked: Result<CallResult, String>,
    answer_text: &str,
) -> Result<Result<()>> {
    let call = request.id.as_str();
    let add_to_inbox = |result: CallResult| {
        log.add_to_inbox(call, &Outcome { call: call.to_owned(), result: result.redacted_for(request) })
    };
    let reason = match (log.outcome::<Outcome>(call)?, checked) {
        (Some(earlier), checked) if checked.as_ref() == Ok(&earlier.result) => return Ok(Ok(())),
        (Some(earlier), _) => {
            let state = if matches!(earlier.result, CallResult::Failed(_)) {
                "has already failed"
            } else {
                "already has a different answer"
            };
            return Ok(Err(Error::new(
                Code::AnswerConflict,
                format!("{call} {state}, and that stands. There is nothing more to do for it."),
            )));
        }
        (None, Ok(result)) => return add_to_inbox(result).map(Ok),
        (None, Err(reason)) => reason,
    };
    let turn = Turn { text: secret::mask(answer_text), rejected: Some(reason.clone()), ..Turn::default() }
        .redacted_for(request);
    log.add_turn(call, &turn.spend, &turn)?;
    let bad_answers = log.turns::<Turn>(call)?.iter().filter(|turn| turn.rejected.is_some()).count();
    let next_step = if bad_answers < MAX_BAD_ANSWERS {
        "Correct it and hand it in once more."
    } else {
        add_to_inbox(CallResult::Failed(format!("two bad answers; of the second, {reason}")))?;
        "That was the second bad answer, so the call has failed."
    };
    Ok(Err(Error::new(Code::AnswerInvalid, format!("The answer to {call} is refused: {reason}. {next_step}"))))
}
