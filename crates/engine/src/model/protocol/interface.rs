//! What a protocol must implement, and how a provider that speaks it is described.

use reqwest::RequestBuilder;
use serde_json::Value;

use super::message::{ModelReply, ModelRequest};

/// A wire format. It only translates: retries, limits and the tool loop are the same for all.
pub trait Protocol: Sync {
    /// Returns the path to which a request is posted. `base` is the path of the provider's URL, with no slash at its
    /// end.
    fn path(&self, base: &str) -> String;

    /// Adds the key, and any other header that every request needs.
    fn add_headers(&self, request: RequestBuilder, key: Option<&str>) -> RequestBuilder;

    fn body(&self, request: &ModelRequest) -> Value;

    /// Returns `None` if the body is not a model's message at all.
    fn reply(&self, body: &Value) -> Option<ModelReply>;
}

/// Where a model is served, and with what key.
pub struct Provider {
    /// What a user writes before the colon in `--model`, and as a key of `[endpoints]`.
    pub name: &'static str,
    pub protocol: &'static dyn Protocol,
    pub key_variable: &'static str,
    pub url_variable: &'static str,
    pub official_url: &'static str,
    /// Whether another URL may be a server of the user's own, which needs no key and can be asked what it supports.
    pub may_be_self_hosted: bool,
}
