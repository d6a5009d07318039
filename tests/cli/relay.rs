//! A host agent as the model, and the skill that teaches it.

use std::io::Write;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Project, Ran, each, script};

/// Does what a sub-agent does: reads only its file, and runs the command in it from somewhere else.
fn act_on(project: &Project, pending: &Value) {
    let prompt = std::fs::read_to_string(pending["prompt_file"].as_str().unwrap()).unwrap();
    let answer = script::cart_answer(pending["call"].as_str().unwrap(), &prompt[prompt.find("# Your task").unwrap()..]);
    let command = prompt
        .split("```sh\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap()
        .replace("{ your JSON }", &answer.to_string());
    let mut shell = project.command("sh").current_dir(&project.home).spawn().unwrap();
    shell.stdin.take().unwrap().write_all(command.as_bytes()).unwrap();
    Ran::of(shell).exits(0);
}

#[test]
fn a_host_takes_a_hunt_to_its_end_and_sees_no_finding_on_the_way() {
    let project = Project::cart();
    let mut ran = project.run("hunt --model host --json --fail-on high");
    assert_eq!(each(&ran.json()["pending"], "tier"), ["fast", "fast", "fast", "deep", "deep"]);
    let workdir = ran.json()["pending"][0]["workdir"].as_str().unwrap().to_owned();
    while ran.status == Some(3) {
        assert!(!format!("{ran:?}").contains(script::SKIPS));
        let waiting = ran.json();
        assert_eq!(project.json("runs pending last", 3), waiting);
        std::thread::scope(|scope| {
            for pending in waiting["pending"].as_array().unwrap() {
                scope.spawn(|| act_on(&project, pending));
            }
        });
        ran = project.run("runs resume last --json");
    }
    script::assert_cart_result(&ran.exits(1).json());
    assert_eq!(project.json("runs pending last", 0)["status"], "complete");
    assert!(!Path::new(&workdir).exists());
}

#[test]
fn the_host_reads_a_pinned_copy_that_survives_edits_gc_and_a_cleared_cache() {
    let project = Project::cart();
    project.write("new.py", "pinned\n");
    project.write(".env", "A=1\n");
    std::os::unix::fs::symlink("../home", project.root.join("link")).unwrap();
    project.json("hunt --uncommitted --model host", 3);
    project.write("new.py", "edited later\n");
    project.git(&["gc", "-q", "--prune=now"]);
    std::fs::remove_dir_all(project.home.join(".cache")).unwrap();

    let waiting = project.json("runs pending last", 3);
    let workdir = Path::new(waiting["pending"][0]["workdir"].as_str().unwrap());
    assert_eq!(std::fs::read_to_string(workdir.join("new.py")).unwrap(), "pinned\n");
    assert!(
        !workdir.join(".env").exists() && !workdir.join("link").is_symlink() && !workdir.starts_with(&project.root)
    );
}

#[test]
fn answers_are_checked_and_recorded_once() {
    let project = Project::cart();
    project.json("hunt --model host", 3);
    let hand_in = |call: &str, answer: &[u8]| {
        let ran = project.pipe(answer, &format!("runs answer last {call} --json"));
        let code = ran.json()["error"]["code"].as_str().unwrap_or("recorded").to_owned();
        ran.exits(if code == "recorded" { 0 } else { 2 });
        code
    };
    let none = script::bugs([]).to_string();
    let one = script::bugs([script::finding("cart.py", 2, "wrong", "high")]).to_string();
    let as_powershell_writes: Vec<_> =
        "\u{feff}{ \"bugs\": [] }\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (call, answer, expected) in [
        ("rapid-0", none.as_bytes(), "recorded"),
        ("rapid-0", &as_powershell_writes, "recorded"),
        ("rapid-0", one.as_bytes(), "ANSWER-CONFLICT"),
        ("rapid-1", b"", "USAGE"),
        ("rapid-1", &vec![b' '; 2 << 20], "ANSWER-INVALID"),
        ("rapid-1", br#"{"bugs":["#, "ANSWER-INVALID"),
        ("rapid-1", none.as_bytes(), "recorded"),
        ("rapid-2", b"no bugs", "ANSWER-INVALID"),
        ("rapid-2", b"none at all", "ANSWER-INVALID"),
        ("rapid-2", none.as_bytes(), "ANSWER-CONFLICT"),
        ("deep-7", none.as_bytes(), "CALL-UNKNOWN"),
    ] {
        assert_eq!(hand_in(call, answer), expected, "{call}");
    }
    assert_eq!(project.json("runs answer last deep-0 --failed 'out of quota'", 0)["failed"], true);
    assert_eq!(each(&project.json("runs pending last", 3)["pending"], "call"), ["deep-1"]);
    project.json("runs resume last", 3);
    assert_eq!(each(&project.json("runs replay last", 4)["failures"], "call"), ["rapid-2", "deep-0"]);
}

#[test]
fn the_call_limit_holds_for_a_host_too() {
    let project = Project::cart();
    let waiting = project.json("hunt --model host --max-calls 2", 3);
    assert_eq!(each(&waiting["pending"], "call"), ["rapid-0", "rapid-1"]);
    waiting["pending"].as_array().unwrap().iter().for_each(|pending| act_on(&project, pending));
    assert_eq!(project.json("runs resume last", 4)["stopped"]["code"], "MAX-CALLS");
    project.json("runs resume last --max-calls 50", 3);
}

#[test]
fn the_skill_installs_once_and_never_over_an_edit() {
    let project = Project::empty();
    assert_eq!(project.json("install skill", 0)["written"].as_array().unwrap().len(), 2);
    assert_eq!(project.json("install skill", 0)["written"], json!([]));
    let path = project.root.join(".claude/skills/bugjury/SKILL.md");
    let skill = std::fs::read_to_string(&path).unwrap();
    assert!(
        skill.starts_with("---\nname: bugjury\ndescription: ")
            && project.root.join(".agents/skills/bugjury/SKILL.md").exists()
    );

    project.write(&path, skill.replace('\n', "\r\n"));
    assert_eq!(project.json("install skill", 0)["written"], json!([]));
    project.write(&path, format!("{skill}My own rule.\n"));
    project.refuses("install skill", "INSTALL-CONFLICT", "--force");
    project.json("install skill --force", 0);
    assert_eq!(std::fs::read_to_string(&path).unwrap(), skill);

    project.json("-C ../home install skill --user --agent codex", 0);
    assert!(project.home.join(".agents/skills/bugjury/SKILL.md").exists() && !project.home.join(".claude").exists());
}

#[test]
fn the_skill_is_not_written_through_a_link_out_of_the_project() {
    let project = Project::empty();
    std::os::unix::fs::symlink(&project.home, project.root.join(".agents")).unwrap();
    project.refuses("install skill", "INSTALL-CONFLICT", "outside the project");
    assert!(!project.home.join("skills").exists() && !project.root.join(".claude").exists());
}
