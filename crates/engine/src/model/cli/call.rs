//! Makes one call through a coding CLI. We enforce the time limit and check the answer ourselves, since both CLIs can
//! exit with 0 after a bad answer.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::Event;
use bugjury_core::process::ProcessOutput;
use bugjury_core::process::sandbox::reaper;
use bugjury_core::{files, secret, text};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::coding_cli::CodingCli;
use super::launch::{CliFailure, CliLaunch, CliOutput};
use super::tool_server::{ToolRequest, ToolServer};
use crate::call::answer::{self, MAX_BAD_ANSWERS};
use crate::call::{Call, CallResult, ToolUse, Turn, render};
use crate::model::api::{FailureKind, NO_TOOLS, classify};
use crate::model::context::{CallContext, CallUpdate, Suspension};
use crate::model::models::{Model, Program};
use crate::tools::{self, MAX_TOOL_BYTES, SUBMIT, ToolOutput, Toolbox};

/// We see a CLI's tool uses but not its turns, so the limit on turns allows this many tool uses for each turn.
const TOOL_USES_PER_TURN: usize = 3;
/// A CLI reports its cost only when it exits, so it gets this long to exit once the call has its result.
const EXIT_GRACE_PERIOD: Duration = Duration::from_secs(60);
/// The US dollars of budget that are reserved for a call.
const RESERVED_USD: f64 = 1.0;

pub struct CliCall<'a> {
    context: &'a CallContext,
    cli: &'a CodingCli,
    /// The CLI's model, with the reasoning effort and the output limit of this call's role.
    model: &'a Model,
    call: Arc<Call>,
    toolbox: Toolbox,
    tool_uses: usize,
    /// The reason for each rejected answer.
    rejections: Vec<String>,
    result: Option<CallResult>,
    /// When the call times out. It is extended by the time that our own tools take.
    deadline: Instant,
    has_tools: bool,
}

impl<'a> CliCall<'a> {
    pub fn new(context: &'a CallContext, cli: &'a CodingCli, model: &'a Model, call: Arc<Call>) -> Self {
        let toolbox = Toolbox::new(call.clone(), &context.environment);
        let deadline = Instant::now();
        Self {
            context,
            cli,
            model,
            call,
            toolbox,
            tool_uses: 0,
            rejections: Vec::new(),
            result: None,
            deadline,
            has_tools: true,
        }
    }

    pub async fn run_to_end(mut self) -> Result<CallResult, Suspension> {
        let is_priced = self.cli.program == Program::Claude || self.cli.model.price.is_some();
        let mut time_left = self.context.limits.call_timeout.duration();
        loop {
            let reserved =
                self.context.cancel.run_until_cancelled(self.context.reserve(is_priced.then_some(RESERVED_USD))).await;
            let reservation = reserved.ok_or(Suspension::Cancelled)??;
            self.deadline = Instant::now() + time_left;
            let finished = self.run().await.map_err(Suspension::Paused)?;
            time_left = self.deadline.saturating_duration_since(Instant::now());
            let CliOutput { last_message, spend } = self.cli.read(&finished.stdout).unwrap_or_else(|| {
                let cause = finished.stderr.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it said nothing");
                CliOutput {
                    last_message: Err(CliFailure { status: None, cause: format!("{NO_RESULT}: {cause}") }),
                    spend: Default::default(),
                }
            });
            if let Some(reservation) = reservation {
                reservation.charge(spend.cost_usd.unwrap_or(0.0));
            }
            let text = last_message.as_ref().map_or("", String::as_str);
            let mut turn =
                Turn { text: text::clip(&secret::mask(text), MAX_TOOL_BYTES).into_owned(), spend, ..Turn::default() };
            let handled = match last_message {
                _ if self.result.is_some() => Ok(()),
                Ok(message) => self.take_answer(message.into(), &mut turn).await.map_err(Suspension::Paused),
                Err(_) if self.context.cancel.is_cancelled() => Err(Suspension::Cancelled),
                Err(failure) => self.give_up(failure),
            };
            self.context.record(&self.call, turn);
            handled?;
            if let Some(result) = self.result {
                return Ok(result);
            }
        }
    }

    /// Starts the CLI, and serves its tools until it has ended.
    async fn run(&mut self) -> Result<ProcessOutput> {
        let scratch = files::scratch()?;
        let mut tool_server = ToolServer::open(tools::definitions(&self.call)).await?;
        let variables = json!({"task": self.call.task_with_answer(self.has_tools), "reason": self.rejections.last()});
        let task = render(include_str!("../prompts/again.md"), &variables);
        let launch = CliLaunch {
            call: &self.call,
            task: &task,
            tool_server: &tool_server,
            limits: &self.context.limits,
            folder: scratch.path(),
        };
        let mut command = self.cli.command(self.model, &launch)?;
        let stop = self.context.cancel.child_token();
        let _stop_on_return = stop.clone().drop_guard();
        let stopped = stop.clone();
        let mut running = tokio::task::spawn_blocking(move || reaper::run(&mut command, Duration::MAX, &stopped));
        let exited = loop {
            tokio::select! {
                exited = &mut running => break exited.unwrap_or_else(|crash| Err(std::io::Error::other(crash))),
                Some(ToolRequest { name, input, reply }) = tool_server.requests.recv() => {
                    let began = Instant::now();
                    let was_open = self.result.is_none();
                    reply.send(self.handle_tool_use(name, input).await?).ok();
                    self.deadline += began.elapsed();
                    if was_open && self.result.is_some() {
                        self.deadline = self.deadline.min(Instant::now() + EXIT_GRACE_PERIOD);
                    }
                }
                () = tokio::time::sleep_until(self.deadline), if !stop.is_cancelled() => {
                    let limit = self.context.limits.call_timeout;
                    let cause = format!("no answer within the call's time limit of {limit}. Raise --call-timeout");
                    self.result.get_or_insert(CallResult::Failed(cause));
                    stop.cancel();
                }
            }
        };
        let finished = exited.map_err(Error::io("run", &self.cli.path))?;
        self.has_tools = tool_server.was_listed();
        if finished.succeeded() && !self.has_tools && !self.cli.has_warned.swap(true, Ordering::Relaxed) {
            let message = format!("{} did not load bugjury's MCP server. It {NO_TOOLS}.", self.cli.model);
            self.context.send_update(CallUpdate::Event(Event::notice(message)));
        }
        Ok(finished)
    }

