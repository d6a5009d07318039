//! Implements `Forge` for GitLab, hosted or self-managed, through the REST API.

mod notes;
mod position;
mod server;

use std::sync::LazyLock;

use async_trait::async_trait;
use bugjury_core::config::env_var;
use bugjury_core::error::Result;
use bugjury_core::git::{Change, Repo, Revisions};
use bugjury_core::text;
use regex::Regex;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use self::notes::{GitLabDiscussion, GitLabNote, GitLabUser};
use self::position::DiffVersion;
use super::client::ApiClient;
use super::interface::{
    AnchoredComment, CommentAuthor, CommentThread, Forge, PullRequest, PullRequestPatch, VariableLookup, is_commit_id,
};
use super::remote::RemoteAddress;
use super::suggestion::Suggestion;

/// The access level of the Developer role, which is the lowest that may push.
const DEVELOPER: u32 = 30;
/// GitLab cuts a suggestion off this many lines from its comment, and would then replace the wrong lines.
const MAX_SUGGESTION_REACH: usize = 100;

/// Matches the start of a line that could be a quick action, such as `/merge`. Some versions of GitLab find one even in
/// a code block, if the block holds a shorter fence.
static QUICK_ACTION: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"(?m)^/\w+(?:[^\S\n]|$)"));

struct GitLab {
    client: ApiClient,
    repo: Repo,
}

#[derive(Deserialize)]
struct GitLabIssue {
    #[serde(default)]
    title: String,
    description: Option<String>,
    /// These two are missing if the issue is in another tracker.
    iid: Option<u64>,
    project_id: Option<u64>,
    confidential: Option<bool>,
    user_notes_count: Option<u64>,
}

#[derive(Deserialize)]
struct MergeRequest {
    #[serde(default)]
    title: String,
    description: Option<String>,
    target_branch: Option<String>,
    /// This is null if the fork has been deleted.
    source_project_id: Option<u64>,
    target_project_id: u64,
    /// This is null until GitLab has worked out the diff.
    diff_refs: Option<DiffRefs>,
}

#[derive(Deserialize)]
struct DiffRefs {
    base_sha: Option<String>,
    head_sha: Option<String>,
}

#[derive(Deserialize)]
struct ProjectMember {
    access_level: u32,
    /// The state of the account, and that of its membership.
    state: Option<String>,
    membership_state: Option<String>,
}

/// Returns whether this is a GitLab CI job for a merge request, or an external pull request, from a fork.
pub fn is_job_for_fork() -> bool {
    let differ = |target, source| env_var(target).is_some_and(|target| env_var(source) != Some(target));
    differ("CI_MERGE_REQUEST_PROJECT_ID", "CI_MERGE_REQUEST_SOURCE_PROJECT_ID")
        || differ("CI_EXTERNAL_PULL_REQUEST_TARGET_REPOSITORY", "CI_EXTERNAL_PULL_REQUEST_SOURCE_REPOSITORY")
}

pub fn connect(
    repo: &Repo,
    remote: Option<&RemoteAddress>,
    variables: VariableLookup,
) -> Result<Option<Box<dyn Forge>>> {
    Ok(server::client(remote, variables)?.map(|client| Box::new(GitLab { client, repo: repo.clone() }) as _))
}

impl GitLab {
    /// Returns a merge request with the commits of its diff.
    async fn merge_request(&self, number: u64) -> Result<(MergeRequest, String, String)> {
        let mut request: MergeRequest = self.client.json(&format!("merge_requests/{number}")).await?;
        match request.diff_refs.take().and_then(|refs| refs.base_sha.zip(refs.head_sha)) {
            Some((base, head)) if is_commit_id(&base) && is_commit_id(&head) => Ok((request, base, head)),
            _ => Err(self.client.failed(&format!("merge request {number} has no diff yet. Try again in a moment."))),
        }
    }

    async fn discussions(&self, number: u64) -> Result<Vec<GitLabDiscussion>> {
        self.client.list(&format!("merge_requests/{number}/discussions")).await
    }

    async fn with_comments(&self, number: u64, issue: GitLabIssue) -> Result<String> {
        let mut text = format!("{}\n\n{}", issue.title, issue.description.unwrap_or_default());
        // GitLab shows no comments without a token, even in a public project.
        if issue.user_notes_count != Some(0) && self.client.has_token() {
            let notes: Vec<GitLabNote> = self.client.first_pages(&format!("issues/{number}/notes?sort=asc")).await?;
            for body in notes.into_iter().filter(GitLabNote::is_public_comment).filter_map(|note| note.body) {
                text += &format!("\n\nA comment:\n{body}");
            }
        }
        Ok(text)
    }
}

#[async_trait(?Send)]
impl Forge for GitLab {
    fn request_name(&self, number: u64) -> String {
        format!("merge request {number}")
    }

    async fn issue_text(&self, number: u64) -> Result<String> {
        self.with_comments(number, self.client.json(&format!("issues/{number}")).await?).await
    }

    async fn closed_issue_text(&self, number: u64) -> Result<String> {
        let issue: GitLabIssue = self.client.json(&format!("issues/{number}")).await?;
        if issue.confidential == Some(true) {
            return Err(self.client.error("It is confidential, and a finding could repeat it in a comment."));
        }
        self.with_comments(number, issue).await
    }

