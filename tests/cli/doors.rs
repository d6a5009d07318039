//! MCP and ACP, through the protocols' official clients.

use serde_json::{Value, json};

use crate::support::experiment::{model_showing, shows_regression};
use crate::support::script::{self, SKIPS};
use crate::support::shop::{BUG, PYTEST};
use crate::support::{Project, Ran, Say, Server, each, story, streams, two_bugs};

const BINARY: &str = env!("CARGO_BIN_EXE_bugjury");

fn drive(project: &Project, client: &str, first: &[&str], steps: Value) -> Value {
    let mut node = project.command("node");
    node.arg(format!("{}/tests/clients/{client}.mjs", env!("CARGO_MANIFEST_DIR")))
        .args(first)
        .args([BINARY, &steps.to_string()]);
    serde_json::from_str(&Ran::of(node.spawn().unwrap()).exits(0).stdout).unwrap()
}

fn step(tool: &str, arguments: Value) -> Value {
    json!({"tool": tool, "arguments": arguments})
}

fn error_of(step: &Value) -> Value {
    assert_eq!(step["result"]["isError"], true, "{step}");
    serde_json::from_str::<Value>(step["result"]["content"][0]["text"].as_str().unwrap()).unwrap()["error"].take()
}

#[test]
fn both_mcp_clients_hunt_with_progress_and_every_result_fits_its_schema() {
    for age in ["old", "new"] {
        let server = Server::start(script::cart);
        let project = Project::cart().with_tools().anthropic(&server);
        let steps = json!([
            step("hunt", json!({})),
            step("backlog", json!({})),
            step("backlog", json!({"action": "new", "title": "Slow", "severity": "low"})),
            step("recon", json!({"question": "Who adds the total?", "model": "none"})),
            step("status", json!({})),
            step("runs", json!({"action": "replay", "run": "last"})),
            step("hunt", json!({"model": "host"})),
            step("runs", json!({"action": "answer", "run": "last", "call": "rapid-0", "answer": {"bugs": []}})),
            step("runs", json!({"action": "resume", "run": "last"})),
            step("runs", json!({})),
            step("hunt", json!({"staged": true, "scope": ["HEAD"]})),
            step("hunt", json!({"max_cost": 900})),
        ]);
        let ran = drive(&project, "mcp", &[age], steps);
        assert_eq!(
            each(&ran["tools"], "name"),
            ["hunt", "check", "recon", "bug", "status", "backlog", "rules", "runs"]
        );
        assert_eq!(ran["version"], if age == "new" { json!("2026-07-28") } else { Value::Null });
        let got = |at: usize| &ran["steps"][at]["result"]["structuredContent"];
        (0..10).for_each(|at| assert_eq!(got(at)["schema"], 1, "{}", ran["steps"][at]));
        script::assert_cart_result(got(0));
        assert!(ran["steps"][0]["progress"].to_string().contains("confirmed 5-0: cart.py:2"));
        assert_eq!((&got(1)["items"][0]["title"], &got(3)["matches"][0]["symbol"]), (&json!(SKIPS), &json!("total")));
        assert!(
            each(&got(6)["pending"], "call").contains(&"rapid-0".into())
                && !each(&got(8)["pending"], "call").contains(&"rapid-0".into())
        );
        assert_eq!([10, 11].map(|at| error_of(&ran["steps"][at])["code"].take()), ["USAGE"; 2]);
    }
}

#[test]
fn an_agent_and_an_editor_search_edit_close_and_reopen_several_items() {
    let project = Project::empty().with_tools();
    for id in ["a1", "a2"] {
        project.write(format!(".bugjury/backlog/items/{id}.md"), format!("---\ntitle: Leak {id}\n---\n"));
    }
    let steps = json!([
        step("backlog", json!({"action": "edit", "id": "a1", "place": "cart.py:7", "status": "in-progress"})),
        step("backlog", json!({"search": "cart.py:7"})),
        step("backlog", json!({"action": "drop", "ids": ["a1", "zz"]})),
        step("backlog", json!({"action": "drop", "ids": ["a1", "a2"], "reason": "By design"})),
        step("backlog", json!({"action": "reopen", "id": "a2"})),
    ]);
    let steps = drive(&project, "mcp", &["new"], steps)["steps"].take();
    let got = |at: usize| &steps[at]["result"]["structuredContent"];
    assert_eq!(each(&got(1)["items"], "status"), ["in-progress"]);
    assert_eq!(error_of(&steps[2])["code"], "ITEM-UNKNOWN");
    assert_eq!(
        (each(&got(3)["items"], "status").concat(), &got(4)["status"]),
        ("droppeddropped".into(), &json!("open"))
    );

    let prompts = ["/backlog reopen a1", "/backlog edit a1 a2 --priority P0", "/backlog list --search cart.py:7"];
    let said =
        each(&drive(&project, "acp", &[], json!(prompts.map(|prompt| json!({"prompt": prompt}))))["steps"], "said");
    assert!(said[2].contains("P0") && said[2].contains("Leak a1") && !said[2].contains("Leak a2"), "{said:?}");
}

