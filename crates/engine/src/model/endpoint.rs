//! Finds a provider's server and the key for it. Neither is ever read from the repository.

use std::collections::BTreeMap;

use bugjury_core::config::env_var;
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::secret;
use reqwest::Url;

use super::protocol::{self, Provider, provider_named};

pub fn has_key(provider: &Provider) -> bool {
    env_var(provider.key_variable).is_some()
}

/// A server's URL and key. It does not implement `Debug`, so that the key cannot be printed by accident.
pub struct Endpoint {
    pub provider: &'static Provider,
    pub key: Option<String>,
    base: Url,
}

impl Endpoint {
    /// Takes the URL from the environment, else from the user's config, else from what a run pinned, else the
    /// provider's official one.
    pub fn find(
        provider: &'static Provider,
        configured: &BTreeMap<String, String>,
        pinned: Option<&str>,
    ) -> Result<Self> {
        if let Some(unknown) = configured.keys().find(|name| provider_named(name).is_none()) {
            let message = format!(
                "[endpoints] in your config has `{unknown}`, which is not a known provider. Correct or remove it."
            );
            return Err(Error::new(Code::ConfigInvalid, message));
        }
        let chosen_url = env_var(provider.url_variable).or(configured.get(provider.name).cloned());
        let base = Url::parse(chosen_url.as_deref().or(pinned).unwrap_or(provider.official_url));
        let base = base.ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            let message = format!(
                "{} (or [endpoints] in your config) is not a URL. Write it like {}.",
                provider.url_variable, provider.official_url
            );
            Error::new(Code::ConfigInvalid, message)
        })?;
        let endpoint = Self { provider, key: env_var(provider.key_variable), base };
        match &endpoint.key {
            None if !provider.may_be_self_hosted || endpoint.is_official() => Err(Error::new(
                Code::KeyMissing,
                format!("{} is not set. Set it, or choose another model.", provider.key_variable),
            )),
            Some(key) if !key.bytes().all(|byte| byte.is_ascii_graphic()) => Err(Error::new(
                Code::KeyRefused,
                format!("{} holds a space or a character that no key has. Copy it again.", provider.key_variable),
            )),
            _ => Ok(endpoint),
        }
    }

    /// Returns the endpoint of a llama.cpp server that we started.
    pub fn local(base: Url, key: String) -> Self {
        Self { provider: &protocol::PROVIDER, key: Some(key), base }
    }

    pub fn is_official(&self) -> bool {
        self.display_url() == self.provider.official_url
    }

    /// Returns the URL to which model requests are posted.
    pub fn request_url(&self) -> Url {
        let mut url = self.base.clone();
        url.set_path(&self.provider.protocol.path(self.base.path().trim_end_matches('/')));
        url
    }

    /// Appends `path` to the base URL.
    pub fn url(&self, path: &str) -> Url {
        self.with_path(self.base.path().trim_end_matches('/'), path)
    }

    /// Appends `path` to the base URL, after removing any `/v1` from its end.
    pub fn unversioned_url(&self, path: &str) -> Url {
        self.with_path(self.base.path().trim_end_matches('/').trim_end_matches("/v1"), path)
    }

    fn with_path(&self, prefix: &str, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{prefix}/{path}"));
        url
    }

    /// Returns the base URL without the parts that can hold a credential.
    pub fn display_url(&self) -> String {
        format!("{}{}", self.base.origin().ascii_serialization(), self.base.path().trim_end_matches('/'))
    }

    /// Masks the key and other secrets in a text, since servers echo a refused key in their error messages.
    pub fn redact(&self, text: &str) -> String {
        // A placeholder such as `x` or `none` is not a secret, and masking it would make the text unreadable.
        let key = self.key.as_deref().filter(|key| key.len() >= 8);
        secret::mask(&key.map_or_else(|| text.to_owned(), |key| text.replace(key, secret::MASK)))
    }
}
