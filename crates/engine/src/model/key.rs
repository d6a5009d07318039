//! Gets a provider's key from its variable or its command. A command is run again when its key has expired.

use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use bugjury_core::config::env_var;
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::process::sandbox::reaper;
use bugjury_core::process::{Termination, locked};
use bugjury_core::{files, secret, text};
use tokio_util::sync::CancellationToken;

use super::provider::{KeySource, Provider};

const COMMAND_TIME_LIMIT: Duration = Duration::from_secs(60);

/// It does not implement `Debug`, so that the key cannot be printed by accident.
#[derive(Default)]
pub struct ApiKey {
    /// Every key that was in use, oldest first. The old ones are kept so that they are still masked.
    values: Mutex<Vec<String>>,
    /// This is held while the command runs, so that many refused requests run it once.
    renewing: tokio::sync::Mutex<()>,
}

impl ApiKey {
    pub fn fixed(key: String) -> Self {
        Self { values: Mutex::new(vec![key]), ..Self::default() }
    }

    pub async fn of(provider: &Provider) -> Result<Self> {
        Ok(read(provider).await?.map(Self::fixed).unwrap_or_default())
    }

    pub fn current(&self) -> Option<String> {
        locked(&self.values).last().cloned()
    }

    pub fn all(&self) -> Vec<String> {
        locked(&self.values).clone()
    }

    /// Tries to replace a key that the server refused. Returns whether there is now another to try.
    pub async fn renew(&self, provider: &Provider, refused: Option<&str>) -> Result<bool> {
        let _one_at_a_time = self.renewing.lock().await;
        if self.current().as_deref() == refused {
            let renewed = read(provider).await?.filter(|key| Some(key.as_str()) != refused);
            locked(&self.values).extend(renewed);
        }
        Ok(self.current().as_deref() != refused)
    }
}

async fn read(provider: &Provider) -> Result<Option<String>> {
    let setting = provider.key_setting();
    let key = match &provider.key_source {
        KeySource::None => None,
        KeySource::Variable { name, is_required: true } if env_var(name).is_none() => {
            return Err(Error::new(Code::KeyMissing, format!("{name} is not set. Set it, or choose another model.")));
        }
        KeySource::Variable { name, .. } => env_var(name),
        KeySource::Command(line) => Some(run_command(line, &setting).await?),
    };
    if key.as_ref().is_some_and(|key| !key.bytes().all(|byte| byte.is_ascii_graphic())) {
        let message = format!("{setting} gives a space or a character that no key has. It must give the key alone.");
        return Err(Error::new(Code::KeyRefused, message));
    }
    Ok(key)
}

/// Runs the user's shell line in an empty folder, so that no file of the repository can stand in for a program or for
/// its settings.
async fn run_command(line: &str, setting: &str) -> Result<String> {
    let folder = files::scratch()?;
    let (shell, flag) = if cfg!(windows) { (Path::new("cmd"), "/C") } else { (Path::new("/bin/sh"), "-c") };
    let mut command = reaper::reaped_command(shell, None).map_err(Error::io("run", shell))?;
    command.args([flag, line]).current_dir(folder.path());
    let cancel = CancellationToken::new();
    let _stops_the_command_if_dropped = cancel.clone().drop_guard();
    let running = tokio::task::spawn_blocking(move || reaper::run(&mut command, COMMAND_TIME_LIMIT, &cancel));
    let ran = running.await.unwrap_or_else(|crash| Err(crash.into())).map_err(Error::io("run", shell))?;
    let key = ran.stdout.trim_start_matches('\u{feff}').trim();
    let fault = match ran.end {
        Termination::Exited(Some(0)) if !key.is_empty() => return Ok(key.to_owned()),
        Termination::Exited(Some(0)) => "printed no key".to_owned(),
        Termination::TimedOut => format!("did not end within {} seconds", COMMAND_TIME_LIMIT.as_secs()),
        _ => {
            let said = text::collapse_whitespace(&text::last_lines(&secret::mask_freely(&ran.stderr), 3));
            format!("failed ({})", if said.is_empty() { "it did not say why".into() } else { text::clip(&said, 300) })
        }
    };
    let message = format!("{setting} {fault}. Run it yourself, and log in if it asks you to.");
    Err(Error::new(Code::KeyMissing, message))
}
