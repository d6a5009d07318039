//! How long a page takes with a run of 400 calls and a backlog of 10,000 items, against the command that shows the
//! same: `cargo bench --bench web`. With `-- --stay`, it then leaves the server up until Enter, for a browser.

#![expect(clippy::print_stdout, clippy::unwrap_used, clippy::disallowed_methods, reason = "it is a benchmark")]

mod scratch;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use axum::http::HeaderMap;
use serde_json::{Value, json};

const BUGJURY: &str = env!("CARGO_BIN_EXE_bugjury");
const ITEMS: usize = 10_000;
const CANDIDATES: usize = 76;
const ROUNDS: usize = 11;

fn command(top: &Path, program: &str, line: &str) -> Command {
    let mut command = scratch::command(top, program);
    command.args(line.split(' ')).stdin(Stdio::null());
    command
}

fn output(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// Every call reads 80 lines and then answers. The finders bring all that they may, and a third of it is refuted.
async fn model(headers: HeaderMap, body: String) -> String {
    let call: Vec<_> = headers["x-bugjury-call"].to_str().unwrap().split('-').collect();
    let number: usize = call.get(1).map_or(0, |number| number.parse().unwrap());
    let found = |first: usize, most: usize| {
        let finding = |n| json!({"file": "code.py", "line": n * 20 + 1, "title": format!("Step {n} loses its input"), "description": "It is wrong. ".repeat(30), "severity": "high"});
        json!({"bugs": (first..CANDIDATES).take(most).map(finding).collect::<Vec<_>>()})
    };
    let answer = match call[0] {
        "rapid" => found(number * 12, 12),
        "deep" => found(36 + number * 3, 3),
        "vote" => {
            json!({"refuted": number.is_multiple_of(3) && call[2] > "2", "evidence": "See code.py:1. ".repeat(30), "confidence": "high"})
        }
        _ => json!({"summary": "Many bugs.", "groups": []}),
    };
    let (name, input) = match body.contains("tool_result") {
        true => ("submit", json!({"answer": answer})),
        false => ("read_file", json!({"path": "code.py", "start_line": 1, "end_line": 80})),
    };
    let content = json!([{"type": "tool_use", "id": "toolu_1", "name": name, "input": input}]);
    json!({"role": "assistant", "content": content, "stop_reason": "tool_use", "usage": {"input_tokens": 900, "output_tokens": 90}}).to_string()
}

/// Returns the report.
fn prepare(top: &Path) -> Value {
    let root = top.join("project");
    let items = top.join("project/.bugjury/backlog/items");
    std::fs::create_dir_all(&items).unwrap();
    let code = (0..CANDIDATES * 10).map(|n| format!("def step_{n}(value):\n    return value + {n}\n"));
    std::fs::write(root.join("code.py"), code.collect::<String>()).unwrap();
    for line in ["init -q", "add code.py", "-c user.name=b -c user.email=b@example.com commit -qm Start"] {
        output(&mut command(top, "git", line));
    }
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    runtime.spawn(async { axum::serve(listener, axum::Router::new().fallback(model)).await });
    let mut hunt = command(top, BUGJURY, "hunt HEAD --json --no-capture --max-calls 500 --dry-streak 8");
    let report = output(hunt.envs([("ANTHROPIC_BASE_URL", &*url), ("ANTHROPIC_API_KEY", "made-up")]));
    for n in 0..ITEMS {
        let matter = format!(
            "id: i{n:05}\ntitle: Handler {n} leaks its connection\nstatus: open\npriority: P{}\nfile: src/m{n}.py\nline: 7",
            n % 4
        );
        let origin = format!("provenance:\n  source: hunt\n  ref: hunt-bug:{n:010x}\ncreated: 2026-01-01");
        std::fs::write(
            items.join(format!("i{n:05}.md")),
            format!("---\n{matter}\n{origin}\n---\n\n{}\n", "Words. ".repeat(100)),
        )
        .unwrap();
    }
    serde_json::from_slice(&report).unwrap()
}

/// With a form, it is a POST. Returns the size of the response.
fn request(link: &str, path: &str, form: &str) -> usize {
    let (host, token) = link.trim_start_matches("http://").split_once("/?token=").unwrap();
    let mut stream = TcpStream::connect(host).unwrap();
    let mut response = String::new();
    let (method, status) = if form.is_empty() { ("GET", "200") } else { ("POST", "303") };
    let head = format!(
        "{method} {path} HTTP/1.1\r\nHost: {host}\r\nOrigin: http://{host}\r\nAuthorization: Bearer {token}\r\nConnection: close"
    );
    let kind = format!("Content-Type: application/x-www-form-urlencoded\r\nContent-Length: {}", form.len());
    stream.write_all(format!("{head}\r\n{kind}\r\n\r\n{form}").as_bytes()).unwrap();
    stream.read_to_string(&mut response).unwrap();
    assert_eq!(&response[9..12], status, "{path}");
    response.len()
}

/// In milliseconds.
fn timed<T>(work: impl FnOnce() -> T) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64() * 1000.0
}

/// The two take turns, so that a busy machine slows both.
fn compare(name: &str, page: impl Fn(usize) -> usize, baseline: impl Fn(usize)) {
    let mut size = 0;
    let mut times = [Vec::new(), Vec::new()];
    for round in 0..ROUNDS {
        times[0].push(timed(|| size = page(round)));
        times[1].push(timed(|| baseline(round)));
    }
    let first = times[0][0];
    let [ours, theirs] = times.map(|mut times| *times.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1);
    println!("{name:<34} {first:>6.0} {ours:>7.0} {theirs:>8.0} {:>6.2} {:>5}", ours / theirs, size / 1000);
}

fn main() {
    let scratch = tempfile::tempdir().unwrap();
    let top = scratch.path();
    let report = prepare(scratch.path());
    let mut server = command(top, BUGJURY, "serve --no-open --quiet").stdout(Stdio::piped()).spawn().unwrap();
    let link = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let run = |line: &str| drop(output(&mut command(top, BUGJURY, line)));

    println!("{} calls, {ITEMS} items. Milliseconds, the median of {ROUNDS}.", report["stats"]["agent_calls"]);
    println!("{:<34} {:>6} {:>7} {:>8} {:>6} {:>5}", "Page", "First", "Median", "Command", "Ratio", "KB");
    for (path, line) in [
        ("/runs/last", "runs show last"),
        ("/runs/last/calls/vote-70-4", "runs show last vote-70-4"),
        ("/backlog", "backlog list"),
        ("/backlog?page=200", "backlog list"),
        ("/backlog?q=handler+9876", "backlog list"),
        ("/backlog/i09876", "backlog show i09876"),
        ("/runs/last/findings/candidate-70", "runs show last"),
        ("/", "backlog list"),
    ] {
        compare(path, |_| request(&link, path, ""), |_| run(line));
    }
    let close =
        |round| request(&link, "/backlog", &format!("action=done&id=i{round:05}")) + request(&link, "/backlog", "");
    compare("Done, and the list again", close, |round| {
        run(&format!("backlog done i{:05}", 100 + round));
        run("backlog list");
    });
    if std::env::args().any(|word| word == "--stay") {
        println!("{link}");
        std::io::stdin().lines().next();
    }
    server.kill().and_then(|()| server.wait()).unwrap();
}
