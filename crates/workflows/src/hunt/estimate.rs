//! Builds the result of `hunt --dry-run`: the scope, the shards and a rough cost. It calls no model.

use bugjury_core::config::Effort;
use bugjury_engine::model::models::{BYTES_PER_TOKEN, Model, Models};
use schemars::JsonSchema;
use serde::Serialize;

use super::plan::{self, HuntPlan};
use super::report::{Scope, UncoveredCode};
use super::shard::{Shard, ShardPart};
use super::{assignments, fleet};

// Assumed, not measured: a call takes four turns, and each adds this much tool output and reply.
const TURNS: u64 = 4;
const TOOL_TOKENS: u64 = 2500;
const REPLY_TOKENS: u64 = 600;

#[derive(Debug, Serialize, JsonSchema)]
pub struct HuntDryRun {
    pub dry_run: bool,
    pub scope: Scope,
    pub shards: Vec<ShardOutline>,
    pub uncovered: Vec<UncoveredCode>,
    pub models: String,
    pub estimate: Estimate,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ShardOutline {
    pub parts: Vec<ShardPart>,
    /// The approximate size of the shard's prompt, including the header.
    pub tokens: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Estimate {
    /// The forecast if no finder finds anything.
    pub low: Forecast,
    /// The forecast if the search takes twice as long, and as many candidates as the budget allows each get a full jury.
    pub high: Forecast,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Forecast {
    pub calls: usize,
    /// Null if a model's price is unknown.
    pub cost_usd: Option<f64>,
}

impl HuntDryRun {
    pub fn of(plan: HuntPlan, models: &Models) -> Self {
        let tokens = |Shard { diff, surroundings, .. }: &Shard| {
            (plan::INSTRUCTIONS.len() + plan.header.len() + diff.len() + surroundings.len()) / BYTES_PER_TOKEN
        };
        let shards: Vec<_> = plan
            .shards
            .iter()
            .map(|shard| ShardOutline { parts: shard.parts.clone(), tokens: tokens(shard) })
            .collect();
        let shared = shards.iter().map(|shard| shard.tokens as u64).sum::<u64>() / shards.len().max(1) as u64;
        let settings = &plan.settings;
        let scanners = fleet::scanners(&plan);
        let forecast = |analysts: usize, juries: usize| {
            let seats = (0..settings.seats()).map(|seat| (models.at_seat(seat), juries, 0));
            let work = [
                (&models.fast, scanners, scanners),
                (&models.deep, analysts + usize::from(juries > 1), settings.fleet.max(shards.len())),
            ];
            let work: Vec<_> = work.into_iter().chain(seats).filter(|_| !shards.is_empty()).collect();
            let cost = work.iter().try_fold(0.0, |sum, &(model, calls, misses)| {
                Some(sum + cost(model, calls as u64, misses as u64, shared)?)
            });
            Forecast {
                calls: work.iter().map(|(_, calls, _)| calls).sum(),
                cost_usd: cost.map(|cost: f64| (cost * 100.0).ceil() / 100.0),
            }
        };
        let with_source = plan.shards.iter().filter(|shard| shard.has_source()).count();
        let passes = settings.dry_limit().unwrap_or(0);
        let analysts = match settings.effort {
            Effort::Standard => assignments::divide(&plan.shards).len().max(passes),
            Effort::Thorough => (settings.fleet + passes - 1).max(with_source),
        };
        let juries = fleet::Fleet::new(&plan).most_juries(&plan).min(10_000);
        let estimate = Estimate { low: forecast(analysts, 0), high: forecast(2 * analysts, juries) };
        Self {
            dry_run: true,
            scope: plan.scope,
            shards,
            uncovered: plan.uncovered,
            models: models.to_string(),
            estimate,
        }
    }
}

/// Returns the cost of `calls` calls in US dollars, or `None` if the model's price is unknown. The first `misses` calls
/// write the `shared` tokens to the prompt cache, and the rest read them from it.
fn cost(model: &Model, calls: u64, misses: u64, shared: u64) -> Option<f64> {
    let misses = misses.min(calls);
    let growth = TOOL_TOKENS + REPLY_TOKENS;
    let written = misses * shared + calls * TURNS * growth;
    let read = (calls * TURNS - misses) * shared + calls * growth * TURNS * (TURNS - 1) / 2;
    Some(model.price?.of(0, written, read, calls * TURNS * REPLY_TOKENS))
}
