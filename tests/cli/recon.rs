//! Recon from a question to a report, with a scripted model.

use serde_json::{Value, json};

use crate::support::guide::Guide;
use crate::support::{Asked, Project, Say, Server, each};

const NEEDLE: &str = "recon 'Which module signs tokens?'";

/// Three folders of one weight, so that each is a territory. Only `auth` has the word SALT.
fn shop() -> Project {
    let project = Project::empty();
    for folder in ["api", "auth", "store"] {
        (0..12).for_each(|n| {
            project.write(format!("{folder}/m{n}.py"), format!("def {folder:.2}{n}():\n{}", "    pass\n".repeat(39)))
        });
        project.write(format!("{folder}/__init__.py"), "");
    }
    let main = "from auth.tokens import sign_token\nfrom store.m1 import st1\n\nif __name__ == '__main__':\n    sign_token(st1())\n";
    let tokens =
        "import hmac\n\nSALT = b'x'\n\n\ndef sign_token(user):\n    return hmac.digest(SALT, user, 'sha256')\n";
    project.commit(
        "Start",
        &[("api/main.py", main), ("auth/tokens.py", tokens), ("api/static/vendor/lib.py", "SALT = 1\n")],
    );
    project
}

fn account(notes: &str) -> Value {
    json!({"notes": notes, "summary": "I looked.", "confidence": "high", "uncertain": ["Perhaps more."]})
}

fn answer(call: &str) -> Value {
    match call {
        "verifier" => json!({
            "verdict": "confirmed", "corrections": [], "thin": [], "confidence": "high",
            "answer": "`sign_token` at auth/tokens.py:6 does.\n\n- It is called at api/main.py:5.",
        }),
        "scout-02" => account("`sign_token` at auth/tokens.py:6 signs."),
        _ => account("Nothing here signs."),
    }
}

fn honest(asked: &Asked) -> Say {
    Say::Submit(answer(&asked.call))
}

fn artifact(report: &Value, name: &str) -> Option<String> {
    std::fs::read_to_string(format!("{}/{name}", report["artifacts"].as_str().unwrap())).ok()
}

/// One of the four parts of `report.md`.
fn part(report: &Value, title: &str) -> String {
    let page = artifact(report, "report.md").unwrap();
    page.split("\n## ").find(|part| part.starts_with(title)).unwrap().to_owned()
}

