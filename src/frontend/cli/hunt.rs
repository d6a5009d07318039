//! The `bugjury hunt` command.

use bugjury_core::config::{HuntSettings, JuryMode, Limits};
use bugjury_core::error::{Exit, Result};
use bugjury_engine::context::CommandContext;
use bugjury_workflows::hunt::scope::ScopeRequest;
use bugjury_workflows::hunt::{self, HuntRequest};

use super::options::{LimitOptions, ReportOptions, model_choice};
use super::output::Output;
use crate::render::terminal;

#[derive(clap::Args)]
pub struct HuntArgs {
    /// A range (A...B or A..B), one commit, a pull request (pr:N), or paths [default: BASE...HEAD]
    #[arg(conflicts_with_all = ["base", "staged", "uncommitted", "with_uncommitted"], value_parser = clap::builder::NonEmptyStringValueParser::new())]
    scope: Vec<String>,
    /// The branch that this one will be merged into [default: the remote's default branch, main or master]
    #[arg(long, conflicts_with_all = ["staged", "uncommitted"])]
    base: Option<String>,
    /// Hunt the index
    #[arg(long, group = "work")]
    staged: bool,
    /// Hunt the working tree's changes, with untracked files
    #[arg(long, group = "work")]
    uncommitted: bool,
    /// Hunt the branch and the working tree together
    #[arg(long, group = "work")]
    with_uncommitted: bool,
    /// Print the scope, the shards and an estimate of the cost, with no model
    #[arg(long)]
    dry_run: bool,
    /// Do not file the confirmed bugs in the backlog
    #[arg(long)]
    no_capture: bool,
    /// Post the report on the pull request, or update what was posted
    #[arg(long, conflicts_with = "dry_run")]
    post: bool,
    #[command(flatten)]
    method: HuntMethodArgs,
    #[command(flatten)]
    pub report: ReportOptions,
}

// The flags that say how to hunt, as opposed to what. `hunt` and `eval` share them.
#[derive(clap::Args)]
pub struct HuntMethodArgs {
    /// Have a test written for each bug, and run it in the sandbox on both sides of the change
    #[arg(long)]
    prove: bool,
    /// Build on no earlier hunt
    #[arg(long)]
    fresh: bool,
    /// The model for every role: anthropic, openai, claude, codex or local, each with an optional :MODEL; or host
    #[arg(long, value_name = "SPEC", env = "BUGJURY_MODEL")]
    model: Option<String>,
    #[command(flatten)]
    search: SearchOptions,
    #[command(flatten)]
    limits: LimitOptions,
}

type HuntOverrides<'a> = (Box<dyn Fn(&mut HuntSettings) + 'a>, Box<dyn Fn(&mut Limits) + 'a>);

impl HuntMethodArgs {
    /// Returns the functions that apply these flags to the configured settings and limits.
    pub fn overrides(&self) -> HuntOverrides<'_> {
        (Box::new(|settings| self.search.apply(settings)), Box::new(|limits| self.limits.apply(limits)))
    }

    pub fn request<'a>(&self, scope: ScopeRequest, (settings, limits): &'a HuntOverrides) -> HuntRequest<'a> {
        let model = model_choice(self.model.as_deref());
        let Self { prove, fresh, .. } = self;
        HuntRequest { model, prove: *prove, fresh: *fresh, ..HuntRequest::of(scope, settings, limits) }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Search and jury")]
struct SearchOptions {
    /// Finders in flight [default: 5]
    #[arg(long, value_name = "N", env = "BUGJURY_FLEET")]
    fleet: Option<usize>,
    /// Seats on a jury [default: 5]
    #[arg(long, value_name = "N", env = "BUGJURY_VOTES")]
    votes: Option<usize>,
    /// Refutations that kill a candidate [default: 2]
    #[arg(long, value_name = "N", env = "BUGJURY_REFUTATIONS")]
    refutations: Option<usize>,
    /// Juries before only critical and high candidates get one [default: 20]
    #[arg(long, value_name = "N", env = "BUGJURY_VERIFY_BUDGET")]
    verify_budget: Option<usize>,
    /// Deep passes in a row with nothing new that end the search [default: 3]
    #[arg(long, value_name = "N", env = "BUGJURY_DRY_STREAK")]
    dry_streak: Option<usize>,
    /// Which seats vote [default: full]
    #[arg(long, value_name = "MODE", env = "BUGJURY_JURY")]
    jury: Option<JuryMode>,
}

impl SearchOptions {
    fn apply(&self, settings: &mut HuntSettings) {
        settings.fleet = self.fleet.unwrap_or(settings.fleet);
        settings.votes = self.votes.unwrap_or(settings.votes);
        settings.refutations = self.refutations.unwrap_or(settings.refutations);
        settings.verify_budget = self.verify_budget.unwrap_or(settings.verify_budget);
        settings.dry_streak = self.dry_streak.unwrap_or(settings.dry_streak);
        settings.jury = self.jury.unwrap_or(settings.jury);
    }
}

pub async fn run(context: &CommandContext<'_>, args: &HuntArgs, output: &Output) -> Result<Exit> {
    let scope = match args {
        HuntArgs { staged: true, .. } => ScopeRequest::Staged,
        HuntArgs { uncommitted: true, .. } => ScopeRequest::Uncommitted,
        HuntArgs { scope, .. } if !scope.is_empty() => ScopeRequest::Words(scope.clone()),
        HuntArgs { base, with_uncommitted, .. } => {
            ScopeRequest::Branch { base: base.clone(), with_uncommitted: *with_uncommitted }
        }
    };
    let overrides = args.method.overrides();
    let fail_on = args.report.fail_on;
    let request =
        HuntRequest { fail_on, capture: !args.no_capture, post: args.post, ..args.method.request(scope, &overrides) };
    if args.dry_run {
        return output.result(&hunt::dry_run(context, &request).await?, terminal::dry_run);
    }
    output.finish(&hunt::start(context, &request).await?.into())
}
