//! In Chromium, driven by the scripts in `tests/browser/`.

use std::io::{BufRead, BufReader};
use std::sync::Arc;

use super::client::Served;
use super::{HOSTILE, showcase, three_bugs};
use crate::support::script::{self, bugs, finding, vote};
use crate::support::shop::{SHELL, writes};
use crate::support::{Project, Ran, Say, Server, said, until};

/// `on_cue` gets each line that the script prints.
fn drive(project: &Project, script: &str, arguments: &[&str], mut on_cue: impl FnMut(&str)) {
    let packages =
        std::env::var("BUGJURY_TEST_BROWSER").expect("BUGJURY_TEST_BROWSER names the folder that npm installed to");
    let mut node = project.command("node");
    node.arg(format!("{}/tests/browser/{script}.cjs", env!("CARGO_MANIFEST_DIR"))).args(arguments);
    node.env("BUGJURY", env!("CARGO_BIN_EXE_bugjury"))
        .env("NODE_PATH", format!("{packages}/node_modules"))
        .envs(std::env::var("BUGJURY_TEST_SHOTS").map(|to| ("SHOTS", to)));
    let mut child = node.spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).lines().for_each(|cue| on_cue(&cue.unwrap()));
    Ran::of(child).exits(0);
}

#[test]
#[ignore = "needs chromium on PATH, and playwright-core and axe-core in BUGJURY_TEST_BROWSER"]
fn a_person_follows_a_live_hunt_and_takes_its_bug_to_a_landed_fix() {
    let unseen = Arc::new(());
    let gate = Arc::downgrade(&unseen);
    let server = Server::start(move |asked| {
        // One jury stays out until the browser has seen it sitting.
        if asked.call.starts_with("vote") && !asked.call.ends_with(['0', '1']) && asked.task().contains("50.00") {
            tokio::task::block_in_place(|| until(|| gate.upgrade().is_none()));
        }
        showcase::model(asked)
    });
    let project = showcase::project().anthropic(&server);
    let browser = project.home.join("browser");
    let opened = project.home.join("opened");
    project.write_program(browser.clone(), "echo \"$1\" > ~/opening && mv ~/opening ~/opened");
    let project = project.env("BROWSER", browser.to_str().unwrap());
    let site = Served::of(project.spawn("serve"));
    let mut hunt = None;
    let mut unseen = Some(unseen);
    until(|| opened.exists());
    drive(&project, "journey", &[&site.link, project.read(&opened).trim()], |cue| match cue {
        "watching" => hunt = Some(project.spawn("hunt --prove")),
        "seen" => drop(unseen.take()),
        _ => panic!("{cue}"),
    });
    Ran::of(hunt.unwrap()).exits(0);
    let bug = project.json("bug show total-skips-first-item", 0);
    assert!(bug["verdict"] == "verified" && bug["landed"] == true, "{bug}");
    assert!(project.read(showcase::CART).contains("return sum(prices)\n"));
    assert_eq!(project.json("backlog show p1", 0)["priority"], "P1");
}

#[test]
#[ignore = "needs chromium on PATH, and playwright-core and axe-core in BUGJURY_TEST_BROWSER"]
fn a_finding_titled_with_html_or_a_script_link_stays_text_in_a_browser() {
    let server = Server::start(|asked| match &*asked.call {
        "rapid-0" => Say::Submit(bugs([finding("cart.py", 2, HOSTILE, "high")])),
        call if call.starts_with("vote") => Say::Submit(vote(false, &format!("cart.py:2 {HOSTILE}"))),
        _ => script::nothing(asked),
    });
    let project = Project::cart().anthropic(&server);
    let report = project.home.join("report.html");
    project.write(&report, project.run("hunt --format html").exits(0).stdout);
    let site = Served::start(&project);
    let mut pages = 0;
    drive(&project, "hostile", &[&site.link, HOSTILE, report.to_str().unwrap()], |_| pages += 1);
    assert_eq!(pages, 6);
}

#[test]
#[ignore = "needs chromium on PATH, and playwright-core and axe-core in BUGJURY_TEST_BROWSER"]
fn a_slip_in_the_backlog_is_undone_and_an_old_tab_overwrites_nothing() {
    let project = Project::empty();
    let more = [("a", "status: in-progress\n"), ("b", ""), ("c", ""), ("d", "file: cart.py\nline: 70\n"), ("e", "")];
    for (id, more) in more {
        let text = format!("---\ntitle: Finding {id}\n{more}---\n\n\tindented\n</textarea>\n");
        project.write(format!(".bugjury/backlog/items/{id}.md"), text);
    }
    for id in ["p1", "p2", "p3"] {
        project.write(format!(".bugjury/proposals/{id}.md"), format!("---\ntitle: Finding {id}\n---\n"));
    }
    project.write("transcript.jsonl", said("HIGH: the retry loop never sleeps"));
    project.json("install hook", 0);
    drive(&project, "backlog", &[], |cue| panic!("{cue}"));
}

#[test]
#[ignore = "needs chromium on PATH, and playwright-core and axe-core in BUGJURY_TEST_BROWSER"]
fn a_hunt_goes_on_after_a_limit_and_an_outage_and_every_result_can_be_opened() {
    let project = Project::cart();
    // Seven folders that all import each other.
    for own in 0..7 {
        let imports: String =
            (0..7).filter(|other| *other != own).map(|other| format!("import part{other}.code\n")).collect();
        project.write(format!("part{own}/code.py"), imports);
    }
    let outage = project.home.join("outage");
    project.write(&outage, "");
    let flag = outage.clone();
    let server = Server::start(move |asked| match asked.call.starts_with("vote") && flag.exists() {
        true => Say::error(500, "the GPU fell over"),
        false => script::cart(asked),
    });
    drive(&project.anthropic(&server), "runs", &[outage.to_str().unwrap()], |cue| panic!("{cue}"));
    assert_eq!(server.asked_of("rapid-0").len(), 1);
}

#[test]
#[ignore = "needs chromium on PATH, and playwright-core and axe-core in BUGJURY_TEST_BROWSER"]
fn a_bug_of_a_fresh_clone_is_stopped_resumed_and_reworded() {
    let server = Server::start(|asked| {
        let (mut files, answer) = SHELL.work(&asked.call);
        if asked.body.to_string().contains("it ends") {
            files[0].1.insert_str(0, "sleep 600\n");
        }
        writes(asked, (files, answer))
    });
    let project = SHELL.project().anthropic(&server);
    project.json("bug 'total hangs' --expected 'it ends' --no-run", 0);
    drive(&project, "bugs", &[], |cue| panic!("{cue}"));
}

#[test]
#[ignore = "needs chromium on PATH, and playwright-core and axe-core in BUGJURY_TEST_BROWSER"]
fn several_findings_get_one_yes_and_land_on_the_named_branch_after_a_conflict() {
    let server = Server::start(three_bugs::model);
    let project = three_bugs::project().anthropic(&server);
    drive(&project, "fixes", &[], |cue| panic!("{cue}"));
    assert_eq!(project.titles(), ["half is wrong"]);
}
