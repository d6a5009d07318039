//! Runs requests for the front ends that serve many at once: the web page, MCP and ACP. Commands block, so each request
//! gets a thread of its own.

use std::path::PathBuf;
use std::sync::Arc;

use bugjury_core::config::{Effort, Limits};
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::Event;
use bugjury_engine::context::{Caller, CommandContext, OutsideGit};
use bugjury_engine::model::{Consent, ModelChoice};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

/// What the user chose when they started the server. A request cannot raise these limits. Only the user
/// can, on the web page, for a run that has reached one.
#[derive(Clone)]
pub struct ServerSettings {
    pub folder: PathBuf,
    pub model: Option<ModelChoice>,
    pub limits: Arc<dyn Fn(&mut Limits) + Send + Sync>,
    /// The effort of a hunt that names none.
    pub effort: Option<Effort>,
    /// Whether hunts run no experiments.
    pub read_only: bool,
    pub may_download: bool,
}

impl ServerSettings {
    /// Runs `work` on a new thread, and passes each event to `on_event`. The work is stopped cleanly if `interrupt` is
    /// cancelled or this future is dropped.
    pub async fn on_own_thread<T: Send + 'static>(
        &self,
        outside: OutsideGit,
        interrupt: &CancellationToken,
        mut on_event: impl FnMut(Event),
        work: impl AsyncFnOnce(&CommandContext<'_>, &ServerSettings) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (event_sender, mut event_receiver) = mpsc::unbounded_channel();
        let (done, result) = oneshot::channel();
        let settings = self.clone();
        let interrupt = interrupt.child_token();
        let _cancel_on_drop = interrupt.clone().drop_guard();
        std::thread::spawn(move || {
            let sink = |event: &Event| {
                event_sender.send(event.clone()).ok();
            };
            let consent = if settings.may_download { Consent::Given } else { Consent::Withheld };
            let opened = CommandContext::open(&settings.folder, outside, Caller { consent, sink: &sink, interrupt });
            done.send(opened.and_then(|context| block_on(work(&context, &settings)))).ok();
        });
        while let Some(event) = event_receiver.recv().await {
            on_event(event);
        }
        result
            .await
            .unwrap_or_else(|_| Err(Error::new(Code::Io, "The request crashed. What it had done is in the journal.")))
    }
}

/// Runs blocking work that needs no `CommandContext` on Tokio's blocking pool.
pub async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|cause| Error::new(Code::Io, format!("The request crashed: {cause}.")))?
}

/// Runs a request to its end on this thread.
pub fn block_on<T>(request: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|cause| Error::new(Code::Io, format!("Could not start: {cause}.")))?;
    let result = runtime.block_on(request);
    // A DNS lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}
