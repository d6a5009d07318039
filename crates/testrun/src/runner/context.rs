//! `RunnerContext`, which gives a runner one checked-out tree, and runs its commands in the sandbox.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use bugjury_core::config::BugSettings;
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::Tree;
use bugjury_core::paths::{self, strip_folder};
use bugjury_core::process::sandbox::{Access, Sandbox, SandboxKind, SandboxedCommand};
use bugjury_core::process::{self, MAX_OUTPUT_BYTES, ProcessOutput, Termination};
use bugjury_core::{files, secret, text};
use regex::Regex;
use tokio_util::sync::CancellationToken;

use super::progress::TestProgress;
use crate::access::AllowList;
use crate::access::environment::{self, Variables};
use crate::checkout::{ScratchCheckout, SharedDeps};
use crate::result::{TestClass, TestResult};
use crate::source::is_test;

const EXCERPT_BYTES: usize = 1600;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CommandPurpose {
    Test,
    Build,
    /// One command builds and then runs tests. It must stop the tests at their time limit by itself.
    BuildAndTest,
    /// A fetch has the network. It cannot see the build cache, which tests have written to.
    Fetch,
}

pub struct RunnerContext<'a> {
    pub settings: &'a BugSettings,
    pub sandbox: &'a Sandbox,
    pub allow_list: &'a AllowList,
    pub shared_deps: &'a SharedDeps,
    pub cancel: &'a CancellationToken,
    /// Tells a test from source in any ecosystem, which a single runner cannot do.
    pub is_test_in: fn(&Tree, &str) -> Result<bool>,
    pub scratch: &'a mut ScratchCheckout,
    pub tree: &'a Tree,
    /// The folder in which commands start, relative to the root of the tree.
    pub folder: &'a str,
    pub variables: Variables,
    /// Whether a fetch may run the install and build scripts of packages.
    pub may_run_install_scripts: bool,
    pub progress: TestProgress<'a>,
}

/// A command line, as words.
#[derive(Clone, Default)]
pub struct CommandLine(pub Vec<String>);

impl CommandLine {
    pub fn of<T: ToString>(words: impl IntoIterator<Item = T>) -> Self {
        Self::default().and(words)
    }

    pub fn and<T: ToString>(mut self, words: impl IntoIterator<Item = T>) -> Self {
        self.0.extend(words.into_iter().map(|word| word.to_string()));
        self
    }
}

