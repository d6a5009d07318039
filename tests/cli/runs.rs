//! History, replay and pruning.

use serde_json::json;

use crate::support::{Project, Say, Server, each, script};

#[test]
fn replay_and_resume_of_a_finished_run_give_its_report_and_ask_nothing() {
    let server = Server::start(script::cart);
    let project = Project::cart().anthropic(&server);
    let report = project.json("hunt", 0);
    let asked = server.count();
    let prefix = &report["run"].as_str().unwrap()[..4];
    let project = project.env("ANTHROPIC_API_KEY", "");
    assert_eq!(
        [project.json(&format!("runs replay {prefix}"), 0), project.json("runs resume last", 0)],
        [report.clone(), report]
    );
    assert_eq!(server.count(), asked);
    project.refuses("runs show zzz", "RUN-UNKNOWN", "`zzz`");
    project.refuses("runs show last deep-99", "CALL-UNKNOWN", "`deep-99`");
}

#[test]
fn show_has_each_calls_prompt_tool_use_answer_and_cost() {
    let server = Server::start(|asked| {
        if asked.earlier == 0 { Say::Tools(vec![("grep", json!({"pattern": "receipt"}))]) } else { script::cart(asked) }
    });
    let project = Project::cart().anthropic(&server);
    project.json("hunt", 0);
    let call = project.json("runs show last deep-0", 0)["calls"][0].take();
    assert_eq!(call["turns"][0]["tools"][0]["output"], "cart.py:9: def receipt(items, path):\n");
    assert_eq!(call["answer"], script::cart_answer("deep-0", ""));
    assert_eq!((&call["model"], &call["cost_usd"]), (&json!("anthropic:claude-sonnet-5-5"), &json!(0.00402)));
    let said = project.run("runs show last deep-0").exits(0).stdout;
    assert!(["items[1:]", "# Your task", "> grep", script::DIVIDES].iter().all(|part| said.contains(part)), "{said}");
}

#[test]
fn a_resumed_run_goes_back_to_the_server_that_it_began_with() {
    let server = Server::start(script::cart);
    let project = Project::cart().openai(&server);
    project.json("hunt --max-calls 1", 4);
    script::assert_cart_result(
        &project.env("OPENAI_BASE_URL", "").env("OPENAI_API_KEY", "").json("runs resume last --max-calls 99", 0),
    );
}

#[test]
fn prune_keeps_what_a_living_branch_needs() {
    let server = Server::start(script::nothing);
    let project = Project::cart().openai(&server);
    let hunt = |line, status| project.json(line, status)["run"].as_str().unwrap().to_owned();
    let [old, complete, latest] = [hunt("hunt", 0), hunt("hunt", 0), hunt("hunt --model host", 3)];
    project.git(&["checkout", "-q", "-b", "brief"]);
    let orphan = hunt("hunt --model host", 3);
    project.git(&["checkout", "-q", "work"]);
    project.git(&["branch", "-q", "-D", "brief"]);

    assert_eq!(project.json("runs prune", 0)["removed"], json!([]));
    for line in ["runs prune --older-than 0 --dry-run", "runs prune --older-than 0"] {
        assert_eq!(project.json(line, 0)["removed"], json!([orphan, old]));
    }
    assert_eq!(each(&project.json("runs list", 0)["runs"], "run"), [latest.as_str(), &complete]);
    assert_eq!(project.git(&["for-each-ref", "refs/bugjury"]).lines().count(), 4);
    assert_eq!(
        [&orphan, &latest].map(|run| project.home.join(".cache/bugjury/runs").join(run).exists()),
        [false, true]
    );
}
