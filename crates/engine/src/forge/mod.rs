//! Clients for forges: the services, such as GitHub, that host a repository's issues and pull requests. Each forge has
//! its own folder.

mod github;
mod interface;
mod review;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::Repo;

use self::interface::Forge;

pub use github::is_job_for_fork;
pub use interface::{InlineComment, PullRequest};
pub use review::{Review, post_review};

/// Makes a client, or returns `None` if the repository is not on this forge.
type Connect = fn(&Repo) -> Result<Option<Box<dyn Forge>>>;

/// Every forge, in the order in which they are tried. The GitHub client accepts any host, so it must stay last.
const FORGES: &[Connect] = &[github::connect];

/// Connects to the forge that hosts a repository.
pub fn of(repo: &Repo) -> Result<Box<dyn Forge>> {
    let found = FORGES.iter().find_map(|connect| connect(repo).transpose());
    found.unwrap_or_else(|| Err(Error::new(Code::Usage, "This repository is on no forge that bugjury knows.")))
}
