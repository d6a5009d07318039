//! What is hunted, and what a model is told of it.

use serde_json::{Value, json};

use crate::support::{Project, Say, Server, each, script};

fn files(project: &Project, arguments: &str) -> Value {
    project.json(&format!("hunt --dry-run {arguments}"), 0)["scope"]["files"].take()
}

#[test]
fn each_scope_takes_its_own_files() {
    let project = Project::with_change(&[("old.py", "1\n"), (".gitignore", "ignored.py\n")], &[("first.py", "2\n")]);
    project.commit("Second", &[("src/second.py", "3\n")]);
    project.git(&["checkout", "-q", "main"]);
    project.commit("Main moves on", &[("upstream.py", "4\n")]);
    project.git(&["checkout", "-q", "work"]);
    project.write("staged.py", "5\n");
    project.git(&["add", "staged.py"]);
    ["old.py", "src/untracked.py", "ignored.py"].iter().for_each(|path| project.write(path, "6\n"));
    let status = project.git(&["status", "--porcelain"]);

    for (arguments, expected) in [
        ("", json!(["first.py", "src/second.py"])),
        ("main...work", json!(["first.py", "src/second.py"])),
        ("main..work", json!(["first.py", "src/second.py", "upstream.py"])),
        ("--base HEAD~1", json!(["src/second.py"])),
        ("HEAD~1", json!(["first.py"])),
        ("main~1", json!([".gitignore", "old.py"])),
        ("--staged", json!(["staged.py"])),
        ("--uncommitted", json!(["old.py", "src/untracked.py", "staged.py"])),
        ("--with-uncommitted", json!(["first.py", "old.py", "src/second.py", "src/untracked.py", "staged.py"])),
        ("src", json!(["src/second.py", "src/untracked.py"])),
        ("-C src second.py ../old.py", json!(["old.py", "src/second.py"])),
    ] {
        assert_eq!(files(&project, arguments), expected, "{arguments}");
    }
    assert_eq!(project.git(&["status", "--porcelain"]), status, "the index and the tree are untouched");

    let left_out =
        |arguments| project.json(&format!("hunt --dry-run {arguments}"), 0)["scope"]["uncommitted_left_out"].take();
    assert_eq!(left_out(""), json!(["old.py", "staged.py", "src/untracked.py"]));
    assert_eq!(left_out("--staged"), json!(["old.py", "src/untracked.py"]));
}

#[test]
fn the_remotes_default_branch_comes_before_main() {
    let project = Project::cart();
    let base = || project.json("hunt --dry-run", 0)["scope"]["base_ref"].take();
    assert_eq!(base(), "main");
    project.git(&["update-ref", "refs/remotes/origin/main", "main"]);
    assert_eq!(base(), "origin/main");
    project.git(&["update-ref", "refs/remotes/origin/trunk", "main"]);
    project.git(&["symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk"]);
    assert_eq!(base(), "origin/trunk");
}

#[test]
fn no_change_needs_no_model_and_names_the_base_and_the_uncommitted_work() {
    let project = Project::cart();
    project.git(&["checkout", "-q", "main"]);
    project.write("draft.py", "1\n");
    let said = project.run("hunt").exits(0).stdout;
    assert!(said.starts_with("No changed files in main...HEAD (base main, ") && said.contains("draft.py"), "{said}");
}

#[test]
fn a_wrong_scope_is_refused_by_its_cause() {
    let project = Project::with_change(&[("main", "a file\n"), (".gitignore", "ignored\n")], &[("a.py", "1\n")]);
    project.write("ignored", "1\n");
    project.refuses("hunt --base mian", "UNKNOWN-REVISION", "`mian`");
    project.refuses("hunt --base=--all", "UNKNOWN-REVISION", "`--all`");
    project.refuses("hunt main...nowhere", "UNKNOWN-REVISION", "`nowhere`");
    project.refuses("hunt nothing.py", "UNKNOWN-REVISION", "No file or folder");
    project.refuses("hunt main", "AMBIGUOUS-SCOPE", "./main");
    project.refuses("hunt ignored", "EMPTY-SCOPE", "ignored");
    project.refuses("hunt ../home", "EMPTY-SCOPE", "outside");
    project.refuses("hunt -C ../home", "NOT-A-REPOSITORY", "home");
    project.refuses("hunt --staged --uncommitted", "USAGE", "--staged");
    assert_eq!((files(&project, "./main"), files(&project, "work^0")), (json!(["main"]), json!(["a.py"])));

    project.git(&["checkout", "-q", "--orphan", "stranger"]);
    project.commit("Unrelated", &[]);
    project.refuses("hunt", "NO-MERGE-BASE", "share no history");
    project.git(&["branch", "-m", "main", "trunk"]);
    project.refuses("hunt", "NO-BASE", "--base");
}

