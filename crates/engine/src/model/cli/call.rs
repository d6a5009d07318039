//! One call through a CLI. The time limit and the check of the answer are ours, since both CLIs can exit 0 on a bad one.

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
use crate::call::answer::{self, MOST_BAD_ANSWERS};
use crate::call::{Call, CallResult, ToolUse, Turn, render};
use crate::model::api::{FailureKind, NO_TOOLS, classify};
use crate::model::context::{CallContext, CallUpdate, Suspension};
use crate::model::models::Program;
use crate::tools::{self, MAX_TOOL_BYTES, SUBMIT, ToolOutput, Toolbox};

/// We see tool uses and not turns, so the limit on turns counts this many for each.
const USES_A_TURN: usize = 3;
/// A CLI tells its cost only at its end, so it gets this long to end once the call is decided.
const LAST_WORDS: Duration = Duration::from_secs(60);
/// US dollars that are set aside for a call.
const RESERVED: f64 = 1.0;

pub struct CliCall<'a> {
    context: &'a CallContext,
    cli: &'a CodingCli,
    call: Arc<Call>,
    toolbox: Toolbox,
    uses: usize,
    /// Why each bad answer was bad.
    rejections: Vec<String>,
    ending: Option<CallResult>,
    /// The time that our tools take is added to it.
    deadline: Instant,
    has_tools: bool,
}

impl<'a> CliCall<'a> {
    pub fn new(context: &'a CallContext, cli: &'a CodingCli, call: Arc<Call>) -> Self {
        let toolbox = Toolbox::new(call.clone(), &context.environment);
        let deadline = Instant::now();
        Self { context, cli, call, toolbox, uses: 0, rejections: Vec::new(), ending: None, deadline, has_tools: true }
    }

