//! Spec Kit without its bug extension: one feature, `NNN-bugfixes`, that all bugs share.

use bugjury_core::git::Texts;
use bugjury_core::markdown::prose;
use bugjury_core::paths::{file_name, parent_folder};
use bugjury_core::text::pattern;

use super::filed::{FiledBug, highest};
use super::section::{Section, headed};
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

pub fn place(texts: &Texts, features: &[String], taken: &[String]) -> (String, String) {
    // Eight digits are a date, which starts a folder that is named by its time.
    let next = || format!("specs/{:03}-bugfixes", highest(r"^(\d{3,7})-", features.iter().map(String::as_str)) + 1);
    let folder = specs(texts).last().map_or_else(next, |(folder, _)| folder.to_owned());
    let task = highest(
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
    // The number that the bug has there already, or else the next.
    let number = |name: &str, start: &str, rest: String| match highest(
        &format!(r"(?mR)^{start}(\d+){rest}"),
        [text(texts, folder, name)],
    ) {
        0 => highest(&format!(r"(?m)^{start}(\d+)"), [text(texts, folder, name)]) + 1,
        own => own,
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
        let phases = headed(text(texts, folder, "tasks.md"), r"(?mR)^## Phase \d+: (\S+) *$");
        for (slug, story) in headed(spec, r"(?m)^### User Story \d+ - (\S+) \(") {
            let id = phases
                .iter()
                .find(|(its, _)| *its == slug)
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