#[test]
fn a_shallow_clone_says_how_to_deepen_it() {
    let project = Project::cart();
    let origin = format!("file://{}", project.root.display());
    project.git(&["clone", "-q", "--depth=1", "--no-single-branch", &origin, "../both"]);
    project.git(&["-C", "../both", "remote", "set-head", "origin", "main"]);
    project.git(&["clone", "-q", "--depth=1", &origin, "../one"]);
    project.git(&["-C", "../one", "remote", "set-head", "origin", "--delete"]);
    for line in ["-C ../both hunt", "-C ../one hunt", "-C ../one hunt HEAD", "-C ../one hunt HEAD~1..HEAD"] {
        project.refuses(line, "SHALLOW-CLONE", "git fetch --unshallow");
    }
}

#[test]
fn a_repository_with_no_commits_can_hunt_its_files() {
    let project = Project::empty();
    assert_eq!(files(&project, "--uncommitted"), json!([]));
    project.write("a.py", "1\n");
    project.refuses("hunt", "NO-COMMITS", "--uncommitted");
    assert_eq!((files(&project, "--uncommitted"), files(&project, "--staged")), (json!(["a.py"]), json!([])));
    assert!(project.shared_prompt("a.py").contains("a bug need not be new"));
}

#[test]
fn a_linked_worktree_hunts_its_own_branch_into_the_shared_journal() {
    let project = Project::cart();
    project.git(&["worktree", "add", "-q", "-b", "other", "../linked", "main"]);
    project.write("../linked/sub/new.py", "1\n");
    assert_eq!(files(&project, "-C ../linked/sub --uncommitted"), json!(["sub/new.py"]));
    project.json("-C ../linked hunt --uncommitted --model host", 3);
    assert_eq!(each(&project.json("runs list", 0)["runs"], "branch"), ["other"]);
}

#[test]
fn files_that_need_no_review_are_listed_as_skipped() {
    let before = [
        (".gitattributes", "api/** linguist-generated\n"),
        ("handmade.go", "package a\n"),
        ("moved.py", "a\nb\nc\nd\n"),
    ];
    let project = Project::with_change(&before, &[]);
    project.git(&["rm", "-q", "moved.py"]);
    let mark = "// Code generated by a tool. DO NOT EDIT.\n";
    project.commit(
        "Add things",
        &[
            (".bugjury/backlog/items/one.md", "ours"),
            (".bugjury/config.toml", "[hunt]\nexclude = ['*.snap']\n"),
            (".env", "A=1"),
            ("Cargo.lock", "1"),
            ("a.snap", "1"),
            ("api/client.ts", "1"),
            ("handmade.go", mark),
            ("logo.png", "\0"),
            ("mock.go", mark),
            ("vendor/lib.go", "1"),
            ("vendor/moved.py", "a\nb\nc\nd\ne\n"),
        ],
    );
    let scope = project.json("hunt --dry-run", 0)["scope"].take();
    assert_eq!(scope["files"], json!([".bugjury/config.toml", "handmade.go", "vendor/moved.py"]));
    assert_eq!(
        each(&scope["skipped"], "reason"),
        ["secret", "lock", "excluded", "generated", "binary", "generated", "vendored"]
    );
    assert_eq!(files(&project, "mock.go .env"), json!(["mock.go"]));
}

#[test]
fn in_ci_a_change_cannot_exclude_itself() {
    let project = Project::with_change(&[], &[("a.py", "1\n"), (".bugjury/config.toml", "[hunt]\nexclude = ['*']\n")]);
    assert_eq!(files(&project, ""), json!([]));
    assert_eq!(files(&project.env("CI", "true"), ""), json!([".bugjury/config.toml", "a.py"]));
}

#[test]
fn conventions_are_those_of_the_base_and_of_the_changed_folders() {
    let rules = [("AGENTS.md", "ROOT RULE"), ("src/CLAUDE.md", "NEAR RULE"), ("docs/CLAUDE.md", "FAR RULE")];
    let project = Project::with_change(&rules, &[("src/deep/a.py", "1\n"), ("src/AGENTS.md", "LATE RULE")]);
    let prompt = project.shared_prompt("");
    let header = prompt.split("## The diff").next().unwrap();
    assert_eq!(
        ["ROOT", "NEAR", "FAR", "LATE"].map(|rule| header.contains(&format!("{rule} RULE"))),
        [true, true, false, false]
    );
    assert!(header.contains("* Do the work"));
}

