//! Asks a self-hosted server what it can do, so that a run can be planned to fit.

use std::time::Duration;

use bugjury_core::error::Result;
use reqwest::{Method, Url};
use serde_json::Value;

use super::client::HttpClient;
use super::post::read_body;
use crate::model::endpoint::Endpoint;
use crate::model::models::Model;

/// Sets the model's `has_tools` and `slots` from what the server reports, and returns its context size. A server that
/// does not answer is not an error.
pub async fn probe(endpoint: Endpoint, model: &mut Model) -> Result<Option<usize>> {
    let client = &HttpClient::new(model.clone(), endpoint, 1)?;
    let size = |value: &Value| value.as_u64().filter(|size| *size > 0).map(|size| size as usize);
    let (llama, listing, ollama) = tokio::join!(
        get(client, client.endpoint.unversioned_url("props")),
        get(client, client.endpoint.url("models")),
        get(client, client.endpoint.unversioned_url("api/ps"))
    );
    model.has_tools = llama["chat_template_caps"]["supports_tools"] != false;
    model.slots = size(&llama["total_slots"]);
    // vLLM and OpenRouter give the size in their lists of models.
    let listed = listing["data"].as_array().and_then(|models| models.iter().find(|listed| listed["id"] == *model.id));
    // Ollama gives it for the models that it has loaded.
    let is_this_model = |loaded: &&Value| {
        loaded["name"]
            .as_str()
            .is_some_and(|name| name.trim_end_matches(":latest") == model.id.trim_end_matches(":latest"))
    };
    let loaded = ollama["models"].as_array().and_then(|models| models.iter().find(is_this_model));
    Ok(size(&llama["default_generation_settings"]["n_ctx"])
        .or_else(|| size(&loaded?["context_length"]))
        .or_else(|| listed.and_then(|listed| size(&listed["max_model_len"]).or(size(&listed["context_length"])))))
}

async fn get(client: &HttpClient, url: Url) -> Value {
    let key = client.endpoint.key.current();
    // llama.cpp answers 503 while it loads the model.
    for _ in 0..20 {
        match client
            .request_builder(Method::GET, url.clone(), "probe", key.as_deref())
            .timeout(Duration::from_secs(5))
            .send()
            .await
        {
            Ok(response) => {
                let body = read_body(response).await.unwrap_or_default();
                if !body.contains("Loading model") {
                    return serde_json::from_str(&body).unwrap_or_default();
                }
            }
            Err(_) => break,
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    Value::Null
}
