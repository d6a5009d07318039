//! Seeded random sequences of commands, with what must hold after each.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::script::{bugs, finding, vote};
use crate::support::shop::{BUG, SHELL, WORDS, statuses};
use crate::support::story::model;
use crate::support::{Project, Ran, Say, Server, each};

const NAMES: [&str; 4] = ["amount", "buyer", "coupon", "delivery"];

/// Two files of functions, one for each name. Each has a bug or has none.
#[derive(Clone)]
struct Code {
    files: [String; 2],
    /// For each name: its file, its position there, and whether its bug is in.
    functions: [(usize, usize, bool); 4],
    headers: [usize; 2],
}

impl Code {
    fn text(&self, file: usize) -> String {
        let mut own: Vec<_> = self.functions.iter().zip(NAMES).filter(|((its, ..), _)| *its == file).collect();
        own.sort_by_key(|((_, position, _), _)| *position);
        let function = |((.., has_bug), name): &(&(usize, usize, bool), &str)| {
            format!(
                "def read_{name}(order):\n    return order.{name}{}\n\n\n",
                if *has_bug { ".value" } else { " or None" }
            )
        };
        let constants: String = (0..12).map(|line| format!("LIMIT_{file}_{line} = {line}\n")).collect();
        "# A line of a header.\n".repeat(self.headers[file])
            + &constants
            + &own.iter().map(function).collect::<String>()
    }

    /// Where a name's bug is, if it is in.
    fn place(&self, name: &str) -> Option<(String, usize)> {
        let is_it = |line: &str| line.ends_with(&format!("{name}.value"));
        (0..2).find_map(|file| Some((self.files[file].clone(), self.text(file).lines().position(is_it)? + 1)))
    }

    fn commit(&self, project: &Project) {
        project.commit("Push", &[(&self.files[0], &self.text(0)), (&self.files[1], &self.text(1))]);
    }
}

fn title(name: &str) -> String {
    format!("read_{name}() crashes if the {name} is None")
}

/// It knows the code, and is never wrong.
fn oracle(code: Arc<Mutex<Code>>, severity: Arc<Mutex<&'static str>>) -> Server {
    Server::start(move |asked| {
        let code = code.lock().unwrap();
        let found = |name: &&str| {
            code.place(name).map(|(file, line)| finding(&file, line as i64, &title(name), &severity.lock().unwrap()))
        };
        Say::Submit(match asked.call.split('-').next().unwrap() {
            "vote" => {
                let name = NAMES.into_iter().find(|name| asked.task().contains(&title(name))).unwrap();
                vote(code.place(name).is_none(), &format!("{}:1", code.files[0]))
            }
            "synthesis" => json!({"summary": "Bugs.", "groups": []}),
            _ => bugs(NAMES.iter().filter(|_| asked.call == "rapid-0").filter_map(found)),
        })
    })
}

#[test]
fn no_sequence_of_findings_rulings_pushes_and_renames_loses_a_bug_that_nobody_dropped() {
    for seed in 0..4 {
        let mut rng = Rng::with_seed(seed);
        let functions = [(0, 0, true), (0, 1, true), (1, 2, true), (1, 3, false)];
        let mut code = Code { files: ["a.py".into(), "b.py".into()], functions, headers: [0, 0] };
        let shared = Arc::new(Mutex::new(code.clone()));
        let severity = Arc::new(Mutex::new("low"));
        let server = oracle(shared.clone(), severity.clone());
        let project = Project::with_change(&[], &[]).anthropic(&server);
        let mut dropped = BTreeSet::new();
        let mut story = Vec::new();
        for step in 0..14 {
            let function = rng.usize(..4);
            let file = rng.usize(..2);
            let open = if step == 0 { json!([]) } else { project.json("backlog list", 0)["items"].take() };
            let item = rng.choice(open.as_array().unwrap()).cloned();
            let action =
                ["fix or break", "fix or break", "move", "shift", "rename", "done", "drop", "raise"][rng.usize(..8)];
            match (action, item) {
                ("move", _) => (code.functions[function].0, code.functions[function].1) = (file, rng.usize(..9)),
                ("shift", _) => code.headers[file] = rng.usize(..8),
                ("rename", _) if step > 0 => {
                    let name = format!("renamed_{step}.py");
                    project.git(&["mv", &code.files[file], &name]);
                    code.files[file] = name;
                }
                ("done" | "drop", Some(item)) => {
                    project.json(&format!("backlog {action} {}", item["id"]), 0);
                    dropped.extend((action == "drop").then(|| item["title"].as_str().unwrap().to_owned()));
                }
                ("raise", _) => *severity.lock().unwrap() = "high",
                _ => code.functions[function].2 ^= true,
            }
            code.commit(&project);
            *shared.lock().unwrap() = code.clone();
            let line = ["hunt", "hunt", "hunt --fresh"][rng.usize(..3)];
            story.push(format!("{action} {function} {file}, {line}"));
            let report = project.json(&format!("{line} --votes 1 --refutations 1 --dry-streak 1"), 0);

            let items = project.json("backlog list --all", 0)["items"].take();
            for name in NAMES {
                let own: Vec<_> =
                    items.as_array().unwrap().iter().filter(|item| item["title"] == title(name)).collect();
                let Some((file, line)) = code.place(name) else { continue };
                let is_reported = each(&report["bugs"], "title").contains(&title(name));
                let expected = match dropped.contains(&title(name)) {
                    true => (false, json!(["dropped"])),
                    false => (true, json!(["open", file, line])),
                };
                let found = |item: &&Value| match item["status"] == "dropped" {
                    true => json!(["dropped"]),
                    false => json!([item["status"], item["file"], item["line"]]),
                };
                assert_eq!(
                    (is_reported, own.iter().map(found).collect()),
                    (expected.0, vec![expected.1]),
                    "{name}, {seed}: {story:#?}"
                );
            }
        }
    }
}

