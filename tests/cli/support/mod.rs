//! A throwaway project, and a scripted model to hunt it with.

mod project;
pub mod script;
mod server;

pub use project::{KEY, Project, Ran};
pub use server::{Asked, Say, Server};

use serde_json::Value;

/// One field of each item in a JSON list, as text.
pub fn each(list: &Value, field: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    list.as_array().unwrap().iter().map(|item| text(&item[field])).collect()
}

/// Waits for something that another process will do.
pub fn until(happened: impl Fn() -> bool) {
    for _ in 0..30_000 {
        if happened() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    panic!("it never happened");
}
