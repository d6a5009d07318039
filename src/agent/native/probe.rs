//! Asks a self-hosted server what it can do, so that a run can be planned to fit.

use std::time::Duration;

use reqwest::{Method, Url};
use serde_json::Value;

use super::client::{Client, read_body};
use crate::agent::models::{Endpoint, Model, Models, Vendor};
use crate::config::Config;
use crate::error::Result;
use crate::event::{Event, Sink};

pub const NO_TOOLS: &str = "cannot call tools, so it sees only the code in its prompt";

/// Pins each model's server and, for a model outside the table, what the server says of it.
pub async fn survey(models: &mut Models, config: &Config, sink: Sink<'_>) -> Result<()> {
    let mut done: Vec<Model> = Vec::new();
    for model in models.all_mut() {
        let Some(vendor) = model.vendor else { continue };
        if let Some(same) = done.iter().find(|other| other.vendor == model.vendor && other.id == model.id) {
            *model = same.clone();
            continue;
        }
        let endpoint = Endpoint::find(vendor, &config.endpoints, None)?;
        model.base_url = Some(endpoint.shown());
        if model.price.is_none() {
            if vendor == Vendor::OpenAi && !endpoint.is_official() {
                let context = ask(&Client::new(model.clone(), endpoint, 1)?, model).await;
                model.context = config.models.context.or(context).unwrap_or(model.context);
            }
            sink(&Event::notice(format!(
                "{model} has no known price, so --max-cost cannot limit it; --max-calls does."
            )));
        }
        if !model.has_tools {
            sink(&Event::notice(format!("{model} {NO_TOOLS}.")));
        }
        done.push(model.clone());
    }
    Ok(())
}

/// Notes tools and slots in the model, and returns its context size. Silence is an answer too.
async fn ask(client: &Client, model: &mut Model) -> Option<usize> {
    let size = |value: &Value| value.as_u64().filter(|size| *size > 0).map(|size| size as usize);
    let (llama, listing) =
        tokio::join!(get(client, client.endpoint.unversioned_url("props")), get(client, client.endpoint.url("models")));
    model.has_tools = llama["chat_template_caps"]["supports_tools"] != false;
    model.slots = size(&llama["total_slots"]);
    // vLLM and OpenRouter give the size in their lists of models.
    let listed = listing["data"].as_array().and_then(|models| models.iter().find(|listed| listed["id"] == *model.id));
    size(&llama["default_generation_settings"]["n_ctx"])
        .or_else(|| listed.and_then(|listed| size(&listed["max_model_len"]).or(size(&listed["context_length"]))))
}

async fn get(client: &Client, url: Url) -> Value {
    // llama.cpp answers 503 while it loads the model.
    for _ in 0..20 {
        match client.open(Method::GET, url.clone(), "probe").timeout(Duration::from_secs(5)).send().await {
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
