//! The diagnostic log.

use crate::support::{Project, Say, Server, script};

const KEY: &str = "a-made-up-key-that-no-pattern-knows";

#[test]
fn the_log_is_off_until_it_is_asked_for_and_leaves_standard_output_alone() {
    let server = Server::start(script::cart);
    let project = Project::cart().anthropic(&server);
    assert_eq!(project.run("hunt --quiet").exits(0).stderr, "");

    let verbose = project.run("hunt --fresh --verbose --json").exits(0);
    script::assert_cart_result(&verbose.json());
    assert!(
        ["created a run", "sending a request"].iter().all(|line| verbose.stderr.contains(line)),
        "{}",
        verbose.stderr
    );

    let chosen = project.env("RUST_LOG", "bugjury_engine::run=info").run("hunt --fresh --quiet").exits(0).stderr;
    assert!(chosen.contains("created a run") && !chosen.contains("sending a request"), "{chosen}");
}

#[test]
fn no_key_and_no_terminal_escape_reaches_the_log_at_any_level() {
    let server = Server::start(|_| Say::error(401, &format!("\u{1b}[31m{KEY} is wrong")));
    let project = Project::cart().anthropic(&server).env("ANTHROPIC_API_KEY", KEY).env("RUST_LOG", "trace");
    project.git(&["branch", KEY, "main"]);
    let log = project.run(&format!("hunt --base {KEY} --quiet --json")).exits(2).stderr;
    assert!(log.contains("got a reply") && log.contains("starting a program"), "{log}");
    assert!(!log.contains(KEY) && !log.contains('\u{1b}'), "{log}");
}
