//! Which forge a remote leads to, and where each token may go.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{AppendHeaders, IntoResponse};
use serde_json::json;

use crate::support::pull::GITLAB_KEY;
use crate::support::shop::WORDS;
use crate::support::{KEY, Project, serve};

/// A server that notes each request's path and token. Issue 2 has moved to `elsewhere`, and so have the later comments
/// of any other.
struct Host {
    url: String,
    seen: Arc<Mutex<Vec<String>>>,
    _runtime: tokio::runtime::Runtime,
}

impl Host {
    fn start(elsewhere: String) -> Self {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = seen.clone();
        let (url, _runtime) = serve(axum::Router::new().fallback(move |uri: Uri, headers: HeaderMap| async move {
            let token = headers.get("authorization").map_or("", |value| value.to_str().unwrap());
            log.lock().unwrap().push(format!("{} {token}", uri.path()));
            let next = AppendHeaders([("link", format!("<{elsewhere}/page2>; rel=\"next\""))]);
            match uri.path().rsplit('/').next().unwrap() {
                "1" => json!({"title": "Totals"}).to_string().into_response(),
                "2" => (StatusCode::FOUND, AppendHeaders([("location", elsewhere)])).into_response(),
                _ => (next, "[]").into_response(),
            }
        }));
        Self { url, seen, _runtime }
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }
}

fn issue(number: u64) -> String {
    format!("bug {WORDS} --no-run --issue {number}")
}

#[test]
fn the_remotes_host_chooses_the_forge_and_each_token_stays_with_its_server() {
    let other = Host::start(String::new());
    let gitlab = Host::start(other.url.clone());
    let github = Host::start(other.url.clone());
    let project = Project::cart().env("GH_TOKEN", KEY).env("GITLAB_TOKEN", GITLAB_KEY).env("GITLAB_HOST", &gitlab.url);
    let project = project.with_only(&["git"]);
    project.write_program(project.home.join("bin/ssh"), "[ \"$*\" = '-G -- work' ] && echo hostname 127.0.0.1");
    project.git(&["remote", "add", "origin", "https://user:hunter2@forge.invalid/acme/shop.git"]);
    let refusal = project.json(&issue(1), 2)["error"]["message"].to_string();
    assert!(refusal.contains("which forge forge.invalid is") && !refusal.contains("hunter2"), "{refusal}");

    // The remote chooses the server, but even its port is not taken from there.
    for remote in [format!("{}/acme/team/shop.git", other.url), "git@work:acme/team/shop.git".into()] {
        project.git(&["remote", "set-url", "origin", &remote]);
        project.refuses(&issue(2), "GITLAB-FAILED", "another server");
        assert_eq!(gitlab.take(), [format!("/api/v4/projects/acme%2Fteam%2Fshop/issues/2 Bearer {GITLAB_KEY}")]);
    }
    project.refuses(&issue(1), "GITLAB-FAILED", "another server");
    assert_eq!(gitlab.take().len(), 2);

    let project = project.env("GITHUB_API_URL", &github.url);
    project.git(&["remote", "set-url", "origin", "git@github.com:acme/shop.git"]);
    project.refuses(&issue(1), "GITHUB-FAILED", "another server");
    assert_eq!(github.take(), ["1", "1/comments"].map(|path| format!("/repos/acme/shop/issues/{path} Bearer {KEY}")));
    assert_eq!((gitlab.take(), other.take()), (vec![], vec![]));
}
