//! Turns text into the terms that the index counts: identifiers are split into words, which are stemmed and hashed.

use std::hash::Hasher;

use bugjury_core::text;
use fnv::{FnvHashMap, FnvHasher};
use rust_stemmers::{Algorithm, Stemmer};

/// The hash of a word. Collisions are rare (about two words in a million), and can only shift a ranking slightly.
pub type Term = u32;

/// A longer run of letters is treated as data, not as a word.
const MAX_WORD_BYTES: usize = 64;
const MAX_CACHED_WORDS: usize = 100_000;

pub fn hash(word: &str) -> Term {
    let mut hasher = FnvHasher::default();
    hasher.write(word.as_bytes());
    let wide = hasher.finish();
    (wide ^ (wide >> 32)) as Term
}

/// Splits an identifier into its parts: `parseHTTPHeader_v2` gives `parse`, `HTTP`, `Header`, `v` and `2`.
pub fn parts(word: &str) -> Vec<&str> {
    let letters: Vec<_> = word.char_indices().collect();
    let begins_part = |at: usize| {
        let before = letters[at - 1].1;
        let this = letters[at].1;
        let next = letters.get(at + 1);
        [before, this].iter().any(|c| *c == '_' || text::is_unspaced(*c))
            || before.is_numeric() != this.is_numeric()
            || (this.is_uppercase() && (before.is_lowercase() || next.is_some_and(|(_, next)| next.is_lowercase())))
    };
    let inner = (1..letters.len()).filter(|&at| begins_part(at)).map(|at| letters[at].0);
    let cuts: Vec<_> = [0].into_iter().chain(inner).chain([word.len()]).collect();
    cuts.windows(2).map(|cut| &word[cut[0]..cut[1]]).filter(|part| !matches!(*part, "" | "_")).collect()
}

/// Turns words into terms. It caches the results, since stemming is slow and code repeats its words.
pub struct TermCache {
    stemmer: Stemmer,
    known: FnvHashMap<Box<str>, Box<[Term]>>,
}

impl Default for TermCache {
    fn default() -> Self {
        Self { stemmer: Stemmer::create(Algorithm::English), known: FnvHashMap::default() }
    }
}

impl TermCache {
    /// Returns the term of each part of a word and, if there are several parts, of the whole. `get_int` and `getInt`
    /// give the same three terms.
    pub fn of(&mut self, word: &str) -> &[Term] {
        if !self.known.contains_key(word) {
            if self.known.len() >= MAX_CACHED_WORDS {
                self.known.clear();
            }
            let mut parts: Vec<_> = parts(word).into_iter().map(str::to_lowercase).collect();
            parts.retain(|part| part.len() <= MAX_WORD_BYTES);
            parts.extend((parts.len() > 1 && word.len() <= MAX_WORD_BYTES).then(|| parts.concat()));
            self.known.insert(word.into(), parts.iter().map(|part| hash(&self.stemmer.stem(part))).collect());
        }
        &self.known[word]
    }

    /// Counts how often each term occurs in a text. The result is sorted by term.
    pub fn count(&mut self, text: &str) -> Vec<(Term, u16)> {
        let mut by_word = FnvHashMap::<&str, u16>::default();
        for word in text::words(text) {
            let count = by_word.entry(word).or_default();
            *count = count.saturating_add(1);
        }
        let mut counts = Vec::new();
        by_word.into_iter().for_each(|(word, count)| counts.extend(self.of(word).iter().map(|term| (*term, count))));
        counts.sort_unstable();
        let sum = |alike: &[(Term, u16)]| (alike[0].0, alike.iter().fold(0, |sum: u16, one| sum.saturating_add(one.1)));
        counts.chunk_by(|a, b| a.0 == b.0).map(sum).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_identifier_is_split_at_capitals_underscores_and_digits() {
        assert_eq!(parts("parseHTTPHeader_v2"), ["parse", "HTTP", "Header", "v", "2"]);
        assert_eq!(parts("__größeÄndern__"), ["größe", "Ändern"]);
        assert_eq!(parts("连接ID"), ["连", "接", "ID"]);
    }

    #[test]
    fn case_style_and_inflection_do_not_matter() {
        let mut terms = TermCache::default();
        assert_eq!(terms.count("sign_tokens"), terms.count("signToken"));
        assert_eq!(terms.count("Signing, signed"), [(hash("sign"), 2)]);
    }
}
