//! A pull request on a GitHub or a GitLab on loopback, which keeps what is posted to it.

use std::sync::{Arc, Mutex, MutexGuard};

use axum::http::{HeaderMap, Method, StatusCode, Uri};
use serde_json::{Value, json};

use super::api_description::{self, Exchange};
pub use super::forge::{Forge, ForgeKind};
use super::{KEY, Project, serve};

pub const GITLAB_KEY: &str = "made-up-token-for-gitlab";

/// Pull request 7 is the branch `work` of a repository beside a clone that has only `main`.
pub struct Pull {
    pub project: Project,
    pub forge: Arc<Mutex<Forge>>,
    /// The variables that lead to this forge.
    pub variables: Vec<(&'static str, String)>,
    _traffic: Traffic,
    _runtime: tokio::runtime::Runtime,
}

/// What was sent and answered. At the end of a test it is checked against the forge's API description.
struct Traffic(ForgeKind, Arc<Mutex<Vec<Exchange>>>);

impl Drop for Traffic {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            api_description::check(self.0, &self.1.lock().unwrap());
        }
    }
}

impl Pull {
    pub fn of(project: Project) -> Self {
        Self::on(ForgeKind::GitHub, project)
    }

    pub fn on(kind: ForgeKind, project: Project) -> Self {
        let forge = Arc::new(Mutex::new(Forge::new(kind)));
        let shared = forge.clone();
        let exchanges = Arc::new(Mutex::new(Vec::new()));
        let log = exchanges.clone();
        let token = if kind == ForgeKind::GitHub { KEY } else { GITLAB_KEY };
        let handle = move |method: Method, uri: Uri, headers: HeaderMap, body: String| async move {
            assert_eq!(headers["authorization"], format!("Bearer {token}"));
            let sent: Value = serde_json::from_str(&body).unwrap_or_default();
            let (status, reply) = shared.lock().unwrap().answer(method.as_str(), uri.path(), sent.clone());
            let text = reply.as_str().map_or_else(|| reply.to_string(), str::to_owned);
            log.lock().unwrap().push(Exchange { method, uri, sent, status, reply });
            (StatusCode::from_u16(status).unwrap(), text)
        };
        let (url, _runtime) = serve(axum::Router::new().fallback(handle));
        project.git(&["clone", "-q", "--no-local", "--single-branch", "--branch", "main", ".", "../clone"]);
        let names = match kind {
            ForgeKind::GitHub => ["GITHUB_API_URL", "GH_TOKEN", "GH_REPO"],
            ForgeKind::GitLab => ["GITLAB_HOST", "GITLAB_TOKEN", "GITLAB_REPO"],
        };
        let variables: Vec<_> = names.into_iter().zip([url, token.into(), "acme/shop".into()]).collect();
        let project = variables.iter().fold(project, |project, (name, value)| project.env(name, value));
        let pull = Self { project, forge, variables, _traffic: Traffic(kind, exchanges), _runtime };
        pull.push(&[]);
        pull
    }

    pub fn push(&self, files: &[(&str, &str)]) {
        self.project.commit("Push", files);
        let mut forge = self.forge.lock().unwrap();
        let folder = if forge.kind == ForgeKind::GitHub { "pull" } else { "merge-requests" };
        self.project.git(&["update-ref", &format!("refs/{folder}/7/head"), "work"]);
        let [base, head] = ["main", "work"].map(
            |name| json!({"sha": self.project.git(&["rev-parse", name]), "ref": name, "repo": {"full_name": "acme/shop"}}),
        );
        // A comment follows the head for as long as its file stays the same.
        let earlier_head = forge.ends["head"]["sha"].clone();
        for comment in forge.comments.iter_mut().filter(|comment| comment["commit_id"] == earlier_head) {
            if comment["path"].is_string() && files.iter().all(|(path, _)| comment["path"] != *path) {
                comment["commit_id"] = head["sha"].clone();
            }
        }
        forge.ends = json!({"base": base, "head": head});
        forge.diff = self.project.git(&["-c", "core.quotePath=false", "diff", "main...work"]) + "\n";
    }

    #[track_caller]
    pub fn post(&self, more: &str, status: i32) -> (Value, MutexGuard<'_, Forge>) {
        let request = if self.forge.lock().unwrap().kind == ForgeKind::GitHub { "pr:7" } else { "mr:7" };
        (self.project.json(&format!("-C ../clone hunt {request} --post {more}"), status), self.forge.lock().unwrap())
    }
}
