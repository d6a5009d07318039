//! From a hunt's findings to landed fixes: drafts, one yes, fixes side by side, and landing them all.

use serde_json::{Value, json};

use crate::support::each;
use crate::support::shop::PYTEST;
use crate::support::story::calls;
use crate::support::two_bugs::{self, code, model};

fn trailer(project: &crate::support::Project, name: &str) -> String {
    project.git(&["log", "-1", &format!("--format=%(trailers:key={name},valueonly)")])
}

#[test]
fn through_the_relay_two_findings_land_after_one_yes_and_one_more_command() {
    let project = two_bugs::project();
    let before = project.subjects("work");
    let drafted = project.relay(project.json("hunt --fix --model host", 3));
    let ids = each(&drafted["hunt"]["bugs"], "id");
    assert_eq!(each(&drafted["bugs"], "name"), ids, "{drafted:#}");
    assert_eq!(each(&drafted["bugs"], "authorship"), ["draft"; 2]);
    assert_eq!(drafted["bugs"][1]["triad"]["expected"], json!(["double doubles"]));
    assert_eq!(project.subjects("work"), before);

    // One wrong digest refuses the whole answer.
    let digest = &drafted["bugs"][0]["digest"];
    project.refuses(
        &format!("bug confirm {} {} --digest {digest} --digest {digest}", ids[0], ids[1]),
        "BUG-DIGEST",
        "",
    );
    project.refuses(&format!("bug confirm {} {} --digest {digest}", ids[0], ids[1]), "USAGE", "one --digest for each");
    assert_eq!(project.json(&format!("bug run --task {}", ids[0]), 3)["outcome"], "awaiting_confirmation");
    assert_eq!(project.subjects("work"), before);

    let fixed = project.relay(project.follow(&drafted, 3));
    assert_eq!(each(&fixed["bugs"], "verdict"), ["verified"; 2], "{fixed:#}");
    assert_eq!([&fixed["together"]["status"], &fixed["next"]], ["passed", "bugjury bug land --all"]);
    assert_eq!(project.read(PYTEST.source), code("a - b", "a * 3"));

    let landed = project.follow(&fixed, 0);
    assert_eq!(each(&landed["bugs"], "landed_on"), ["work"; 2]);
    assert_eq!(project.read(PYTEST.source), code("a + b", "a * 2"));
    assert_eq!([trailer(&project, "Finding"), trailer(&project, "Authorship")], [&ids[1], "confirmed_draft"]);
    for id in &ids {
        let item = project.json(&format!("backlog show {id}"), 0);
        assert_eq!([&item["finding"], &item["status"]], [id, "done"]);
        assert_eq!(&project.json(&format!("bug show {}", item["id"]), 0)["finding"], id);
    }
    project.json("attest verify", 0);
    // The hunt is older than the fixes, so it starts no new bug.
    let again = project.json(&format!("runs resume {}", drafted["hunt"]["run"]), 0);
    assert_eq!(each(&again["bugs"], "landed"), ["true"; 2]);
    // On a branch that lacks the fixes, the same findings are new bugs.
    project.git(&["checkout", "-qb", "other", drafted["hunt"]["scope"]["head"].as_str().unwrap()]);
    let again = project.json(&format!("runs resume {}", drafted["hunt"]["run"]), 3);
    assert_eq!(each(&again["pending"], "call"), ["draft"; 2]);
}

#[test]
fn on_one_screen_a_person_edits_one_finding_skips_another_and_says_yes_once() {
    let server = model(|_, _| None);
    let project = two_bugs::project().anthropic(&server);
    let answers = ["edit 1", "", "total gives the sum", "skip 9", "skip 2", "yes"];
    let shown = project.at_a_terminal("hunt --fix", &answers, 0);
    for words in ["[2] ", "assert shop.double(4) == 8", "assert -1 == 3", "to the branch work", "and not landed yet"] {
        assert!(shown.contains(words), "{words}: {shown}");
    }
    assert!(server.asked_of("variant-1")[0].body.to_string().contains("total gives the sum"));
    assert_eq!(server.asked_of("reproduce-2").len(), 0);
    assert_eq!(project.subjects("work")[2..], ["bug: total subtracts"]);
    assert!(project.read(".bugjury/bugs/total-subtracts/bug.md").contains("total gives the sum"));
    assert_eq!(project.json("bug show double-triples", 0)["outcome"], "skipped");

    project.git(&["checkout", "-q", "--detach"]);
    project.refuses("bug land total-subtracts", "BUG-LAND", "detached");
    project.refuses("bug land --all", "BUG-LAND", "detached");
    project.git(&["checkout", "-q", "main"]);
    project.refuses("bug land --all", "BUG-STATE", "No fix waits to land on main");
}

