//! The `bugjury runs` command.

use std::io::{IsTerminal, Read};

use bugjury_core::config::Seconds;
use bugjury_core::error::{Code, Error, Exit, Result};
use bugjury_core::event::ReportStatus;
use bugjury_core::text;
use bugjury_engine::context::CommandContext;
use bugjury_engine::run::{MAX_ANSWER_BYTES, Submission};

use super::options::{LimitOptions, ReportOptions};
use super::output::{Format, Output};
use crate::app::{prune, runs};
use crate::render::{experiment, history, terminal};
use crate::views;

#[derive(clap::Args)]
pub struct RunName {
    /// An id, a unique prefix of one, or `last`
    run: String,
}

#[derive(clap::Subcommand)]
pub enum RunsCommand {
    /// List this repository's runs, newest first
    List,
    /// Show a run's report and calls, or one call's prompt, tool use and answer
    Show {
        #[command(flatten)]
        run: RunName,
        /// A call, such as deep-0 or vote-2-1
        call: Option<String>,
    },
    /// Continue a run; no answered call is asked again
    Resume {
        #[command(flatten)]
        run: RunName,
        #[command(flatten)]
        report: ReportOptions,
        #[command(flatten)]
        limits: LimitOptions,
    },
    /// Rebuild a run's report from its record, asking no model
    Replay {
        #[command(flatten)]
        run: RunName,
        #[command(flatten)]
        report: ReportOptions,
    },
    /// List the calls that wait for a host agent
    Pending(RunName),
    /// Hand in the answer to a call, as JSON on standard input
    Answer {
        #[command(flatten)]
        run: RunName,
        /// A pending call
        call: String,
        /// Record that the call failed, and why
        #[arg(long, value_name = "WHY")]
        failed: Option<String>,
    },
    /// Run tests on the checkout of a call that writes files
    Test {
        #[command(flatten)]
        run: RunName,
        /// A pending call
        call: String,
        /// PATH::NAME for one test, or PATH for a file's [default: the bug's tests]
        tests: Vec<String>,
    },
    /// Run an experiment for a finder or a juror, given as JSON on standard input
    Experiment {
        #[command(flatten)]
        run: RunName,
        /// A pending call
        call: String,
    },
    /// Remove old runs and the build caches, but not a branch's latest hunt or an open bug's run
    Prune {
        /// The age from which a run is old
        #[arg(long, value_name = "TIME", default_value = "30d")]
        older_than: Seconds,
        /// Only say what would be removed
        #[arg(long)]
        dry_run: bool,
    },
}

impl RunsCommand {
    pub fn format(&self) -> Option<Format> {
        match self {
            Self::Resume { report, .. } | Self::Replay { report, .. } => report.format,
            _ => None,
        }
    }
}

pub async fn run(context: &CommandContext<'_>, command: RunsCommand, output: &Output) -> Result<Exit> {
    match command {
        RunsCommand::List => output.result(&views::run_list(context)?, history::list),
        RunsCommand::Show { run: RunName { run }, call } => output.result(
            &views::run_detail(context, &run, call.as_deref())?,
            if call.is_some() { history::calls } else { history::run },
        ),
        RunsCommand::Resume { run: RunName { run }, report, limits } => {
            output.finish(&runs::resume(context, &run, &|pinned| limits.apply(pinned), report.fail_on).await?)
        }
        RunsCommand::Replay { run: RunName { run }, report } => {
            output.finish(&runs::replay(context, &run, report.fail_on)?)
        }
        RunsCommand::Pending(RunName { run }) => {
            let waiting = runs::pending(context, &run)?;
            output.result(&waiting, terminal::waiting)?;
            Ok(if waiting.status == ReportStatus::Waiting { Exit::Waiting } else { Exit::Done })
        }
        RunsCommand::Answer { run: RunName { run }, call, failed } => {
            let submission =
                failed.map_or_else(|| read_answer().map(Submission::Answer), |why| Ok(Submission::Failed(why)))?;
            output.result(&runs::answer(context, &run, &call, submission)?, |receipt| {
                format!("Recorded the {} {}.\n", if receipt.failed { "failure of" } else { "answer to" }, receipt.call)
            })
        }
        RunsCommand::Test { run: RunName { run }, call, tests } => output
            .result(&runs::test(context, &run, &call, &tests)?, |tested| {
                tested.results.lines().map(|line| text::escape_controls_in_code(line) + "\n").collect()
            }),
        RunsCommand::Experiment { run: RunName { run }, call } => {
            output.result(&runs::experiment(context, &run, &call, &read_experiment()?)?, experiment::transcript)
        }
        RunsCommand::Prune { older_than, dry_run } => {
            output.result(&prune::prune(context, older_than.duration(), dry_run)?, history::pruned)
        }
    }
}

/// Reads an answer from standard input. Missing or oversized input is treated as a mistake in the shell command, and
/// does not use up one of the call's two tries.
fn read_answer() -> Result<String> {
    let bytes = read_input()?;
    match text::decode(&bytes) {
        _ if bytes.len() > MAX_ANSWER_BYTES => {
            Err(Error::new(Code::AnswerInvalid, "The answer is over 1 MiB. Hand in a shorter one."))
        }
        answer if answer.trim().is_empty() => {
            Err(Error::new(Code::Usage, "No answer came on standard input. Pipe the JSON in, or pass --failed."))
        }
        answer => Ok(answer.into_owned()),
    }
}

fn read_experiment() -> Result<serde_json::Value> {
    let bytes = read_input()?;
    let refused = |why: &dyn std::fmt::Display| {
        Error::new(Code::ExperimentInvalid, format!("Standard input must hold an experiment as JSON, but {why}."))
    };
    match text::decode_saved(&bytes) {
        _ if bytes.len() > MAX_ANSWER_BYTES => Err(refused(&"it is over 1 MiB")),
        given if given.trim().is_empty() => Err(refused(&"it is empty")),
        given => serde_json::from_str(&given).map_err(|cause| refused(&format_args!("it is malformed: {cause}"))),
    }
}

/// Reads standard input, up to one byte more than is allowed.
fn read_input() -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if !std::io::stdin().is_terminal() {
        let read = std::io::stdin().take(MAX_ANSWER_BYTES as u64 + 1).read_to_end(&mut bytes);
        read.map_err(Error::io("read", "standard input".as_ref()))?;
    }
    Ok(bytes)
}
