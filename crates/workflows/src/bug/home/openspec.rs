//! The home for projects that use OpenSpec. All bugs share one change, called `bugfixes`.

use bugjury_core::git::Texts;
use bugjury_core::markdown::prose;
use bugjury_core::text::pattern;

use super::filed::{FiledBug, highest_number};
use super::section::{Section, matching_sections};
use crate::bug::record::HomeKind;
use crate::bug::transitions::Bug;
use crate::bug::triad::Triad;

const CHANGE: &str = "openspec/changes/bugfixes";
const DELTA: &str = "openspec/changes/bugfixes/specs/bugfixes/spec.md";
/// The file into which OpenSpec merges the change when it is archived.
const MERGED: &str = "openspec/specs/bugfixes/spec.md";

/// Returns the text of each task list, including those of archived changes, so that no number is used twice.
fn task_lists(texts: &Texts) -> impl Iterator<Item = &str> {
    texts
        .iter()
        .filter(|(path, _)| path.starts_with("openspec/") && path.ends_with("bugfixes/tasks.md"))
        .map(|(_, text)| &**text)
}

/// Chooses a new bug's id and folder.
pub fn allocate_id(texts: &Texts, taken: &[String]) -> (String, String) {
    let group =
        highest_number(r"(?m)^(?:## |bugfixes/)(\d+)\.", task_lists(texts).chain(taken.iter().map(String::as_str))) + 1;
    (format!("bugfixes/{group}.1"), CHANGE.into())
}

pub fn sections(bug: &Bug) -> Vec<Section> {
    let slug = &bug.slug;
    let title = prose(&bug.triad.title());
    let group = bug.id.trim_start_matches("bugfixes/").trim_end_matches(".1");
    let mut requirement = format!(
        "### Requirement: {slug}\n\nThe system SHALL behave as each scenario says.\n\nCurrent: {}\n",
        bug.triad.current
    );
    for claim in bug.triad.claims() {
        requirement += &format!(
            "\n#### Scenario: {}\n\n- {}: {}\n",
            claim.label,
            if claim.is_broken { "Expected" } else { "Unchanged" },
            claim.text
        );
    }
    vec![
        Section {
            file: DELTA.into(),
            // Strict validation of the merged spec wants a purpose of at least 50 characters.
            preamble: "## Purpose\n\nWhat the system must do where it once had a bug, as the person who reported each one put it.\n\n## ADDED Requirements\n".into(),
            key: format!("### Requirement: {slug}\n"),
            text: requirement,
            within: &["## ADDED Requirements"],
        },
        Section {
            file: format!("{CHANGE}/proposal.md"),
            preamble: "## Why\n\nEach of these bugs was reported by a person, and is fixed against a test that shows it.\n\n## What Changes\n".into(),
            key: format!("- {slug}: "),
            text: format!("- {slug}: {title}"),
            within: &["## What Changes"],
        },
        Section {
            file: format!("{CHANGE}/tasks.md"),
            preamble: String::new(),
            key: format!("## {group}. {slug}\n"),
            text: format!("## {group}. {slug}\n\n- [ ] {group}.1 Fix: {title}"),
            within: &[],
        },
    ]
}

pub fn filed(texts: &Texts) -> Vec<FiledBug> {
    let requirements = [DELTA, MERGED]
        .into_iter()
        .filter_map(|path| texts.get(path))
        .flat_map(|text| matching_sections(text, r"(?mR)^### Requirement: *(\S+) *$"));
    let read = |(slug, text): (String, &str)| {
        let heading = pattern(&format!(r"(?mR)^## (\d+)\. {} *$", regex::escape(&slug)));
        let group = task_lists(texts).find_map(|tasks| heading.captures(tasks))?;
        Some(FiledBug {
            id: format!("bugfixes/{}.1", &group[1]),
            slug,
            kind: HomeKind::Openspec,
            path: CHANGE.into(),
            triad: Triad::parse(text),
        })
    };
    requirements.filter_map(read).collect()
}
