//! A prefix cache by Anthropic's documented rules, and the bill that follows from it.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Instant;

use serde_json::{Value, json};

const BYTES_PER_TOKEN: f64 = 3.0;
/// How many blocks before a mark are searched for an entry.
const LOOKBACK: usize = 20;

pub struct Entry {
    pub call: String,
    pub began: Instant,
    pub ended: Instant,
    pub bytes: usize,
    /// Of the start that an earlier request had too.
    pub repeated: usize,
    pub read: usize,
    pub dollars: f64,
}

#[derive(Default)]
pub struct Ledger {
    pub entries: Vec<Entry>,
    /// By model and prefix, from when it can be read.
    cache: HashMap<(String, u64), Instant>,
    seen: std::collections::HashSet<u64>,
}

impl Ledger {
    /// What this request writes can be read once it starts to answer, which is at `ended`.
    pub fn take(&mut self, call: &str, request: &Value, began: Instant, ended: Instant) {
        let model = request["model"].as_str().unwrap().to_owned();
        let (price, least_tokens) = if model.contains("haiku") { (0.1, 512.0) } else { (2.0, 512.0) };
        let mut hasher = DefaultHasher::new();
        let mut bytes = 0;
        let prefix = |mut block: Value| {
            let is_marked = block.as_object_mut().unwrap().shift_remove("cache_control").is_some();
            block.to_string().hash(&mut hasher);
            bytes += block.to_string().len();
            (hasher.finish(), bytes, is_marked)
        };
        let prefixes: Vec<_> = blocks(request).map(prefix).collect();
        let is_cached = |hash: u64| self.cache.get(&(model.clone(), hash)).is_some_and(|from| *from <= began);
        let marks = || {
            prefixes
                .iter()
                .enumerate()
                .filter(|(_, (_, size, is_marked))| *is_marked && *size as f64 / BYTES_PER_TOKEN >= least_tokens)
        };
        let searched = marks().flat_map(|(at, _)| &prefixes[at.saturating_sub(LOOKBACK)..=at]);
        let read = searched.filter(|prefix| is_cached(prefix.0)).map(|prefix| prefix.1).max().unwrap_or(0);
        let written = marks().map(|(_, prefix)| prefix.1).max().unwrap_or(0).saturating_sub(read);
        for (_, (hash, ..)) in marks() {
            self.cache.entry((model.clone(), *hash)).or_insert(ended);
        }
        let repeated = prefixes.iter().filter(|prefix| !self.seen.insert(prefix.0)).map(|prefix| prefix.1).max();
        let weighted = (bytes - read - written) as f64 + 1.25 * written as f64 + 0.1 * read as f64;
        let dollars = weighted / BYTES_PER_TOKEN * price / 1e6;
        self.entries.push(Entry {
            call: call.into(),
            began,
            ended,
            bytes,
            repeated: repeated.unwrap_or(0),
            read,
            dollars,
        });
    }

    /// The most requests of which each began after the one before had ended.
    pub fn longest_chain(&self) -> usize {
        let after = |last: &&Entry| self.entries.iter().find(|entry| entry.began >= last.ended);
        std::iter::successors(self.entries.first(), after).count()
    }

    pub fn most_in_flight(&self) -> usize {
        let at = |moment| self.entries.iter().filter(|entry| (entry.began..entry.ended).contains(&moment)).count();
        self.entries.iter().map(|entry| at(entry.began)).max().unwrap()
    }

    pub fn sum(&self, part: impl Fn(&Entry) -> f64) -> f64 {
        self.entries.iter().map(part).sum()
    }
}

/// In the order in which they are cached.
fn blocks(request: &Value) -> impl Iterator<Item = Value> {
    let listed = |part: &Value| match part {
        Value::String(text) => vec![json!({"type": "text", "text": text})],
        other => other.as_array().cloned().unwrap_or_default(),
    };
    // Claude Code's billing line differs from prompt to prompt, and is taken to be outside the cache.
    let system =
        listed(&request["system"]).into_iter().filter(|block| !block.to_string().contains("x-anthropic-billing"));
    let messages = listed(&request["messages"]).into_iter().flat_map(move |message| listed(&message["content"]));
    listed(&request["tools"]).into_iter().chain(system).chain(messages)
}
