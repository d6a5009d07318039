//! The tool loop. It runs one call from a fresh context until there is an answer, a failure or a suspension.

use std::sync::Arc;

use bugjury_core::error::Result;
use bugjury_core::text;
use serde_json::Value;

use super::client::{HttpClient, NoReply};
use super::truncation::TruncationCheck;
use crate::call::answer::{self, MAX_BAD_ANSWERS};
use crate::call::{Call, CallResult, ToolUse, Turn, render};
use crate::model::context::{CallContext, Suspension};
use crate::model::models::{BYTES_PER_TOKEN, Model};
use crate::model::protocol::{Exchange, FinishReason, ModelReply, ModelRequest, ToolCall, ToolResult};
use crate::tools::{MAX_TOOL_BYTES, SUBMIT, Toolbox};

const MAX_TOOLS_PER_TURN: usize = 12;
const WRAP_UP: &str = include_str!("../prompts/wrap_up.md");

pub struct Conversation<'a> {
    context: &'a CallContext,
    client: &'a HttpClient,
    /// The client's model, with the reasoning effort and the output limit of this call's role.
    model: &'a Model,
    call: Arc<Call>,
    toolbox: Toolbox,
    history: Vec<Exchange>,
    bad_answers: usize,
    /// Whether the model has been told that its next reply must be the answer.
    wrapping_up: bool,
    /// Whether the model answered in prose without ever using a tool, which suggests that its server drops tools.
    ignores_tools: bool,
    /// Whether the context has overflowed once already.
    overflowed: bool,
    truncation: TruncationCheck,
}

impl<'a> Conversation<'a> {
    pub fn new(context: &'a CallContext, client: &'a HttpClient, model: &'a Model, call: Arc<Call>) -> Self {
        Self {
            context,
            client,
            model,
            toolbox: Toolbox::new(call.clone(), &context.environment),
            call,
            history: Vec::new(),
            bad_answers: 0,
            wrapping_up: false,
            ignores_tools: false,
            overflowed: false,
            truncation: TruncationCheck::default(),
        }
    }

    pub async fn run_to_end(mut self) -> Result<CallResult, Suspension> {
        let mut time_left = self.context.limits.call_timeout.duration();
        let mut dialect = self.client.dialect();
        let mut task = String::new();
        loop {
            let latest = self.client.dialect();
            // Turns in one protocol's format mean nothing in another's.
            if std::mem::replace(&mut dialect, latest).protocol != latest.protocol {
                self.history.clear();
            }
            // Once the model has replied, turns are only added. Its reasoning may be signed over all that came before.
            if self.history.is_empty() {
                task = self.call.task_with_answer(dialect.tools);
            }
            let request = ModelRequest {
                model: &self.model.id,
                max_output_tokens: self.max_output_tokens(),
                reasoning: dialect.reasoning(self.model.reasoning),
                needs_thinking_budget: self.model.needs_thinking_budget(),
                call: &self.call,
                task: &task,
                has_tools: dialect.tools && !self.ignores_tools,
                history: &self.history,
                dialect,
            };
            // Only the wait is cancelled. A reply that has arrived has been paid for, so it is processed.
            let sent =
                self.context.cancel.run_until_cancelled(self.client.send(self.context, &request, &mut time_left)).await;
            let result = match sent.ok_or(Suspension::Cancelled)? {
                Ok(reply) => {
                    // The providers' official servers refuse a prompt that is too long, so they never truncate one.
                    if let Err(error) = self.truncation.check(&self.client.model, &request, reply.usage)
                        && !self.client.endpoint.provider.is_official
                    {
                        self.context.record(
                            &self.call,
                            Turn { spend: self.client.model.spend(reply.usage), ..Turn::default() },
                        );
                        return Err(Suspension::Fatal(error));
                    }
                    self.handle_reply(reply).await.map_err(Suspension::Paused)?
                }
                Err(NoReply::DialectChanged) => None,
                Err(NoReply::ContextOverflow(cause)) => self.make_room(&cause),
                Err(NoReply::Failed(cause)) => Some(CallResult::Failed(cause)),
                Err(NoReply::Suspended(why)) => return Err(why),
            };
            if let Some(result) = result {
                return Ok(result);
            }
        }
    }

    fn max_output_tokens(&self) -> usize {
        self.model.max_output_tokens().min(self.client.dialect().max_output_tokens)
    }

    /// Acts on a reply, and records it as a turn even if that fails. Returns the call's result if the call is over.
    async fn handle_reply(&mut self, reply: ModelReply) -> Result<Option<CallResult>> {
        let text = text::clip(&self.client.endpoint.redact(&reply.text), MAX_TOOL_BYTES).into_owned();
        let mut turn = Turn { text, spend: self.client.model.spend(reply.usage), ..Turn::default() };
        let call_result = match reply.stop {
            FinishReason::Refused => Ok(Some(CallResult::Failed(format!(
                "the model refused: {}. Choose another with --model",
                text::clip(text::collapse_whitespace(&turn.text).trim_end_matches('.'), 200)
            )))),
            FinishReason::ContextFull => Ok(self.make_room("the reply ran into its end")),
            FinishReason::Truncated => Ok(self.reject_answer(
                "it was cut off at the output limit, so make it shorter".into(),
                "Raise [models] max_output, or lower [models] reasoning",
                Exchange::default(),
                &mut turn,
            )),
            FinishReason::Finished
                if reply.tool_calls.is_empty() || reply.tool_calls.iter().any(|call| call.name == SUBMIT) =>
            {
                self.take_answer(reply, &mut turn).await
            }
            FinishReason::Finished => self.use_tools(reply, &mut turn).await,
        };
        self.context.record(&self.call, turn);
        call_result
    }

