//! Experiments with real toolchains: each status, the tool on each back end, and the before and after in each format.

use serde_json::{Value, json};

use crate::support::experiment::{SUBTRACTS, finding_with, model_showing, model_with, probe, shows_regression, upheld};
use crate::support::pull::Pull;
use crate::support::script::{self, bugs, finding, vote};
use crate::support::shop::{CARGO, GO, NODE, PYTEST, Shop, VITEST};
use crate::support::{Say, Server, each};

/// Hunts with a finding for each status. `script` makes an experiment from a call and the value that it should give.
#[track_caller]
fn check_each_status(shop: Shop, script: impl Fn(&str, i64) -> Value) {
    let calls = [("total(1, 2)", 3), ("triple(2)", 6), ("double(2)", 5), ("double(2)", 4)];
    let titles = ["alpha leaks", "beta hangs", "gamma races", "delta crashes"];
    let findings = calls.iter().zip(titles).map(|((call, want), title)| {
        let mut finding = finding(shop.source, 1, title, "high");
        finding["experiment"] = script(call, *want);
        finding
    });
    let server = model_with(findings.collect(), move |_| vote(false, &format!("{}:1", shop.source)));
    let project = shop.regressed().anthropic(&server);
    let report = project.json("hunt", 0);
    let outcome =
        |bug: &Value| format!("{} {} {}", bug["title"], bug["experiment"]["status"], bug["vote"]).replace('"', "");
    assert_eq!(
        report["bugs"].as_array().unwrap().iter().map(outcome).collect::<Vec<_>>(),
        [
            "alpha leaks regression 2-0",
            "beta hangs reproduced 2-0",
            "delta crashes not_shown 4-0",
            "gamma races both_sides 2-0"
        ],
        "{report:#}"
    );
    assert_eq!((&report["experiments"], &report["effort"]), (&json!({"enabled": true}), &json!("standard")));
    let shown = project.run("runs replay last").exits(0).stdout;
    assert!(shown.contains("  before  3\n  after   BUG: -1\n"), "{shown}");
    assert!(shown.contains("  before  The change adds `triple`.\n  after   BUG: 4\n"), "{shown}");
    assert_eq!(project.git(&["status", "--porcelain"]), "?? .bugjury/");
}

#[test]
fn python_shows_each_status() {
    check_each_status(PYTEST, probe);
}

#[test]
fn javascript_shows_each_status() {
    check_each_status(NODE, |call, want| {
        let text = format!(
            "const got = require('./cart').{call};\nconsole.log(got === {want} ? `${{got}}` : `BUG: ${{got}}`);\n\
             process.exitCode = Number(got !== {want});\n"
        );
        json!({"files": {"probe.cjs": text}, "command": "node probe.cjs"})
    });
}

#[test]
fn typescript_shows_each_status_through_the_projects_runner() {
    check_each_status(VITEST, |call, want| {
        let text = format!(
            "import {{ it }} from 'vitest';\nimport * as cart from './cart';\nit('probe', () => {{\n  \
             const got: number = cart.{call};\n  if (got !== {want}) throw new Error(`BUG: ${{got}}`);\n  console.log(`${{got}}`);\n}});\n"
        );
        json!({"files": {"probe.test.ts": text}, "command": "vitest run probe.test.ts"})
    });
}

#[test]
fn go_shows_each_status_for_private_functions() {
    check_each_status(GO, |call, want| {
        let text = format!(
            "package shop\n\nimport \"testing\"\n\nfunc TestProbe(t *testing.T) {{\n\tgot := {call}\n\t\
             if got != {want} {{\n\t\tt.Fatalf(\"BUG: %d\", got)\n\t}}\n\tt.Log(got)\n}}\n"
        );
        json!({"files": {"probe_test.go": text}, "command": "go test -v -run TestProbe ."})
    });
}

#[test]
fn rust_shows_each_status_through_an_appended_module() {
    check_each_status(CARGO, |call, want| {
        let text = format!(
            "#[cfg(test)]\nmod probe {{\n    #[test]\n    fn it() {{\n        let got = super::{call};\n        \
             assert!(got == {want}, \"BUG: {{got}}\");\n        println!(\"{{got}}\");\n    }}\n}}\n"
        );
        json!({"append": {"src/lib.rs": text}, "command": "cargo test -q --lib probe -- --nocapture"})
    });
}

#[test]
fn a_hunt_of_a_path_has_no_base_so_its_finding_is_reproduced() {
    let server = model_showing(shows_regression());
    let report = PYTEST.regressed().anthropic(&server).json("hunt src", 0);
    let experiment = &report["bugs"][0]["experiment"];
    assert_eq!((&experiment["status"], &experiment["base"]), (&json!("reproduced"), &Value::Null));
}

