//! `hunt --prove`, with the real runners.

use serde_json::{Value, json};

use crate::support::pull::Pull;
use crate::support::script::{self, bugs, finding, vote};
use crate::support::shop::{self, PYTEST, SHELL, Shop, WORDS, writes};
use crate::support::{Asked, Project, Say, Server, each, story};

/// The jury upholds every claim. The author of `prove-N` writes the Nth test.
fn credulous(shop: Shop, claims: &'static [&'static str], tests: Vec<[String; 3]>) -> Server {
    Server::start(move |asked: &Asked| match asked.call.split_once('-') {
        Some(("rapid", "0")) => Say::Submit(bugs(claims.iter().map(|claim| finding(shop.source, 1, claim, "high")))),
        Some(("vote", _)) => Say::Submit(vote(false, &format!("{}:1", shop.source))),
        Some(("prove", number)) => {
            let [test, file, text] = tests[number.parse::<usize>().unwrap() - 1].clone();
            writes(asked, (vec![(file, text)], json!({"tests": [{"statement": "E1", "test": test}]})))
        }
        Some(("rapid" | "deep", _)) => script::nothing(asked),
        None => Say::Submit(json!({"summary": "Bugs.", "groups": []})),
        _ => writes(asked, shop.work(&asked.call)),
    })
}

/// Its last commit puts the bug in.
fn broken(shop: Shop) -> Project {
    let project = shop.project();
    project.commit("Add", &[(shop.source, &shop.with("a + b"))]);
    project.commit("Break", &[(shop.source, shop.code)]);
    project
}

fn statuses(report: &Value) -> Vec<&str> {
    report["bugs"].as_array().unwrap().iter().map(|bug| bug["proof"]["status"].as_str().unwrap()).collect()
}

#[test]
fn a_real_bug_is_proven_and_a_false_or_an_old_one_is_not() {
    let tests =
        vec![PYTEST.reproduction(), PYTEST.test("fine", "double(2)", "4"), PYTEST.test("old", "double(2)", "5")];
    let server = credulous(PYTEST, &["A total subtracts", "Doubling crashes", "Zebras never graze"], tests);
    let project = broken(PYTEST).anthropic(&server);
    let report = project.json("hunt HEAD --prove", 0);
    assert_eq!(statuses(&report), ["proven", "not_demonstrated"]);
    assert_eq!(report["pre_existing"][0]["proof"]["status"], "pre_existing");
    let proof = &report["bugs"][0]["proof"];
    assert_eq!((&proof["head"]["class"], &proof["base"]["class"]), (&json!("assertion"), &json!("passed")));
    let page = project.run("runs replay last").exits(0).stdout;
    let parts = ["Proven:", "Not demonstrated: The test passes", "def test_adds():", "-m pytest", "assert -1 == 3"];
    assert!(parts.iter().all(|part| page.contains(part)), "{page}");
    assert!(server.asked_of("prove-1")[0].task().contains("The jury's evidence"));

    let asked = server.count();
    assert_eq!((statuses(&project.json("hunt HEAD --prove", 0)), server.count()), (statuses(&report), asked));
    let waiting = project.json(&format!("bug {WORDS} --from {}", report["bugs"][0]["id"]), 3);
    assert_eq!(each(&waiting["reproductions"], "test"), [PYTEST.reproduction()[0].clone()]);
    assert_eq!(project.follow(&waiting, 0)["verdict"], "verified");
    assert!(!story::calls(&server).contains("reproduce"));
}

#[test]
fn a_proof_that_lacked_a_package_is_tried_again_once_that_is_installed() {
    let shop = Shop { code: format!("import rounding\n{}", PYTEST.code).leak(), ..PYTEST };
    let server = credulous(shop, &["A total subtracts"], vec![shop.reproduction()]);
    let project = broken(shop).anthropic(&server);
    assert_eq!(statuses(&project.json("hunt HEAD --prove", 0)), ["not_demonstrated"]);
    let packages = project.home.join("packages");
    project.write(packages.join("rounding.py"), "");
    let project = project.env("PYTHONPATH", packages.to_str().unwrap());
    assert_eq!(statuses(&project.json("hunt HEAD --prove", 0)), ["proven"]);
}

#[test]
fn code_that_is_new_is_proven_in_each_language() {
    for shop in [PYTEST, shop::CARGO, shop::GO, shop::NODE] {
        let server = credulous(shop, &["A total subtracts"], vec![shop.reproduction()]);
        let project = shop.project().anthropic(&server);
        let files = [&[(shop.source, shop.code)], shop.others].concat();
        files
            .iter()
            .for_each(|(path, text)| project.write(path, text.replace("total", "other").replace("Total", "Other")));
        project.commit("Before", &[]);
        project.commit("Add", &files);
        let report = project.json("hunt HEAD --prove", 0);
        assert_eq!(statuses(&report), ["proven"], "{report}");
    }
}

