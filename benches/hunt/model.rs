//! A scripted model that takes a fixed time. Every agent opens 80 lines of a changed file, and then answers.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::HeaderMap;
use serde_json::{Value, json};

use crate::ledger::Ledger;

pub const DELAY: Duration = Duration::from_secs(1);
/// Eight finders bring one each. The jury kills those that are marked as false.
const FINDINGS: [&str; 8] = [
    "a handle leaks",
    "FALSE: the loop never ends",
    "an error is dropped",
    "two writers race",
    "FALSE: nil is dereferenced",
    "the limit is off by one",
    "a timeout is ignored",
    "FALSE: keys are logged",
];

#[derive(Clone)]
pub struct Script {
    /// Changed files, each with a changed line.
    pub places: Vec<(String, u64)>,
    /// What a baseline agent runs first.
    pub fetch: String,
    pub root: String,
}

impl Script {
    /// Serves until the runtime is dropped.
    pub fn serve(self) -> (String, Arc<Mutex<Ledger>>, tokio::runtime::Runtime) {
        let ledger = Arc::new(Mutex::new(Ledger::default()));
        let shared = ledger.clone();
        let handle = move |headers: HeaderMap, body: String| async move {
            let began = Instant::now();
            let request = serde_json::from_str::<Value>(&body).unwrap_or_default();
            let Some(call) = headers.get("x-bugjury-call").filter(|_| request["messages"].is_array()) else {
                return ([("content-type", "text/plain")], String::new());
            };
            let call = call.to_str().unwrap();
            shared.lock().unwrap().take(call, &request, began, began + DELAY);
            tokio::time::sleep_until((began + DELAY).into()).await;
            self.reply(call, &request)
        };
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(async { axum::serve(listener, axum::Router::new().fallback(handle)).await });
        (url, ledger, runtime)
    }

    fn reply(&self, call: &str, request: &Value) -> ([(&'static str, &'static str); 1], String) {
        let messages = request["messages"].as_array().unwrap();
        let is_baseline = request["tools"].as_array().is_none_or(|tools| tools.iter().all(|it| it["name"] != "submit"));
        let turn = messages.iter().filter(|message| message["role"] == "assistant").count();
        let number: usize = call.split('-').nth(1).map_or(0, |number| number.parse().unwrap());
        let number = number + if call.starts_with("deep") { 3 } else { 0 };
        let (file, line) = &self.places[number % self.places.len()];
        let answer = match call.split('-').next().unwrap() {
            "vote" => {
                let refuted = messages[0].to_string().contains("Claim: FALSE");
                json!({"refuted": refuted, "evidence": format!("{file}:{line}"), "confidence": "high"})
            }
            "synthesis" => json!({"summary": "Some bugs.", "groups": []}),
            _ => json!({"bugs": Vec::from_iter(FINDINGS.get(number).map(|title| {
                json!({"file": file, "line": line, "title": title, "description": title, "severity": "high", "category": "logic"})
            }))}),
        };
        let tool =
            |name, input| json!({"type": "tool_use", "id": format!("toolu_{turn}"), "name": name, "input": input});
        let block = match (is_baseline, turn) {
            (false, 0) => tool("read_file", json!({"path": file, "start_line": line, "end_line": line + 79})),
            (false, _) => tool("submit", json!({"answer": answer})),
            (true, 0) => tool("Bash", json!({"command": self.fetch})),
            (true, 1) => {
                tool("Read", json!({"file_path": format!("{}/{file}", self.root), "offset": line, "limit": 80}))
            }
            (true, _) => json!({"type": "text", "text": answer.to_string()}),
        };
        let stop = if block["type"] == "text" { "end_turn" } else { "tool_use" };
        let usage = json!({"input_tokens": 1, "output_tokens": 1});
        let message = json!({"id": format!("msg_{turn}"), "type": "message", "role": "assistant", "model": request["model"], "content": [], "usage": usage});
        let delta = match block["text"].as_str() {
            Some(text) => json!({"type": "text_delta", "text": text}),
            None => json!({"type": "input_json_delta", "partial_json": block["input"].to_string()}),
        };
        let events = [
            json!({"type": "message_start", "message": message}),
            json!({"type": "content_block_start", "index": 0, "content_block": block}),
            json!({"type": "content_block_delta", "index": 0, "delta": delta}),
            json!({"type": "content_block_stop", "index": 0}),
            json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
            json!({"type": "message_stop"}),
        ];
        let stream = events.map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()));
        ([("content-type", "text/event-stream")], stream.concat())
    }
}
