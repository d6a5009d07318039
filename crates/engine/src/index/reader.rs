//! Works out a file's facts from its text.

use bugjury_core::git::{BlobContent, origin};

use super::facts::{ContentKind, FileFacts, MIN_MINIFIED_BYTES, MINIFIED_LINE_BYTES};
use super::language::Language;
use super::syntax::SyntaxParser;
use super::terms::TermCache;

/// Reads facts from texts. Each thread has its own, with a parser and a cache of stemmed words.
#[derive(Default)]
pub struct FactsReader {
    syntax: SyntaxParser,
    terms: TermCache,
}

impl FactsReader {
    pub fn read(&mut self, language: Option<Language>, content: &BlobContent) -> FileFacts {
        let text = match content {
            BlobContent::Binary => return FileFacts { nature: ContentKind::Binary, ..FileFacts::default() },
            BlobContent::TooLarge => return FileFacts { nature: ContentKind::TooLarge, ..FileFacts::default() },
            BlobContent::Text(text) => text,
        };
        let lines = memchr::memchr_iter(b'\n', text.as_bytes()).count().max(1);
        let is_dense = text.len() >= MIN_MINIFIED_BYTES && text.len() / lines > MINIFIED_LINE_BYTES;
        let parsed = language.filter(|_| !is_dense).map(|language| self.syntax.facts(language, text));
        let nature = match is_dense {
            _ if origin::has_generated_header(text) => ContentKind::Generated,
            true => ContentKind::Dense,
            false => ContentKind::Plain,
        };
        let parsed = parsed.unwrap_or_default();
        let is_script = text.starts_with("#!") && !text.starts_with("#![");
        let start = parsed.start.or(is_script.then_some(1));
        FileFacts { nature, bytes: text.len(), terms: self.terms.count(text), start, ..parsed }
    }
}
