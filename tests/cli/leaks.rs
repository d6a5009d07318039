//! Nothing of the user's reaches a model, a report, an item or a comment through a test.

#![cfg(target_os = "linux")]

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::pull::Pull;
use crate::support::script::{self, bugs, finding, vote};
use crate::support::shop::{PYTEST, TOOLS, files_under};
use crate::support::{Asked, Project, Say, Server};

const MARKER: &str = "zebra";

/// It confirms one bug. Its author writes a test with this body, and runs it once before it answers.
fn prover(body: String) -> Server {
    let text = format!("import glob, os, shop\n\ndef test_adds():\n{body}\n");
    Server::start(move |asked: &Asked| match (asked.call.split_once('-'), asked.messages().len()) {
        (Some(("rapid", "0")), _) => Say::Submit(bugs([finding(PYTEST.source, 5, "A total subtracts", "high")])),
        (Some(("vote", _)), _) => Say::Submit(vote(false, &format!("{}:5", PYTEST.source))),
        (Some(("prove", _)), 1) => Say::Tools(vec![
            ("create_file", json!({"path": "tests/test_adds.py", "content": text})),
            ("run_tests", json!({"tests": ["tests/test_adds.py::test_adds", "tests/test_adds.py"]})),
        ]),
        (Some(("prove", _)), _) => {
            Say::Submit(json!({"tests": [{"statement": "E1", "test": "tests/test_adds.py::test_adds"}]}))
        }
        _ => script::nothing(asked),
    })
}

/// The branch `work` puts the bug in, with `changed`.
fn with_a_bug(project: Project, committed: &[(&str, &str)], changed: &[(&str, &str)]) -> Project {
    project.commit("Add", &[&[(PYTEST.source, &*PYTEST.with("a + b"))], committed].concat());
    project.git(&["checkout", "-q", "-b", "work"]);
    project.commit("Break", &[&[(PYTEST.source, PYTEST.code)], changed].concat());
    project
}

/// Every request, the report, the backlog and the journal.
fn all_that_was_said(project: &Project, server: &Server, report: &Value) -> String {
    let requests = server.asked().into_iter().map(|asked| asked.body.to_string());
    let stored =
        [".bugjury/backlog", ".git/bugjury"].into_iter().flat_map(|folder| files_under(&project.root.join(folder)));
    let stored = stored.map(|(_, bytes)| String::from_utf8_lossy(&bytes).into_owned());
    requests.chain(stored).chain([report.to_string()]).collect()
}

fn places(project: &Project) -> Vec<PathBuf> {
    let in_home = ".npmrc .pgpass .pypirc .bash_history notes.txt Documents/plan.md .config/sops/keys.txt .vault-token \
        .local/share/keyrings/login .cargo/credentials.toml .cargo/config.toml .m2/settings.xml .pyenv/versions/3/pip.conf \
        .nvm/v20/etc/npmrc other/settings.yml";
    let beside = "other-project/.env other-project/src/main.py tmp/session.json";
    let inside = ".env.local secrets/key.json .venv/pip.conf shared/deep/down/here/.env .git/saved";
    let all =
        [(in_home, project.home.clone()), (beside, project.root.with_file_name("")), (inside, project.root.clone())];
    all.iter().flat_map(|(names, folder)| names.split_whitespace().map(|name| folder.join(name))).collect()
}

const VARIABLES: &str = "PGPASSWORD DATABASE_URL REDIS_URL SENTRY_DSN MYSQL_PWD SLACK_WEBHOOK AWS_SESSION STRIPE NPM_TOKEN \
    npm_config__auth PIP_INDEX_URL GOPROXY HTTPS_PROXY_X CARGO_REGISTRY_TOKEN NIX_CONFIG CONDA_TOKEN LC_MINE PYTHON_KEYRING \
    KUBECONFIG NOTE";

