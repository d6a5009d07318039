//! The trait that each forge implements. Only the methods that add, update or delete a comment change anything on the
//! forge.

use async_trait::async_trait;
use bugjury_core::error::Result;

use super::suggestion::Suggestion;

/// Returns the value of an environment variable, if it has one.
pub type VariableLookup<'a> = &'a dyn Fn(&str) -> Option<String>;

#[async_trait(?Send)]
pub trait Forge {
    /// Returns what this forge calls a pull request, as in "merge request 12".
    fn request_name(&self, number: u64) -> String;

    /// Returns an issue's title, text and comments as one text.
    async fn issue_text(&self, number: u64) -> Result<String>;

    /// Like `issue_text`, for an issue that a pull request's author chose, who may not be allowed to read it.
    async fn closed_issue_text(&self, number: u64) -> Result<String> {
        self.issue_text(number).await
    }

    async fn pull_request(&self, number: u64) -> Result<PullRequest>;

    async fn pull_request_patch(&self, number: u64) -> Result<PullRequestPatch>;

    /// Fails, with advice, if there is no token to post with.
    fn require_token(&self) -> Result<()>;

    /// Lists everybody's comments on a pull request. Threads of one kind come oldest first.
    async fn threads(&self, number: u64) -> Result<Vec<CommentThread>>;

    /// Lists the id of the first comment of each thread that has been resolved.
    async fn resolved_threads(&self, number: u64) -> Result<Vec<u64>>;

    /// Asks the forge whether this account may push to the repository.
    async fn can_write(&self, author: &CommentAuthor) -> Result<bool>;

    /// Returns Markdown in which the forge will find no command to carry out.
    fn without_commands(&self, markdown: &str) -> String {
        markdown.to_owned()
    }

    /// Returns the first and the last line for a new comment that carries `suggestion`, about a finding at `line`.
    fn lines_for(&self, suggestion: &Suggestion, line: usize) -> (usize, usize);

    /// Returns the word that opens a suggestion's code block in a comment on these lines. Returns `None` unless the
    /// forge would apply exactly that suggestion from there.
    fn suggestion_tag(&self, suggestion: &Suggestion, lines: (usize, usize)) -> Option<String>;

    async fn update_comment(&self, number: u64, thread: &CommentThread, body: &str) -> Result<()>;

    async fn delete_inline_comment(&self, number: u64, id: u64) -> Result<()>;

    async fn add_general_comment(&self, number: u64, body: &str) -> Result<()>;

    /// Returns, for each comment, whether the forge took it. It rejects one whose lines its own diff lacks.
    async fn add_inline_comments(&self, number: u64, commit: &str, comments: &[AnchoredComment]) -> Result<Vec<bool>>;
}

pub struct PullRequest {
    /// Its short name on this forge, such as `pr:12` or `mr:12`.
    pub label: String,
    pub base_commit: String,
    pub base_branch: Option<String>,
    pub head_commit: String,
    /// The ref by which git can fetch the head, even if that is in a fork.
    pub head_ref: String,
    /// Whether the head is in another repository. If the forge does not say, it counts as one.
    pub is_from_fork: bool,
    /// The title and the description.
    pub text: String,
    /// The issues of the same repository that it says it closes.
    pub closed_issues: Vec<u64>,
}

pub struct PullRequestPatch {
    /// The pull request's short name on this forge.
    pub label: String,
    /// The commit that the patch leads to.
    pub head: String,
    pub diff: Vec<u8>,
}

/// A comment with the replies to it.
pub struct CommentThread {
    pub first: PostedComment,
    pub replies: Vec<PostedComment>,
    /// The file that it is about. It is `None` for a comment on the pull request as a whole.
    pub path: Option<String>,
    /// The commit that the forge has followed it to, and its first and last line in that commit's file. It is `None` if
    /// the comment is on a removed line, or the forge has lost its place.
    pub place: Option<(String, (usize, usize))>,
}

pub struct PostedComment {
    pub id: u64,
    pub body: String,
    /// It is `None` if the account has been deleted.
    pub author: Option<CommentAuthor>,
}

pub struct CommentAuthor {
    pub id: u64,
    pub name: String,
    /// Whether this is the account that we post as. Anybody can imitate the text of one of our comments.
    pub is_us: bool,
    /// Whether it is an app that the repository's owners have installed.
    pub is_app: bool,
}

/// An inline comment as it is sent.
#[derive(Clone)]
pub struct AnchoredComment {
    pub path: String,
    /// The first and the last line.
    pub lines: (usize, usize),
    /// Whether the change removed the lines, so that they are numbered as in the base.
    pub is_removed: bool,
    pub body: String,
}

pub fn is_commit_id(text: &str) -> bool {
    text.len() >= 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
