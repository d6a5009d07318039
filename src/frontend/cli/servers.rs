//! The `bugjury serve`, `mcp` and `acp` commands.

use std::path::Path;
use std::sync::Arc;

use bugjury_core::error::{Exit, Result};
use bugjury_core::event::Event;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::options::{EffortOptions, LimitOptions, model_choice};
use super::output::Output;
use super::signals::catch_signals;
use crate::app::dispatch::ServerSettings;
use crate::frontend::web::{WebServer, browser};

#[derive(clap::Args)]
pub struct ServerArgs {
    /// The model of a request that names none
    #[arg(long, value_name = "SPEC", env = "BUGJURY_MODEL")]
    model: Option<String>,
    #[command(flatten)]
    effort: EffortOptions,
    #[command(flatten)]
    limits: LimitOptions,
}

impl ServerArgs {
    pub fn settings(self, folder: &Path, may_download: bool) -> ServerSettings {
        // Rendered text goes into protocol messages, so it must have no colour codes.
        console::set_colors_enabled(false);
        let folder = folder.to_owned();
        let model = model_choice(self.model.as_deref());
        let EffortOptions { effort, read_only } = self.effort;
        ServerSettings {
            folder,
            model,
            effort,
            read_only,
            limits: Arc::new(move |limits| self.limits.apply(limits)),
            may_download,
        }
    }
}

#[derive(clap::Args)]
pub struct ServeArgs {
    /// The port to listen on; 0 takes a free one
    #[arg(long, value_name = "N", default_value_t = 0)]
    port: u16,
    /// Do not open a browser
    #[arg(long)]
    no_open: bool,
    #[command(flatten)]
    settings: ServerArgs,
}

impl ServeArgs {
    pub async fn run(
        self,
        folder: &Path,
        may_download: bool,
        interrupt: &CancellationToken,
        output: &Output,
    ) -> Result<Exit> {
        let server = WebServer::bind(self.settings.settings(folder, may_download), self.port, interrupt).await?;
        catch_signals(interrupt);
        output.result(&json!({"url": server.url}), |_| format!("{}\n", server.url))?;
        output.event(&Event::notice("Whoever has that link can act as you here. Ctrl-C stops the server."));
        let opened = (!self.no_open).then(|| browser::open(&server.url));
        if let Some(Err(error)) = &opened {
            output.warn(error);
        }
        server.run().await.map(|()| Exit::Done)
    }
}
