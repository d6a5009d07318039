//! A bug's sheet, with the real test runner.

use super::client::{Reply, Served};
use super::{HOSTILE, assert_inert, three_bugs};
use crate::support::shop::{BUG, PYTEST, SEALED};
use crate::support::{Server, story};

const TRIAD: [(&str, &str); 2] = [("symptom", "total subtracts"), ("expected", "total adds\r\n\r\n")];
const SHEET: &str = "/bugs/total-subtracts";

/// Posts the sheet's form for an action, which the sheet must offer.
#[track_caller]
fn decide(site: &Served, action: &str, more: &[(&str, &str)]) -> Reply {
    let sheet = site.page(SHEET);
    assert!(sheet.all(r#"name="action" value="(\w+)""#).iter().any(|offered| offered == action), "{}", sheet.text());
    site.post(SHEET, &[&[("action", action), ("stamp", &*sheet.field("stamp"))], more].concat())
}

#[test]
fn a_bug_is_recorded_turned_down_confirmed_by_digest_and_landed() {
    let server = story::model(PYTEST, |call| {
        let [test, file, text] = PYTEST.test("first", "total(5, 5)", "10");
        (call == "reproduce-1")
            .then(|| (vec![(file, text)], serde_json::json!({"tests": [{"statement": "E1", "test": test}]})))
    });
    let project = PYTEST.project().anthropic(&server);
    let site = Served::start(&project);
    site.post("/record", &[("symptom", "my long account")]).is(422).says("BUG-NO-EXPECTED").says("my long account");
    let first = site.submit("/record", &TRIAD, "Yes, confirm").says("def test_first").says("red twice");
    assert!(!first.html.contains("data-pulse"));
    site.page("/").says("Do these tests show what you meant?");

    decide(&site, "reject", &[("reason", " ")]).is(422).says("The reason is blank");
    decide(&site, "reject", &[("reason", "Use unequal numbers")]).is(303);
    let second = site.wait_for(SHEET, "Yes, confirm").says("def test_adds");
    assert!(server.asked_of("reproduce-2")[0].task().contains("Use unequal numbers"));
    site.post(SHEET, &[("action", "confirm"), ("digest", &first.field("digest"))]).is(409).says("BUG-DIGEST");
    site.post(SHEET, &[("action", "skip"), ("stamp", &first.field("stamp"))]).is(409).says("changed since you read it");

    assert_eq!(project.json(&format!("bug show {BUG}"), 0)["digest"], second.field("digest"));
    decide(&site, "confirm", &[("digest", &second.field("digest"))]).is(303);
    let fixed = site.wait_for(SHEET, "Land it").says("verified").says("special_case").says("return a - b return a + b");
    assert_eq!(fixed.all(r#"class="line (removed|added)""#), ["removed", "added"]);
    let runs = site
        .page("/runs")
        .all(r#"class="row" href="([^"]*)""#)
        .into_iter()
        .map(|run| site.page(&run))
        .collect::<Vec<_>>();
    let calls: Vec<_> =
        runs.iter().flat_map(|run| run.all(r#"<td><a href="([^"]*)""#)).map(|call| site.page(&call)).collect();
    assert!(calls.iter().any(|call| call.text().contains("this call is sealed")));
    assert!(calls.iter().chain(&runs).chain([&first, &second, &fixed]).all(|page| !page.html.contains(SEALED)));

    decide(&site, "land", &[]).is(303);
    site.wait_for(SHEET, "landed as");
    assert_eq!(project.read(PYTEST.source), PYTEST.with("a + b"));
    site.page("/bugs").says("Closed").says("landed");
}

#[test]
fn a_patch_must_lie_inside_the_project_and_a_fix_with_no_model_needs_a_ruling() {
    let project = PYTEST.reproduced();
    project.patch(&[(PYTEST.source, &PYTEST.with("a + b"))]);
    let outside = project.root.with_file_name("fix.patch");
    std::os::unix::fs::symlink(&outside, project.root.join("link.patch")).unwrap();
    std::os::unix::fs::symlink("..", project.root.join("up")).unwrap();
    let site = Served::start(&project);
    let [test, ..] = PYTEST.reproduction();
    let fields = |patch| [TRIAD[0], TRIAD[1], ("tests", &*test), ("model", "none"), ("candidate", patch)];
    for patch in ["../fix.patch", outside.to_str().unwrap(), "link.patch", "up/fix.patch", "src", "-"] {
        site.post("/record", &fields(patch)).is(422).says("no file inside the project");
    }
    site.page("/bugs").says("No bug is recorded");

    std::fs::copy(&outside, project.root.join("fix.patch")).unwrap();
    site.submit("/record", &fields("fix.patch"), "Rule that").says("The fix, from fix.patch").says("not run");
    decide(&site, "rule", &[("reason", "I wrote them")]).is(303);
    site.wait_for(SHEET, "Land it").says("attested").says("I wrote them");
    assert_eq!(project.trailers("Verdict"), "attested");
}

#[test]
fn a_bug_is_only_recorded_then_skipped_reworded_and_kept() {
    let server = story::model(PYTEST, |_| None);
    let project = PYTEST.project().anthropic(&server);
    project.commit("Add", &[(PYTEST.source, &PYTEST.with("a + b"))]);
    let site = Served::start(&project);
    site.submit("/record", &[TRIAD[0], TRIAD[1], ("no_run", "on")], "Go on");
    decide(&site, "run", &[("candidate", "../fix.patch")]).is(422).says("no file inside the project");
    decide(&site, "reword", &[TRIAD[0], ("expected", "total sums"), ("model", "none")]).is(303);
    site.wait_for(SHEET, "Go on").says("total sums").says("the bug cannot go on");
    decide(&site, "skip", &[]).is(303);
    site.wait_for(SHEET, "You gave this bug up");
    assert_eq!(server.count(), 0);

    decide(&site, "run", &[]).is(303);
    site.wait_for(SHEET, "Keep the tests").says("already does what you expect").says("def test_adds");
    decide(&site, "keep", &[("reason", "A good guard")]).is(303);
    site.wait_for(SHEET, "Land it");
    assert!(project.trailers("Guard").contains("test_adds"));
}

#[test]
fn a_failed_fix_shows_what_it_broke_and_offers_no_way_to_ship_it() {
    let server = story::model(PYTEST, |call| {
        let broken = PYTEST.with("a + b").replace("a * 2", "a * 3");
        let files = vec![(PYTEST.source.to_owned(), broken), ("NOTES.md".to_owned(), format!("{HOSTILE}\n"))];
        call.starts_with("fix").then(|| (files, serde_json::json!({"summary": HOSTILE})))
    });
    let project = PYTEST.project().anthropic(&server);
    project.confirmed(1);
    let site = Served::start(&project);
    let sheet = site.page(SHEET).says("The fix was not accepted").says("assert 12 == 8").says("It failed pass_to_pass");
    assert_inert(&sheet.html);
    assert_eq!(sheet.all(r#"name="action" value="(\w+)""#), ["run", "reword", "skip"]);
    for action in ["land", "rule", "keep"] {
        site.post(SHEET, &[("action", action), ("stamp", &sheet.field("stamp")), ("reason", "Trust me")]).is(409);
    }
}

#[test]
fn a_bug_that_no_test_shows_has_its_tries_and_takes_a_test_of_ones_own() {
    let server = story::model(PYTEST, |call| {
        let [test, file, text] = PYTEST.test("crash", "total(1, None)", "1");
        call.starts_with("reproduce")
            .then(|| (vec![(file, text)], serde_json::json!({"tests": [{"statement": "E1", "test": test}]})))
    });
    let project = PYTEST.reproduced().anthropic(&server);
    let site = Served::start(&project);
    site.submit("/record", &TRIAD, "no try is left").says("reproduce-2").says("TypeError");
    // The refusal may come with the form's answer or, if the test is slow, after it.
    let green = decide(&site, "run", &[("tests", &PYTEST.neighbour()[0])]);
    let refusal = if green.status == 303 { site.wait_for(SHEET, "BUG-TEST-PASSES") } else { green };
    refusal.says("BUG-TEST-PASSES").says("What you typed");
    decide(&site, "run", &[("tests", &PYTEST.reproduction()[0])]).is(303);
    site.wait_for(SHEET, "Land it").says("verified");
}

#[test]
fn a_finding_is_drafted_from_its_page_and_a_wrong_answer_for_several_bugs_records_none() {
    let server = Server::start(three_bugs::model);
    let project = three_bugs::project().anthropic(&server);
    let id = project.json("hunt", 0)["bugs"][0]["id"].as_str().unwrap().to_owned();
    let site = Served::start(&project);
    site.page(&format!("/record?from={id}")).says("on the branch work").says("Draft them for me");
    site.post("/draft", &[("from", &id), ("model", "none")]).is(422).says("Write your own under");
    let draft = site.submit("/draft", &[("from", &id)], "Yes, confirm").says("not in git yet");
    draft.says("commits them to the branch work");

    let screen = site.page("/fixes");
    let answer = |digest: &str, choice: &str, expected: &str| {
        let words = [("symptom-1", "total is wrong"), ("expected-1", expected), ("choice-1", choice)];
        site.post("/fixes", &[&[("action", "confirm"), ("bug-1", &*id), ("digest-1", digest)], &words[..]].concat())
    };
    answer("another", "accept", "My words").is(409).says("BUG-DIGEST").says("My words");
    answer(&screen.field("digest-1"), "accept", "").is(422).says("Fill in “What should happen?”");
    answer(&screen.field("digest-1"), "later", "").is(422).says("left for later");
    assert_eq!(project.subjects("work"), ["Start", "Do the work"]);
}
