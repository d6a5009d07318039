//! The home for projects that use Spec Kit's bug extension. Its `assessment.md` has no place for a triad, so the triad
//! goes in the Report section.

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::{Edits, Texts};
use bugjury_core::markdown::prose;
use bugjury_core::paths::{parent_folder, strip_folder};

use super::filed::{FiledBug, standalone_id};
use super::section::{Section, span};
use crate::bug::record::HomeKind;
use crate::bug::transitions::Bug;
use crate::bug::triad::Triad;

pub const FOLDER: &str = ".specify/bugs";
pub const ASSESS_COMMAND: &str = ".specify/extensions/bug/commands/speckit.bug.assess.md";

/// Returns the folder that holds the assessment of the bug with this slug.
pub fn assessment_folder(slug: &str) -> String {
    format!("{FOLDER}/{slug}")
}

fn triad_in(text: &str) -> Option<Triad> {
    Triad::parse(&text[span(text, |line| line.to_lowercase().starts_with("## report"))?])
}

/// Returns the files that an agent wrote in the bug's own folder. Fails unless the assessment has the exact triad.
pub fn check_assessment(bug: &Bug, mut written: Edits) -> Result<Edits> {
    written.retain(|path, file| strip_folder(&bug.home.path, path).is_some() && file.is_some());
    let (code, what) = match written.get(&file(bug)).and_then(|file| triad_in(&file.as_ref()?.text())) {
        Some(triad) if triad == bug.triad => return Ok(written),
        Some(_) => (Code::BugAssessmentDrift, "has other words than yours"),
        None => (Code::BugAssessmentUnreadable, "has no Current and Expected lines in its Report section"),
    };
    Err(Error::new(code, format!("The assessment {what}, so nothing was recorded. Try again, or pass --home plain.")))
}

fn file(bug: &Bug) -> String {
    format!("{}/assessment.md", bug.home.path)
}

/// Returns the sections to write. There are none if the agent's assessment has the triad. If no model wrote an
/// assessment, a minimal one is made around the Report section.
pub fn sections(bug: &Bug, texts: &Texts, assessed: &Edits) -> Vec<Section> {
    if assessed.get(&file(bug)).and_then(|file| triad_in(&file.as_ref()?.text())).as_ref() == Some(&bug.triad) {
        return Vec::new();
    }
    let title = prose(&bug.triad.title());
    let fresh =
        format!("# Bug Assessment: {title}\n\n- **Slug**: {}\n\n## Report\n\n## Symptom\n\n{title}\n", bug.slug);
    let preamble = texts.get(&file(bug)).map_or(fresh, |text| text.to_string());
    vec![Section {
        file: file(bug),
        preamble,
        key: "## Report".into(),
        text: format!("## Report (verbatim)\n\n{}", bug.triad.lines("- ")),
        within: &[],
    }]
}

pub fn filed(texts: &Texts) -> Vec<FiledBug> {
    let read = |(path, text): (&String, &std::sync::Arc<str>)| {
        let slug = strip_folder(FOLDER, path)?.strip_suffix("/assessment.md")?;
        Some(FiledBug {
            id: standalone_id(slug),
            slug: slug.into(),
            kind: HomeKind::SpeckitBug,
            path: parent_folder(path).into(),
            triad: triad_in(text),
        })
    };
    texts.iter().filter_map(read).collect()
}
