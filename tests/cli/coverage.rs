//! A hunt reads as clean only if it looked, and drops no finding for a poor reason.

use serde_json::{Value, json};

use crate::support::pull::Pull;
use crate::support::script::{self, bugs, finding, vote};
use crate::support::{Asked, Project, Say, Server, each};

const ORDERS: &str = "def pay(user_id, order_total):\n    user = load(user_id)\n    charge(user, order_total)\n";

/// `rapid-0` reports `first`, and the first analyst to know of a claim reports `later`. Jurors uphold only what is critical.
/// With `--fleet 1` every analyst starts after `rapid-0` has answered, however busy the machine is.
fn finding_in_turn(first: Vec<Value>, later: Value) -> Server {
    Server::start(move |asked: &Asked| match asked.call.split('-').next().unwrap() {
        "vote" => Say::Submit(vote(!asked.task().contains("Severity: critical"), "pay.py:2")),
        "rapid" if asked.call == "rapid-0" => Say::Submit(bugs(first.clone())),
        "deep" if asked.task().contains("already claimed") => Say::Submit(bugs([later.clone()])),
        _ => script::nothing(asked),
    })
}

fn paying() -> Project {
    Project::with_change(&[], &[("pay.py", ORDERS)])
}

#[test]
fn a_critical_finding_gets_a_jury_where_milder_ones_were_killed() {
    let low = ["The name is unclear", "A comment is absent", "The charge is not logged"]
        .map(|title| finding("pay.py", 3, title, "low"));
    for title in ["Anyone can be billed twice", "The charge is not logged"] {
        let server = finding_in_turn(low.to_vec(), finding("pay.py", 3, title, "critical"));
        let report = paying().anthropic(&server).json("hunt --fleet 1", 0);
        assert_eq!(
            (each(&report["bugs"], "title"), each(&report["killed"], "title").len()),
            (vec![title.to_owned()], 3)
        );
    }
}

#[test]
fn the_same_words_about_another_name_are_another_candidate() {
    let [first, later] = [(2, "user_id"), (3, "order_total")]
        .map(|(line, name)| finding("pay.py", line, &format!("{name} is not checked for None"), "high"));
    let server = finding_in_turn(vec![first], later);
    assert_eq!(each(&paying().anthropic(&server).json("hunt --fleet 1", 0)["killed"], "line"), ["2", "3"]);
}

#[test]
fn a_dropped_nit_hides_no_other_bug_on_its_line() {
    let upholding = |found: Value| {
        Server::start(move |asked| match asked.call.as_str() {
            "rapid-0" => Say::Submit(bugs([found.clone()])),
            call if call.starts_with("vote") => Say::Submit(vote(false, "pay.py:3")),
            _ => script::nothing(asked),
        })
    };
    let nit = upholding(finding("pay.py", 3, "The charge call has an unclear user name", "nit"));
    let critical = upholding(finding("pay.py", 3, "A retry can charge the user twice", "critical"));
    let project = paying().anthropic(&nit);
    project.json("hunt", 0);
    project.json(&format!("backlog drop {}", project.json("backlog list", 0)["items"][0]["id"]), 0);
    let project = project.anthropic(&critical);
    for line in ["hunt --fresh --fail-on high", "hunt --fail-on high", "hunt --fresh --fail-on high"] {
        project.json(line, 1);
        assert_eq!(project.titles(), ["A retry can charge the user twice"]);
    }
}

#[test]
fn finders_that_repeat_each_other_do_not_end_the_search() {
    let titles = [
        "alpha leaks",
        "bravo hangs",
        "charlie races",
        "delta overflows",
        "echo crashes",
        "foxtrot lies",
        "golf stalls",
        "hotel drifts",
    ];
    let server = Server::start(move |asked| {
        let task = asked.task();
        let unclaimed = (1..).zip(titles).filter(|(_, title)| !task.contains(title)).take(2);
        match asked.call.split('-').next().unwrap() {
            "vote" => Say::Submit(vote(false, "a.py:1")),
            "synthesis" => Say::Submit(json!({"summary": "Bugs.", "groups": []})),
            _ => Say::After(
                std::time::Duration::from_millis(100),
                Box::new(Say::Submit(bugs(unclaimed.map(|(nth, title)| finding("a.py", nth * 20, title, "high"))))),
            ),
        }
    });
    let code: String = (0..170).map(|line| format!("value_{line} = compute({line})\n")).collect();
    let report =
        Project::with_change(&[], &[("a.py", &code)]).anthropic(&server).json("hunt --votes 1 --refutations 1", 0);
    assert_eq!(each(&report["bugs"], "title"), titles);
}

