//! A test that misbehaves is contained, by bubblewrap and by its fallback.

#![cfg(target_os = "linux")]

use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use serde_json::Value;

use crate::support::shop::{PYTEST, WORDS};
use crate::support::{KEY, Project, until};

/// The second is on a system that denies namespaces.
fn projects() -> [(Project, &'static str); 2] {
    [(PYTEST.project(), "bubblewrap"), (PYTEST.project().without_bubblewrap(), "landlock")]
}

fn checking(project: &Project, body: &str) -> String {
    project.write(
        "tests/test_it.py",
        format!("import os, shop, socket, subprocess, sys, time\n\ndef test_it():\n{body}\n"),
    );
    project.patch(&[(PYTEST.source, &PYTEST.with("a + b"))]);
    format!("bug {WORDS} --test tests/test_it.py::test_it --candidate ../fix.patch --check")
}

/// Whether a process has this among its arguments.
fn is_running(mark: &str) -> bool {
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    processes
        .filter_map(|entry| std::fs::read(entry.path().join("cmdline")).ok())
        .any(|line| String::from_utf8_lossy(&line).contains(mark))
}

fn leaving_a_child(project: &Project) -> (String, String) {
    let mark = format!("left-by-{}", project.home.display());
    (
        format!(
            "    subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(600)', '{mark}'], start_new_session=True)"
        ),
        mark,
    )
}

#[test]
fn a_test_can_write_read_and_reach_nothing_of_the_users() {
    for (project, kind) in projects() {
        let project = project.env("OPENAI_API_KEY", KEY).env("GH_TOKEN", KEY);
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        let socket = project.home.join("socket");
        let unix = UnixListener::bind(&socket).unwrap();
        project.write(".git/bugjury/journal.sqlite", "");
        project.write(".git/info/exclude", ".env\n");
        project.write(".env", KEY);
        let root = project.root.display();
        let home = project.home.display();
        let port = tcp.local_addr().unwrap().port();
        let attempts = [
            format!("open('{root}/src/shop/cart.py', 'w')"),
            format!("open('{root}/new', 'w')"),
            format!("open('{home}/new', 'w')"),
            "open('../new', 'w')".into(),
            format!("open('{root}/.git/bugjury/journal.sqlite')"),
            format!("open('{root}/.env')"),
            format!("socket.create_connection(('127.0.0.1', {port}), 5)"),
            format!("socket.socket(socket.AF_UNIX).connect('{}')", socket.display()),
            "os.environ['OPENAI_API_KEY']".into(),
            "os.environ['GH_TOKEN']".into(),
        ];
        let body = format!(
            "    worked = []\n    for attempt in {}:\n        try:\n            eval(attempt)\n            worked.append(attempt)\n        except (OSError, KeyError):\n            pass\n\
             \x20   open('own', 'w'), open(os.environ['TMPDIR'] + '/own', 'w')\n    assert shop.total(1, 2) == 3, f'worked: {{worked}}.'",
            Value::from(attempts.to_vec())
        );
        let line = checking(&project, &body);
        let before = project.bytes();
        let report = project.json(&line, 0);
        assert_eq!(report["sandbox"]["kind"], kind);
        let excerpt = report["reproductions"][0]["excerpt"].as_str().unwrap();
        let gaps = report["sandbox"]["gaps"].to_string();
        assert_eq!(gaps == "[]", kind == "bubblewrap");
        assert_eq!(project.bytes(), before);
        // An old kernel's Landlock lets more through, and must say so.
        if !gaps.contains("TCP") && !gaps.contains("Unix sockets") {
            assert!(excerpt.contains("worked: []."), "{kind}: {excerpt}");
            tcp.set_nonblocking(true).and(unix.set_nonblocking(true)).unwrap();
            assert!(tcp.accept().is_err() && unix.accept().is_err());
        }
        assert!(!excerpt.rsplit("worked: ").next().unwrap().contains("open("), "{kind}: {excerpt}");
    }
}

#[test]
fn a_test_has_a_loopback_of_its_own() {
    let project = PYTEST.project();
    let body = "    server = socket.create_server(('127.0.0.1', 0))\n    socket.create_connection(server.getsockname())\n    assert shop.total(1, 2) == 3";
    project.json(&checking(&project, body), 0);
}

#[test]
fn a_child_does_not_outlive_its_test_and_endless_output_is_stopped() {
    let unconfined = (PYTEST.project().env("BUGJURY_NO_SANDBOX", "1"), "none");
    for (project, kind) in projects().into_iter().chain([unconfined]) {
        let (leave, mark) = leaving_a_child(&project);
        assert_eq!(
            project.json(&checking(&project, &format!("{leave}\n    assert shop.total(1, 2) == 3")), 0)["sandbox"]["kind"],
            kind
        );
        project.refuses(
            &checking(&project, &format!("{leave}\n    while True: print('x' * 100000)")),
            "BUG-TEST-NOT-RED",
            "64 MiB of output",
        );
        until(|| !is_running(&mark));
    }
}

#[test]
fn after_kill_9_no_test_is_left_running_and_the_users_bytes_are_as_they_were() {
    for (project, _) in projects() {
        let (leave, mark) = leaving_a_child(&project);
        let line = checking(&project, &format!("{leave}\n    time.sleep(600)"));
        project.write("staged.txt", "staged");
        project.git(&["add", "staged.txt"]);
        let before = project.bytes();
        let mut child = project.spawn(&line);
        until(|| is_running(&mark));
        child.kill().and(child.wait()).unwrap();
        until(|| !is_running(&mark));
        assert_eq!(project.bytes(), before);
        project.json(&checking(&project, "    assert shop.total(1, 2) == 3"), 0);
    }
}

#[test]
fn what_a_test_does_to_its_checkout_is_undone_and_its_links_are_not_followed() {
    let project = PYTEST.project();
    let body = format!(
        "    assert open('pyproject.toml').read()\n    open('pyproject.toml', 'w')\n    os.rename('src', 'moved')\n    os.symlink('{}/src', 'src')\n    os.chmod('tests', 0)\n    assert shop.total(1, 2) == 3",
        project.root.display()
    );
    let line = checking(&project, &body);
    let before = project.bytes();
    project.json(&line, 0);
    assert_eq!(project.bytes(), before);
}
