//! Commands on a disk that is really full: a small file system in a namespace of its own.

#![cfg(target_os = "linux")]

use crate::support::shop::{BUG, SHELL, TOOLS};
use crate::support::{Project, Ran};

/// Runs a script in a copy of the project and its home on a disk of 8 MB. `fill N` leaves N pages of it free.
fn on_a_small_disk(project: &Project, script: &str) -> String {
    let top = project.root.with_file_name("");
    let copy = project.root.with_file_name("original");
    let mut saving = project.command("sh");
    Ran::of(saving.args(["-ec", "mkdir ../original; cp -a ../my* ../home ../original"]).spawn().unwrap()).exits(0);
    let prelude = "cp -a /mnt/* \"$1\"; mkdir \"$1/tmp\"; cd \"$1/my project\"; bugjury=$2
        fill() { rm -f ../filler; cat /dev/zero > ../filler 2> /dev/null || truncate -s -$(($1 * 4096)) ../filler; }";
    let mut shell = project.command(TOOLS.join("bin/bwrap").to_str().unwrap());
    shell.args(["--dev-bind", "/", "/", "--bind"]).arg(copy).args(["/mnt", "--size", "8000000", "--tmpfs"]).arg(&top);
    shell
        .args(["--chdir", "/", "sh", "-c", &format!("{prelude}\n{script}"), "sh"])
        .arg(&top)
        .arg(env!("CARGO_BIN_EXE_bugjury"));
    Ran::of(shell.spawn().unwrap()).exits(0).stdout
}

#[test]
fn landing_is_all_or_nothing_however_little_room_there_is() {
    let project = SHELL.reproduced();
    let long = SHELL.with("a + b") + &"# A long line that makes the file take some room on the disk.\n".repeat(500);
    project.patch(&[(SHELL.source, &long), ("lib/more.sh", "# More.\n")]);
    project.json(&SHELL.judging(), 3);
    project.json(&format!("task rule {BUG} --tests-right --reason read"), 0);
    let script = format!(
        "state() {{ cat cart.sh lib/more.sh t/* 2> /dev/null | cksum; git rev-parse HEAD; git ls-files --stage; ls -A; }}
         before=$(state); fixed=$(git rev-parse bugjury/{BUG})
         for pages in $(seq 0 60); do
           fill $pages; \"$bugjury\" bug land {BUG} > /dev/null 2>&1; status=$?; rm ../filler
           [ $(git rev-parse HEAD) = $fixed ] && break
           [ $status != 0 ] && [ \"$(state)\" = \"$before\" ] && echo untouched || echo damaged at $pages
         done
         \"$bugjury\" bug land {BUG} > /dev/null 2>&1 && git status --porcelain && echo landed"
    );
    let mut ends: Vec<_> = on_a_small_disk(&project, &script).lines().map(str::to_owned).collect();
    ends.dedup();
    assert_eq!(ends, ["untouched", "landed"]);
}

#[test]
fn findings_from_a_pipe_wait_for_room_or_are_printed() {
    let project = Project::empty();
    let script =
        "say() { echo \"HIGH: $1.py:3 never closes its file\" | \"$bugjury\" capture --transcript - 2> /dev/null; }
        fill 0; say lost; XDG_STATE_HOME=/mnt/state say kept
        rm ../filler; XDG_STATE_HOME=/mnt/state say later > /dev/null; \"$bugjury\" backlog list";
    let printed = on_a_small_disk(&project, script);
    let (swept, listed) = printed.split_once("The next one goes on from here.").unwrap_or_else(|| panic!("{printed}"));
    assert!(swept.contains("NOT SAVED: HIGH lost.py:3 never closes its file"), "{printed}");
    assert!(listed.contains("kept.py:3") && listed.contains("later.py:3") && !listed.contains("lost.py"), "{printed}");
}
