//! Our comments on a pull request. Each begins with a hidden key, by which a later run finds and updates it.

use std::collections::{HashMap, HashSet};

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::client::GitHub;
use crate::error::Result;
use crate::text;

const SUMMARY: &str = "summary";

pub struct Review {
    pub commit: String,
    pub inline: Vec<InlineComment>,
    /// By key, what comments that no longer hold are to say.
    pub withdrawn: Vec<(String, String)>,
}

pub struct InlineComment {
    pub key: String,
    pub path: String,
    pub line: usize,
    /// The line is one of the base.
    pub is_removed: bool,
    pub body: String,
}

#[derive(Deserialize)]
struct Comment {
    id: u64,
    body: Option<String>,
    user: Option<User>,
}

#[derive(Deserialize)]
struct User {
    login: String,
}

fn keyed(key: &str, body: &str) -> String {
    format!("<!-- bugjury:{key} -->\n{body}")
}

impl GitHub {
    /// `summary` is told the keys that have an inline comment.
    pub async fn post(&self, number: u64, review: &Review, summary: impl Fn(&HashSet<&str>) -> String) -> Result<()> {
        let own = self.login().await;
        let posted = self.ours(&format!("pulls/{number}/comments"), own.as_deref()).await?;
        let current = review.inline.iter().map(|inline| (&inline.key, &inline.body));
        for (key, body) in current.chain(review.withdrawn.iter().map(|(key, body)| (key, body))) {
            self.update("pulls", posted.get(key), keyed(key, body)).await?;
        }
        let (known, new): (Vec<_>, Vec<_>) = review.inline.iter().partition(|inline| posted.contains_key(&inline.key));
        let mut commented: HashSet<_> = known.iter().map(|inline| inline.key.as_str()).collect();
        if !new.is_empty() {
            let comment = |InlineComment { key, path, line, is_removed, body }: &&InlineComment| json!({"path": path, "line": line, "side": if *is_removed { "LEFT" } else { "RIGHT" }, "body": keyed(key, body)});
            let body = format!("bugjury confirmed {}.", text::count(new.len(), "bug"));
            let comments: Vec<_> = new.iter().map(comment).collect();
            let review = json!({"commit_id": review.commit, "event": "COMMENT", "body": body, "comments": comments});
            // GitHub refuses the whole review if its own diff lacks one of the lines. Then the summary has them all.
            if self.write(Method::POST, &format!("pulls/{number}/reviews"), &review).await?.is_ok() {
                commented.extend(new.iter().map(|inline| inline.key.as_str()));
            }
        }
        let path = format!("issues/{number}/comments");
        let body = keyed(SUMMARY, &summary(&commented));
        match self.ours(&path, own.as_deref()).await?.get(SUMMARY) {
            None => self.write(Method::POST, &path, &json!({"body": body})).await?,
            earlier => self.update("issues", earlier, body).await,
        }
    }

    /// `None` for an app's token, such as that of Actions.
    async fn login(&self) -> Option<String> {
        self.json::<User>("../../../user").await.ok().map(|user| user.login)
    }

    /// By key. Anybody can copy a key into a comment, so it must be the token's own or, for an app, a bot's.
    async fn ours(&self, path: &str, login: Option<&str>) -> Result<HashMap<String, Comment>> {
        let is_own = |user: &User| login.map_or(user.login.ends_with("[bot]"), |own| user.login == own);
        let key = |comment: Comment| {
            let key = comment.body.as_ref()?.strip_prefix("<!-- bugjury:")?.split_once(" -->")?.0.to_owned();
            comment.user.as_ref().is_none_or(is_own).then_some((key, comment))
        };
        Ok(self.list(path).await?.into_iter().filter_map(key).collect())
    }

    async fn update(&self, kind: &str, comment: Option<&Comment>, body: String) -> Result<()> {
        match comment.filter(|comment| comment.body.as_ref() != Some(&body)) {
            Some(Comment { id, .. }) => {
                self.write(Method::PATCH, &format!("{kind}/comments/{id}"), &json!({"body": body})).await?
            }
            None => Ok(()),
        }
    }
}
