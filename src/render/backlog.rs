//! Formats backlog items, and the results of sweeps, imports and syncs, for a terminal.

use bugjury_backlog::capture::SweepReport;
use bugjury_backlog::store::{ImportReport, Item, ItemList, ItemWithBody, SyncReport};
use bugjury_core::finding::place;
use bugjury_core::text::{count, escape_controls};
use console::Style;

use super::terminal::{TerminalPage, table};
use crate::app::backlog::BacklogResult;

pub fn result(result: &BacklogResult) -> String {
    match result {
        BacklogResult::Listed(listing) => list(listing),
        BacklogResult::Proposals(listing) => review(listing),
        BacklogResult::Shown(shown) => show(shown),
        BacklogResult::Changed(one) => changed(&one.item),
        BacklogResult::ChangedSeveral(listing) => listing.items.iter().map(changed).collect(),
    }
}

fn priority(item: &Item) -> String {
    item.priority.map_or("-".into(), |priority| priority.to_string())
}

fn headline(item: &Item) -> String {
    match item.file.as_ref().filter(|file| !item.title.contains(*file)) {
        Some(file) => format!("{} ({})", item.title, place(file, item.line)),
        None => item.title.clone(),
    }
}

fn list(listing: &ItemList) -> String {
    if listing.items.is_empty() {
        return "No item matches. `bugjury backlog review` lists proposals, and `bugjury install hook` captures findings.\n"
            .into();
    }
    let row = |item: &Item| {
        [item.name().to_owned(), priority(item), item.status.to_string(), item.area.clone(), headline(item)]
    };
    table(["ID", "PRI", "STATUS", "AREA", "TITLE"], listing.items.iter().map(row))
}

fn review(listing: &ItemList) -> String {
    if listing.items.is_empty() {
        return "No proposal waits for review.\n".into();
    }
    table(["ID", "TITLE"], listing.items.iter().map(|item| [item.name().to_owned(), headline(item)]))
        + "\nRule on each with: bugjury backlog accept ID --severity S, or: bugjury backlog reject ID\n"
}

fn show(ItemWithBody { item, body }: &ItemWithBody) -> String {
    let mut page = TerminalPage::new();
    let dim = Style::new().dim();
    page.paragraph("", &headline(item), &Style::new().bold());
    let facts =
        [item.priority.map(|priority| priority.to_string()), Some(item.status.to_string()), Some(item.kind.clone())];
    let facts =
        facts.into_iter().chain([Some(item.area.clone()), item.provenance.source.clone(), item.created.clone()]);
    page.paragraph("", &format!("{} · {}", item.name(), facts.flatten().collect::<Vec<_>>().join(" · ")), &dim);
    page.line(dim.apply_to(escape_controls(&item.path.to_string_lossy())));
    if let Some(reason) = &item.reason {
        page.paragraph("Reason: ", reason, &Style::new());
    }
    if !body.is_empty() {
        page.line("");
        page.block(body);
    }
    page.text
}

fn changed(item: &Item) -> String {
    escape_controls(&format!("{} is {}: {}", item.name(), item.status, headline(item))) + "\n"
}

fn added(backlog: &[String], review: &[String], known: usize) -> String {
    format!("{} and {} added, {known} known already.\n", count(backlog.len(), "item"), count(review.len(), "proposal"))
}

pub fn swept(swept: &SweepReport) -> String {
    let mut text =
        format!("{}: {}", count(swept.candidates, "finding"), added(&swept.backlog, &swept.review, swept.skipped_dup));
    text.extend(swept.reopened.iter().map(|id| format!("Reopened {}, which was found again.\n", escape_controls(id))));
    text.extend(
        swept.updated.iter().map(|id| format!("Updated the priority or the place of {}.\n", escape_controls(id))),
    );
    text.extend(swept.lost.iter().map(|finding| format!("NOT SAVED: {}\n", escape_controls(finding))));
    if swept.unfinished && swept.lost.is_empty() {
        text += "The sweep did not finish. The next one goes on from here.\n";
    }
    text
}

pub fn imported(imported: &ImportReport) -> String {
    added(&imported.backlog, &imported.review, imported.skipped_dup) + &duplicates(&imported.duplicates)
}

fn duplicates(ids: &[String]) -> String {
    ids.iter().map(|id| format!("Closed {}, which repeats another item.\n", escape_controls(id))).collect()
}

pub fn synced(synced: &SyncReport) -> String {
    format!(
        "{}{}, {} archived.\nIndex:  {}\nMirror: {}\n",
        duplicates(&synced.duplicates),
        count(synced.open, "open item"),
        synced.archived.len(),
        escape_controls(&synced.index),
        escape_controls(&synced.mirror)
    )
}
