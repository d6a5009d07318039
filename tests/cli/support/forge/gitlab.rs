//! Answers as GitLab does to a project's access token.

use regex::Regex;
use serde_json::{Value, json};

use super::Forge;

const PROJECT: u64 = 40;

impl Forge {
    pub(super) fn answer_as_gitlab(&mut self, method: &str, path: &str, sent: Value) -> (u16, Value) {
        let quick_action = Regex::new(r"(?mi)^/(merge|close|approve|label)\b").unwrap();
        assert!(!quick_action.is_match(sent["body"].as_str().unwrap_or_default()), "{sent}");
        let [base, head] = ["base", "head"].map(|end| self.ends[end]["sha"].clone());
        let issue = |iid: u64, project: u64, text: &str| json!({"iid": iid, "project_id": project, "title": "Totals", "description": text, "confidential": iid == 4, "user_notes_count": 2});
        match (method, path.trim_start_matches("/api/v4/projects/acme%2Fshop/")) {
            ("GET", "/api/v4/user") => (200, json!({"id": 0, "username": "project_40_bot"})),
            ("GET", "merge_requests/7") => {
                let source = if self.ends["head"]["repo"] == self.ends["base"]["repo"] { PROJECT } else { 41 };
                let request = json!({
                    "title": "Totals", "description": self.ends["body"], "target_branch": "main",
                    "source_project_id": source, "target_project_id": PROJECT,
                    "diff_refs": {"base_sha": base, "start_sha": base, "head_sha": head},
                });
                (200, request)
            }
            ("GET", "merge_requests/7/closes_issues") if self.ends["body"].is_null() => (200, json!([])),
            ("GET", "merge_requests/7/closes_issues") => {
                (200, json!([issue(3, PROJECT, ""), issue(4, PROJECT, ""), issue(5, 41, "")]))
            }
            ("GET", "issues/3") => (200, issue(3, PROJECT, "Refunds must be negative.")),
            ("GET", "issues/4") => (200, issue(4, PROJECT, "This is confidential.")),
            ("GET", "issues/3/notes" | "issues/4/notes") => {
                let internal = json!({"id": 2, "body": "This is internal.", "internal": true});
                (200, json!([{"id": 1, "body": "It happens to me too.", "system": false}, internal]))
            }
            ("GET", "merge_requests/7/raw_diffs") => (200, json!(self.diff)),
            ("GET", "merge_requests/7/versions") => {
                (200, json!([{"base_commit_sha": base, "start_commit_sha": base, "head_commit_sha": head}]))
            }
            ("GET", "merge_requests/7/discussions") => {
                let firsts = self.comments.iter().filter(|comment| comment["in_reply_to_id"].is_null());
                (200, firsts.map(|first| self.discussion(first)).collect())
            }
            ("GET", path) if path.starts_with("members/") && self.hides_members => {
                (403, json!({"message": "403 Forbidden"}))
            }
            ("GET", "members/all/1") => (200, json!({"access_level": 30, "state": "active"})),
            ("GET", "members/all/2") => (200, json!({"access_level": 20, "state": "active"})),
            ("POST", "merge_requests/7/notes") => {
                let added = self.add(0, sent);
                (201, self.note(&added))
            }
            ("POST", "merge_requests/7/discussions") => self.add_discussion(&sent),
            ("PUT", path) if path.starts_with("merge_requests/7/notes/") => {
                let at = self.own_comment_at(path);
                self.comments[at]["body"] = sent["body"].clone();
                (200, self.note(&self.comments[at]))
            }
            ("DELETE", path) if path.starts_with("merge_requests/7/notes/") => {
                self.comments.remove(self.own_comment_at(path));
                (204, json!(""))
            }
            _ => (404, json!({"message": "404 Not found"})),
        }
    }

    /// The position must name a line of the diff by all the numbers that it has.
    fn add_discussion(&mut self, sent: &Value) -> (u16, Value) {
        let position = &sent["position"];
        let commits = ["base_sha", "start_sha", "head_sha"].map(|name| &position[name]);
        assert_eq!(commits, ["base", "base", "head"].map(|end| &self.ends[end]["sha"]));
        let lines = (position["old_line"].clone(), position["new_line"].clone());
        let is_in_diff = self.hunks(&position["new_path"]).concat().contains(&lines)
            && self.diff.contains(&format!("diff --git a/{} b/", position["old_path"].as_str().unwrap()));
        if let Some(status) = self.refusal.or((!is_in_diff).then_some(400)) {
            return (
                status,
                json!({"message": "400 Bad request - Note {:line_code=>[\"must be a valid line code\"]}"}),
            );
        }
        let (side, line) = if lines.1.is_null() { ("LEFT", lines.0) } else { ("RIGHT", lines.1) };
        let comment = json!({"body": sent["body"], "path": position["new_path"], "line": line, "side": side, "commit_id": position["head_sha"]});
        let added = self.add(0, comment);
        self.reviews += 1;
        (201, self.discussion(&added))
    }

    fn discussion(&self, first: &Value) -> Value {
        let replies = self.comments.iter().filter(|comment| comment["in_reply_to_id"] == first["id"]);
        let notes: Value = [first].into_iter().chain(replies).map(|comment| self.note(comment)).collect();
        json!({"id": format!("thread{}", first["id"]), "notes": notes})
    }

    fn note(&self, comment: &Value) -> Value {
        let author = json!({"id": comment["user"]["id"], "username": comment["user"]["login"]});
        let mut note = json!({"id": comment["id"], "body": comment["body"], "author": author, "system": false, "confidential": false});
        if comment["path"].is_string() {
            note["resolved"] = self.resolved.contains(&comment["id"]).into();
            note["position"] = json!({"head_sha": comment["commit_id"], "new_path": comment["path"]});
            note["position"][if comment["side"] == "LEFT" { "old_line" } else { "new_line" }] = comment["line"].clone();
        }
        note
    }
}
