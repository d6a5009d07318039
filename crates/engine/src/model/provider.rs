//! Works out where a provider's server is and how it is spoken to, from the environment and the user's own config.
//! Nothing here is ever read from the repository.

use bugjury_core::config::{Config, ProtocolName, ProviderSettings, env_var};
use bugjury_core::error::{Code, Error, Result};
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

/// A provider that needs no settings.
pub struct BuiltInProvider {
    /// What a user writes before the colon in `--model`.
    pub name: &'static str,
    pub fast_model: &'static str,
    pub deep_model: &'static str,
    /// The variables that may hold the key, each with the header that carries it. The first that is set is used.
    key_variables: &'static [(&'static str, &'static str)],
    url_variable: &'static str,
    headers_variable: Option<&'static str>,
    official_url: &'static str,
    official_protocol: ProtocolName,
    /// The protocol that other servers are taken to speak.
    imitated_protocol: ProtocolName,
    /// Whether another URL may be a server of the user's own, which needs no key.
    may_be_self_hosted: bool,
}

/// If no model is named, the first of these whose key is set is used. `docs/models.md` explains the default models.
pub static BUILT_IN_PROVIDERS: [BuiltInProvider; 2] = [
    BuiltInProvider {
        name: "anthropic",
        fast_model: "claude-haiku-5-5",
        deep_model: "claude-sonnet-5-5",
        key_variables: &[("ANTHROPIC_API_KEY", "x-api-key"), ("ANTHROPIC_AUTH_TOKEN", "authorization")],
        url_variable: "ANTHROPIC_BASE_URL",
        headers_variable: Some("ANTHROPIC_CUSTOM_HEADERS"),
        official_url: "https://api.anthropic.com",
        official_protocol: ProtocolName::AnthropicMessages,
        imitated_protocol: ProtocolName::AnthropicMessages,
        may_be_self_hosted: false,
    },
    BuiltInProvider {
        name: "openai",
        fast_model: "gpt-6-luna",
        deep_model: "gpt-6.2-sol",
        key_variables: &[("OPENAI_API_KEY", "authorization")],
        url_variable: "OPENAI_BASE_URL",
        headers_variable: None,
        official_url: "https://api.openai.com/v1",
        official_protocol: ProtocolName::OpenaiResponses,
        imitated_protocol: ProtocolName::OpenaiChat,
        may_be_self_hosted: true,
    },
];

impl BuiltInProvider {
    pub fn named(name: &str) -> Option<&'static Self> {
        BUILT_IN_PROVIDERS.iter().find(|provider| provider.name == name)
    }

    /// Returns the variable that holds this provider's key, if one is set.
    pub fn variable_with_key(&self) -> Option<&'static str> {
        self.key_variables.iter().map(|(variable, _)| *variable).find(|variable| env_var(variable).is_some())
    }

    /// Returns whether the URL is the vendor's own. That includes its regional hosts, such as `eu.api.openai.com`.
    fn owns(&self, url: &Url) -> bool {
        let official = self.official_url.split('/').nth(2).unwrap_or_default();
        url.host_str().is_some_and(|host| host == official || host.ends_with(&format!(".{official}")))
    }
}

#[derive(Clone)]
pub enum KeySource {
    None,
    Variable { name: String, is_required: bool },
    Command(String),
}

/// Where a model is served, and how. It does not implement `Debug`, since its URL and headers may hold credentials.
#[derive(Clone)]
pub struct Provider {
    pub name: String,
    pub url: Url,
    /// The variable or setting that gives the URL, for use in messages.
    pub url_setting: String,
    pub protocol: ProtocolName,
    /// Whether the user chose the protocol. If not, a server's advice to use another is followed.
    pub is_protocol_chosen: bool,
    /// Whether the server is Anthropic's or OpenAI's own.
    pub is_official: bool,
    pub streams: bool,
    pub headers: HeaderMap,
    pub key_source: KeySource,
    /// The header that carries the key, if it may not be the protocol's usual one.
    pub key_header: Option<HeaderName>,
    pub context: Option<usize>,
}

