//! The time that an experiment takes on both sides, beside the bare command: `cargo bench --bench experiments`.
//! It needs bubblewrap, `python3`, `node`, `go` and `cargo`.
//!
//! A scripted model asks for the experiments, so the time is what a finder waits. Bare commands run between its rounds.

#![expect(clippy::print_stdout, clippy::unwrap_used, clippy::disallowed_methods, reason = "it is a benchmark")]

mod scratch;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Barrier, Mutex};
use std::time::Instant;

use axum::http::HeaderMap;
use serde_json::{Value, json};

/// The first rounds make the checkouts and fill the caches, and are not counted.
const COLD_ROUNDS: usize = 2;
const ROUNDS: usize = 9;
/// Files that have nothing to do with the script, but must be found clean before each run.
const BYSTANDERS: usize = 1000;
const SETUP: &str = "mkdir -p made && date > made/at";

#[derive(Clone, Copy)]
struct Subject {
    name: &'static str,
    /// The first file is the one that the change edits.
    files: &'static [(&'static str, &'static str)],
    /// The script's path and text. A number takes the place of `ROUND`, so that no two scripts are the same.
    script: (&'static str, &'static str),
    command: &'static str,
}

const PYTHON: Subject = Subject {
    name: "Python",
    files: &[("cart.py", "def total(a, b):\n    return a + b\n")],
    script: ("probe.py", "import asyncio, decimal, cart\nprint(cart.total(ROUND, 2))\n"),
    command: "python3 probe.py",
};

const SUBJECTS: [Subject; 5] = [
    PYTHON,
    Subject {
        name: "Python, waiting 1 s",
        script: ("probe.py", "import time, cart\ntime.sleep(1)\nprint(cart.total(ROUND, 2))\n"),
        ..PYTHON
    },
    Subject {
        name: "Node",
        files: &[("cart.js", "exports.total = (a, b) => a + b;\n"), ("package.json", "{}")],
        script: ("probe.cjs", "console.log(require('./cart').total(ROUND, 2));\n"),
        command: "node probe.cjs",
    },
    Subject {
        name: "Go",
        files: &[
            ("cart.go", "package shop\n\nfunc total(a, b int) int { return a + b }\n"),
            ("go.mod", "module shop\n"),
        ],
        script: (
            "probe_test.go",
            "package shop\nimport \"testing\"\nfunc TestProbe(t *testing.T) { t.Log(total(ROUND, 2)) }\n",
        ),
        command: "go test -v -run TestProbe .",
    },
    Subject {
        name: "Rust",
        files: &[
            ("src/lib.rs", "pub fn total(a: i64, b: i64) -> i64 { a + b }\n"),
            ("Cargo.toml", "[package]\nname = 'shop'\nversion = '0.1.0'\nedition = '2021'\n"),
        ],
        script: ("tests/probe.rs", "#[test]\nfn probe() { println!(\"{}\", shop::total(ROUND, 2)); }\n"),
        command: "cargo test -q --test probe -- --nocapture",
    },
];

/// The seconds of each round.
#[derive(Default)]
struct Times {
    bare_alone: Vec<f64>,
    /// The slowest of as many bare commands at once as the experiments start.
    bare_together: Vec<f64>,
    /// What each finder waited, by round.
    experiments: HashMap<usize, Vec<f64>>,
    asked_at: HashMap<String, Instant>,
}

struct Model {
    subject: Subject,
    top: PathBuf,
    finders: usize,
    barrier: Barrier,
    times: Mutex<Times>,
}

fn shell(top: &Path, line: &str) -> Command {
    let mut command = scratch::command(top, "sh");
    command.args(["-c", line]).envs(std::env::vars().filter(|(name, _)| name.starts_with("RUSTUP")));
    command
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{command:?}\n{errors}");
    errors
}

fn write(path: &Path, text: &str) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}

impl Model {
    fn script(&self) -> String {
        self.subject.script.1.replace("ROUND", &fastrand::u16(..).to_string())
    }

    /// Runs a new script in each of this many plain copies of the project, and returns the time until all have ended.
    fn bare(&self, copies: usize) -> f64 {
        let folders: Vec<_> = (0..copies).map(|number| self.top.join(format!("bare-{number}"))).collect();
        folders.iter().for_each(|folder| write(&folder.join(self.subject.script.0), &self.script()));
        let began = Instant::now();
        std::thread::scope(|scope| {
            for folder in &folders {
                scope.spawn(move || run(shell(&self.top, self.subject.command).current_dir(folder)));
            }
        });
        began.elapsed().as_secs_f64()
    }

