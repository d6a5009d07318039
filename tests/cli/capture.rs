//! Sweeps, by hand and as a hook.

use std::io::Write;

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::{Project, Ran, Server, each, said, script, until};

const TRANSCRIPT: &str = include_str!("../../crates/backlog/src/capture/transcript/samples/claude.jsonl");

fn numbered(range: std::ops::Range<usize>) -> String {
    range.map(|n| said(&format!("HIGH: handler_{n}() never closes its file"))).collect()
}

fn sweep(project: &Project, file: &str) -> Value {
    project.json(&format!("capture --transcript {file}"), 0)
}

fn counts(swept: &Value) -> [usize; 3] {
    let length = |list: &str| swept[list].as_array().unwrap().len();
    [length("backlog"), length("review"), swept["skipped_dup"].as_u64().unwrap() as usize]
}

fn append(project: &Project, file: &str, bytes: impl AsRef<[u8]>) {
    std::fs::File::options().append(true).open(project.root.join(file)).unwrap().write_all(bytes.as_ref()).unwrap();
}

fn log(project: &Project) -> String {
    std::fs::read_to_string(project.home.join(".local/state/bugjury/capture.log")).unwrap_or_default()
}

#[test]
fn a_finding_becomes_an_item_with_its_place_its_source_and_no_secret() {
    let project = Project::empty();
    let secret = format!("ghp_{}", "A1b2".repeat(9));
    let review = format!(
        "Intro.\n- **HIGH**: {}/src/a.py:7 sends {secret} to `load_cfg()`\n  Rotate it.\n",
        project.root.display()
    );
    project.write("sub/t.jsonl", said(&review) + TRANSCRIPT);
    let ran = project.run("capture --workdir sub --transcript t.jsonl --print-json").exits(0);
    assert_eq!((counts(&ran.json()), &*ran.stderr), ([8, 1, 0], ""));

    let item = project.json(&format!("backlog show {}", ran.json()["backlog"][0].as_str().unwrap()), 0);
    assert_eq!(item["title"], "src/a.py:7 sends [masked secret] to `load_cfg()`");
    assert_eq!(
        json!([item["priority"], item["type"], item["area"], item["file"], item["line"]]),
        json!(["P1", "fix", "audit", "src/a.py", 7])
    );
    // The SHA-1 of "src a py 7 sends masked secret to load cfg".
    assert_eq!(
        item["provenance"],
        json!({"source": "auto-finding-sweep", "ref": "finding-hash:9e9bd80ced9ff38da6462fba6fd1eb85c34c076a"})
    );
    let body = item["body"].as_str().unwrap();
    assert!(body.contains("Intro.") && body.contains("Rotate it.") && !body.contains(&secret), "{body}");
    assert_eq!(project.json("backlog list", 0)["items"][0]["provenance"]["source"], "auto-finding-sweep:security");
}

