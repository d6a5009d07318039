//! A provider together with its key: all that is needed to address a request, and to keep credentials out of messages.

use std::sync::Arc;

use bugjury_core::secret;
use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};

use super::key::ApiKey;
use super::protocol::{ModelRequest, Protocol};
use super::provider::Provider;

#[derive(Clone)]
pub struct Endpoint {
    pub provider: Provider,
    pub key: Arc<ApiKey>,
}

impl Endpoint {
    /// Returns the endpoint of a llama.cpp server that we started.
    pub fn local(url: Url, key: String) -> Self {
        Self { provider: Provider::local(url), key: Arc::new(ApiKey::fixed(key)) }
    }

    /// Returns the URL to which a request is posted. Each segment is escaped, since a model's name may be one.
    pub fn request_url(&self, protocol: &dyn Protocol, request: &ModelRequest) -> Url {
        let mut url = self.provider.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(protocol.path(self.base_path(), request));
        }
        url
    }

    /// Returns the protocol's headers, the key and the user's headers. A later one replaces an earlier one.
    pub fn headers(&self, protocol: &dyn Protocol, key: Option<&str>) -> HeaderMap {
        let fixed = |&(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value));
        let mut headers: HeaderMap = protocol.headers().iter().map(fixed).collect();
        let name = self.provider.key_header.clone().unwrap_or(HeaderName::from_static(protocol.key_header()));
        let scheme = if name == AUTHORIZATION { "Bearer " } else { "" };
        if let Some(mut value) = key.and_then(|key| HeaderValue::from_str(&format!("{scheme}{key}")).ok()) {
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        headers.extend(self.provider.headers.clone());
        headers
    }

    /// Appends `path` to the base URL.
    pub fn url(&self, path: &str) -> Url {
        self.with_path(self.base_path(), path)
    }

    /// Appends `path` to the base URL, after removing any `/v1` from its end.
    pub fn unversioned_url(&self, path: &str) -> Url {
        self.with_path(self.base_path().trim_end_matches("/v1"), path)
    }

    fn base_path(&self) -> &str {
        self.provider.url.path().trim_end_matches('/')
    }

    fn with_path(&self, prefix: &str, path: &str) -> Url {
        let mut url = self.provider.url.clone();
        url.set_path(&format!("{prefix}/{path}"));
        url
    }

    /// Masks the key and other secrets in a text, since servers echo a refused key in their error messages.
    pub fn redact(&self, text: &str) -> String {
        let is_credential = |name: &HeaderName| secret::is_secret_name(name.as_str()) || name.as_str().contains("auth");
        let headers = self.provider.headers.iter().filter(|(name, _)| is_credential(name));
        let in_headers = headers.filter_map(|(_, value)| Some(value.to_str().ok()?.rsplit(' ').next()?.to_owned()));
        // A placeholder such as `x` or `none` is not a secret, and masking it would make the text unreadable.
        let secrets = self.key.all().into_iter().chain(in_headers).filter(|value| value.len() >= 8);
        secret::mask(&secrets.fold(text.to_owned(), |text, value| text.replace(&value, secret::MASK)))
    }
}
