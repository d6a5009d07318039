//! What ordinary projects need is there for their tests, though all else is hidden.

#![cfg(target_os = "linux")]

use std::os::unix::fs::symlink;

use crate::support::shop::{CARGO, GO, JEST, NODE, SHELL, Shop, VITEST, statuses};
use crate::support::{Project, Ran};

const GOOD: &str = "passed not_run passed passed not_run";

#[track_caller]
fn check(project: &Project, shop: Shop) {
    project.patch(&[(shop.source, &shop.with("a + b"))]);
    assert_eq!(statuses(&project.json(&format!("{} --check", shop.judging()), 0)), GOOD);
}

/// Every test of the project first runs these lines, and ends if one fails.
fn requiring(project: &Project, settings: &str, lines: &str) {
    let config = format!("[bug]\ntest = 'sh -e needs.sh && unset LD_DEBUG && sh {{file}}'\n{settings}");
    project.commit("Need", &[(".bugjury/config.toml", &config), ("needs.sh", lines)]);
}

#[test]
fn toolchains_are_found_through_shims_links_and_build_variables() {
    for project in [SHELL.reproduced(), SHELL.reproduced().without_bubblewrap()] {
        let at = |path: &str| project.home.join(path);
        // A version manager, an installation with its library, a profile of links into a store, and a compiler's headers.
        project.write_program(
            at(".manager/shims/shimmed"),
            &format!("exec {}", at(".manager/versions/1/bin/real").display()),
        );
        project.write_program(at(".manager/versions/1/bin/real"), ":");
        project.write_program(at("tools/v2/bin/installed"), "cat \"$(dirname \"$0\")/../lib/data\" > /dev/null");
        project.write_program(
            at("store/abc/bin/linked"),
            &format!("cat {} > /dev/null", at("store/abc/share/data").display()),
        );
        for data in ["tools/v2/lib/data", "store/abc/share/data", "headers/a.h"] {
            project.write(at(data), "");
        }
        std::fs::create_dir_all(at("store/profile/bin")).unwrap();
        symlink(at("store/abc/bin/linked"), at("store/profile/bin/linked")).unwrap();
        symlink("store/profile", at(".profile-link")).unwrap();
        requiring(&project, "", "shimmed; installed; linked; cat \"${CFLAGS#-O2 -I}/a.h\"; touch ~/cache\n");
        let folders = [".manager/shims", "tools/v2/bin", ".profile-link/bin"].map(at);
        let flags = format!("-O2 -I{}", at("headers").display());
        let project = folders.iter().fold(project, |project, folder| project.first_on_path(folder.to_str().unwrap()));
        check(&project.env("CFLAGS", &flags), SHELL);
    }
}

#[test]
fn a_project_sets_literals_and_shares_its_own_folders_and_only_the_user_adds_more() {
    for project in [SHELL.reproduced(), SHELL.reproduced().without_bubblewrap()] {
        let outside = project.home.join("corpus");
        project.write(outside.join("a"), "");
        project.write(".gitignore", "data\n");
        project.write("data/a", "");
        let written = project.home.join("written");
        // The loader writes to this file in whichever process gets the two variables.
        let settings = format!(
            "share = ['data', '{0}']\n[bug.env]\nMODE = '$MINE'\nSIZE = 3\nLD_DEBUG = 'statistics'\nLD_DEBUG_OUTPUT = '{1}'\n\
             [sandbox]\nvariables = ['MINE']\npaths = ['{0}']\n",
            outside.display(),
            written.display()
        );
        let own = "exec > /dev/null; cat data/a; [ \"$MODE $SIZE\" = '$MINE 3' ]";
        let project = project.env("MINE", "mine");
        requiring(
            &project,
            &settings,
            &format!("{own}; [ -z \"$MINE\" ]; if cat {}/a; then false; fi\n", outside.display()),
        );
        check(&project, SHELL);
        let is_log = |entry: std::fs::DirEntry| entry.path().with_extension("") == written;
        assert!(!std::fs::read_dir(&project.home).unwrap().flatten().any(is_log));

        project.write(project.home.join(".config/bugjury/config.toml"), "[sandbox]\npaths = ['~/corpus']\n");
        requiring(&project, &settings, &format!("{own}; [ $MINE = mine ]; cat {}/a ~/corpus/a\n", outside.display()));
        check(&project.env("BUGJURY_SANDBOX_VARIABLES", "OTHER,MINE"), SHELL);
    }
}

#[test]
fn a_path_dependency_is_lent_with_its_tracked_files_alone() {
    for project in [CARGO.reproduced(), CARGO.reproduced().without_bubblewrap()] {
        project.write("../libs/Cargo.toml", "[workspace]\nmembers = ['money']\npackage.version = '1.0.0'\n");
        project.write(
            "../libs/money/Cargo.toml",
            "[package]\nname = 'money'\nversion.workspace = true\nedition = '2021'\n",
        );
        project.write("../libs/money/src/lib.rs", "pub const EIGHT: i64 = 8;\n");
        for line in ["init -q", "add -A"] {
            project.git(&[&["-C", "../libs"], &line.split(' ').collect::<Vec<_>>()[..]].concat());
        }
        project.write("../libs/money/notes.txt", "private");
        let hidden = "assert_eq!(std::fs::read(\"../libs/money/notes.txt\").unwrap_or_default(), []);\n    assert_eq!(";
        let [_, file, text] = CARGO.test("doubles", "double(4)", "money::EIGHT");
        let manifest = format!("{}[dependencies]\nmoney = {{ path = '../libs/money' }}\n", CARGO.others[0].1);
        project.commit("Depend", &[("Cargo.toml", &manifest), (&file, &text.replace("assert_eq!(", hidden))]);
        check(&project, CARGO);
    }
}

#[test]
fn the_other_runners_work_under_landlock() {
    for shop in [GO, NODE, VITEST, JEST] {
        check(&shop.reproduced().without_bubblewrap(), shop);
    }
}

#[test]
fn a_checkout_that_the_system_has_cleared_away_is_set_up_again() {
    let project = SHELL.reproduced();
    requiring(&project, "setup = 'mkdir made && touch made/a'\n", "cat made/a\n");
    check(&project, SHELL);
    let mut ageing = project.command("find");
    Ran::of(ageing.args(["../tmp", "-type", "f", "-delete"]).spawn().unwrap()).exits(0);
    check(&project, SHELL);
}
