//! What is known of hosted models: their prices, their limits and how they reason.
//!
//! `generate.py` writes `models.json` from a public table. The file names its source, licence and date.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use bugjury_core::config::ReasoningEffort;
use serde::{Deserialize, Serialize};

pub const DEFAULT_CONTEXT: usize = 128_000;
/// The context size that every model of Claude Code has.
pub const CLAUDE_CONTEXT: usize = 200_000;
/// The context size that fits in 16 GB of memory together with the default local model.
pub const LOCAL_CONTEXT: usize = 32_768;

/// This model has 21 billion weights, of which 3.6 billion are active, so it fits in 16 GB and is usable without a GPU.
/// It can call tools, and is under the Apache licence.
pub const DEFAULT_LOCAL_MODEL: &str = "ggml-org/gpt-oss-20b-GGUF";

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Price {
    pub input: f64,
    pub cache_write: f64,
    pub cache_read: f64,
    pub output: f64,
}

impl Price {
    /// Returns the cost of these tokens in US dollars. `fresh` is the input that was neither written to the cache nor
    /// read from it.
    pub fn of(&self, fresh: u64, written: u64, read: u64, output: u64) -> f64 {
        (fresh as f64 * self.input
            + written as f64 * self.cache_write
            + read as f64 * self.cache_read
            + output as f64 * self.output)
            / 1e6
    }
}

/// The price of a whole request whose prompt has more than `above` tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LongPromptPrice {
    pub above: u64,
    pub price: Price,
}

#[derive(Deserialize)]
pub struct CatalogueEntry {
    pub context: usize,
    pub max_output: usize,
    pub price: Price,
    pub long_prompt: Option<LongPromptPrice>,
    /// The levels that the model takes. The list is empty if it does not reason.
    efforts: Vec<ReasoningEffort>,
    /// Whether it is an older model of Anthropic's, which takes a number of tokens in place of a level.
    #[serde(default)]
    pub needs_thinking_budget: bool,
}

impl CatalogueEntry {
    /// Returns the level that the model takes and that is nearest to `wanted`, or `None` if it does not reason. Of two
    /// that are equally near, it returns the higher.
    pub fn nearest_effort(&self, wanted: ReasoningEffort) -> Option<ReasoningEffort> {
        self.efforts.iter().rev().copied().min_by_key(|level| (*level as u8).abs_diff(wanted as u8))
    }
}

#[derive(Deserialize)]
struct Catalogue {
    models: BTreeMap<String, CatalogueEntry>,
}

static CATALOGUE: LazyLock<Catalogue> =
    LazyLock::new(|| serde_json::from_str(include_str!("models.json")).expect("the catalogue is a tested constant"));

/// Finds a model by its maker's name for it, or by the form that a cloud or a gateway gives that name, such as
/// `anthropic/claude-sonnet-5.5`, `us.anthropic.claude-sonnet-5-5` or `claude-sonnet-5-5@default`.
pub fn look_up(id: &str) -> Option<&'static CatalogueEntry> {
    let name = id.rsplit('/').next()?.split('@').next()?;
    let name = name.rsplit("anthropic.").next()?.rsplit("openai.").next()?.trim_end_matches("-v1:0");
    CATALOGUE.models.get(name).or_else(|| CATALOGUE.models.get(&name.replace('.', "-")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_found_under_each_resellers_name_and_an_open_model_is_not() {
        let price = |id| look_up(id).map(|entry| entry.price);
        assert!(price("claude-sonnet-5-5").is_some());
        for id in ["anthropic/claude-sonnet-5.5", "us.anthropic.claude-sonnet-5-5", "claude-sonnet-5-5@default"] {
            assert_eq!(price(id), price("claude-sonnet-5-5"), "{id}");
        }
        for id in ["openai/gpt-oss-20b", "qwen3:8b", "openai/gpt-6-luna:free", ""] {
            assert_eq!(price(id), None, "{id}");
        }
    }

    #[test]
    fn an_effort_that_a_model_lacks_becomes_the_nearest_that_it_has() {
        let nearest = |id, wanted| look_up(id).unwrap().nearest_effort(wanted);
        assert_eq!(nearest("gpt-6-astra", ReasoningEffort::None), Some(ReasoningEffort::Low));
        assert_eq!(nearest("gpt-6-luna", ReasoningEffort::Minimal), Some(ReasoningEffort::Low));
        assert_eq!(nearest("gpt-5.6-luna", ReasoningEffort::Max), Some(ReasoningEffort::Xhigh));
        assert_eq!(nearest("gpt-4.1", ReasoningEffort::High), None);
    }

    #[test]
    fn every_entry_has_a_plausible_price_and_limits() {
        for (name, CatalogueEntry { price, context, max_output, .. }) in &CATALOGUE.models {
            assert!(price.cache_read <= price.input && (0.001..1000.0).contains(&price.output), "{name}");
            assert!(*context >= 4096 && *max_output >= 1024, "{name}");
        }
    }
}
