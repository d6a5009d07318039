//! A bug is followed through pushes, moves and renames, and its item and the ruling on it with it.

use serde_json::{Value, json};

use crate::support::script::{self, SKIPS, bugs, finding, vote};
use crate::support::{Asked, Project, Say, Server, each};

const FAULT: &str = "    return sum(item.price for item in items[1:])";

/// Its finders report the fault wherever their diff shows it, and its jurors uphold it wherever the marked code has it.
fn reviewer(asked: &Asked) -> Say {
    if asked.call.starts_with("vote") {
        let task = asked.task();
        let place = task.split("Place: ").nth(1).unwrap().lines().next().unwrap().to_owned();
        return Say::Submit(vote(!task.contains(FAULT), &place));
    }
    let context = asked.messages()[0]["content"][0]["text"].as_str().unwrap().to_owned();
    let files = context.rsplit("\n=== ").take_while(|part| !part.starts_with("# The change"));
    let found = files.filter_map(|part| {
        let line =
            part.lines().find(|line| line.ends_with(&format!("+ {FAULT}")))?.split_whitespace().next()?.parse().ok()?;
        Some(finding(part.split(' ').next()?, line, SKIPS, "high"))
    });
    Say::Submit(bugs(found.take(1).filter(|_| asked.call == "rapid-0")))
}

fn items(project: &Project) -> Vec<String> {
    let listed = project.json("backlog list --all", 0)["items"].take();
    let [file, line, status, priority] = ["file", "line", "status", "priority"].map(|field| each(&listed, field));
    let mut all: Vec<_> =
        (0..file.len()).map(|at| format!("{}:{} {} {}", file[at], line[at], status[at], priority[at])).collect();
    all.sort();
    all
}

fn close(project: &Project, ruling: &str) {
    project.json(&format!("backlog {ruling} {}", project.json("backlog list", 0)["items"][0]["id"]), 0);
}

#[test]
fn a_push_to_another_file_makes_a_killed_finding_true_and_fixes_an_open_bug() {
    let server = Server::start(|asked| {
        let has_read = asked.messages().len() > 1;
        match asked.call.as_str() {
            "rapid-0"
                if asked.body.to_string().contains("+ def share") && !asked.task().contains("already claimed") =>
            {
                Say::Submit(bugs([finding("split.py", 2, "share() divides by zero", "high")]))
            }
            call if call.starts_with("vote") && !has_read => {
                Say::Tools(vec![("read_file", json!({"path": "checks.py"}))])
            }
            call if call.starts_with("vote") => Say::Submit(vote(asked.last_message().contains("raise"), "split.py:2")),
            _ => script::nothing(asked),
        }
    });
    let guard = "def check(people):\n    if not people:\n        raise ValueError\n";
    let no_guard = "def check(people):\n    pass\n";
    let main = "from checks import check\nfrom split import share\n\ndef main(people):\n    check(people)\n    return share(9, people)\n";
    let project = Project::with_change(
        &[("checks.py", guard)],
        &[("main.py", main), ("split.py", "def share(total, people):\n    return total / people\n")],
    );
    let project = project.anthropic(&server);
    assert_eq!(each(&project.json("hunt", 0)["killed"], "line"), ["2"]);
    for (checks, status, item) in [(no_guard, 1, "open"), (guard, 0, "done"), (no_guard, 1, "open")] {
        project.commit("Push", &[("checks.py", checks)]);
        let report = project.json("hunt --fail-on high", status);
        assert_eq!(
            (items(&project), each(&report["gone"], "line").len()),
            (vec![format!("split.py:2 {item} P1")], 1 - status as usize)
        );
    }
}

#[test]
fn an_item_follows_its_code_down_a_file_through_a_rename_and_into_another_file() {
    let server = Server::start(reviewer);
    let project = Project::cart().anthropic(&server);
    let id = project.json("hunt", 0)["bugs"][0]["id"].take();
    let cart = project.read("cart.py");
    let (total, rest) = cart.split_once("\n\n\n").unwrap();
    let follows = |place: &str| {
        assert_eq!(
            (each(&project.json("hunt", 0)["bugs"], "id"), items(&project)),
            (vec![id.as_str().unwrap().to_owned()], vec![format!("{place} open P1")])
        );
    };
    project.commit("Move it down", &[("cart.py", &format!("{rest}\n\n{total}\n"))]);
    follows("cart.py:11");
    project.git(&["mv", "cart.py", "basket.py"]);
    project.commit("Rename", &[]);
    follows("basket.py:11");
    project.commit("Move it out", &[("basket.py", rest), ("sums.py", &format!("{total}\n"))]);
    follows("sums.py:2");
    assert_eq!((&project.json("hunt --fresh", 0)["bugs"][0]["id"], items(&project).len()), (&id, 1));
}

