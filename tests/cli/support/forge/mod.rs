//! The state of a forge on loopback. Comments are kept as GitHub gives them, and `gitlab.rs` translates.

mod github;
mod gitlab;

use regex::Regex;
use serde_json::{Value, json};

/// The accounts, by id. The second may push, the third is a member who may only read, and the last is no member.
const ACCOUNTS: [&str; 4] = ["github-actions[bot]", "maintainer", "reader", "stranger"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ForgeKind {
    GitHub,
    GitLab,
}

impl ForgeKind {
    pub const ALL: [Self; 2] = [Self::GitHub, Self::GitLab];
}

pub struct Forge {
    pub kind: ForgeKind,
    /// The pull request as GitHub gives it.
    pub ends: Value,
    pub diff: String,
    /// Inline ones have a `path`, and replies an `in_reply_to_id`.
    pub comments: Vec<Value>,
    /// The ids of the first comments of resolved threads.
    pub resolved: Vec<Value>,
    /// How many requests have added inline comments.
    pub reviews: usize,
    /// The status that such a request gets, if it is not to succeed.
    pub refusal: Option<u16>,
    /// Whether the token may not ask who has write access.
    pub hides_members: bool,
    last_id: u64,
}

impl Forge {
    pub fn new(kind: ForgeKind) -> Self {
        Self {
            kind,
            ends: Value::Null,
            diff: String::new(),
            comments: Vec::new(),
            resolved: Vec::new(),
            reviews: 0,
            refusal: None,
            hides_members: false,
            last_id: 0,
        }
    }

    pub fn answer(&mut self, method: &str, path: &str, sent: Value) -> (u16, Value) {
        match self.kind {
            ForgeKind::GitHub => self.answer_as_github(method, path, sent),
            ForgeKind::GitLab => self.answer_as_gitlab(method, path, sent),
        }
    }

    /// The first comment of each thread on the diff.
    pub fn inline(&self) -> Vec<Value> {
        self.comments.iter().filter(|it| it["path"].is_string() && it["in_reply_to_id"].is_null()).cloned().collect()
    }

    pub fn summary(&self) -> &str {
        let is_summary = |comment: &&Value| comment["path"].is_null() && comment["user"]["id"] == 0;
        self.comments.iter().rfind(is_summary).unwrap()["body"].as_str().unwrap()
    }

    /// Adds a comment by one of the accounts, in the thread of an inline comment or else on its own.
    pub fn say(&mut self, who: &str, thread: Option<&Value>, body: &str) {
        let mut comment = json!({"body": body});
        if let Some(first) = thread {
            comment["in_reply_to_id"] = first["id"].clone();
            comment["path"] = first["path"].clone();
        }
        self.add(ACCOUNTS.iter().position(|name| *name == who).unwrap(), comment);
    }

    /// Returns what the forge's button makes of a file's text, or `None` if the inline comment has no such button.
    pub fn apply_suggestion(&self, comment: &Value, text: &str) -> Option<String> {
        let (tag, replacement) = suggestion_in(comment["body"].as_str().unwrap())?;
        if comment["commit_id"] != self.ends["head"]["sha"] || comment["side"] != "RIGHT" {
            return None;
        }
        let line = comment["line"].as_u64().unwrap() as usize;
        let (first, last) = match self.kind {
            ForgeKind::GitHub if tag != "suggestion" => return None,
            ForgeKind::GitHub => (comment["start_line"].as_u64().map_or(line, |first| first as usize), line),
            ForgeKind::GitLab => {
                let reach = Regex::new(r"^suggestion:-(\d+)\+(\d+)$").unwrap().captures(&tag)?;
                let [above, below] = [1, 2].map(|group| reach[group].parse::<usize>().unwrap().min(100));
                (line.saturating_sub(above).max(1), line + below)
            }
        };
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        Some([lines[..first - 1].concat(), replacement, lines[last..].concat()].concat())
    }

    fn add(&mut self, account: usize, mut comment: Value) -> Value {
        self.last_id += 1;
        comment["id"] = self.last_id.into();
        comment["user"] = json!({"id": account, "login": ACCOUNTS[account]});
        self.comments.push(comment.clone());
        comment
    }

    /// Finds the comment whose id ends a path. Only its author may change it.
    fn own_comment_at(&self, path: &str) -> usize {
        let id: u64 = path.rsplit('/').next().unwrap().parse().unwrap();
        self.comments.iter().position(|comment| comment["id"] == id && comment["user"]["id"] == 0).unwrap()
    }

    /// The lines of each hunk of a file's diff, with their numbers before and after the change.
    fn hunks(&self, path: &Value) -> Vec<Vec<(Value, Value)>> {
        let path = path.as_str().unwrap();
        let is_the_files = |part: &&str| part.lines().next().is_some_and(|line| line.ends_with(&format!(" b/{path}")));
        let file = self.diff.split("diff --git ").find(is_the_files).unwrap_or_default();
        let numbered = |hunk: &str| {
            let starts = Regex::new(r"^-(\d+)\S* \+(\d+)").unwrap().captures(hunk).unwrap();
            let mut next = [1, 2].map(|group| starts[group].parse::<u64>().unwrap());
            let mut take = |side: usize, is_on_it: bool| {
                next[side] += u64::from(is_on_it);
                if is_on_it { json!(next[side] - 1) } else { Value::Null }
            };
            let lines = hunk.lines().skip(1).filter(|line| !line.starts_with('\\'));
            lines.map(|line| (take(0, !line.starts_with('+')), take(1, !line.starts_with('-')))).collect()
        };
        file.split("\n@@ ").skip(1).map(numbered).collect()
    }
}

/// Reads a comment as Markdown, and returns the tag and the text of its suggestion.
fn suggestion_in(body: &str) -> Option<(String, String)> {
    use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
    let mut events = Parser::new(body);
    let tag = events.find_map(|event| match event {
        Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(tag))) if tag.starts_with("suggestion") => Some(tag),
        _ => None,
    })?;
    let text = events.map_while(|event| if let Event::Text(text) = event { Some(text.to_string()) } else { None });
    Some((tag.to_string(), text.collect()))
}
