//! The command line. It parses a request, calls `app` and shows the result. It holds no business logic.

mod backlog;
mod bug;
mod capture;
mod confirm;
mod doctor;
mod eval;
mod hunt;
mod install;
mod logging;
mod manual;
mod options;
mod output;
mod prompt;
mod recon;
mod rules;
mod runs;
mod schema;
mod servers;
mod signals;

use std::path::{Path, PathBuf};

use bugjury_core::error::{Code, Error, Exit, Result};
use bugjury_core::event::Event;
use bugjury_core::text;
use bugjury_engine::context::{Caller, CommandContext, OutsideGit};
use bugjury_engine::model::Consent;
use clap::{CommandFactory, Parser, Subcommand};
use tokio_util::sync::CancellationToken;

use self::backlog::BacklogCommand;
use self::bug::{AttestCommand, BugArgs, TaskCommand};
use self::capture::CaptureArgs;
use self::doctor::DoctorArgs;
use self::eval::EvalArgs;
use self::hunt::HuntArgs;
use self::install::{InitArgs, InstallCommand, UninstallCommand, WorkflowCommand};
use self::output::{Format, Output};
use self::prompt::Prompter;
use self::recon::ReconArgs;
use self::rules::RulesCommand;
use self::runs::RunsCommand;
use self::schema::SchemaName;
use self::servers::{ServeArgs, ServerArgs};
use self::signals::catch_signals;
use super::{acp, mcp};
use crate::{app, setup, views};

/// Finds bugs in a change, shows each by running the code before and after, and judges fixes by running tests.
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "Exit status: 0 done, 1 a negative result, 2 refused, 3 waiting for a person or an agent, 4 incomplete."
)]
struct Cli {
    #[command(subcommand)]
    command: TopCommand,
    /// Run as if started in DIR
    #[arg(short = 'C', long = "workdir", value_name = "DIR", global = true, help_heading = "General")]
    folder: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long, alias = "print-json", global = true, help_heading = "General")]
    json: bool,
    /// Print events as JSON Lines as they happen, and the result last
    #[arg(long, global = true, conflicts_with = "json", help_heading = "General")]
    events: bool,
    /// Agree to installing llama.cpp and downloading a local model
    #[arg(long, global = true, help_heading = "General")]
    yes: bool,
    /// Show no progress
    #[arg(long, short, global = true, help_heading = "General")]
    quiet: bool,
    /// Log each step to standard error; RUST_LOG chooses the level and the parts
    #[arg(long, global = true, help_heading = "General")]
    verbose: bool,
}

