//! The `bugjury hunt` command.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use bugjury_core::config::{HuntSettings, JuryMode, Limits};
use bugjury_core::error::{Code, Error, Exit, Result};
use bugjury_core::text;
use bugjury_engine::context::CommandContext;
use bugjury_workflows::bug::BugOptions;
use bugjury_workflows::hunt::scope::ScopeRequest;
use bugjury_workflows::hunt::{self, HuntRequest, MAX_CONTEXT_BYTES};

use super::confirm::show_and_confirm;
use super::options::{EffortOptions, LimitOptions, ReportOptions, model_choice};
use super::prompt::Prompter;
use crate::app;
use crate::render::terminal;

#[derive(clap::Args)]
pub struct HuntArgs {
    /// A range (A...B or A..B), one commit, a pull or merge request (pr:N, mr:N), or paths [default: BASE...HEAD]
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
    /// What the change is meant to do, or @FILE for a file that says so
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    context: Vec<String>,
    /// Post the report on the pull or merge request, or update what was posted
    #[arg(long, conflicts_with = "dry_run")]
    post: bool,
    /// Have a small fix suggested for each shown bug, and checked by running it. With --post, it applies with one click
    #[arg(long, conflicts_with = "dry_run")]
    suggest: bool,
    /// Go on to fix the bugs: draft each one's statements and test, ask for one yes, and judge the fixes
    #[arg(long, conflicts_with_all = ["dry_run", "format", "staged", "uncommitted"])]
    fix: bool,
    /// With --fix, ask nothing; exit with 3 where a person is needed
    #[arg(long, requires = "fix")]
    no_prompt: bool,
    #[command(flatten)]
    method: HuntMethodArgs,
    #[command(flatten)]
    pub report: ReportOptions,
}

// The flags that say how to hunt, as opposed to what. `hunt` and `eval` share them.
#[derive(clap::Args)]
pub struct HuntMethodArgs {
    #[command(flatten)]
    effort: EffortOptions,
    /// Run experiments even with a weak sandbox or none, for a fork, or with --staged
    #[arg(long)]
    run_code: bool,
    /// Have a test written for each bug, and run it in the sandbox on both sides of the change
    #[arg(long)]
    prove: bool,
    /// Build on no earlier hunt
    #[arg(long)]
    fresh: bool,
    /// The model for every role: anthropic, openai, claude, codex or local, each with an optional :MODEL; host; or none,
    /// which only runs the project's tests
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
        let apply = |settings: &mut HuntSettings| {
            settings.effort = self.effort.effort.unwrap_or(settings.effort);
            settings.read_only |= self.effort.read_only;
            self.search.apply(settings);
        };
        (Box::new(apply), Box::new(|limits| self.limits.apply(limits)))
    }

    pub fn request<'a>(&self, scope: ScopeRequest, (settings, limits): &'a HuntOverrides) -> HuntRequest<'a> {
        let model = model_choice(self.model.as_deref());
        let Self { prove, fresh, run_code, .. } = *self;
        HuntRequest { model, prove, fresh, run_code, ..HuntRequest::of(scope, settings, limits) }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Search and jury")]
struct SearchOptions {
    /// Finders in flight [default: 5]
    #[arg(long, value_name = "N", env = "BUGJURY_FLEET")]
    fleet: Option<usize>,
    /// Seats on every jury [default: 5; under the standard effort, 2 can decide on a shown finding]
    #[arg(long, value_name = "N", env = "BUGJURY_VOTES")]
    votes: Option<usize>,
    /// Refutations that kill a candidate [default: 2]
    #[arg(long, value_name = "N", env = "BUGJURY_REFUTATIONS")]
    refutations: Option<usize>,
    /// Juries before only critical and high candidates get one [default: 20; under the standard effort, a first pass is exempt]
    #[arg(long, value_name = "N", env = "BUGJURY_VERIFY_BUDGET")]
    verify_budget: Option<usize>,
    /// Deep passes in a row with nothing new that end the search [default: 3 under the thorough effort]
    #[arg(long, value_name = "N", env = "BUGJURY_DRY_STREAK")]
    dry_streak: Option<usize>,
    /// Which seats vote [default: thrifty under the standard effort, and otherwise full]
    #[arg(long, value_name = "MODE", env = "BUGJURY_JURY")]
    jury: Option<JuryMode>,
}

impl SearchOptions {
    fn apply(&self, settings: &mut HuntSettings) {
        settings.fleet = self.fleet.unwrap_or(settings.fleet);
        settings.votes = self.votes.or(settings.votes);
        settings.refutations = self.refutations.unwrap_or(settings.refutations);
        settings.verify_budget = self.verify_budget.or(settings.verify_budget);
        settings.dry_streak = self.dry_streak.or(settings.dry_streak);
        settings.jury = self.jury.or(settings.jury);
    }
}

pub async fn run(context: &CommandContext<'_>, args: &HuntArgs, prompter: &Prompter<'_>) -> Result<Exit> {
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
    let intent = args.context.iter().map(|given| read_context(&context.folder, given)).collect::<Result<Vec<_>>>()?;
    let request = HuntRequest {
        context: intent.join("\n\n"),
        fail_on,
        capture: !args.no_capture,
        post: args.post,
        suggest: args.suggest,
        fix: args.fix,
        ..args.method.request(scope, &overrides)
    };
    if args.dry_run {
        return prompter.output.result(&hunt::dry_run(context, &request).await?, terminal::dry_run);
    }
    let result = app::fixing::hunt(context, &request).await?;
    // Each bug remembers the hunt's model.
    let options =
        BugOptions { model: None, no_sandbox: false, no_run: false, settings: &|_| {}, limits: request.limits };
    show_and_confirm(context, result, &Prompter { is_off: args.no_prompt, ..*prompter }, &options).await
}

/// Returns the text of one `--context`. Only as much of a file is read as it takes to see that it is too large.
fn read_context(folder: &Path, given: &str) -> Result<String> {
    let Some(name) = given.strip_prefix('@') else { return Ok(given.to_owned()) };
    let path = folder.join(name);
    let mut bytes = Vec::new();
    // In UTF-16, a text is twice as large.
    let read = File::open(&path).and_then(|file| file.take(2 * MAX_CONTEXT_BYTES as u64 + 4).read_to_end(&mut bytes));
    read.map_err(Error::io("read", &path))?;
    if text::is_binary(&bytes) {
        return Err(Error::new(
            Code::InputInvalid,
            format!("{} is not text. Give --context a text file.", path.display()),
        ));
    }
    Ok(text::decode_saved(&bytes).into_owned())
}
