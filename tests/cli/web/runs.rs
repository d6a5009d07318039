//! Runs, findings, recons and the HTML report.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::client::Served;
use super::{HOSTILE, assert_inert};
use crate::suggestions::{model_suggesting, returning};
use crate::support::guide::Guide;
use crate::support::pull::Pull;
use crate::support::script::{self, DIVIDES, FALSE_ALARM, SKIPS, bugs, finding, vote};
use crate::support::shop::PYTEST;
use crate::support::{KEY, Project, Say, Server, until};

const FINDINGS: &str = r#"href="(/runs/\w+/findings/[\w-]+)""#;

/// Its jurors hang until the flag is set, and answer those who ask after that.
fn hanging() -> (Server, Arc<AtomicBool>) {
    let is_free = Arc::new(AtomicBool::new(false));
    let flag = is_free.clone();
    let server = Server::start(move |asked| match asked.call.starts_with("vote") && !flag.load(Ordering::SeqCst) {
        true => Say::never(),
        false => script::cart(asked),
    });
    (server, is_free)
}

#[test]
fn a_finished_hunt_shows_its_timeline_its_findings_and_every_transcript() {
    let server = Server::start(|asked| match (&*asked.call, asked.earlier) {
        ("deep-0", 0) => Say::Tools(vec![("read_file", json!({"path": "cart.py"}))]),
        _ => script::cart(asked),
    });
    let project = Project::cart().anthropic(&server);
    let report = project.json("hunt", 0);
    let site = Served::start(&project);
    let run = report["run"].as_str().unwrap();
    site.page("/runs").says("2 bugs").says("complete");
    let page = site.page(&format!("/runs/{run}")).says("Totals are too low").says("confirmed 4-1").says("killed 0-2");
    let page = page.says(&format!("${:.2}", report["stats"]["cost_usd"].as_f64().unwrap()));
    assert!(!page.html.contains("data-pulse"));
    let bars = page.all(r#"class="bar (\w+)""#);
    let of = |state: &str| bars.iter().filter(|its| *its == state).count();
    assert_eq!((json!(bars.len()), of("upheld"), of("refuted")), (report["stats"]["agent_calls"].clone(), 9, 3));
    page.all(r#"<td><a href="([^"]*)""#).iter().for_each(|call| drop(site.page(call).says("Your task").says("Answer")));
    site.page(&format!("/runs/{run}/calls/deep-0")).says("read_file").says("def receipt").says("Turn 2");
    site.get(&format!("/runs/{run}/calls/deep-99")).is(404);
    site.get(&format!("/runs/{run}/findings/candidate-99")).is(404);

    let found = site.page(&format!("/runs/{run}/findings/{}", report["bugs"][1]["id"].as_str().unwrap())).says(DIVIDES);
    assert_eq!(found.all(r#"class="seat (\w+)""#), ["upheld", "upheld", "upheld", "upheld", "refuted"]);
    assert_eq!(found.all(r#"marked" data-n="(\d+)"> +<span class="k">return"#), ["6"]);
    found.says("The guard before cart.py:6 is gone").says("In the backlog: open").says("No test has been written");
    let killed = page.all(FINDINGS).iter().map(|link| site.page(link)).find(|it| it.text().contains(FALSE_ALARM));
    killed.unwrap().says("killed").says("at cart.py:10 closes it").says("with open(path");
}

#[test]
fn a_reworded_bug_and_one_from_an_earlier_hunt_still_lead_to_their_jurors() {
    let server = Server::start(|asked| match &*asked.call {
        "synthesis" => Say::Submit(
            json!({"summary": "One.", "groups": [{"members": [0, 1], "title": "One cause", "description": "Both."}]}),
        ),
        _ => script::cart(asked),
    });
    let project = Project::cart().anthropic(&server);
    let first = project.json("hunt", 0);
    let second = project.json("hunt", 0);
    let site = Served::start(&project);
    let path = |report: &serde_json::Value| {
        format!("/runs/{}/findings/{}", report["run"].as_str().unwrap(), first["bugs"][0]["id"].as_str().unwrap())
    };
    assert_eq!(site.page(&path(&first)).says("One cause").says(DIVIDES).all(r#"class="seat (upheld)""#).len(), 5);
    assert_eq!(site.page(&path(&second)).says("an earlier hunt").all(r#"class="seat (upheld)""#).len(), 5);
    project.json("runs prune --older-than 0", 0);
    site.page(&path(&second)).says("slices from 1").says("in an earlier run");
}

#[test]
fn failed_calls_and_findings_with_no_line_or_on_a_removed_one_are_shown_as_they_are() {
    let server = Server::start(|asked| match &*asked.call {
        "rapid-0" => {
            let mut whole = finding("cart.py", 1, "The module has no entry", "high");
            whole["line"].take();
            Say::Submit(bugs([
                whole,
                finding("old.py", 2, "A check was removed", "medium"),
                finding("no.py", 1, "Nowhere", "low"),
            ]))
        }
        "rapid-1" | "vote-0-0" | "vote-0-1" => Say::Refusal,
        call if call.starts_with("vote") => Say::Submit(vote(false, "cart.py:1")),
        _ => script::nothing(asked),
    });
    let project = Project::with_change(&[("old.py", "def check(a):\n    assert a\n")], &[("cart.py", "x = 1\n")])
        .anthropic(&server);
    project.git(&["rm", "-q", "old.py"]);
    project.commit("Remove", &[]);
    let report = project.run("hunt --format html").exits(4).stdout;
    assert!(report.contains("This hunt is incomplete") && report.contains("Undecided") && report.contains("Nowhere"));
    let site = Served::start(&project);
    let page = site.page("/runs/last").says("This hunt is incomplete").says("undecided 3-0").says("3 failed");
    let links = page.all(FINDINGS);
    assert_eq!(site.page(&links[0]).says("no entry").all(r#"class="seat (failed)""#).len(), 2);
    site.page(&links[1]).says("old.py:2 (before the change)").says("assert a");
    site.page("/runs/last/calls/rapid-1").says("Failure");
}

#[test]
fn a_run_that_waits_for_a_host_agent_says_so() {
    let project = Project::cart();
    let site = Served::start(&project);
    site.post("/hunt", &[("model", "nobody")]).is(422).says("nobody");
    site.submit("/hunt", &[("model", "host")], "owes this run answers");
    site.page("/runs/last/calls/rapid-0").says("It has not answered yet");
    project.pipe(script::cart_answer("rapid-0", "").to_string(), "runs answer last rapid-0").exits(0);
    site.submit("/runs/last/resume", &[], SKIPS);
    site.wait_for("/runs/last/findings/candidate-0", "deliberating");
    site.get("/runs/last/report.html").is(404).says("no report");
}

#[test]
fn a_hunt_is_started_stopped_and_resumed_from_the_page() {
    let (server, is_free) = hanging();
    let project = Project::cart().anthropic(&server);
    let site = Served::start(&project);
    site.post("/hunt", &[("scope", "no-such-thing")]).is(422).says("no-such-thing");
    site.submit("/hunt", &[("what", "staged")], "No changed files");

    let live = site.submit("/hunt", &[("what", "branch")], SKIPS).says("jury is out");
    site.wait_for(&live.all(FINDINGS)[0], "deliberating");
    site.post("/runs/last/resume", &[]).is(409).says("Another bugjury");
    site.post(&live.all(r#"action="(/work/\d+/stop)""#)[0], &[]).is(303);
    site.wait_for("/runs/last", "Resume").says("This hunt is incomplete").says("suspended");
    is_free.store(true, Ordering::SeqCst);
    site.submit("/runs/last/resume", &[], "Totals are too low");
    script::assert_cart_result(&project.json("runs show last", 0)["report"]);
    assert_eq!(server.asked_of("rapid-0").len(), 1);
}

#[test]
fn a_run_of_another_process_is_followed_and_ctrl_c_leaves_the_servers_own_resumable() {
    let (server, is_free) = hanging();
    let project = Project::cart().anthropic(&server);
    let site = Served::start(&project);
    let mut hunt = project.spawn("hunt");
    site.wait_for("/", "running");
    assert!(!site.wait_for("/runs/last", "jury is out").says("another process").html.contains("<button>Stop"));
    hunt.kill().and_then(|()| hunt.wait()).unwrap();
    site.page("/runs/last").says("interrupted");

    let asked = server.count();
    site.submit("/runs/last/resume", &[], "Stop");
    until(|| server.count() > asked);
    site.interrupt().exits(0);
    assert_eq!(project.json("runs show last", 0)["status"], "incomplete");
    is_free.store(true, Ordering::SeqCst);
    script::assert_cart_result(&project.json("runs resume last", 0));
}

#[test]
fn the_limits_of_the_server_hold_and_a_refused_key_is_told() {
    let server = Server::start(script::cart);
    let project = Project::cart().anthropic(&server);
    let site = Served::of(project.spawn("serve --no-open --max-calls 2"));
    site.submit("/hunt", &[("max_calls", "99")], "limit of 2 calls");
    assert_eq!(server.count(), 2);

    let locked = Server::start(|_| Say::error(401, "invalid x-api-key"));
    let project = Project::cart().anthropic(&locked);
    let site = Served::start(&project);
    site.submit("/hunt", &[], "invalid x-api-key");
    let stopped = site.wait_for("/", "invalid x-api-key").all(r#"href="(/work/\d+)""#).remove(0);
    site.page(&stopped).says("KEY-REFUSED");
    site.submit(&format!("{stopped}/dismiss"), &[], "Nothing needs you");
}

#[test]
fn a_hunt_whose_key_a_vendor_refuses_names_the_variable_and_goes_on_with_another_key() {
    type Vendor = (fn(Project, &Server) -> Project, &'static str);
    let vendors: [Vendor; 2] = [(Project::anthropic, "ANTHROPIC_API_KEY"), (Project::openai, "OPENAI_API_KEY")];
    for (use_vendor, variable) in vendors {
        let server = Server::start(|asked| match format!("{:?}", asked.headers).contains(KEY) {
            true => Say::error(401, &format!("Incorrect API key provided: {KEY}")),
            false => script::cart(asked),
        });
        let project = use_vendor(Project::cart(), &server);
        let refused = Served::start(&project).submit("/hunt", &[], "Resume").says("refused the key").says(variable);
        assert!(!refused.html.contains(KEY) && !refused.text().contains("No bugs confirmed"));
        let project = project.env(variable, "another-made-up-key");
        Served::start(&project).submit("/runs/last/resume", &[], "Totals are too low");
        script::assert_cart_result(&project.json("runs show last", 0)["report"]);
    }
}

#[test]
fn a_pull_request_is_hunted_from_the_page_and_nothing_is_posted_or_filed() {
    let server = Server::start(script::cart);
    let pull = Pull::of(Project::cart().anthropic(&server));
    let site = Served::of(pull.project.spawn("-C ../clone serve --no-open"));
    site.post("/hunt", &[("scope", "pr:8")]).is(422).says("GITHUB-FAILED").says("pr:8");
    let page = site.submit("/hunt", &[("what", "branch"), ("scope", "pr:7")], "Totals are too low");
    site.page(&page.all(FINDINGS).pop().unwrap()).says("with open(path");
    let report = pull.project.json("-C ../clone runs show last", 0)["report"].take();
    script::assert_cart_result(&report);
    assert_eq!(report["scope"]["head"], pull.project.git(&["rev-parse", "work"]));
    assert!(pull.forge.lock().unwrap().comments.is_empty());
    site.page("/backlog").says("The backlog is empty");
}

#[test]
fn what_a_model_writes_stays_text_on_every_page_and_in_the_report() {
    let server = Server::start(|asked| match &*asked.call {
        "rapid-0" => Say::Submit(bugs([finding("cart.py", 2, HOSTILE, "high")])),
        call if call.starts_with("vote") => Say::Submit(vote(false, &format!("cart.py:2 {HOSTILE}"))),
        _ => script::nothing(asked),
    });
    let project = Project::with_change(&[("cart.py", "a = 1\n")], &[("cart.py", &format!("a = 1\nb = '{HOSTILE}'\n"))])
        .anthropic(&server);
    let report = project.run("hunt --format html --fail-on high").exits(1).stdout;
    assert_inert(&report);
    assert!(
        ["<script", "<link", " src=\"", "href=\"", "url(h", "@import"].iter().all(|outside| !report.contains(outside))
    );
    let site = Served::start(&project);
    let paths = [
        "/",
        "/backlog",
        "/runs/last",
        "/runs/last/calls/rapid-0",
        "/runs/last/calls/vote-0-0",
        "/runs/last/findings/candidate-0",
    ];
    paths.iter().for_each(|path| assert_inert(&site.page(path).html));
    assert_eq!(site.page("/runs/last/report.html").html, report);
}

#[test]
fn a_recon_has_its_answer_and_a_diagram_even_of_imports_that_go_round() {
    let server = Server::start(|asked| match &*asked.call {
        "verifier" => Say::Submit(
            json!({"verdict": "confirmed", "corrections": [], "thin": [], "confidence": "high", "answer": format!("It starts at api/a.py:1.\n\n- {HOSTILE}")}),
        ),
        _ => Say::Submit(json!({"notes": "Nothing.", "summary": "I looked.", "confidence": "high", "uncertain": []})),
    });
    let project = Project::empty().anthropic(&server);
    project.commit(
        "Start",
        &[("api/a.py", "import store.s\n"), ("store/s.py", "import api.a  \n"), ("<img>/x.py", "import store.s\n")],
    );
    let site = Served::start(&project);
    site.post("/recon", &[("question", "tokens")]).is(422).says("RECON-AMBIGUOUS").says("tokens");
    let page = site.submit("/recon", &[("question", "How is this built?")], "It starts at api/a.py:1");
    assert_inert(&page.html);
    let mut arrows = page.all(r#"class="arrow"[^>]*><title>([^:]*)"#);
    let chart = project.json("runs show last", 0);
    arrows.sort();
    assert_eq!(arrows, ["<img>/ → store/", "api/ → store/", "store/ → api/"]);
    assert_eq!(chart["recon"]["diagram"].as_str().unwrap().matches("-->").count(), 3);
    for line in ["runs replay last", "recon overview --model none"] {
        assert!(project.run(&format!("{line} --format html")).exits(0).stdout.contains("class=\"arrow\""));
    }

    let asked = server.count();
    site.submit("/recon", &[("question", "Map it"), ("paths", "api"), ("index", "on")], "From the index alone")
        .says("Subsystems");
    assert_eq!(server.count(), asked);
}

#[test]
fn the_guide() {
    let server = Server::start(script::cart);
    let project = Project::cart().anthropic(&server);
    let mut guide = Guide::of("web", &project);
    let then_stop =
        "--no-open > ../link & until [ -s ../link ] || ! kill -0 $!; do sleep 0.1; done; cat ../link; kill $!; wait $!";
    guide.fill("bugjury serve", &format!("bugjury serve {then_stop}"));
    guide.step(0, "http://127.0.0.1:");
    guide.step(0, "");
    assert!(project.read("report.html").starts_with("<!doctype html>") && project.read("report.html").contains(SKIPS));
}

#[test]
fn a_run_shows_each_findings_before_and_after_and_the_finding_its_script_and_suggested_fix() {
    let server = model_suggesting([returning("a + b"), returning("a + b")]);
    let project = PYTEST.regressed().anthropic(&server);
    let [_, file, text] = PYTEST.neighbour();
    project.commit("Add a test that stays green", &[(&file, &text)]);
    let report = project.json("hunt --suggest", 0);
    let site = Served::start(&project);
    let run = format!("/runs/{}", report["run"].as_str().unwrap());
    site.page(&run).says("python3 probe.py").says("BUG: -1").says("shown");
    let finding = site.page(&format!("{run}/findings/{}", report["bugs"][0]["id"].as_str().unwrap()));
    let finding = finding.says("A suggested fix In place of line 5").says("return a + b");
    finding.says("The experiment").says("probe.py").says("Before the change").says("with exit status 1");
}

#[test]
fn a_finding_that_a_rule_killed_names_it_and_a_run_that_drafts_rules_has_a_page() {
    let server = Server::start(|asked| match &*asked.call {
        "rules" => Say::Submit(json!({"rules": []})),
        call if call.starts_with("vote") && asked.task().contains(DIVIDES) => {
            Say::Submit(json!({"refuted": true, "evidence": "See cart.py:6.", "confidence": "high", "rule": "R1"}))
        }
        _ => script::cart(asked),
    });
    let rules = [(".bugjury/rules.md", "## *.py\n- Carts are never empty.\n")];
    let project = Project::with_change(&rules, &[("cart.py", &Project::cart().read("cart.py"))]).anthropic(&server);
    let id = project.json("hunt", 0)["bugs"][0]["id"].take();
    let site = Served::start(&project);
    let killed = site.page("/runs/last").says("Rule: Carts are never empty.").all(r#"href="([^"]*/claim-\w+)""#);
    site.page(&killed[0]).says("Killed by a review rule Carts are never empty.");

    project.json(&format!("backlog drop {id} --reason 'By design'"), 0);
    project.json("rules suggest", 0);
    site.page("/runs/last").says("1 call, each with its transcript");
    site.page("/runs/last/calls/rules").says("By design");
    project.json("runs prune --older-than 0", 0);
    site.page(&format!("/findings/{}", id.as_str().unwrap())).says(SKIPS);
}
