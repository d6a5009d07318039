//! A scripted model on loopback, which speaks every protocol and keeps what it was asked.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::streams;
use super::wire::{Reply, Stop};

#[derive(Clone, Debug)]
pub struct Asked {
    pub call: String,
    pub path: String,
    pub headers: HeaderMap,
    /// The body as it was sent.
    pub sent: Value,
    /// The body with `messages`, whatever its protocol.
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
    /// The pieces of a stream, each sent after its delay.
    Stream(Vec<(Duration, String)>),
}

impl Say {
    pub fn error(status: u16, message: &str) -> Self {
        Self::Status(status, json!({"error": {"message": message}}))
    }

    pub fn stream(events: String) -> Self {
        Self::Stream(vec![(Duration::ZERO, events)])
    }

    /// What the model says, if this is a reply at all.
    pub fn reply(self) -> Reply {
        let (text, tools, stop) = match self {
            Self::Submit(answer) => (None, vec![("submit", json!({"answer": answer}))], Stop::Finished),
            Self::Tools(tools) => (None, tools, Stop::Finished),
            Self::Text(text) => (Some(text), vec![], Stop::Finished),
            Self::Truncated(text) => (Some(text), vec![], Stop::Truncated),
            Self::Refusal => (None, vec![], Stop::Refused),
            _ => panic!("this is no reply"),
        };
        Reply { text, tools, stop }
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
            let Ok(sent) = serde_json::from_str::<Value>(&body) else {
                return StatusCode::BAD_REQUEST.into_response();
            };
            let request = {
                let mut log = log.lock().unwrap();
                let call = headers.get("x-bugjury-call").map_or("", |call| call.to_str().unwrap()).to_owned();
                let request = Asked {
                    earlier: log.iter().filter(|other| other.call == call).count(),
                    call,
                    path: uri.path().into(),
                    body: streams::with_messages(sent.clone(), &headers),
                    headers,
                    sent,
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

fn respond(say: Say, asked: &Asked) -> Response {
    let pieces = match say {
        Say::Status(status, body) => {
            return (StatusCode::from_u16(status).unwrap(), [("retry-after", "0")], body.to_string()).into_response();
        }
        // The task that serves the connection ends, and the socket closes with no reply.
        Say::Hangup | Say::After(..) => std::panic::resume_unwind(Box::new(())),
        Say::Stream(pieces) => pieces,
        Say::Cut => {
            let stream = Say::Text(r#"{"bugs": []}"#.into()).reply().stream(&asked.path, &asked.body["model"]);
            vec![(Duration::ZERO, stream[..stream.len() * 2 / 3].to_owned())]
        }
        say if streams::is_from_a_cli(&asked.headers) => {
            let Reply { text, tools, .. } = say.reply();
            return streams::respond(asked, text, tools);
        }
        say => vec![(Duration::ZERO, say.reply().stream(&asked.path, &asked.body["model"]))],
    };
    let send = async |(delay, piece): (Duration, String)| {
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        Ok::<_, std::convert::Infallible>(piece)
    };
    ([("content-type", "text/event-stream")], Body::from_stream(stream::iter(pieces).then(send))).into_response()
}