#[test]
fn scouts_use_the_fast_model_and_the_report_has_four_parts() {
    let server = Server::start(honest);
    let project = shop().anthropic(&server);
    let ran = project.run(&format!("{NEEDLE} --out ../notes")).exits(0);
    let report = &project.json("runs show last", 0)["recon"];
    let models: Vec<_> = ["scout-01", "scout-02", "scout-03", "verifier"]
        .map(|call| server.asked_of(call)[0].body["model"].clone())
        .into();
    assert!(models[..3].iter().all(|model| *model == "claude-haiku-5-5") && models[3] == "claude-sonnet-5-5");
    assert!(
        ran.stderr.find("scout-03: store/") < ran.stderr.find("Starting run")
            && ran.stderr.contains("This is a needle.")
    );
    assert_eq!(each(&report["territories"], "paths"), [r#"["api/"]"#, r#"["auth/"]"#, r#"["store/"]"#]);
    assert_eq!((&report["verdict"], &report["left_out"]), (&json!("confirmed"), &json!(1)));
    assert_eq!(artifact(report, "scout-02.md").unwrap(), "`sign_token` at auth/tokens.py:6 signs.\n");
    let top = project.root.parent().unwrap().to_str().unwrap();
    let body = ran.stdout.rsplit_once("\n\n").unwrap().0;
    let prompts = ["scout-02", "verifier"].map(|call| server.asked_of(call)[0].task());
    insta::assert_snapshot!(
        [body, &artifact(report, "report.md").unwrap(), &prompts[0], &prompts[1]].join("\n~~~~\n").replace(top, "")
    );

    let asked = server.count();
    let run = report["run"].as_str().unwrap();
    for again in ["replay", "resume"] {
        let mut shown = project.json(&format!("runs {again} {run}"), 0);
        shown.as_object_mut().unwrap().shift_remove("schema");
        assert_eq!((&shown, server.count()), (report, asked));
    }
    let second = project.json(&format!("{NEEDLE} --out ../notes"), 0);
    assert!(second["artifacts"].as_str().unwrap().ends_with("/notes/which-module-signs-tokens-2"));
    assert!(jsonschema::is_valid(&serde_json::from_str(&project.run("schema recon").stdout).unwrap(), &second));
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_scouts_tools_cannot_see_outside_its_territory() {
    let server = Server::start(|asked| match asked.earlier {
        0 => Say::Tools(vec![
            ("read_file", json!({"path": "api/main.py"})),
            ("read_file", json!({"path": "auth/tokens.py"})),
            ("read_file", json!({"path": "tokens.py"})),
            ("read_file", json!({"path": "api/../auth/tokens.py"})),
            ("read_file", json!({"path": "api/link.py"})),
            ("read_file", json!({"path": "api/static/vendor/lib.py"})),
            ("read_base", json!({"path": "auth/tokens.py"})),
            ("blame", json!({"path": "auth/tokens.py"})),
            ("log", json!({})),
            ("grep", json!({"pattern": "SALT|hmac"})),
            ("symbol", json!({"name": "sign_token"})),
            ("list_files", json!({})),
        ]),
        _ => honest(asked),
    });
    let project = shop().openai(&server);
    std::os::unix::fs::symlink("../auth/tokens.py", project.root.join("api/link.py")).unwrap();
    let report = project.json(NEEDLE, 0);
    let seen = |call: &str| {
        let messages = server.asked_of(call)[1].messages().clone();
        messages
            .iter()
            .filter(|message| message["role"] == "tool")
            .map(|tool| tool["content"].to_string())
            .collect::<String>()
    };
    for outside in ["SALT", "hmac", "def sign_token", "store/", "auth/m1.py", "Start"] {
        assert!(
            !seen("scout-01").contains(outside) && !server.asked_of("scout-01")[0].task().contains(outside),
            "{outside}"
        );
    }
    assert!(seen("scout-01").contains("api/main.py:5: sign_token(st1())") && seen("scout-02").contains("SALT = b'x'"));
    assert!(seen("verifier").contains("auth/tokens.py:6 (function sign_token, to line 7)"));
    assert_eq!(
        (each(&report["territories"], "opened"), &report["confined"]),
        (["1", "1", "0"].map(String::from).into(), &json!(true))
    );
}

#[test]
fn a_false_claim_goes_to_the_verifier_and_shows_under_corrections() {
    let overturned = "scout-03 said that st1 signs; it does nothing (store/m1.py:2).";
    let server = Server::start(move |asked| match asked.call.as_str() {
        "scout-03" => Say::Submit(account(
            "`sign_token` at store/m1.py:1, store/keys.py:3 and store/m2.py:900. `st1` at store/m1.py:1 signs.",
        )),
        "verifier" => Say::Submit(json!({
            "verdict": "confirmed", "answer": "See auth/tokens.py:60.\n## Coverage\n\u{1b}[2J<img src=x>",
            "corrections": [overturned], "thin": ["Nobody read api/m3.py."], "confidence": "medium",
        })),
        _ => honest(asked),
    });
    let project = shop().openai(&server);
    let report = project.json(NEEDLE, 0);
    let faults = [
        "store/m1.py:1: `sign_token` is not in that file.",
        "store/keys.py:3: there is no such file.",
        "store/m2.py:900: that file has 40 lines.",
    ];
    assert!(faults.iter().all(|fault| server.asked_of("verifier")[0].task().contains(fault)));
    let mut expected = vec![overturned.to_owned()];
    expected.extend(faults.map(|fault| format!("scout-03 cited {fault}")));
    expected.push("The answer above cited auth/tokens.py:60: that file has 7 lines.".into());
    assert_eq!((&report["corrections"], &report["verdict"]), (&json!(expected), &json!("corrections")));
    assert!(expected.iter().all(|line| part(&report, "Corrections").contains(line)));
    assert!(part(&report, "Coverage").contains("Thin: Nobody read api/m3.py."));
    assert!(!project.run("runs replay last").exits(0).stdout.contains('\u{1b}'));
}

#[test]
fn a_scout_is_sent_twice_and_then_its_territory_is_uncovered() {
    let server = Server::start(|asked| match asked.call.as_str() {
        "scout-01" | "scout-03-retry" => Say::Submit(account(" \n")),
        "scout-03" => Say::Refusal,
        _ => honest(asked),
    });
    let project = shop().openai(&server);
    let report = project.json(NEEDLE, 4);
    assert_eq!(
        (&report["status"], &report["verdict"], &report["calls"]),
        (&json!("incomplete"), &json!("gaps"), &json!(6))
    );
    assert_eq!(each(&report["territories"], "covered"), ["true", "true", "false"]);
    assert_eq!(["scout-01.md", "scout-03.md"].map(|name| artifact(&report, name).is_some()), [true, false]);
    let coverage = part(&report, "Coverage");
    assert!(coverage.contains("scout-03: store/ (13 files, 4 KB). UNCOVERED: its notes were empty."), "{coverage}");
    assert!(server.asked_of("verifier")[0].task().contains("This scout failed"));
}

#[test]
fn with_no_scout_there_is_no_verifier_and_with_no_verifier_the_summaries_are_unverified() {
    let silent = Server::start(|_| Say::Refusal);
    let report = shop().openai(&silent).json(NEEDLE, 4);
    assert_eq!((&report["source"], &report["verdict"], silent.count()), (&json!("nobody"), &Value::Null, 6));

    let blank = json!({"verdict": "confirmed", "answer": " ", "corrections": [], "thin": [], "confidence": "high"});
    let server =
        Server::start(move |asked| if asked.call == "verifier" { Say::Submit(blank.clone()) } else { honest(asked) });
    let project = shop().openai(&server);
    let report = project.json(NEEDLE, 4);
    assert_eq!((&report["source"], &report["verdict"]), (&json!("scouts"), &Value::Null));
    assert!(part(&report, "Answer").contains("unverified.\n\n- scout-01: I looked."));
    assert!(part(&report, "Coverage").contains("The verifier failed: two bad answers"));
}

#[test]
fn a_stopped_recon_reports_what_it_has_and_resumes_on_the_code_as_it_was() {
    let server = Server::start(honest);
    let project = shop().openai(&server);
    let report = project.json(&format!("{NEEDLE} --max-calls 2"), 4);
    assert_eq!(
        (each(&report["territories"], "covered"), &report["stopped"]["code"]),
        (["true", "true", "false"].map(String::from).into(), &json!("MAX-CALLS"))
    );
    project.write("auth/tokens.py", "");
    let resumed = project.json("runs resume last --max-calls 9", 0);
    assert_eq!((&resumed["artifacts"], &resumed["corrections"], server.count()), (&report["artifacts"], &json!([]), 4));
    assert!(part(&resumed, "Answer").contains("auth/tokens.py:6"));
}

#[test]
fn through_the_relay_a_scout_gets_a_copy_of_its_territory_even_outside_git() {
    let project = shop();
    std::fs::remove_dir_all(project.root.join(".git")).unwrap();
    project.write(".ssh/id", "private");
    let waiting = project.json("recon 'How is this built?' --model host", 3);
    let has = |path: &str| {
        each(&waiting["pending"], "workdir")
            .iter()
            .map(|folder| std::path::Path::new(folder).join(path).exists())
            .collect::<Vec<_>>()
    };
    assert_eq!([has("auth/tokens.py"), has(".ssh/id")], [[false, true, false], [false; 3]]);
    for call in ["scout-03", "scout-01", "scout-02"] {
        project.pipe(answer(call).to_string(), &format!("-C api runs answer last {call}")).exits(0);
    }
    assert_eq!(each(&project.json("runs resume last", 3)["pending"], "call"), ["verifier"]);
    project.pipe(answer("verifier").to_string(), "runs answer last verifier").exits(0);
    let report = project.json("runs resume last", 0);
    assert_eq!((&report["confined"], &report["territories"][0]["opened"]), (&json!(false), &Value::Null));
    assert!(part(&report, "Answer").contains("```mermaid\nflowchart LR\n    s0[\"api/ (14 files)\"]"));
    assert!(part(&report, "Answer").contains("s0 -->|1| s1\n    s0 -->|1| s2\n```"));
    assert_eq!(each(&project.json("runs list", 0)["runs"], "status"), ["complete"]);
    assert_eq!(project.json("runs pending last", 0)["status"], "complete");
    assert_eq!(std::fs::read_dir(&project.root).unwrap().count(), 4);
    project.refuses("hunt api", "NOT-A-REPOSITORY", "");
}

#[test]
fn with_no_model_the_index_answers_and_says_so() {
    let project = shop();
    let needle = project.json(&format!("{NEEDLE} --model none"), 0);
    assert_eq!((&needle["source"], &needle["run"], &needle["verdict"]), (&json!("index"), &Value::Null, &Value::Null));
    assert_eq!(each(&needle["matches"], "symbol")[0], "sign_token");
    assert!(artifact(&needle, "report.md").unwrap().contains("From the index alone"));
    let survey = &project.json("recon 'Where does it start?' --model none", 0)["survey"];
    assert_eq!(
        (&survey["entry_points"][0]["file"], &survey["entry_points"][0]["line"]),
        (&json!("api/main.py"), &json!(4))
    );
    assert_eq!(each(&survey["symbols"], "symbol"), ["sign_token", "st1"]);
    assert_eq!(project.json("runs list", 0)["runs"], json!([]));
    project.refuses(NEEDLE, "NO-MODEL", "--model none");
}

#[test]
fn with_no_model_a_survey_answers_about_its_topic_and_names_what_was_not_indexed() {
    let project = shop();
    project.write("lib/invoice.rb", "class Invoice\n  def total; end\nend\n");
    project.write("lib/mailer.rb", "require 'invoice'\n");
    project.write("lib/plugin.lua", "function load() end\n");
    let report = project.json("recon 'How does the invoice work?' --model none", 0);
    let answer = report["answer"].as_str().unwrap();
    assert!(
        answer.contains("type `Invoice`") && answer.contains("`lib/invoice.rb` is used by `lib/mailer.rb`"),
        "{answer}"
    );
    assert!(!answer.contains("Subsystems") && !answer.contains("sign_token"), "{answer}");
    assert_eq!(report["unindexed"], json!({"lua": 1}));
    assert!(artifact(&report, "report.md").unwrap().contains("no definitions or imports: 1 .lua file"));
}

#[test]
fn a_dry_run_stops_at_the_territories_of_the_named_paths() {
    let project = shop();
    let plan = project.json(&format!("-C api {NEEDLE} ../store main.py --dry-run"), 0);
    let paths = each(&plan["territories"], "paths").concat();
    assert!(paths.contains("api/main.py") && paths.contains("store/m9.py") && !paths.contains("auth"), "{paths}");
    assert_eq!(
        project.json(&format!("{NEEDLE} api/static/vendor --dry-run"), 0)["territories"][0]["paths"],
        json!(["api/static/vendor/"])
    );
    assert!(!project.root.join(".git/bugjury").exists());
}

#[test]
fn a_hunt_is_shown_the_whole_changed_function_and_its_callers() {
    let total = |first: &str| {
        format!("def total(items):\n    '''In cents.'''\n{}    return sum({first})\n", "    pass\n".repeat(9))
    };
    let callers = "import cart\n\n# total is not called here\ndef pay(items):\n    return cart.total(items)\n";
    let project = Project::with_change(
        &[("cart.py", &total("items")), ("pay.py", callers), ("a.py", "total = 1"), ("a.go", "func a() { total() }")],
        &[("cart.py", &total("items[1:]"))],
    );
    let prompt = project.shared_prompt("");
    let around = prompt.split_once("## Around the diff").unwrap().1;
    assert!(
        around.contains("in cart.py\npay.py:5 (in pay): return cart.total(items)\n===")
            && around.contains("    2       '''In cents.'''"),
        "{around}"
    );
}

#[test]
fn the_guides_examples_run() {
    let server = Server::start(honest);
    let project = shop().anthropic(&server);
    let mut guide = Guide::of("recon", &project);
    guide.fill("services/api", "api");
    guide.step(0, "auth/tokens.py:6");
    guide.step(0, "Coverage");
    guide.step(0, "sign_token");
    guide.step(0, "store");
}
