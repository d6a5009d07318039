//! Answers as GitHub does to the token of a workflow.

use serde_json::{Value, json};

use super::Forge;

impl Forge {
    pub(super) fn answer_as_github(&mut self, method: &str, path: &str, sent: Value) -> (u16, Value) {
        let listed =
            |is_inline| self.comments.iter().filter(|it| it["path"].is_string() == is_inline).cloned().collect();
        match (method, path.trim_start_matches("/repos/acme/shop/")) {
            ("GET", "pulls/7") => (200, self.ends.clone()),
            ("GET", "issues/3") => {
                (200, json!({"title": "Totals", "body": "Refunds must be negative.", "comments": 0}))
            }
            ("GET", "pulls/7/comments") => (200, listed(true)),
            ("GET", "issues/7/comments") => (200, listed(false)),
            ("GET", path) if path.starts_with("collaborators/") && !self.hides_members => {
                match path.split('/').nth(1) {
                    Some("maintainer") => (200, json!({"permission": "write", "role_name": "maintain"})),
                    Some("reader") => (200, json!({"permission": "read", "role_name": "triage"})),
                    _ => (200, json!({"permission": "none", "role_name": ""})),
                }
            }
            ("POST", "/graphql") => {
                assert_eq!(sent["variables"], json!({"owner": "acme", "name": "shop", "number": 7, "after": null}));
                let thread = |first: &Value| {
                    let comments = json!({"nodes": [{"fullDatabaseId": first["id"].to_string()}]});
                    json!({"isResolved": self.resolved.contains(&first["id"]), "comments": comments})
                };
                let nodes: Value = self.inline().iter().map(thread).collect();
                let threads = json!({"pageInfo": {"hasNextPage": false, "endCursor": null}, "nodes": nodes});
                (200, json!({"data": {"repository": {"pullRequest": {"reviewThreads": threads}}}}))
            }
            ("POST", "issues/7/comments") => (201, self.add(0, sent)),
            ("POST", "pulls/7/reviews") => self.add_review(&sent),
            ("PATCH", path) => {
                let at = self.own_comment_at(path);
                assert_eq!(path.starts_with("pulls/comments/"), self.comments[at]["path"].is_string());
                self.comments[at]["body"] = sent["body"].clone();
                (200, self.comments[at].clone())
            }
            ("DELETE", path) if path.starts_with("pulls/comments/") => {
                self.comments.remove(self.own_comment_at(path));
                (204, json!(""))
            }
            _ => (403, json!({"message": "Resource not accessible by integration"})),
        }
    }

    /// All the lines of each comment must be in one hunk.
    fn add_review(&mut self, sent: &Value) -> (u16, Value) {
        assert_eq!((&sent["event"], &sent["commit_id"]), (&json!("COMMENT"), &self.ends["head"]["sha"]));
        let comments = sent["comments"].as_array().unwrap();
        let is_in_diff = |comment: &Value| {
            let ends = [&comment["line"], comment.get("start_line").unwrap_or(&comment["line"])];
            self.hunks(&comment["path"]).iter().any(|hunk| {
                ends.iter()
                    .all(|end| hunk.iter().any(|(old, new)| *end == if comment["side"] == "LEFT" { old } else { new }))
            })
        };
        if let Some(status) = self.refusal.or((!comments.iter().all(is_in_diff)).then_some(422)) {
            return (status, json!({"message": "No"}));
        }
        for mut comment in comments.iter().cloned() {
            comment["commit_id"] = sent["commit_id"].clone();
            self.add(0, comment);
        }
        self.reviews += 1;
        (200, json!({}))
    }
}
