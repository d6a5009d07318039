//! A file together with what the index knows about it.

use bugjury_core::git::BlobContent;

use super::facts::FileFacts;
use super::language::Language;
use super::reader::FactsReader;

#[derive(Debug)]
pub struct IndexedFile {
    pub path: String,
    pub language: Option<Language>,
    pub facts: FileFacts,
}

impl IndexedFile {
    /// For tests: indexes one text, with no repository and no cache.
    pub fn of(path: &str, text: &str) -> Self {
        let language = Language::of(path);
        Self {
            path: path.to_owned(),
            language,
            facts: FactsReader::default().read(language, &BlobContent::Text(text.into())),
        }
    }
}
