//! The backlog's commands, its files in people's hands, and its life in git.

use serde_json::{Value, json};

use crate::support::{Project, Server, each, script};

fn new(project: &Project, arguments: &str) -> String {
    project.json(&format!("backlog new {arguments}"), 0)["id"].as_str().unwrap().to_owned()
}

fn listed(project: &Project, arguments: &str) -> Vec<String> {
    each(&project.json(&format!("backlog list {arguments}"), 0)["items"], "title")
}

fn sweep(project: &Project, text: &str) -> Value {
    project.pipe(text, "capture --transcript - --json").exits(0).json()
}

#[test]
fn items_are_listed_most_urgent_first_and_closed_by_any_unique_part_of_their_id() {
    let project = Project::empty();
    project.refuses("backlog done zzz", "ITEM-UNKNOWN", "`zzz`");
    project.refuses("backlog new ' '", "USAGE", "title");
    assert!(!project.root.join(".bugjury").exists());
    let later = new(&project, "Later --priority p3 --area UI --type debt --provenance-source me --provenance-ref r:1");
    let soon = new(&project, "Soon");
    let _ = new(&project, "Now --priority P0");
    assert_eq!(listed(&project, ""), ["Now", "Soon", "Later"]);
    assert_eq!([listed(&project, "--area ui"), listed(&project, "--priority P0")], [["Later"], ["Now"]]);
    assert_eq!(project.json(&format!("backlog show {later}"), 0)["provenance"], json!({"source": "me", "ref": "r:1"}));

    project.json(&format!("backlog done {}", soon[2..9].to_uppercase()), 0);
    project.json(&format!("backlog drop {later} --reason 'Not ours: see #4'"), 0);
    assert!(project.read(format!(".bugjury/backlog/archive/{later}.md")).contains("reason: \"Not ours: see #4\"\n"));
    assert_eq!([listed(&project, ""), listed(&project, "--status dropped")], [["Now"], ["Later"]]);
    assert_eq!(listed(&project, "--all").len(), 3);
    let index = project.read(".bugjury/backlog/INDEX.md");
    assert!(index.contains("| Now |") && !index.contains("Soon"), "{index}");

    project.write(".bugjury/backlog/items/same-1.md", "---\ntitle: One\n---\n");
    project.write(".bugjury/backlog/items/same-12.md", "---\ntitle: Twelve\n---\n");
    project.refuses("backlog done same", "ITEM-AMBIGUOUS", "same-12.md");
    assert_eq!(project.json("backlog show same-1", 0)["title"], "One");
}

#[test]
fn a_proposal_is_accepted_with_a_severity_or_rejected() {
    let project = Project::empty();
    let ids = sweep(&project, "Bug: the export skips a row\nBug: the import reads a row twice")["review"].take();
    assert!(listed(&project, "--all").is_empty());
    project.refuses(&format!("backlog done {}", ids[0]), "USAGE", "is a proposal");
    let item = project.json(&format!("backlog accept {} --severity high", ids[0]), 0);
    assert_eq!(json!([item["id"], item["status"], item["priority"]]), json!([ids[0], "open", "P1"]));
    project.json(&format!("backlog reject {}", ids[1]), 0);
    project.refuses(&format!("backlog reject {}", ids[0]), "USAGE", "is an item");
    assert_eq!((listed(&project, "--all").len(), &project.json("backlog review", 0)["items"]), (1, &json!([])));
}

#[test]
fn several_items_are_changed_together_or_not_at_all() {
    let project = Project::empty();
    let [one, two, three] = ["One", "Two", "Three"].map(|title| new(&project, title));
    project.write(".bugjury/proposals/idea-1.md", "---\ntitle: An idea\n---\n");
    project.write(format!(".bugjury/backlog/archive/{three}.md"), "---\nid: other-1\ntitle: In the way\n---\n");
    let before = project.bytes();
    project.refuses(&format!("backlog drop {one} no-such {two}"), "ITEM-UNKNOWN", "no-such");
    project.refuses(&format!("backlog done {one} idea-1"), "USAGE", "idea-1 is a proposal");
    project.refuses(&format!("backlog done {one} {three}"), "ITEM-INVALID", "which is taken");
    project.refuses(&format!("backlog edit {one} {two} --title Same"), "USAGE", "one item");
    project.refuses(&format!("backlog edit {one} idea-1 --priority P0"), "USAGE", "when it is accepted");
    project.refuses(&format!("backlog reopen {one} {two}"), "USAGE", "nothing to reopen");
    assert_eq!(project.bytes(), before);

    let dropped = project.json(&format!("backlog drop {one} {two} {one} --reason 'By design'"), 0);
    assert_eq!(each(&dropped["items"], "reason"), ["By design"; 2]);
    assert_eq!(listed(&project, ""), ["Three"]);
    assert_eq!(project.run(&format!("backlog reopen {one} {two}")).exits(0).stdout.matches(" is open: ").count(), 2);
}