#[test]
fn fixes_that_fail_together_do_not_land_and_one_that_conflicts_is_made_again() {
    // This fix of `double` passes alone, but only while `total` subtracts.
    let server = model(|call, prompt| {
        let edited = |text| Some((vec![(PYTEST.source.to_owned(), text)], json!({"summary": "It was wrong."})));
        match call {
            "fix-1" if prompt.contains("double doubles") => edited(code("a - b", "total(a * 3, a)")),
            "fix-2" => edited(code("a + b", "a + a")),
            "cheat-2-E1" => edited(code("a + b", "8 if a == 4 else a * 3")),
            _ => None,
        }
    });
    let project = two_bugs::project().anthropic(&server);
    let fixed = project.follow(&project.json("hunt --fix", 3), 1);
    assert_eq!(each(&fixed["bugs"], "verdict"), ["verified"; 2], "{fixed:#}");
    assert_eq!(fixed["together"]["failed"][0], "tests/test_doubles.py::test_doubles");
    assert_eq!(each(&project.json("bug land --all", 1)["bugs"], "landed"), ["false"; 2]);

    project.commit("Fix it by hand", &[(PYTEST.source, &code("a + b", "3 * a"))]);
    let second = fixed["bugs"][1]["name"].as_str().unwrap();
    project.refuses(&format!("bug land {second}"), "BUG-LAND", "again on work, against the same tests");
    let conflicted = project.json(&format!("bug show {second}"), 0);
    assert_eq!(conflicted["next"], format!("bugjury bug run --task {second} --again"));
    let again = project.follow(&conflicted, 0);
    assert_eq!((&again["conflict"], &again["digest"]), (&Value::Null, &conflicted["digest"]));
    project.follow(&again, 0);
    assert_eq!(project.read(PYTEST.source), code("a + b", "a + a"));

    // The commit by hand has fixed the other bug.
    let tests_alone = project.json("bug land --all", 0)["bugs"][0].take();
    assert_eq!([&tests_alone["verdict"], &tests_alone["landed_on"]], ["attested", "work"]);
    assert_eq!(project.git(&["show", "--format=", "--name-only"]), "tests/test_adds.py");
}

#[test]
fn a_draft_needs_a_yes_even_with_a_persons_own_test_and_a_hunt_of_other_code_is_refused() {
    let server = model(|_, _| None);
    let project = two_bugs::project().anthropic(&server);
    let id = project.json("hunt --no-capture", 0)["bugs"][0]["id"].take();
    project.refuses(&format!("bug --from {id} --model none"), "NO-MODEL", "nobody drafts");
    assert_eq!(project.json("status", 0)["in_progress"], json!([]));
    let drafted = project.json(&format!("bug --from {id}"), 3);
    assert_eq!(project.json(&format!("bug --from {id}"), 3)["digest"], drafted["digest"]);
    assert!(calls(&server).ends_with("synthesis draft reproduce-1"), "{}", calls(&server));

    let [test, file, text] = PYTEST.test("mine", "total(2, 2)", "4");
    project.write(file, text);
    assert_eq!(project.json(&format!("bug run --task {id} --test {test}"), 3)["outcome"], "awaiting_confirmation");
    assert_eq!(project.subjects("work"), ["Start", "Do the work"]);

    project.refuses("hunt --fix --with-uncommitted", "USAGE", "Commit it or check it out");
    project.refuses("hunt --fix --model none", "NO-MODEL", "without --fix");
    project.git(&["checkout", "-q", "main"]);
    project.refuses("hunt work --fix", "USAGE", "Commit it or check it out");
}

#[test]
fn a_fix_that_conflicts_with_the_one_beside_it_is_made_again_on_top_unless_that_one_has_fixed_it_too() {
    // In the second case, the fix of `total` has the very fix of `double` in it, so that the two merge.
    for (first_double, verdict, last_double) in [("3 * a", "verified", "a + a"), ("a * 2", "attested", "a * 2")] {
        let server = model(move |call, prompt| {
            let edited = |text| Some((vec![(PYTEST.source.to_owned(), text)], json!({"summary": "It was wrong."})));
            match call {
                "fix-1" if !prompt.contains("double doubles") => edited(code("a + b", first_double)),
                "fix-2" => edited(code("a + b", "a + a")),
                "cheat-2-E1" => edited(code("a + b", "8 if a == 4 else a * 3")),
                _ => None,
            }
        });
        let project = two_bugs::project().anthropic(&server);
        let fixed = project.follow(&project.json("hunt --fix", 3), 0);
        assert_eq!(each(&fixed["bugs"], "verdict"), ["verified", verdict], "{fixed:#}");
        assert_eq!((&fixed["together"]["status"], &fixed["together"]["conflicting"]), (&json!("passed"), &json!([])));
        assert_eq!(each(&project.follow(&fixed, 0)["bugs"], "landed"), ["true"; 2]);
        assert_eq!(project.read(PYTEST.source), code("a + b", last_double));
        assert!(project.read("tests/test_doubles.py").contains("double(4)") && project.subjects("work").len() == 6);
        project.json("attest verify", 0);
    }
}
