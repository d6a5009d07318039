//! Reads a pull request's comments from GitHub, and groups them into threads.

use std::collections::BTreeMap;

use bugjury_core::error::Result;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::forge::client::ApiClient;
use crate::forge::interface::{CommentAuthor, CommentThread, PostedComment};

/// Only the GraphQL API says whether a thread is resolved.
const RESOLVED_THREADS: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) { \
    repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewThreads(first: 100, after: $after) { \
    pageInfo { hasNextPage endCursor } nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } } } } } }";
const MAX_PAGES: usize = 20;

#[derive(Deserialize)]
pub struct GitHubComment {
    #[serde(default)]
    id: u64,
    pub body: Option<String>,
    user: Option<GitHubUser>,
    /// The remaining fields belong to a comment on the diff. This one is the first comment of its thread.
    in_reply_to_id: Option<u64>,
    path: Option<String>,
    commit_id: Option<String>,
    start_line: Option<usize>,
    /// This is null once the lines have changed.
    line: Option<usize>,
    start_side: Option<String>,
    side: Option<String>,
}

#[derive(Deserialize)]
struct GitHubUser {
    #[serde(default)]
    id: u64,
    login: String,
}

impl GitHubComment {
    /// `own_login` is that of the user who owns the token. An app's token, such as that of GitHub Actions, has no user.
    fn into_thread(self, own_login: Option<&str>) -> CommentThread {
        let is_at_head = [&self.start_side, &self.side].into_iter().flatten().all(|side| side == "RIGHT");
        let lines = self.line.filter(|_| is_at_head).map(|last| (self.start_line.unwrap_or(last), last));
        let author = self.user.map(|GitHubUser { id, login }| {
            let is_app = login.ends_with("[bot]");
            CommentAuthor { id, is_us: own_login.map_or(is_app, |own| login == own), is_app, name: login }
        });
        let first = PostedComment { id: self.id, body: self.body.unwrap_or_default(), author };
        CommentThread { first, replies: Vec::new(), path: self.path, place: self.commit_id.zip(lines) }
    }
}

pub async fn all(client: &ApiClient, number: u64) -> Result<Vec<CommentThread>> {
    let login = client.json::<GitHubUser>("../../../user").await.ok().map(|user| user.login);
    let mut inline = BTreeMap::<u64, CommentThread>::new();
    for comment in client.list::<GitHubComment>(&format!("pulls/{number}/comments")).await? {
        let first_id = comment.in_reply_to_id.unwrap_or(comment.id);
        let thread = comment.into_thread(login.as_deref());
        match inline.get_mut(&first_id) {
            Some(earlier) => earlier.replies.push(thread.first),
            None => drop(inline.insert(first_id, thread)),
        }
    }
    // The API treats a general comment on a pull request as a comment on an issue.
    let general = client.list::<GitHubComment>(&format!("issues/{number}/comments")).await?;
    Ok(inline.into_values().chain(general.into_iter().map(|comment| comment.into_thread(login.as_deref()))).collect())
}

pub async fn resolved(client: &ApiClient, number: u64) -> Result<Vec<u64>> {
    let mut parts = client.base_path().trim_end_matches('/').rsplit('/');
    let name = parts.next();
    let owner = parts.next();
    // GitHub Enterprise Server has `/api/graphql` beside `/api/v3`.
    let endpoint = if parts.nth(1) == Some("v3") { "../../../../graphql" } else { "../../../graphql" };
    let mut resolved = Vec::new();
    let mut after = Value::Null;
    for _ in 0..MAX_PAGES {
        let variables = json!({"owner": owner, "name": name, "number": number, "after": after});
        let query = json!({"query": RESOLVED_THREADS, "variables": variables});
        let answer: Value = client.parse(&client.write(Method::POST, endpoint, &query).await??)?;
        let page = &answer["data"]["repository"]["pullRequest"]["reviewThreads"];
        let Some(threads) = page["nodes"].as_array() else { break };
        let first_id = |thread: &Value| thread["comments"]["nodes"][0]["fullDatabaseId"].as_str()?.parse::<u64>().ok();
        resolved.extend(threads.iter().filter(|thread| thread["isResolved"] == true).filter_map(first_id));
        if page["pageInfo"]["hasNextPage"] != true {
            return Ok(resolved);
        }
        after = page["pageInfo"]["endCursor"].clone();
    }
    Err(client.failed("it did not list the resolved threads."))
}
