//! Implements `Forge` for GitHub and GitHub Enterprise, through the REST API.

mod server;
mod threads;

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

use self::threads::GitHubComment;
use super::client::ApiClient;
use super::interface::{
    AnchoredComment, CommentAuthor, CommentThread, Forge, PullRequest, PullRequestPatch, VariableLookup, is_commit_id,
};
use super::remote::RemoteAddress;
use super::suggestion::Suggestion;

const DIFF: &str = "application/vnd.github.diff";

struct GitHub {
    client: ApiClient,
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
struct GitHubPermission {
    /// One of `admin`, `write`, `read` and `none`. Every role counts as one of these.
    permission: String,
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

pub fn connect(_: &Repo, remote: Option<&RemoteAddress>, variables: VariableLookup) -> Result<Option<Box<dyn Forge>>> {
    Ok(server::client(remote, variables)?.map(|client| Box::new(GitHub { client }) as _))
}

impl GitHub {
    /// Returns whether GitHub took the review. It rejects the whole of it for one comment outside its diff.
    async fn add_review(&self, number: u64, commit: &str, comments: &[AnchoredComment]) -> Result<bool> {
        let to_json = |AnchoredComment { path, lines: (first, last), is_removed, body }: &AnchoredComment| {
            let side = if *is_removed { "LEFT" } else { "RIGHT" };
            let mut comment = json!({"path": path, "line": last, "side": side, "body": body});
            if first < last {
                comment["start_line"] = json!(first);
                comment["start_side"] = json!(side);
            }
            comment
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

#[async_trait(?Send)]
impl Forge for GitHub {
    fn request_name(&self, number: u64) -> String {
        format!("pull request {number}")
    }

    async fn issue_text(&self, number: u64) -> Result<String> {
        let GitHubIssue { title, body, comments } = self.client.json(&format!("issues/{number}")).await?;
        let mut text = format!("{title}\n\n{}", body.unwrap_or_default());
        if comments != Some(0) {
            for GitHubComment { body, .. } in self.client.first_pages(&format!("issues/{number}/comments")).await? {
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
        if !is_commit_id(&base.sha) || !is_commit_id(&head.sha) {
            return Err(self.client.failed("it named no commits."));
        }
        Ok(PullRequest {
            label: format!("pr:{number}"),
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
            return Err(self
                .client
                .failed(&format!("pull request {number} was pushed to while it was read. Try again.")));
        }
        Ok(PullRequestPatch { label: format!("pr:{number}"), head, diff })
    }

    fn require_token(&self) -> Result<()> {
        self.client.require_token()
    }

    async fn threads(&self, number: u64) -> Result<Vec<CommentThread>> {
        threads::all(&self.client, number).await
    }

    async fn resolved_threads(&self, number: u64) -> Result<Vec<u64>> {
        threads::resolved(&self.client, number).await
    }

    /// A comment's `author_association` would not do: a member or a collaborator may have read access only.
    async fn can_write(&self, author: &CommentAuthor) -> Result<bool> {
        if !author.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_') {
            return Ok(false);
        }
        let path = format!("collaborators/{}/permission", author.name);
        let found: Option<GitHubPermission> = self.client.json_if_found(&path).await?;
        Ok(found.is_some_and(|found| matches!(found.permission.as_str(), "admin" | "write")))
    }

    fn lines_for(&self, suggestion: &Suggestion, _line: usize) -> (usize, usize) {
        (suggestion.first_line, suggestion.last_line)
    }

    fn suggestion_tag(&self, suggestion: &Suggestion, lines: (usize, usize)) -> Option<String> {
        (lines == (suggestion.first_line, suggestion.last_line)).then(|| "suggestion".into())
    }

    async fn update_comment(&self, _number: u64, thread: &CommentThread, body: &str) -> Result<()> {
        let collection = if thread.path.is_some() { "pulls" } else { "issues" };
        let path = format!("{collection}/comments/{}", thread.first.id);
        self.client.write(Method::PATCH, &path, &json!({"body": body})).await?.map(drop)
    }

    async fn delete_inline_comment(&self, _number: u64, id: u64) -> Result<()> {
        self.client.delete(&format!("pulls/comments/{id}")).await
    }

    async fn add_general_comment(&self, number: u64, body: &str) -> Result<()> {
        self.client.write(Method::POST, &format!("issues/{number}/comments"), &json!({"body": body})).await?.map(drop)
    }

    async fn add_inline_comments(&self, number: u64, commit: &str, comments: &[AnchoredComment]) -> Result<Vec<bool>> {
        let is_taken = self.add_review(number, commit, comments).await?;
        if is_taken || comments.len() == 1 {
            return Ok(vec![is_taken; comments.len()]);
        }
        let mut taken = Vec::new();
        for comment in comments.chunks(1) {
            taken.push(self.add_review(number, commit, comment).await?);
        }
        Ok(taken)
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
