//! One invocation of git, with everything switched off that would run the repository's own programs.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::error::{Code, Error, Result};
use crate::{process, secret, text};

/// Environment variables that are removed. They point git at another repository, as they do inside a hook, or they
/// alter its output.
const REMOVED_VARIABLES: [&str; 10] = [
    "GIT_DIR",
    "GIT_COMMON_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_PREFIX",
    "GIT_NAMESPACE",
    "GIT_EXTERNAL_DIFF",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
];

pub struct GitCommand {
    pub command: Command,
    subcommand: String,
    input: Vec<u8>,
}

impl GitCommand {
    pub fn new<'a>(folder: &Path, args: impl IntoIterator<Item = &'a str>) -> Self {
        let args: Vec<_> = args.into_iter().collect();
        let mut command = process::command("git");
        for variable in REMOVED_VARIABLES {
            command.env_remove(variable);
        }
        command.envs([
            ("LC_ALL", "C"),
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_LITERAL_PATHSPECS", "1"),
        ]);
        command.arg("-C").arg(folder);
        for setting in
            ["core.hooksPath=/dev/null", "core.fsmonitor=false", "core.splitIndex=false", "core.safecrlf=false"]
        {
            command.args(["-c", setting]);
        }
        command.args(&args);
        Self { command, subcommand: args.first().copied().unwrap_or_default().to_owned(), input: Vec::new() }
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Sets bugjury as the identity for `role`, which is `AUTHOR` or `COMMITTER`.
    pub fn with_bugjury_as(self, role: &str) -> Self {
        self.env(&format!("GIT_{role}_NAME"), "bugjury").env(&format!("GIT_{role}_EMAIL"), "bugjury@localhost")
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    /// Runs git where a failure is an expected answer. The inner result is its output or its error message; the outer
    /// error means that git could not be run.
    pub fn attempt(&mut self) -> Result<Result<Vec<u8>, String>> {
        let output = process::output(&mut self.command, &self.input).map_err(|cause| {
            Error::new(Code::Git, format!("Could not run git: {cause}. Install git 2.31 or later and put it on PATH."))
        })?;
        if output.status.success() {
            return Ok(Ok(output.stdout));
        }
        let message = secret::mask(&text::collapse_whitespace(&String::from_utf8_lossy(&output.stderr)));
        Ok(Err(text::clip(message.trim_start_matches("fatal: "), 600).into_owned()))
    }

    pub fn run(mut self) -> Result<Vec<u8>> {
        self.attempt()?.map_err(|message| Error::new(Code::Git, format!("`git {}` failed: {message}", self.subcommand)))
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run()?).trim_end().to_owned())
    }

    /// Returns the output as text, or `None` if git exits with an error.
    pub fn optional(mut self) -> Result<Option<String>> {
        Ok(self.attempt()?.ok().map(|bytes| String::from_utf8_lossy(&bytes).trim_end().to_owned()))
    }
}

/// Splits `-z` output into its non-empty fields.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

/// Converts a path to text. A byte that is not UTF-8 becomes `\xNN`, which keeps two such paths distinct.
pub fn path_name(bytes: &[u8]) -> String {
    if let Ok(name) = std::str::from_utf8(bytes) {
        return name.to_owned();
    }
    bytes.utf8_chunks().map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
}

#[cfg(unix)]
pub fn path_from(bytes: &[u8]) -> PathBuf {
    <OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into()
}

#[cfg(not(unix))]
pub fn path_from(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).into_owned().into()
}
