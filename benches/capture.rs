//! The speed of capture and the backlog, as ratios to baselines in the same run: `cargo bench --bench capture`.
//! It needs `python3`, and 1.3 GB of temporary space.

#![expect(clippy::print_stdout, clippy::unwrap_used, clippy::disallowed_methods, reason = "it is a benchmark")]

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};
use wait4::Wait4;

const MB: u64 = 1_000_000;
const ROUNDS: usize = 7;
const DISTINCT_FINDINGS: usize = 100;
const PARSE: &str = "import json, sys\nfor line in open(sys.argv[1], 'rb'): json.loads(line)";
const READ: &str = "import os, sys\nfor file in os.scandir(sys.argv[1]): open(file).read()";

/// The texts that fill a transcript: code for the tools, and prose for the assistant.
const CODE: [&str; 3] = [
    include_str!("../src/render/bug.rs"),
    include_str!("../src/render/progress.rs"),
    include_str!("../src/render/terminal.rs"),
];
const PROSE: &str = include_str!("../docs/hunt.md");

#[derive(Clone, Copy)]
struct Cost {
    ms: f64,
    mib: f64,
}

fn measure(command: &mut Command, input: &str) -> Cost {
    let began = Instant::now();
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let used = child.wait4().unwrap();
    assert!(used.status.success());
    Cost { ms: began.elapsed().as_secs_f64() * 1000.0, mib: used.rusage.maxrss as f64 / f64::from(1 << 20) }
}

fn median(mut round: impl FnMut(usize) -> Cost) -> Cost {
    let mut costs: Vec<_> = (0..ROUNDS).map(&mut round).collect();
    costs.sort_by(|a, b| a.ms.total_cmp(&b.ms));
    costs[ROUNDS / 2]
}

/// A project, which is its own home too.
struct Project(tempfile::TempDir);

impl Project {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn run(&self, args: &[&str], input: &str) -> Cost {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bugjury"));
        measure(command.env_clear().env("HOME", self.0.path()).current_dir(self.0.path()).args(args), input)
    }

    fn sweep(&self, transcript: &Path) -> Cost {
        self.run(&["capture", "--transcript", transcript.to_str().unwrap()], "")
    }
}

fn python(script: &str, path: &Path) -> Cost {
    // The interpreter itself, and not a version manager's shim.
    let found = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output().unwrap();
    let interpreter = String::from_utf8(found.stdout).unwrap();
    median(|_| measure(Command::new(interpreter.trim()).args(["-c", script]).arg(path), ""))
}

fn record(n: usize, kind: &str, content: Value, result: Value) -> Value {
    let usage = json!({"input_tokens": 1000, "cache_read_input_tokens": 90000, "output_tokens": 50});
    let message = json!({"id": format!("msg_{n}"), "role": kind, "content": content, "usage": usage});
    let id = format!("{n:036}");
    json!({"parentUuid": id, "type": kind, "message": message, "uuid": id, "toolUseResult": result, "cwd": "/project"})
}

/// One turn in Claude Code's shape: a prompt, a thought, a file read, an edit, a command and a reply.
fn turn(n: usize, finding: Option<usize>) -> String {
    let code = CODE[n % CODE.len()];
    let paragraphs: Vec<_> = PROSE.split("\n\n").collect();
    let prose =
        |skip: usize| paragraphs.iter().cycle().skip(n + skip).take(3).copied().collect::<Vec<_>>().join("\n\n");
    let said = |block: Value| record(n, "assistant", json!([block]), Value::Null);
    let tool = |name: &str, input: Value, output: &str, result: Value| {
        let id = format!("toolu_{n}_{name}");
        let returned = json!([{"type": "tool_result", "tool_use_id": id, "content": output}]);
        [said(json!({"type": "tool_use", "id": id, "name": name, "input": input})), record(n, "user", returned, result)]
    };
    let tests: String = (0..40).map(|test| format!("test module_{n}::case_{test} ... ok\n")).collect();
    let finding = finding.map(|n| format!("\n\n- **HIGH**: src/part_{n}.rs:{n} load_{n}() never closes its file"));
    let records =
        [record(n, "user", prose(0).into(), Value::Null), said(json!({"type": "thinking", "thinking": prose(3)}))]
            .into_iter()
            .chain(tool("Read", json!({"file_path": "src/a.rs"}), code, json!({"file": {"content": code}})))
            .chain(tool("Edit", json!({"old_string": code[..300], "new_string": code[..400]}), "Edited.", Value::Null))
            .chain(tool("Bash", json!({"command": "cargo test"}), &tests, json!({"stdout": tests})))
            .chain([said(json!({"type": "text", "text": prose(6) + &finding.unwrap_or_default()}))]);
    records.map(|record| format!("{record}\n")).collect()
}