#[test]
fn reopening_keeps_the_earlier_reason_and_a_rejected_proposal_goes_back_to_review() {
    let project = Project::empty();
    let id = new(&project, "Leak");
    project.json(&format!("backlog done {id} --reason 'Fixed upstream'"), 0);
    assert!(project.run(&format!("backlog show {id}")).exits(0).stdout.contains("Reason: Fixed upstream"));
    assert_eq!(project.json(&format!("backlog reopen {id}"), 0)["reason"], "It was done before: Fixed upstream");
    assert!(project.read(format!(".bugjury/backlog/items/{id}.md")).contains("closed_at: null"));
    assert_eq!(project.json(&format!("backlog drop {id}"), 0)["reason"], Value::Null);

    project.write(".bugjury/proposals/rejected/idea-1.md", "---\ntitle: An idea\nreason: [a, list]\n---\n");
    let reopened = project.json("backlog reopen idea-1 --reason 'Seen again'", 0);
    assert_eq!([&reopened["status"], &reopened["reason"]], ["proposed", "Seen again"]);
}

#[test]
fn an_edit_changes_only_what_it_names_and_a_search_finds_the_place() {
    let project = Project::empty();
    let path = ".bugjury/backlog/items/a1.md";
    project.write("src/cart.py", "a = 1\ntotal = sum(prices)\n");
    project.write(path, "---\r\n# mine\r\nTitle: Old\r\nArea: UI\r\nowner: x\r\n---\r\nMy notes.\r\n");
    project.write(".bugjury/backlog/items/a2.md", "---\ntitle: Other\nfile: src/cart.py\nline: 20\n---\n");
    for (arguments, cause) in
        [("", "Nothing is to be"), ("--title ' '", "some text"), ("--status done", "mark it done")]
    {
        project.refuses(&format!("backlog edit a1 {arguments}"), "USAGE", cause);
    }
    let edit = "backlog edit a1 --title 'New\nstatus: done' --area ui --status blocked --place src/cart.py:2";
    let edited = project.json(edit, 0);
    assert_eq!([&edited["title"], &edited["status"], &edited["body"]], ["New\nstatus: done", "blocked", "My notes."]);
    assert_eq!(project.json("backlog edit a1 --body '- One\n---\n'", 0)["body"], "- One\n---");
    assert!(["# mine\r\n", "owner: x\r\n", "- One\r\n"].iter().all(|kept| project.read(path).contains(kept)));

    let found =
        |words: &str| each(&project.json(&format!("backlog list --search '{words}'"), 0)["items"], "id").concat();
    assert_eq!(
        ["cart.py:2", "./src/cart.py:20", "CART", "cart other", "cart.py:3"].map(found),
        ["a1", "a2", "a1a2", "a2", ""]
    );
    // The item is anchored to the code at its new place, and so follows it.
    project.write("src/cart.py", "import os\na = 1\ntotal = sum(prices)\n");
    project.json("backlog sync", 0);
    assert_eq!(found("cart.py:3"), "a1");
}