#[test]
fn a_cancelled_hunt_stops_and_can_be_resumed() {
    let server =
        Server::start(
            |asked| if asked.call == "deep-0" && asked.earlier == 0 { Say::never() } else { script::cart(asked) },
        );
    let project = Project::cart().with_tools().anthropic(&server);
    drive(
        &project,
        "mcp",
        &["old"],
        json!([{"tool": "hunt", "arguments": {}, "cancelAt": "confirmed"}, step("status", json!({}))]),
    );
    assert_eq!(project.json("runs list", 0)["runs"][0]["status"], "incomplete");
    script::assert_cart_result(&project.json("runs resume last", 0));
}

#[test]
fn over_mcp_only_the_person_confirms() {
    for age in ["old", "new"] {
        let (project, server) = story::honest();
        let words = json!({"symptom": "total subtracts", "expected": ["total adds"]});
        let confirm = json!({"action": "confirm", "bug": BUG});
        let mut own_test = words.clone();
        own_test["tests"] = json!([PYTEST.neighbour()[0]]);
        let unasked = drive(
            &project,
            "mcp",
            &[age],
            json!([step("bug", own_test), step("bug", words), step("bug", confirm.clone())]),
        );
        assert_eq!(error_of(&unasked["steps"][0])["code"], "USAGE");
        assert!(
            unasked["steps"][2]["result"]["structuredContent"]["next"]
                .as_str()
                .unwrap()
                .starts_with("bugjury bug confirm")
        );
        assert!(!story::calls(&server).contains("fix"));

        let replies = [
            json!({"action": "decline"}),
            json!({"action": "accept", "content": {"yes": false, "reason": "Too narrow"}}),
            json!({"action": "accept", "content": {"yes": true}}),
        ];
        let steps = replies.map(|reply| json!({"tool": "bug", "arguments": confirm, "reply": reply}));
        let asked = drive(&project, "mcp", &[age], json!(steps))["steps"].take();
        let outcomes = [0, 1, 2].map(|at| asked[at]["result"]["structuredContent"]["outcome"].clone());
        assert_eq!(outcomes, ["awaiting_confirmation", "awaiting_confirmation", "fixed"], "{asked}");
        assert!(
            asked[2]["asked"].as_str().unwrap().contains("def test_adds")
                && server.asked_of("reproduce-2")[0].task().contains("Too narrow")
        );
    }
}

#[test]
fn a_patch_must_lie_inside_the_project() {
    let project = PYTEST.reproduced();
    project.patch(&[(PYTEST.source, &PYTEST.with("a + b"))]);
    std::os::unix::fs::symlink("../fix.patch", project.root.join("link.patch")).unwrap();
    project.write("fix.patch", project.read("../fix.patch"));
    let check = |patch: &str| {
        step(
            "bug",
            json!({"action": "check", "symptom": "x", "expected": ["y"], "tests": [PYTEST.reproduction()[0]], "candidate": patch}),
        )
    };
    let steps =
        drive(&project, "mcp", &["old"], json!(["../fix.patch", "link.patch", "fix.patch"].map(check)))["steps"].take();
    assert_eq!([0, 1].map(|at| error_of(&steps[at])["code"].take()), ["BUG-CANDIDATE-APPLY"; 2]);
    assert_eq!(steps[2]["result"]["structuredContent"]["outcome"], "checked");
    let said = drive(&project, "acp", &[], json!([{"prompt": "/bug x --expected y --candidate link.patch"}]))["steps"]
        [0]["said"]
        .take();
    assert!(said.as_str().unwrap().contains("is no file inside the project"), "{said}");
}

#[test]
fn an_editor_hunts_asks_and_cancels() {
    let server =
        Server::start(
            |asked| if asked.call == "deep-0" && asked.earlier == 0 { Say::never() } else { script::cart(asked) },
        );
    let project = Project::cart().with_tools().anthropic(&server);
    let prompts = json!([
        {"prompt": "/hunt", "cancelAt": "confirmed"},
        {"prompt": "/resume last"},
        {"prompt": "/recon What's this? --needle --survey"},
        {"prompt": "Hello"},
        {"prompt": "/hunt --nothing"},
    ]);
    let ran = drive(&project, "acp", &[], prompts);
    assert_eq!(each(&ran["commands"], "name")[..3], ["hunt", "recon", "bug"]);
    assert_eq!(each(&ran["steps"], "stop"), ["cancelled", "end_turn", "end_turn", "end_turn", "end_turn"]);
    let starts = [
        "# Incomplete hunt",
        "# 2 bugs",
        "# What's this?",
        "bugjury takes commands",
        "```\nerror: unexpected argument",
    ];
    each(&ran["steps"], "said").iter().zip(starts).for_each(|(said, start)| assert!(said.starts_with(start), "{said}"));
}

