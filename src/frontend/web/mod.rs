//! The front end for browsers: a web server on 127.0.0.1. A GET only reads, and a POST calls the application. It holds
//! no business logic.

mod backlog;
pub mod browser;
mod bugs;
mod fields;
mod fixes;
mod guard;
mod jobs;
mod peer;
mod runs;
mod state;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{get, post};
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::{http, secret};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::guard::Guard;
use self::peer::Peer;
use self::state::WebState;
use crate::app::dispatch::ServerSettings;
use crate::render::html;

/// How long the server waits, when it shuts down, for its jobs to suspend their runs.
const SHUTDOWN_WAIT: Duration = Duration::from_secs(10);

pub struct WebServer {
    /// The link to open, which includes the token.
    pub url: String,
    listener: TcpListener,
    guard: Guard,
    state: Arc<WebState>,
    interrupt: CancellationToken,
}

impl WebServer {
    pub async fn bind(settings: ServerSettings, port: u16, interrupt: &CancellationToken) -> Result<Self> {
        let state = Arc::new(WebState::new(settings, interrupt)?);
        let listening = http::listen(port).await.map_err(|error| error.with_advice("--port 0 takes a free port."));
        let (listener, address) = listening?;
        let token = secret::token()?;
        let url = format!("http://{address}/?token={token}");
        Ok(Self { url, listener, guard: Guard::new(address.port(), token), state, interrupt: interrupt.clone() })
    }

    /// Serves until it is interrupted. The runs that it started can then be resumed.
    pub async fn run(self) -> Result<()> {
        let guard = axum::middleware::from_fn_with_state(Arc::new(self.guard), guard::admit);
        let routes = routes().with_state(self.state.clone()).layer(guard);
        let serving = axum::serve(self.listener, routes.into_make_service_with_connect_info::<Peer>());
        let served = self.interrupt.run_until_cancelled(serving.into_future()).await;
        self.interrupt.cancel();
        tokio::time::timeout(SHUTDOWN_WAIT, self.state.jobs.wait_for_all()).await.ok();
        served.unwrap_or(Ok(())).map_err(|cause| Error::new(Code::Io, format!("The server failed: {cause}.")))
    }
}

fn routes() -> Router<Arc<WebState>> {
    let asset = |kind: &'static str, text: &'static str| get(async move || ([(CONTENT_TYPE, kind)], text));
    Router::new()
        .route("/", get(state::home))
        .route("/hunt", get(runs::hunt_form).post(runs::hunt))
        .route("/recon", get(runs::recon_form).post(runs::recon))
        .route("/answers/{name}", get(runs::index_answer))
        .route("/runs", get(runs::list))
        .route("/runs/{run}", get(runs::show))
        .route("/runs/{run}/resume", post(runs::resume))
        .route("/runs/{run}/report.html", get(runs::report))
        .route("/runs/{run}/calls/{call}", get(runs::call))
        .route("/runs/{run}/findings/{finding}", get(runs::finding))
        .route("/backlog", get(backlog::list).post(backlog::change))
        .route("/backlog/{item}", get(backlog::show).post(backlog::change))
        .route("/review", get(backlog::review).post(backlog::change))
        .route("/record", get(bugs::form).post(bugs::record))
        .route("/draft", post(bugs::draft))
        .route("/findings/{finding}", get(runs::latest_finding))
        .route("/fixes", get(fixes::show).post(fixes::decide))
        .route("/bugs", get(bugs::list))
        .route("/bugs/{*bug}", get(bugs::show).post(bugs::decide))
        .route("/work/{number}", get(jobs::show))
        .route("/work/{number}/stop", post(jobs::stop))
        .route("/work/{number}/dismiss", post(jobs::dismiss))
        .route("/style.css", asset("text/css; charset=utf-8", html::STYLE))
        .route("/page.js", asset("text/javascript; charset=utf-8", html::SCRIPT))
        .route("/icon.svg", asset("image/svg+xml", html::ICON))
        .fallback(state::unknown_page)
}
