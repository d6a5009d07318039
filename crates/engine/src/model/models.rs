//! Describes a run's models, and picks the one that answers each call. A run pins its models, and never silently falls
//! back to another.

use std::fmt;

use bugjury_core::config::{Config, ReasoningEffort};
use bugjury_core::event::Spend;
use serde::{Deserialize, Serialize};

use super::catalogue::{self, LongPromptPrice, Price};
use super::protocol::Usage;
use crate::call::{Call, Tier};

/// Source code runs at three to four bytes a token. The low end keeps estimates on the safe side.
pub const BYTES_PER_TOKEN: usize = 3;

/// The limit on a reply's tokens for a model that does not reason much, or of which nothing is known.
pub const PLAIN_OUTPUT_TOKENS: usize = 16_000;

/// A program that we start on this machine to reach a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Program {
    Claude,
    Codex,
    Local,
}

bugjury_core::display_as_in_json!(Program);

/// A model, and how it is reached. It has a provider or a program, unless it is the host agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    /// The name of the model's provider.
    #[serde(rename = "vendor")]
    pub provider: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<Program>,
    /// The model's name at its provider or program. It is empty for Codex's own default model.
    pub id: String,
    /// The flag or setting that named the model, for use in messages.
    pub setting: String,
    pub context: usize,
    pub price: Option<Price>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub long_prompt: Option<LongPromptPrice>,
    /// How hard the model reasons in this role. If this is `None`, its server decides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<ReasoningEffort>,
    /// The limit on a reply's tokens in this role, if a setting or the catalogue gives one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_output: Option<usize>,
    /// The server's URL when the run began. It is kept so that resuming in a shell that lacks the variable does not
    /// send code to another server.
    pub base_url: Option<String>,
    pub has_tools: bool,
    /// How many requests the server says it can take at once.
    pub slots: Option<usize>,
}

impl Model {
    pub const HOST: &str = "host";

    pub fn is_host(&self) -> bool {
        self.provider.is_none() && self.program.is_none()
    }

    /// Returns whether the catalogue lists this model, which means that a vendor hosts it.
    pub fn is_in_catalogue(&self) -> bool {
        self.provider.is_some() && catalogue::look_up(&self.id).is_some()
    }

    pub(super) fn needs_thinking_budget(&self) -> bool {
        catalogue::look_up(&self.id).is_some_and(|entry| entry.needs_thinking_budget)
    }

    /// Returns a copy that has the price from the user's config, if the config gives one.
    pub fn with_given_price(&self, config: &Config) -> Self {
        let given = config.prices.get(&self.to_string()).map(|given| Price {
            input: given.input,
            cache_write: given.cache_write.unwrap_or(given.input),
            cache_read: given.cache_read.unwrap_or(given.input),
            output: given.output,
        });
        Self { price: given.or(self.price), long_prompt: self.long_prompt.filter(|_| given.is_none()), ..self.clone() }
    }

    /// Returns whether calling the model may cost money that we cannot count. Claude Code reports its own costs.
    pub fn is_unpriced(&self) -> bool {
        self.price.is_none() && !self.is_host() && !matches!(self.program, Some(Program::Local | Program::Claude))
    }

    /// Returns what a request cost, given the tokens that it used.
    pub fn spend(&self, usage: Usage) -> Spend {
        let input_tokens = usage.uncached + usage.cache_write + usage.cache_read;
        let price = self.long_prompt.filter(|long| input_tokens > long.above).map(|long| long.price).or(self.price);
        Spend {
            input_tokens,
            cached_input_tokens: usage.cache_read,
            output_tokens: usage.output,
            cost_usd: price.map(|price| price.of(usage.uncached, usage.cache_write, usage.cache_read, usage.output)),
        }
    }

    /// Returns the limit on a reply's tokens, reasoning included. It leaves room in the context for the prompt.
    pub fn max_output_tokens(&self) -> usize {
        match self.max_output {
            Some(limit) => limit.min(self.context / 2),
            None => PLAIN_OUTPUT_TOKENS.min(self.context / 4),
        }
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.provider, self.program) {
            (Some(provider), _) => write!(f, "{provider}:{}", self.id),
            (_, Some(program)) if self.id.is_empty() => write!(f, "{program}"),
            (_, Some(program)) => write!(f, "{program}:{}", self.id),
            (None, None) => f.write_str(Self::HOST),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Models {
    pub fast: Model,
    pub deep: Model,
    /// The jury's seats rotate through these models. If the list is empty, `deep` takes every seat.
    pub jury: Vec<Model>,
}

impl Models {
    /// Returns models that relay every call to the host agent. They need no key and no server.
    pub fn host() -> Self {
        let id = Model::HOST.to_owned();
        let setting = String::new();
        let context = catalogue::DEFAULT_CONTEXT;
        let host = Model {
            provider: None,
            program: None,
            id,
            setting,
            context,
            price: None,
            long_prompt: None,
            reasoning: None,
            max_output: None,
            base_url: None,
            has_tools: true,
            slots: None,
        };
        Self { fast: host.clone(), deep: host, jury: Vec::new() }
    }

    /// Gives every role to the deep model, for a run that asks no other.
    pub fn keep_only_deep(&mut self) {
        self.fast = self.deep.clone();
        self.jury.clear();
    }

    pub fn all(&self) -> impl Iterator<Item = &Model> {
        [&self.fast, &self.deep].into_iter().chain(&self.jury)
    }

    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut Model> {
        [&mut self.fast, &mut self.deep].into_iter().chain(&mut self.jury)
    }

    pub fn at_seat(&self, seat: usize) -> &Model {
        self.jury.get(seat % self.jury.len().max(1)).unwrap_or(&self.deep)
    }

    pub fn for_call(&self, call: &Call) -> &Model {
        match (call.seat, call.tier) {
            (Some(seat), _) => self.at_seat(seat),
            (None, Tier::Fast) => &self.fast,
            (None, Tier::Deep) => &self.deep,
        }
    }

    pub fn smallest_context(&self) -> usize {
        self.all().map(|model| model.context).fold(usize::MAX, usize::min)
    }
}

impl fmt::Display for Models {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.fast.to_string() == self.deep.to_string() {
            write!(f, "{}", self.deep)?;
        } else {
            write!(f, "{} (fast), {} (deep)", self.fast, self.deep)?;
        }
        self.jury.iter().try_for_each(|juror| write!(f, ", {juror} (jury)"))
    }
}

/// Removes models that have the same name as an earlier one.
pub fn distinct<'a>(models: impl Iterator<Item = &'a Model>) -> Vec<&'a Model> {
    let mut seen = std::collections::HashSet::new();
    models.filter(|model| seen.insert(model.to_string())).collect()
}
