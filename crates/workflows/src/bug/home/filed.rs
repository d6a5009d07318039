//! The type for a bug that is read back from its home, and helpers for giving bugs their ids.

use bugjury_core::text;

use crate::bug::record::HomeKind;
use crate::bug::triad::Triad;

/// A bug as it is read from its home.
#[derive(Clone, Debug)]
pub struct FiledBug {
    pub id: String,
    pub slug: String,
    pub kind: HomeKind,
    pub path: String,
    /// `None` if the bug's statements cannot be parsed.
    pub triad: Option<Triad>,
}

/// Returns the id of a bug whose home is a folder of its own.
pub fn standalone_id(slug: &str) -> String {
    format!("bugs/{slug}/bug:{slug}")
}

/// Returns the greatest number that the pattern's first group matches in any of the texts, or 0 if there is none.
pub fn highest_number<'a>(pattern: &str, texts: impl IntoIterator<Item = &'a str>) -> usize {
    let pattern = text::pattern(pattern);
    texts
        .into_iter()
        .flat_map(|text| pattern.captures_iter(text).filter_map(|found| found[1].parse().ok()).collect::<Vec<_>>())
        .max()
        .unwrap_or(0)
}
