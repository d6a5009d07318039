//! Handlers for the backlog, the review queue and the page of one item.

use axum::Form;
use axum::extract::{Path, Query, State};
use axum::http::Uri;
use axum::response::{IntoResponse, Redirect, Response};
use bugjury_backlog::store::{ItemFilter, ItemStatus};
use bugjury_core::error::Result;

use super::fields::FormFields;
use super::state::SharedState;
use crate::render::html::pages::{self, BacklogSearch};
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
    let found = all.search(filter, search.map_or("", |search| &search.words));
    let paging = fields.paging(PAGE_SIZE, found.len());
    let changed = fields.given("changed").and_then(|id| all.items.iter().find(|item| item.id == id));
    Ok(pages::backlog(&all, found.chunks(PAGE_SIZE).nth(paging.page - 1).unwrap_or_default(), search, paging, changed))
}

pub async fn show(State(state): SharedState, Path(id): Path<String>) -> Response {
    state.show(state.backlog(move |backlog| Ok(pages::item(&backlog.show(&id)?)))).await
}

/// Accepts or closes an item, and then redirects to the page that the form was posted to.
pub async fn change(State(state): SharedState, uri: Uri, Form(fields): Form<FormFields>) -> Response {
    let typed = fields.typed();
    let changed = state.backlog(move |backlog| {
        let commands = backlog.commands()?;
        let id = fields.text("id");
        let reason = fields.given("reason");
        match &*fields.text("action") {
            "accept" => commands.accept(&id, fields.one_of("severity")?),
            "reject" => commands.close(&id, ItemStatus::Rejected, reason.as_deref()),
            "drop" => commands.close(&id, ItemStatus::Dropped, reason.as_deref()),
            "done" => commands.close(&id, ItemStatus::Done, reason.as_deref()),
            _ => Err(fields.unknown("action")),
        }
    });
    match changed.await {
        Ok(shown) => {
            let kept = uri.query().into_iter().flat_map(|query| query.split('&'));
            let kept = kept.filter(|pair| !pair.starts_with("changed=") && !pair.starts_with("token="));
            let query: String = kept.map(|pair| format!("{pair}&")).collect();
            Redirect::to(&format!("{}?{query}changed={}", uri.path(), segment(&shown.item.id))).into_response()
        }
        Err(error) => state.refuse(&error, &typed).await,
    }
}
