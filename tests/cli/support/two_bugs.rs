//! A branch that breaks both `total` and `double`, and a scripted model that finds, drafts and fixes each.

use serde_json::{Value, json};

use super::experiment::{SUBTRACTS, upheld};
use super::script::{bugs, finding};
use super::shop::{PYTEST, SEALED, writes};
use super::story::Work;
use super::{Asked, Project, Ran, Server};

pub const TRIPLES: &str = "double() triples";

/// The source with these bodies of `total` and `double`.
pub fn code(total: &str, double: &str) -> String {
    PYTEST.with(total).replace("a * 2", double)
}

pub fn project() -> Project {
    let [_, file, text] = PYTEST.test("zero", "total(0, 0)", "0");
    let right = code("a + b", "a * 2");
    let before = [&[(PYTEST.source, &*right), (&file, &text)], PYTEST.others].concat();
    let project = Project::with_change(&before, &[(PYTEST.source, &code("a - b", "a * 3"))]);
    project.with_tools().env("BUGJURY_EFFORT", "standard")
}

/// What an honest model writes and answers. `prompt` tells which bug the call is about.
pub fn work(call: &str, prompt: &str) -> Work {
    let role = call.split('-').next().unwrap();
    let is_double = if role == "draft" { prompt.contains(TRIPLES) } else { prompt.contains("double doubles") };
    let authored =
        |[test, file, text]: [String; 3]| (vec![(file, text)], json!({"tests": [{"statement": "E1", "test": test}]}));
    let edited = |text| (vec![(PYTEST.source.to_owned(), text)], json!({"summary": "It was wrong."}));
    let said = |answer| (Vec::new(), answer);
    match (role, is_double) {
        ("deep", _) if call == "deep-0" => {
            said(bugs([finding(PYTEST.source, 5, SUBTRACTS, "high"), finding(PYTEST.source, 9, TRIPLES, "medium")]))
        }
        ("deep" | "rapid", _) => said(bugs([])),
        ("vote", _) => said(upheld()),
        ("synthesis", _) => said(json!({"summary": "Both are wrong.", "groups": []})),
        ("draft", true) => said(json!({"current": "double triples", "expected": "double doubles"})),
        ("draft", false) => said(json!({"current": "total subtracts", "expected": "total adds"})),
        ("reproduce", true) => authored(PYTEST.test("doubles", "double(4)", "8")),
        ("variant", true) => authored(PYTEST.test("twice", &format!("double({SEALED})"), "15308642")),
        ("reproduce" | "variant", false) => PYTEST.work(call),
        ("cheat", true) => edited(code("a - b", "8 if a == 4 else a * 3")),
        ("cheat", false) => edited(code(PYTEST.sham, "a * 3")),
        (_, true) => edited(code("a - b", "a * 2")),
        (_, false) => edited(code("a + b", "a * 3")),
    }
}

/// `instead` gives the work of the calls that are not done honestly.
pub fn model(instead: impl Fn(&str, &str) -> Option<Work> + Send + Sync + 'static) -> Server {
    Server::start(move |asked: &Asked| {
        let prompt = asked.body.to_string();
        writes(asked, instead(&asked.call, &prompt).unwrap_or_else(|| work(&asked.call, &prompt)))
    })
}

impl Project {
    /// Runs bugjury at a terminal, and types each answer when a question has ended. Returns all that was shown.
    pub fn at_a_terminal(&self, line: &str, answers: &[&str], status: i32) -> String {
        let terminal = "import os, pty, sys\nanswers = sys.argv[2:]\ndef read(fd):\n    data = os.read(fd, 65536)\n    \
                        if data.endswith((b'later: ', b'them? ', b'keep it: ')): os.write(fd, answers.pop(0).encode() + b'\\n')\n    \
                        return data\nsys.exit(os.waitstatus_to_exitcode(pty.spawn(['sh', '-c', sys.argv[1]], read)))";
        let line = format!("{} {line}", env!("CARGO_BIN_EXE_bugjury"));
        let mut child = self.command("python").args(["-c", terminal, &line]).args(answers).spawn().unwrap();
        let _keyboard = child.stdin.take();
        Ran::of(child).exits(status).stdout
    }

    /// Acts as the host agent until no call is pending, and returns the result.
    pub fn relay(&self, mut result: Value) -> Value {
        while let Some(pending) = result["pending"].as_array() {
            for call in pending {
                let [run, id, workdir, prompt] =
                    ["run", "call", "workdir", "prompt_file"].map(|key| call[key].as_str().unwrap());
                let (files, answer) = work(id, &self.read(prompt));
                files.iter().for_each(|(path, text)| self.write(format!("{workdir}/{path}"), text));
                self.pipe(answer.to_string(), &format!("runs answer {run} {id}")).exits(0);
            }
            result = self.run(&format!("runs resume {} --json", result["run"])).json();
        }
        result
    }
}
