//! The tool loop and the wire formats.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::support::{Asked, KEY, Project, Say, Server, each, script};

/// As `script::cart`, but each call reads a file first.
fn reading(asked: &Asked) -> Say {
    if asked.earlier == 0 { Say::Tools(vec![("read_file", json!({"path": "cart.py"}))]) } else { script::cart(asked) }
}

#[test]
fn an_anthropic_hunt_shares_one_cached_prefix_and_prices_each_kind_of_token() {
    let server = Server::start(reading);
    let report = Project::cart().anthropic(&server).json("hunt", 0);
    script::assert_cart_result(&report);

    let asked = server.asked();
    let prefixes: HashSet<_> = asked
        .iter()
        .map(|asked| json!([asked.body["tools"], asked.body["system"], asked.messages()[0]["content"][0]]).to_string())
        .collect();
    assert_eq!(prefixes.len(), 1);
    for asked in &asked {
        assert_eq!(
            asked.body["model"],
            if asked.call.starts_with("rapid") { "claude-haiku-5-5" } else { "claude-sonnet-5-5" }
        );
        assert_eq!([&asked.headers["x-api-key"], &asked.headers["anthropic-version"]], [KEY, "2023-06-01"]);
        let last_block = asked.messages().last().unwrap()["content"].as_array().unwrap().last().unwrap();
        assert!(
            [&asked.messages()[0]["content"][0], last_block]
                .iter()
                .all(|block| block["cache_control"]["type"] == "ephemeral")
        );
        assert_eq!(asked.body.to_string().matches("cache_control").count(), 2);
    }
    let second = server.asked_of("deep-0").remove(1);
    assert_eq!(second.messages()[1]["content"][0]["signature"], "signed", "thinking goes back as it came");
    assert_eq!(second.messages()[2]["content"][0]["tool_use_id"], "tool_0");

    // 100 fresh, 300 written, 600 read and 100 out cost $0.000104 on the fast model, and $0.00201 on the deep one.
    let stats = &report["stats"];
    let requests = asked.len();
    assert_eq!(
        [&stats["input_tokens"], &stats["cached_input_tokens"], &stats["agent_calls"]],
        [1000 * requests, 600 * requests, requests / 2]
    );
    assert_eq!(stats["cost_usd"], (624 + 2010 * (requests - 6)) as f64 / 1e6);
}

#[test]
fn an_openai_hunt_answers_each_tool_call_and_has_no_price_for_an_unknown_model() {
    let server = Server::start(reading);
    let report = Project::cart().openai(&server).json("hunt", 0);
    script::assert_cart_result(&report);
    let second = server.asked_of("deep-0").remove(1);
    assert_eq!(
        (second.path.as_str(), second.headers["authorization"].to_str().unwrap()),
        ("/v1/chat/completions", format!("Bearer {KEY}").as_str())
    );
    assert_eq!(each(&second.body["messages"], "role"), ["system", "user", "assistant", "tool"]);
    assert_eq!(second.messages()[3]["tool_call_id"], second.messages()[2]["tool_calls"][0]["id"]);
    assert_eq!(
        (&report["stats"]["input_tokens"], &report["stats"]["cost_usd"]),
        (&json!(1000 * server.count()), &Value::Null)
    );
}

#[test]
fn jurors_can_come_from_different_vendors() {
    let server = Server::start(script::cart);
    let project = Project::cart().anthropic(&server).env("OPENAI_BASE_URL", &format!("{}/v1", server.url));
    project.write(
        ".bugjury/config.toml",
        "[models]\njury = ['openai:one', 'anthropic:two']\n[endpoints]\nopenai = 'http://127.0.0.1:1'\n",
    );
    let ran = project.run("hunt --json").exits(0);
    script::assert_cart_result(&ran.json());
    assert!(ran.stderr.contains("[endpoints] in .bugjury/config.toml is ignored"));
    for asked in server.asked().iter().filter(|asked| asked.call.starts_with("vote")) {
        let is_even = asked.call.ends_with(['0', '2', '4']);
        assert_eq!(
            (asked.body["model"] == "one", asked.path.contains("chat"), asked.headers.contains_key("x-api-key")),
            (is_even, is_even, !is_even)
        );
    }
}