#[test]
fn an_author_that_edits_the_source_proves_nothing_and_nothing_is_run_unasked() {
    let edit = [PYTEST.reproduction()[0].clone(), PYTEST.source.to_owned(), "def total(a, b): return 0".to_owned()];
    let server = credulous(PYTEST, &["A total subtracts"], vec![edit]);
    let project = broken(PYTEST).anthropic(&server);
    assert_eq!(
        (&project.json("hunt HEAD", 0)["bugs"][0]["proof"], server.asked_of("prove-1").len()),
        (&Value::Null, 0)
    );
    let report = project.json("hunt HEAD --prove", 0);
    assert!(report["bugs"][0]["proof"]["reason"].as_str().unwrap().contains("was there already"), "{report}");
    assert_eq!((statuses(&report), &report["stats"]["agent_calls"]), (vec!["not_demonstrated"], &json!(1)));
}

#[test]
fn a_bug_that_was_there_before_is_listed_apart_and_gets_no_comment() {
    let server = credulous(SHELL, &["Doubling is wrong"], vec![SHELL.test("old", "double(2)", "5")]);
    let project = SHELL.project().anthropic(&server);
    project.git(&["checkout", "-q", "-b", "work"]);
    project.commit("Tidy", &[(SHELL.source, &SHELL.code.replacen("total() {", "total () {", 1))]);
    let report = project.json("hunt --prove --fail-on low", 0);
    assert_eq!(
        (&report["bugs"], each(&report["pre_existing"], "title")),
        (&json!([]), vec!["Doubling is wrong".to_owned()])
    );
    assert_eq!((project.titles().len(), each(&project.json("backlog review", 0)["items"], "title").len()), (0, 1));
    assert!(
        project.run("hunt --prove --fail-on low").exits(0).stdout.contains("There before this change\n\nHIGH Doubling")
    );
    let pull = Pull::of(project);
    let (_, forge) = pull.post("--prove --fail-on low", 0);
    assert!(
        forge.inline().is_empty() && forge.summary().contains("There before this change: **HIGH**: Doubling is wrong")
    );
}

#[test]
fn a_bug_whose_test_is_green_goes_back_to_the_jury_and_what_was_merged_into_it_stands_alone() {
    let server = Server::start(|asked| match asked.call.split_once('-') {
        Some(("rapid", "0")) => Say::Submit(bugs([
            finding("cart.sh", 7, "Doubling crashes", "high"),
            finding("cart.sh", 3, "A total subtracts", "low"),
        ])),
        Some(("vote", _)) => Say::Submit(vote(asked.task().contains("ok 1 - fine"), "cart.sh:7")),
        Some(("prove", number)) => {
            let [test, file, text] =
                if number == "1" { SHELL.test("fine", "double(2)", "4") } else { SHELL.reproduction() };
            writes(asked, (vec![(file, text)], json!({"tests": [{"statement": "E1", "test": test}]})))
        }
        Some(_) => script::nothing(asked),
        None => Say::Submit(
            json!({"summary": "Both.", "groups": [{"members": [0, 1], "title": "Both", "description": "Both."}]}),
        ),
    });
    let project = broken(SHELL).anthropic(&server);
    let report = project.json("hunt HEAD --prove --fail-on high", 0);
    assert_eq!(
        (each(&report["bugs"], "title"), statuses(&report)),
        (vec!["A total subtracts".to_owned()], vec!["proven"])
    );
    assert_eq!((each(&report["killed"], "vote"), &report["stats"]["confirmed"]), (vec!["0-2".to_owned()], &json!(1)));
    assert_eq!(project.json("runs replay last", 0), report);
}

#[test]
fn each_side_of_a_change_keeps_its_checkout_and_a_proofs_author_keeps_the_tools_of_the_change() {
    let mut tests = vec![PYTEST.reproduction(), PYTEST.test("more", "total(2, 3)", "5")];
    // Set-up leaves a random mark, which each failure shows.
    for [_, _, text] in &mut tests {
        *text = format!("{}\n    assert False, open('mark').read()\n", text.split("\n    assert").next().unwrap());
    }
    let server = credulous(PYTEST, &["A total subtracts", "Zebras never graze"], tests);
    let project = PYTEST.project().anthropic(&server);
    let setup = "[bug]\nsetup = 'echo mark-$(od -An -N8 -tx8 /dev/urandom | tr -d \" \") > mark'\n";
    project.commit("Add", &[(".bugjury/config.toml", setup), (PYTEST.source, &PYTEST.with("a + b"))]);
    project.commit("Break", &[(PYTEST.source, PYTEST.code), ("requirements.txt", "more\n")]);

    let report = project.json("hunt HEAD --prove", 0);
    let mark = |number: usize, side: &str| {
        let excerpt = report["pre_existing"][number]["proof"][side]["excerpt"].as_str().unwrap();
        excerpt[excerpt.find("mark-").unwrap()..][..21].to_owned()
    };
    assert_eq!([mark(0, "head"), mark(0, "base")], [mark(1, "head"), mark(1, "base")]);
    assert_ne!(mark(0, "head"), mark(0, "base"));

    let tools = each(&server.asked_of("prove-1")[0].body["tools"], "name");
    assert!(
        ["diff", "blame", "read_base", "run_tests"].iter().all(|name| tools.iter().any(|it| it == name)),
        "{tools:?}"
    );
}
