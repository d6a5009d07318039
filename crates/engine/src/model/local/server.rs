//! Runs `llama-server`. The server stops when its handle is dropped or when our process ends, even by a crash.

use std::io;
use std::path::Path;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::process::ProcessOutput;
use bugjury_core::process::sandbox::reaper;
use bugjury_core::{http, secret, text};
use tokio_util::sync::CancellationToken;

use crate::model::endpoint::Endpoint;

const MAX_LOADING_TIME: Duration = Duration::from_secs(900);
/// With fewer cores than this, a second request only slows the first and misses its cache.
const CORES_FOR_TWO_SLOTS: usize = 8;

pub struct LlamaServer {
    url: reqwest::Url,
    /// The server's API key. It is needed because other users of the machine, and web pages, can reach loopback.
    key: String,
    stop: CancellationToken,
    running: Option<JoinHandle<io::Result<ProcessOutput>>>,
}

impl LlamaServer {
    /// Starts the server and waits until it is healthy. Each slot gets `context` tokens of its own, so that parallel
    /// requests cannot overfill a shared context.
    pub async fn start(program: &Path, weights: &Path, context: usize) -> Result<Self> {
        let (_, address) = http::listen(0).await?;
        let key = secret::token()?;
        let slots =
            if std::thread::available_parallelism().map_or(1, usize::from) < CORES_FOR_TWO_SLOTS { 1 } else { 2 };
        let mut command = reaper::reaped_command(program, None).map_err(Error::io("run", program))?;
        command.arg("--model").arg(weights).args(["--host", "127.0.0.1", "--port", &address.port().to_string()]);
        command.args(["--ctx-size", &(context * slots).to_string(), "--parallel", &slots.to_string()]);
        command.args(["--jinja", "--no-webui"]).env("LLAMA_API_KEY", &key);
        let url = format!("http://{address}/v1")
            .parse()
            .map_err(|_| Error::new(Code::Io, "Could not form the URL of the local server."))?;
        let stop = CancellationToken::new();
        let stopped = stop.clone();
        let running = Some(std::thread::spawn(move || reaper::run(&mut command, Duration::MAX, &stopped)));
        let mut server = Self { url, key, stop, running };
        let client = http::client(&server.url)?;
        let began = Instant::now();
        while server.is_running() && began.elapsed() < MAX_LOADING_TIME {
            let health = client.get(server.endpoint().unversioned_url("health")).timeout(Duration::from_secs(5));
            if health.send().await.is_ok_and(|reply| reply.status().is_success()) {
                return Ok(server);
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        let last_lines =
            server.shut_down().map_or_else(|cause| cause.to_string(), |ran| text::last_lines(&ran.output(), 5));
        let message = format!(
            "llama-server did not start with {} ({last_lines}). Check that the file is a GGUF model that fits in memory; \
             a lower [models] context takes less.",
            weights.display()
        );
        Err(Error::new(Code::ModelUnreachable, message))
    }

    pub fn endpoint(&self) -> Endpoint {
        Endpoint::local(self.url.clone(), self.key.clone())
    }

    pub fn is_running(&self) -> bool {
        self.running.as_ref().is_some_and(|thread| !thread.is_finished())
    }

    fn shut_down(&mut self) -> io::Result<ProcessOutput> {
        self.stop.cancel();
        self.running.take().and_then(|thread| thread.join().ok()).ok_or(io::ErrorKind::NotFound)?
    }
}

impl Drop for LlamaServer {
    fn drop(&mut self) {
        self.shut_down().ok();
    }
}
