//! The sandbox that uses Linux namespaces, through the `bwrap` program. The command's root folder holds only what the
//! policy allows.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::command::SandboxedCommand;
use super::policy::{Access, SandboxPolicy};
use crate::error::Result;
use crate::process::supervise::{ProcessOutput, Termination};
use crate::{process, text};

/// Checks that bubblewrap works, and returns the reason if it does not. Many systems deny user namespaces.
pub fn probe() -> Result<(), String> {
    let words = ["/bin/sh", "-c", ":"].map(String::from);
    let sandboxed = SandboxedCommand { words: &words, folder: Path::new("/"), variables: &[], limit: Duration::MAX };
    let result =
        command(&SandboxPolicy::system(), &sandboxed).and_then(|mut command| process::output(&mut command, &[]));
    match result {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(text::collapse_whitespace(&String::from_utf8_lossy(&output.stderr))),
        Err(cause) => Err(cause.to_string()),
    }
}

/// Builds the `bwrap` command. The variables are passed through a file: in the environment of `bwrap`, `LD_PRELOAD`
/// would act outside the sandbox, and on its command line other users could read a credential.
pub fn command(policy: &SandboxPolicy, sandboxed: &SandboxedCommand) -> io::Result<Command> {
    // Our own PATH is searched, because the test's may lead into the checkout.
    let program = process::on_path("bwrap", std::env::var_os("PATH").as_deref());
    let program = program.ok_or_else(|| io::Error::other("there is no bwrap on PATH"))?;
    let mut file = tempfile::tempfile()?;
    file.write_all(&options(policy, sandboxed).0)?;
    file.rewind()?;
    let mut command = process::command("/bin/sh");
    command.args(["-c", r#"exec "$0" --args 3 -- "$@" 3<&0 </dev/null"#]).arg(program).args(sandboxed.words);
    command.env_clear().current_dir("/").stdin(file);
    Ok(command)
}

/// The arguments for `bwrap --args`, each terminated by a NUL.
#[derive(Default)]
struct BubblewrapOptions(Vec<u8>);

impl BubblewrapOptions {
    fn add(&mut self, option: &str, values: &[&dyn AsRef<OsStr>]) {
        for word in [OsStr::new(option)].into_iter().chain(values.iter().map(|value| value.as_ref())) {
            // A NUL inside a value would start an option of its own.
            self.0.extend(word.as_encoded_bytes().iter().filter(|byte| **byte != 0));
            self.0.push(0);
        }
    }
}

fn options(policy: &SandboxPolicy, sandboxed: &SandboxedCommand) -> BubblewrapOptions {
    let mut policy = policy.clone();
    policy.set(Path::new("/tmp"), Access::Scratch);
    // A read-only mount does not stop a connection to a socket on it.
    for socket in sockets() {
        if policy.access(&socket) == Access::Read && !policy.rules.contains_key(&socket) {
            policy.set(&socket, Access::Hidden);
        }
    }

    let mut options = BubblewrapOptions::default();
    for flag in ["--die-with-parent", "--new-session", "--unshare-all"] {
        options.add(flag, &[]);
    }
    if policy.network {
        options.add("--share-net", &[]);
    }
    options.add("--cap-drop", &[&"ALL"]);
    options.add("--dev", &[&"/dev"]);
    options.add("--proc", &[&"/proc"]);
    let mut emptied = vec![Path::new("/")];
    for (path, access) in policy.rules.iter().filter(|(path, access)| **access != policy.inherited_access(path)) {
        let source = policy.sources.get(path).unwrap_or(path);
        match access {
            Access::Hidden if !path.is_dir() => options.add("--ro-bind", &[&"/dev/null", path]),
            Access::Hidden => {
                options.add("--tmpfs", &[path]);
                emptied.push(path);
            }
            Access::Scratch => options.add("--tmpfs", &[path]),
            Access::Read => options.add("--ro-bind-try", &[source, path]),
            Access::Write => options.add("--bind", &[source, path]),
        }
    }
    for (link, target) in &policy.links {
        if matches!(policy.access(link), Access::Hidden | Access::Scratch) {
            options.add("--symlink", &[target, link]);
        }
    }
    emptied.iter().for_each(|folder| options.add("--remount-ro", &[folder]));
    sandboxed.variables.iter().for_each(|(name, value)| options.add("--setenv", &[name, value]));
    options.add("--chdir", &[&sandboxed.folder]);
    options
}

/// The sockets that are bound on this machine.
fn sockets() -> BTreeSet<PathBuf> {
    let table = String::from_utf8_lossy(&std::fs::read("/proc/net/unix").unwrap_or_default()).into_owned();
    let bound: BTreeSet<_> = table.lines().filter_map(|line| Some(Path::new(&line[line.find(" /")? + 1..]))).collect();
    bound.into_iter().filter_map(|path| path.canonicalize().ok()).filter(|path| is_socket(path)).collect()
}

fn is_socket(path: &Path) -> bool {
    #[cfg(unix)]
    return path.metadata().is_ok_and(|metadata| std::os::unix::fs::FileTypeExt::is_socket(&metadata.file_type()));
    #[cfg(not(unix))]
    false
}

/// Returns whether bubblewrap itself failed to start. A command that was not found does not count, since that is the
/// project's problem.
pub fn did_not_start(output: &ProcessOutput) -> bool {
    output.end == Termination::Exited(Some(1))
        && output.stdout.is_empty()
        && output.stderr.starts_with("bwrap: ")
        && !output.stderr.starts_with("bwrap: execvp")
}
