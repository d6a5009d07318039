//! Installing the hook in an agent's settings, and taking it out.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::Project;

const THEIRS: &str = "{\r\n\t// mine\r\n\t\"big\": 12345678901234567890123,\r\n\t\"hooks\": {\r\n\t\t\"Stop\": [\r\n\t\t\t\
    {\"hooks\": [{\"type\": \"command\", \"command\": \"say done\"}]}\r\n\t\t],\r\n\t\t\"PreToolUse\": []\r\n\t}\r\n}\r\n";

#[test]
fn installing_twice_changes_nothing_and_uninstalling_gives_the_file_back() {
    let project = Project::empty();
    let real = project.home.join("dotfiles/settings.json");
    project.write(&real, THEIRS);
    std::fs::set_permissions(&real, std::fs::Permissions::from_mode(0o600)).unwrap();
    std::fs::create_dir(project.home.join(".claude")).unwrap();
    std::os::unix::fs::symlink(&real, project.home.join(".claude/settings.json")).unwrap();

    assert_eq!(project.json("install hook --user", 0)["written"], json!([real]));
    let installed = project.read(&real);
    assert!(installed.matches("capture --hook").count() == 3 && installed.contains("say done"), "{installed}");
    assert_eq!(project.json("install hook --user", 0)["written"], json!([]));
    assert_eq!(project.read(&real), installed);
    project.json("uninstall hook --user", 0);
    assert_eq!((project.read(&real).as_str(), real.metadata().unwrap().permissions().mode() & 0o777), (THEIRS, 0o600));
}

#[test]
fn the_hook_is_for_the_agents_in_use_and_names_the_binary_as_it_can_be_found() {
    let project = Project::empty();
    let command = |project: &Project, file, event: &str| {
        serde_json::from_str::<Value>(&project.read(file)).unwrap()["hooks"][event][0]["hooks"][0]["command"].take()
    };
    project.json("install hook", 0);
    assert_eq!(
        command(&project, ".claude/settings.json", "Stop"),
        concat!(env!("CARGO_BIN_EXE_bugjury"), " capture --hook")
    );
    assert!(!project.root.join(".gemini").exists());

    std::fs::create_dir(project.home.join(".gemini")).unwrap();
    let folder = std::path::Path::new(env!("CARGO_BIN_EXE_bugjury")).parent().unwrap();
    let project = project.env("PATH", folder.to_str().unwrap());
    project.json("install hook", 0);
    assert_eq!(project.read(".claude/settings.json").matches("\"bugjury capture --hook\"").count(), 3);
    assert_eq!(command(&project, ".gemini/settings.json", "AfterAgent"), "bugjury capture --hook");
    assert!(project.run("install hook --agent codex").exits(0).stdout.contains("trust"));
}

#[test]
fn a_command_that_somebody_has_added_to_is_theirs() {
    let project = Project::empty();
    let theirs = THEIRS.replace("say done", "./lint.sh; bugjury capture --hook");
    project.write(".claude/settings.json", &theirs);
    project.json("install hook", 0);
    assert_eq!(project.read(".claude/settings.json").matches("capture --hook").count(), 3);
    assert!(project.run("uninstall hook").exits(0).stdout.contains("A command of your own"));
    assert_eq!(project.read(".claude/settings.json"), theirs);
}

#[test]
fn broken_settings_are_named_and_no_file_is_written() {
    let project = Project::empty();
    project.write(".claude/settings.json", "{}");
    for (broken, cause) in [
        ("{\"a\": 1\n\"b\": 2}", "line 1"),
        ("[]", "no JSON object"),
        ("{\"hooks\": []}", "`hooks`"),
        ("{\"hooks\": {\"SessionEnd\": 1}}", "`hooks`"),
    ] {
        project.write(".gemini/settings.json", broken);
        project.refuses("install hook", "INSTALL-CONFLICT", cause);
        assert_eq!([project.read(".gemini/settings.json"), project.read(".claude/settings.json")], [broken, "{}"]);
    }
    std::os::unix::fs::symlink(&project.home, project.root.join(".codex")).unwrap();
    project.refuses("install hook --agent codex", "INSTALL-CONFLICT", "through a link");
}
