//! Starting the server, and who is let in.

use std::os::unix::fs::PermissionsExt;

use super::client::Served;
use crate::support::{Project, until};

const PAGES: [&str; 8] = ["/", "/runs", "/backlog", "/review", "/bugs", "/hunt", "/recon", "/record"];

#[test]
fn every_request_needs_the_token_or_the_cookie_that_it_sets() {
    let project = Project::cart();
    let site = Served::start(&project);
    let other = Served::start(&project);
    assert!(site.link.starts_with("http://127.0.0.1:") && site.token.len() >= 32 && site.token != other.token);
    let forged = site.cookie.replace(&site.token, &other.token);
    for path in PAGES.iter().chain(&["/style.css", "/page.js", "/icon.svg", "/nowhere"]) {
        for (query, cookie) in [("", ""), ("?token=", ""), ("?token=0", ""), ("", &other.cookie), ("", &forged)] {
            let refused = site.send(&format!("{path}{query}"), &[("cookie", cookie)], None).is(403).says("token");
            assert!(!refused.headers.contains_key("set-cookie"));
        }
    }
    let welcome = site.send(&format!("/?token={}", site.token), &[], None).is(200);
    assert_eq!(welcome.headers["set-cookie"], format!("{}; Path=/; HttpOnly; SameSite=Strict", site.cookie));
    assert!(!welcome.html.contains(&site.token));
    site.send("/runs", &[("cookie", &format!("{}; {}", other.cookie, site.cookie))], None).is(200);
    site.send("/runs", &[("authorization", &format!("Bearer {}", site.token))], None).is(200);
}

#[test]
fn a_foreign_host_or_origin_is_refused_even_with_the_token() {
    let project = Project::cart();
    let id = project.json("backlog new Leak", 0)["id"].as_str().unwrap().to_owned();
    let site = Served::start(&project);
    let path = format!("/backlog?token={}", site.token);
    let port = site.origin.rsplit(':').next().unwrap();
    let done = [("action", "done"), ("id", &*id)];
    for host in [
        format!("example.com:{port}"),
        format!("127.0.0.1.example.com:{port}"),
        "127.0.0.1".into(),
        "127.0.0.1:1".into(),
    ] {
        site.send(&path, &[("host", &host)], None).is(403).says("Host");
        site.send(&path, &[("host", &host), ("origin", &format!("http://{host}"))], Some(&done)).is(403);
    }
    for origin in [
        "http://example.com",
        "null",
        "http://127.0.0.1:1",
        &format!("{}0", site.origin),
        &format!("http://localhost:{port}"),
    ] {
        site.send(&path, &[("origin", origin)], None).is(403).says("another site");
        site.send(&path, &[("origin", origin)], Some(&done)).is(403);
    }
    site.send("/backlog", &[("cookie", &site.cookie)], Some(&done)).is(403).says("Origin");
    site.page(&format!("/backlog?action=done&id={id}"));
    site.get("/runs/last/resume").is(405);
    assert_eq!(project.titles(), ["Leak"]);

    let named = format!("localhost:{port}");
    let taken = site.send(&path, &[("host", &named), ("origin", &format!("http://{named}"))], Some(&done)).is(303);
    assert_eq!((taken.location(), project.titles().len()), (&*format!("/backlog?changed={id}"), 0));
}

#[test]
fn a_new_project_has_every_page_and_none_loads_anything_from_outside() {
    let project = Project::cart();
    let site = Served::start(&project);
    let empty = ["Nothing needs you", "No runs yet", "The backlog is empty", "Nothing to review", "No bug is recorded"];
    for (path, words) in
        PAGES.iter().zip(empty.into_iter().chain(["Start the hunt", "Your question", "What happens now?"]))
    {
        let page = site.page(path).says(words);
        let policy = page.headers["content-security-policy"].to_str().unwrap();
        assert!(
            policy.starts_with("default-src 'none'") && !policy.contains("unsafe") && !page.html.contains(" style=")
        );
        for target in page.all(r##"(?:href|src|action)="([^"#][^"]*)""##) {
            assert!(target.starts_with('/') && !target.starts_with("//"), "{target}");
            site.page(&target);
        }
    }
    assert!(["/style.css", "/page.js"].iter().all(|asset| !site.page(asset).html.contains("://")));
    for (path, words) in [
        ("/nowhere", "no page"),
        ("/runs/abc", "no run"),
        ("/backlog/x", "No item"),
        ("/bugs/a/b", "no bug"),
        ("/work/9", "no longer"),
    ] {
        site.get(path).is(404).says(words);
    }
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_folder_with_no_git_still_has_its_backlog() {
    let project = Project::empty();
    std::fs::remove_dir_all(project.root.join(".git")).unwrap();
    project.json("backlog new Leak", 0);
    let site = Served::start(&project);
    site.page("/").says("Leak");
    site.post("/hunt", &[]).is(422).says("not in a git working tree");
}

#[test]
fn it_opens_a_browser_unless_told_not_to_and_names_a_port_that_is_taken() {
    let project = Project::empty();
    let browser = project.home.join("browser");
    project.write(&browser, "#!/bin/sh\necho \"$1\" >> \"$HOME/opened\"\n");
    std::fs::set_permissions(&browser, PermissionsExt::from_mode(0o755)).unwrap();
    let project = project.env("BROWSER", browser.to_str().unwrap());
    let quiet = Served::start(&project);
    quiet.page("/");
    let site = Served::of(project.spawn("serve"));
    until(|| std::fs::read_to_string(project.home.join("opened")).is_ok_and(|opened| opened.ends_with('\n')));
    let opened = project.read("../home/opened");
    let page = reqwest::Url::parse(opened.trim()).unwrap().to_file_path().unwrap();
    assert!(!opened.contains(&site.token) && project.read(&page).contains(&format!("url={}", site.link)));
    assert_eq!(page.metadata().unwrap().permissions().mode() & 0o077, 0);

    project.refuses(&format!("serve --port {}", site.origin.rsplit(':').next().unwrap()), "IO", "--port 0");
    project.refuses("-C nowhere serve", "IO", "nowhere");
    site.interrupt().exits(0);
    assert!(!page.exists());
    let project = project.env("BROWSER", "no-such-browser");
    let alone = Served::of(project.spawn("serve"));
    alone.get("/style.css").is(200);
    assert!(alone.interrupt().exits(0).stderr.contains("Open the link yourself"));
}

#[test]
#[ignore = "needs root, to connect as another user"]
fn another_user_is_refused_even_with_the_cookie() {
    let project = Project::empty();
    let site = Served::start(&project);
    let script = "import os, sys, urllib.request as r, urllib.error as e, encodings.idna\nos.setuid(int(sys.argv[3]))\n\
        try: print(r.urlopen(r.Request(sys.argv[1], headers={'cookie': sys.argv[2]})).status)\nexcept e.HTTPError as it: print(it.code)";
    let status = |user: &str| {
        let mut python = project.command("python3");
        crate::support::Ran::of(python.args(["-c", script, &site.origin, &site.cookie, user]).spawn().unwrap())
            .exits(0)
            .stdout
    };
    assert_eq!([status("0"), status("4321")], ["200\n", "403\n"]);
}
