//! What a user can ask for. Every door calls these, and shows what they return.

pub mod backlog;
pub mod backlog_cache;
pub mod bug;
pub mod capture;
pub mod dispatch;
pub mod doctor;
pub mod eval;
mod filing;
pub mod finding_detail;
pub mod history;
pub mod hunt;
pub mod init;
pub mod jobs;
mod known_findings;
mod memory;
pub mod prune;
pub mod recon;
pub mod relay;
pub mod requests;
pub mod run_overview;
pub mod runs;

use std::path::{Path, PathBuf};

use tokio_util::sync::CancellationToken;

use crate::error::{Code, Error, Result};
use crate::event::EventSink;
use crate::git::Repo;
use crate::journal::Journal;
use crate::model::{Backends, Consent};

/// What a request does in a folder that is in no repository.
#[derive(Clone, Copy)]
pub enum OutsideGit {
    Refuse,
    /// It sees the runs that were made there.
    UseExisting,
    Create,
}

/// The way back to whoever made a request.
#[derive(Clone)]
pub struct Caller<'a> {
    pub consent: Consent<'a>,
    pub sink: EventSink<'a>,
    pub interrupt: CancellationToken,
}

/// Where a request was made, and by whom.
pub struct App<'a> {
    folder: PathBuf,
    repo: Repo,
    sink: EventSink<'a>,
    interrupt: CancellationToken,
    backends: Backends<'a>,
}

impl<'a> App<'a> {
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
        Ok(Self { repo, backends: Backends::new(folder.clone(), consent, sink), folder, sink, interrupt })
    }

    fn journal(&self) -> Result<Journal> {
        Journal::open(&self.repo.common_dir)
    }

    /// The journal, and the id of the run that `name` stands for.
    fn find(&self, name: &str) -> Result<(Journal, String)> {
        let journal = self.journal()?;
        let run = journal.find(name, &self.repo.root)?;
        Ok((journal, run))
    }
}

/// Runs a request to its end on this thread.
pub fn block_on<T>(request: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|cause| Error::new(Code::Io, format!("Could not start: {cause}.")))?;
    let result = runtime.block_on(request);
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}

pub fn is_ci() -> bool {
    std::env::var("CI").is_ok_and(|value| !matches!(value.to_lowercase().as_str(), "" | "0" | "false"))
}