#[test]
fn odd_files_and_hostile_git_settings_give_a_plain_diff() {
    let long = "one\ntwo\nthree\nfour\nfive\n";
    let before = [
        ("old name.py", long),
        ("gone.py", "bye\n"),
        ("crlf.py", "a\r\nb\r\n"),
        (".gitattributes", "*.py -diff\n*.txt diff=spy\n"),
    ];
    let project = Project::with_change(&before, &[("crlf.py", "a\r\nB\r\n"), ("-dash \"q\"\nü.txt", "odd\n")]);
    project.git(&["mv", "old name.py", "new name.py"]);
    project.git(&["rm", "-q", "gone.py"]);
    project.write("latin.txt", b"caf\xe9\n");
    let token = ["ghp_", "a1B2c3D4e5F6g7H8i9J0a1B2c3D4e5F6g7H8"].concat();
    project.commit("More", &[("new name.py", &long.replace("five", "5")), ("keys.py", &format!("login('{token}')\n"))]);
    let spy = "touch ran; false";
    for (key, value) in [
        ("diff.external", spy),
        ("diff.spy.textconv", spy),
        ("core.fsmonitor", spy),
        ("diff.noprefix", "true"),
        ("diff.renames", "false"),
        ("color.ui", "always"),
    ] {
        project.git(&["config", key, value]);
    }
    let prompt = project.shared_prompt("--with-uncommitted");
    let unlabelled = regex::Regex::new("(masked secret) [0-9a-f]{6}").unwrap().replace_all(&prompt, "$1 LABEL");
    insta::assert_snapshot!(&unlabelled[unlabelled.find("# The change").unwrap()..]);
    assert!(!project.root.join("ran").exists());
}

#[test]
fn a_bug_in_a_file_with_an_odd_name_is_confirmed_under_that_name() {
    use std::os::unix::ffi::OsStrExt;

    let project = Project::with_change(&[], &[]);
    let names = ["app/[id]/my page (1).tsx", "naïve:2.py", "line\nbreak.py", "bad\\xff.py"];
    names[..3].iter().for_each(|name| project.write(name, "x = 1\n"));
    // Linux allows a name that is not UTF-8. Elsewhere the name is spelled out.
    project.write(
        std::ffi::OsStr::from_bytes(if cfg!(target_os = "linux") { b"bad\xff.py" } else { names[3].as_bytes() }),
        "x = 1\n",
    );
    let server = Server::start(move |asked| match asked.call.as_str() {
        "rapid-0" => {
            Say::Submit(script::bugs(names.map(|name| script::finding(&name.replace('\n', "\\n"), 1, "wrong", "high"))))
        }
        call if call.starts_with("vote") => {
            let task = asked.task();
            let place = task.lines().find_map(|line| line.strip_prefix("Place: ")).unwrap();
            Say::Submit(script::vote(false, &format!("It is there (see {place}).")))
        }
        _ => script::nothing(asked),
    });
    let report = project.openai(&server).json("hunt --uncommitted", 0);
    assert_eq!(each(&report["bugs"], "file"), [names[0], names[3], names[2], names[1]]);
}

#[test]
fn a_big_diff_is_sharded_and_every_line_reaches_a_scanner() {
    let body =
        |file: usize| (0..300).map(|line| format!("value_{file}_{line} = compute({line})\n")).collect::<String>();
    let server = Server::start(script::nothing);
    let project = Project::with_change(&[(".bugjury/config.toml", "[models]\ncontext = 8192\n")], &[]).openai(&server);
    (0..6).for_each(|file| project.write(format!("f{file}.py"), body(file)));
    let shards = project.json("hunt --uncommitted --dry-run", 0)["shards"].as_array().unwrap().len();
    assert_eq!(server.count(), 0);

    let report = project.json("hunt --uncommitted", 0);
    assert!(shards > 5 && report["stats"]["rapid_spawned"] == shards, "{shards} {report}");
    let scanned: String = server
        .asked()
        .iter()
        .filter(|asked| asked.call.starts_with("rapid"))
        .map(|asked| asked.last_message())
        .collect();
    assert!((0..6).all(|file| body(file).lines().all(|line| scanned.contains(line))));
}

#[test]
fn what_is_past_a_size_limit_is_uncovered_or_refused() {
    let server = Server::start(script::nothing);
    let project =
        Project::with_change(&[], &[("small.py", "1\n"), ("huge.sql", &"insert;\n".repeat(300_000))]).openai(&server);
    for line in ["hunt", "hunt huge.sql"] {
        assert_eq!(each(&project.json(line, 4)["uncovered"], "file"), ["huge.sql"]);
    }
    (0..5001).for_each(|number| project.write(format!("many/{number}.py"), "1\n"));
    project.refuses("hunt --uncommitted", "DIFF-TOO-LARGE", "5001 files");
}
