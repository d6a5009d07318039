//! The wire formats against other people's code: the vendors' SDKs, and a real LiteLLM proxy.
//!
//! `.ci/run` sets `BUGJURY_TEST_GATEWAY` to a Python environment that has `litellm[proxy]`, `openai` and `anthropic`.

use std::io::Write;
use std::process::Child;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{Asked, KEY, Project, Ran, Say, Server, script};

fn installed(program: &str) -> String {
    format!("{}/bin/{program}", std::env::var("BUGJURY_TEST_GATEWAY").expect("see the top of this file"))
}

/// Between them, the calls use two tools at once, answer in prose, break the schema and are cut off.
fn eventful(asked: &Asked) -> Say {
    match (asked.call.as_str(), asked.earlier) {
        ("rapid-0", 0) => {
            Say::Tools(vec![("read_file", json!({"path": "cart.py"})), ("grep", json!({"pattern": "é"}))])
        }
        ("rapid-1", 0) => Say::Text("It looks fine.".into()),
        ("rapid-2", 0) => Say::Submit(json!({"bugs": 3})),
        ("deep-0", 0) => Say::Truncated("I was about to".into()),
        _ => script::cart(asked),
    }
}

#[test]
#[ignore = "needs the vendors' SDKs: see the top of this file"]
fn requests_and_streams_fit_the_vendors_own_types_and_are_read_as_their_clients_read_them() {
    let mut recorded = Vec::new();
    for (protocol, model, settings) in [
        ("anthropic-messages", "claude-sonnet-5-5", ""),
        ("anthropic-messages", "claude-haiku-4-5", "[models]\nreasoning = { fast = 'none' }"),
        ("openai-chat", "gpt-6-luna", ""),
        ("openai-responses", "gpt-6-astra", ""),
    ] {
        let server = Server::start(eventful);
        let project = Project::cart().provider(&server.url, protocol, model, settings);
        script::assert_cart_result(&project.json("hunt", 0));
        for call in ["rapid-0", "rapid-1", "rapid-2", "deep-0"] {
            let asked = server.asked_of(call);
            let next = Some(&asked[1].sent).filter(|_| call != "deep-0");
            for (asked, next) in [(&asked[0], next), (&asked[1], None)] {
                let stream = eventful(asked).reply().stream(&asked.path, &asked.body["model"]);
                recorded.push(json!({"path": asked.path, "request": asked.sent, "stream": stream, "next": next}));
            }
        }
    }
    // This entry shows that the check can fail.
    let mut spoiled = recorded[0].clone();
    spoiled["request"]["thinking"]["effort"] = "high".into();
    spoiled["next"]["messages"][1]["content"][0]["signature"] = "forged".into();
    recorded.push(spoiled);

    let project = Project::empty();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/check_wire.py");
    let mut check = project.command(&installed("python")).arg(script).spawn().unwrap();
    check.stdin.take().unwrap().write_all(Value::from(recorded).to_string().as_bytes()).unwrap();
    let Ran { stdout, stderr, .. } = Ran::of(check).exits(1);
    let faults: Vec<_> = stdout.lines().collect();
    assert!(faults.len() == 2 && faults[0].contains("forged") && faults[1].contains("$.thinking"), "{stdout}{stderr}");
}

struct Proxy(Child);

impl Drop for Proxy {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
#[ignore = "needs LiteLLM: see the top of this file"]
fn a_whole_hunt_streams_through_a_litellm_proxy_in_each_protocol() {
    // The protocol that bugjury speaks to the proxy, the model, and the path at which the proxy then asks its vendor.
    let routes = [
        ("openai-chat", "anthropic/claude-sonnet-5-5", "/v1/messages"),
        ("anthropic-messages", "anthropic/claude-haiku-5-5", "/v1/messages"),
        ("openai-responses", "openai/gpt-6-astra", "/v1/responses"),
        ("openai-chat", "openai/gpt-4.1", "/v1/chat/completions"),
    ];
    let vendors = routes.map(|_| Server::start(eventful));
    let models = routes.iter().zip(&vendors).map(|((_, model, _), vendor)| {
        let url = format!("{}{}", vendor.url, if model.starts_with("openai") { "/v1" } else { "" });
        json!({"model_name": model, "litellm_params": {"model": model, "api_base": url, "api_key": "the-proxys-own"}})
    });
    let general = json!({"master_key": format!("sk-{KEY}"), "forward_client_headers_to_llm_api": true});
    let host = Project::empty();
    host.write("proxy.yaml", json!({"model_list": Vec::from_iter(models), "general_settings": general}).to_string());
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let log = std::fs::File::create(host.root.join("log")).unwrap();
    let mut litellm = host.command(&installed("litellm"));
    litellm.args(["--config", "proxy.yaml", "--host", "127.0.0.1", "--port", &address.port().to_string()]);
    // With these, it uses the tables in its package and downloads none.
    let tables = ["MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "BLOG_POSTS", "POLICY_TEMPLATES"];
    litellm.envs(tables.map(|table| (format!("LITELLM_LOCAL_{table}"), "True")));
    let mut proxy = Proxy(litellm.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
    // Its start takes half a minute of processor time, which is minutes on a busy machine.
    let began = Instant::now();
    while !host.read("log").contains("Uvicorn running") {
        assert!(proxy.0.try_wait().unwrap().is_none() && began.elapsed().as_secs() < 600, "{}", host.read("log"));
        std::thread::sleep(Duration::from_millis(200));
    }

    for ((protocol, model, path), vendor) in routes.into_iter().zip(&vendors) {
        let project = Project::cart().provider(&format!("http://{address}"), protocol, model, "");
        let ran = project.env("MY_KEY", &format!("sk-{KEY}")).run("hunt --json");
        assert_eq!(ran.status, Some(0), "{protocol} to {model}: {}\n{}\n{}", ran.stdout, ran.stderr, host.read("log"));
        script::assert_cart_result(&ran.json());
        assert_eq!(ran.json()["stats"]["input_tokens"], 1000 * vendor.count(), "{protocol} to {model}");
        assert!(vendor.asked().iter().all(|asked| asked.path == path && asked.body["stream"] == true));
        let second = vendor.asked_of("rapid-0")[1].sent.to_string();
        assert!(second.contains("Lines 1 to"), "{second}");
        assert_eq!(second.matches("\"signed\"").count(), usize::from(!path.contains("chat")), "{second}");
        assert_eq!(second.matches("\"Let me see.\"").count(), usize::from(path.contains("messages")), "{second}");
    }
}
