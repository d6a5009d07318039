//! Where a vendor's server is, and the key for it. Neither ever comes from the repository.

use reqwest::Url;

use super::Vendor;
use crate::config::Endpoints;
use crate::error::{Code, Error, Result};
use crate::secret;

impl Vendor {
    pub fn key_variable(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_API_KEY",
            Self::OpenAi => "OPENAI_API_KEY",
        }
    }

    pub fn url_variable(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_BASE_URL",
            Self::OpenAi => "OPENAI_BASE_URL",
        }
    }

    pub fn has_key(self) -> bool {
        variable(self.key_variable()).is_some()
    }

    fn official_url(self) -> &'static str {
        match self {
            Self::Anthropic => "https://api.anthropic.com",
            Self::OpenAi => "https://api.openai.com/v1",
        }
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Not `Debug`, so that the key cannot be printed by accident.
pub struct Endpoint {
    pub vendor: Vendor,
    pub key: Option<String>,
    base: Url,
}

impl Endpoint {
    /// From the environment, else the user's config, else the URL that a run pinned, else the vendor's own.
    pub fn find(vendor: Vendor, configured: &Endpoints, pinned: Option<&str>) -> Result<Self> {
        let configured = match vendor {
            Vendor::Anthropic => &configured.anthropic,
            Vendor::OpenAi => &configured.openai,
        };
        let written = variable(vendor.url_variable()).or(configured.clone());
        let base = Url::parse(written.as_deref().or(pinned).unwrap_or(vendor.official_url()));
        let base = base.ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            let message = format!(
                "{} (or [endpoints] in your config) is not a URL. Write it like {}.",
                vendor.url_variable(),
                vendor.official_url()
            );
            Error::new(Code::ConfigInvalid, message)
        })?;
        let endpoint = Self { vendor, key: variable(vendor.key_variable()), base };
        match &endpoint.key {
            None if vendor == Vendor::Anthropic || endpoint.is_official() => Err(Error::new(
                Code::KeyMissing,
                format!("{} is not set. Set it, or choose another model.", vendor.key_variable()),
            )),
            Some(key) if !key.bytes().all(|byte| byte.is_ascii_graphic()) => Err(Error::new(
                Code::KeyRefused,
                format!("{} holds a space or a character that no key has. Copy it again.", vendor.key_variable()),
            )),
            _ => Ok(endpoint),
        }
    }

    /// A server that we started.
    pub fn ours(base: Url, key: String) -> Self {
        Self { vendor: Vendor::OpenAi, key: Some(key), base }
    }

    pub fn is_official(&self) -> bool {
        self.shown() == self.vendor.official_url()
    }

    /// `path` below the base URL.
    pub fn url(&self, path: &str) -> Url {
        self.with_path(self.base.path().trim_end_matches('/'), path)
    }

    /// `path` below the base URL without its `/v1`.
    pub fn unversioned_url(&self, path: &str) -> Url {
        self.with_path(self.base.path().trim_end_matches('/').trim_end_matches("/v1"), path)
    }

    fn with_path(&self, prefix: &str, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{prefix}/{path}"));
        url
    }

    /// The base URL without the parts that can hold a credential.
    pub fn shown(&self) -> String {
        format!("{}{}", self.base.origin().ascii_serialization(), self.base.path().trim_end_matches('/'))
    }

    /// Servers echo a refused key in their error messages.
    pub fn redact(&self, said: &str) -> String {
        // A placeholder such as `x` or `none` is no secret, and masking it would shred the text.
        let key = self.key.as_deref().filter(|key| key.len() >= 8);
        secret::mask(&key.map_or_else(|| said.to_owned(), |key| said.replace(key, secret::MASK)))
    }
}
