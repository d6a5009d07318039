//! The `local` back end. It runs an open-weights model on a llama.cpp server that we start on loopback and later stop.

mod hub;
mod installer;
mod server;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::{Event, EventSink};
use bugjury_core::{dirs, text};

use self::hub::{HubModel, HubName};
use self::installer::Installer;
use super::catalogue::DEFAULT_LOCAL_MODEL;
use super::models::Model;

pub use server::LlamaServer;

const DEFAULT_SIZE: &str = "12 GB";

/// Whether things may be downloaded and installed.
#[derive(Clone, Copy)]
pub enum Consent<'a> {
    Given,
    /// The user can be asked, through this function.
    Ask(&'a dyn Fn(&str) -> bool),
    Withheld,
}

pub struct LocalSetup<'a> {
    folder: PathBuf,
    consent: Consent<'a>,
    /// The person's answer, once they have been asked.
    answer: OnceCell<bool>,
    pub sink: EventSink<'a>,
}

impl<'a> LocalSetup<'a> {
    pub fn new(folder: PathBuf, consent: Consent<'a>, sink: EventSink<'a>) -> Self {
        Self { folder, consent, answer: OnceCell::new(), sink }
    }

    /// Succeeds if the default model is installed or the user agrees to fetch it. The error tells the user what to do.
    pub fn offer_default(&self, may_ask: bool) -> Result<(), String> {
        let installer = if installer::find().is_some() { None } else { Some(Installer::find()?) };
        let download =
            hub::stored(DEFAULT_LOCAL_MODEL).is_none().then(|| format!("{DEFAULT_LOCAL_MODEL} ({DEFAULT_SIZE})"));
        self.require_consent(installer.as_ref(), download, may_ask)
    }

    /// Returns an id that means the same model from any folder: an absolute path, or a Hugging Face name.
    pub fn absolute_id(&self, id: &str) -> Result<String> {
        let path = match id.strip_prefix("~/") {
            Some(rest) => dirs::home()?.join(rest),
            None => self.folder.join(id),
        };
        if path.is_file() {
            return std::path::absolute(&path).map(|path| path.display().to_string()).map_err(Error::io("find", &path));
        }
        HubName::parse(id).map(|_| id.to_owned()).ok_or_else(|| {
            let message = format!(
                "`{id}` is no file, and no Hugging Face name. Write local:FILE.gguf or local:OWNER/REPOSITORY."
            );
            Error::new(Code::ModelUnknown, message)
        })
    }

    /// Checks that the user agrees to the installation and the download. The user is asked at most once.
    fn require_consent(
        &self,
        installer: Option<&Installer>,
        download: Option<String>,
        may_ask: bool,
    ) -> Result<(), String> {
        let install = installer.map(|installer| format!("install llama.cpp with {installer}"));
        let steps: Vec<_> = install.into_iter().chain(download.map(|what| format!("download {what}"))).collect();
        let plan = steps.join(" and ");
        let question = format!("To run a model on this machine, bugjury would {plan}. Go ahead?");
        let is_agreed = match self.consent {
            _ if steps.is_empty() => true,
            Consent::Given => true,
            Consent::Ask(ask) if may_ask => *self.answer.get_or_init(|| ask(&question)),
            Consent::Ask(_) | Consent::Withheld => self.answer.get() == Some(&true),
        };
        if is_agreed {
            Ok(())
        } else {
            Err(format!("To run a model on this machine, pass --yes: bugjury will {plan}."))
        }
    }
}

/// Starts a server for a model. First it installs and downloads whatever is missing, if the user agrees.
pub async fn start(setup: &LocalSetup<'_>, model: &Model) -> Result<LlamaServer> {
    let missing = |advice| Error::new(Code::ProgramMissing, advice);
    // For the program and for the weights, `Ok` holds the path and `Err` the means to get what is missing.
    let server_program = match installer::find() {
        Some(program) => Ok(program),
        None => Err(Installer::find().map_err(missing)?),
    };
    let id = setup.absolute_id(&model.id)?;
    let weights = match Some(PathBuf::from(&id)).filter(|path| Path::is_absolute(path)).or_else(|| hub::stored(&id)) {
        Some(file) => Ok(file),
        None => Err(HubModel::find(&id).await?),
    };
    let download = weights.as_ref().err().map(|hub_model| format!("{id} ({})", text::size(hub_model.bytes() as usize)));
    setup
        .require_consent(server_program.as_ref().err(), download, true)
        .map_err(|advice| Error::new(Code::ConsentNeeded, advice))?;
    let server_program = server_program.or_else(|installer| {
        (setup.sink)(&Event::notice(format!("Installing llama.cpp with {installer}.")));
        installer.install()
    })?;
    let weights = match weights {
        Ok(file) => file,
        Err(hub_model) => hub_model.download(setup.sink).await?,
    };
    (setup.sink)(&Event::notice(format!("Starting llama-server with {}.", weights.display())));
    LlamaServer::start(&server_program, &weights, model.context).await
}
