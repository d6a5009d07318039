//! What a runner works with: one tree, checked out, and a way to run commands on it.

use std::ffi::OsString;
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
    /// With the network. It does not see the build cache, which tests have written to.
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
    /// Where commands start, from the top of the tree.
    pub folder: &'a str,
    pub variables: Variables,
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

impl RunnerContext<'_> {
    pub fn at(&self, path: &str) -> PathBuf {
        self.scratch.checkout().join(path)
    }

    /// A path of the tree, as a command's argument.
    pub fn argument(&self, path: &str) -> String {
        let inner = strip_folder(self.folder, path).unwrap_or(path);
        if inner.starts_with(['-', '@']) { format!("./{inner}") } else { inner.to_owned() }
    }

    /// The tree's file that a runner means by an absolute path.
    pub fn file_at(&self, reported: &str) -> Option<String> {
        let inner = Path::new(reported).strip_prefix(self.scratch.checkout()).ok()?.to_str()?;
        Some(paths::join_path("", inner)).filter(|path| self.tree.has(path))
    }

    /// If the tree cannot be read, the path alone decides.
    pub fn is_test(&self, path: &str) -> bool {
        (self.is_test_in)(self.tree, path).unwrap_or_else(|_| is_test(path))
    }

    pub fn variable(&self, name: &str) -> Option<&OsString> {
        self.variables.get(&OsString::from(name))
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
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

    /// A name for a runner's report, which no file has yet.
    pub fn report(&self) -> String {
        self.scratch.temp().join(format!("{:016x}", fastrand::u64(..))).display().to_string()
    }

    /// A test could have put a pipe or a link in the report's place.
    pub fn read(&self, report: impl AsRef<Path>) -> Option<String> {
        let found = report.as_ref().symlink_metadata().ok().filter(|found| found.is_file());
        found.filter(|found| found.len() <= MAX_OUTPUT_BYTES as u64)?;
        Some(text::decode(&std::fs::read(report).ok()?).into_owned())
    }

    /// Puts one of our reporters where a runner can load it.
    pub fn install_helper(&self, name: &str, source: &str) -> Result<String> {
        let path = self.scratch.kit().join(name);
        if self.read(&path).as_deref() != Some(source) {
            files::replace(&path, source)?;
        }
        Ok(path.display().to_string())
    }

    pub fn run(&self, purpose: CommandPurpose, line: &CommandLine) -> Result<ProcessOutput> {
        let Self { settings, sandbox, allow_list, cancel, .. } = self;
        let mut policy = self.scratch.policy(allow_list.policy.clone())?;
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
        let launch = SandboxedCommand {
            words: &line.0,
            folder: &self.at(self.folder),
            variables: &Vec::from_iter(variables),
            limit: if purpose == CommandPurpose::Test { settings.test_timeout } else { settings.build_timeout }
                .duration(),
        };
        let began = std::time::Instant::now();
        let finished = sandbox.run(&policy, &launch, cancel)?;
        tracing::debug!(command = secret::mask(&self.shown(line)), end = ?finished.end, took = ?began.elapsed(), "ran a command in the sandbox");
        if finished.end == Termination::Cancelled { Err(Error::interrupted()) } else { Ok(finished) }
    }

    /// Runs a build step, unless it has run on these very files. Compiling must not count as a test's time.
    pub fn build(&mut self, line: &CommandLine) -> Result<Option<ProcessOutput>> {
        let key = text::digest(&format!("{:?} {} {:?}", self.scratch.side, self.folder, line.0));
        if self.scratch.state.built.contains(&key) {
            return Ok(None);
        }
        let finished = self.run(CommandPurpose::Build, line)?;
        if !finished.succeeded() {
            return Ok(Some(finished));
        }
        self.scratch.state.built.insert(key);
        self.scratch.save().map(|()| None)
    }

    /// The command as a person would type it.
    pub fn shown(&self, line: &CommandLine) -> String {
        let quoted = |words: &[String]| shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
        let command = match &line.0[..] {
            [shell, flag, script] if shell == "sh" && flag == "-c" => script.clone(),
            words => quoted(words),
        };
        if self.folder.is_empty() { command } else { format!("cd {} && {command}", quoted(&[self.folder.to_owned()])) }
    }

    /// Set if we had to stop the command.
    pub fn stopped(&self, finished: &ProcessOutput) -> Option<TestResult> {
        let why = match finished.end {
            Termination::TimedOut => "It was stopped at the time limit. --test-timeout gives it more.".to_owned(),
            Termination::Flooded => format!("It was stopped after {} MiB of output.", MAX_OUTPUT_BYTES >> 20),
            Termination::Exited(_) | Termination::Cancelled => return None,
        };
        Some(TestResult::new(TestClass::Timeout, why))
    }

    /// For a runner that did not finish its report, whatever was printed.
    pub fn cut_short(&self, finished: &ProcessOutput) -> TestResult {
        self.stopped(finished).unwrap_or_else(|| {
            let said = self.tail(&finished.output());
            TestResult::new(
                TestClass::Exception,
                format!("The process ended before the runner had reported.\n{said}").trim_end(),
            )
        })
    }

    pub fn ended(&self, class: TestClass, said: &str) -> TestResult {
        TestResult::new(class, self.head(said))
    }

    pub fn head(&self, said: &str) -> String {
        text::clip(&self.plain(&said[..said.floor_char_boundary(16 * EXCERPT_BYTES)]), EXCERPT_BYTES).into_owned()
    }

    pub fn tail(&self, said: &str) -> String {
        let end_of = |text: &str, bytes| text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..].to_owned();
        let plain = self.plain(&end_of(said.trim_end(), 16 * EXCERPT_BYTES));
        if plain.len() > EXCERPT_BYTES { format!("…{}", end_of(&plain, EXCERPT_BYTES)) } else { plain }
    }

    /// With no colour, no secret, no object's address, and paths from the top of the tree.
    fn plain(&self, said: &str) -> String {
        static ADDRESS: LazyLock<Regex> = LazyLock::new(|| text::pattern(r" at 0x[0-9a-fA-F]{8,}>"));
        let said = &ADDRESS.replace_all(said, ">");
        let checkout = format!("{}/", self.scratch.checkout().display());
        let said = console::strip_ansi_codes(said).replace(&format!("file://{checkout}"), "").replace(&checkout, "");
        secret::mask(&self.allow_list.secrets.mask(said.trim_matches(['\n', '\r']).trim_end()))
    }
}