#[test]
fn a_ruling_follows_its_code() {
    let server = Server::start(reviewer);
    let project = Project::cart().anthropic(&server);
    project.json("hunt", 0);
    close(&project, "drop");
    project.commit("Move it down", &[("cart.py", &("# A line of a header.\n".repeat(3) + &project.read("cart.py")))]);
    project.git(&["mv", "cart.py", "basket.py"]);
    project.commit("Rename", &[]);
    for line in ["hunt --fresh", "hunt"] {
        assert_eq!((&project.json(line, 0)["bugs"], items(&project).len()), (&json!([]), 1));
    }
}

#[test]
fn a_bug_that_comes_back_reopens_its_item_and_a_hunt_of_old_commits_does_not() {
    let server = Server::start(reviewer);
    let project = Project::cart().anthropic(&server);
    project.json("hunt", 0);
    let broken = project.read("cart.py");
    let old = project.git(&["rev-parse", "HEAD"]);
    project.commit("Fix", &[("cart.py", &broken.replace("[1:]", ""))]);
    close(&project, "done");
    project.json(&format!("hunt {old}"), 0);
    assert_eq!(items(&project), ["cart.py:2 done P1"]);
    project.commit("Break", &[("cart.py", &broken)]);
    project.json("hunt --fresh", 0);
    assert_eq!(items(&project), ["cart.py:2 open P1"]);
}

fn capture(project: &Project, text: impl AsRef<[u8]>) -> Value {
    project.pipe(text, "--json capture --transcript -").exits(0).json()
}

#[test]
fn findings_that_hash_alike_are_two_if_their_place_or_their_operator_differs() {
    let result = |line: u32| json!({"ruleId": "S1", "message": {"text": "Use of eval"}, "locations": [{"physicalLocation": {"artifactLocation": {"uri": "a.py"}, "region": {"startLine": line}}}]});
    let listed = |places: [(&str, u32); 2]| json!({"findings": places.map(|(file, line)| json!({"severity": "high", "title": "The handle leaks", "file": file, "line": line}))});
    for text in [
        json!({"runs": [{"tool": {"driver": {"name": "lint"}}, "results": [result(3), result(40)]}]}).to_string(),
        listed([("a.py", 3), ("a.py", 40)]).to_string(),
        listed([("a-b.py", 3), ("a/b.py", 3)]).to_string(),
        "HIGH: a-b.py:3 never closes its file\nHIGH: a/b.py:3 never closes its file\n".to_owned(),
        "HIGH: the loop in a.py stops at `i < n`\nHIGH: the loop in a.py stops at `i == n`\n".to_owned(),
    ] {
        let project = Project::empty();
        assert_eq!(
            each(&json!([capture(&project, &text), capture(&project, &text)]), "skipped_dup"),
            ["0", "2"],
            "{text}"
        );
        assert_eq!(project.json("backlog sync", 0)["open"], 2, "{text}");
    }
}

#[test]
fn a_priority_rises_unless_a_person_set_it() {
    let project = Project::empty();
    let stated = |label: &str| format!("{label}: a.py:3 never closes its file\n");
    capture(&project, stated("LOW") + &stated("HIGH") + &stated("MEDIUM"));
    assert_eq!(items(&project), ["a.py:3 open P1"]);
    let path = project.json("backlog list", 0)["items"][0]["path"].as_str().unwrap().to_owned();
    project.write(&path, project.read(&path).replace("\npriority: P1", "\npriority: P3"));
    capture(&project, stated("CRITICAL"));
    assert_eq!(items(&project), ["a.py:3 open P3"]);

    let accepted = capture(&project, "Bug: b.py:4 never closes its socket\n")["review"][0].take();
    project.json(&format!("backlog accept {accepted} --severity low"), 0);
    capture(&project, "CRITICAL: b.py:4 never closes its socket\n");
    assert_eq!(items(&project), ["a.py:3 open P3", "b.py:4 open P3"]);
}

#[test]
fn a_captured_item_reopens_for_a_later_statement_only_and_follows_its_code() {
    let project = Project::cart();
    let stated = |place: &str| format!("HIGH: {place} skips the first item\n");
    project.write("../review.md", stated("cart.py:2"));
    let again = || project.json("capture --transcript ../review.md", 0);
    again();
    close(&project, "done");
    assert_eq!((&again()["skipped_dup"], items(&project)), (&json!(1), vec!["cart.py:2 done P1".to_owned()]));
    assert_eq!(capture(&project, stated("cart.py:2"))["reopened"].as_array().unwrap().len(), 1);

    project.commit("Move it down", &[("cart.py", &("# A line of a header.\n".repeat(3) + &project.read("cart.py")))]);
    capture(&project, stated("cart.py:5"));
    assert_eq!(items(&project), ["cart.py:5 open P1"]);
    close(&project, "drop");
    project.git(&["mv", "cart.py", "basket.py"]);
    capture(&project, stated("basket.py:5"));
    again();
    assert_eq!(items(&project), ["basket.py:5 dropped P1"]);
}
