//! The home for projects with no spec format: one Markdown file for each bug.

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::Texts;
use bugjury_core::markdown::prose;
use bugjury_core::paths::{parent_folder, strip_folder};
use bugjury_core::text::pattern;

use super::filed::{FiledBug, standalone_id};
use super::section::{self, Section};
use crate::bug::record::HomeKind;
use crate::bug::transitions::Bug;
use crate::bug::triad::Triad;

pub const FOLDER: &str = ".bugjury/bugs";
const VERSION: u32 = 1;

pub fn sections(bug: &Bug) -> Vec<Section> {
    vec![Section {
        file: format!("{}/bug.md", bug.home.path),
        preamble: format!("---\nversion: {VERSION}\n---\n\n# {}\n", prose(&bug.slug)),
        key: "## Statements\n".into(),
        text: format!("## Statements\n\n{}", bug.triad.lines("- ")),
        within: &[],
    }]
}

pub fn filed(texts: &Texts) -> Vec<FiledBug> {
    let read = |(path, text): (&String, &std::sync::Arc<str>)| {
        let slug = strip_folder(FOLDER, path)?.strip_suffix("/bug.md")?;
        let statements =
            section::span(text, |line| line.trim_end() == "## Statements").map_or(&**text, |range| &text[range]);
        Some(FiledBug {
            id: standalone_id(slug),
            slug: slug.into(),
            kind: HomeKind::Plain,
            path: parent_folder(path).into(),
            triad: Triad::parse(statements),
        })
    };
    texts.iter().filter_map(read).collect()
}

/// Fails if a bug's file states a format version that this bugjury does not know.
pub fn check_versions(texts: &Texts) -> Result<()> {
    let stated = pattern(r"(?R)\A---\s+version: *(\d+)");
    for (path, text) in texts.iter().filter(|(path, _)| strip_folder(FOLDER, path).is_some()) {
        if let Some(version) = stated.captures(text).filter(|found| found[1].parse() != Ok(VERSION)) {
            let message =
                format!("{path} has version {}, and this bugjury knows {VERSION}. Upgrade bugjury.", &version[1]);
            return Err(Error::new(Code::FormatTooNew, message));
        }
    }
    Ok(())
}