#[test]
fn every_shard_of_source_gets_an_analyst_before_settings_get_two() {
    let lines =
        |name: &str| (0..70).map(|line| format!("{name}_{line} = \"{}\"\n", "x".repeat(60))).collect::<String>();
    let project = Project::empty();
    let files: Vec<_> = (0..12).map(|number| format!("m{number:02}.py")).collect();
    files.iter().for_each(|file| project.write(file, lines("value")));
    project.commit(
        "Start",
        &[("pyproject.toml", &"a = 1\n".repeat(200)), (".bugjury/config.toml", "[models]\ncontext = 8192\n")],
    );
    let server = Server::start(script::nothing);
    let project = project.anthropic(&server);
    project.json("hunt .", 0);
    let deep: Vec<_> = server.asked().into_iter().filter(|asked| asked.call.starts_with("deep")).collect();
    for file in &files {
        assert!(deep.iter().any(|asked| asked.body.to_string().contains(&format!("=== {file}"))), "{file}");
    }
    assert!(deep.iter().all(|asked| !asked.task().contains("pyproject.toml")));

    let failing = Server::start(|asked| if asked.call == "deep-9" { Say::Refusal } else { script::nothing(asked) });
    let report = project.anthropic(&failing).json("hunt . --fresh", 4);
    assert_eq!(each(&report["uncovered"], "reason")[0], "no analyst answered for it");
}

#[test]
fn a_prompt_that_the_server_cuts_is_never_clean() {
    let server = Server::start(|_| {
        let message = json!({"role": "assistant", "content": "{\"bugs\": []}"});
        Say::Status(
            200,
            json!({"choices": [{"message": message, "finish_reason": "stop"}], "usage": {"prompt_tokens": 2050, "completion_tokens": 9}}),
        )
    });
    let code: String = (0..3000).map(|line| format!("value_{line} = compute(first, {line})\n")).collect();
    let project = Project::with_change(&[], &[("a.py", &code)]).openai(&server);
    let stopped = &project.json("hunt", 4)["stopped"];
    assert!(
        stopped["code"] == "CONTEXT-TOO-SMALL" && stopped["message"].as_str().unwrap().contains("[models] context"),
        "{stopped}"
    );
    Project::cart().openai(&server).json("hunt", 0);
}

#[test]
fn a_cost_limit_needs_a_price_and_a_given_price_is_counted() {
    let server = Server::start(script::nothing);
    let project = Project::cart().openai(&server);
    let prices = "[prices]\n'openai:scripted' = { input = 1000, output = 2000 }\n";
    project.write(".bugjury/config.toml", prices);
    project.refuses("hunt --max-cost 1", "MODEL-UNPRICED", "[prices] \"openai:scripted\" = { input");
    assert_eq!(server.count(), 0);
    project.write(project.home.join(".config/bugjury/config.toml"), prices);
    let report = project.json("hunt --max-cost 1", 4);
    assert_eq!((&report["stopped"]["code"], &report["stats"]["cost_usd"]), (&json!("MAX-COST"), &json!(1.2)));
}

#[test]
fn the_projects_own_code_is_hunted_whatever_it_is_called_and_the_rest_is_named_in_the_comment() {
    let own = [
        ("src/main/java/com/acme/vendor/Payout.java", "class Payout {}\n"),
        ("vendor/ours/pay.go", "package ours\n"),
        ("split.js", "export const parts = (text) => text.split('\0');\n"),
    ];
    let others = [("vendor/theirs/a.go", "package theirs\n"), ("logo.png", "\0\0\0\0")];
    let server = Server::start(script::nothing);
    let before = [(".gitattributes", "vendor/ours/** -linguist-vendored\n")];
    let pull = Pull::of(Project::with_change(&before, &[&own[..], &others].concat()).anthropic(&server));
    let (report, forge) = pull.post("", 0);
    assert_eq!(report["scope"]["files"], json!(["split.js", own[0].0, own[1].0]));
    assert!(
        forge.summary().contains("Skipped: `logo.png` (binary), `vendor/theirs/a.go` (vendored)"),
        "{}",
        forge.summary()
    );
    drop(forge);
    pull.push(&[("split.js", "\0\0\0\0 steal()\n")]);
    assert!(pull.post("", 4).1.summary().contains("Not covered: `split.js`"));
}

