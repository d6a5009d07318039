//! Work that a door has started and does not wait for. What it achieves is in the journal; this is how it is going.

use std::sync::{Arc, Mutex};

use bugjury_core::error::Result;
use bugjury_core::event::Event;
use bugjury_core::process;
use bugjury_engine::context::{CommandContext, OutsideGit};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::dispatch::ServerSettings;
use super::result::CommandResult;

/// Of those that have ended.
const MOST_KEPT: usize = 100;

#[derive(Clone, Default)]
pub struct BackgroundJob {
    pub number: usize,
    pub title: String,
    /// What the person typed, so that a failure does not lose it.
    pub typed: Vec<(String, String)>,
    pub bug: Option<String>,
    /// The latest that it started or resumed.
    pub run: Option<String>,
    /// Those that no run's record has.
    pub events: Vec<Event>,
    pub ending: Option<Result<Arc<CommandResult>>>,
    pub stop: CancellationToken,
}

pub struct BackgroundJobs {
    settings: ServerSettings,
    interrupt: CancellationToken,
    /// Oldest first, and how many there have ever been.
    all: Mutex<(Vec<watch::Receiver<BackgroundJob>>, usize)>,
}

impl BackgroundJob {
    fn hear(&mut self, event: Event) {
        match &event {
            Event::RunStarted { run, .. } => self.run = Some(run.clone()),
            Event::BugRecorded { bug, .. } => self.bug = Some(bug.clone()),
            Event::Notice { .. } | Event::Downloading { .. } => {
                self.events.pop_if(|last| matches!(last, Event::Downloading { .. }));
                self.events.push(event);
            }
            _ => {}
        }
    }

    fn end(&mut self, ending: Result<CommandResult>) {
        match &ending {
            Ok(CommandResult::Bug(report)) => self.bug = Some(report.bug.clone()),
            Ok(CommandResult::Waiting(waiting)) => self.run = Some(waiting.run.clone()),
            Ok(CommandResult::Hunt(_) | CommandResult::Recon(_)) | Err(_) => {}
        }
        self.ending = Some(ending.map(Arc::new));
    }
}

impl BackgroundJobs {
    /// `interrupt` stops them all.
    pub fn new(settings: ServerSettings, interrupt: CancellationToken) -> Self {
        Self { settings, interrupt, all: Mutex::default() }
    }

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
        let (news, followed) = watch::channel(BackgroundJob { number: *count, stop: stop.clone(), ..job });
        all.retain(|it| it.borrow().ending.is_none() || it.borrow().number + MOST_KEPT > *count);
        all.push(followed.clone());
        tokio::spawn(async move {
            let ending =
                settings.on_own_thread(outside, &stop, |event| news.send_modify(|it| it.hear(event)), work).await;
            news.send_modify(|job| job.end(ending));
        });
        followed
    }

    /// Newest first.
    pub fn all(&self) -> Vec<BackgroundJob> {
        process::locked(&self.all).0.iter().rev().map(|job| job.borrow().clone()).collect()
    }

    pub fn forget(&self, number: usize) {
        process::locked(&self.all).0.retain(|it| it.borrow().number != number || it.borrow().ending.is_none());
    }

    pub async fn ended(&self) {
        let all = process::locked(&self.all).0.clone();
        for mut job in all {
            job.wait_for(|job| job.ending.is_some()).await.ok();
        }
    }
}