    async fn take_answer(&mut self, reply: ModelReply, turn: &mut Turn) -> Result<Option<CallResult>> {
        let submitted = reply.tool_calls.iter().rfind(|call| call.name == SUBMIT);
        turn.tools.extend(submitted.map(|call| self.tool_use_record(call, "")));
        let given =
            submitted.map_or(Value::String(reply.text.clone()), |call| answer::unwrap_answer(call.input.clone()));
        // A model may write files in the same turn in which it submits its answer.
        let may_edit = self.call.edit_scope.is_some();
        for call in reply.tool_calls.iter().filter(|call| may_edit && call.name != SUBMIT) {
            let (Ok(output) | Err(output)) = self.toolbox.use_tool(&call.name, &call.input, MAX_TOOL_BYTES).await?;
            turn.tools.push(self.tool_use_record(call, &output));
        }
        Ok(match self.toolbox.check(given).await? {
            Ok(answer) => Some(CallResult::Answered(answer)),
            Err(reason) => {
                let is_prose = reply.tool_calls.is_empty() && !reply.text.contains('{');
                self.ignores_tools = reply.may_lack_tools && self.history.is_empty() && is_prose;
                let refused = |call: &ToolCall| ToolResult {
                    id: call.id.clone(),
                    output: "Not accepted.".into(),
                    is_error: true,
                };
                let results = reply.tool_calls.iter().map(refused).collect();
                let exchange = Exchange { raw_message: reply.raw_message, results, note: None };
                self.reject_answer(reason, "Choose a stronger model with --model", exchange, turn)
            }
        })
    }

    /// Tells the model why its answer was rejected. Returns a failure, with `advice` for the user, if it has had too
    /// many tries.
    fn reject_answer(
        &mut self,
        reason: String,
        advice: &str,
        exchange: Exchange,
        turn: &mut Turn,
    ) -> Option<CallResult> {
        self.bad_answers += 1;
        let note = render(include_str!("../prompts/rejected.md"), &serde_json::json!({"reason": reason}));
        self.history.push(Exchange { note: Some(note), ..exchange });
        let reason = turn.rejected.insert(reason);
        (self.bad_answers >= MAX_BAD_ANSWERS)
            .then(|| CallResult::Failed(format!("two bad answers; of the second, {reason}. {advice}")))
    }

    async fn use_tools(&mut self, reply: ModelReply, turn: &mut Turn) -> Result<Option<CallResult>> {
        let max_turns = self.context.limits.max_turns;
        if self.wrapping_up {
            return Ok(Some(CallResult::Failed(format!(
                "no answer after {}, though told to give one. Raise --max-turns",
                text::count(self.history.len() + 1, "turn")
            ))));
        }
        let tokens_used = (turn.spend.input_tokens + turn.spend.output_tokens) as usize;
        let mut bytes_left =
            self.model.context.saturating_sub(tokens_used + self.max_output_tokens()) * BYTES_PER_TOKEN;
        let mut results = Vec::new();
        for (position, call) in reply.tool_calls.iter().enumerate() {
            let tool_output = if position < MAX_TOOLS_PER_TURN {
                self.toolbox.use_tool(&call.name, &call.input, (bytes_left / 2).clamp(400, MAX_TOOL_BYTES)).await?
            } else {
                Err(format!("Not run: at most {MAX_TOOLS_PER_TURN} tools run in one turn."))
            };
            let is_error = tool_output.is_err();
            let (Ok(output) | Err(output)) = tool_output;
            bytes_left = bytes_left.saturating_sub(output.len());
            turn.tools.push(self.tool_use_record(call, &output));
            results.push(ToolResult { id: call.id.clone(), output, is_error });
        }
        self.wrapping_up = self.history.len() + 2 >= max_turns || bytes_left < 1500;
        self.history.push(Exchange {
            raw_message: reply.raw_message,
            results,
            note: self.wrapping_up.then(|| WRAP_UP.into()),
        });
        Ok(None)
    }

    /// Frees context by dropping the newest tool output, or fails the call if that was tried already. Earlier turns are
    /// not changed, since thinking blocks are signed.
    fn make_room(&mut self, cause: &str) -> Option<CallResult> {
        match self.history.last_mut().filter(|last| !self.overflowed && !last.results.is_empty()) {
            Some(last) => {
                last.results.iter_mut().for_each(|result| result.output = "[Left out: the context is full.]".into());
                last.note = Some(WRAP_UP.into());
                self.overflowed = true;
                self.wrapping_up = true;
                None
            }
            None => Some(CallResult::Failed(format!(
                "the model's context overflowed ({cause}); set [models] context to its real size"
            ))),
        }
    }

    /// Makes the journal's record of a tool use, with secrets masked.
    fn tool_use_record(&self, call: &ToolCall, output: &str) -> ToolUse {
        let input = self.client.endpoint.redact(&call.input.to_string());
        ToolUse {
            name: call.name.clone(),
            input: serde_json::from_str(&input).unwrap_or(input.into()),
            output: output.to_owned(),
        }
    }
}
