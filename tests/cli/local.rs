//! The `local` back end: consent, downloads from a hub on loopback, and the real llama.cpp.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::{Project, serve, until};

const NAME: &str = "--model local:maker/tiny-GGUF";

struct Hub {
    url: String,
    /// Where each download began.
    starts: Arc<Mutex<Vec<usize>>>,
    _runtime: tokio::runtime::Runtime,
}

/// `send` is given the file from where it was asked for, and how many requests came before.
fn hub(weights: Vec<u8>, send: fn(&[u8], usize) -> Option<Vec<u8>>) -> Hub {
    let file =
        json!({"path": "tiny-Q8_0.gguf", "size": weights.len(), "lfs": {"oid": hex::encode(Sha256::digest(&weights))}});
    let starts = Arc::new(Mutex::new(Vec::new()));
    let weights = Arc::new(weights);
    let log = starts.clone();
    let handle = move |uri: Uri, headers: HeaderMap| async move {
        match uri.path() {
            "/api/models/maker/tiny-GGUF/tree/main" => json!([{"path": "README.md"}, file]).to_string().into_response(),
            "/maker/tiny-GGUF/resolve/main/tiny-Q8_0.gguf" => Redirect::temporary("/store").into_response(),
            "/store" => {
                let start = headers["range"].to_str().unwrap()["bytes=".len()..].trim_end_matches('-').parse().unwrap();
                let mut log = log.lock().unwrap();
                log.push(start);
                let sent = send(&weights[start..], log.len() - 1);
                sent.map(|bytes| (StatusCode::PARTIAL_CONTENT, bytes)).ok_or(StatusCode::BAD_GATEWAY).into_response()
            }
            _ => StatusCode::NOT_FOUND.into_response(),
        }
    };
    let (url, _runtime) = serve(axum::Router::new().fallback(handle));
    Hub { url, starts, _runtime }
}

/// Its `llama-server` is a program that ends at once.
fn project(hub: &Hub) -> Project {
    let project = Project::cart().with_only(&["git", "false"]).env("HF_ENDPOINT", &hub.url);
    std::fs::rename(project.home.join("bin/false"), project.home.join("bin/llama-server")).unwrap();
    project
}

#[test]
fn nothing_is_installed_or_downloaded_unasked() {
    let hub = hub(vec![7; 5000], |rest, _| Some(rest.to_vec()));
    let bare = Project::cart().with_only(&["git"]).env("HF_ENDPOINT", &hub.url);
    let advice = |project: &Project, line: &str| project.json(line, 4)["incomplete_because"][0].to_string();
    assert!(advice(&bare, "hunt --yes").contains("put llama.cpp's `llama-server` on PATH"));
    bare.refuses(&format!("hunt {NAME}"), "PROGRAM-MISSING", "or install Homebrew or micromamba");
    let project = project(&hub);
    project.refuses(&format!("hunt {NAME}"), "CONSENT-NEEDED", "download maker/tiny-GGUF (5 KB)");
    project.refuses("hunt --yes --model local:maker/other", "MODEL-UNKNOWN", "answered 404");
    project.refuses("hunt --yes --model local:gone.gguf", "MODEL-UNKNOWN", "is no file");
    assert_eq!(project.json("runs list", 0)["runs"], json!([]));
    assert!(advice(&project, "hunt").contains("pass --yes: bugjury will download ggml-org/gpt-oss-20b-GGUF (12 GB)"));
    assert!(hub.starts.lock().unwrap().is_empty());
}

#[test]
fn a_download_goes_on_where_it_stopped_and_is_made_once() {
    let hub = hub((0..=255).cycle().take(5000).collect(), |rest, earlier| match earlier {
        0 => Some(rest[..2000].to_vec()),
        1..=4 => None,
        _ => Some(rest.to_vec()),
    });
    let project = project(&hub);
    project.refuses(&format!("hunt --yes {NAME}"), "DOWNLOAD-FAILED", "stopped at 2 KB");
    let again = project.run(&format!("hunt --yes {NAME}")).exits(2).stderr;
    assert!(again.contains("tiny-Q8_0.gguf: 2 KB of 5 KB") && again.contains("5 KB of 5 KB"), "{again}");
    project.refuses(&format!("hunt {NAME}"), "MODEL-UNREACHABLE", "llama-server did not start");
    assert_eq!(*hub.starts.lock().unwrap(), [0, 2000, 2000, 2000, 2000, 2000]);
}

#[test]
fn a_damaged_download_is_never_used() {
    let hub = hub(vec![7; 5000], |rest, earlier| Some(if earlier == 0 { vec![8; 5000] } else { rest.to_vec() }));
    let project = project(&hub);
    project.refuses(&format!("hunt --yes {NAME}"), "DOWNLOAD-FAILED", "checksum");
    project.refuses(&format!("hunt --yes {NAME}"), "MODEL-UNREACHABLE", "");
    assert_eq!(*hub.starts.lock().unwrap(), [0, 0]);
}

#[test]
#[ignore = "needs llama.cpp and a model: `.ci/run` sets BUGJURY_TEST_LLAMA to a folder with bin/llama-server and small.gguf"]
fn a_whole_hunt_streams_from_the_real_server_which_is_stopped_even_after_a_kill() {
    let folder = std::env::var("BUGJURY_TEST_LLAMA").unwrap();
    let hub = hub(std::fs::read(format!("{folder}/small.gguf")).unwrap(), |rest, _| Some(rest.to_vec()));
    let project = Project::with_change(&[("a.py", "x = 1\n")], &[("a.py", "x = 1 / 0\n")]).with_default_method();
    // Left alone, this model invents bugs for minutes. So its template ends each prompt with answers that have none, and
    // it always takes its likeliest token.
    let question = "<|im_start|>user\nYour answer?<|im_end|>\n<|im_start|>assistant\n";
    let examples = format!("{question}{{\"bugs\": []}}<|im_end|>\n").repeat(4);
    let messages = "{% for it in messages %}<|im_start|>{{ it.role }}\n{{ it.content }}<|im_end|>\n{% endfor %}";
    let project = project.env("LLAMA_ARG_CHAT_TEMPLATE", &format!("{messages}{examples}{question}"));
    let project = project.env("LLAMA_ARG_TOP_K", "1").env("LLAMA_ARG_THREADS", "1");
    let project = project.first_on_path(&format!("{folder}/bin")).env("HF_ENDPOINT", &hub.url);
    project.write("../home/.config/bugjury/config.toml", "[models]\ncontext = 6144");
    let ran = project.run(&format!("hunt --json --verbose --timeout 5m --yes {NAME}")).exits(0);
    let report = ran.json();
    assert!(report["status"] == "complete" && report["warnings"][0].is_string(), "{report}");
    assert!(report["stats"]["cached_input_tokens"].as_u64() > Some(0), "{report}");
    assert_eq!(ran.stderr.matches("streamed=true").count(), ran.stderr.matches("sending a request").count());
    assert_eq!(project.processes(), 0);

    let mut again = project.spawn(&format!("hunt --fresh {NAME}"));
    until(|| project.json("runs show last", 0)["run"] != report["run"]);
    assert!(project.processes() >= 3);
    again.kill().and_then(|()| again.wait()).unwrap();
    until(|| project.processes() == 0);
    project.refuses("hunt --fresh --model local:a.py", "MODEL-UNREACHABLE", "GGUF");
}
