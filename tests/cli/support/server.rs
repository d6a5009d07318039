//! A scripted model on loopback, which speaks both vendors' formats and keeps what it was asked.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::streams;

#[derive(Clone, Debug)]
pub struct Asked {
    pub call: String,
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
    /// How many requests of this call came before.
    pub earlier: usize,
}

impl Asked {
    /// The call's own part of the prompt.
    pub fn task(&self) -> String {
        let opening = self.messages().iter().find(|message| message["role"] == "user").unwrap();
        let last_block = opening["content"].as_array().and_then(|blocks| blocks.last()?["text"].as_str());
        let text = opening["content"].as_str().or(last_block).unwrap();
        text[text.find("# Your task").unwrap()..].to_owned()
    }

    pub fn messages(&self) -> &Vec<Value> {
        self.body["messages"].as_array().unwrap()
    }

    pub fn last_message(&self) -> String {
        self.messages().last().unwrap().to_string()
    }
}

pub enum Say {
    Submit(Value),
    Text(String),
    Tools(Vec<(&'static str, Value)>),
    Truncated(String),
    Refusal,
    /// A status and a body, with `retry-after: 0`.
    Status(u16, Value),
    After(Duration, Box<Say>),
    Hangup,
    /// Half a reply, with status 200.
    Cut,
}

impl Say {
    pub fn error(status: u16, message: &str) -> Self {
        Self::Status(status, json!({"error": {"message": message}}))
    }

    pub fn never() -> Self {
        Self::After(Duration::from_secs(3600), Box::new(Self::Hangup))
    }
}

/// Serves on a free port of loopback for as long as the runtime lives, and gives the URL.
pub fn serve(routes: axum::Router) -> (String, tokio::runtime::Runtime) {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    runtime.spawn(async { axum::serve(listener, routes).await });
    (url, runtime)
}

pub struct Server {
    pub url: String,
    asked: Arc<Mutex<Vec<Asked>>>,
    _runtime: tokio::runtime::Runtime,
}

impl Server {
    pub fn start(script: impl Fn(&Asked) -> Say + Send + Sync + 'static) -> Self {
        Self::with_properties(Value::Null, script)
    }

    /// `properties` is its answer to `GET /props`.
    pub fn with_properties(properties: Value, script: impl Fn(&Asked) -> Say + Send + Sync + 'static) -> Self {
        let asked = Arc::new(Mutex::new(Vec::<Asked>::new()));
        let log = asked.clone();
        let script = Arc::new(script);
        let handle = move |method: Method, uri: Uri, headers: HeaderMap, body: String| async move {
            if method != Method::POST {
                return if uri.path() == "/props" {
                    properties.to_string().into_response()
                } else {
                    StatusCode::NOT_FOUND.into_response()
                };
            }
            // A client that is killed may leave half a request.
            let Ok(body) = serde_json::from_str(&body).map(streams::with_messages) else {
                return StatusCode::BAD_REQUEST.into_response();
            };
            let request = {
                let mut log = log.lock().unwrap();
                let call = headers.get("x-bugjury-call").map_or("", |call| call.to_str().unwrap()).to_owned();
                let request = Asked {
                    earlier: log.iter().filter(|other| other.call == call).count(),
                    call,
                    path: uri.path().into(),
                    headers,
                    body,
                };
                log.push(request.clone());
                request
            };
            let is_over = request.last_message().contains("Your work is over");
            let mut say = if is_over { Say::Text("done".into()) } else { script(&request) };
            while let Say::After(delay, then) = say {
                tokio::time::sleep(delay).await;
                say = *then;
            }
            respond(say, &request)
        };
        let (url, runtime) = serve(axum::Router::new().fallback(handle));
        Self { url, asked, _runtime: runtime }
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().unwrap().clone()
    }

    pub fn count(&self) -> usize {
        self.asked.lock().unwrap().len()
    }

    pub fn asked_of(&self, call: &str) -> Vec<Asked> {
        self.asked.lock().unwrap().iter().filter(|asked| asked.call == call).cloned().collect()
    }
}

/// Each reply uses 1,000 input tokens, 600 of them from the cache, and 100 output tokens.
fn respond(say: Say, asked: &Asked) -> Response {
    let (text, tools, [anthropic_stop, openai_stop]) = match say {
        Say::Submit(answer) => (None, vec![("submit", json!({"answer": answer}))], ["tool_use", "tool_calls"]),
        Say::Tools(tools) => (None, tools, ["tool_use", "tool_calls"]),
        Say::Text(text) => (Some(text), vec![], ["end_turn", "stop"]),
        Say::Truncated(text) => (Some(text), vec![], ["max_tokens", "length"]),
        Say::Refusal => (None, vec![], ["refusal", "stop"]),
        Say::Status(status, body) => {
            return (StatusCode::from_u16(status).unwrap(), [("retry-after", "0")], body.to_string()).into_response();
        }
        Say::Cut => return r#"{"content": [{"type": "te"#.into_response(),
        // The task that serves the connection ends, and the socket closes with no reply.
        Say::Hangup | Say::After(..) => std::panic::resume_unwind(Box::new(())),
    };
    let tools = tools.into_iter().enumerate().map(|(number, (name, input))| (format!("tool_{number}"), name, input));
    if asked.body["stream"] == true {
        return streams::respond(asked, text, tools.map(|(_, name, input)| (name, input)).collect());
    }
    let body = if asked.path == "/v1/messages" {
        let mut content = vec![json!({"type": "thinking", "thinking": "", "signature": "signed"})];
        content.extend(text.map(|text| json!({"type": "text", "text": text})));
        content
            .extend(tools.map(|(id, name, input)| json!({"type": "tool_use", "id": id, "name": name, "input": input})));
        let usage = json!({"input_tokens": 100, "cache_creation_input_tokens": 300, "cache_read_input_tokens": 600, "output_tokens": 100});
        json!({"type": "message", "role": "assistant", "content": content, "stop_reason": anthropic_stop, "usage": usage})
    } else {
        let calls: Vec<_> = tools.map(|(id, name, input)| json!({"id": id, "type": "function", "function": {"name": name, "arguments": input.to_string()}})).collect();
        let message = json!({"role": "assistant", "content": text, "tool_calls": calls, "refusal": (anthropic_stop == "refusal").then_some("I cannot help.")});
        let usage =
            json!({"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 600}});
        json!({"choices": [{"index": 0, "message": message, "finish_reason": openai_stop}], "usage": usage})
    };
    body.to_string().into_response()
}
