//! Tracks the work that the web page has started in the background. Its results go to the journal, and its status is
//! kept here.

use std::path::Path;
use std::sync::{Arc, Mutex};

use bugjury_core::error::Result;
use bugjury_core::event::Event;
use bugjury_core::process;
use bugjury_engine::context::{CommandContext, OutsideGit};
use bugjury_engine::journal;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::dispatch::ServerSettings;
use super::result::CommandResult;

/// A finished job is forgotten once this many newer jobs have been started.
const MAX_FINISHED_JOBS: u64 = 100;

#[derive(Clone, Default)]
pub struct BackgroundJob {
    pub number: u64,
    pub title: String,
    /// The form fields that the user filled in, kept so that a failure does not lose them.
    pub typed: Vec<(String, String)>,
    pub bug: Option<String>,
    /// Whether the job works on several bugs side by side.
    pub is_batch: bool,
    /// The runs that the job started or resumed, oldest first.
    pub runs: Vec<String>,
    /// The name of the stored answer, if the job was a recon from the index alone.
    pub answer: Option<String>,
    /// The notices, and the progress of a download or of tests outside a run, which are not stored with any run.
    pub events: Vec<Event>,
    /// The job's result, or `None` while it is running.
    pub result: Option<Result<Arc<CommandResult>>>,
    pub stop: CancellationToken,
}

pub struct BackgroundJobs {
    settings: ServerSettings,
    interrupt: CancellationToken,
    /// The jobs, oldest first, and the number of the newest.
    all: Mutex<(Vec<watch::Receiver<BackgroundJob>>, u64)>,
}

impl BackgroundJob {
    pub fn has_run(&self, run: &str) -> bool {
        self.runs.iter().any(|own| own == run)
    }

    fn record_run(&mut self, run: &str) {
        self.runs.retain(|own| own != run);
        self.runs.push(run.to_owned());
    }

    fn record_event(&mut self, event: Event) {
        self.events.pop_if(|last| matches!(last, Event::TestsRunning { .. }));
        match &event {
            Event::TestsRunning { .. } if self.runs.is_empty() || self.is_batch => self.events.push(event),
            Event::RunStarted { run, .. } => self.record_run(run),
            Event::BugRecorded { bug, .. } if !self.is_batch => self.bug = Some(bug.clone()),
            Event::Notice { .. } | Event::Downloading { .. } => {
                self.events.pop_if(|last| matches!(last, Event::Downloading { .. }));
                self.events.push(event);
            }
            _ => {}
        }
    }

    fn record_result(&mut self, result: Result<CommandResult>) {
        self.events.pop_if(|last| matches!(last, Event::TestsRunning { .. }));
        match &result {
            Ok(CommandResult::Recon(report)) if report.run.is_none() => {
                self.answer = Path::new(&report.artifacts).file_name().map(|name| name.to_string_lossy().into_owned());
            }
            Ok(CommandResult::Bug(report)) => self.bug = Some(report.bug.clone()),
            Ok(CommandResult::Waiting(waiting)) => self.record_run(&waiting.run),
            Ok(CommandResult::Batch(_)) => self.is_batch = true,
            Ok(CommandResult::Hunt(_) | CommandResult::Recon(_) | CommandResult::Rules(_)) | Err(_) => {}
        }
        self.result = Some(result.map(Arc::new));
    }
}

impl BackgroundJobs {
    /// Cancelling `interrupt` stops every job.
    pub fn new(settings: ServerSettings, interrupt: CancellationToken) -> Self {
        // The numbers start from the clock, so that a link from before a restart does not lead to another job.
        Self { settings, interrupt, all: Mutex::new((Vec::new(), journal::now().unsigned_abs())) }
    }

    /// Starts `work` in the background, and returns a receiver that follows the job's status.
    pub fn start(
        &self,
        job: BackgroundJob,
        outside: OutsideGit,
        work: impl AsyncFnOnce(&CommandContext<'_>, &ServerSettings) -> Result<CommandResult> + Send + 'static,
    ) -> watch::Receiver<BackgroundJob> {
        let settings = self.settings.clone();
        let stop = self.interrupt.child_token();
        let (all, count) = &mut *process::locked(&self.all);
        *count += 1;
        let (sender, receiver) = watch::channel(BackgroundJob { number: *count, stop: stop.clone(), ..job });
        all.retain(|it| it.borrow().result.is_none() || it.borrow().number + MAX_FINISHED_JOBS > *count);
        all.push(receiver.clone());
        tokio::spawn(async move {
            let result = settings
                .on_own_thread(outside, &stop, |event| sender.send_modify(|it| it.record_event(event)), work)
                .await;
            sender.send_modify(|job| job.record_result(result));
        });
        receiver
    }

    /// Returns the jobs, newest first.
    pub fn all(&self) -> Vec<BackgroundJob> {
        process::locked(&self.all).0.iter().rev().map(|job| job.borrow().clone()).collect()
    }

    /// Removes a job from the list, unless it is still running.
    pub fn forget(&self, number: u64) {
        process::locked(&self.all).0.retain(|it| it.borrow().number != number || it.borrow().result.is_none());
    }

    /// Waits until every job has ended.
    pub async fn wait_for_all(&self) {
        let all = process::locked(&self.all).0.clone();
        for mut job in all {
            job.wait_for(|job| job.result.is_some()).await.ok();
        }
    }
}
