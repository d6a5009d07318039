//! A change that breaks `total`, a script that shows it, and a model that hands such scripts in.

use serde_json::{Value, json};

use super::script::{bugs, finding, vote};
use super::shop::{PYTEST, Shop};
use super::{Asked, Project, Say, Server};

pub const SUBTRACTS: &str = "total() subtracts";

impl Shop {
    /// On `main`, `total` adds and has a test. On `work`, it subtracts, and `triple` is new and wrong.
    pub fn regressed(&self) -> Project {
        let [_, file, text] = self.reproduction();
        let right = self.with("a + b");
        let before = [&[(self.source, &*right), (&file, &text)], self.others].concat();
        let double = self.code.rsplit("\n\n").next().unwrap();
        let wrong = format!("{}\n{}", self.code, double.replace("double", "triple"));
        Project::with_change(&before, &[(self.source, &wrong)]).with_tools().with_default_method()
    }
}

/// A Python script that expects `want` of a call.
pub fn probe(call: &str, want: i64) -> Value {
    python(&format!("got = cart.{call}\nprint(got if got == {want} else f'BUG: {{got}}')\nsys.exit(got != {want})"))
}

pub fn python(body: &str) -> Value {
    let text = format!("import os, sys, time\nfrom shop import cart\n{body}\n");
    json!({"files": {"probe.py": text}, "command": "python3 probe.py"})
}

pub fn shows_regression() -> Value {
    probe("total(1, 2)", 3)
}

pub fn finding_with(title: &str, experiment: Value) -> Value {
    let mut finding = finding(PYTEST.source, 5, title, "high");
    finding["experiment"] = experiment;
    finding
}

pub fn upheld() -> Value {
    vote(false, &format!("{}:5 subtracts.", PYTEST.source))
}

pub fn refuted(why: &str) -> Value {
    vote(true, &format!("{}:5 {why}", PYTEST.source))
}

/// The first analyst reports `findings`, the other finders nothing, and `juror` gives the votes.
pub fn model_with(findings: Vec<Value>, juror: impl Fn(&Asked) -> Value + Send + Sync + 'static) -> Server {
    Server::start(move |asked| {
        Say::Submit(match &*asked.call {
            "deep-0" => bugs(findings.clone()),
            "synthesis" => json!({"summary": "It is wrong.", "groups": []}),
            call if call.starts_with("vote") => juror(asked),
            _ => bugs([]),
        })
    })
}

/// It reports one finding with this experiment, and every juror upholds it.
pub fn model_showing(experiment: Value) -> Server {
    model_with(vec![finding_with(SUBTRACTS, experiment)], |_| upheld())
}