fn quoted(words: &[String]) -> String {
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

impl RunnerContext<'_> {
    /// Returns the absolute path in the checkout of a path in the tree.
    pub fn absolute_path(&self, path: &str) -> PathBuf {
        self.scratch.checkout().join(path)
    }

    /// Turns a path in the tree into a command's argument, relative to the folder in which commands start.
    pub fn argument(&self, path: &str) -> String {
        let inner = strip_folder(self.folder, path).unwrap_or(path);
        if inner.starts_with(['-', '@']) { format!("./{inner}") } else { inner.to_owned() }
    }

    /// Maps an absolute path that a runner reported to a path in the tree. Returns `None` if the tree has no such file.
    pub fn tree_path_of(&self, reported: &str) -> Option<String> {
        let inner = Path::new(reported).strip_prefix(self.scratch.checkout()).ok()?.to_str()?;
        Some(paths::join_path("", inner)).filter(|path| self.tree.has(path))
    }

    /// Whether a file is a test. If the tree cannot be read, the path alone decides.
    pub fn is_test(&self, path: &str) -> bool {
        (self.is_test_in)(self.tree, path).unwrap_or_else(|_| is_test(path))
    }

    pub fn variable(&self, name: &str) -> Option<&OsString> {
        self.variables.get(&OsString::from(name))
    }

    pub fn set_variable(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.insert(name.into(), value.into());
    }

    pub fn on_path(&self, program: &str) -> Option<PathBuf> {
        process::on_path(program, self.variable("PATH").map(OsString::as_os_str))
    }

    pub fn require(&self, program: &str) -> Result<()> {
        let missing =
            || Error::new(Code::BugSetup, format!("The tests need `{program}`, which is not on PATH. Install it."));
        self.on_path(program).map(drop).ok_or_else(missing)
    }

    /// Returns a new path in the temporary folder, for a runner to write its report to.
    pub fn new_report_path(&self) -> String {
        self.scratch.temp().join(format!("{:016x}", fastrand::u64(..))).display().to_string()
    }

    /// Reads a file that a command wrote. Returns `None` unless it is a regular file within the size limit, since a
    /// test could have put a pipe or a link in its place.
    pub fn read_file(&self, report: impl AsRef<Path>) -> Option<String> {
        let found = report.as_ref().symlink_metadata().ok().filter(|found| found.is_file());
        found.filter(|found| found.len() <= MAX_OUTPUT_BYTES as u64)?;
        Some(text::decode(&std::fs::read(report).ok()?).into_owned())
    }

    /// Writes one of bugjury's helper scripts where a runner can load it, and returns its path.
    pub fn install_helper(&self, name: &str, source: &str) -> Result<String> {
        let path = self.scratch.helpers_folder().join(name);
        if self.read_file(&path).as_deref() != Some(source) {
            files::replace(&path, source)?;
        }
        Ok(path.display().to_string())
    }

    /// Puts a program called `name` first on `PATH`. It runs `line` with the arguments that it is given.
    pub fn install_program(&mut self, name: &str, line: &CommandLine) -> Result<()> {
        let script = format!("#!/bin/sh\nexec {} \"$@\"\n", quoted(&line.0));
        let folder = self.scratch.helpers_folder().join(format!("bin-{:.12}", text::digest(&script)));
        if !folder.join(name).exists() {
            files::replace(&folder.join(name), script)?;
        }
        files::make_executable(&folder.join(name))?;
        environment::prepend(&mut self.variables, "PATH", [folder]);
        Ok(())
    }

    /// Writes a file at a path from `new_report_path`.
    pub fn write_temporary(&self, path: &str, text: &str) -> Result<()> {
        let created = std::fs::File::create_new(path);
        created.and_then(|mut file| file.write_all(text.as_bytes())).map_err(Error::io("write", path.as_ref()))
    }

    pub fn run(&self, purpose: CommandPurpose, line: &CommandLine) -> Result<ProcessOutput> {
        self.run_reporting(purpose, line, None)
    }

    /// Runs a command that writes to the file `report` as its tests end, so that they can be counted meanwhile.
    pub fn run_reporting(
        &self,
        purpose: CommandPurpose,
        line: &CommandLine,
        report: Option<&str>,
    ) -> Result<ProcessOutput> {
        let Self { settings, sandbox, allow_list, cancel, .. } = self;
        let mut policy = self.scratch.policy(allow_list.policy.clone(), self.shared_deps)?;
        if purpose == CommandPurpose::Fetch {
            policy.network = true;
            policy.set(&self.scratch.downloads(), Access::Write);
            allow_list
                .registries
                .readable_paths(self.scratch.has_trusted_downloads)
                .for_each(|path| policy.set(&path, Access::Read));
        } else {
            policy.set(&self.scratch.build(), Access::Write);
        }
        let mut variables = self.variables.clone();
        if sandbox.kind == SandboxKind::Landlock {
            environment::preload_in_node(
                &mut variables,
                &self.install_helper("memory.cjs", include_str!("memory.cjs"))?,
            );
        }
        let timeout = if purpose == CommandPurpose::Test { settings.test_timeout } else { settings.build_timeout };
        let launch = SandboxedCommand {
            words: &line.0,
            folder: &self.scratch.checkout_in_sandbox().join(self.folder),
            variables: &Vec::from_iter(variables),
            limit: timeout.duration(),
        };
        let started = std::time::Instant::now();
        let reported = || report.and_then(|path| self.read_file(path)).unwrap_or_default();
        let watch = |[stdout, stderr]: [&[u8]; 2]| match purpose {
            CommandPurpose::Fetch => self.progress.show("Fetching the dependencies for", &[]),
            CommandPurpose::Build => self.progress.show("Building", &[]),
            _ => self.progress.show("Running", &[stdout, stderr, reported().as_bytes()]),
        };
        let finished = sandbox.run(&policy, &allow_list.etc_copy, &launch, cancel, &watch)?;
        if matches!(purpose, CommandPurpose::Test | CommandPurpose::BuildAndTest) {
            self.progress.end_command(&[&finished.stdout, &finished.stderr, &reported()].map(|text| text.as_bytes()));
        }
        tracing::debug!(command = secret::mask(&self.display_command(line)), end = ?finished.end, took = ?started.elapsed(), "ran a command in the sandbox");
        if finished.end == Termination::Cancelled { Err(Error::interrupted()) } else { Ok(finished) }
    }

    /// Runs a build step, unless it has already succeeded on the same files, and returns its output only if it fails.
    /// Building is a separate step so that it does not count toward a test's time limit.
    pub fn build(&mut self, line: &CommandLine) -> Result<Option<ProcessOutput>> {
        if self.scratch.state.built.contains(&self.build_key(line)) {
            return Ok(None);
        }
        let finished = self.run(CommandPurpose::Build, line)?;
        if finished.succeeded() { self.record_build(line).map(|()| None) } else { Ok(Some(finished)) }
    }

    /// Records that a build step has nothing left to do for the files as they are.
    pub fn record_build(&mut self, line: &CommandLine) -> Result<()> {
        let key = self.build_key(line);
        if self.scratch.state.built.insert(key) { self.scratch.save() } else { Ok(()) }
    }

    fn build_key(&self, line: &CommandLine) -> String {
        text::digest(&format!("{:?} {} {:?}", self.scratch.visibility, self.folder, line.0))
    }

    /// Formats a command as a person would type it.
    pub fn display_command(&self, line: &CommandLine) -> String {
        let command = match &line.0[..] {
            [shell, flag, script] if shell == "sh" && flag == "-c" => script.clone(),
            words => quoted(words),
        };
        if self.folder.is_empty() { command } else { format!("cd {} && {command}", quoted(&[self.folder.to_owned()])) }
    }

    /// Returns a `Timeout` result if bugjury had to stop the command, for taking too long or printing too much.
    pub fn result_if_stopped(&self, finished: &ProcessOutput) -> Option<TestResult> {
        match finished.end {
            Termination::TimedOut => Some(TestResult::timed_out()),
            Termination::Flooded => {
                let why = format!("It was stopped after {} MiB of output.", MAX_OUTPUT_BYTES >> 20);
                Some(TestResult::new(TestClass::Timeout, why))
            }
            Termination::Exited(_) | Termination::Cancelled => None,
        }
    }

    /// Returns the result for a runner that did not finish its report. Nothing that it printed can make this a pass.
    pub fn cut_short_result(&self, finished: &ProcessOutput) -> TestResult {
        self.result_if_stopped(finished).unwrap_or_else(|| {
            let printed = self.tail_excerpt(&finished.output());
            TestResult::new(
                TestClass::Exception,
                format!("The process ended before the runner had reported.\n{printed}").trim_end(),
            )
        })
    }

    /// Returns a result whose excerpt is the start of `printed`.
    pub fn test_result(&self, class: TestClass, printed: &str) -> TestResult {
        TestResult::new(class, self.head_excerpt(printed))
    }

    pub fn head_excerpt(&self, printed: &str) -> String {
        text::clip(&self.sanitize(&printed[..printed.floor_char_boundary(16 * EXCERPT_BYTES)]), EXCERPT_BYTES)
            .into_owned()
    }

    pub fn tail_excerpt(&self, printed: &str) -> String {
        let end_of = |text: &str, bytes| text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..].to_owned();
        let plain = self.sanitize(&end_of(printed.trim_end(), 16 * EXCERPT_BYTES));
        if plain.len() > EXCERPT_BYTES { format!("…{}", end_of(&plain, EXCERPT_BYTES)) } else { plain }
    }

    /// Removes colours, secrets and objects' addresses, and makes paths relative to the root of the tree.
    pub fn sanitize(&self, printed: &str) -> String {
        static ADDRESS: LazyLock<Regex> = LazyLock::new(|| text::pattern(r" at 0x[0-9a-fA-F]{8,}>"));
        let printed = &ADDRESS.replace_all(printed, ">");
        let checkout = format!("{}/", self.scratch.checkout_in_sandbox().display());
        let printed =
            console::strip_ansi_codes(printed).replace(&format!("file://{checkout}"), "").replace(&checkout, "");
        secret::mask(&self.allow_list.secrets.mask(printed.trim_matches(['\n', '\r']).trim_end()))
    }
}
