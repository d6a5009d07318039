//! Flags that more than one command takes.

use bugjury_core::config::{Effort, Limits, Seconds};
use bugjury_core::finding::Severity;
use bugjury_engine::model::ModelChoice;

use super::output::Format;

#[derive(clap::Args)]
#[command(next_help_heading = "Report")]
pub struct ReportOptions {
    /// How to print the report [default: terminal]
    #[arg(long, conflicts_with_all = ["json", "events"])]
    pub format: Option<Format>,
    /// Exit with 1 if a bug is at least this severe
    #[arg(long, value_name = "SEVERITY", env = "BUGJURY_FAIL_ON", ignore_case = true)]
    pub fail_on: Option<Severity>,
}

#[derive(clap::Args)]
pub struct EffortOptions {
    /// How hard a hunt searches, and how many jurors it asks [default: standard]
    #[arg(long, env = "BUGJURY_EFFORT")]
    pub effort: Option<Effort>,
    /// Run no experiments in a hunt
    #[arg(long, env = "BUGJURY_READ_ONLY", value_parser = clap::builder::FalseyValueParser::new())]
    pub read_only: bool,
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Limits")]
pub struct LimitOptions {
    /// Calls in flight at once [default: 16]
    #[arg(long, value_name = "N", env = "BUGJURY_CONCURRENCY")]
    concurrency: Option<usize>,
    /// Calls in the whole run [default: 400]
    #[arg(long, value_name = "N", env = "BUGJURY_MAX_CALLS")]
    max_calls: Option<usize>,
    /// US dollars for the whole run; every model needs a price then [default: 20, where prices are known]
    #[arg(long, value_name = "USD", env = "BUGJURY_MAX_COST")]
    max_cost: Option<f64>,
    /// Time for the whole run, such as 90s or 10m [default: 2h]
    #[arg(long, value_name = "TIME", env = "BUGJURY_TIMEOUT")]
    timeout: Option<Seconds>,
    /// Time that one call may wait for its model [default: 15m]
    #[arg(long, value_name = "TIME", env = "BUGJURY_CALL_TIMEOUT")]
    call_timeout: Option<Seconds>,
    /// Silence in a model's stream after which the request is sent again [default: a third of --call-timeout]
    #[arg(long, value_name = "TIME", env = "BUGJURY_IDLE_TIMEOUT")]
    idle_timeout: Option<Seconds>,
    /// Turns of the tool loop in one call [default: 24]
    #[arg(long, value_name = "N", env = "BUGJURY_MAX_TURNS")]
    max_turns: Option<usize>,
    /// Further tries of a request that failed; twice as many for a rate limit [default: 4]
    #[arg(long, value_name = "N", env = "BUGJURY_RETRIES")]
    retries: Option<usize>,
}

impl LimitOptions {
    pub fn apply(&self, limits: &mut Limits) {
        *limits = Limits {
            concurrency: self.concurrency.unwrap_or(limits.concurrency),
            max_calls: self.max_calls.unwrap_or(limits.max_calls),
            max_cost: self.max_cost.unwrap_or(limits.max_cost),
            is_max_cost_explicit: self.max_cost.is_some() || limits.is_max_cost_explicit,
            timeout: self.timeout.unwrap_or(limits.timeout),
            call_timeout: self.call_timeout.unwrap_or(limits.call_timeout),
            idle_timeout: self.idle_timeout.or(limits.idle_timeout),
            max_turns: self.max_turns.unwrap_or(limits.max_turns),
            retries: self.retries.unwrap_or(limits.retries),
        };
    }
}

/// Pairs a model's name with where it came from: the `--model` flag or `BUGJURY_MODEL`.
pub fn model_choice(spec: Option<&str>) -> Option<ModelChoice> {
    let is_flag = std::env::args_os().any(|word| word == "--model" || word.as_encoded_bytes().starts_with(b"--model="));
    let setting = if is_flag { "--model" } else { "BUGJURY_MODEL" };
    spec.filter(|spec| !spec.is_empty()).map(|spec| ModelChoice { spec: spec.to_owned(), setting: setting.to_owned() })
}
