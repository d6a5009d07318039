//! Lists of words and phrases that are written as one string and can be searched quickly.

use std::collections::HashSet;
use std::sync::OnceLock;

use aho_corasick::packed::{Config, Searcher};

use crate::store::normalise;

/// A set of words, written with spaces between them.
pub struct WordList {
    list: &'static str,
    set: OnceLock<HashSet<&'static str>>,
}

impl WordList {
    pub const fn new(list: &'static str) -> Self {
        Self { list, set: OnceLock::new() }
    }

    pub fn has(&self, word: &str) -> bool {
        self.set.get_or_init(|| self.list.split(' ').collect()).contains(word)
    }
}

/// Substrings to search for, written with `|` between them. Up to 64 substrings of three bytes or more are searched
/// many bytes at a time, which a regular expression of the same substrings is not.
pub struct SubstringList {
    list: &'static str,
    searcher: OnceLock<Searcher>,
}

impl SubstringList {
    pub const fn new(list: &'static str) -> Self {
        Self { list, searcher: OnceLock::new() }
    }

    /// Returns the offset of each match in the text.
    pub fn find<'a>(&'a self, text: &'a str) -> impl Iterator<Item = usize> + 'a {
        let build = |use_rabin_karp| {
            Config::new().only_rabin_karp(use_rabin_karp).builder().extend(self.list.split('|')).build()
        };
        let searcher =
            self.searcher.get_or_init(|| build(false).or_else(|| build(true)).expect("the list is a tested constant"));
        searcher.find_iter(text).map(|found| found.start())
    }
}

/// A text as `normalise` returns it. Its methods take a comma-separated list of normalised phrases, and return whether
/// any of them matches.
pub struct NormalisedText(String);

impl NormalisedText {
    pub fn of(text: &str) -> Self {
        Self(normalise(text))
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.0.split_ascii_whitespace()
    }

    /// Returns the first `words` words.
    pub fn opening(&self, words: usize) -> Self {
        Self(self.words().take(words).collect::<Vec<_>>().join(" "))
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    pub fn is(&self, phrases: &str) -> bool {
        split_phrases(phrases).any(|phrase| phrase == self.0.as_bytes())
    }

    pub fn starts(&self, phrases: &str) -> bool {
        split_phrases(phrases).any(|phrase| starts_with_phrase(self.0.as_bytes(), phrase))
    }

    pub fn ends(&self, phrases: &str) -> bool {
        split_phrases(phrases).any(|phrase| matches!(self.0.as_bytes().strip_suffix(phrase), Some([] | [.., b' '])))
    }

    pub fn has(&self, phrases: &str) -> bool {
        let text = self.0.as_bytes();
        let starts: Vec<_> = std::iter::once(0).chain(memchr::memchr_iter(b' ', text).map(|space| space + 1)).collect();
        split_phrases(phrases).any(|phrase| starts.iter().any(|at| starts_with_phrase(&text[*at..], phrase)))
    }
}

fn split_phrases(phrases: &str) -> impl Iterator<Item = &[u8]> {
    phrases.as_bytes().split(|byte| *byte == b',')
}

fn starts_with_phrase(text: &[u8], phrase: &[u8]) -> bool {
    text.first() == phrase.first() && matches!(text.strip_prefix(phrase), Some([] | [b' ', ..]))
}
