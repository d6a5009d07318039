//! Starts child processes. All other code must start them through this module.

pub mod sandbox;
mod supervise;

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::secret::KEY_VARIABLES;

pub use supervise::{MAX_OUTPUT_BYTES, ProcessOutput, Termination};

/// Creates a command that inherits no credential and has all three streams piped.
#[expect(clippy::disallowed_methods, reason = "this is the only place that may create a command")]
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for variable in KEY_VARIABLES {
        command.env_remove(variable);
    }
    // Ctrl-C must reach us alone. A child that died of it would look like a failed call.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Starts the command and feeds it `input` while `read` takes its output, so that neither pipe fills.
pub fn run_with_input<T>(
    command: &mut Command,
    input: &[u8],
    read: impl FnOnce(Child) -> io::Result<T>,
) -> io::Result<T> {
    let arguments: Vec<_> = command.get_args().collect();
    tracing::trace!(program = ?command.get_program(), ?arguments, "starting a program");
    let mut child = command.spawn()?;
    let stdin = child.stdin.take();
    std::thread::scope(|scope| {
        if let Some(mut stdin) = stdin.filter(|_| !input.is_empty()) {
            // A child may stop reading early; its exit status tells whether that was a failure.
            scope.spawn(move || stdin.write_all(input).ok());
        }
        read(child)
    })
}

pub fn output(command: &mut Command, input: &[u8]) -> io::Result<Output> {
    run_with_input(command, input, Child::wait_with_output)
}

/// Copies a folder to a path that does not exist yet, with its files' dates and modes, and with links as links.
pub fn copy_folder(source: &Path, target: &Path) -> io::Result<()> {
    let copied = output(command("cp").arg("-a").args([source, target]), &[])?;
    let failure = || io::Error::other(String::from_utf8_lossy(&copied.stderr).trim().to_owned());
    copied.status.success().then_some(()).ok_or_else(failure)
}

/// Finds a program on the given value of `PATH`. Relative entries depend on the current folder, so they are skipped.
pub fn on_path(program: &str, path: Option<&OsStr>) -> Option<PathBuf> {
    let folders = std::env::split_paths(path?).filter(|folder| folder.is_absolute());
    folders.map(|folder| folder.join(program)).find(|found| found.is_file())
}

/// Locks a mutex, ignoring poisoning. The data behind our mutexes is valid at every step, so another thread's panic
/// cannot corrupt it.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