#[test]
fn in_an_editor_confirming_is_a_permission() {
    let (project, _server) = story::honest();
    let prompts = json!([
        {"prompt": "/bug 'total subtracts' --expected 'total adds'", "pick": "reject_once"},
        {"prompt": "/status"},
        {"prompt": format!("/continue {BUG}"), "pick": "allow_once"},
    ]);
    let steps = drive(&project, "acp", &[], prompts)["steps"].take();
    assert!(
        steps[0]["asked"].as_str().unwrap().contains("def test_adds")
            && steps[1]["said"].as_str().unwrap().contains("bug confirm")
    );
    assert_eq!(project.trailers("Verdict"), "verified");
}

#[test]
#[ignore = "needs Claude Code: see tests/cli/driven.rs"]
fn claude_code_hunts_over_mcp() {
    let server = Server::start(|asked| match (asked.call.as_str(), asked.earlier) {
        ("", 0) => Say::Tools(vec![("hunt", json!({}))]),
        ("", _) => Say::Text("done".into()),
        _ => script::cart(asked),
    });
    let project = Project::cart().anthropic(&server).env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    let claude = |words: &[&str]| {
        let mut claude = project.command(&streams::installed(&format!("{}/claude", streams::claude_folder())));
        Ran::of(claude.args(words).spawn().unwrap()).exits(0)
    };
    claude(&["mcp", "add", "bugjury", "--", BINARY, "mcp"]);
    claude(&["-p", "Hunt", "--permission-mode", "dontAsk", "--allowedTools", "mcp__bugjury"]);
    assert!(server.asked_of("")[1].last_message().contains(SKIPS), "{}", server.asked_of("")[1].last_message());
}

#[test]
fn an_mcp_client_gets_the_before_and_after_checks_a_bug_and_runs_an_experiment() {
    let server = model_showing(shows_regression());
    let project = PYTEST.regressed().anthropic(&server);
    let id = project.json("hunt", 0)["bugs"][0]["id"].take();
    let steps = json!([
        step("hunt", json!({"context": "It should add."})),
        step("check", json!({"id": id})),
        step("hunt", json!({"model": "host", "fresh": true})),
        step(
            "runs",
            json!({"action": "experiment", "run": "last", "call": "deep-0", "experiment": shows_regression()})
        ),
        step("hunt", json!({"run_code": true})),
    ]);
    let driven = drive(&project, "mcp", &["new"], steps);
    let result = |step: usize| &driven["steps"][step]["result"]["structuredContent"];
    assert_eq!(result(0)["bugs"][0]["experiment"]["head"]["output"], "BUG: -1", "{driven:#}");
    assert_eq!([&result(1)["verdict"], &result(3)["status"]], ["present", "regression"]);
    assert_eq!(error_of(&driven["steps"][4])["code"], "USAGE");
    assert!(server.asked().last().unwrap().body.to_string().contains("It should add."));
}

#[test]
fn over_mcp_one_form_edits_one_draft_and_skips_another_and_an_editor_lands_the_fix() {
    let server = two_bugs::model(|_, _| None);
    let project = two_bugs::project().anthropic(&server);
    let confirm = |reply| json!({"tool": "bug", "arguments": {"action": "confirm", "all": true}, "reply": reply});
    let form = json!({"bug_1": "skip", "bug_2": "accept", "bug_2_E1": "total gives the sum"});
    let steps = json!([
        step("hunt", json!({"fix": true})),
        confirm(json!({"action": "decline"})),
        confirm(json!({"action": "accept", "content": form})),
        {"tool": "bug", "arguments": {"action": "land", "all": true}, "reply": {"action": "accept", "content": {"yes": false}}},
        step("rules", json!({})),
    ]);
    let steps = drive(&project, "mcp", &["new"], steps)["steps"].take();
    let result = |at: usize| &steps[at]["result"]["structuredContent"];
    assert_eq!(each(&result(1)["bugs"], "outcome"), ["awaiting_confirmation"; 2], "{steps:#}");
    assert_eq!(each(&result(2)["bugs"], "outcome"), ["skipped", "fixed"]);
    assert_eq!(result(2)["bugs"][1]["triad"]["expected"], json!(["total gives the sum"]));
    assert!(steps[3]["asked"].as_str().unwrap().contains("the branch work") && result(3)["bugs"][0]["landed"] == false);
    assert_eq!(result(4)["reasons"], 0);

    let id = result(2)["bugs"][0]["name"].as_str().unwrap();
    let prompts = json!([{"prompt": "/land --all"}, {"prompt": format!("/bug --from {id}"), "pick": "reject_once"}, {"prompt": "/rules"}]);
    let steps = drive(&project, "acp", &[], prompts)["steps"].take();
    assert_eq!(project.read(PYTEST.source), two_bugs::code("a + b", "a * 3"), "{steps:#}");
    assert!(
        steps[1]["asked"].as_str().unwrap().contains("DRAFTED")
            && steps[2]["said"].as_str().unwrap().contains("no new reason")
    );
}
