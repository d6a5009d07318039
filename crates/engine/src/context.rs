//! The context that a command runs in: its project, its model back ends, and its channels to the caller.

use std::path::{Path, PathBuf};

use bugjury_core::config::BugSettings;
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::{Event, EventSink};
use bugjury_core::git::{Repo, Tree};
use bugjury_core::process::sandbox::Sandbox;
use bugjury_testrun::{FetchPolicy, TestActivity, TestExecutor};
use tokio_util::sync::CancellationToken;

use crate::journal::{Journal, Vault};
use crate::model::{Backends, Consent};

/// What a command does in a folder that is not in a git repository.
#[derive(Clone, Copy)]
pub enum OutsideGit {
    Refuse,
    /// Use the private repository that an earlier recon created for the folder.
    UseExisting,
    /// Create a private repository for the folder if it has none.
    Create,
}

/// How a command asks its caller for consent, sends it events, and is interrupted by it.
#[derive(Clone)]
pub struct Caller<'a> {
    pub consent: Consent<'a>,
    pub sink: EventSink<'a>,
    pub interrupt: CancellationToken,
}

/// The folder and repository that a command works on, and its channels to the caller.
pub struct CommandContext<'a> {
    pub folder: PathBuf,
    pub repo: Repo,
    pub sink: EventSink<'a>,
    pub interrupt: CancellationToken,
    pub backends: Backends<'a>,
    /// The progress of the tests that the command runs.
    pub test_activity: TestActivity,
}

impl<'a> CommandContext<'a> {
    pub fn open(folder: &Path, outside: OutsideGit, Caller { consent, sink, interrupt }: Caller<'a>) -> Result<Self> {
        let folder = folder.canonicalize().map_err(Error::io("enter", folder))?;
        // A repository that git refuses, for its owner or for damage, must not pass for a plain folder.
        let is_plain = || !folder.ancestors().any(|above| above.join(".git").exists() || above.ends_with(".git"));
        let repo = match (Repo::discover(&folder), outside) {
            (Err(error), OutsideGit::UseExisting) if is_plain() => Repo::open_private(&folder).ok_or(error)?,
            (Err(error), OutsideGit::Create) if error.code == Code::NotARepository && is_plain() => {
                Repo::create_private(&folder)?
            }
            (found, _) => found?,
        };
        let backends = Backends::new(folder.clone(), consent, sink);
        Ok(Self { repo, backends, folder, sink, interrupt, test_activity: TestActivity::default() })
    }

    pub fn journal(&self) -> Result<Journal> {
        Journal::open(&self.repo.common_dir)
    }

    /// Opens the journal, and resolves `name` (an id, a prefix of one, or `last`) to a run's id.
    pub fn find_run(&self, name: &str) -> Result<(Journal, String)> {
        let journal = self.journal()?;
        let run = journal.find(name, &self.repo.root)?;
        Ok((journal, run))
    }

    pub fn vault(&self) -> Vault {
        Vault::of(&self.repo.common_dir)
    }

    pub fn emit(&self, event: &Event) {
        (self.sink)(event);
    }

    pub fn notice(&self, message: impl Into<String>) {
        self.emit(&Event::notice(message));
    }

    /// Does work that runs tests outside a run's driver, and reports their progress meanwhile.
    pub fn with_test_progress<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.test_activity.report_during(self.sink, work)
    }

    /// Opens a commit for running tests. Only the `trusted` commit's code runs beside the user's registry credentials.
    pub fn test_executor(
        &self,
        commit: &str,
        trusted: Option<&str>,
        settings: &BugSettings,
        no_sandbox: bool,
    ) -> Result<TestExecutor> {
        let tree = Tree::open(&self.repo, commit)?;
        let open = |other| if other == commit { Ok(tree.clone()) } else { Tree::open(&self.repo, other) };
        let trusted = trusted.map(open).transpose()?;
        let executor = TestExecutor::open(
            tree,
            trusted,
            settings.clone(),
            Sandbox::choose(no_sandbox)?,
            FetchPolicy::Everything,
            self.interrupt.clone(),
        )?;
        Ok(executor.reporting_to(&self.test_activity))
    }
}
