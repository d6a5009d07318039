//! The scripts of the GitHub Action, against a release and a GitHub on loopback.

use axum::http::{StatusCode, Uri};
use serde_json::json;

use crate::support::experiment::{model_showing, shows_regression};
use crate::support::pull::Pull;
use crate::support::shop::PYTEST;
use crate::support::{Project, Ran, serve};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Runs a script as a step of a job, and returns it with the outputs that it set.
fn step(project: &Project, script: &str, variables: &[(&str, &str)]) -> (Ran, String) {
    project.write("../home/output", "");
    let mut command = project.command(script);
    command.env("RUNNER_TEMP", &project.home).env("GITHUB_OUTPUT", project.home.join("output"));
    (Ran::of(command.envs(variables.iter().copied()).spawn().unwrap()), project.read("../home/output"))
}

#[test]
fn the_releases_binary_is_taken_only_for_the_same_source_and_with_its_checksum() {
    let project = Project::empty();
    let shell = |line: &str| Ran::of(project.command("sh").args(["-c", line, ROOT]).spawn().unwrap()).exits(0);
    shell(
        r#"cp -r "$0"/action "$0"/release "$0"/Cargo.* "$0"/LICENSE-* . && mkdir src crates && echo one > src/main.rs"#,
    );
    // A script stands in for the binary, since packing the real one takes seconds and `release.rs` does that.
    project.write_program(project.home.join("binary"), "echo bugjury");
    shell("release/pack.sh ~/binary ~/dist unused");
    let dist = project.home.join("dist");
    let (url, _github) = serve(axum::Router::new().fallback(move |uri: Uri| async move {
        let folder = format!("/acme/bugjury/releases/download/v{}/", env!("CARGO_PKG_VERSION"));
        uri.path()
            .strip_prefix(&folder)
            .and_then(|name| std::fs::read(dist.join(name)).ok())
            .ok_or(StatusCode::NOT_FOUND)
    }));
    let download = |repository: &str, status: i32| {
        shell("rm -rf ~/bugjury");
        let variables = [("GITHUB_SERVER_URL", url.as_str()), ("REPOSITORY", repository)];
        let (ran, outputs) = step(&project, "action/download.sh", &variables);
        ran.exits(status);
        assert_eq!(outputs.contains("downloaded=true"), project.home.join("bugjury/bin/bugjury").exists());
        outputs.contains("downloaded=true")
    };
    assert!(download("acme/bugjury", 0));
    assert!(!download("acme/a-fork-with-no-release", 0));
    project.write("src/main.rs", "two\n");
    assert!(!download("acme/bugjury", 0));
    project.write("src/main.rs", "one\n");
    shell("for archive in ~/dist/*.gz; do echo x >> $archive; done");
    assert!(!download("acme/bugjury", 1));
    shell("rm ~/dist/*.gz");
    assert!(!download("acme/bugjury", 0));
}

/// `sudo` and `bwrap` are scripts here, which act as Ubuntu's are reported to.
#[test]
fn the_sandbox_is_set_up_on_githubs_runners_and_ones_own_are_left_alone() {
    let project = Project::empty().with_only(&["bash", "mv"]);
    project.write_program(project.home.join("bwrap"), "[ -e ~/allowed ]");
    let sudo = "echo \"$2 $3\" >> ~/done; case $2 in apt-get) mv ~/bwrap ~/bin;; sysctl) : > ~/allowed;; esac";
    project.write_program(project.home.join("bin/sudo"), sudo);
    let warns = |runner| {
        let (ran, _) = step(&project, &format!("{ROOT}/action/sandbox.sh"), &[("RUNNER_ENVIRONMENT", runner)]);
        ran.exits(0).stdout.starts_with("::warning::")
    };
    assert_eq!(["self-hosted", "github-hosted", "github-hosted"].map(warns), [true, false, false]);
    assert_eq!(project.read("../home/done"), "apt-get install\nsysctl --write\n");
}

#[test]
fn a_hunt_that_a_comment_starts_runs_none_of_a_forks_code() {
    let server = model_showing(shows_regression());
    let binaries = std::path::Path::new(env!("CARGO_BIN_EXE_bugjury")).parent().unwrap();
    let pull = Pull::of(PYTEST.regressed().anthropic(&server).first_on_path(binaries.to_str().unwrap()));
    pull.forge.lock().unwrap().ends["head"]["repo"] = json!({"full_name": "stranger/shop"});
    let variables = [("PULL", "7"), ("POST", "true"), ("CI", "true"), ("GITHUB_EVENT_NAME", "issue_comment")];
    step(&pull.project, &format!("{ROOT}/action/hunt.sh"), &variables).0.exits(0);
    assert!(pull.forge.lock().unwrap().summary().contains("No code was run."));
    assert!(server.count() > 0 && server.asked().iter().all(|asked| !asked.body["tools"].to_string().contains("run_")));
}