    /// Handles one use of a tool by the CLI, and records it as a turn.
    async fn handle_tool_use(&mut self, name: String, input: Value) -> Result<ToolOutput> {
        const OVER: &str = "Your work is over. Use no more tools, and reply with the single word \"done\".";
        let max_uses = self.context.limits.max_turns * TOOL_USES_PER_TURN;
        let mut turn = Turn::default();
        self.tool_uses += 1;
        let tool_output = if self.result.is_some() {
            return Ok(Err(OVER.into()));
        } else if name == SUBMIT {
            self.take_answer(answer::unwrap_answer(input.clone()), &mut turn).await?;
            let again = render(include_str!("../prompts/rejected.md"), &json!({"reason": turn.rejected}));
            if self.result.is_some() { Ok(OVER.into()) } else { Err(again) }
        } else if self.tool_uses > max_uses {
            let cause = format!("no answer after {} uses of tools, though told to give one", self.tool_uses);
            self.result = (self.tool_uses > max_uses + 4 * TOOL_USES_PER_TURN).then_some(CallResult::Failed(cause));
            Err(include_str!("../prompts/wrap_up.md").into())
        } else {
            self.toolbox.use_tool(&name, &input, MAX_TOOL_BYTES).await?
        };
        let (Ok(output) | Err(output)) = tool_output.clone();
        let output = if name == SUBMIT { String::new() } else { output };
        let masked = secret::mask(&input.to_string());
        turn.tools.push(ToolUse { name, input: serde_json::from_str(&masked).unwrap_or(masked.into()), output });
        self.context.record(&self.call, turn);
        Ok(tool_output)
    }

    async fn take_answer(&mut self, given: Value, turn: &mut Turn) -> Result<()> {
        self.result = match self.toolbox.check(given).await? {
            Ok(answer) => Some(CallResult::Answered(answer)),
            Err(reason) => {
                self.rejections.push(turn.rejected.insert(reason).clone());
                let cause = self.rejections.get(MAX_BAD_ANSWERS - 1);
                cause.map(|reason| CallResult::Failed(format!("two bad answers; of the second, {reason}")))
            }
        };
        Ok(())
    }

    /// Fails the call or suspends the run. Nothing is retried here, since the CLI has already made its own retries.
    fn give_up(&mut self, failure: CliFailure) -> Result<(), Suspension> {
        let kind = classify_failure(&failure);
        let CodingCli { program, model, .. } = self.cli;
        let cause = text::clip(&secret::mask(&text::collapse_whitespace(&failure.cause)), 300).into_owned();
        let error = |code, what: &str, next: &str| Error::new(code, format!("`{program}` {what} ({cause}). {next}"));
        Err(match kind {
            FailureKind::KeyRefused => {
                Suspension::Fatal(error(Code::KeyRefused, "is not logged in", "Start it, and log in."))
            }
            FailureKind::CreditExhausted => {
                Suspension::Fatal(error(Code::CreditExhausted, "is out of credit", "Add some."))
            }
            FailureKind::ModelUnknown => {
                let what = format!("does not know the model of {model}, chosen by {}", model.setting);
                Suspension::Fatal(error(Code::ModelUnknown, &what, "Check the name, and give another with --model."))
            }
            FailureKind::RateLimited => {
                Suspension::Paused(error(Code::RateLimited, "is at its limit", "Wait, or lower --concurrency."))
            }
            FailureKind::Unreachable => {
                let next = "Check the network, and that it is up to date.";
                Suspension::Paused(error(Code::ModelUnreachable, "could not reach its model", next))
            }
            _ => {
                self.result = Some(CallResult::Failed(format!("`{program}` failed: {cause}")));
                return Ok(());
            }
        })
    }
}

const NO_RESULT: &str = "it ended with no result";

fn classify_failure(CliFailure { status, cause }: &CliFailure) -> FailureKind {
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| cause.to_lowercase().contains(phrase));
    match status {
        _ if mentions(&["not logged in", "/login", "sign in again"]) => FailureKind::KeyRefused,
        // A subscription's limit lifts by itself.
        _ if mentions(&["usage limit", "hit your limit"]) => FailureKind::RateLimited,
        Some(status) => classify(*status, cause),
        None if mentions(&["quota exceeded", "credit balance"]) => FailureKind::CreditExhausted,
        None if mentions(&["model is not supported"]) => FailureKind::ModelUnknown,
        None if mentions(&[NO_RESULT, "unable to connect", "connection", "error sending request"]) => {
            FailureKind::Unreachable
        }
        None => FailureKind::Rejected,
    }
}
