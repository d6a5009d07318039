//! Records a bug together with its background: an issue on the code host, a hunt's finding, or a backlog item.

use bugjury_core::error::Result;
use bugjury_core::{secret, text};
use bugjury_engine::context::CommandContext;
use bugjury_engine::forge;
use bugjury_engine::journal::AuthoredFiles;
use bugjury_workflows::bug::{self, BugOptions, BugOrigin, NewBug};
use bugjury_workflows::hunt::latest_bug;
use bugjury_workflows::hunt::report::ConfirmedBug;

use super::finding_lookup::NamedFinding;
use super::result::CommandResult;

const MAX_BACKGROUND_BYTES: usize = 40_000;

/// Where a bug's background is to come from.
#[derive(Default)]
pub struct Background {
    pub issue: Option<u64>,
    /// A finding's id, or a backlog item's.
    pub from: Option<String>,
}

pub async fn record_bug(
    context: &CommandContext<'_>,
    new: NewBug,
    background: Background,
    options: &BugOptions<'_>,
) -> Result<CommandResult> {
    let origin = async || {
        let id = background.from.as_deref();
        let named = id.map(|id| NamedFinding::of(context, id)).transpose()?;
        origin(context, background.issue, id.zip(named.as_ref())).await
    };
    Ok(bug::record_new(context, new, origin, options).await?.into())
}

/// Gathers a bug's background. `from` is the id that the user gave, with the finding that it names.
pub(super) async fn origin(
    context: &CommandContext<'_>,
    issue: Option<u64>,
    from: Option<(&str, &NamedFinding)>,
) -> Result<BugOrigin> {
    let named = from.map(|(_, named)| named);
    let finding = named.map(NamedFinding::text).transpose()?;
    let issue_text = match issue {
        Some(number) => Some(forge::of(&context.repo)?.issue_text(number).await?),
        None => None,
    };
    let background = [finding, issue_text].into_iter().flatten().reduce(|first, second| format!("{first}\n\n{second}"));
    let vault = context.vault();
    let proof = from.map(|(id, named)| proof_of(context, id, named)).transpose()?.flatten();
    Ok(BugOrigin {
        issue,
        item: named.and_then(NamedFinding::item).map(|item| item.id.clone()),
        finding: named.and_then(NamedFinding::finding_id).map(str::to_owned),
        proof: proof.map(|work| vault.put(&work)).transpose()?,
        background: background.map(|text| text::clip(&secret::mask(&text), MAX_BACKGROUND_BYTES).into_owned()),
    })
}

/// Returns the newest failing test that a hunt wrote as proof of the finding or the backlog item `id`.
fn proof_of(context: &CommandContext, id: &str, finding: &NamedFinding) -> Result<Option<AuthoredFiles>> {
    let test_of = |bug: &ConfirmedBug| bug.proof.as_ref()?.test_files();
    let proved = latest_bug(context, |bug| (bug.id == id || finding.is(bug)) && test_of(bug).is_some())?;
    Ok(proved.as_ref().and_then(test_of))
}
