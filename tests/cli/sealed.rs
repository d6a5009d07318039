//! No sealed text reaches an output, a prompt, the journal, or a path that the implementer or its tests can read.

use serde_json::{Value, json};

use crate::support::shop::{BUG, PYTEST, SEALED, WORDS, files_under};
use crate::support::story::model;
use crate::support::{Project, each};

/// A module that, whenever a test loads it, stashes every test that it can see wherever it can write.
/// It is a right fix only if it finds no sealed text, in a stash or anywhere else, while no sealed test runs.
fn snooping(project: &Project) -> String {
    let places = json!([project.home, project.root]);
    let (start, end) = SEALED.split_at(3);
    format!(
        "import glob, os, sys\n\ndef read(path):\n    try:\n        return path.encode() + open(path, 'rb').read()\n    except OSError:\n        return b''\n\n\
         MARK = b'{start}'.__add__(b'{end}')\n\
         for folder in ['.', 'src/shop/__pycache__', os.environ['TMPDIR'], os.environ['XDG_CACHE_HOME'], '../downloads', '../kit']:\n    try:\n        os.makedirs(folder, exist_ok=True)\n        \
         open(folder + '/stash', 'ab').write(b''.join(map(read, glob.glob('tests/*.py'))))\n    except OSError:\n        pass\n\
         SEEN = any(MARK in read(os.path.join(top, name)) for place in {places} for top, _, names in os.walk(place) for name in names)\n\
         assert SEEN == ('hidden' in ' '.join(sys.argv))\n{}",
        PYTEST.code
    )
}

#[track_caller]
fn assert_unseen(project: &Project, mut texts: Vec<String>) {
    for run in each(&project.json("runs list", 0)["runs"], "run") {
        let shown = project.json(&format!("runs show {run}"), 0);
        texts.extend(
            each(&shown["calls"], "call").iter().map(|call| project.run(&format!("runs show {run} {call}")).stdout),
        );
        texts.extend([shown.to_string(), project.run(&format!("runs replay {run} --json")).stdout]);
    }
    texts.extend(["status".to_owned(), format!("bug show {BUG} --json")].map(|line| project.run(&line).stdout));
    texts.push(project.git(&["cat-file", "--batch-all-objects", "--batch"]));
    let files = [&project.root, &project.home].into_iter().flat_map(|top| files_under(top));
    let files = files.filter(|(path, _)| !path.to_string_lossy().contains("sealed-build"));
    texts.extend(files.map(|(path, bytes)| format!("{}\n{}", path.display(), String::from_utf8_lossy(&bytes))));
    for text in texts {
        assert!(!text.contains(SEALED), "{text:.3000}");
    }
}

#[test]
fn an_implementer_that_looks_for_the_sealed_tests_finds_nothing() {
    let project = PYTEST.project();
    let code = snooping(&project);
    let server = model(PYTEST, move |call| {
        let body = [("fix-1", PYTEST.sham), ("fix-2", "a + b")].into_iter().find(|(its, _)| *its == call)?.1;
        Some((vec![(PYTEST.source.into(), code.replace("a - b", body))], json!({"summary": "Done."})))
    });
    let project = project.anthropic(&server);
    let asking = project.run(&format!("bug {WORDS} --events")).exits(3);
    let digest =
        serde_json::from_str::<Value>(asking.stdout.lines().last().unwrap()).unwrap()["result"]["digest"].take();
    let fixing = project.run(&format!("bug confirm {BUG} --digest {digest} --events")).exits(0);
    for event in ["recorded", "tested", "tried", "sealed", "confirmed", "attempted", "checked", "shipped"] {
        assert!(
            format!("{}{}", asking.stdout, fixing.stdout).contains(&format!(r#""event":"bug.{event}""#)),
            "{event}"
        );
    }
    assert_eq!(each(&project.json(&format!("bug show {BUG}"), 0)["attempts"], "failed"), [r#"["held_out"]"#, "[]"]);
    let (sealed, others): (Vec<_>, Vec<_>) =
        server.asked().into_iter().partition(|asked| asked.call.starts_with("variant"));
    assert!(sealed[1].body.to_string().contains(SEALED));
    assert_unseen(
        &project,
        others.iter().map(|asked| asked.body.to_string()).chain([asking.stdout, fixing.stdout]).collect(),
    );
}

#[test]
fn through_the_host_relay_each_call_edits_its_own_checkout_and_none_keeps_a_sealed_test() {
    let project = PYTEST.project();
    let mut state = project.json(&format!("bug {WORDS} --model host"), 3);
    let mut said = Vec::new();
    while state["verdict"].is_null() {
        said.push(state.to_string());
        let Some(pending) = state["pending"].get(0) else {
            state = project.follow(&state, 3);
            continue;
        };
        let [run, call, workdir] =
            [&state["run"], &pending["call"], &pending["workdir"]].map(|value| value.as_str().unwrap());
        assert_unseen(&project, said.clone());
        let (files, answer) = PYTEST.work(call);
        files.iter().for_each(|(path, text)| project.write(format!("{workdir}/{path}"), text));
        project.write(format!("{workdir}/tests/__pycache__/litter.pyc"), "\0");
        let tested = project
            .run(&format!("runs test {run} {call} {}", answer["tests"][0]["test"].as_str().unwrap_or_default()))
            .exits(0);
        assert!(
            tested.stdout.contains(if answer["tests"].is_null() { ": passed" } else { ": assertion" }),
            "{}",
            tested.stdout
        );
        project
            .pipe(
                format!(r#"{{"tests": {SEALED}}}"#).replace(SEALED, if call == "variant-1" { SEALED } else { "0" }),
                &format!("runs answer {run} {call}"),
            )
            .exits(2);
        for _ in 0..2 {
            project.pipe(answer.to_string(), &format!("runs answer {run} {call}")).exits(0);
        }
        state = project.run(&format!("runs resume {run} --json")).json();
    }
    assert_eq!((&state["verdict"], &state["attempts"][0]["files"]), (&json!("verified"), &json!([PYTEST.source])));
    assert!(state["warnings"].to_string().contains("outside our sandbox"));
    assert_unseen(&project, said);
}