#[test]
fn a_finding_is_filed_once_however_it_is_restated_and_a_ruling_stands() {
    let project = Project::empty();
    let state = |text: &str| counts(&project.pipe(text, "capture --transcript - --json").exits(0).json());
    assert_eq!(state("HIGH: a.py:3 load() leaks a handle\nHIGH: b.py:3 load() leaks a handle"), [2, 0, 0]);
    assert_eq!(state("- **LOW** — `a.py:3`: Load() leaks a handle!"), [0, 0, 1]);
    assert_eq!(state(r#"{"severity":"low","title":"load() leaks a handle","file":"a.py","line":3}"#), [0, 0, 1]);
    assert_eq!(state(&format!("LOW: {0}alpha\nLOW: {0}beta", "a long clause ".repeat(20))), [2, 0, 0]);
    assert_eq!(state("A stray \0 byte.\nLOW: the count is never reset"), [1, 0, 0]);
    project.json("backlog new 'The footer shows the wrong year'", 0);
    assert_eq!(state("LOW: the footer shows the wrong year."), [0, 0, 1]);

    assert_eq!(state("I think the pool has a race condition on shutdown\nBug: the export skips a row"), [0, 2, 0]);
    assert_eq!(state("HIGH: the pool has a race condition on shutdown"), [1, 0, 0]);
    project.json(&format!("backlog reject {}", each(&project.json("backlog review", 0)["items"], "id").concat()), 0);
    for id in each(&project.json("backlog list --priority P1", 0)["items"], "id") {
        project.json(&format!("backlog drop {id}"), 0);
    }
    assert_eq!(state("CRITICAL: a.py:3 load() leaks a handle\nHIGH: the export skips a row"), [0, 0, 2]);
    assert_eq!(state("HIGH: the pool has a race condition on shutdown"), [0, 0, 1]);
}

#[test]
fn our_own_output_adds_nothing_and_a_saved_report_adds_only_its_confirmed_bugs() {
    let server = Server::start(script::cart);
    let hunted = Project::cart().openai(&server);
    hunted.json("hunt", 0);
    let reports = ["terminal", "markdown", "json"].map(|format| format!("runs replay last --format {format}"));
    for line in
        reports.iter().map(String::as_str).chain(["backlog list", "backlog list --json", "runs show last --json"])
    {
        let swept = hunted.pipe(hunted.run(line).stdout, "capture --transcript - --json").json();
        assert_eq!(counts(&swept)[..2], [0, 0], "{line}");
    }
    let relayed = format!("- **HIGH**: {} (cart.py:2), vote 5-0", script::SKIPS);
    assert_eq!(counts(&hunted.pipe(relayed, "capture --transcript - --json").json()), [0, 0, 1]);
    for line in reports {
        let elsewhere = Project::empty();
        elsewhere.pipe(hunted.run(&line).stdout, "capture --transcript -").exits(0);
        let items = elsewhere.json("backlog list --status open,proposed", 0)["items"].take();
        assert_eq!(
            (each(&items, "title"), each(&items, "line")),
            (vec![script::SKIPS.into(), script::DIVIDES.into()], vec!["2".into(), "6".into()]),
            "{line}"
        );
    }
}

#[test]
fn a_sweep_goes_on_from_the_last_and_knows_the_calls_that_were_open() {
    let project = Project::empty();
    let lines: Vec<_> = TRANSCRIPT.split_inclusive('\n').collect();
    project.write("t.jsonl", "");
    let mut total = [0; 3];
    for (first, second) in lines.iter().map(|line| line.split_at(line.len() / 2)) {
        for part in [first, second] {
            append(&project, "t.jsonl", part);
            total = std::array::from_fn({
                let new = counts(&sweep(&project, "t.jsonl"));
                move |at| total[at] + new[at]
            });
        }
    }
    assert_eq!(total, [7, 1, 0]);
    assert_eq!(project.json("capture --transcript t.jsonl --from-start", 0)["skipped_dup"], 8);
    std::fs::remove_dir_all(project.root.join(".bugjury")).unwrap();
    assert_eq!(counts(&sweep(&project, "t.jsonl")), [7, 1, 0]);
}

#[test]
fn a_transcript_that_was_rewritten_or_cut_short_is_read_again() {
    let project = Project::empty();
    let filler = said("Nothing to say.").repeat(200);
    let transcript = |middle| [filler.clone(), numbered(middle), filler.clone()].concat();
    for (text, expected) in [
        (transcript(0..2), [2, 0, 0]),
        (transcript(1..3), [1, 0, 1]),
        (numbered(3..4), [1, 0, 0]),
        (transcript(3..9), [5, 0, 1]),
    ] {
        project.write("t.jsonl", text);
        assert_eq!(counts(&sweep(&project, "t.jsonl")), expected);
    }
    assert_eq!(log(&project).matches("rewritten or cut short").count(), 3);
}

#[test]
fn each_bad_line_is_named_and_hides_no_other() {
    let project = Project::empty();
    let deep = said(&format!("HIGH: the nest hides no finding\n{}", r#"{"a":"#.repeat(9000)));
    let latin = said("HIGH: caf? is never closed").bytes().map(|byte| if byte == b'?' { 0xe9 } else { byte }).collect();
    let lines: [Vec<u8>; 7] = [
        numbered(0..1).into(),
        b"{\"type\":\"assistant\",\"mess\n".into(),
        latin,
        b"\xff\xfe\0\x01\n".into(),
        said(&"x".repeat(50 << 20)).into(),
        deep.into(),
        numbered(1..2).trim_end().into(),
    ];
    project.write("t.jsonl", lines.concat());
    let ran = project.run("capture --transcript t.jsonl --json").exits(0);
    assert_eq!(counts(&ran.json()), [4, 0, 0]);
    assert!(project.run("backlog list").stdout.contains("café is never closed"));
    for cause in [
        ":2, the line was skipped, as it is not a whole",
        ":3, the line is not UTF-8",
        ":4, the line",
        ":5, the line was skipped, as it is over 16 MiB",
        ":6, JSON that is nested",
    ] {
        assert!(ran.stderr.contains(cause) && log(&project).contains(cause), "{cause}\n{}", ran.stderr);
    }
}

#[test]
fn a_transcript_in_another_encoding_or_as_one_value_still_keeps_the_users_words_out() {
    let lines = TRANSCRIPT;
    let listed = format!("[\n{}\n]", lines.trim_end().replace('\n', ",\n"));
    let utf16: Vec<u8> = format!("\u{feff}{lines}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let late = "{\"type\":\"unknown\"}\n".repeat(20) + lines;
    let whole = format!(r#"{{"sessionId":"s","messages":{}}}"#, listed.replace('\n', ""));
    for saved in [
        utf16,
        format!("\u{feff}{}", lines.replace('\n', "\r\n")).into(),
        lines.replace('\n', "\r").into(),
        listed.into(),
        late.into(),
        whole.into(),
    ] {
        assert_eq!(counts(&Project::empty().pipe(saved, "capture --transcript - --json").json()), [7, 1, 0]);
    }
}

#[test]
fn whatever_goes_wrong_is_logged_and_the_exit_is_0() {
    let project = Project::empty();
    project.write("a.png", b"\x89PNG\0\0");
    for (line, input, stdout, cause) in [
        ("capture --transcript gone.jsonl", "", None, "gone.jsonl: No such file"),
        ("capture --transcript a.png", "", None, "it is not text"),
        ("capture --transcript .", "", None, "Is a directory"),
        ("capture --transcript -", "{\"findings\":[", None, "its JSON is broken"),
        ("-C gone capture --transcript a", "", None, "Could not enter gone"),
        ("capture --transcrpt a", "", None, "--transcrpt"),
        ("capture", "", None, "required"),
        ("capture --hook --wait", "not JSON", Some("{}\n"), "not an agent's JSON payload"),
        ("capture --hook --from-the-future", "{}", Some("{}\n"), "--from-the-future"),
    ] {
        let ran = project.pipe(input, line).exits(0);
        assert!(ran.stderr.contains(cause) && log(&project).contains(cause), "{line}: {ran:?}");
        assert!(stdout.is_none_or(|stdout| stdout == ran.stdout), "{line}: {ran:?}");
    }
    assert!(!project.root.join(".bugjury").exists());

    let path = project.home.join(".local/state/bugjury/capture.log");
    std::fs::write(&path, "old\n".repeat(100_000)).unwrap();
    project.run("capture").exits(0);
    assert_eq!(log(&project).lines().count(), 1);
}

#[test]
fn what_could_not_be_written_or_ran_out_of_time_is_filed_by_the_next_sweep() {
    let project = Project::empty();
    project.write("a.jsonl", numbered(0..3));
    project.write("b.jsonl", numbered(3..4));
    // Permissions would not stop root.
    project.write(".bugjury/backlog/items", "a file, where the folder should be");
    assert_eq!(sweep(&project, "a.jsonl")["unfinished"], true);
    assert!(log(&project).contains("backlog/items"));
    std::fs::remove_file(project.root.join(".bugjury/backlog/items")).unwrap();
    assert_eq!(counts(&sweep(&project, "b.jsonl")), [4, 0, 0]);

    let padded = |n| numbered(n..n + 1) + &said(&"word ".repeat(20_000));
    project.write("long.jsonl", (10..20).map(padded).collect::<String>());
    project.write("review.md", (0..5).map(|n| format!("HIGH: loop_{n} never sleeps\n")).collect::<String>());
    let project = project.env("SCAN_FINDINGS_BUDGET_S", "0");
    for (file, findings) in [("long.jsonl", 10), ("review.md", 5)] {
        let mut sweeps = vec![sweep(&project, file)];
        while sweeps.last().unwrap()["unfinished"] == true {
            sweeps.push(sweep(&project, file));
        }
        assert!(sweeps.len() > 1);
        assert_eq!(sweeps.iter().map(|swept| counts(swept)[0]).sum::<usize>(), findings);
    }
}

#[test]
fn a_sweep_works_outside_git_and_with_no_state_folder_but_not_past_a_marker_or_through_a_link() {
    let project = Project::empty().env("XDG_STATE_HOME", "/dev/null/state");
    std::fs::remove_dir_all(project.root.join(".git")).unwrap();
    project.write("t.jsonl", numbered(0..2));
    for marker in [".bugjury/.no-capture", ".build-loop/.no-capture"] {
        project.write(marker, "");
        assert_eq!(sweep(&project, "t.jsonl")["candidates"], 0);
        assert!(project.read(".bugjury/.gitignore").contains(".no-capture"));
        std::fs::remove_file(project.root.join(marker)).unwrap();
    }
    std::os::unix::fs::symlink(&project.home, project.root.join(".bugjury/backlog")).unwrap();
    assert!(sweep(&project, "t.jsonl")["problems"].to_string().contains("through a link"));
    std::fs::remove_file(project.root.join(".bugjury/backlog")).unwrap();
    assert_eq!(counts(&sweep(&project, "t.jsonl")), [2, 0, 0]);
    assert!(!project.home.join("items").exists());
}

#[test]
fn the_hook_answers_while_the_sweep_cannot_yet_go_on() {
    let project = Project::empty();
    project.json("backlog new 'Make the folder'", 0);
    let lock = std::fs::File::open(project.root.join(".bugjury/.writing/lock")).unwrap();
    lock.lock().unwrap();
    project.write("t.jsonl", numbered(0..2));
    let payloads = [
        json!({"transcript_path": project.root.join("t.jsonl"), "cwd": project.root, "agent_type": "mine", "last_assistant_message": "Done."}),
        json!({"transcript_path": "unsaved.jsonl", "last_assistant_message": "LOW: the count is never reset"}),
        json!({"agent_type": "", "last_assistant_message": "HIGH: a summary restates an old finding"}),
    ];
    for payload in payloads {
        let ran = project.pipe(payload.to_string(), "capture --hook").exits(0);
        assert_eq!((&*ran.stdout, &*ran.stderr), ("{}\n", ""));
    }
    assert_eq!(project.titles().len(), 1);
    drop(lock);
    until(|| project.titles().len() == 4);
    assert!(!project.titles().concat().contains("summary"));
}

#[test]
fn twenty_sweeps_at_once_with_some_killed_leave_each_finding_once_and_every_file_whole() {
    let mut rng = fastrand::Rng::with_seed(1);
    let project = Project::empty();
    let spawn = |n: usize| project.spawn(&format!("capture --transcript t{}.jsonl", n % 10));
    (0..10).for_each(|n| project.write(format!("t{n}.jsonl"), numbered(n * 20..n * 20 + 60)));
    let mut sweeps: Vec<_> = (0..20).map(spawn).collect();
    let items = project.root.join(".bugjury/backlog/items");
    for round in 1..=8 {
        until(|| items.read_dir().is_ok_and(|items| items.count() >= round * 20));
        // Killing all but one is sure to hit the one that is writing, most times.
        let spared = rng.usize(..20);
        for (n, sweep) in sweeps.iter_mut().enumerate().filter(|(n, _)| *n != spared) {
            sweep.kill().unwrap();
            std::mem::replace(sweep, spawn(n)).wait().unwrap();
        }
    }
    sweeps.into_iter().for_each(|sweep| drop(Ran::of(sweep).exits(0)));
    sweep(&project, "t0.jsonl");
    let mut expected: Vec<_> = (0..240).map(|n| format!("handler_{n}() never closes its file")).collect();
    expected.sort();
    assert_eq!(project.titles(), expected);
    let files: Vec<_> =
        items.read_dir().unwrap().map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    assert!(files.len() == 240 && files.iter().all(|file| file.ends_with("```\n")));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 25, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
    #[test]
    fn a_second_sweep_adds_nothing(
        lines in prop::collection::vec(
            r#"(HIGH: |- \*\*LOW\*\* |Bug: |I think a deadlock in |severity: medium - )(a\.py:[12] )?(load\(\)|the pool|`x_y`|池子) (leaks|never ends|泄漏了连接)[ -~é]{0,6}"#,
            1..12,
        ),
        rulings in prop::collection::vec(any::<bool>(), 12),
    ) {
        let project = Project::empty();
        project.write("t.jsonl", lines.iter().map(|line| said(line)).collect::<String>());
        let first = sweep(&project, "t.jsonl");
        for (list, verb) in [("backlog", "drop"), ("review", "reject")] {
            for (id, _) in first[list].as_array().unwrap().iter().zip(&rulings).filter(|(_, closes)| **closes) {
                project.json(&format!("backlog {verb} {id}"), 0);
            }
        }
        let again = project.json("capture --transcript t.jsonl --from-start", 0);
        prop_assert_eq!(json!(counts(&again)), json!([0, 0, first["candidates"]]));
    }
}