/// A reply in Markdown. One in twenty has a finding that is known already, and so is read line by line.
fn reply(n: usize) -> String {
    let finding = if n.is_multiple_of(20) { "\n- **HIGH**: src/a.rs:1 load() never closes its file" } else { "" };
    format!("{}\n", json!({"type": "assistant", "message": {"content": format!("{PROSE}{finding}")}}))
}

/// A command and its output, which Claude Code writes twice. One in twenty has a word that could label a finding.
fn command(n: usize) -> String {
    let mut output: String = (0..120).map(|test| format!("test module_{n}::case_{test} ... ok\n")).collect();
    output += "warning: unused variable: `limit`\n --> src/a.rs:4:9\n";
    output += if n.is_multiple_of(20) { "High: 0\n" } else { "" };
    let id = format!("toolu_{n}");
    let call = json!([{"type": "tool_use", "id": id, "name": "Bash", "input": {"command": "cargo test"}}]);
    let result = json!([{"type": "tool_result", "tool_use_id": id, "content": output}]);
    format!("{}\n{}\n", record(n, "assistant", call, Value::Null), record(n, "user", result, json!({"stdout": output})))
}

/// One turn in twenty states a finding.
fn transcript(folder: &Path, bytes: u64) -> PathBuf {
    let records = |n: usize| turn(n, n.is_multiple_of(20).then_some(n / 20 % DISTINCT_FINDINGS));
    write_records(&folder.join(format!("{bytes}.jsonl")), bytes, records)
}

fn write_records(path: &Path, bytes: u64, records: fn(usize) -> String) -> PathBuf {
    let mut file = BufWriter::new(std::fs::File::create(path).unwrap());
    let mut written = 0;
    for text in (0..).map(records) {
        file.write_all(text.as_bytes()).unwrap();
        written += text.len() as u64;
        if written >= bytes {
            break;
        }
    }
    file.into_inner().unwrap().sync_all().unwrap();
    path.to_owned()
}

fn append(transcript: &Path, turn: &str) {
    std::fs::File::options().append(true).open(transcript).unwrap().write_all(turn.as_bytes()).unwrap();
}

fn report(what: &str, cost: Cost, baseline: &str, base: Cost) {
    println!(
        "{what:<36} {:>7.1} ms {:>5.1} MiB  {:>6.3} x {baseline} ({:.1} ms)",
        cost.ms,
        cost.mib,
        cost.ms / base.ms,
        base.ms
    );
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let [small, large, huge] = [1, 100 * MB, 1000 * MB].map(|bytes| transcript(folder.path(), bytes));
    let parsed = python(PARSE, &large);
    let whole = median(|_| Project::new().sweep(&large));
    report("100 MB", whole, "json.loads", parsed);
    report("1 GB", median(|_| Project::new().sweep(&huge)), "100 MB", whole);

    for (what, records) in
        [("100 MB of replies alone", reply as fn(usize) -> String), ("100 MB of shell output", command)]
    {
        let path = write_records(&folder.path().join(what), 100 * MB, records);
        report(what, median(|_| Project::new().sweep(&path)), "json.loads", python(PARSE, &path));
    }

    let project = Project::new();
    project.sweep(&large);
    let one_more = |project: &Project, transcript: &Path, has_finding: bool| {
        median(|round| {
            append(transcript, &turn(round, has_finding.then_some(20_000 + round)));
            project.sweep(transcript)
        })
    };
    report("one more turn", one_more(&project, &large, false), "100 MB", whole);
    report("one more turn, with a new finding", one_more(&project, &large, true), "100 MB", whole);

    let hook = |transcript: &Path| {
        median(|_| {
            let project = Project::new();
            let cost = project.run(&["capture", "--hook"], &json!({"transcript_path": transcript}).to_string());
            // This takes its turn after the sweep in the background, or does its work.
            project.sweep(transcript);
            cost
        })
    };
    report("the hook's foreground, 1 GB", hook(&huge), "one turn", hook(&small));

    let crowded = Project::new();
    let findings: String =
        (0..10_000).map(|n| format!("HIGH: src/part_{n}.rs:1 load_{n}() leaks its handle\n")).collect();
    crowded.run(&["capture", "--transcript", "-"], &findings);
    let read = python(READ, &crowded.0.path().join(".bugjury/backlog/items"));
    report("backlog list, 10,000 items", median(|_| crowded.run(&["backlog", "list"], "")), "reading them", read);
    report("a new finding, 10,000 items", one_more(&crowded, &small, true), "reading them", read);
}
