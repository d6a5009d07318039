//! The time and memory of the symbol index, as ratios to other indexers in the same run:
//! `cargo bench --bench recon -- REPOSITORY`. It works on a clone.
//!
//! It needs Universal Ctags as `ctags`, and a `python3` that has the package `aider-chat`.

#![expect(clippy::print_stdout, clippy::unwrap_used, clippy::disallowed_methods, reason = "it is a benchmark")]

mod scratch;

use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use wait4::Wait4;

const ROUNDS: usize = 3;
const COPIES: usize = 10;

/// The map of every tracked file, in as many tokens as our three outlines have. It prints the seconds that took,
/// so that loading aider is not counted. Tokens are estimated as ours are, which spares it a tokenizer.
const AIDER: &str = "
import os, subprocess, time, types
from aider.io import InputOutput
from aider.repomap import RepoMap
paths = subprocess.check_output(['git', 'ls-files', '-z'], text=True).split('\\0')[:-1]
model = types.SimpleNamespace(token_count=lambda text: len(text) / 3)
began = time.time()
mapper = RepoMap(map_tokens=18000, root=os.getcwd(), main_model=model, io=InputOutput(pretty=False, yes=True))
assert mapper.get_repo_map([], [os.path.abspath(path) for path in paths])
print(time.time() - began)
";

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    mebibytes: f64,
}

fn run(top: &Path, program: &str, args: &[&str], exits: i32) -> Cost {
    let began = Instant::now();
    let mut command = scratch::command(top, program);
    command.args(args).stderr(Stdio::null());
    let ended = command.stdout(std::fs::File::create(top.join("out")).unwrap()).spawn().unwrap().wait4().unwrap();
    assert_eq!(ended.status.code(), Some(exits), "{program} {args:?}: {}", printed(top));
    Cost { seconds: began.elapsed().as_secs_f64(), mebibytes: ended.rusage.maxrss as f64 / f64::from(1 << 20) }
}

fn printed(top: &Path) -> String {
    std::fs::read_to_string(top.join("out")).unwrap()
}

fn shell(top: &Path, script: &str) -> Cost {
    run(top, "sh", &["-c", script], 0)
}

/// It indexes, partitions, outlines and records the run, and stops at the first call, as nothing may be spent.
fn recon(top: &Path) -> Cost {
    let arguments = "recon overview --model anthropic --max-cost 0".split(' ').collect::<Vec<_>>();
    let idle = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("ANTHROPIC_BASE_URL=http://{}", idle.local_addr().unwrap());
    let environment = ["ANTHROPIC_API_KEY=unused", &url, env!("CARGO_BIN_EXE_bugjury")];
    run(top, "env", &[&environment[..], &arguments].concat(), 4)
}

fn median(mut measure: impl FnMut() -> Cost) -> Cost {
    let mut costs: Vec<_> = (0..ROUNDS).map(|_| measure()).collect();
    costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    costs[ROUNDS / 2]
}

fn show(name: &str, cost: Cost, cold: Cost) {
    let time = cost.seconds / cold.seconds;
    let memory = cost.mebibytes / cold.mebibytes;
    println!(
        "{name}: {:.2} s and {:.0} MiB, which is {time:.3} and {memory:.2} of ours, cold",
        cost.seconds, cost.mebibytes
    );
}

fn main() {
    let source = std::env::args().skip(1).find(|word| !word.starts_with("--")).expect("name a repository");
    let source = Path::new(&source).canonicalize().unwrap();
    let scratch = tempfile::tempdir().unwrap();
    let top = scratch.path();
    std::fs::create_dir(top.join("project")).unwrap();
    run(top, "git", &["clone", "-q", source.to_str().unwrap(), "."], 0);
    let sources = "git ls-files -z '*.rs' '*.py' '*.js' '*.ts' '*.tsx' '*.go' '*.java' '*.c' '*.cpp' '*.h'";
    shell(top, &format!("sleep 1; git update-index --refresh; {sources} | tr -cd '\\0' | wc -c"));
    println!("{} source files", printed(top).trim());

    let from_nothing = || {
        shell(top, "rm -rf ../.cache");
        recon(top)
    };
    let cold = median(from_nothing);
    show("Ours, cold", cold, cold);
    let after_an_edit = || {
        shell(top, &format!("{sources} | head -zn1 | xargs -0 perl -pi -e 'print qq(\\n) if eof'"));
        recon(top)
    };
    show("Ours, after one file changed", median(after_an_edit), cold);
    show("Universal Ctags", median(|| shell(top, "git ls-files | ctags -L - -f ../tags")), cold);
    let aider = run(top, "python3", &["-c", AIDER], 0);
    show("aider's repo map", Cost { seconds: printed(top).lines().last().unwrap().parse().unwrap(), ..aider }, cold);

    // Each copy of a file gets a line of its own, so that no two are one blob.
    let copy = "mkdir ../copy$n && git archive HEAD | tar -xC ../copy$n \
        && find ../copy$n -type f -exec perl -e 'open F, q(>>), $_ and print F qq(\\n), q( ) x $ENV{n} for @ARGV' {} +";
    let commit = "git add -Af && git -c user.name=b -c user.email=b@example.com -c gc.auto=0 commit -qm More && git repack -qd --window=0";
    shell(
        top,
        &format!("rm -rf .aider*; for n in $(seq 2 {COPIES}); do export n; {copy}; done; mv ../copy* . && {commit}"),
    );
    show("Ours, cold, at ten times the files", from_nothing(), cold);
}