    async fn pull_request(&self, number: u64) -> Result<PullRequest> {
        let (request, base_commit, head_commit) = self.merge_request(number).await?;
        let project = Some(request.target_project_id);
        let closed: Vec<GitLabIssue> =
            self.client.first_pages(&format!("merge_requests/{number}/closes_issues")).await?;
        Ok(PullRequest {
            label: format!("mr:{number}"),
            base_commit,
            base_branch: request.target_branch,
            head_commit,
            head_ref: format!("refs/merge-requests/{number}/head"),
            is_from_fork: request.source_project_id != project,
            text: format!("{}\n\n{}", request.title, request.description.unwrap_or_default()),
            closed_issues: closed.iter().filter(|it| it.project_id == project).filter_map(|it| it.iid).collect(),
        })
    }

    /// The diff cannot be requested by commit, so the head is read before and after it to detect a push in between.
    async fn pull_request_patch(&self, number: u64) -> Result<PullRequestPatch> {
        let (.., head) = self.merge_request(number).await?;
        let diff = self.client.bytes(&format!("merge_requests/{number}/raw_diffs"), "*/*").await?;
        if self.merge_request(number).await?.2 != head {
            let why = format!("merge request {number} was pushed to while it was read. Try again.");
            return Err(self.client.failed(&why));
        }
        Ok(PullRequestPatch { label: format!("mr:{number}"), head, diff })
    }

    fn require_token(&self) -> Result<()> {
        self.client.require_token()
    }

    async fn threads(&self, number: u64) -> Result<Vec<CommentThread>> {
        let us: GitLabUser = self.client.json("../../user").await?;
        Ok(self.discussions(number).await?.into_iter().filter_map(|it| it.into_thread(us.id)).collect())
    }

    async fn resolved_threads(&self, number: u64) -> Result<Vec<u64>> {
        Ok(self.discussions(number).await?.iter().filter_map(GitLabDiscussion::resolved_id).collect())
    }

    async fn can_write(&self, author: &CommentAuthor) -> Result<bool> {
        let member: Option<ProjectMember> = self.client.json_if_found(&format!("members/all/{}", author.id)).await?;
        Ok(member.is_some_and(|ProjectMember { access_level, state, membership_state }| {
            access_level >= DEVELOPER && [state, membership_state].iter().flatten().all(|state| state == "active")
        }))
    }

    /// A word joiner (U+2060) before the slash is invisible, and the line no longer starts as a quick action must.
    fn without_commands(&self, markdown: &str) -> String {
        QUICK_ACTION.replace_all(&markdown.replace('\r', ""), "\u{2060}$0").into_owned()
    }

    fn lines_for(&self, suggestion: &Suggestion, line: usize) -> (usize, usize) {
        let line = line.max(suggestion.first_line).min(suggestion.last_line);
        (line, line)
    }

    fn suggestion_tag(&self, suggestion: &Suggestion, (_, line): (usize, usize)) -> Option<String> {
        let Suggestion { first_line, last_line, replacement } = suggestion;
        let above = line.checked_sub(*first_line)?;
        let below = last_line.checked_sub(line)?;
        // GitLab acts on quick actions and on its own quotation marks before it reads the block.
        let is_plain = !QUICK_ACTION.is_match(replacement) && !replacement.lines().any(|line| line.starts_with(">>>"));
        // It takes the text from the rendered block, which is not known to keep an empty line at either end.
        let has_empty_end = replacement.starts_with('\n') || replacement.ends_with("\n\n");
        (is_plain && !has_empty_end && above.max(below) <= MAX_SUGGESTION_REACH)
            .then(|| format!("suggestion:-{above}+{below}"))
    }

    async fn update_comment(&self, number: u64, thread: &CommentThread, body: &str) -> Result<()> {
        let path = format!("merge_requests/{number}/notes/{}", thread.first.id);
        self.client.write(Method::PUT, &path, &json!({"body": body})).await?.map(drop)
    }

    async fn delete_inline_comment(&self, number: u64, id: u64) -> Result<()> {
        self.client.delete(&format!("merge_requests/{number}/notes/{id}")).await
    }

    async fn add_general_comment(&self, number: u64, body: &str) -> Result<()> {
        let path = format!("merge_requests/{number}/notes");
        self.client.write(Method::POST, &path, &json!({"body": body})).await?.map(drop)
    }

    async fn add_inline_comments(&self, number: u64, commit: &str, comments: &[AnchoredComment]) -> Result<Vec<bool>> {
        let versions: Vec<DiffVersion> = self.client.first_pages(&format!("merge_requests/{number}/versions")).await?;
        let version = versions.iter().find(|version| version.head_commit_sha.as_deref() == Some(commit));
        let base = version.and_then(DiffVersion::base).filter(|base| is_commit_id(base));
        let base = base.map(|base| self.repo.commit(base)).transpose()?.flatten();
        let Some(version) = version.filter(|_| base.is_some()) else { return Ok(vec![false; comments.len()]) };
        let change = Change::open(&self.repo, &Revisions { base, head: commit.to_owned() })?;
        let path = format!("merge_requests/{number}/discussions");
        let mut taken = Vec::new();
        for comment in comments {
            let discussion = json!({"body": comment.body, "position": version.position(&change, comment)?});
            taken.push(self.client.write(Method::POST, &path, &discussion).await?.is_ok());
        }
        Ok(taken)
    }
}
