//! `init`, and the installer with what it installs.

use crate::support::{Project, Ran, Say, Server, script};

#[test]
fn init_installs_both_and_checks_the_model() {
    let server = Server::start(|_| Say::Submit(script::vote(false, "loans.py:20")));
    let project = Project::cart().anthropic(&server);
    assert_eq!(project.json("init --agent claude", 0)["doctor"]["ok"], true);
    assert!(
        project.read(".claude/settings.json").contains("capture")
            && project.read(".claude/skills/bugjury/SKILL.md").contains("hunt")
    );
    let again = project.env("ANTHROPIC_API_KEY", "").with_only(&["git"]).run("init --agent claude").exits(1).stdout;
    assert!(again.starts_with("Up to date:") && again.contains("No model is set up."), "{again}");
}

#[test]
fn the_installer_puts_a_working_binary_its_manual_and_its_completions_in_place() {
    let project = Project::cart();
    let run = |program: &str, args: &[&str]| Ran::of(project.command(program).args(args).spawn().unwrap());
    let dist = project.home.join("dist");
    let pack = concat!(env!("CARGO_MANIFEST_DIR"), "/release/pack.sh");
    run(pack, &[env!("CARGO_BIN_EXE_bugjury"), dist.to_str().unwrap(), &format!("file://{}", dist.display())]).exits(0);
    assert!(run("sh", &["../home/dist/install.sh"]).exits(0).stdout.starts_with("Installed bugjury "));
    assert!(run("../home/.local/bin/bugjury", &["hunt", "--dry-run"]).exits(0).stdout.contains("cart.py"));
    assert!(project.read("../home/.local/share/man/man1/bugjury-hunt.1").contains(r"\-\-prove"));
    let complete = "source ~/.local/share/bash-completion/completions/bugjury; COMP_WORDS=(bugjury hunt --pro); COMP_CWORD=2; \
        _bugjury bugjury --pro hunt; echo $COMPREPLY";
    assert_eq!(run("bash", &["-c", complete]).exits(0).stdout, "--prove\n");

    run("sh", &["-c", "rm -r ~/.local; for file in ~/dist/*.gz; do echo x >> $file; done"]).exits(0);
    assert!(
        run("sh", &["../home/dist/install.sh"]).exits(1).stderr.contains("checksum")
            && !project.home.join(".local").exists()
    );
}
