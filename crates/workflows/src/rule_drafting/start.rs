//! Starts the drafting of rules. Everything that can be rejected is checked before a run is recorded.

use std::collections::HashSet;

use bugjury_core::config::{Config, Limits, Overrides};
use bugjury_core::error::Result;
use bugjury_core::git::{Change, Revisions};
use bugjury_core::markdown::prose;
use bugjury_core::text::count;
use bugjury_engine::context::CommandContext;
use bugjury_engine::journal::Journal;
use bugjury_engine::model::ModelChoice;
use bugjury_engine::run::{Run, RunEnd, RunLabel};

use super::inputs::{RuleDraftingInputs, read_rules_file};
use super::plan::{RuleDraftingPlan, RulesReport};
use crate::review_rules::{self, StatedReason};

const MAX_REASONS: usize = 40;

/// Drafts rules from those of `reasons` that no rule in the file comes from. The newest reasons must come first.
pub async fn start(
    context: &CommandContext<'_>,
    mut reasons: Vec<StatedReason>,
    model: Option<ModelChoice>,
    limits: Overrides<'_, Limits>,
) -> Result<RunEnd<RulesReport>> {
    let mut config = Config::of_project(&context.repo.root)?;
    limits(&mut config.limits);
    config.limits.check()?;
    let file = read_rules_file(&context.repo.root)?;
    let sources = file.split("<!-- From: ").skip(1).filter_map(|rest| Some(rest.split_once("-->")?.0));
    let mut seen: HashSet<_> = sources.flat_map(str::split_whitespace).map(str::to_owned).collect();
    reasons.retain(|it| seen.insert(prose(&it.id)));
    if reasons.len() > MAX_REASONS {
        context.notice(format!("Of {}, the newest {MAX_REASONS} are read.", count(reasons.len(), "reason")));
        reasons.truncate(MAX_REASONS);
    }
    let plan = RuleDraftingPlan { reasons, existing: review_rules::parse(&file)? };
    if plan.reasons.is_empty() {
        return Ok(RunEnd::Reported(plan.empty_report()));
    }

    let (mut models, reason) = context.backends.choose(model.as_ref(), &config.models)?;
    context.notice(format!("Using {}, since {reason}.", models.deep));
    models.keep_only_deep();
    context.backends.inspect(&mut models, &config).await?;
    let clients = context.backends.connect(&models, &config, &config.limits).await?;
    let head = context.repo.head()?;
    let revisions = Revisions { base: Some(head.clone()), head };
    let change = Change::open(&context.repo, &revisions)?;
    let title = format!("rules from {}", count(plan.reasons.len(), "reason"));
    let label = RunLabel { id: Journal::new_run_id(), title, branch: context.repo.symbolic("HEAD")? };
    let inputs = RuleDraftingInputs { revisions, models, root: context.repo.root.clone(), plan };
    let run = Run::create(context, label, inputs, config.limits)?;
    Ok(run.drive(clients, change).await?.map(|reported| reported.report))
}
