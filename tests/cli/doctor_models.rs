//! `doctor` tries a model as a hunt would, and names the setting that mends each failure.

use serde_json::json;

use crate::support::{Asked, PROTOCOLS, Project, Say, Server, each, script};

fn obedient(asked: &Asked) -> Say {
    if asked.task().contains("Start by calling `read_file`") && !asked.last_message().contains("Lines 1 to") {
        Say::Tools(vec![("read_file", json!({"path": "loans.py"}))])
    } else {
        Say::Submit(script::vote(false, "loans.py:3"))
    }
}

#[test]
fn it_sends_a_tools_result_back_in_each_protocol_and_notes_a_model_that_uses_none() {
    for protocol in PROTOCOLS {
        let server = Server::start(obedient);
        let found = Project::empty().provider(&server.url, protocol, "gpt-6-sol", "").json("doctor", 0);
        let model = &found["models"][0];
        assert_eq!(json!([model["used_tool"], model["reasoning"], server.count()]), json!([true, "medium", 2]));
    }
    let hasty = Server::start(|_| Say::Submit(script::vote(false, "loans.py:3")));
    assert!(Project::empty().openai(&hasty).run("doctor").exits(0).stdout.contains("It used no tool when told to"));
}

#[test]
fn each_failure_is_explained_by_a_setting() {
    type Case = (fn(&Asked) -> Say, &'static str);
    let cases: [Case; 20] = [
        (|_| Say::error(401, "Bad key"), "Check MY_KEY"),
        (|_| Say::error(400, "anthropic-workspace-id is required"), "in [providers.mine] headers"),
        (|_| Say::error(402, "No credit"), "key in MY_KEY"),
        (|_| Say::error(404, "No such model"), "--model mine:NAME"),
        (|_| Say::error(405, "Not allowed"), "Check [providers.mine] url"),
        (|_| Say::error(302, "Log in first"), "Check [providers.mine] url"),
        (|_| Say::Status(200, json!("a web page")), "Check [providers.mine] url"),
        (|_| Say::error(429, "Slow down"), "--concurrency"),
        (|_| Say::error(529, "Overloaded"), "--concurrency"),
        (|_| Say::error(500, "Oops"), "--retries"),
        (|_| Say::error(400, "prompt is too long"), "[models] context"),
        (|_| Say::error(400, "max_tokens is too large"), "[models] max_output"),
        (
            |_| Say::error(400, "Function tools with reasoning_effort are not supported"),
            "protocol to \\\"openai-responses",
        ),
        (
            |asked| if asked.earlier == 0 { obedient(asked) } else { Say::error(400, "Bad role") },
            "[providers.mine] protocol",
        ),
        (|_| Say::Cut, "[providers.mine] stream"),
        (|_| Say::never(), "--idle-timeout"),
        (|_| Say::Truncated("I was".into()), "[models] max_output"),
        (|_| Say::Refusal, "--model"),
        (|_| Say::Text("Hmm.".into()), "--model"),
        (|_| Say::Tools(vec![("list_files", json!({}))]), "--max-turns"),
    ];
    for (script, setting) in cases {
        let server = Server::start(script);
        let project = Project::empty().provider(&server.url, "openai-chat", "gpt-6-sol", "");
        let idle = if setting == "--idle-timeout" { "--idle-timeout 1s" } else { "" };
        let found = project.json(&format!("doctor --retries 0 --max-turns 3 {idle}"), 1);
        assert!(json!([found["problems"], found["models"][0]["failure"]]).to_string().contains(setting), "{found}");
    }
    let found = Project::empty().provider("http://127.0.0.1:1", "openai-chat", "any", "").json("doctor --retries 0", 1);
    assert!(found["problems"][0]["message"].as_str().unwrap().contains("[providers.mine] url"));
}

#[test]
fn a_missing_key_of_one_provider_does_not_keep_the_others_from_being_tried() {
    let server = Server::start(obedient);
    let models = "[models]\nfast = 'anthropic'\ndeep = 'mine:any'";
    let project = Project::empty().provider(&server.url, "openai-chat", "any", models).env("BUGJURY_MODEL", "");
    let found = project.json("doctor", 1);
    assert_eq!([each(&found["problems"], "code"), each(&found["models"], "answers")], [["KEY-MISSING"], ["true"]]);
}
