//! A throwaway project, and a scripted model to hunt it with.

pub mod experiment;
pub mod guide;
pub mod judging;
pub mod more_shops;
mod project;
pub mod pull;
pub mod script;
mod server;
pub mod shop;
pub mod story;
pub mod streams;
pub mod two_bugs;
mod wire;

pub use project::{KEY, PROTOCOLS, Project, Ran};
pub use server::{Asked, Say, Server, serve};

use serde_json::Value;

/// One field of each item in a JSON list, as text.
pub fn each(list: &Value, field: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    list.as_array().unwrap().iter().map(|item| text(&item[field])).collect()
}

/// A line of a Claude Code transcript, in which the assistant says this.
pub fn said(text: &str) -> String {
    let message = serde_json::json!({"role": "assistant", "content": [{"type": "text", "text": text}]});
    format!("{}\n", serde_json::json!({"type": "assistant", "message": message}))
}

/// Waits for something that another process will do.
pub fn until(happened: impl Fn() -> bool) {
    let began = std::time::Instant::now();
    while began.elapsed().as_secs() < 120 {
        if happened() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    panic!("it never happened");
}