#[test]
fn no_sequence_of_commands_edits_and_crashes_reaches_verified_without_the_five_checks() {
    let mut verdicts = BTreeSet::new();
    for seed in 0..5 {
        let mut rng = Rng::with_seed(seed);
        // Half the calls are done badly. Which are depends on the call's name, so a call that is asked again gets the same.
        let server = model(SHELL, move |call| {
            let luck =
                Rng::with_seed(call.bytes().fold(seed, |sum, byte| sum * 31 % 9973 + u64::from(byte))).usize(..6);
            let edit = |source: String| Some((vec![(SHELL.source.to_owned(), source)], json!({"summary": "Done."})));
            match (call.split('-').next().unwrap(), luck) {
                ("fix", 0) => edit(SHELL.with(SHELL.sham)),
                ("fix", 1 | 2) => edit(SHELL.with("a + b").replace("* 2", "* 3")),
                ("variant" | "cheat", 0) => Some((Vec::new(), SHELL.work(call).1)),
                _ => None,
            }
        });
        let project = SHELL.project().anthropic(&server);
        project.patch(&[(SHELL.source, &SHELL.with("a + b").replace("* 2", "* 3"))]);
        let mut report = project.json(&format!("bug {WORDS}"), 3);
        let mut story = Vec::new();
        for step in 0..12 {
            let line = match rng.usize(..16) {
                0 => format!("bug confirm {BUG} --reject --reason no"),
                1 => format!("bug reword {BUG} --expected 'total adds, in take {step}'"),
                2 => format!("task rule {BUG} --tests-right --reason read"),
                3 => format!("bug keep {BUG} --reason read"),
                4 => format!("task skip {BUG}"),
                5 => format!("bug run --task {BUG} --candidate ../fix.patch"),
                6 => format!("bug run --task {BUG} --model none"),
                7 => "runs resume last".to_owned(),
                _ => report["next"]
                    .as_str()
                    .map_or(format!("bug run --task {BUG}"), |next| next.replacen("bugjury ", "", 1)),
            };
            // With this, a neighbour would pass whatever the fix did. It may count only while there are no tests yet.
            let blind = "[bug]\ntest = 'sh {file}'\ntest_file = 'echo 1..1; echo ok 1 - doubles'\n";
            let is_safe =
                report["reproductions"] != json!([]) && !line.contains("--reject") && !line.contains("reword");
            let has_a_fix = report["verdict"].is_string()
                || report["outcome"] == "skipped"
                || report["outcome"] == "awaiting_confirmation" && line.contains("--task");
            project.write(
                ".bugjury/config.toml",
                if is_safe && !has_a_fix && rng.bool() { blind } else { SHELL.others[0].1 },
            );
            let mut child = project.spawn(&format!("--json {line}"));
            let delay = (rng.usize(..3) == 0).then(|| rng.u64(..900));
            if let Some(delay) = delay {
                std::thread::sleep(Duration::from_millis(delay));
                child.kill().unwrap();
            }
            Ran::of(child);
            story.push(format!("{line}, killed after {delay:?}"));

            report = project.run(&format!("--json bug show {BUG}")).json();
            verdicts.extend(report["verdict"].as_str().map(str::to_owned));
            if report["verdict"] == "verified" {
                assert_eq!(statuses(&report), "passed passed passed passed passed", "{seed}: {story:#?}");
            }
            for commit in project.git(&["log", "--branches", "--format=%H", "--grep=^Verdict: verified"]).lines() {
                let shipped = project.git(&["show", &format!("{commit}:{}", SHELL.source)]);
                assert_eq!(shipped, SHELL.with("a + b").trim_end(), "{seed}: {story:#?}");
            }
        }
    }
    assert!(verdicts.contains("verified"), "no sequence got as far as a verdict");
}