/// What the tools say to `deep-0` when it makes these calls.
fn tool_outputs(project: Project, scope: &str, calls: Vec<(&'static str, Value)>) -> Vec<String> {
    let server = Server::start(move |asked| {
        if asked.call == "deep-0" && asked.earlier == 0 { Say::Tools(calls.clone()) } else { script::nothing(asked) }
    });
    project.openai(&server).json(&format!("hunt {scope}"), 0);
    each(&server.asked_of("deep-0")[1].body["messages"], "content").split_off(3)
}

#[test]
fn the_tools_read_the_pinned_commits() {
    let project = Project::cart();
    project.write("cart.py", "an uncommitted edit\n");
    let calls = vec![
        ("read_file", json!({"path": "cart.py", "start_line": 5, "end_line": 6})),
        ("read_base", json!({"path": "cart.py", "start_line": 6, "end_line": 99})),
        ("grep", json!({"pattern": r"DEF \w+\(items\)", "path": "*.py", "ignore_case": true})),
        ("list_files", json!({})),
        ("diff", json!({"path": "cart.py"})),
        ("log", json!({"path": "cart.py"})),
        ("blame", json!({"path": "cart.py", "end_line": 2})),
        ("read_file", json!({"path": "cart.py", "start_line": 50})),
        ("grep", json!({"pattern": "("})),
        ("shell", json!({})),
    ];
    insta::assert_snapshot!(tool_outputs(project, "", calls).join("\n--\n"));
}

#[test]
fn the_tools_see_nothing_outside_the_snapshot_and_say_when_they_cut() {
    let project = Project::with_change(
        &[(".gitignore", "private.txt\n"), ("api/.env", "HIDDEN=1\n"), ("long.txt", &"a line of text\n".repeat(9000))],
        &[],
    );
    ["private.txt", ".env", "../outside.txt"].iter().for_each(|path| project.write(path, "HIDDEN=1\n"));
    project.write("api/.env", "HIDDEN=2\n");
    std::os::unix::fs::symlink("../outside.txt", project.root.join("link")).unwrap();
    let outside = project.root.join("../outside.txt").display().to_string();
    let mut calls = Vec::from(
        ["private.txt", ".env", "api/.env", "../outside.txt", &outside, ".git/config"]
            .map(|path| ("read_file", json!({"path": path}))),
    );
    calls.extend([
        ("diff", json!({"path": "api/.env"})),
        ("read_file", json!({"path": "link"})),
        ("grep", json!({"pattern": "HIDDEN"})),
        ("grep", json!({"pattern": "line"})),
    ]);
    let outputs = tool_outputs(project, "--uncommitted", calls);
    assert!(outputs[..7].iter().all(|output| output.starts_with("There is no file")), "{outputs:?}");
    assert_eq!(outputs[7..9], ["Lines 1 to 1 of 1:\n    1  ../outside.txt\n", "(nothing)"]);
    assert!(outputs[9].len() < 25_000 && outputs[9].ends_with("Ask for less.]"));
}

fn in_prose(asked: &Asked) -> Say {
    Say::Text(format!(
        "<think>{{}}</think>Here it is:\n```json\n{}\n```",
        script::cart_answer(&asked.call, &asked.task())
    ))
}

#[test]
fn a_server_that_says_it_has_no_tools_gets_a_schema_and_a_prompt_that_fits() {
    let properties = json!({"chat_template_caps": {"supports_tools": false}, "default_generation_settings": {"n_ctx": 8192}, "total_slots": 1});
    let server = Server::with_properties(properties, in_prose);
    script::assert_cart_result(&Project::cart().openai(&server).json("hunt", 0));
    for asked in server.asked() {
        assert!(asked.body["tools"].is_null() && asked.body["max_tokens"] == 2048 && asked.task().contains("no tools"));
        assert_eq!(asked.body["response_format"]["json_schema"]["schema"]["type"], "object");
    }
}

#[test]
fn the_dialect_follows_what_the_server_refuses() {
    let without_tools = Server::start(|asked| match &asked.body {
        body if body["tools"].is_array() => Say::error(400, "scripted does not support tools"),
        body if body["response_format"].is_object() => Say::error(400, "response_format is unavailable"),
        _ => in_prose(asked),
    });
    let like_openai = Server::start(|asked| match &asked.body {
        _ if asked.path == "/v1/responses" => Say::error(404, "Not Found"),
        body if body["max_tokens"].is_number() => {
            Say::error(400, "Unsupported parameter: 'max_tokens' is not supported with this model.")
        }
        body if body["reasoning_effort"] != "none" => {
            Say::error(400, "Function tools with reasoning_effort are not supported")
        }
        _ => script::cart(asked),
    });
    let dropping_tools = Server::start(|asked| {
        if asked.body["response_format"].is_null() { Say::Text("Looks fine.".into()) } else { in_prose(asked) }
    });
    for (server, notice) in [
        (without_tools, "cannot call tools"),
        (like_openai, "reasoning switched off"),
        (dropping_tools, "no known price"),
    ] {
        let ran = Project::cart().openai(&server).run("hunt --json").exits(0);
        script::assert_cart_result(&ran.json());
        assert_eq!(ran.stderr.matches(notice).count(), 1, "{}", ran.stderr);
    }
}

#[test]
fn a_wrong_line_is_corrected_by_its_quote_and_a_renamed_file_goes_by_its_new_name() {
    let project = Project::with_change(
        &[("src/old.py", "one = 1\ntwo = 2\nthree = 3\nfour = 4\n"), ("gone.py", "needed = True\n")],
        &[],
    );
    project.git(&["mv", "src/old.py", "src/new.py"]);
    project.git(&["rm", "-q", "gone.py"]);
    let server = Server::start(|asked| match asked.call.as_str() {
        "deep-0" => {
            let mut moved = script::finding("b/src/old.py", 70, "wrong", "high");
            moved["quote"] = "three = 3".into();
            Say::Submit(script::bugs([moved, script::finding("gone.py", 1, "missed", "low")]))
        }
        call if call.starts_with("vote") => Say::Submit(script::vote(false, "`new.py:3` shows it.")),
        _ => script::nothing(asked),
    });
    let bugs = project.openai(&server).json("hunt --staged", 0)["bugs"].take();
    assert_eq!(
        [each(&bugs, "file"), each(&bugs, "line"), each(&bugs, "side")],
        [["src/new.py", "gone.py"], ["3", "1"], ["head", "base"]]
    );
}