    pub async fn run_to_end(mut self) -> Result<CallResult, Suspension> {
        let is_priced = self.cli.program == Program::Claude || self.cli.model.price.is_some();
        let mut time_left = self.context.limits.call_timeout.duration();
        loop {
            let reserved =
                self.context.cancel.run_until_cancelled(self.context.reserve(is_priced.then_some(RESERVED))).await;
            let reservation = reserved.ok_or(Suspension::Cancelled)??;
            self.deadline = Instant::now() + time_left;
            let finished = self.run().await.map_err(Suspension::Paused)?;
            time_left = self.deadline.saturating_duration_since(Instant::now());
            let CliOutput { said, spend } = self.cli.read(&finished.stdout).unwrap_or_else(|| {
                let cause = finished.stderr.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it said nothing");
                CliOutput {
                    said: Err(CliFailure { status: None, cause: format!("{NO_RESULT}: {cause}") }),
                    spend: Default::default(),
                }
            });
            reservation.into_iter().for_each(|reservation| reservation.settle(spend.cost_usd.unwrap_or(0.0)));
            let text = said.as_ref().map_or("", String::as_str);
            let mut turn =
                Turn { text: text::clip(&secret::mask(text), MAX_TOOL_BYTES).into_owned(), spend, ..Turn::default() };
            let verdict = match said {
                _ if self.ending.is_some() => Ok(()),
                Ok(message) => self.take_answer(message.into(), &mut turn).await.map_err(Suspension::Paused),
                Err(_) if self.context.cancel.is_cancelled() => Err(Suspension::Cancelled),
                Err(failure) => self.give_up(failure),
            };
            self.context.record(&self.call, turn);
            verdict?;
            if let Some(ending) = self.ending {
                return Ok(ending);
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
        let mut command = self.cli.command(&launch)?;
        let stop = self.context.cancel.child_token();
        let _stop_with_us = stop.clone().drop_guard();
        let stopped = stop.clone();
        let mut running = tokio::task::spawn_blocking(move || reaper::run(&mut command, Duration::MAX, &stopped));
        let ended = loop {
            tokio::select! {
                            ended = &mut running => break ended.unwrap_or_else(|crash| Err(std::io::Error::other(crash))),
                            Some(ToolRequest { name, input, reply }) = tool_server.uses.recv() => {
                                let began = Instant::now();
            let was_open = self.ending.is_none();
                                reply.send(self.serve(name, input).await?).ok();
                                self.deadline += began.elapsed();
                                if was_open && self.ending.is_some() {
                                    self.deadline = self.deadline.min(Instant::now() + LAST_WORDS);
                                }
                            }
                            () = tokio::time::sleep_until(self.deadline), if !stop.is_cancelled() => {
                                let limit = self.context.limits.call_timeout;
                                self.ending.get_or_insert(CallResult::Failed(format!("no answer within the call's time limit of {limit}")));
                                stop.cancel();
                            }
                        }
        };
        let finished = ended.map_err(Error::io("run", &self.cli.path))?;
        self.has_tools = tool_server.was_listed();
        if finished.succeeded() && !self.has_tools && !self.cli.has_warned.swap(true, Ordering::Relaxed) {
            let message = format!("{} took no MCP server from us. It {NO_TOOLS}.", self.cli.model);
            self.context.tell(CallUpdate::Event(Event::notice(message)));
        }
        Ok(finished)
    }

    async fn serve(&mut self, name: String, input: Value) -> Result<ToolOutput> {
        const OVER: &str = "Your work is over. Use no more tools, and reply with the single word \"done\".";
        let most_uses = self.context.limits.max_turns * USES_A_TURN;
        let mut turn = Turn::default();
        self.uses += 1;
        let said = if self.ending.is_some() {
            return Ok(Err(OVER.into()));
        } else if name == SUBMIT {
            self.take_answer(answer::unwrapped(input.clone()), &mut turn).await?;
            let again = render(include_str!("../prompts/rejected.md"), &json!({"reason": turn.rejected}));
            if self.ending.is_some() { Ok(OVER.into()) } else { Err(again) }
        } else if self.uses > most_uses {
            let cause = format!("no answer after {} uses of tools, though told to give one", self.uses);
            self.ending = (self.uses > most_uses + 4 * USES_A_TURN).then_some(CallResult::Failed(cause));
            Err(include_str!("../prompts/wrap_up.md").into())
        } else {
            self.toolbox.use_tool(&name, &input, MAX_TOOL_BYTES).await?
        };
        let (Ok(output) | Err(output)) = said.clone();
        let output = if name == SUBMIT { String::new() } else { output };
        let masked = secret::mask(&input.to_string());
        turn.tools.push(ToolUse { name, input: serde_json::from_str(&masked).unwrap_or(masked.into()), output });
        self.context.record(&self.call, turn);
        Ok(said)
    }

    async fn take_answer(&mut self, given: Value, turn: &mut Turn) -> Result<()> {
        self.ending = match self.toolbox.check(given).await? {
            Ok(answer) => Some(CallResult::Answered(answer)),
            Err(reason) => {
                self.rejections.push(turn.rejected.insert(reason).clone());
                let cause = self.rejections.get(MOST_BAD_ANSWERS - 1);
                cause.map(|reason| CallResult::Failed(format!("two bad answers; of the second, {reason}")))
            }
        };
        Ok(())
    }

    /// The CLI has made its own retries by now.
    fn give_up(&mut self, failure: CliFailure) -> Result<(), Suspension> {
        let fault = fault_of(&failure);
        let CodingCli { program, model, .. } = self.cli;
        let cause = text::clip(&secret::mask(&text::collapse_whitespace(&failure.cause)), 300).into_owned();
        let error = |code, what: &str, next: &str| Error::new(code, format!("`{program}` {what} ({cause}). {next}"));
        Err(match fault {
            FailureKind::KeyRefused => {
                Suspension::Fatal(error(Code::KeyRefused, "is not logged in", "Start it, and log in."))
            }
            FailureKind::CreditExhausted => {
                Suspension::Fatal(error(Code::CreditExhausted, "is out of credit", "Add some."))
            }
            FailureKind::ModelUnknown => {
                let what = format!("does not know the model of {model}, chosen by {}", model.setting);
                Suspension::Fatal(error(Code::ModelUnknown, &what, "Check the name."))
            }
            FailureKind::RateLimited => {
                Suspension::Paused(error(Code::RateLimited, "is at its limit", "Wait, or lower --concurrency."))
            }
            FailureKind::Unreachable => {
                let next = "Check the network, and that it is up to date.";
                Suspension::Paused(error(Code::ModelUnreachable, "could not reach its model", next))
            }
            _ => {
                self.ending = Some(CallResult::Failed(format!("`{program}` failed: {cause}")));
                return Ok(());
            }
        })
    }
}

const NO_RESULT: &str = "it ended with no result";

fn fault_of(CliFailure { status, cause }: &CliFailure) -> FailureKind {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| cause.to_lowercase().contains(phrase));
    match status {
        _ if says(&["not logged in", "/login", "sign in again"]) => FailureKind::KeyRefused,
        // A subscription's limit lifts by itself.
        _ if says(&["usage limit", "hit your limit"]) => FailureKind::RateLimited,
        Some(status) => classify(*status, cause),
        None if says(&["quota exceeded", "credit balance"]) => FailureKind::CreditExhausted,
        None if says(&["model is not supported"]) => FailureKind::ModelUnknown,
        None if says(&[NO_RESULT, "unable to connect", "connection", "error sending request"]) => {
            FailureKind::Unreachable
        }
        None => FailureKind::Rejected,
    }
}
