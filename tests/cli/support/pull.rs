//! A pull request on a GitHub on loopback, which keeps what is posted to it.

use std::sync::{Arc, Mutex};

use axum::http::{Method, StatusCode, Uri};
use serde_json::{Value, json};

use super::{KEY, Project, serve};

#[derive(Default)]
pub struct Forge {
    /// The pull request as GitHub gives it.
    pub ends: Value,
    /// Inline ones have a `path`.
    pub comments: Vec<Value>,
    pub reviews: usize,
    /// The status that a review gets, if not 200.
    pub refusal: Option<u16>,
}

impl Forge {
    fn answer(&mut self, method: &str, path: &str, sent: Value) -> (u16, Value) {
        let mut add = |mut comment: Value| {
            comment["id"] = self.comments.len().into();
            comment["user"] = json!({"login": "github-actions[bot]"});
            self.comments.push(comment);
        };
        match (method, path.trim_start_matches("/repos/acme/shop/")) {
            ("GET", "pulls/7") => return (200, self.ends.clone()),
            ("GET", "issues/3") => {
                return (200, json!({"title": "Totals", "body": "Refunds must be negative.", "comments": 0}));
            }
            ("GET", "pulls/7/comments") => return (200, self.inline().into()),
            ("GET", "issues/7/comments") => {
                return (200, self.comments.iter().filter(|it| it["path"].is_null()).cloned().collect());
            }
            ("POST", "issues/7/comments") => add(sent),
            ("POST", "pulls/7/reviews") if self.refusal.is_some() => {
                return (self.refusal.unwrap(), json!({"message": "No"}));
            }
            ("POST", "pulls/7/reviews") => {
                assert_eq!((&sent["event"], &sent["commit_id"]), (&json!("COMMENT"), &self.ends["head"]["sha"]));
                sent["comments"].as_array().unwrap().iter().cloned().for_each(add);
                self.reviews += 1;
            }
            ("PATCH", path) => {
                let comment = &mut self.comments[path.rsplit('/').next().unwrap().parse::<usize>().unwrap()];
                assert_eq!(path.starts_with("pulls/comments/"), comment["path"].is_string());
                comment["body"] = sent["body"].clone();
            }
            _ => return (403, json!({"message": "Resource not accessible by integration"})),
        }
        (200, json!({}))
    }

    pub fn inline(&self) -> Vec<Value> {
        self.comments.iter().filter(|comment| comment["path"].is_string()).cloned().collect()
    }

    pub fn summary(&self) -> &str {
        self.comments.iter().rfind(|comment| comment["path"].is_null()).unwrap()["body"].as_str().unwrap()
    }
}

/// Pull request 7 is the branch `work` of a repository beside a clone that has only `main`.
pub struct Pull {
    pub project: Project,
    pub forge: Arc<Mutex<Forge>>,
    _runtime: tokio::runtime::Runtime,
}

impl Pull {
    pub fn of(project: Project) -> Self {
        let forge = Arc::new(Mutex::new(Forge::default()));
        let shared = forge.clone();
        let (url, _runtime) =
            serve(axum::Router::new().fallback(move |method: Method, uri: Uri, body: String| async move {
                let (status, reply) = shared.lock().unwrap().answer(
                    method.as_str(),
                    uri.path(),
                    serde_json::from_str(&body).unwrap_or_default(),
                );
                (StatusCode::from_u16(status).unwrap(), reply.to_string())
            }));
        project.git(&["clone", "-q", "--no-local", "--single-branch", "--branch", "main", ".", "../clone"]);
        let project = project.env("GITHUB_API_URL", &url).env("GH_TOKEN", KEY).env("GH_REPO", "acme/shop");
        let pull = Self { project, forge, _runtime };
        pull.push(&[]);
        pull
    }

    pub fn push(&self, files: &[(&str, &str)]) {
        self.project.commit("Push", files);
        self.project.git(&["update-ref", "refs/pull/7/head", "work"]);
        let [base, head] =
            ["main", "work"].map(|name| json!({"sha": self.project.git(&["rev-parse", name]), "ref": name, "repo": {"full_name": "acme/shop"}}));
        self.forge.lock().unwrap().ends = json!({"base": base, "head": head});
    }

    #[track_caller]
    pub fn post(&self, more: &str, status: i32) -> (Value, std::sync::MutexGuard<'_, Forge>) {
        (self.project.json(&format!("-C ../clone hunt pr:7 --post {more}"), status), self.forge.lock().unwrap())
    }
}
