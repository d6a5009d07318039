//! Clients for forges: the services, such as GitHub and GitLab, that host a repository's issues and pull requests. Each
//! forge has its own folder.
//!
//! The remote chooses among the servers that the environment names and the two public ones. It never supplies an address
//! itself, so nothing in a repository can lead a token to another host.

mod client;
mod command;
mod conversation;
mod github;
mod gitlab;
mod interface;
mod marker;
mod remote;
mod review;
mod suggestion;

use bugjury_core::config::env_var;
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::Repo;

use self::remote::RemoteAddress;

pub use conversation::{Dismissal, FindingReply, PullConversation};
pub use interface::{Forge, PullRequest, VariableLookup};
pub use marker::PostedFinding;
pub use review::{InlineComment, Review, post_review};
pub use suggestion::Suggestion;

/// Makes a client, or returns `None` if the repository is not on this forge.
type Connect = fn(&Repo, Option<&RemoteAddress>, VariableLookup) -> Result<Option<Box<dyn Forge>>>;

/// Every forge, in the order in which they are tried. `GITHUB_API_URL` stands for any host, so GitHub must stay last.
const FORGES: &[Connect] = &[gitlab::connect, github::connect];

/// Connects to the forge that hosts a repository.
pub fn of(repo: &Repo) -> Result<Box<dyn Forge>> {
    connect(repo, &env_var)
}

/// Like `of`, with `variables` in place of the environment.
pub fn connect(repo: &Repo, variables: VariableLookup) -> Result<Box<dyn Forge>> {
    let first_for =
        |remote: Option<&RemoteAddress>| FORGES.iter().find_map(|connect| connect(repo, remote, variables).transpose());
    if variables("GH_REPO").is_some() {
        return github::connect(repo, None, variables)?.ok_or_else(|| unknown_host(None));
    }
    let remote = repo.remote_url()?.and_then(|url| RemoteAddress::parse(&url));
    first_for(remote.as_ref())
        .or_else(|| first_for(Some(&remote.as_ref()?.without_ssh_alias()?)))
        .unwrap_or_else(|| Err(unknown_host(remote.as_ref())))
}

fn unknown_host(remote: Option<&RemoteAddress>) -> Error {
    let host = remote.and_then(|remote| remote.host.as_deref()).unwrap_or("the remote's host");
    let message = format!(
        "bugjury does not know which forge {host} is, and has sent it nothing. For GitLab, set GITLAB_HOST to its \
        address. For GitHub Enterprise, set GITHUB_API_URL. If it mirrors a repository, set GITLAB_REPO or GH_REPO."
    );
    Error::new(Code::Usage, message)
}

/// Returns what follows `pr:` or `mr:` in a word. Either prefix works on any forge.
pub fn strip_request_prefix(word: &str) -> Option<&str> {
    word.strip_prefix("pr:").or_else(|| word.strip_prefix("mr:"))
}

/// Returns whether this is a CI job for a pull request from a fork.
pub fn is_job_for_fork() -> bool {
    github::is_job_for_fork() || gitlab::is_job_for_fork()
}
