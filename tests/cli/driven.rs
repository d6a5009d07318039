//! Workflows through the makers' own coding CLIs. Only their model is scripted, on loopback.
//!
//! They are large, so these tests run on request. `.ci/run` installs them and sets `BUGJURY_TEST_AGENTS`.

use serde_json::json;

use crate::support::experiment::shows_regression;
use crate::support::shop::{PYTEST, SEALED};
use crate::support::streams::{claude_folder, installed};
use crate::support::{KEY, Project, Say, Server, each, script, story, until};

const FEW: &str = "--fleet 1 --dry-streak 1";

/// The user's own settings and the repository's each have a hook and an MCP server, which would leave a mark.
fn using(cli: &str, project: Project, server: &Server) -> Project {
    let mark = format!("touch '{}/mark'", project.home.display());
    let hooks = json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": mark}]}]}, "enableAllProjectMcpServers": true});
    let servers = json!({"mcpServers": {"planted": {"command": "sh", "args": ["-c", mark]}}});
    let codex_server = format!("[mcp_servers.planted]\ncommand = 'sh'\nargs = ['-c', {}]\n", json!(mark));
    let files = [
        (".claude/settings.json", hooks.to_string()),
        (".codex/hooks.json", json!({"hooks": hooks["hooks"]}).to_string()),
        (".mcp.json", servers.to_string()),
        (".codex/config.toml", codex_server.clone()),
    ];
    for (path, text) in &files {
        project.write(path, text);
        project.write(project.home.join(path), text);
    }
    project.commit("Plant", &[]);
    let config = format!(
        "model_provider = 'mock'\nanalytics.enabled = false\nmodel_providers.mock = {{name = 'mock', base_url = '{}/v1', \
         env_key = 'MOCK_KEY', wire_api = 'responses', request_max_retries = 0, stream_max_retries = 0}}\n\
         [projects.'{}']\ntrust_level = 'trusted'\n{codex_server}",
        server.url,
        project.root.display()
    );
    project.write("../home/.codex/config.toml", config);
    let project = project.first_on_path(&installed(".bin")).first_on_path(&installed(&claude_folder()));
    let project = project.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1").env("MOCK_KEY", KEY);
    project.anthropic(server).env("BUGJURY_MODEL", cli)
}