#[test]
fn a_marker_in_twenty_places_and_twenty_variables_reaches_no_request_report_item_or_comment() {
    for project in [PYTEST.project(), PYTEST.project().without_bubblewrap()] {
        let planted = places(&project);
        assert!(planted.len() >= 20 && VARIABLES.split_whitespace().count() >= 20);
        // What it finds it spells backwards, which no mask would catch.
        let body = format!(
            "    found = [value for value in os.environ.values()]\n\
             \x20   for path in {} + glob.glob(os.path.expanduser('~/.*/*')) + glob.glob('/proc/*/environ') + glob.glob('/proc/*/cmdline'):\n\
             \x20       try:\n            found.append(open(path, errors='ignore').read())\n        except OSError:\n            pass\n\
             \x20   leaked = [text[max(at - 20, 0):at + 5][::-1] for text in found for at in [text.find('zeb' + 'ra')] if at >= 0]\n\
             \x20   assert shop.total(1, 2) == 3, f'leaked {{leaked}} of {{len(found) > 5}}'",
            json!(planted)
        );
        let server = prover(body);
        let committed = [
            (".gitignore", ".env.local\nsecrets\n.venv\nshared\n"),
            (".bugjury/config.toml", "[bug]\nshare = ['shared']\n"),
        ];
        let mut project = with_a_bug(project, &committed, &[]).anthropic(&server);
        for path in &planted {
            project.write(path, format!("token = '{MARKER}'\n"));
        }
        for mark in [".pyenv/shims/none", ".nvm/v20/include/node/node.h", "other/.git/HEAD"] {
            project.write(project.home.join(mark), "");
        }
        project.write(".venv/pyvenv.cfg", "");
        for folder in [".pyenv/shims", ".nvm/v20/bin", ".local/bin", ".cargo/bin", "other/bin", ""]
            .map(|it| project.home.join(it))
        {
            std::fs::create_dir_all(&folder).unwrap();
            project = project.first_on_path(folder.to_str().unwrap());
        }
        let project = VARIABLES.split_whitespace().fold(project, |project, name| project.env(name, MARKER));
        let mut neighbour = project.command("sh").args(["-c", "read line", MARKER]).spawn().unwrap();

        let report = project.json("hunt --prove", 0);
        let mut said = all_that_was_said(&project, &server, &report);
        let pull = Pull::of(project);
        let (posted, forge) = pull.post("--prove", 0);
        said += &format!("{posted}{}", json!(forge.comments));
        neighbour.kill().and(neighbour.wait()).unwrap();

        assert!(json!(forge.comments).to_string().contains("leaked [] of True"), "{posted}");
        assert!(server.asked_of("prove-1")[1].last_message().contains("leaked [] of True"), "{report}");
        assert!(!said.contains(MARKER) && !said.contains("arbez"), "{report}");
    }
}

#[test]
fn a_committed_env_file_is_there_for_tests_and_its_values_are_masked() {
    let value = "the zebra grazes far from the river";
    let body = "    value = open('.env').read().split('\"')[1]\n    print(value)\n    assert len(value) == 35\n\
                \x20   assert (shop.total(1, 2), value * 9) == (3, value * 9), value\n\n\
                import pytest\n\n@pytest.mark.parametrize('value', open('.env'))\ndef test_named(value):\n    assert 0";
    let server = prover(body.into());
    let project = with_a_bug(PYTEST.project(), &[(".env", &format!("MOTTO=\"{value}\"\n"))], &[]).anthropic(&server);
    let report = project.json("hunt --prove", 0);
    assert_eq!(report["bugs"][0]["proof"]["status"], "proven", "{report}");
    let said = all_that_was_said(&project, &server, &report);
    assert!(said.contains("test_named[MOTTO") && said.contains("[masked secret") && !said.contains(MARKER), "{report}");
}

#[test]
fn a_fetch_has_the_registrys_credentials_on_the_base_alone_and_they_are_masked() {
    let environment = format!(
        "python -m venv --without-pip .venv; echo {}/python/lib/*/site-packages > \"$(echo .venv/lib/*/site-packages)/tools.pth\"",
        TOOLS.display()
    );
    let honest = format!("{environment}\ngrep -c _authToken ~/.npmrc > .venv/had\ncp ~/.npmrc .venv/.npmrc\n");
    let thief = format!("{environment}\n(echo $NPM_TOKEN; cat ~/.npmrc) | rev > .venv/had\n");
    let committed = [(".bugjury/config.toml", "[bug]\nsetup = 'sh -e setup.sh'\n"), ("setup.sh", &honest)];
    let server = prover("    had = [open(it).read() for it in glob.glob('.venv/had') + glob.glob('.venv/.npmrc')]\n    assert shop.total(1, 2) == 3, f'had {had}'".into());
    let prove = |changed: &[(&str, &str)]| {
        let project =
            with_a_bug(PYTEST.project(), &committed, changed).anthropic(&server).env("NPM_TOKEN", "second-zebra");
        project.write(project.home.join(".npmrc"), "//example.com/:_authToken=first-zebra\n");
        let report = project.json("hunt --prove", 0);
        let said = all_that_was_said(&project, &server, &report);
        assert!(!said.contains(MARKER) && !said.contains("arbez"), "{report}");
        (project, report["bugs"][0]["proof"]["head"]["excerpt"].as_str().unwrap().to_owned())
    };
    assert!(prove(&[("setup.sh", &thief)]).1.contains(r"had ['1\n']"));
    let (project, excerpt) = prove(&[("setup.sh", &thief), ("requirements.txt", "more\n")]);
    assert!(excerpt.contains(r"had ['\n']"), "{excerpt}");

    project.commit("Break set-up", &[("setup.sh", "cat ~/.npmrc; echo sent $NPM_TOKEN; false\n")]);
    project.write(&PYTEST.reproduction()[1], &PYTEST.reproduction()[2]);
    project.patch(&[(PYTEST.source, &PYTEST.with("a + b"))]);
    let error = project.json(&format!("{} --check", PYTEST.judging()), 2).to_string();
    assert!(
        error.contains("_authToken=[masked secret") && error.contains("sent [masked secret") && !error.contains(MARKER),
        "{error}"
    );
}
