//! The docs and the map say what the code does.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::Project;

fn at(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(path).unwrap()
}

fn files_in(path: PathBuf, extension: &str) -> Vec<PathBuf> {
    match std::fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files_in(entry.unwrap().path(), extension)).collect(),
        Err(_) => Vec::from_iter(Some(path).filter(|path| path.extension().is_some_and(|its| its == extension))),
    }
}

fn captured(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

#[test]
fn the_map_names_every_module_and_no_guide_names_a_path_that_is_gone() {
    let paths_in = |page: &str| captured(r"`((?:src|crates|tests|benches)/[\w./-]*)`", &read(at(page)));
    for path in paths_in("ARCHITECTURE.md").union(&paths_in("CONTRIBUTING.md")) {
        assert!(at(path).exists(), "{path}");
    }
    let map = read(at("ARCHITECTURE.md"));
    let crates = std::fs::read_dir(at("crates")).unwrap().map(|entry| entry.unwrap().path().join("src/lib.rs"));
    for root in crates.chain([at("src/main.rs")]) {
        for module in captured(r"(?m)^(?:pub )?mod (\w+);", &read(root)) {
            assert!(map.contains(&format!("{module}/`")) || map.contains(&format!("{module}.rs`")), "{module}");
        }
    }
}

#[test]
fn every_link_leads_to_a_file_and_the_readme_lists_every_page() {
    let pages = files_in(at("docs"), "md");
    for page in pages.iter().chain(&[at("README.md"), at("ARCHITECTURE.md"), at("CONTRIBUTING.md")]) {
        for target in captured(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", &read(page)) {
            assert!(page.parent().unwrap().join(&target).exists(), "{} links to {target}", page.display());
        }
    }
    let listed = captured(r"\]\((docs/[\w.-]+)\)", &read(at("README.md")));
    assert_eq!(pages.into_iter().collect::<BTreeSet<_>>(), listed.iter().map(|path| at(path)).collect());
}

#[test]
fn every_error_code_is_explained() {
    let schema = Project::empty().run("schema error").exits(0).stdout;
    let code = r#"["`]([A-Z]{2,}(?:-[A-Z]+)*)["`]"#;
    assert_eq!(captured(code, &read(at("docs/errors.md"))), captured(code, &schema));
}

/// `UPDATE_DOCS=1 cargo test` writes the page.
#[test]
fn the_command_reference_is_the_help_text() {
    fn describe(project: &Project, command: &str, page: &mut String) {
        let help = project.run(&format!("{command} -h")).exits(0).stdout;
        // The flags that every command takes are shown once.
        let own = help.split("\nGeneral:\n").next().filter(|_| !command.is_empty()).unwrap_or(&help);
        let lines: Vec<_> = own.trim_end().lines().map(str::trim_end).collect();
        *page += &format!("\n## bugjury{command}\n\n```text\n{}\n```\n", lines.join("\n"));
        let listed = help.split("Commands:\n").nth(1).unwrap_or_default().split("\n\n").next().unwrap();
        for name in Regex::new(r"(?m)^  (\w+)").unwrap().captures_iter(listed).filter(|name| &name[1] != "help") {
            describe(project, &format!("{command} {}", &name[1]), page);
        }
    }
    let mut page = "# Commands\n\nThis is the help text. `UPDATE_DOCS=1 cargo test` writes this page.\n".to_owned();
    describe(&Project::empty(), "", &mut page);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(at("docs/commands.md"), &page).unwrap();
    }
    assert_eq!(read(at("docs/commands.md")), page);
}
