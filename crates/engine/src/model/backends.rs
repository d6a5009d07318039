//! Turns the user's keys, programs and settings into models that can be called: it chooses them, inspects their servers
//! and connects to them.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use bugjury_core::config::{Config, Limits, ModelSettings, ProtocolName};
use bugjury_core::dirs;
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::{Event, EventSink};

use super::api::{self, HttpClient};
use super::choice::{self, ModelChoice};
use super::cli::CodingCli;
use super::clients::{Backend, Clients};
use super::endpoint::Endpoint;
use super::key::ApiKey;
use super::local::{self, Consent, LlamaServer, LocalSetup};
use super::models::{Model, Models, Program};
use super::provider::{BuiltInProvider, Provider};

/// Chooses models and connects to them. Any local server that it starts runs until it is dropped.
pub struct Backends<'a> {
    setup: LocalSetup<'a>,
    logged_in: OnceCell<Option<Program>>,
    servers: RefCell<HashMap<String, Rc<LlamaServer>>>,
    /// Each provider's key, by the provider's name, so that a key command runs once.
    keys: RefCell<HashMap<String, Arc<ApiKey>>>,
}

impl<'a> Backends<'a> {
    /// A relative path to a model's file is resolved against `folder`.
    pub fn new(folder: PathBuf, consent: Consent<'a>, sink: EventSink<'a>) -> Self {
        Self {
            setup: LocalSetup::new(folder, consent, sink),
            logged_in: OnceCell::new(),
            servers: RefCell::default(),
            keys: RefCell::default(),
        }
    }

    /// Returns the models to use and the reason for the choice. If no other model is available, the user may be asked
    /// to agree to a download.
    pub fn choose(&self, explicit: Option<&ModelChoice>, settings: &ModelSettings) -> Result<(Models, String)> {
        choice::choose(explicit, settings, || self.default_choice(true))
    }

    /// Like `choose`, but never asks for a download. It is for work that can do without a model.
    pub fn choose_without_download(
        &self,
        explicit: Option<&ModelChoice>,
        settings: &ModelSettings,
    ) -> Result<(Models, String)> {
        choice::choose(explicit, settings, || self.default_choice(false))
    }

    /// Chooses a model when no flag or setting names one: by a key, else a coding CLI that is logged in, else a local
    /// model.
    fn default_choice(&self, may_ask: bool) -> Result<(ModelChoice, String)> {
        if let Some(chosen) = choice::by_key(BuiltInProvider::variable_with_key) {
            return Ok(chosen);
        }
        let chosen_program = |program: Program, reason| {
            Ok((ModelChoice { spec: program.to_string(), setting: "default".into() }, reason))
        };
        let clis = [Program::Claude, Program::Codex];
        if let Some(cli) = self.logged_in.get_or_init(|| clis.into_iter().find(|cli| CodingCli::is_logged_in(*cli))) {
            return chosen_program(*cli, format!("no key is set, and `{cli}` is logged in"));
        }
        match self.setup.offer_default(may_ask) {
            Ok(()) => chosen_program(Program::Local, "there is no key, and no coding CLI is logged in".into()),
            Err(local_advice) => {
                let message = format!(
                    "No model is set up. Set ANTHROPIC_API_KEY or OPENAI_API_KEY; or log in to `claude` or `codex`; or, \
                     inside a coding agent, pass --model host. {local_advice} --dry-run needs no model."
                );
                Err(Error::new(Code::NoModel, message))
            }
        }
    }

    /// Fills in what a new run must record about its models: their servers, and what those servers report about them.
    pub async fn inspect(&self, models: &mut Models, config: &Config) -> Result<()> {
        let mut inspected = HashMap::<_, Model>::new();
        for model in models.all_mut().filter(|model| !model.is_host()) {
            let name = model.to_string();
            match inspected.get(&name) {
                Some(same) => {
                    *model = Model { reasoning: model.reasoning, max_output: model.max_output, ..same.clone() }
                }
                None => self.inspect_one(model, config).await?,
            }
            inspected.insert(name, model.clone());
        }
        Ok(())
    }

    /// Returns a warning for each juror that failed its calibration. No server is started or contacted.
    pub fn failed_jurors(&self, models: &Models, config: &Config) -> Vec<String> {
        let mut models = models.clone();
        // The error is ignored, since a model that cannot be identified simply has no score.
        for model in models.all_mut() {
            self.identify(model, config).ok();
        }
        models.failures()
    }

