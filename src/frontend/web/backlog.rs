//! Handlers for the backlog, the review queue and the page of one item.

use axum::Form;
use axum::extract::{Path, Query, State};
use axum::http::Uri;
use axum::response::{IntoResponse, Redirect, Response};
use bugjury_backlog::store::{ItemChange, ItemEdit, ItemFilter, ItemList, ItemStatus};
use bugjury_core::error::Result;

use super::fields::FormFields;
use super::state::SharedState;
use crate::render::html::pages::{self, BacklogSearch, LatestChange};
use crate::render::html::{HtmlPage, segment};
use crate::views::BacklogCache;

const PAGE_SIZE: usize = 50;

pub async fn list(State(state): SharedState, Query(fields): Query<FormFields>) -> Response {
    let page = state.backlog(move |backlog| {
        let search =
            BacklogSearch { words: fields.text("q"), status: fields.text("status"), priority: fields.text("priority") };
        let all = search.status == "all";
        let status = (fields.has("status") && !all).then(|| fields.one_of("status")).transpose()?;
        let priority = fields.has("priority").then(|| fields.one_of("priority")).transpose()?;
        let filter = ItemFilter {
            all,
            statuses: Vec::from_iter(status),
            priorities: Vec::from_iter(priority),
            areas: Vec::new(),
            search: search.words.clone(),
        };
        list_page(backlog, &filter, Some(&search), &fields)
    });
    state.show(page).await
}

pub async fn review(State(state): SharedState, Query(fields): Query<FormFields>) -> Response {
    let filter = ItemFilter { statuses: vec![ItemStatus::Proposed], ..ItemFilter::default() };
    state.show(state.backlog(move |backlog| list_page(backlog, &filter, None, &fields))).await
}

fn list_page(
    backlog: &BacklogCache,
    filter: &ItemFilter,
    search: Option<&BacklogSearch>,
    fields: &FormFields,
) -> Result<HtmlPage> {
    let all = backlog.all()?;
    let found: Vec<_> = all.items.iter().filter(|item| filter.admits(item)).collect();
    let paging = fields.paging(PAGE_SIZE, found.len());
    let changed = latest_change(&all, fields);
    Ok(pages::backlog(&all, found.chunks(PAGE_SIZE).nth(paging.page - 1).unwrap_or_default(), search, paging, changed))
}

/// Reads from a page's address which item was just changed, and which status it had before.
fn latest_change<'a>(all: &'a ItemList, fields: &FormFields) -> Option<LatestChange<'a>> {
    let id = fields.given("changed")?;
    Some(LatestChange { item: all.items.iter().find(|item| item.id == id)?, was: fields.one_of("was").ok() })
}

pub async fn show(State(state): SharedState, Path(id): Path<String>, Query(fields): Query<FormFields>) -> Response {
    let page = async {
        let (all, shown) = state.backlog(move |backlog| Ok((backlog.all()?, backlog.show(&id)?))).await?;
        let ids = shown.item.finding_ids().chain([&*shown.item.id]).map(str::to_owned).collect();
        Ok(pages::item(&shown, latest_change(&all, &fields), state.bug_of_finding(ids).await.as_ref()))
    };
    state.show(page).await
}

/// Changes an item, and then redirects to the page that the form was posted to.
pub async fn change(State(state): SharedState, uri: Uri, Form(fields): Form<FormFields>) -> Response {
    let typed = fields.typed();
    let was = fields.one_of::<ItemStatus>("was").map(|status| format!("&was={status}")).unwrap_or_default();
    let changed = state.backlog(move |backlog| {
        let change = item_change(&fields)?;
        Ok(backlog.commands()?.change(&[fields.text("id")], &change, fields.given("stamp").as_deref())?.remove(0))
    });
    match changed.await {
        Ok(shown) => {
            let kept = uri.query().into_iter().flat_map(|query| query.split('&'));
            let kept = kept.filter(|pair| !["changed=", "was=", "token="].iter().any(|name| pair.starts_with(name)));
            let query: String = kept.map(|pair| format!("{pair}&")).collect();
            Redirect::to(&format!("{}?{query}changed={}{was}", uri.path(), segment(&shown.item.id))).into_response()
        }
        Err(error) => state.refuse(&error, &typed).await,
    }
}

fn item_change(fields: &FormFields) -> Result<ItemChange> {
    let reason = fields.given("reason");
    Ok(match &*fields.text("action") {
        "accept" => ItemChange::Accept(fields.one_of("severity")?),
        "reject" => ItemChange::Close { status: ItemStatus::Rejected, reason },
        "drop" => ItemChange::Close { status: ItemStatus::Dropped, reason },
        "done" => ItemChange::Close { status: ItemStatus::Done, reason },
        "reopen" => ItemChange::Reopen { reason },
        "undo" => ItemChange::Undo(fields.one_of("status")?),
        "edit" => ItemChange::Edit(ItemEdit {
            title: fields.as_typed("title"),
            priority: fields.has("priority").then(|| fields.one_of("priority")).transpose()?,
            status: fields.has("status").then(|| fields.one_of("status")).transpose()?,
            kind: fields.as_typed("type"),
            area: fields.as_typed("area"),
            place: fields.as_typed("place"),
            body: fields.as_typed("body"),
        }),
        _ => return Err(fields.unknown("action")),
    })
}
