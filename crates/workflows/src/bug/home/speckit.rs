//! The home for projects that use Spec Kit without its bug extension. All bugs share one feature, `NNN-bugfixes`.

use bugjury_core::git::Texts;
use bugjury_core::markdown::prose;
use bugjury_core::paths::{file_name, parent_folder};
use bugjury_core::text::pattern;

use super::filed::{FiledBug, highest_number};
use super::section::{Section, matching_sections};
use crate::bug::record::HomeKind;
use crate::bug::transitions::Bug;
use crate::bug::triad::Triad;

const SPEC: &str = "# Feature Specification: Bug fixes\n\n## User Scenarios & Testing\n\n## Requirements\n\n### Functional Requirements\n\n\
                    ## Success Criteria\n\n- **SC-001**: Each bug has a test that failed before its fix and passes after it.\n";

fn specs(texts: &Texts) -> impl Iterator<Item = (&str, &str)> {
    let is_ours = |path: &str| path.starts_with("specs/") && path.ends_with("-bugfixes/spec.md");
    texts.iter().filter(move |(path, _)| is_ours(path)).map(|(path, text)| (parent_folder(path), &**text))
}

fn text<'a>(texts: &'a Texts, folder: &str, name: &str) -> &'a str {
    texts.get(&format!("{folder}/{name}")).map_or("", |text| text)
}

/// Chooses a new bug's id and folder.
pub fn allocate_id(texts: &Texts, features: &[String], taken: &[String]) -> (String, String) {
    // A folder whose name starts with eight digits is named by date, so it does not count as a feature number.
    let next =
        || format!("specs/{:03}-bugfixes", highest_number(r"^(\d{3,7})-", features.iter().map(String::as_str)) + 1);
    let folder = specs(texts).last().map_or_else(next, |(folder, _)| folder.to_owned());
    let task = highest_number(
        r"(?m)(?:^- \[.\] |-bugfixes/)T(\d+)",
        taken.iter().map(String::as_str).chain([text(texts, &folder, "tasks.md")]),
    ) + 1;
    (format!("{}/T{task:03}", file_name(&folder)), folder)
}

pub fn sections(bug: &Bug, texts: &Texts) -> Vec<Section> {
    let slug = &bug.slug;
    let folder = &bug.home.path;
    let title = prose(&bug.triad.title());
    let task = file_name(&bug.id);
    // Returns the number that the bug already has in this file, or else the next free one.
    let number = |name: &str, start: &str, rest: String| match highest_number(
        &format!(r"(?mR)^{start}(\d+){rest}"),
        [text(texts, folder, name)],
    ) {
        0 => highest_number(&format!(r"(?m)^{start}(\d+)"), [text(texts, folder, name)]) + 1,
        existing => existing,
    };
    let story = number("spec.md", "### User Story ", format!(" - {slug} "));
    let requirement = number("spec.md", r"- \*\*FR-", format!(r"\*\*: .* \({slug}\)"));
    let phase = number("tasks.md", "## Phase ", format!(": {slug}$"));
    let scenarios: String =
        bug.triad.statements().zip(1..).map(|((kind, text), n)| format!("{n}. **{kind}**: {text}\n")).collect();
    let in_spec = |key: String, rest: String, within| Section {
        file: format!("{folder}/spec.md"),
        preamble: SPEC.into(),
        text: format!("{key}{rest}"),
        key,
        within,
    };
    vec![
        in_spec(
            format!("### User Story {story} - {slug} "),
            format!("(Priority: P1)\n\n**Acceptance Scenarios**:\n\n{scenarios}"),
            &["## User Scenarios"],
        ),
        in_spec(
            format!("- **FR-{requirement:03}**: "),
            format!("The system MUST behave as User Story {story} ({slug}) expects. Status: approved."),
            &["### Functional Requirements", "## Requirements"],
        ),
        Section {
            file: format!("{folder}/tasks.md"),
            preamble: "# Tasks: Bug fixes\n".into(),
            key: format!("## Phase {phase}: {slug}\n"),
            text: format!("## Phase {phase}: {slug}\n\n- [ ] {task} [US{story}] Fix: {title}"),
            within: &[],
        },
    ]
}

pub fn filed(texts: &Texts) -> Vec<FiledBug> {
    let task = pattern(r"(?m)^- \[.\] (T\d+) ");
    let mut filed = Vec::new();
    for (folder, spec) in specs(texts) {
        let phases = matching_sections(text(texts, folder, "tasks.md"), r"(?mR)^## Phase \d+: (\S+) *$");
        for (slug, story) in matching_sections(spec, r"(?m)^### User Story \d+ - (\S+) \(") {
            let id = phases
                .iter()
                .find(|(phase_slug, _)| *phase_slug == slug)
                .and_then(|(_, phase)| task.captures(phase))
                .map(|task| format!("{}/{}", file_name(folder), &task[1]));
            filed.extend(id.map(|id| FiledBug {
                id,
                slug,
                kind: HomeKind::Speckit,
                path: folder.into(),
                triad: Triad::parse(story),
            }));
        }
    }
    filed
}
