//! The sandbox that uses Linux namespaces, through the `bwrap` program. The command's root folder holds only what the
//! policy allows.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::DirEntry;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::command::SandboxedCommand;
use super::etc_copy::EtcCopy;
use super::policy::{Access, SandboxPolicy};
use crate::error::Result;
use crate::process::supervise::{ProcessOutput, Termination};
use crate::{process, text};

/// Checks that bubblewrap works, and returns the reason if it does not. Many systems deny user namespaces.
pub fn probe() -> Result<(), String> {
    let words = ["/bin/sh", "-c", ":"].map(String::from);
    let sandboxed = SandboxedCommand { words: &words, folder: Path::new("/"), variables: &[], limit: Duration::MAX };
    let result =
        command(&SandboxPolicy::system(), None, &sandboxed).and_then(|mut command| process::output(&mut command, &[]));
    match result {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(text::collapse_whitespace(&String::from_utf8_lossy(&output.stderr))),
        Err(cause) => Err(cause.to_string()),
    }
}

/// Builds the `bwrap` command. The variables are passed through a file: in the environment of `bwrap`, `LD_PRELOAD`
/// would act outside the sandbox, and on its command line other users could read a credential.
pub fn command(
    policy: &SandboxPolicy,
    etc_copy: Option<&EtcCopy>,
    sandboxed: &SandboxedCommand,
) -> io::Result<Command> {
    // Our own PATH is searched, because the test's may lead into the checkout.
    let program = process::on_path("bwrap", std::env::var_os("PATH").as_deref());
    let program = program.ok_or_else(|| io::Error::other("there is no bwrap on PATH"))?;
    let mut file = tempfile::tempfile()?;
    file.write_all(&options(policy, etc_copy, sandboxed).0)?;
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

fn options(policy: &SandboxPolicy, etc_copy: Option<&EtcCopy>, sandboxed: &SandboxedCommand) -> BubblewrapOptions {
    let mut policy = policy.clone();
    policy.set(Path::new("/tmp"), Access::Scratch);
    // A read-only mount does not stop a connection to a socket on it.
    for socket in sockets() {
        if policy.access(&socket) == Access::Read && !policy.rules.contains_key(&socket) {
            policy.set(&socket, Access::Hidden);
        }
    }
    if let Some(copy) = etc_copy {
        copy.substitute_in(&mut policy);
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
    for (path, access) in policy.effective_rules() {
        let source = policy.sources.get(path).map_or(path, PathBuf::as_path);
        match access {
            Access::Hidden if !path.is_dir() => options.add("--ro-bind", &[&"/dev/null", &path]),
            Access::Hidden => {
                options.add("--tmpfs", &[&path]);
                emptied.push(path);
            }
            Access::Scratch => options.add("--tmpfs", &[&path]),
            Access::Read if needs_no_mount(&policy, path, source) => options.add("--dir", &[&path]),
            Access::Read => options.add("--ro-bind-try", &[&source, &path]),
            Access::Write => options.add("--bind", &[&source, &path]),
        }
    }
    policy.effective_links().for_each(|(link, target)| options.add("--symlink", &[target, link]));
    emptied.iter().for_each(|folder| options.add("--remount-ro", &[folder]));
    sandboxed.variables.iter().for_each(|(name, value)| options.add("--setenv", &[name, value]));
    options.add("--chdir", &[&sandboxed.folder]);
    options
}

/// Whether a new, read-only folder at `path` would show all that the folder `source` does, because that holds nothing
/// but what is mounted anyway. Mounts are most of the time that bubblewrap takes.
fn needs_no_mount(policy: &SandboxPolicy, path: &Path, source: &Path) -> bool {
    let is_mounted = |entry: io::Result<DirEntry>| {
        entry.is_ok_and(|entry| policy.rules.get(&path.join(entry.file_name())) == Some(&Access::Write))
    };
    policy.inherited_access(path) == Access::Hidden
        && source.read_dir().is_ok_and(|mut entries| entries.all(is_mounted))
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files;

    #[test]
    fn a_readable_folder_is_mounted_unless_a_new_one_would_look_and_act_the_same() {
        let top = tempfile::tempdir().unwrap();
        let at = |path: &str| top.path().canonicalize().unwrap().join(path);
        let cases = [
            ("empty", Access::Read, true),
            ("tree", Access::Read, true),
            ("tree/project", Access::Write, false),
            ("tree/project/empty", Access::Read, false),
            ("more", Access::Read, false),
            ("more/project", Access::Write, false),
        ];
        let mut policy = SandboxPolicy::default();
        for (path, access, _) in cases {
            files::clear(&at(path)).unwrap();
            policy.set(&at(path), access);
        }
        files::replace(&at("more/file"), "").unwrap();
        for (path, _, expected) in cases.into_iter().filter(|(_, access, _)| *access == Access::Read) {
            assert_eq!(needs_no_mount(&policy, &at(path), &at(path)), expected, "{path}");
        }
    }
}
