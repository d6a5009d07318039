//! Default models, prices and context sizes. Checked on 2026-12-25 against stored copies of the
//! providers' pricing and model pages.

use serde::{Deserialize, Serialize};

use crate::call::Tier;

pub const DEFAULT_CONTEXT: usize = 128_000;
/// The context size that every model of Claude Code has.
pub const CLAUDE_CONTEXT: usize = 200_000;
/// The context size that fits in 16 GB of memory together with the default local model.
pub const LOCAL_CONTEXT: usize = 32_768;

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

pub struct CatalogueEntry {
    pub provider: &'static str,
    pub id: &'static str,
    pub default_for: Option<Tier>,
    pub context: usize,
    pub price: Price,
}

const fn entry(
    provider: &'static str,
    id: &'static str,
    default_for: Option<Tier>,
    context: usize,
    input: f64,
    output: f64,
) -> CatalogueEntry {
    // All of these charge a quarter more to write the cache, and a tenth to read it.
    CatalogueEntry {
        provider,
        id,
        default_for,
        context,
        price: Price { input, cache_write: input * 1.25, cache_read: input / 10.0, output },
    }
}

/// OpenAI's contexts are given as the size above which its prices double, not as the hard limit.
pub const CATALOGUE: [CatalogueEntry; 7] = [
    entry("anthropic", "claude-haiku-4-5-20251001", Some(Tier::Fast), 200_000, 1.0, 5.0),
    entry("anthropic", "claude-haiku-4-5", None, 200_000, 1.0, 5.0),
    entry("anthropic", "claude-sonnet-4-6", None, 1_000_000, 3.0, 15.0),
    entry("anthropic", "claude-sonnet-5", Some(Tier::Deep), 1_000_000, 2.0, 10.0),
    entry("anthropic", "claude-opus-5", None, 1_000_000, 5.0, 25.0),
    entry("openai", "gpt-5.6-luna", Some(Tier::Fast), 272_000, 0.2, 1.2),
    entry("openai", "gpt-5.6-terra", Some(Tier::Deep), 272_000, 2.0, 12.0),
];

/// This model has 21 billion weights, of which 3.6 billion are active, so it fits in 16 GB and is usable without a GPU.
/// It can call tools, and is under the Apache licence.
pub const DEFAULT_LOCAL_MODEL: &str = "ggml-org/gpt-oss-20b-GGUF";
