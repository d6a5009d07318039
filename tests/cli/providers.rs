//! Companies' endpoints: named providers, their keys and headers, and proxies.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::support::guide::blocks;
use crate::support::{Asked, KEY, Project, Say, Server, script};

const CONFIG: &str = "../home/.config/bugjury/config.toml";

fn header<'a>(asked: &'a Asked, name: &str) -> Option<&'a str> {
    asked.headers.get(name).map(|value| value.to_str().unwrap())
}

#[test]
fn anthropics_token_and_custom_headers_are_sent() {
    let server = Server::start(|asked| match header(asked, "anthropic-workspace-id") {
        Some("wrkspc_1") => script::cart(asked),
        _ => Say::error(400, "anthropic-workspace-id is required when authenticating with an identity-linked API key"),
    });
    let project = Project::cart().anthropic(&server).env("ANTHROPIC_API_KEY", "").env("ANTHROPIC_AUTH_TOKEN", KEY);
    project.refuses("hunt", "KEY-REFUSED", "`anthropic-workspace-id` in ANTHROPIC_CUSTOM_HEADERS");
    let project = project.env("ANTHROPIC_CUSTOM_HEADERS", "anthropic-workspace-id");
    project.refuses("hunt", "CONFIG-INVALID", "Line 1 of ANTHROPIC_CUSTOM_HEADERS");
    let project = project.env("ANTHROPIC_CUSTOM_HEADERS", "X-Team: a:b\r\n\r\nAnthropic-Workspace-Id:wrkspc_1\r\n");
    script::assert_cart_result(&project.json("hunt", 0));
    let asked = server.asked().pop().unwrap();
    assert_eq!(
        ["authorization", "x-api-key", "x-team"].map(|name| header(&asked, name)),
        [Some(&*format!("Bearer {KEY}")), None, Some("a:b")]
    );
}