    /// Fills in the model's file or server URL, which is part of the key under which its score is stored.
    fn identify(&self, model: &mut Model, config: &Config) -> Result<()> {
        if model.program == Some(Program::Local) {
            model.id = self.setup.absolute_id(&model.id)?;
        } else if let Some(provider) = &model.provider {
            model.base_url = Some(Provider::find(provider, config, None)?.display_url());
        }
        Ok(())
    }

    async fn inspect_one(&self, model: &mut Model, config: &Config) -> Result<()> {
        let notice = |message| (self.setup.sink)(&Event::notice(message));
        self.identify(model, config)?;
        if model.program == Some(Program::Local) {
            let context = api::probe(self.server(model).await?.endpoint(), model).await?;
            model.context = context.map_or(model.context, |reported| reported.min(model.context));
        } else if let Some(provider) = &model.provider {
            let endpoint = self.endpoint(Provider::find(provider, config, None)?).await?;
            let Provider { protocol, is_official, context: configured, .. } = endpoint.provider;
            let imitates_openai = matches!(protocol, ProtocolName::OpenaiChat | ProtocolName::OpenaiResponses);
            let may_be_self_hosted = imitates_openai && !is_official && !model.is_in_catalogue();
            let reported = if may_be_self_hosted { api::probe(endpoint, model).await? } else { None };
            model.context = configured.or(config.models.context).or(reported).unwrap_or(model.context);
        }
        *model = model.with_given_price(config);
        if model.is_unpriced() && !config.limits.is_max_cost_explicit {
            notice(format!(
                "{model} has no known price, so only --max-calls limits what it costs. [prices] gives it one."
            ));
        }
        if !model.has_tools {
            notice(format!("{model} {}.", api::NO_TOOLS));
        }
        Ok(())
    }

    /// Makes a client for each model, without calling any. Fails if a key or a program is missing, or if `--max-cost`
    /// needs a price that is unknown.
    pub async fn connect(&self, models: &Models, config: &Config, limits: &Limits) -> Result<Clients> {
        let mut clients = HashMap::new();
        for model in &Vec::from_iter(models.all().map(|model| model.with_given_price(config))) {
            if limits.is_max_cost_explicit && model.is_unpriced() {
                return Err(unpriced_error(model));
            }
            let over_http = |endpoint| HttpClient::new(model.clone(), endpoint, limits.concurrency).map(Box::new);
            let backend = match (model.program, &model.provider) {
                _ if clients.contains_key(&model.to_string()) => continue,
                (Some(Program::Local), _) => Backend::Api(over_http(self.server(model).await?.endpoint())?),
                (Some(cli), _) => Backend::Cli(CodingCli::find(cli, model.clone())?.into()),
                (None, Some(provider)) => {
                    let provider = Provider::find(provider, config, model.base_url.as_deref())?;
                    Backend::Api(over_http(self.endpoint(provider).await?)?)
                }
                (None, None) => continue,
            };
            clients.insert(model.to_string(), backend);
        }
        Ok(Clients(clients))
    }

    async fn endpoint(&self, provider: Provider) -> Result<Endpoint> {
        let known = self.keys.borrow().get(&provider.name).cloned();
        let key = match known {
            Some(key) => key,
            None => Arc::new(ApiKey::of(&provider).await?),
        };
        self.keys.borrow_mut().insert(provider.name.clone(), key.clone());
        Ok(Endpoint { provider, key })
    }

    async fn server(&self, model: &Model) -> Result<Rc<LlamaServer>> {
        if let Some(running) = self.servers.borrow().get(&model.id).filter(|server| server.is_running()) {
            return Ok(running.clone());
        }
        let server = Rc::new(local::start(&self.setup, model).await?);
        self.servers.borrow_mut().insert(model.id.clone(), server.clone());
        Ok(server)
    }
}

fn unpriced_error(model: &Model) -> Error {
    let file = dirs::config().unwrap_or_default().join("config.toml");
    let message = format!(
        "{model} has no known price, so --max-cost cannot limit it. Limit it with --max-calls instead, or give its \
         price in {}, in US dollars for a million tokens: [prices] \"{model}\" = {{ input = 0.5, output = 1.5 }}",
        file.display()
    );
    Error::new(Code::ModelUnpriced, message)
}