#[test]
fn finders_and_jurors_get_both_sides_from_the_tool_and_share_one_list_of_tools() {
    let server = Server::start(|asked| match (&*asked.call, asked.earlier) {
        ("deep-0" | "vote-0-0", 0) => Say::Tools(vec![("run_experiment", shows_regression())]),
        ("deep-0", _) => Say::Submit(bugs([finding(PYTEST.source, 5, SUBTRACTS, "high")])),
        (call, _) if call.starts_with("vote") => Say::Submit(upheld()),
        _ => script::nothing(asked),
    });
    PYTEST.regressed().openai(&server).json("hunt", 0);
    for call in ["deep-0", "vote-0-0"] {
        let told = server.asked_of(call)[1].last_message();
        assert!(told.contains(r"--- before: exit 0.\n3\n--- after: exit 1.\nBUG: -1\n"), "{told}");
    }
    let asked = server.asked();
    assert!(asked.iter().all(|request| request.body["tools"] == asked[0].body["tools"]));
}

#[test]
fn a_sub_agent_experiments_through_the_relay_and_loses_no_try_by_it() {
    let project = PYTEST.regressed();
    let waiting = project.json("hunt --model host", 3);
    assert_eq!(each(&waiting["pending"], "call"), ["rapid-0", "deep-0"]);
    let prompt = std::fs::read_to_string(waiting["pending"][1]["prompt_file"].as_str().unwrap()).unwrap();
    assert!(prompt.contains(&format!("runs experiment {} deep-0", waiting["run"].as_str().unwrap())));

    let saved = format!("\u{feff}{:#}\n", shows_regression()).replace('\n', "\r\n");
    let result = project.pipe(saved, "runs experiment last deep-0 --json").exits(0).json();
    assert_eq!(
        [&result["base"]["output"], &result["head"]["output"], &result["status"]],
        ["3", "BUG: -1", "regression"]
    );
    for (input, words) in
        [("", "is empty"), ("{", "malformed"), (r#"{"files": {"pyproject.toml": ""}, "command": "true"}"#, "replace")]
    {
        let error = &project.pipe(input, "runs experiment last deep-0 --json").exits(2).json()["error"];
        assert!(error["code"] == "EXPERIMENT-INVALID" && error["message"].as_str().unwrap().contains(words), "{error}");
    }
    assert!(project.run("runs show last deep-0").exits(0).stdout.contains("BUG: -1"));

    assert!(project.pipe("{}", "runs answer last deep-0").exits(2).stderr.contains("once more"));
    project.pipe(bugs([]).to_string(), "runs answer last deep-0").exits(0);
    assert!(
        project.pipe(shows_regression().to_string(), "runs experiment last deep-0").exits(2).stderr.contains("is over")
    );
}

#[test]
fn every_format_has_the_before_and_after() {
    let server = model_showing(shows_regression());
    let project = PYTEST.regressed().anthropic(&server);
    let id = project.json("hunt", 0)["bugs"][0]["id"].take();
    let replayed = |format| project.run(&format!("runs replay last --format {format}")).exits(0).stdout;
    let lines = "$ python3 probe.py\nbefore  3\nafter   BUG: -1";
    assert!(replayed("terminal").contains(&textwrap::indent(lines, "  ")));
    assert!(
        replayed("terminal")
            .contains(&format!("shown · vote 2-0 · logic · found by deep-0 · id {}", id.as_str().unwrap()))
    );
    assert!(replayed("markdown").contains(lines) && replayed("markdown").contains("cart.total(1, 2)"));
    assert!(
        replayed("html")
            .contains(r#"<dt>before</dt><dd class="good">3</dd><dt>after</dt><dd class="bad">BUG: -1</dd>"#)
    );
    let sarif: Value = serde_json::from_str(&replayed("sarif")).unwrap();
    let result = &sarif["runs"][0]["results"][0];
    assert!(result["message"]["text"].as_str().unwrap().contains("before 3\nafter BUG: -1"), "{result}");
    assert_eq!(result["properties"]["experiment"]["status"], "regression");
    let rdjson: Value = serde_json::from_str(&replayed("rdjson")).unwrap();
    assert!(rdjson["diagnostics"][0]["message"].as_str().unwrap().contains(lines));

    let item = project.json("backlog list", 0)["items"][0]["id"].take();
    let body = project.json(&format!("backlog show {item}"), 0)["body"].take();
    for part in ["cart.total(1, 2)", "Output before, with exit status 0:\n\n```\n3\n```", "```\nBUG: -1\n```"] {
        assert!(body.as_str().unwrap().contains(part), "{body}");
    }

    let pull = Pull::of(project);
    let (_, forge) = pull.post("", 0);
    assert!(forge.inline()[0]["body"].as_str().unwrap().contains(lines));
}

#[test]
fn a_test_author_is_given_the_experiment() {
    let project = PYTEST.regressed();
    project.json("hunt --model host --prove", 3);
    let found = bugs([finding_with(SUBTRACTS, shows_regression())]);
    for round in [vec![("rapid-0", found), ("deep-0", bugs([]))], vec![("vote-0-0", upheld()), ("vote-0-1", upheld())]]
    {
        for (call, answer) in round {
            project.pipe(answer.to_string(), &format!("runs answer last {call}")).exits(0);
        }
        project.json("runs resume last", 3);
    }
    assert!(project.run("runs show last prove-1").exits(0).stdout.contains("got = cart.total(1, 2)"));
}
