//! Posts a review on any forge. Each comment begins with a hidden key, by which a later run finds and updates it.

use std::collections::{HashMap, HashSet};

use bugjury_core::error::Result;

use super::interface::{CommentKind, Forge, InlineComment, PostedComment};

const SUMMARY: &str = "summary";

pub struct Review {
    pub commit: String,
    pub inline: Vec<InlineComment>,
    /// For each earlier comment that no longer applies, its key and the text that replaces it.
    pub withdrawn: Vec<(String, String)>,
}

/// Adds the comments that are new, and updates the others. `summary` writes the summary comment, given the keys that
/// have an inline comment.
pub async fn post_review(
    forge: &dyn Forge,
    number: u64,
    review: &Review,
    summary: impl Fn(&HashSet<&str>) -> String,
) -> Result<()> {
    let posted = by_key(forge.own_comments(number, CommentKind::Inline).await?);
    let current = review.inline.iter().map(|inline| (&inline.key, &inline.body));
    for (key, body) in current.chain(review.withdrawn.iter().map(|(key, body)| (key, body))) {
        let body = with_key(key, body);
        if let Some(earlier) = posted.get(key).filter(|earlier| earlier.body != body) {
            forge.update_comment(number, CommentKind::Inline, earlier.id, &body).await?;
        }
    }

    let (known, new): (Vec<_>, Vec<_>) = review.inline.iter().partition(|inline| posted.contains_key(&inline.key));
    let mut commented: HashSet<_> = known.iter().map(|inline| inline.key.as_str()).collect();
    let keyed = |inline: &InlineComment| InlineComment { body: with_key(&inline.key, &inline.body), ..inline.clone() };
    let to_add: Vec<_> = new.iter().copied().map(keyed).collect();
    // If the forge refuses them, the summary has their whole text instead.
    if !to_add.is_empty() && forge.add_inline_comments(number, &review.commit, &to_add).await? {
        commented.extend(new.iter().map(|inline| inline.key.as_str()));
    }

    let body = with_key(SUMMARY, &summary(&commented));
    match by_key(forge.own_comments(number, CommentKind::General).await?).get(SUMMARY) {
        None => forge.add_general_comment(number, &body).await,
        Some(earlier) if earlier.body == body => Ok(()),
        Some(earlier) => forge.update_comment(number, CommentKind::General, earlier.id, &body).await,
    }
}

fn with_key(key: &str, body: &str) -> String {
    format!("<!-- bugjury:{key} -->\n{body}")
}

fn by_key(comments: Vec<PostedComment>) -> HashMap<String, PostedComment> {
    let keyed = |comment: PostedComment| {
        let key = comment.body.strip_prefix("<!-- bugjury:")?.split_once(" -->")?.0.to_owned();
        Some((key, comment))
    };
    comments.into_iter().filter_map(keyed).collect()
}
