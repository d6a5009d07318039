//! Implements `Forge` for GitHub and GitHub Enterprise, through the REST API.

mod client;

use std::sync::LazyLock;

use async_trait::async_trait;
use bugjury_core::config::env_var;
use bugjury_core::error::Result;
use bugjury_core::git::Repo;
use bugjury_core::text;
use regex::Regex;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::OnceCell;

use self::client::{GitHubClient, failed};
use super::interface::{CommentKind, Forge, InlineComment, PostedComment, PullRequest, PullRequestPatch};

const DIFF: &str = "application/vnd.github.diff";

struct GitHub {
    client: GitHubClient,
    /// The login of the user who owns the token. An app's token, such as that of GitHub Actions, has no user.
    login: OnceCell<Option<String>>,
}

#[derive(Deserialize)]
struct GitHubIssue {
    #[serde(default)]
    title: String,
    body: Option<String>,
    /// The number of comments on the issue.
    comments: Option<u64>,
}

#[derive(Deserialize)]
struct GitHubComment {
    #[serde(default)]
    id: u64,
    body: Option<String>,
    user: Option<GitHubUser>,
}

#[derive(Deserialize)]
struct GitHubUser {
    login: String,
}

#[derive(Deserialize)]
struct GitHubPull {
    #[serde(default)]
    base: GitHubBranch,
    head: GitHubBranch,
    title: Option<String>,
    body: Option<String>,
}

#[derive(Default, Deserialize)]
struct GitHubBranch {
    sha: String,
    #[serde(rename = "ref")]
    name: Option<String>,
    /// This is null if the fork has been deleted.
    repo: Option<GitHubRepository>,
}

#[derive(Deserialize)]
struct GitHubRepository {
    full_name: Option<String>,
}

impl GitHubBranch {
    fn repository(&self) -> Option<&str> {
        self.repo.as_ref()?.full_name.as_deref()
    }
}

impl GitHubPull {
    fn is_from_fork(&self) -> bool {
        self.head.repository().is_none() || self.head.repository() != self.base.repository()
    }
}

/// Returns whether this is a GitHub Actions job for a pull request from a fork.
pub fn is_job_for_fork() -> bool {
    #[derive(Deserialize)]
    struct GitHubEvent {
        pull_request: GitHubPull,
    }
    let event = env_var("GITHUB_EVENT_PATH").and_then(|path| std::fs::read(path).ok());
    let event = event.and_then(|json| serde_json::from_slice::<GitHubEvent>(&json).ok());
    event.is_some_and(|event| event.pull_request.is_from_fork())
}

/// Lists the issues of `repository` that follow one of GitHub's closing words in a description.
fn closed_issues(description: &str, repository: &str) -> Vec<u64> {
    static CLOSES: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(
            r"(?ix) \b (?:close[sd]?|fix(?:e[sd])?|resolve[sd]?) :? \s+
                (?: (?:https?://[^/\s]+/)? ([\w.-]+/[\w.-]+) )? (?: \# | /issues/ ) (\d+) \b",
        )
    });
    let mut numbers = Vec::new();
    for found in CLOSES.captures_iter(description) {
        let is_own = found.get(1).is_none_or(|named| named.as_str().eq_ignore_ascii_case(repository));
        numbers.extend(found[2].parse().ok().filter(|number| is_own && !numbers.contains(number)));
    }
    numbers
}

pub fn connect(repo: &Repo) -> Result<Option<Box<dyn Forge>>> {
    Ok(Some(Box::new(GitHub { client: GitHubClient::of(repo)?, login: OnceCell::new() })))
}

#[async_trait(?Send)]
impl Forge for GitHub {
    async fn issue_text(&self, number: u64) -> Result<String> {
        let GitHubIssue { title, body, comments } = self.client.json(&format!("issues/{number}")).await?;
        let mut text = format!("{title}\n\n{}", body.unwrap_or_default());
        if comments != Some(0) {
            for GitHubComment { body, .. } in self.client.list(&format!("issues/{number}/comments")).await? {
                text += &format!("\n\nA comment:\n{}", body.unwrap_or_default());
            }
        }
        Ok(text)
    }

