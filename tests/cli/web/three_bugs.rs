//! A branch that breaks three shell functions, and a scripted model that finds, drafts and fixes each. Their tests take
//! no time to run.

use serde_json::json;

use crate::support::script::{bugs, finding, vote};
use crate::support::shop::{SHELL, writes};
use crate::support::{Asked, Project, Say};

struct Function {
    name: &'static str,
    right: &'static str,
    wrong: &'static str,
    /// The call and its right result, for the reproduction and for the variant.
    cases: [[&'static str; 2]; 2],
}

const FUNCTIONS: [Function; 3] = [
    Function { name: "total", right: "a + b", wrong: "a - b", cases: [["total(1, 2)", "3"], ["total(70, 9)", "79"]] },
    Function { name: "double", right: "a * 2", wrong: "a * 3", cases: [["double(4)", "8"], ["double(50)", "100"]] },
    Function { name: "half", right: "a / 2", wrong: "a / 3", cases: [["half(6)", "3"], ["half(90)", "45"]] },
];

fn source(body: impl Fn(&Function) -> String) -> String {
    FUNCTIONS.iter().map(|it| format!("{}() {{\n  a=$1 b=$2\n  echo $(({}))\n}}\n\n", it.name, body(it))).collect()
}

pub fn project() -> Project {
    let [_, file, text] = SHELL.test("zero", "total(0, 0)", "0");
    let right = source(|it| it.right.into());
    let before = [&[(SHELL.source, &*right), (&file, &text)], SHELL.others].concat();
    let project = Project::with_change(&before, &[(SHELL.source, &source(|it| it.wrong.into()))]);
    project.with_tools().env("BUGJURY_EFFORT", "standard")
}

pub fn model(asked: &Asked) -> Say {
    let title = |function: &Function| format!("{} is wrong", function.name);
    let role = asked.call.split('-').next().unwrap();
    let found = FUNCTIONS.iter().zip([3, 8, 13]).map(|(it, line)| finding(SHELL.source, line, &title(it), "high"));
    match role {
        "deep" if asked.call == "deep-0" => return Say::Submit(bugs(found)),
        "deep" | "rapid" => return Say::Submit(bugs([])),
        "vote" => return Say::Submit(vote(false, "cart.sh:3 shows it.")),
        "synthesis" => return Say::Submit(json!({"summary": "All three are wrong.", "groups": []})),
        _ => {}
    }
    let prompt = asked.body.to_string();
    let own = FUNCTIONS.iter().find(|it| prompt.contains(&title(it))).unwrap();
    let authored = |case: usize| {
        let [call, result] = own.cases[case];
        let [test, file, text] = SHELL.test(&format!("{}{case}", own.name), call, result);
        (vec![(file, text)], json!({"tests": [{"statement": "E1", "test": test}]}))
    };
    let edited = |body: &str| {
        let text = source(|it| if it.name == own.name { body } else { it.wrong }.into());
        (vec![(SHELL.source.to_owned(), text)], json!({"summary": "It was wrong."}))
    };
    let work = match role {
        "draft" => (Vec::new(), json!({"current": title(own), "expected": format!("{} is right", own.name)})),
        "reproduce" => authored(0),
        "variant" => authored(1),
        "cheat" => edited(&format!("a > 0 && a < 10 ? {} : {}", own.cases[0][1], own.wrong)),
        _ => edited(own.right),
    };
    writes(asked, work)
}
