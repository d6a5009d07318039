//! Records a bug together with its background: an issue on the code host, a hunt's finding, or a backlog item.

use bugjury_backlog::store::{Backlog, hunt_reference};
use bugjury_core::error::Result;
use bugjury_core::finding::place;
use bugjury_core::{secret, text};
use bugjury_engine::context::CommandContext;
use bugjury_engine::forge;
use bugjury_engine::journal::AuthoredFiles;
use bugjury_engine::run::stored_report;
use bugjury_workflows::bug::{self, BugOptions, BugOrigin, NewBug};
use bugjury_workflows::hunt::HuntInputs;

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
    let origin = async || origin(context, background.issue, background.from.as_deref()).await;
    Ok(bug::record_new(context, new, origin, options).await?.into())
}

async fn origin(context: &CommandContext<'_>, issue: Option<u64>, from: Option<&str>) -> Result<BugOrigin> {
    let (item, finding) = from.map(|id| finding_text(context, id)).transpose()?.unzip();
    let issue_text = match issue {
        Some(number) => Some(forge::of(&context.repo)?.issue_text(number).await?),
        None => None,
    };
    let background = [finding, issue_text].into_iter().flatten().reduce(|first, second| format!("{first}\n\n{second}"));
    let item = item.flatten();
    let vault = context.vault();
    let proof = from.map(|id| proof_of(context, id, item.as_deref())).transpose()?.flatten();
    Ok(BugOrigin {
        issue,
        item,
        proof: proof.map(|work| vault.put(&work)).transpose()?,
        background: background.map(|text| text::clip(&secret::mask(&text), MAX_BACKGROUND_BYTES).into_owned()),
    })
}

/// Returns the newest failing test that a hunt wrote as proof of the finding `id`, or of the finding that the backlog
/// item `item` was filed from.
fn proof_of(context: &CommandContext, id: &str, item: Option<&str>) -> Result<Option<AuthoredFiles>> {
    let items = Backlog { root: context.repo.root.clone() }.read()?.items;
    let reference =
        items.iter().find(|entry| Some(&*entry.id) == item).and_then(|entry| entry.provenance.reference.clone());
    let journal = context.journal()?;
    for row in journal.runs()? {
        let mut bugs = stored_report::<HuntInputs>(journal.log(&row.id))?
            .into_iter()
            .flat_map(|report| [report.bugs, report.pre_existing].concat());
        let bug = bugs.find(|bug| bug.id == id || Some(hunt_reference(&bug.id)) == reference);
        if let Some(work) = bug.and_then(|bug| bug.proof?.test_files()) {
            return Ok(Some(work));
        }
    }
    Ok(None)
}

/// Looks up a finding or a backlog item by its id. Returns the id of the backlog item, if there is one, and the text.
pub fn finding_text(context: &CommandContext, id: &str) -> Result<(Option<String>, String)> {
    let contents = Backlog { root: context.repo.root.clone() }.read()?;
    let reference = hunt_reference(id);
    let filed = contents
        .items
        .iter()
        .position(|item| item.provenance.reference.as_ref() == Some(&reference) || item.aliases.contains(&reference));
    let not_found = match filed.map_or_else(|| contents.find(id), Ok) {
        Ok(at) => {
            let item = &contents.items[at];
            let at = item.file.as_ref().map(|file| format!(" ({})", place(file, item.line))).unwrap_or_default();
            return Ok((Some(item.id.clone()), format!("{}{at}\n\n{}", item.title, item.body()?)));
        }
        Err(error) => error,
    };
    let journal = context.journal()?;
    for row in journal.runs()? {
        let bugs = stored_report::<HuntInputs>(journal.log(&row.id))?
            .map(|report| [report.bugs, report.pre_existing].concat())
            .unwrap_or_default();
        if let Some(bug) = bugs.iter().find(|bug| bug.id == id) {
            return Ok((
                None,
                format!("{} ({})\n\n{}\n\n{}", bug.title, place(&bug.file, bug.line), bug.description, bug.evidence),
            ));
        }
    }
    Err(not_found)
}
