//! The `bugjury capture` command. It always exits with 0, since any other status from a hook sends the agent back to
//! work.

use std::io::{IsTerminal, stdin};
use std::path::{Path, PathBuf};

use bugjury_backlog::capture::{self, log};
use bugjury_core::error::{Code, Error, Exit, Result};

use super::output::Output;
use crate::render::backlog;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true))]
pub struct CaptureArgs {
    /// A transcript, a review, findings JSON or SARIF; - is standard input
    #[arg(long, value_name = "FILE", group = "source")]
    transcript: Option<PathBuf>,
    /// Read an agent's hook payload from standard input, and sweep in the background
    #[arg(long, group = "source")]
    hook: bool,
    /// With --hook, sweep before returning
    #[arg(long, conflicts_with = "transcript")]
    wait: bool,
    /// Read the whole transcript, and not only what is new in it
    #[arg(long, conflicts_with = "hook")]
    from_start: bool,
}

/// Runs the command. `folder` is `None` unless the user passed `-C`.
pub fn run(folder: Option<&Path>, args: &CaptureArgs, output: &Output) -> Exit {
    let work = std::panic::AssertUnwindSafe(|| match &args.transcript {
        Some(transcript) => capture_file(folder.unwrap_or(Path::new(".")), transcript, args.from_start, output),
        None if stdin().is_terminal() => {
            Err(Error::new(Code::Usage, "--hook needs an agent's payload on standard input."))
        }
        None if args.wait => capture::sweep_for_hook(folder, stdin()),
        None => capture::sweep_in_background(folder, stdin()),
    });
    let result = std::panic::catch_unwind(work).unwrap_or_else(|_| Err(Error::new(Code::Io, "The sweep crashed.")));
    finish(result.err().as_ref(), args.hook, output)
}

/// Logs and shows the error, if there is one, and prints the empty JSON object that a hook must reply with.
pub fn finish(error: Option<&Error>, is_hook: bool, output: &Output) -> Exit {
    if let Some(error) = error {
        log::log_problem(error);
        if is_hook || output.is_json() {
            output.warn(error);
        }
        if !is_hook {
            output.error(error);
        }
    }
    if is_hook {
        output.text("{}\n").ok();
    }
    Exit::Done
}

fn capture_file(folder: &Path, transcript: &Path, from_start: bool, output: &Output) -> Result<()> {
    let swept = capture::sweep_file(folder, transcript, from_start)?;
    let is_off = swept.is_none();
    let swept = swept.unwrap_or_default();
    swept.problems.iter().for_each(|problem| output.warn(problem));
    let off = || "Capture is switched off here, by a .no-capture file.\n".to_owned();
    output.result(&swept, |swept| if is_off { off() } else { backlog::swept(swept) }).map(drop)
}
