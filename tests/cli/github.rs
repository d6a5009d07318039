//! `--issue` and `--candidate pr:N`, against a GitHub on loopback.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::IntoResponse;
use serde_json::json;

use crate::support::shop::{PYTEST, WORDS};
use crate::support::story::honest;
use crate::support::{KEY, Project, serve};

type Reply = (u16, Vec<(&'static str, String)>, String);

/// `reply` is given the path below the repository, the `accept` header, and how often that was asked for before.
fn with_github(
    project: Project,
    reply: impl Fn(&str, &str, usize) -> Reply + Send + Sync + 'static,
) -> (Project, tokio::runtime::Runtime) {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let reply = Arc::new(reply);
    let (url, runtime) =
        serve(axum::Router::new().fallback(axum::routing::get(move |uri: Uri, headers: HeaderMap| async move {
            assert_eq!(headers["authorization"], format!("Bearer {KEY}"));
            let path = uri.to_string().replace("/api/v3/repos/acme/shop/", "");
            let mut seen = seen.lock().unwrap();
            let (status, sent, body) =
                reply(&path, headers["accept"].to_str().unwrap(), seen.iter().filter(|other| **other == path).count());
            seen.push(path);
            (StatusCode::from_u16(status).unwrap(), axum::response::AppendHeaders(sent), body).into_response()
        })));
    project.git(&["remote", "add", "origin", "git@example.com:acme/shop.git"]);
    (project.env("GITHUB_API_URL", &format!("{url}/api/v3")).env("GH_TOKEN", KEY), runtime)
}

fn ok(body: serde_json::Value) -> Reply {
    (200, Vec::new(), body.to_string())
}

#[test]
fn an_issue_is_read_through_a_redirect_a_rate_limit_and_pages_and_the_commit_closes_it() {
    let (project, server) = honest();
    let (project, _github) = with_github(project, |path, _, earlier| match (path, earlier) {
        ("issues/7", _) => (301, vec![("location", "/api/v3/repos/acme/shop/issues/8".into())], String::new()),
        ("issues/8", 0) => {
            (403, vec![("retry-after", "0".into())], json!({"message": "secondary rate limit"}).to_string())
        }
        ("issues/8", _) => ok(json!({"title": "Totals are off", "body": null, "comments": 2})),
        ("issues/7/comments?per_page=100", 0) => (502, Vec::new(), String::new()),
        ("issues/7/comments?per_page=100", _) => (
            200,
            vec![("link", r#"</last>; rel="last", </page2>; rel="next""#.into())],
            json!([{"body": "On page one"}]).to_string(),
        ),
        _ => ok(json!([{"body": "On page two"}])),
    });
    project.follow(&project.json(&format!("bug {WORDS} --issue 7"), 3), 0);
    let task = server.asked_of("reproduce-1")[0].task();
    assert!(["Totals are off", "On page one", "On page two"].iter().all(|words| task.contains(words)), "{task}");
    assert_eq!(project.trailers("Fixes"), "#7");
}

#[test]
fn a_pull_request_is_judged_at_the_head_that_is_noted() {
    let project = PYTEST.reproduced();
    project.patch(&[(PYTEST.source, &PYTEST.with("a + b"))]);
    let diff = project.read("../fix.patch");
    let (project, _github) = with_github(project, move |path, accept, earlier| match path {
        _ if accept == "application/vnd.github.diff" => (200, Vec::new(), diff.clone()),
        "pulls/3" => ok(json!({"head": {"sha": "abc123"}})),
        _ => ok(json!({"head": {"sha": format!("pushed{earlier}")}})),
    });
    let judging = |number| format!("{} --check", PYTEST.judging().replace("../fix.patch", number));
    assert_eq!(project.json(&judging("pr:3"), 0)["attempts"][0]["source"], "pr:3 at abc123");
    project.refuses(&judging("pr:4"), "GITHUB-FAILED", "pushed to");
}

#[test]
fn what_github_refuses_is_named_and_leaves_no_trace() {
    let message = |text: &str| json!({"message": text}).to_string();
    let (project, _github) = with_github(Project::cart(), move |path, _, _| match path {
        "issues/1" => (404, Vec::new(), message("Not Found")),
        "issues/2" => (401, Vec::new(), message(&format!("Bad credentials {KEY}"))),
        "issues/3" => (
            403,
            vec![("x-ratelimit-remaining", "0".into()), ("x-ratelimit-reset", "99999999999".into())],
            message("API rate limit exceeded"),
        ),
        "issues/4" => (410, Vec::new(), message("This issue was deleted")),
        "issues/5" => (301, vec![("location", "http://other.invalid/".into())], String::new()),
        _ => (200, Vec::new(), "<html>".into()),
    });
    let before = project.bytes();
    for (number, words) in (1..).zip([
        "Check the number",
        "Bad credentials [masked secret]",
        "rate limit lifts in",
        "was deleted",
        "another server",
        "not the JSON",
    ]) {
        project.refuses(&format!("bug {WORDS} --no-run --issue {number}"), "GITHUB-FAILED", words);
    }
    assert_eq!(project.bytes(), before);
}
