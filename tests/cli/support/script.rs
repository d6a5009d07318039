//! Answers for `Project::cart`. They depend on what is asked, never on the order of asking.

use serde_json::{Value, json};

use super::{Asked, Say};

pub const SKIPS: &str = "total() skips the first item";
pub const DIVIDES: &str = "average() divides by zero for an empty cart";
pub const FALSE_ALARM: &str = "receipt() never closes its file";

pub fn finding(file: &str, line: i64, title: &str, severity: &str) -> Value {
    json!({"file": file, "line": line, "title": title, "description": format!("{title}."), "severity": severity, "category": "logic"})
}

pub fn bugs(findings: impl IntoIterator<Item = Value>) -> Value {
    json!({"bugs": findings.into_iter().collect::<Vec<_>>()})
}

pub fn vote(refuted: bool, evidence: &str) -> Value {
    json!({"refuted": refuted, "evidence": evidence, "confidence": "high"})
}

/// Two real bugs, one of them found twice, and a false alarm. The last seat doubts the second bug.
pub fn cart_answer(call: &str, task: &str) -> Value {
    match call {
        "rapid-0" => bugs([finding("cart.py", 2, SKIPS, "high"), finding("cart.py", 10, FALSE_ALARM, "low")]),
        "rapid-1" => bugs([finding("./cart.py", 2, SKIPS, "high")]),
        "deep-0" => bugs([finding("cart.py", 6, DIVIDES, "medium")]),
        "synthesis" => json!({"summary": "Totals are too low, and an empty cart crashes.", "groups": []}),
        _ if !call.starts_with("vote") => bugs([]),
        _ if task.contains(FALSE_ALARM) => vote(true, "The `with` at cart.py:10 closes it."),
        _ if task.contains(DIVIDES) => vote(call.ends_with("-4"), "The guard before cart.py:6 is gone."),
        _ => vote(false, "cart.py:2 slices from 1."),
    }
}

pub fn cart(asked: &Asked) -> Say {
    Say::Submit(cart_answer(&asked.call, &asked.task()))
}

pub fn nothing(_: &Asked) -> Say {
    Say::Submit(bugs([]))
}

/// The report holds the two bugs and the false alarm of `cart_answer`.
#[track_caller]
pub fn assert_cart_result(report: &Value) {
    assert_eq!(report["status"], "complete", "{report}");
    assert_eq!(super::each(&report["bugs"], "title"), [SKIPS, DIVIDES]);
    assert_eq!(super::each(&report["bugs"], "vote"), ["5-0", "4-1"]);
    assert_eq!(super::each(&report["killed"], "vote"), ["0-2"]);
}
