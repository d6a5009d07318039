//! Starts child processes. All other code must start them through this module.

pub mod sandbox;
mod supervise;

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::secret;

pub use supervise::{MAX_OUTPUT_BYTES, ProcessOutput, Termination};

/// The kinds of file that can be started as a program on Windows.
const WINDOWS_EXTENSIONS: [&str; 4] = [".com", ".exe", ".bat", ".cmd"];

/// Creates a command that inherits no credential and has all three streams piped.
#[expect(clippy::disallowed_methods, reason = "this is the only place that may create a command")]
pub fn command(program: impl AsRef<OsStr>) -> Command {
    // Windows itself would look only for `.exe`, and `npm` and `gcloud` are `.cmd` files there.
    let bare_name = program.as_ref().to_str().filter(|name| cfg!(windows) && !name.contains(['/', '\\']));
    let found = bare_name.and_then(|name| on_path(name, std::env::var_os("PATH").as_deref()));
    let mut command = Command::new(found.as_ref().map_or(program.as_ref(), |path| path.as_os_str()));
    for variable in secret::key_variables() {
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
    find_program(program, path?, if cfg!(windows) { &WINDOWS_EXTENSIONS } else { &[""] })
}

/// Finds the first file on `path` that is named `program`, with one of the `extensions` unless it has one already.
fn find_program(program: &str, path: &OsStr, extensions: &[&str]) -> Option<PathBuf> {
    let has_extension = extensions.iter().any(|extension| program.to_lowercase().ends_with(extension));
    let extensions = if has_extension { &[""] } else { extensions };
    let in_folder = |folder: PathBuf| extensions.iter().map(move |end| folder.join(format!("{program}{end}")));
    std::env::split_paths(path).filter(|folder| folder.is_absolute()).flat_map(in_folder).find(|found| found.is_file())
}

/// Locks a mutex, ignoring poisoning. The data behind our mutexes is valid at every step, so another thread's panic
/// cannot corrupt it.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_the_rules_of_windows_a_program_is_found_by_its_extension() {
        let folder = tempfile::tempdir().unwrap();
        // npm installs a shell script with no extension beside each `.cmd`, and Windows cannot start that.
        for name in ["git.exe", "codex", "codex.cmd", "python3.11.exe"] {
            std::fs::write(folder.path().join(name), "").unwrap();
        }
        let found = |program| find_program(program, folder.path().as_os_str(), &WINDOWS_EXTENSIONS);
        for (program, file) in
            [("git", "git.exe"), ("git.exe", "git.exe"), ("codex", "codex.cmd"), ("python3.11", "python3.11.exe")]
        {
            assert_eq!(found(program), Some(folder.path().join(file)));
        }
        assert_eq!(found("claude"), None);
    }
}
