//! The reaper is a second bugjury process that starts a child which must not outlive us: a test where there is no
//! process namespace, a coding CLI or a model server.
//!
//! It kills the child's whole process tree when the child exits or its own standard input closes. That input is a pipe
//! from us, so it closes after `kill -9` too. The reaper also applies Landlock.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::command::SandboxedCommand;
use super::landlock;
use super::policy::SandboxPolicy;
use crate::process::command;
use crate::process::supervise::{self, ProcessOutput};
use crate::secret::KEY_VARIABLES;

/// The first argument that makes this program run as a reaper. After it come the path of the child's input file (empty
/// for none) and the child's command.
const REAPER_ARGUMENT: &str = "__reaper";
/// The prefix of the variables that are meant only for the child. `LD_PRELOAD` must not act on the reaper.
const CHILD_PREFIX: &str = "BUGJURY_CHILD_";
/// The prefix of the numbered variables that carry the Landlock policy in parts. One variable holds at most 128 KiB.
const POLICY_PREFIX: &str = "BUGJURY_POLICY_";
const POLICY_PART_BYTES: usize = 64 << 10;

fn reaper_command(input: Option<&Path>) -> io::Result<Command> {
    let mut command = command(std::env::current_exe()?);
    command.arg(REAPER_ARGUMENT).arg(input.unwrap_or(Path::new("")));
    Ok(command)
}

/// Builds a command for `run` that starts `program` under a reaper, with no sandbox. Arguments that are added to it go
/// to `program`.
pub fn reaped_command(program: &Path, input: Option<&Path>) -> io::Result<Command> {
    let mut command = reaper_command(input)?;
    command.arg(program);
    Ok(command)
}

/// Builds a reaper command whose child gets the variables of `sandboxed` and no others. `wrapper` is put in front of
/// the child's command line.
pub(super) fn sandboxed_command(
    landlock: Option<&SandboxPolicy>,
    wrapper: &[&str],
    sandboxed: &SandboxedCommand,
) -> io::Result<Command> {
    let mut command = reaper_command(None)?;
    command.args(wrapper).args(sandboxed.words).current_dir(sandboxed.folder).env_clear();
    for (name, value) in sandboxed.variables {
        command.env(format!("{CHILD_PREFIX}{}", name.display()), value);
    }
    let policy = serde_json::to_string(&landlock)?;
    let mut rest = policy.as_str();
    for number in 0.. {
        let (part, after) = rest.split_at(rest.floor_char_boundary(POLICY_PART_BYTES));
        command.env(format!("{POLICY_PREFIX}{number}"), part);
        rest = after;
        if rest.is_empty() {
            break;
        }
    }
    Ok(command)
}

/// Runs a command from `reaped_command` until it exits, times out or is cancelled.
pub fn run(command: &mut Command, limit: Duration, cancel: &CancellationToken) -> io::Result<ProcessOutput> {
    supervise::supervise(command, true, limit, cancel, &|_| {})
}

/// Runs the reaper and returns its exit code. Returns `None` if this process was not started as a reaper.
pub fn main() -> Option<ExitCode> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [first_argument, input, program, rest @ ..] = &arguments[..] else { return None };
    (first_argument == REAPER_ARGUMENT).then(|| {
        ExitCode::from(run_child(input, program, rest).unwrap_or_else(|cause| {
            writeln!(io::stderr(), "{}: {cause}", program.display()).ok();
            127
        }))
    })
}

fn run_child(input: &OsString, program: &OsString, arguments: &[OsString]) -> io::Result<u8> {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let mut command = command(program);
    let policy_json: String =
        (0..).map_while(|number| std::env::var(format!("{POLICY_PREFIX}{number}")).ok()).collect();
    let policy: Option<SandboxPolicy> = if policy_json.is_empty() {
        // A key that the reaper has was given to it for the child.
        command.envs(KEY_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        None
    } else {
        let for_child =
            |(name, value): (OsString, _)| Some((name.to_str()?.strip_prefix(CHILD_PREFIX)?.to_owned(), value));
        command.env_clear().envs(std::env::vars_os().filter_map(for_child));
        serde_json::from_str(&policy_json)?
    };
    let input = if input.is_empty() { Stdio::null() } else { std::fs::File::open(input)?.into() };
    command.args(arguments).stdin(input).stdout(Stdio::inherit()).stderr(Stdio::inherit());
    // Landlock restricts only the thread that applies it. The reaper stays outside, where the test cannot signal it.
    let starter = std::thread::spawn(move || {
        policy.as_ref().map_or(Ok(()), landlock::restrict)?;
        command.spawn()
    });
    let mut child = starter.join().map_err(|_| io::Error::other("it could not be started in the sandbox"))??;
    let stdin_watcher = std::thread::spawn(|| io::copy(&mut io::stdin(), &mut io::sink()));
    let code = loop {
        match child.try_wait()? {
            Some(status) => break status.code(),
            None if stdin_watcher.is_finished() => break None,
            None => std::thread::sleep(Duration::from_millis(3)),
        }
    };
    kill_descendants(&mut child);
    Ok(code.map_or(137, |code| code as u8))
}

/// Kills the child and all its descendants. Orphans become children of a subreaper, so killing children until there are
/// none reaches every descendant.
fn kill_descendants(child: &mut Child) {
    supervise::kill(child);
    child.wait().ok();
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, wait};
        let own_child_pid = |entry: std::fs::DirEntry| {
            let stat = std::fs::read_to_string(entry.path().join("stat")).ok()?;
            let parent = stat.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?;
            Pid::from_raw(entry.file_name().to_str()?.parse().ok()?).filter(|_| Pid::from_raw(parent) == Some(getpid()))
        };
        while wait(WaitOptions::NOHANG).is_ok() {
            for orphan in std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(own_child_pid) {
                kill_process(orphan, Signal::KILL).ok();
            }
        }
    }
}
