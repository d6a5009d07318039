//! Issues and pull requests, through GitHub's REST API. Only `review` changes anything there.

mod client;
mod review;

use serde::Deserialize;

use crate::error::Result;

pub use client::GitHub;
pub use review::{InlineComment, Review};

const DIFF: &str = "application/vnd.github.diff";

#[derive(Deserialize)]
struct Post {
    #[serde(default)]
    title: String,
    body: Option<String>,
    /// How many comments it has.
    comments: Option<u64>,
}

pub struct Pull {
    pub head: String,
    pub diff: Vec<u8>,
}

/// The two sides of a pull request.
#[derive(Deserialize)]
pub struct PullSides {
    pub base: PullSide,
    pub head: PullSide,
}

#[derive(Deserialize)]
pub struct PullSide {
    pub sha: String,
    /// The branch.
    #[serde(rename = "ref")]
    pub name: Option<String>,
}

impl GitHub {
    pub async fn ends(&self, number: u64) -> Result<PullSides> {
        let ends: PullSides = self.json(&format!("pulls/{number}")).await?;
        let is_id = |end: &PullSide| end.sha.len() >= 40 && end.sha.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_id(&ends.base) && is_id(&ends.head) { Ok(ends) } else { Err(client::failed("it named no commits.")) }
    }

    /// Its title, text and comments.
    pub async fn issue(&self, number: u64) -> Result<String> {
        let Post { title, body, comments } = self.json(&format!("issues/{number}")).await?;
        let mut text = format!("{title}\n\n{}", body.unwrap_or_default());
        if comments != Some(0) {
            for Post { body, .. } in self.list(&format!("issues/{number}/comments")).await? {
                text += &format!("\n\nA comment:\n{}", body.unwrap_or_default());
            }
        }
        Ok(text)
    }

    /// The diff is not addressed by commit, so the head is read on both sides of it.
    pub async fn pull(&self, number: u64) -> Result<Pull> {
        #[derive(Deserialize)]
        struct About {
            head: PullSide,
        }
        let path = format!("pulls/{number}");
        let head = self.json::<About>(&path).await?.head.sha;
        let diff = self.bytes(&path, DIFF).await?;
        if self.json::<About>(&path).await?.head.sha != head {
            return Err(client::failed(&format!("pull request {number} was pushed to while it was read. Try again.")));
        }
        Ok(Pull { head, diff })
    }
}
