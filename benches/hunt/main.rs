//! What a hunt costs in time, input and memory, against the same hunt as one stock Claude Code call for each agent:
//! `cargo bench --bench hunt -- REPOSITORY COMMIT`. It works on a clone, and needs Linux and `claude` on PATH.

#![expect(clippy::print_stdout, clippy::unwrap_used, clippy::disallowed_methods, reason = "it is a benchmark")]

mod ledger;
mod model;
#[path = "../scratch/mod.rs"]
mod scratch;

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use ledger::Ledger;
use model::{DELAY, Script};
use serde_json::Value;
use wait4::Wait4;

const BUGJURY: &str = env!("CARGO_BIN_EXE_bugjury");
const MIB: f64 = (1 << 20) as f64;

struct Hunted {
    ledger: Ledger,
    wall: f64,
    cpu: f64,
    /// Resident, in MiB.
    memory: f64,
}

fn command(top: &Path, program: &str, url: &str) -> Command {
    let mut command = scratch::command(top, program);
    command.envs([
        ("ANTHROPIC_BASE_URL", url),
        ("ANTHROPIC_API_KEY", "made-up"),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ]);
    command.stdin(Stdio::null()).stdout(Stdio::null());
    command
}

fn output(top: &Path, program: &str, args: &[&str]) -> String {
    let output = command(top, program, "").args(args).stdout(Stdio::piped()).output().unwrap();
    assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn script(top: &Path) -> Script {
    let plan: Value =
        serde_json::from_str(&output(top, BUGJURY, &["hunt", "HEAD", "--read-only", "--dry-run", "--json"])).unwrap();
    let parts: Vec<_> =
        plan["shards"].as_array().unwrap().iter().flat_map(|shard| shard["parts"].as_array().unwrap()).collect();
    println!("{} changed lines", parts.iter().map(|part| part["changed_lines"].as_u64().unwrap()).sum::<u64>());
    let places = parts.iter().filter_map(|part| Some((part["file"].as_str()?.to_owned(), part["lines"][0].as_u64()?)));
    Script {
        places: places.collect(),
        fetch: "git diff HEAD~ HEAD".into(),
        root: top.join("project").display().to_string(),
    }
}

/// With no symbol index on disk.
fn hunt(top: &Path, script: &Script) -> Hunted {
    std::fs::remove_dir_all(top.join(".cache")).ok();
    let (url, ledger, _runtime) = script.clone().serve();
    let began = Instant::now();
    let arguments =
        ["hunt", "HEAD", "--effort", "thorough", "--read-only", "--concurrency", "32", "--fresh", "--quiet"];
    let ended = command(top, BUGJURY, &url).args(arguments).spawn().unwrap().wait4().unwrap();
    assert!(ended.status.success());
    let usage = ended.rusage;
    let ledger = std::mem::take(&mut *ledger.lock().unwrap());
    Hunted {
        ledger,
        wall: began.elapsed().as_secs_f64(),
        cpu: (usage.utime + usage.stime).as_secs_f64(),
        memory: usage.maxrss as f64 / MIB,
    }
}

/// Replaces the backlog by one of 10,000 dropped items, at and around the places of the findings.
fn drop_items(top: &Path, script: &Script) {
    std::fs::remove_dir_all(top.join("project/.bugjury")).unwrap();
    let archive = top.join("project/.bugjury/backlog/archive");
    std::fs::create_dir_all(&archive).unwrap();
    for (n, (file, line)) in (0..10_000).zip(script.places.iter().cycle()) {
        let title = format!("load_{n}() never closes the handle that it opens");
        let line = line + n % 97;
        let item =
            format!("---\nid: i{n}\ntitle: {title}\nstatus: dropped\nfile: {file}\nline: {line}\n---\n\n{title}.\n");
        std::fs::write(archive.join(format!("i{n}.md")), item).unwrap();
    }
}

/// Each call of the last hunt, on the same model, as many at once. Returns the bill and the peak memory.
fn baseline(top: &Path, script: &Script, at_once: usize) -> (Ledger, f64) {
    let run: Value = serde_json::from_str(&output(top, BUGJURY, &["runs", "show", "last", "--json"])).unwrap();
    let instructions = run["shared_prompts"][0].as_str().unwrap().split("# The change").next().unwrap();
    let (url, ledger, _runtime) = script.clone().serve();
    let calls = Mutex::new(run["calls"].as_array().unwrap().iter());
    let ask = |call: &Value| {
        let [id, model, task] = ["call", "model", "prompt"].map(|key| call[key].as_str().unwrap());
        let prompt = format!("{instructions}Run `{}` to see the change.\n\n{task}", script.fetch);
        let mut claude = command(top, "claude", &url);
        claude.args(["-p", &prompt, "--model", model.trim_start_matches("anthropic:"), "--permission-mode", "dontAsk"]);
        claude.args(["--allowedTools", "Bash,Read"]).env("ANTHROPIC_CUSTOM_HEADERS", format!("X-Bugjury-Call: {id}"));
        assert!(claude.status().unwrap().success());
    };
    let peak = std::thread::scope(|scope| {
        let work = || std::iter::from_fn(|| calls.lock().unwrap().next()).for_each(ask);
        let agents: Vec<_> = (0..at_once).map(|_| scope.spawn(work)).collect();
        let mut peak = 0.0;
        while !agents.iter().all(|agent| agent.is_finished()) {
            peak = memory_under(top).max(peak);
            std::thread::sleep(Duration::from_millis(200));
        }
        peak
    });
    (std::mem::take(&mut *ledger.lock().unwrap()), peak)
}

/// In MiB, of the processes with this home. Pages that they share count once.
fn memory_under(home: &Path) -> f64 {
    let variable = format!("HOME={}\0", home.display());
    let kibibytes = |process: std::fs::DirEntry| {
        String::from_utf8_lossy(&std::fs::read(process.path().join("environ")).ok()?).find(&variable)?;
        let sizes = std::fs::read_to_string(process.path().join("smaps_rollup")).ok()?;
        sizes.split("Pss:").nth(1)?.split_whitespace().next()?.parse::<f64>().ok()
    };
    std::fs::read_dir("/proc").unwrap().flatten().filter_map(kibibytes).sum::<f64>() / 1024.0
}

fn main() {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with("--")).collect();
    let [source, commit] = &words[..] else { panic!("name a repository and a commit") };
    let source = Path::new(source).canonicalize().unwrap();
    let scratch = tempfile::tempdir().unwrap();
    let top = scratch.path();
    std::fs::create_dir(top.join("project")).unwrap();
    output(top, "git", &["clone", "-q", source.to_str().unwrap(), "."]);
    output(top, "git", &["checkout", "-q", commit]);

    let real = script(top);
    let ours = hunt(top, &real);
    let ledger = &ours.ledger;
    let mut calls = std::collections::HashSet::new();
    let chain = ledger.longest_chain();
    let at_once = ledger.most_in_flight();
    let firsts: Vec<_> = ledger.entries.iter().filter(|entry| calls.insert(&entry.call)).collect();
    let repeated = firsts.iter().map(|entry| entry.repeated).sum::<usize>() * 100
        / firsts.iter().map(|entry| entry.bytes).sum::<usize>();
    let cached =
        |ledger: &Ledger| 100.0 * ledger.sum(|entry| entry.read as f64) / ledger.sum(|entry| entry.bytes as f64);
    println!("{} calls, {at_once} at once; the longest chain has {chain} requests", calls.len());
    println!(
        "Wall time: {:.2} s, {:.3} of the critical path",
        ours.wall,
        ours.wall / chain as f64 / DELAY.as_secs_f64()
    );
    println!("Of each call's first request, {repeated}% repeats an earlier call's prefix");
    let (stock, stock_memory) = baseline(top, &real, at_once);
    let [paid, stock_paid] = [ledger, &stock].map(|ledger| ledger.sum(|entry| entry.dollars));
    println!(
        "Priced input: ${paid:.3} against ${stock_paid:.3}, {:.2}; read from the cache: {:.0}% and {:.0}%",
        paid / stock_paid,
        cached(ledger),
        cached(&stock)
    );
    println!("Peak memory: {:.0} MiB against {stock_memory:.0} MiB, {:.3}", ours.memory, ours.memory / stock_memory);

    drop_items(top, &real);
    let burdened = hunt(top, &real);
    println!(
        "10,000 dropped items in the changed files: {:.2} s more of processor time, {:.3} times the wall time",
        burdened.cpu - ours.cpu,
        burdened.wall / ours.wall
    );
    std::fs::remove_dir_all(top.join("project/.bugjury")).unwrap();

    // Nine more copies of each changed file, before the change and after it.
    let copies = "head=$(git rev-parse HEAD); files=$(git diff --name-only HEAD~ HEAD); git checkout -q HEAD~
        for side in $head~ $head; do
            git checkout -q $side -- .
            for n in 2 3 4 5 6 7 8 9 10; do for file in $files; do
                mkdir -p copy$n/$(dirname $file); { git show $side:$file; printf '%*s\\n' $n ''; } > copy$n/$file
            done; done
            git add -A; git -c user.name=b -c user.email=b@example.com commit -qm Copies
        done";
    output(top, "sh", &["-c", copies]);
    let large = hunt(top, &script(top));
    println!(
        "Ten times the diff: {:.2} s against {:.2} s of processor time, {:.1} times; {:.1} times the memory",
        large.cpu,
        ours.cpu,
        large.cpu / ours.cpu,
        large.memory / ours.memory
    );
}