    /// Returns the name and the input of the tool that a finder uses next. The finders go in step.
    fn next_tool(&self, call: &str, request: &Value) -> (&'static str, Value) {
        let messages = request["messages"].as_array().unwrap();
        let round = messages.iter().filter(|message| message["role"] == "assistant").count();
        let is_experimenter = if self.finders == 1 { call == "deep-0" } else { FIRST_FIVE.contains(&call) };
        let asked_at = self.times.lock().unwrap().asked_at.remove(call);
        if let Some(asked_at) = asked_at {
            let result = messages.last().unwrap().to_string();
            assert!(result.contains("before: exit 0") && result.contains("after: exit 0"), "{result}");
            if round > COLD_ROUNDS {
                let waited = asked_at.elapsed().as_secs_f64();
                self.times.lock().unwrap().experiments.entry(round).or_default().push(waited);
            }
        }
        if !is_experimenter || round == COLD_ROUNDS + ROUNDS {
            return ("submit", json!({"answer": {"bugs": []}}));
        }
        if self.barrier.wait().is_leader() {
            // One goes first, or ten Go commands would each fill the same cold cache.
            let alone = self.bare(1);
            let together = self.bare(2 * self.finders);
            let mut times = self.times.lock().unwrap();
            times.bare_together.extend((round >= COLD_ROUNDS).then_some(together));
            times.bare_alone.extend((round >= COLD_ROUNDS).then_some(alone));
        }
        self.barrier.wait();
        self.times.lock().unwrap().asked_at.insert(call.to_owned(), Instant::now());
        ("run_experiment", json!({"files": {self.subject.script.0: self.script()}, "command": self.subject.command}))
    }
}

/// The finders that a thorough hunt starts at once.
const FIRST_FIVE: [&str; 5] = ["rapid-0", "rapid-1", "rapid-2", "deep-0", "deep-1"];

fn make_project(top: &Path, subject: Subject, copies: usize) {
    for (path, text) in subject.files {
        write(&top.join("project").join(path), text);
        (0..copies).for_each(|number| write(&top.join(format!("bare-{number}")).join(path), text));
    }
    (0..BYSTANDERS)
        .for_each(|number| write(&top.join(format!("project/notes/{}/{number}.txt", number % 50)), "Notes."));
    write(&top.join("project/.bugjury/config.toml"), &format!("[bug]\nsetup = '{SETUP}'\n"));
    let commit = "git add -A && git -c user.name=b -c user.email=b@example.com commit -qm Work";
    let source = subject.files[0].0;
    run(&mut shell(top, &format!("git init -q && {commit} && perl -pi -e 's/a \\+ b/a * b/' {source} && {commit}")));
}

fn measure(subject: Subject, finders: usize) {
    let folder = tempfile::Builder::new().prefix("bench-").tempdir().unwrap();
    let top = folder.path();
    make_project(top, subject, 2 * finders);
    let barrier = Barrier::new(finders);
    let model = Arc::new(Model { subject, top: top.into(), finders, barrier, times: Mutex::default() });
    let serving = model.clone();
    let handle = move |headers: HeaderMap, body: String| async move {
        let call = headers["x-bugjury-call"].to_str().unwrap().to_owned();
        let next = tokio::task::spawn_blocking(move || serving.next_tool(&call, &serde_json::from_str(&body).unwrap()));
        let (name, input) = next.await.unwrap();
        let content = json!([{"type": "tool_use", "id": "tool", "name": name, "input": input}]);
        let usage = json!({"input_tokens": 20_000, "output_tokens": 10});
        json!({"type": "message", "role": "assistant", "content": content, "stop_reason": "tool_use", "usage": usage})
            .to_string()
    };
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    runtime.spawn(async { axum::serve(listener, axum::Router::new().fallback(handle)).await });

    let effort = if finders == 1 { "standard" } else { "thorough" };
    let mut hunt = shell(top, &format!("'{}' hunt HEAD --effort {effort} --verbose", env!("CARGO_BIN_EXE_bugjury")));
    let log = run(hunt.env("ANTHROPIC_BASE_URL", url).env("ANTHROPIC_API_KEY", "made-up").env("TMPDIR", top));
    let Times { bare_alone, bare_together, experiments, .. } = std::mem::take(&mut *model.times.lock().unwrap());
    let slowest = experiments.values().map(|round| round.iter().copied().fold(0.0, f64::max)).collect();
    let all = experiments.into_values().flatten().collect();
    let [alone, together, experiment, slowest] = [bare_alone, bare_together, all, slowest].map(|mut seconds| {
        seconds.sort_by(f64::total_cmp);
        seconds[seconds.len() / 2] * 1000.0
    });
    println!(
        "{}, {finders} at once: experiment {experiment:.0} ms, the slowest of a round {slowest:.0} ms; \
         bare alone {alone:.0} ms (allows {:.0}); {} bare at once {together:.0} ms (allows {:.0}, ratio {:.2}); {} set-ups",
        subject.name,
        alone * 1.25 + 100.0,
        2 * finders,
        together * 1.25 + 100.0,
        experiment / together,
        log.matches(SETUP).count(),
    );
}

fn main() {
    let wanted = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    for subject in SUBJECTS.into_iter().filter(|subject| subject.name.contains(&wanted)) {
        [1, FIRST_FIVE.len()].into_iter().for_each(|finders| measure(subject, finders));
    }
}