#[test]
fn changes_that_a_snapshot_cannot_hold_are_named() {
    let inner = Project::empty();
    inner.commit("Start", &[("a.py", "a = 1\n")]);
    let project = Project::with_change(&[("assumed.py", "b = 1\n"), ("skipped.py", "c = 1\n")], &[]);
    project.git(&["-c", "protocol.file.allow=always", "submodule", "add", inner.root.to_str().unwrap(), "library"]);
    project.git(&["config", "submodule.library.ignore", "all"]);
    project.commit("Use it", &[]);
    project.git(&["update-index", "--assume-unchanged", "assumed.py"]);
    project.git(&["update-index", "--skip-worktree", "skipped.py"]);
    project.json("hunt --uncommitted", 0);
    let changed = ["assumed.py", "library", "skipped.py"];
    ["assumed.py", "library/a.py", "skipped.py"].iter().for_each(|path| project.write(path, "changed = 2\n"));
    assert_eq!(each(&project.json("hunt --uncommitted", 4)["uncovered"], "file"), changed);
    let mut left_out: Vec<String> =
        serde_json::from_value(project.json("hunt HEAD..HEAD", 0)["scope"]["uncommitted_left_out"].take()).unwrap();
    left_out.sort();
    assert_eq!(left_out, changed);
    assert_eq!(each(&project.json("hunt library", 4)["uncovered"], "file"), ["library"]);
}

#[test]
fn in_a_fork_only_the_branchs_own_commits_are_hunted() {
    let project = Project::with_change(&[("a.py", "a = 1\n")], &[("theirs.py", "b = 1\n")]);
    let remote = |name: &str, at: &str| {
        project.git(&["remote", "add", name, "../nowhere"]);
        project.git(&["update-ref", &format!("refs/remotes/{name}/main"), at]);
    };
    remote("origin", "main");
    remote("upstream", "HEAD");
    project.git(&["branch", "--set-upstream-to", "upstream/main"]);
    project.commit("Mine", &[("mine.py", "c = 1\n")]);
    remote("deployed", "HEAD");
    let scope = &project.json("hunt --dry-run", 0)["scope"];
    assert_eq!((&scope["base_ref"], &scope["files"]), (&json!("upstream/main"), &json!(["mine.py"])));
}

#[test]
fn a_model_sees_ordinary_code_two_masks_for_two_secrets_and_words_in_gbk() {
    let key = |start: &str| format!("{start}{}", "A1b2C3d4".repeat(3));
    let code = format!(
        "tokenizer = \"cl100k_base\"\nread_token = \"{}\"\nwrite_token = \"{}\"\nsame_token = \"{0}\"\n",
        key("x"),
        key("y")
    );
    let project = Project::with_change(&[], &[("keys.py", &code)]);
    project.write("total.py", encoding_rs::GBK.encode("# 计算订单的总价，跳过空的条目\ntotal = 1\n").0);
    project.commit("Add", &[]);
    let prompt = project.shared_prompt("");
    assert!(
        prompt.contains("\"cl100k_base\"") && prompt.contains("计算订单的总价") && !prompt.contains(&key("")),
        "{prompt}"
    );
    let masks: Vec<_> = prompt.split("_token = ").skip(1).map(|rest| rest.lines().next().unwrap()).collect();
    assert!(masks[0] != masks[1] && masks[0] == masks[2], "{masks:?}");
}

#[test]
fn json_has_no_character_that_a_terminal_acts_on() {
    let title = "It leaks\u{9b}2J and \u{202e}hides";
    let server =
        finding_in_turn(vec![finding("pay.py", 2, title, "critical")], finding("pay.py", 2, title, "critical"));
    let project = paying().anthropic(&server);
    for line in ["--json hunt", "--events hunt --fresh", "--json backlog list", "--json runs show last"] {
        let printed = project.run(line).exits(0).stdout;
        assert!(printed.contains("\\u009b2J and \\u202e") && !printed.contains(['\u{9b}', '\u{202e}']), "{line}");
    }
    assert_eq!(project.titles(), [title]);
}
