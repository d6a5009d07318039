//! The time that judging takes, as a ratio to the bare test commands that it needs: `cargo bench --bench judge`.
//! It needs `cargo`, and `python3` with pytest.

#![expect(clippy::print_stdout, clippy::unwrap_used, clippy::disallowed_methods, reason = "it is a benchmark")]

use std::path::Path;
use std::process::Command;
use std::time::Instant;

const ROUNDS: usize = 5;
/// Modules that have nothing to do with the bug, but must be checked out and searched for imports.
const BYSTANDERS: usize = 2000;

struct Project {
    name: &'static str,
    source: &'static str,
    files: Vec<(String, String)>,
    test: &'static str,
    /// The bare commands for the one test, and for the neighbours.
    one: &'static str,
    many: &'static str,
}

fn python(name: &'static str, neighbours: usize, bystanders: usize) -> Project {
    let neighbour = |n| format!("def test_{n}():\n    assert sum(cart.double(n) for n in range(20000))\n");
    let mut files = vec![
        ("cart.py".into(), "def total(a, b):\n    return a - b\n\n\ndef double(a):\n    return a * 2\n".into()),
        ("tests/test_adds.py".into(), "import cart\n\ndef test_adds():\n    assert cart.total(1, 2) == 3\n".into()),
        ("tests/test_more.py".into(), format!("import cart\n{}", (0..neighbours).map(neighbour).collect::<String>())),
    ];
    let bystander = |n| format!("from other.p{} import m{n}\n{}", n % 50, "def f(a):\n    return a + 1\n".repeat(100));
    files.extend((0..bystanders).map(|n| (format!("other/p{}/m{n}.py", n % 50), bystander(n + 1))));
    let one = "python3 -m pytest -q tests/test_adds.py::test_adds";
    let many = "python3 -m pytest -q tests";
    Project { name, source: "cart.py", files, test: "tests/test_adds.py::test_adds", one, many }
}

fn rust() -> Project {
    let files = [
        ("Cargo.toml", "[package]\nname = 'shop'\nversion = '0.1.0'\nedition = '2021'\n[dependencies]\nregex = '1'\n"),
        (".gitignore", "target\nCargo.lock\n"),
        (
            "src/lib.rs",
            "pub fn total(a: i64, b: i64) -> i64 { a - b }\npub fn is_valid(p: &str) -> bool { regex::Regex::new(p).is_ok() }\n",
        ),
        ("tests/adds.rs", "#[test]\nfn adds() { assert_eq!(shop::total(1, 2), 3); }\n"),
        ("tests/more.rs", "#[test]\nfn more() { assert!(shop::is_valid(\"a+\")); }\n"),
    ];
    Project {
        name: "Cargo, with regex as a dependency",
        source: "src/lib.rs",
        files: files.map(|(path, text)| (path.into(), text.into())).into(),
        test: "tests/adds.rs::adds",
        one: "cargo test --test adds -- --exact adds",
        many: "cargo test --no-fail-fast --test adds --test more",
    }
}

fn seconds(top: &Path, script: &str) -> f64 {
    let began = Instant::now();
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).current_dir(top.join("project")).env("XDG_CACHE_HOME", top.join("cache"));
    let output = shell.env_remove("CARGO_TARGET_DIR").env_remove("RUST_BACKTRACE").output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    began.elapsed().as_secs_f64()
}

fn measure(Project { name, source, files, test, one, many }: Project) {
    let scratch = tempfile::tempdir().unwrap();
    let top = scratch.path();
    for (path, text) in files.iter().map(|(path, text)| (top.join("project").join(path), text)) {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    seconds(
        top,
        &format!(
            "git init -q && git add -A && git -c user.name=b -c user.email=b@example.com commit -qm Start \
         && perl -pi -e 's/a - b/a+b/' {source} && git diff > ../fix.patch && git checkout -q ."
        ),
    );
    // Red twice, green, the neighbours on each tree, and red again.
    let bare = format!(
        "! {one} && ! {one} && git apply ../fix.patch && {one} && {many} && git checkout -q . && ! {many} && ! {one}"
    );
    let judged = format!(
        "'{}' bug x --expected y --test {test} --candidate ../fix.patch --check",
        env!("CARGO_BIN_EXE_bugjury")
    );
    let mut rounds: Vec<_> = (0..=ROUNDS).map(|_| (seconds(top, &bare), seconds(top, &judged))).collect();
    let cold = rounds.remove(0);
    rounds.sort_by(|a, b| (a.1 / a.0).total_cmp(&(b.1 / b.0)));
    for (caches, (bare, judged)) in [("cold", cold), ("warm", rounds[ROUNDS / 2])] {
        println!(
            "{name}, {caches}: bare {bare:.2} s, judged {judged:.2} s, ratio {:.2}, allowed {:.2} s",
            judged / bare,
            bare * 1.25 + 1.0
        );
    }
}

fn main() {
    measure(python("pytest, 1 neighbour", 1, 0));
    measure(python("pytest, 500 neighbours among 2,000 modules", 500, BYSTANDERS));
    measure(rust());
}
