//! The trait that each forge implements. Only the methods that add or update a comment change anything on the forge.

use async_trait::async_trait;
use bugjury_core::error::Result;

#[async_trait(?Send)]
pub trait Forge {
    /// Returns an issue's title, text and comments as one text.
    async fn issue_text(&self, number: u64) -> Result<String>;

    async fn pull_request(&self, number: u64) -> Result<PullRequest>;

    async fn pull_request_patch(&self, number: u64) -> Result<PullRequestPatch>;

    /// Fails, with advice, if there is no token to post with.
    fn require_token(&self) -> Result<()>;

    /// Lists the comments that we may have written. Anybody can imitate one of ours, so this must go by the author.
    async fn own_comments(&self, number: u64, kind: CommentKind) -> Result<Vec<PostedComment>>;

    async fn update_comment(&self, number: u64, kind: CommentKind, id: u64, body: &str) -> Result<()>;

    async fn add_general_comment(&self, number: u64, body: &str) -> Result<()>;

    /// Returns false if the forge rejects the comments, which can happen when its own diff lacks one of the lines.
    async fn add_inline_comments(&self, number: u64, commit: &str, comments: &[InlineComment]) -> Result<bool>;
}

pub struct PullRequest {
    pub base_commit: String,
    pub base_branch: Option<String>,
    pub head_commit: String,
    /// The ref by which git can fetch the head, even if that is in a fork.
    pub head_ref: String,
    /// Whether the head is in another repository. If the forge does not say, it counts as one.
    pub is_from_fork: bool,
    /// The title and the description.
    pub text: String,
    /// The issues of the same repository that the description says it closes.
    pub closed_issues: Vec<u64>,
}

pub struct PullRequestPatch {
    /// The commit that the patch leads to.
    pub head: String,
    pub diff: Vec<u8>,
}

#[derive(Clone, Copy)]
pub enum CommentKind {
    /// A comment on a line of the diff.
    Inline,
    /// A comment on the pull request as a whole.
    General,
}

pub struct PostedComment {
    pub id: u64,
    pub body: String,
}

#[derive(Clone)]
pub struct InlineComment {
    /// Identifies this comment among ours, in this run and in later ones.
    pub key: String,
    pub path: String,
    pub line: usize,
    /// Whether the change removed the line, so that `line` is a line number in the base.
    pub is_removed: bool,
    pub body: String,
}