#[derive(Subcommand)]
enum TopCommand {
    /// Hunt for bugs in a branch, a range, a commit, uncommitted work or files
    Hunt(HuntArgs),
    /// Run a bug's experiment on the working tree: exit 1 while the bug is there, and 0 once it is gone
    Check {
        /// A finding's id, or a backlog item's
        id: String,
        /// Run the script with no sandbox. Read it first
        #[arg(long)]
        no_sandbox: bool,
    },
    /// Answer a question about a codebase that is too big to read
    Recon(ReconArgs),
    /// Reproduce a bug, fix it, and judge the fix by running tests
    Bug(Box<BugArgs>),
    /// List the bugs that wait for you
    Status,
    /// Rule on a bug, or give it up
    #[command(subcommand)]
    Task(TaskCommand),
    /// Audit the fixes on a branch
    #[command(subcommand)]
    Attest(AttestCommand),
    /// Put the judge into a Spec Kit workflow, or take it out
    #[command(subcommand)]
    Workflow(WorkflowCommand),
    /// Keep the findings that a transcript or a review states
    Capture(CaptureArgs),
    /// List, close, review or import findings
    #[command(subcommand)]
    Backlog(BacklogCommand),
    /// Turn the reasons for dropped findings into review rules
    #[command(subcommand)]
    Rules(RulesCommand),
    /// List, show, resume, replay or answer runs
    #[command(subcommand)]
    Runs(RunsCommand),
    /// Hunt changes whose bugs are known, and report precision and recall
    Eval(EvalArgs),
    /// Show which model would be used, and try it
    Doctor(DoctorArgs),
    /// Set up a coding agent to use bugjury
    #[command(subcommand)]
    Install(InstallCommand),
    /// Undo what install did
    #[command(subcommand)]
    Uninstall(UninstallCommand),
    /// Install the skill and the hook in this project, and check the set-up
    Init(InitArgs),
    /// Serve the web page on 127.0.0.1
    Serve(ServeArgs),
    /// Serve a coding agent over MCP, on standard input and output
    Mcp(ServerArgs),
    /// Serve an editor over the Agent Client Protocol, on standard input and output
    Acp(ServerArgs),
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man {
        /// Write a page for every command to this folder instead
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Print the JSON Schema of an output
    Schema { name: SchemaName },
}

pub fn main() -> Exit {
    let cli = match Cli::try_parse() {
        Ok(parsed) => parsed,
        Err(usage) => return report_usage(&usage),
    };
    logging::start(cli.verbose);
    let format = match &cli.command {
        TopCommand::Hunt(args) => args.report.format,
        TopCommand::Recon(args) => args.format,
        TopCommand::Runs(command) => command.format(),
        _ => None,
    };
    let output = Output::new(if cli.json { Format::Json } else { format.unwrap_or_default() }, cli.events, cli.quiet);
    app::block_on(dispatch(cli, &output)).unwrap_or_else(|error| output.error(&error))
}

async fn dispatch(cli: Cli, output: &Output) -> Result<Exit> {
    let interrupt = CancellationToken::new();
    let sink = |event: &Event| {
        if matches!(event, Event::RunStarted { .. }) {
            catch_signals(&interrupt);
        }
        output.event(event);
    };
    let folder = cli.folder.as_deref().unwrap_or(Path::new("."));
    let outside = match cli.command {
        TopCommand::Recon(_) => OutsideGit::Create,
        TopCommand::Runs(_) => OutsideGit::UseExisting,
        _ => OutsideGit::Refuse,
    };
    let prompter = Prompter { output, interrupt: &interrupt, is_off: false };
    let consent = match prompter.can_ask() {
        _ if cli.yes => Consent::Given,
        true => Consent::Ask(&prompt::ask_yes_no),
        false => Consent::Withheld,
    };
    let caller = Caller { consent, sink: &sink, interrupt: interrupt.clone() };
    let open = || CommandContext::open(folder, outside, caller.clone());
    match cli.command {
        TopCommand::Hunt(args) => hunt::run(&open()?, &args, &prompter).await,
        TopCommand::Check { id, no_sandbox } => {
            let report = app::check::check(&open()?, &id, no_sandbox)?;
            output.result(&report, crate::render::experiment::check).map(|_| report.exit())
        }
        TopCommand::Bug(args) => bug::run(&open()?, folder, *args, &prompter, output).await,
        TopCommand::Recon(args) => recon::run(open, &args, &prompter, output).await,
        TopCommand::Doctor(args) => {
            let diagnosis = setup::diagnose(folder, &args.request(&|limits| args.limits.apply(limits)), caller).await?;
            output.result(&diagnosis, crate::render::doctor::diagnosis).map(|_| diagnosis.exit())
        }
        TopCommand::Eval(args) => eval::run(folder, &args, caller, output).await,
        TopCommand::Status => output.result(&views::list_bugs(&open()?)?, crate::render::bug::status),
        TopCommand::Task(command) => bug::task(&open()?, command, output).await,
        TopCommand::Attest(command) => bug::attest(&open()?, command, output).await,
        TopCommand::Workflow(command) => install::workflow(folder, command, output),
        TopCommand::Rules(command) => rules::run(&open()?, command, output).await,
        TopCommand::Runs(command) => runs::run(&open()?, command, output).await,
        TopCommand::Capture(args) => Ok(capture::run(cli.folder.as_deref(), &args, output)),
        TopCommand::Backlog(command) => backlog::run(folder, command, output),
        TopCommand::Install(command) => install::run(folder, command, output),
        TopCommand::Uninstall(command) => install::uninstall(folder, command, output),
        TopCommand::Init(args) => install::init(folder, &args, caller, output).await,
        TopCommand::Serve(args) => args.run(folder, cli.yes, &interrupt, output).await,
        TopCommand::Mcp(args) => mcp::serve(args.settings(folder, cli.yes)).await.map(|()| Exit::Done),
        TopCommand::Acp(args) => acp::serve(args.settings(folder, cli.yes)).await.map(|()| Exit::Done),
        TopCommand::Completions { shell } => manual::completions(Cli::command(), shell, output),
        TopCommand::Man { out } => manual::man(Cli::command(), out.map(|out| folder.join(out)).as_deref(), output),
        TopCommand::Schema { name } => output.text(&format!("{:#}\n", schema::of(name))).map(|()| Exit::Done),
    }
}

/// Prints help or a usage error. A caller that asked for JSON gets the error as JSON.
fn report_usage(usage: &clap::Error) -> Exit {
    let words: Vec<_> = std::env::args_os().collect();
    let has = |word: &str| words.iter().any(|given| given == word);
    let wants_json = has("--json")
        || has("--print-json")
        || has("--events")
        || has("--format=json")
        || words.windows(2).any(|pair| pair == ["--format", "json"]);
    let output = Output::new(if wants_json { Format::Json } else { Format::Terminal }, has("--events"), true);
    let error = Error::new(Code::Usage, text::collapse_whitespace(usage.to_string().trim_start_matches("error: ")));
    let cli = Cli::command();
    let command = words.iter().find(|word| cli.find_subcommand(word).is_some());
    if usage.use_stderr() && (has("--hook") || command.is_some_and(|command| command == "capture")) {
        return capture::finish(Some(&error), has("--hook"), &output);
    }
    if usage.use_stderr() && wants_json {
        return output.error(&error);
    }
    usage.print().ok();
    if usage.use_stderr() { Exit::Refused } else { Exit::Done }
}