impl Provider {
    /// Takes the URL from the environment, else from the user's config, else from what a run pinned, else the
    /// provider's official one.
    pub fn find(name: &str, config: &Config, pinned_url: Option<&str>) -> Result<Self> {
        let is_known = |name: &str| BuiltInProvider::named(name).is_some() || config.providers.contains_key(name);
        if let Some(unknown) = config.endpoints.keys().find(|name| !is_known(name)) {
            return Err(invalid(format!(
                "[endpoints] in your config has `{unknown}`, which is not a known provider. Correct it, or describe it \
                 under [providers.{unknown}]."
            )));
        } else if !is_known(name) {
            let message = format!("The run uses the provider `{name}`. Add [providers.{name}] to your config.");
            return Err(Error::new(Code::ModelInvalid, message));
        }
        let built_in = BuiltInProvider::named(name);
        let settings = &config.providers.get(name).cloned().unwrap_or_default();
        let (url, url_setting) = find_url(name, settings, config, pinned_url)?;
        let owner = BUILT_IN_PROVIDERS.iter().find(|vendor| vendor.owns(&url));
        let guessed = owner.map(|vendor| vendor.official_protocol).or(built_in.map(|it| it.imitated_protocol));
        let (key_source, usual_header) = find_key_source(settings, built_in, owner.is_some());
        let key_header = settings.key_header.as_deref().or(usual_header).map(|header| {
            header
                .parse()
                .map_err(|_| invalid(format!("[providers.{name}] key_header is no header's name. Correct it.")))
        });
        Ok(Self {
            name: name.to_owned(),
            url,
            url_setting,
            protocol: settings.protocol.or(guessed).unwrap_or(ProtocolName::OpenaiChat),
            is_protocol_chosen: settings.protocol.is_some(),
            is_official: owner.is_some(),
            streams: settings.stream.unwrap_or(true),
            headers: find_headers(name, settings, built_in)?,
            key_source,
            key_header: key_header.transpose()?,
            context: settings.context,
        })
    }

    /// Describes a llama.cpp server that we started.
    pub fn local(url: Url) -> Self {
        Self {
            name: "local".into(),
            url,
            url_setting: "--model".into(),
            protocol: ProtocolName::OpenaiChat,
            is_protocol_chosen: true,
            is_official: false,
            streams: true,
            headers: HeaderMap::new(),
            key_source: KeySource::None,
            key_header: None,
            context: None,
        }
    }

    /// Returns the URL without the parts that can hold a credential.
    pub fn display_url(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.url.path().trim_end_matches('/'))
    }

    /// Returns the name of one of this provider's settings, for use in messages.
    pub fn setting(&self, key: &str) -> String {
        format!("[providers.{}] {key}", self.name)
    }

    /// Returns the variable or setting that gives the key, for use in messages.
    pub fn key_setting(&self) -> String {
        match &self.key_source {
            KeySource::None => self.setting("key_variable"),
            KeySource::Variable { name, .. } => name.clone(),
            KeySource::Command(_) => self.setting("key_command"),
        }
    }

    /// Returns the variable or setting that gives further headers, for use in messages.
    pub fn headers_setting(&self) -> String {
        let variable = BuiltInProvider::named(&self.name).and_then(|built_in| built_in.headers_variable);
        variable.map_or_else(|| self.setting("headers"), str::to_owned)
    }
}

fn invalid(message: String) -> Error {
    Error::new(Code::ConfigInvalid, message)
}

/// Returns the URL, and the variable or setting that gave it or that would change it.
fn find_url(name: &str, settings: &ProviderSettings, config: &Config, pinned: Option<&str>) -> Result<(Url, String)> {
    let built_in = BuiltInProvider::named(name);
    let own_setting = format!("[providers.{name}] url");
    let first_setting = built_in.map_or(own_setting.clone(), |built_in| built_in.url_variable.to_owned());
    let candidates = [
        (built_in.and_then(|built_in| env_var(built_in.url_variable)), first_setting.clone()),
        (settings.url.clone(), own_setting),
        (config.endpoints.get(name).cloned(), format!("[endpoints] {name}")),
        (pinned.or(built_in.map(|built_in| built_in.official_url)).map(str::to_owned), first_setting.clone()),
    ];
    let found = candidates.into_iter().find_map(|(url, setting)| Some((url?, setting)));
    let (written, setting) = found.unwrap_or((String::new(), first_setting));
    let Some(mut url) = Url::parse(&written).ok().filter(|url| matches!(url.scheme(), "http" | "https")) else {
        let example = built_in.map_or("https://example.com/v1", |built_in| built_in.official_url);
        return Err(invalid(format!("{setting} is not a URL. Write it like {example}.")));
    };
    // Vendors' consoles show the whole URL of a request, and people paste that.
    let path = url.path().trim_end_matches('/').to_owned();
    let request_paths = ["/chat/completions", "/responses", "/v1/messages"];
    url.set_path(request_paths.iter().find_map(|end| path.strip_suffix(end)).unwrap_or(&path));
    Ok((url, setting))
}