    async fn pull_request(&self, number: u64) -> Result<PullRequest> {
        let pull: GitHubPull = self.client.json(&format!("pulls/{number}")).await?;
        let is_from_fork = pull.is_from_fork();
        let GitHubPull { base, head, title, body } = pull;
        let body = body.unwrap_or_default();
        let is_commit_id = |sha: &str| sha.len() >= 40 && sha.bytes().all(|byte| byte.is_ascii_hexdigit());
        if !is_commit_id(&base.sha) || !is_commit_id(&head.sha) {
            return Err(failed("it named no commits."));
        }
        Ok(PullRequest {
            is_from_fork,
            closed_issues: closed_issues(&body, base.repository().unwrap_or_default()),
            text: format!("{}\n\n{body}", title.unwrap_or_default()),
            base_commit: base.sha,
            base_branch: base.name,
            head_commit: head.sha,
            head_ref: format!("refs/pull/{number}/head"),
        })
    }

    /// The diff cannot be requested by commit, so the head is read before and after it to detect a push in between.
    async fn pull_request_patch(&self, number: u64) -> Result<PullRequestPatch> {
        let path = format!("pulls/{number}");
        let head = self.client.json::<GitHubPull>(&path).await?.head.sha;
        let diff = self.client.bytes(&path, DIFF).await?;
        if self.client.json::<GitHubPull>(&path).await?.head.sha != head {
            return Err(failed(&format!("pull request {number} was pushed to while it was read. Try again.")));
        }
        Ok(PullRequestPatch { head, diff })
    }

    fn require_token(&self) -> Result<()> {
        self.client.require_token()
    }

    async fn own_comments(&self, number: u64, kind: CommentKind) -> Result<Vec<PostedComment>> {
        let ask_login = async || self.client.json::<GitHubUser>("../../../user").await.ok().map(|user| user.login);
        let login = self.login.get_or_init(ask_login).await;
        let is_own = |user: &GitHubUser| login.as_ref().map_or(user.login.ends_with("[bot]"), |own| user.login == *own);
        let all: Vec<GitHubComment> = self.client.list(&format!("{}/{number}/comments", collection(kind))).await?;
        let own = all.into_iter().filter(|comment| comment.user.as_ref().is_none_or(is_own));
        Ok(own.filter_map(|comment| Some(PostedComment { id: comment.id, body: comment.body? })).collect())
    }

    async fn update_comment(&self, _number: u64, kind: CommentKind, id: u64, body: &str) -> Result<()> {
        let path = format!("{}/comments/{id}", collection(kind));
        self.client.write(Method::PATCH, &path, &json!({"body": body})).await?
    }

    async fn add_general_comment(&self, number: u64, body: &str) -> Result<()> {
        self.client.write(Method::POST, &format!("issues/{number}/comments"), &json!({"body": body})).await?
    }

    async fn add_inline_comments(&self, number: u64, commit: &str, comments: &[InlineComment]) -> Result<bool> {
        let to_json = |comment: &InlineComment| {
            let side = if comment.is_removed { "LEFT" } else { "RIGHT" };
            json!({"path": comment.path, "line": comment.line, "side": side, "body": comment.body})
        };
        let review = json!({
            "commit_id": commit,
            "event": "COMMENT",
            "body": format!("bugjury confirmed {}.", text::count(comments.len(), "bug")),
            "comments": comments.iter().map(to_json).collect::<Vec<_>>(),
        });
        Ok(self.client.write(Method::POST, &format!("pulls/{number}/reviews"), &review).await?.is_ok())
    }
}

/// Returns the API path that holds comments of this kind. The API treats a general comment on a pull request as a
/// comment on an issue.
fn collection(kind: CommentKind) -> &'static str {
    match kind {
        CommentKind::Inline => "pulls",
        CommentKind::General => "issues",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_repositorys_closed_issues_are_listed() {
        let description = "Fixes #1, closes: acme/shop#2. Resolved https://github.com/Acme/shop/issues/3, fixes #1. \
            See #4. Fixes other/repo#5, prefixes #6, fix #99999999999999999999999.";
        assert_eq!(closed_issues(description, "acme/shop"), [1, 2, 3]);
    }
}
