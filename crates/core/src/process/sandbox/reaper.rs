//! A copy of this program that stands between us and a child that must not outlive us: a test where there is no
//! process namespace, a coding CLI or a model's server.
//!
//! It ends the child's whole process tree when the child ends or its own input closes. That input is a
//! pipe from us, so it closes after `kill -9` too. It is also where Landlock is applied.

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

/// The first argument that makes this program a reaper. The file that is the child's input or nothing, and the
/// command, follow.
const WORD: &str = "__reaper";
/// In front of the name of each variable that is for the child alone. `LD_PRELOAD` must not act on the reaper.
const CHILD_PREFIX: &str = "BUGJURY_CHILD_";
/// In front of the number of each part of the Landlock policy. One variable holds at most 128 KiB.
const POLICY_PREFIX: &str = "BUGJURY_POLICY_";
const POLICY_PART_BYTES: usize = 64 << 10;

fn reaper_command(input: Option<&Path>) -> io::Result<Command> {
    let mut command = command(std::env::current_exe()?);
    command.arg(WORD).arg(input.unwrap_or(Path::new("")));
    Ok(command)
}

/// A command for `run`, with no sandbox. Arguments that are added go to the program.
pub fn reaped_command(program: &Path, input: Option<&Path>) -> io::Result<Command> {
    let mut command = reaper_command(input)?;
    command.arg(program);
    Ok(command)
}

/// A command whose child gets the launch's variables and no others. `wrapper` stands before the launch's words.
pub(super) fn sandboxed_command(
    landlock: Option<&SandboxPolicy>,
    wrapper: &[&str],
    launch: &SandboxedCommand,
) -> io::Result<Command> {
    let mut command = reaper_command(None)?;
    command.args(wrapper).args(launch.words).current_dir(launch.folder).env_clear();
    for (name, value) in launch.variables {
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

pub fn run(command: &mut Command, limit: Duration, cancel: &CancellationToken) -> io::Result<ProcessOutput> {
    supervise::supervise(command, true, limit, cancel)
}

/// `None` unless this process was started as a reaper.
pub fn main() -> Option<ExitCode> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [word, input, program, rest @ ..] = &arguments[..] else { return None };
    (word == WORD).then(|| {
        ExitCode::from(keep(input, program, rest).unwrap_or_else(|cause| {
            writeln!(io::stderr(), "{}: {cause}", program.display()).ok();
            127
        }))
    })
}

fn keep(input: &OsString, program: &OsString, arguments: &[OsString]) -> io::Result<u8> {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let mut command = command(program);
    let written: String = (0..).map_while(|number| std::env::var(format!("{POLICY_PREFIX}{number}")).ok()).collect();
    let policy: Option<SandboxPolicy> = if written.is_empty() {
        // A key that the reaper has was given to it for the child.
        command.envs(KEY_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        None
    } else {
        let for_child =
            |(name, value): (OsString, _)| Some((name.to_str()?.strip_prefix(CHILD_PREFIX)?.to_owned(), value));
        command.env_clear().envs(std::env::vars_os().filter_map(for_child));
        serde_json::from_str(&written)?
    };
    let input = if input.is_empty() { Stdio::null() } else { std::fs::File::open(input)?.into() };
    command.args(arguments).stdin(input).stdout(Stdio::inherit()).stderr(Stdio::inherit());
    // Landlock binds the thread that asks for it. The reaper stays outside, where the test cannot signal it.
    let starter = std::thread::spawn(move || {
        policy.as_ref().map_or(Ok(()), landlock::restrict)?;
        command.spawn()
    });
    let mut child = starter.join().map_err(|_| io::Error::other("it could not be confined"))??;
    let lifeline = std::thread::spawn(|| io::copy(&mut io::stdin(), &mut io::sink()));
    let code = loop {
        match child.try_wait()? {
            Some(status) => break status.code(),
            None if lifeline.is_finished() => break None,
            None => std::thread::sleep(Duration::from_millis(3)),
        }
    };
    end_descendants(&mut child);
    Ok(code.map_or(137, |code| code as u8))
}

/// Orphans come to a subreaper, so killing children until there are none reaches every descendant.
fn end_descendants(child: &mut Child) {
    supervise::kill(child);
    child.wait().ok();
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, wait};
        let child_in = |entry: std::fs::DirEntry| {
            let stat = std::fs::read_to_string(entry.path().join("stat")).ok()?;
            let parent = stat.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?;
            Pid::from_raw(entry.file_name().to_str()?.parse().ok()?).filter(|_| Pid::from_raw(parent) == Some(getpid()))
        };
        while wait(WaitOptions::NOHANG).is_ok() {
            for orphan in std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child_in) {
                kill_process(orphan, Signal::KILL).ok();
            }
        }
    }
}