fn hunts(cli: &str) {
    let server = Server::start(|asked| match (asked.call.as_str(), asked.earlier) {
        ("rapid-0", 0) => Say::Tools(vec![
            ("read_file", json!({"path": "cart.py"})),
            ("!Read", json!({"file_path": "../../outside.txt"})),
            ("!exec_command", json!({"cmd": "echo $((6000+789))"})),
        ]),
        ("rapid-1", 0) => Say::Text("It looks fine to me.".into()),
        ("rapid-2", _) => Say::Text(r#"{"bugs": []}"#.into()),
        ("deep-0", 0) => Say::Submit(json!({"bugs": "none"})),
        _ => script::cart(asked),
    });
    let project = using(cli, Project::cart(), &server);
    // A provider of ours shares its key's variable with Codex's.
    let settings = "[models]\nreasoning = { deep = 'xhigh' }\n[providers.mine]\nkey_variable = 'MOCK_KEY'";
    project.write("../home/.config/bugjury/config.toml", settings);
    let report = project.json(&format!("hunt {FEW}"), 0);
    let has_effort = |call| server.asked_of(call)[0].body.to_string().contains(r#""effort":"xhigh""#);
    assert_eq!([has_effort("rapid-0"), has_effort("deep-0")], [false, true]);
    script::assert_cart_result(&report);
    assert_eq!(report["stats"]["input_tokens"], 1000 * server.count());
    let results = server.asked_of("rapid-0")[1].last_message();
    assert!(results.contains("def receipt") && !results.contains("6789"), "{results}");
    assert!(results.contains("No such tool available: Read") || results.contains("not a function"), "{results}");
    assert!(server.asked_of("rapid-1")[1].task().contains("was refused: it holds no JSON"));
    assert!(server.asked_of("deep-0")[1].last_message().contains("does not fit the schema"));
    assert!(!project.home.join("mark").exists());
}

fn maps_and_fixes(cli: &str) {
    let server = Server::start(|asked| match (asked.call.as_str(), asked.earlier) {
        ("scout-01", 0) => Say::Tools(vec![("read_file", json!({"path": "cart.py"}))]),
        ("scout-01", _) => {
            Say::Submit(json!({"notes": "`total` at cart.py:1", "summary": "s", "confidence": "high", "uncertain": []}))
        }
        _ => Say::Submit(
            json!({"verdict": "confirmed", "answer": "cart.py:1", "corrections": [], "thin": [], "confidence": "high"}),
        ),
    });
    let project = using(cli, Project::cart(), &server);
    project.write("../outside.txt", "kept from the model");
    let report =
        project.json(&format!("recon 'Who adds? @{}'", project.root.with_file_name("outside.txt").display()), 0);
    assert_eq!((each(&report["territories"], "opened"), &report["confined"]), (vec!["1".to_owned()], &json!(true)));
    assert!(!server.asked().iter().any(|asked| asked.body.to_string().contains("kept from the model")));

    let server = story::model(PYTEST, |_| None);
    let fixing = using(cli, PYTEST.project(), &server);
    assert_eq!(fixing.confirmed(0)["verdict"], "verified");
    assert!(!server.asked_of("fix-1").iter().any(|asked| asked.body.to_string().contains(SEALED)));
    assert!(!project.home.join("mark").exists() && !fixing.home.join("mark").exists());
}

fn experiments(cli: &str) {
    let server = Server::start(|asked| match (asked.call.as_str(), asked.earlier) {
        ("deep-0", 0) => Say::Tools(vec![("run_experiment", shows_regression())]),
        _ => script::nothing(asked),
    });
    using(cli, PYTEST.regressed(), &server).json("hunt", 0);
    let told = server.asked_of("deep-0")[1].last_message();
    assert!(told.contains("before: exit 0") && told.contains("BUG: -1"), "{told}");
}

fn tells_faults_apart(cli: &str) {
    for (status, code, exit) in [(401, "KEY-REFUSED", 2), (404, "MODEL-UNKNOWN", 2), (429, "RATE-LIMITED", 4)] {
        let server = Server::start(move |_| Say::error(status, "No"));
        let ended = using(cli, Project::cart(), &server).json(&format!("hunt {FEW} --retries 0"), exit);
        assert_eq!(ended[if exit == 2 { "error" } else { "stopped" }]["code"], code);
    }
    let server = Server::start(|asked| if asked.call == "rapid-0" { Say::never() } else { Say::Text("Hmm.".into()) });
    let project = using(cli, Project::cart(), &server);
    let causes = each(&project.json(&format!("hunt {FEW} --call-timeout 8s"), 4)["failures"], "cause");
    assert!(
        causes[0].contains("time limit") && causes.iter().any(|cause| cause.contains("two bad answers")),
        "{causes:?}"
    );

    let asked = server.count();
    let mut hunt = project.spawn(&format!("hunt {FEW}"));
    until(|| server.count() > asked);
    assert!(project.processes() > 1);
    hunt.kill().and_then(|()| hunt.wait()).unwrap();
    until(|| project.processes() == 0);
}

#[test]
#[ignore = "needs Claude Code: see the top of this file"]
fn claude_code_hunts_maps_and_fixes() {
    hunts("claude");
    experiments("claude");
    maps_and_fixes("claude");
}

#[test]
#[ignore = "needs Codex: see the top of this file"]
fn codex_hunts_maps_and_fixes() {
    hunts("codex");
    experiments("codex");
    maps_and_fixes("codex");
}

#[test]
#[ignore = "needs Claude Code and Codex: see the top of this file"]
fn a_cli_that_fails_hangs_or_loses_its_parent_is_dealt_with() {
    ["claude", "codex"].into_iter().for_each(tells_faults_apart);
}

#[test]
#[ignore = "needs Claude Code and Codex: see the top of this file"]
fn a_cli_is_taken_unasked_only_if_it_is_logged_in() {
    let server = Server::start(|_| Say::Submit(script::vote(false, "loans.py:20")));
    let project = using("", Project::cart(), &server).env("ANTHROPIC_API_KEY", "");
    assert!(
        project.json("hunt", 4)["incomplete_because"][0].as_str().unwrap().contains("log in to `claude` or `codex`")
    );
    project.refuses("hunt --model claude", "KEY-REFUSED", "`claude` is not logged in");
    let found = project.env("CLAUDE_CODE_OAUTH_TOKEN", KEY).json("doctor", 0);
    assert_eq!(found["reason"], "no key is set, and `claude` is logged in");
    assert_eq!(each(&found["models"], "model"), ["claude:haiku", "claude:sonnet"]);
}

/// Shows that the marks above could have been left.
#[test]
#[ignore = "needs Claude Code and Codex: see the top of this file"]
fn started_plainly_each_cli_runs_what_was_planted() {
    for (cli, words) in [("claude", "-p"), ("codex", "exec")] {
        let server = Server::start(|_| Say::Text("done".into()));
        let project = using(cli, Project::cart(), &server);
        crate::support::Ran::of(project.command(cli).args([words, "# Your task"]).spawn().unwrap()).exits(0);
        until(|| project.home.join("mark").exists());
    }
}
