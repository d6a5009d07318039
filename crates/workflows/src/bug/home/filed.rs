//! A bug as it is written in a home, and how the bugs there are numbered.

use bugjury_core::text;

use crate::bug::record::HomeKind;
use crate::bug::triad::Triad;

/// A bug as a home has it.
#[derive(Clone, Debug)]
pub struct FiledBug {
    pub id: String,
    pub slug: String,
    pub kind: HomeKind,
    pub path: String,
    /// `None` if its lines cannot be read.
    pub triad: Option<Triad>,
}

/// The id of a bug that has a folder to itself.
pub fn own_task(slug: &str) -> String {
    format!("bugs/{slug}/bug:{slug}")
}

/// The greatest number that the pattern's first group matches in any of the texts.
pub fn highest<'a>(pattern: &str, texts: impl IntoIterator<Item = &'a str>) -> usize {
    let pattern = text::pattern(pattern);
    texts
        .into_iter()
        .flat_map(|text| pattern.captures_iter(text).filter_map(|found| found[1].parse().ok()).collect::<Vec<_>>())
        .max()
        .unwrap_or(0)
}