#[test]
fn a_persons_edits_survive_and_a_file_that_cannot_be_read_is_named_and_left_alone() {
    let project = Project::empty();
    let edited =
        "---\r\n# mine\r\nID: a1\r\nTitle: Café: wrong\r\nStatus: Open\r\nowner: {name: x}\r\n---\r\nMy notes.\r\n";
    project.write(".bugjury/backlog/items/a1.md", [edited.as_bytes(), b"caf\xe9"].concat());
    assert_eq!(project.json("backlog done a1", 0)["title"], "Café: wrong");
    let rewritten = std::fs::read(project.root.join(".bugjury/backlog/archive/a1.md")).unwrap();
    let rewritten = std::str::from_utf8(rewritten.strip_suffix(b"caf\xe9").unwrap()).unwrap();
    let is_timestamp = |line: &str| line.starts_with("updated: ") || line.starts_with("closed_at: ");
    let kept: String = rewritten.split_inclusive('\n').filter(|line| !is_timestamp(line)).collect();
    assert_eq!(kept, edited.replace("Open", "done"));

    project.write(".bugjury/backlog/items/a2.md", "\u{feff}---\ntitle: Marked\n---\n");
    project.json("backlog drop a2 --reason 'Déjà vu'", 0);
    let rewritten = project.read(".bugjury/backlog/archive/a2.md");
    assert!(rewritten.starts_with("\u{feff}---\n") && rewritten.contains("reason: \"Déjà vu\"\n"), "{rewritten}");

    let finding = "HIGH: the retry loop never sleeps";
    let id = sweep(&project, finding)["backlog"][0].as_str().unwrap().to_owned();
    let path = format!(".bugjury/backlog/items/{id}.md");
    let broken = project.read(&path).replace("status: open", "status: [open");
    let newer = "---\nschema_version: 2\ntitle: New\nstatus: done\n---\n";
    project.write(&path, &broken);
    project.write(".bugjury/backlog/items/b2.md", newer);
    for line in ["backlog list", "backlog sync"] {
        let ran = project.run(line).exits(4);
        assert!(ran.stderr.contains(&path) && ran.stderr.contains("b2.md has format 2"), "{ran:?}");
    }
    project.refuses(&format!("backlog done {id}"), "ITEM-INVALID", "line ");
    project.refuses("backlog done b2", "FORMAT-TOO-NEW", "format 2");
    assert_eq!(sweep(&project, finding)["skipped_dup"], 1);
    assert_eq!([project.read(path), project.read(".bugjury/backlog/items/b2.md")], [broken, newer.into()]);
}

#[test]
fn sync_shelves_by_status_and_mirrors_where_only_the_user_says() {
    let project = Project::empty();
    project.write("../home/.config/bugjury/config.toml", "[backlog]\nmirror = '~/memory'\n");
    project.write(".bugjury/config.toml", "[backlog]\nmirror = 'elsewhere'\n");
    let [open, closed] = ["'Stays | `a|b`'", "Goes"].map(|title| new(&project, title));
    let mirror = std::path::PathBuf::from(project.json("backlog sync", 0)["mirror"].as_str().unwrap());
    assert!(mirror.starts_with(project.home.join("memory/projects")) && mirror.join(format!("{closed}.md")).exists());

    let path = format!(".bugjury/backlog/items/{closed}.md");
    project.write(&path, project.read(&path).replace("status: open", "status: Done"));
    assert_eq!(project.json("backlog sync", 0)["archived"], json!([closed]));
    let has = |name: String| mirror.join(name).exists();
    assert!(has(format!("{open}.md")) && has(format!("archive/{closed}.md")) && !has(format!("{closed}.md")));
    assert!(project.read(mirror.join("INDEX.md")).contains(r"| Stays \| `a\|b` |"));

    project.write("../home/.config/bugjury/config.toml", "[backlog]\nmirror = ''\n");
    assert!(project.json("backlog sync", 0)["mirror"].as_str().unwrap().contains("/.local/state/bugjury/projects/"));

    // A copy of a closed item must not take its place.
    project.write(&path, "---\ntitle: Another\nstatus: done\n---\n");
    assert!(project.run("backlog sync").exits(4).stderr.contains("which is taken"));
    assert!(project.read(format!(".bugjury/backlog/archive/{closed}.md")).contains("Goes"));
}

#[test]
fn two_branches_that_each_add_items_merge_with_no_conflict() {
    let project = Project::empty();
    project.commit("Start", &[]);
    for branch in ["left", "right"] {
        project.git(&["checkout", "-q", "-b", branch, "main"]);
        sweep(&project, &format!("HIGH: the {branch} loop never sleeps\nBug: the {branch} export skips a row"));
        project.json("backlog sync", 0);
        project.write(".bugjury/.no-capture", "");
        project.commit("Capture", &[]);
        std::fs::remove_file(project.root.join(".bugjury/.no-capture")).unwrap();
    }
    project.git(&["merge", "-q", "--no-edit", "left"]);
    assert_eq!(project.json("backlog sync", 0)["open"], 2);
    assert_eq!((project.git(&["status", "--short"]), project.git(&["ls-files"]).lines().count()), (String::new(), 5));
}

