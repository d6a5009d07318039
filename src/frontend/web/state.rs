//! The state that every handler shares, with helpers that call the application and turn a page or an error into a
//! response.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::response::{Html, IntoResponse, Response};
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::text;
use bugjury_engine::context::{CommandContext, OutsideGit};
use tokio_util::sync::CancellationToken;

use crate::app::dispatch::{ServerSettings, run_blocking};
use crate::app::jobs::BackgroundJobs;
use crate::render::html::{HtmlPage, PageFrame, pages};
use crate::views::{self, BacklogCache, BugList, BugListEntry};

const RECENT_RUNS: usize = 6;

pub type SharedState = State<Arc<WebState>>;

pub struct WebState {
    settings: ServerSettings,
    backlog_cache: Arc<BacklogCache>,
    pub jobs: BackgroundJobs,
}

impl WebState {
    pub fn new(settings: ServerSettings, interrupt: &CancellationToken) -> Result<Self> {
        let backlog_cache = Arc::new(BacklogCache::open(&settings.folder)?);
        Ok(Self { jobs: BackgroundJobs::new(settings.clone(), interrupt.clone()), settings, backlog_cache })
    }

    /// Opens the project and runs a query on it, on a thread of its own.
    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&CommandContext) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.settings
            .on_own_thread(OutsideGit::UseExisting, &CancellationToken::new(), drop, async |context, _| read(context))
            .await
    }

    /// Runs `work` on the backlog, on a thread of its own. Unlike `read`, this needs no git repository.
    pub async fn backlog<T: Send + 'static>(
        &self,
        work: impl FnOnce(&BacklogCache) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let backlog_cache = self.backlog_cache.clone();
        run_blocking(move || work(&backlog_cache)).await
    }

    /// Returns the bug that came from a finding or a backlog item. A folder outside git has no bugs.
    pub async fn bug_of_finding(&self, ids: Vec<String>) -> Option<BugListEntry> {
        self.read(move |context| views::bug_of_finding(context, &ids)).await.ok().flatten()
    }

    pub async fn show(&self, page: impl Future<Output = Result<HtmlPage>>) -> Response {
        let (page, frame) = tokio::join!(page, self.frame());
        match page {
            Ok(page) => respond(StatusCode::OK, page, frame).await,
            Err(error) => respond(status_of(&error), pages::failure(&error, &[]), frame).await,
        }
    }

    /// Responds with an error page that also shows what the user typed.
    pub async fn refuse(&self, error: &Error, typed: &[(String, String)]) -> Response {
        respond(status_of(error), pages::failure(error, typed), self.frame().await).await
    }

    pub async fn not_found(&self, message: String) -> Response {
        respond(StatusCode::NOT_FOUND, pages::failure(&Error::new(Code::Usage, message), &[]), self.frame().await).await
    }

    async fn frame(&self) -> PageFrame {
        let project = self.backlog_cache.root().file_name().unwrap_or_default().to_string_lossy().into_owned();
        PageFrame { project, needs_you: self.read(views::count_waiting_bugs).await.unwrap_or(0) }
    }
}

async fn respond(status: StatusCode, page: HtmlPage, frame: PageFrame) -> Response {
    match run_blocking(move || page.render_in_frame(&frame)).await {
        Ok(html) => (status, Html(html)).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.message).into_response(),
    }
}

fn status_of(error: &Error) -> StatusCode {
    match error.code {
        Code::RunUnknown | Code::CallUnknown | Code::ItemUnknown | Code::BugUnknown => StatusCode::NOT_FOUND,
        Code::RunBusy | Code::BugBusy | Code::BacklogBusy | Code::BugState | Code::BugDigest | Code::ItemChanged => {
            StatusCode::CONFLICT
        }
        Code::Io | Code::Git | Code::Journal => StatusCode::INTERNAL_SERVER_ERROR,
        _ => StatusCode::UNPROCESSABLE_ENTITY,
    }
}

pub async fn home(State(state): SharedState) -> Response {
    let page = async {
        let work = state.read(|context| Ok((views::list_bugs(context)?, views::runs_page(context, 0, RECENT_RUNS)?.0)));
        let (work, backlog) = tokio::join!(work, state.backlog(BacklogCache::all));
        let (overview, runs) = match work {
            Err(error) if error.code == Code::NotARepository && !state.backlog_cache.root().join(".git").exists() => {
                (BugList { needs_you: Vec::new(), in_progress: Vec::new() }, Vec::new())
            }
            work => work?,
        };
        Ok(pages::home(&overview, &runs, &*backlog?, &state.jobs.all()))
    };
    state.show(page).await
}

pub async fn unknown_page(State(state): SharedState, uri: Uri) -> Response {
    state.not_found(format!("There is no page {}.", text::clip(uri.path(), 200))).await
}