/// Returns where the key comes from, and the header that a built-in provider's variable goes with.
fn find_key_source(
    settings: &ProviderSettings,
    built_in: Option<&BuiltInProvider>,
    is_official: bool,
) -> (KeySource, Option<&'static str>) {
    match (&settings.key_command, &settings.key_variable, built_in) {
        (Some(line), ..) => (KeySource::Command(line.clone()), None),
        (_, Some(name), _) => (KeySource::Variable { name: name.clone(), is_required: true }, None),
        (.., Some(built_in)) => {
            let variables = built_in.key_variables;
            let (name, header) = *variables.iter().find(|(name, _)| env_var(name).is_some()).unwrap_or(&variables[0]);
            let is_required = is_official || !built_in.may_be_self_hosted;
            (KeySource::Variable { name: name.into(), is_required }, Some(header))
        }
        (None, None, None) => (KeySource::None, None),
    }
}

/// Returns the configured headers, overridden by those of the provider's variable. That has one `Name: value` a line.
fn find_headers(name: &str, settings: &ProviderSettings, built_in: Option<&BuiltInProvider>) -> Result<HeaderMap> {
    let parse = |header: &str, value: &str| {
        let mut value = HeaderValue::from_str(value.trim()).ok()?;
        value.set_sensitive(true);
        Some((header.trim().parse::<HeaderName>().ok()?, value))
    };
    let mut headers = HeaderMap::new();
    for (header, value) in &settings.headers {
        let mistake = || {
            invalid(format!(
                "`{header}` in [providers.{name}] headers cannot be sent. Use plain ASCII, and no space in a name."
            ))
        };
        headers.extend([parse(header, value).ok_or_else(mistake)?]);
    }
    let Some(variable) = built_in.and_then(|built_in| built_in.headers_variable) else { return Ok(headers) };
    for (number, line) in (1..).zip(env_var(variable).unwrap_or_default().lines()) {
        // The line is not quoted, since it may hold a credential.
        let mistake = || invalid(format!("Line {number} of {variable} is no header. Write it as `Name: value`."));
        if !line.trim().is_empty() {
            let (header, value) =
                line.split_once(':').and_then(|(header, value)| parse(header, value)).ok_or_else(mistake)?;
            headers.insert(header, value);
        }
    }
    Ok(headers)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::catalogue;

    fn configured(settings: ProviderSettings) -> Provider {
        let config = Config { providers: [("mine".to_owned(), settings)].into(), ..Config::default() };
        Provider::find("mine", &config, None).unwrap_or_else(|error| panic!("{error}"))
    }

    fn at(url: &str) -> ProviderSettings {
        ProviderSettings { url: Some(url.into()), ..ProviderSettings::default() }
    }

    #[test]
    fn only_openais_own_hosts_get_the_responses_api_unless_a_setting_says_otherwise() {
        for (url, protocol) in [
            ("https://api.openai.com/v1/", ProtocolName::OpenaiResponses),
            ("https://eu.api.openai.com/v1", ProtocolName::OpenaiResponses),
            ("https://api.openai.com.example.com/v1", ProtocolName::OpenaiChat),
            ("https://example.com/api.openai.com/v1", ProtocolName::OpenaiChat),
        ] {
            assert_eq!(configured(at(url)).protocol, protocol, "{url}");
        }
        let chosen = ProviderSettings { protocol: Some(ProtocolName::OpenaiChat), ..at("https://api.openai.com/v1") };
        assert_eq!(configured(chosen).protocol, ProtocolName::OpenaiChat);
    }

    #[test]
    fn the_pasted_url_of_a_request_is_cut_back_to_its_base() {
        for url in ["http://example.com/v1/chat/completions?api-version=1", " http://example.com/v1/responses/ "] {
            assert_eq!(configured(at(url)).display_url(), "http://example.com/v1");
        }
    }

    #[test]
    fn each_built_in_provider_has_priced_defaults_and_no_child_process_inherits_its_key() {
        for provider in &BUILT_IN_PROVIDERS {
            assert!([provider.fast_model, provider.deep_model].iter().all(|id| catalogue::look_up(id).is_some()));
            for variable in provider.key_variables.iter().map(|(name, _)| name).chain(&provider.headers_variable) {
                assert!(bugjury_core::secret::KEY_VARIABLES.contains(variable), "{variable}");
            }
        }
    }
}
