//! The `rules suggest` command, which gathers the reasons for which findings were turned down and has rules drafted.

use bugjury_backlog::store::Backlog;
use bugjury_core::config::{Limits, Overrides};
use bugjury_core::error::Result;
use bugjury_engine::context::CommandContext;
use bugjury_engine::model::ModelChoice;
use bugjury_workflows::review_rules::StatedReason;
use bugjury_workflows::rule_drafting;

use super::result::CommandResult;

pub async fn suggest(
    context: &CommandContext<'_>,
    model: Option<ModelChoice>,
    limits: Overrides<'_, Limits>,
) -> Result<CommandResult> {
    let mut items = Backlog { root: context.repo.root.clone() }.read()?.items;
    items.sort_by(|a, b| b.created.cmp(&a.created));
    let reasons = items.iter().filter_map(StatedReason::of_item).collect();
    Ok(rule_drafting::start(context, reasons, model, limits).await?.into())
}