#[test]
fn a_finding_that_two_branches_captured_is_open_once_after_a_sync_and_a_ruling_on_either_stands() {
    let project = Project::empty();
    project.commit("Start", &[]);
    for branch in ["left", "right"] {
        project.git(&["checkout", "-q", "-b", branch, "main"]);
        let swept =
            sweep(&project, "HIGH: the loop never sleeps\nLOW: the pool never closes\nBug: the export skips a row");
        if branch == "left" {
            project.json(&format!("backlog drop {}", swept["backlog"][0]), 0);
            project.json(&format!("backlog reject {}", swept["review"][0]), 0);
        }
        project.commit("Capture", &[]);
    }
    project.git(&["merge", "-q", "--no-edit", "left"]);
    let closed = project.json("backlog sync", 0)["duplicates"].take();
    assert_eq!(closed.as_array().unwrap().len(), 3);
    assert_eq!(project.json("backlog sync", 0)["duplicates"], json!([]));
    assert_eq!(listed(&project, "--status open,proposed"), ["the pool never closes"]);
}

#[test]
fn an_import_keeps_ids_statuses_and_hashes_so_that_nothing_is_captured_again() {
    let project = Project::empty();
    let item = |id, title, status, hash| {
        format!(
            "---\nid: {id}\nschema_version: 1\ntitle: {title}\nstatus: {status}\npriority: P1\nbucket: planned\n\
             provenance:\n  source: auto-finding-sweep\n  ref: finding-hash:{hash}\nevidence: []\n---\n\nNotes.\n"
        )
    };
    // Its titles lose their underscores, and it hashes a structured finding by its evidence.
    let first = item("DEMO-AUDIT-001", "loadcfg() drops a key", "in-progress", "570ff82102299a0b");
    project.write(".build-loop/backlog/items/DEMO-AUDIT-001.md", &first);
    project.write(
        ".build-loop/backlog/archive/DEMO-AUDIT-002.md",
        item("DEMO-AUDIT-002", "Pages", "dropped", "3487e7ee194c8c2b"),
    );
    project.write(
        ".build-loop/proposals/auto-finding-1-7b88b5acff044f0d.md",
        "---\nid: 7b88b5acff044f0d\nfinding_hash: 7b88b5acff044f0d\ntitle: pool close() has a deadlock\n---\n",
    );
    project.refuses("backlog import ../home", "INPUT-INVALID", "no build-loop backlog");
    let imported = project.json("backlog import .build-loop/backlog", 0);
    assert_eq!(
        json!([imported["backlog"], imported["review"]]),
        json!([["DEMO-AUDIT-001", "DEMO-AUDIT-002"], ["7b88b5acff044f0d"]])
    );
    assert_eq!(project.json("backlog import .", 0)["skipped_dup"], 3);
    assert_eq!(each(&project.json("backlog list --all", 0)["items"], "status"), ["in-progress", "dropped"]);
    assert!(project.read(".bugjury/backlog/items/DEMO-AUDIT-001.md").contains("bucket: planned"));
    assert_eq!(project.read(".build-loop/backlog/items/DEMO-AUDIT-001.md"), first);

    let again = "HIGH: `load_cfg()` drops a key\nThe pool_close() has a deadlock. Look at it.\n\
        {\"severity\":\"low\",\"title\":\"page() takes -1\",\"evidence\":\"n is unchecked\"}";
    let swept = sweep(&project, again);
    assert_eq!(json!([swept["candidates"], swept["skipped_dup"]]), json!([3, 3]));
}

#[test]
fn a_hunt_files_each_confirmed_bug_once_with_its_evidence_unless_told_not_to_or_in_ci() {
    let server = Server::start(script::cart);
    let project = Project::cart().openai(&server);
    project.json("hunt --no-capture", 0);
    let project = project.env("CI", "true");
    project.json("hunt", 0);
    assert!(!project.root.join(".bugjury").exists());

    let project = project.env("CI", "");
    project.write(".bugjury/backlog", "a file, where the folder should be");
    assert!(project.run("hunt").exits(0).stderr.contains("not all in the backlog"));
    std::fs::remove_file(project.root.join(".bugjury/backlog")).unwrap();
    let report = project.json("runs resume last", 0);
    let items = project.json("backlog list", 0)["items"].take();
    assert_eq!(each(&items, "title"), [script::SKIPS, script::DIVIDES]);
    assert_eq!(items[0]["provenance"]["ref"], format!("hunt-bug:{}", report["bugs"][0]["id"].as_str().unwrap()));
    assert!(project.run(&format!("backlog show {}", items[0]["id"])).stdout.contains("voted 5-0. cart.py:2 slices"));

    project.json(&format!("backlog drop {}", items[1]["id"]), 0);
    project.json("hunt", 0);
    assert_eq!(listed(&project, "--all").len(), 2);
}