#[test]
fn one_jury_spans_the_providers_that_the_guide_describes() {
    let server = Server::start(script::cart);
    let hosts = regex::Regex::new(r#"url = "https?://[^/]+"#).unwrap();
    let config = blocks("providers", "toml").concat();
    let project = Project::cart().with_only(&["git"]);
    project.write(CONFIG, &*hosts.replace_all(&config, format!("url = \"{}", server.url)));
    project.write_program(project.home.join("bin/gcloud"), "echo key-of-gcloud");
    let variables = ["AZURE_OPENAI_API_KEY", "AWS_BEARER_TOKEN_BEDROCK", "GEMINI_API_KEY", "OPENROUTER_API_KEY"];
    let project = variables.iter().fold(project, |project, name| project.env(name, &format!("key-of-{name}")));
    let report = project.json("hunt --votes 6", 0);
    assert_eq!(crate::support::each(&report["bugs"], "vote"), ["6-0", "5-1"]);

    let describe = |seat| {
        let asked =
            server.asked_of(&format!("vote-2-{seat}")).into_iter().chain(server.asked_of(&format!("vote-0-{seat}")));
        let asked = &asked.last().unwrap();
        let keys = ["authorization", "api-key", "x-api-key"].into_iter();
        let keys = keys.filter_map(|name| Some(format!(" {name}: {}", header(asked, name)?)));
        asked.path.clone() + &keys.collect::<String>()
    };
    assert_eq!(
        (0..6).map(describe).collect::<Vec<_>>(),
        [
            "/openai/v1/responses api-key: key-of-AZURE_OPENAI_API_KEY",
            "/anthropic/v1/messages authorization: Bearer key-of-AWS_BEARER_TOKEN_BEDROCK",
            "/v1/projects/PROJECT/locations/global/publishers/anthropic/models/claude-sonnet-5-5:streamRawPredict \
             authorization: Bearer key-of-gcloud",
            "/v1beta/openai/chat/completions authorization: Bearer key-of-GEMINI_API_KEY",
            "/api/v1/chat/completions authorization: Bearer key-of-OPENROUTER_API_KEY",
            "/v1/chat/completions",
        ]
    );
    let vertex = &server.asked_of("vote-0-2")[0].body;
    assert_eq!(json!([vertex["anthropic_version"], vertex["model"]]), json!(["vertex-2023-10-16", null]));
}

#[test]
fn a_providers_prices_count_and_its_models_name_cannot_leave_its_path() {
    let server = Server::start(script::cart);
    let prices = "prices = { '../../x?y' = { input = 1, output = 10 } }";
    let report =
        Project::cart().provider(&server.url, "anthropic-vertex", "../../x?y", prices).json("hunt --max-cost 5", 0);
    assert_eq!(report["stats"]["cost_usd"], (2000 * server.count()) as f64 / 1e6);
    assert_eq!(server.asked()[0].path, "/v1/..%2F..%2Fx%3Fy:streamRawPredict");
}

#[test]
fn a_key_command_runs_once_outside_the_repository_and_again_when_its_key_expires() {
    let answered = AtomicUsize::new(0);
    let server = Server::start(move |asked| match header(asked, "authorization").unwrap() {
        key @ "Bearer expiring-key-1" if answered.fetch_add(1, Ordering::Relaxed) >= 6 => Say::error(401, key),
        _ => script::cart(asked),
    });
    let project = Project::cart().env("BUGJURY_MODEL", "cloud:any");
    let command = "ls -A >> ~/runs; echo ran >> ~/runs; echo expiring-key-$(wc -l < ~/runs)";
    project.write(CONFIG, format!("[providers.cloud]\nurl = '{}'\nkey_command = '{command}'", server.url));
    let ran = project.run("hunt --json --verbose").exits(0);
    script::assert_cart_result(&ran.json());
    assert_eq!(project.read("../home/runs"), "ran\nran\n");
    assert!(
        !ran.stderr.contains("expiring-key-1") && !project.run("runs show last --json").stdout.contains("expiring")
    );
}

#[test]
fn a_providers_key_and_secret_headers_reach_no_child_process_message_or_journal() {
    let server = Server::start(|asked| Say::error(400, &format!("No: {:?}", asked.headers)));
    let headers = "headers = { cf-aig-authorization = 'Bearer gateways-own-secret' }";
    let project = Project::cart().provider(&server.url, "openai-chat", "any", headers).with_only(&["git"]);
    std::fs::rename(project.home.join("bin/git"), project.home.join("git")).unwrap();
    project.write_program(project.home.join("bin/git"), "echo \"$MY_KEY\" > ~/last-key; exec ~/git \"$@\"");
    let ran = project.run("hunt --json --verbose").exits(4);
    let journal = std::fs::read(project.root.join(".git/bugjury/journal.sqlite")).unwrap();
    let told = format!("{}{}{}", ran.stdout, ran.stderr, String::from_utf8_lossy(&journal));
    assert!(told.contains("Bearer [masked secret]") && !told.contains(KEY) && !told.contains("gateways-own"), "{told}");
    assert_eq!(project.read("../home/last-key"), "\n");
}

#[test]
fn each_mistake_in_a_provider_is_named_and_no_key_is_quoted() {
    let project = Project::cart();
    for (settings, model, code, words) in [
        ("", "mine:a", "CONFIG-INVALID", "[providers.mine] url is not a URL"),
        ("url = 'localhost:11434'", "mine:a", "CONFIG-INVALID", "[providers.mine] url is not a URL"),
        ("protocol = 'openai'", "mine:a", "CONFIG-INVALID", "`openai-chat`, `openai-responses`"),
        ("URL", "mine", "MODEL-INVALID", "Write mine:MODEL"),
        ("URL", "mien:a", "MODEL-INVALID", "mine:MODEL; or host"),
        ("URL\nkey_variable = 'MY_KEY'", "mine:a", "KEY-MISSING", "MY_KEY is not set"),
        ("URL\nkey_variable = 'sk-private'", "mine:a", "CONFIG-INVALID", "not the key"),
        ("URL\nkey = 'sk-private'", "mine:a", "CONFIG-INVALID", "unknown field `key`"),
        ("URL\nkey_command = 'echo sk-private; echo Log in >&2; exit 1'", "mine:a", "KEY-MISSING", "failed (Log in)"),
        ("URL\nkey_command = 'true'", "mine:a", "KEY-MISSING", "key_command printed no key"),
        ("URL\nkey_command = 'echo Key: sk-private'", "mine:a", "KEY-REFUSED", "must give the key alone"),
        ("URL\nheaders = { 'a b' = 'sk-private' }", "mine:a", "CONFIG-INVALID", "`a b` in [providers.mine] headers"),
        ("URL\n[providers.local]", "mine:a", "CONFIG-INVALID", "[providers.local] in your config needs another name"),
    ] {
        project.write(CONFIG, format!("[providers.mine]\n{}", settings.replace("URL", "url = 'http://127.0.0.1:1'")));
        let error = &project.json(&format!("hunt --model {model}"), 2)["error"];
        let message = error["message"].as_str().unwrap();
        assert!(error["code"] == code && message.contains(words) && !message.contains("sk-private"), "{error}");
    }
}

#[test]
fn requests_go_through_the_proxy_unless_the_server_is_on_this_machine() {
    let proxy = Server::start(script::cart);
    let project = Project::cart().anthropic(&proxy).env("ANTHROPIC_BASE_URL", "http://models.invalid");
    let project = project.env("HTTP_PROXY", &proxy.url.replace("//", "//me:secret@"));
    script::assert_cart_result(&project.json("hunt", 0));
    let asked = proxy.asked().remove(0);
    assert_eq!(
        ["host", "proxy-authorization"].map(|name| header(&asked, name)),
        [Some("models.invalid"), Some("Basic bWU6c2VjcmV0")]
    );

    let project = project.env("HTTP_PROXY", "http://127.0.0.1:1");
    assert!(project.json("hunt --fresh --retries 0", 4)["stopped"].to_string().contains("proxy that HTTP_PROXY names"));
    script::assert_cart_result(&project.anthropic(&proxy).json("hunt --fresh", 0));
}
