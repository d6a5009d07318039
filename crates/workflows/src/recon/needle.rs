//! Ranks files, and the definitions in them, by the words of a question.
//!
//! Whole files are scored by BM25 over the index's terms. The best are then read, since words that stand together in
//! one definition say more than the same words spread over a file.

use std::collections::BTreeMap;

use bugjury_core::error::Result;
use bugjury_core::git::origin;
use bugjury_core::text;
use bugjury_engine::index::terms::{self, Term, TermCache};
use bugjury_engine::index::{FileFacts, IndexedFile, Symbol, SymbolKind};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::indexed_project::{IndexedProject, is_plain_text};

const QUESTION_WORDS: [&str; 12] =
    ["where", "who", "what", "how", "why", "find", "locate", "we", "our", "i", "code", "defined"];
const FILES_READ: usize = 60;
const MATCHES_PER_FILE: usize = 3;
/// Lines outside any function are scored in blocks of this many.
const BLOCK_LINES: usize = 20;
/// BM25's usual constants.
const K1: f64 = 1.2;
pub const B: f64 = 0.75;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NeedleMatch {
    pub file: String,
    pub line: usize,
    /// The definition that begins there; null for a match in plain text.
    pub symbol: Option<String>,
    pub kind: Option<SymbolKind>,
    /// The text of the line.
    pub code: String,
}

pub struct Needle<'a> {
    project: &'a IndexedProject,
    /// Each term of the question with its rarity (inverse document frequency), sorted by term.
    question_terms: Vec<(Term, f64)>,
    /// The words of the question that are written like identifiers.
    names: Vec<&'a str>,
    /// Each file's score, in the order of the project's files. It is 0 for a file that has no word of the question.
    pub scores: Vec<f64>,
}

/// A part of a file that is scored as a unit: a definition, or a block of lines.
struct Passage<'a> {
    symbol: Option<&'a Symbol>,
    counts: Vec<f64>,
    length: f64,
    /// The number and the score of the line that best matches the question.
    best: (usize, f64),
}

impl<'a> Needle<'a> {
    pub fn new(project: &'a IndexedProject, question: &'a str) -> Self {
        let is_keyword = |word: &&str| {
            let lower = word.to_lowercase();
            !text::is_filler(&lower) && !QUESTION_WORDS.contains(&&*lower)
        };
        let mut words: Vec<_> = text::words(question).filter(is_keyword).collect();
        if words.is_empty() {
            words.extend(text::words(question));
        }
        let is_name = |word: &&str| {
            words.len() == 1
                || terms::parts(word).len() > 1
                || [format!("`{word}"), format!("{word}("), format!("::{word}")]
                    .iter()
                    .any(|form| question.contains(form))
        };
        let names = words.iter().copied().filter(is_name).collect();
        let mut stems = TermCache::default();
        let files = &project.files;
        let rarity = |(term, _)| {
            let files_with_term = files.iter().filter(|file| file.facts.count(term) > 0).count() as f64;
            (term, (1.0 + (files.len() as f64 - files_with_term + 0.5) / (files_with_term + 0.5)).ln())
        };
        let question_terms = stems.count(&words.join(" ")).into_iter().map(rarity).collect();
        let mut needle = Self { project, question_terms, names, scores: Vec::new() };
        let average_bytes = files.iter().map(|file| file.facts.bytes as f64).sum::<f64>() / files.len() as f64;
        let score = |stems: &mut TermCache, file: &IndexedFile| {
            let counts = needle.question_terms.iter().map(|(term, _)| f64::from(file.facts.count(*term)));
            let named =
                file.facts.symbols.iter().map(|symbol| needle.exact_name_bonus(stems, symbol)).fold(0.0, f64::max);
            let words = needle.bm25(counts, file.facts.bytes as f64 / average_bytes.max(1.0));
            (words + named + needle.name_score(stems, &file.path)) * file_kind_factor(file)
        };
        needle.scores = files.par_iter().with_min_len(500).map_init(TermCache::default, score).collect();
        needle
    }

    /// Returns the best matches in the best `max_files` files, among those for which `is_wanted` is true.
    pub fn matches(&self, max_files: usize, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<NeedleMatch>> {
        let files = &self.project.files;
        let mut best: Vec<_> =
            (0..files.len()).filter(|&at| self.scores[at] > 0.0 && is_wanted(&files[at].path)).collect();
        best.sort_by(|&a, &b| self.scores[b].total_cmp(&self.scores[a]));
        best.truncate(FILES_READ);
        let texts = self.project.snapshot.texts(best.iter().map(|&at| &*files[at].path))?;
        let mut stems = TermCache::default();
        let mut ranked = Vec::new();
        for (at, text) in best.into_iter().filter_map(|at| Some((at, texts.get(&files[at].path)?))) {
            let places = self.places(&mut stems, &files[at], text);
            let top = places.first().map_or(0.0, |(score, _)| *score);
            let good = places.into_iter().take(MATCHES_PER_FILE).filter(|(score, _)| *score >= top * 0.7);
            ranked.push((
                self.scores[at] + top * file_kind_factor(&files[at]),
                good.map(|(_, place)| place).collect::<Vec<_>>(),
            ));
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(ranked.into_iter().take(max_files).flat_map(|(_, places)| places).collect())
    }

    /// Scores a name or a path: the summed rarity of the question's terms that occur in it.
    pub fn name_score(&self, stems: &mut TermCache, name: &str) -> f64 {
        self.term_indexes_in(stems, name).map(|nth| self.question_terms[nth].1).sum()
    }

    /// Returns the indexes of the question's terms that occur in `text`.
    fn term_indexes_in(&self, stems: &mut TermCache, text: &str) -> impl Iterator<Item = usize> + use<> {
        let mut held = Vec::new();
        for word in text::words(text) {
            held.extend(
                stems
                    .of(word)
                    .iter()
                    .filter_map(|term| self.question_terms.binary_search_by_key(term, |one| one.0).ok()),
            );
        }
        held.sort_unstable();
        held.dedup();
        held.into_iter()
    }

    /// Returns a bonus for a definition that the question names exactly: twice the score of its name.
    fn exact_name_bonus(&self, stems: &mut TermCache, symbol: &Symbol) -> f64 {
        let is_named = symbol.kind != SymbolKind::Impl && self.names.contains(&&*symbol.name);
        if is_named { 2.0 * self.name_score(stems, &symbol.name) } else { 0.0 }
    }

    /// Computes a BM25 score. `length` is the text's length divided by the average length.
    fn bm25(&self, counts: impl Iterator<Item = f64>, length: f64) -> f64 {
        let damped = |count: f64| count * (K1 + 1.0) / (count + K1 * (1.0 - B + B * length));
        counts.zip(&self.question_terms).map(|(count, (_, rarity))| rarity * damped(count)).sum()
    }

    /// Returns a file's matches with their scores, best first. A file that matches only by its path gets its first
    /// line.
    fn places(
        &self,
        stems: &mut TermCache,
        IndexedFile { path, facts, .. }: &IndexedFile,
        text: &str,
    ) -> Vec<(f64, NeedleMatch)> {
        let lines: Vec<_> = text.lines().collect();
        let passages: Vec<_> = self.passages(stems, facts, &lines).collect();
        let place = |passage: Passage| {
            let name = passage.symbol.map(|symbol| facts.full_name(symbol));
            let by_name = name.as_ref().map_or(0.0, |name| self.name_score(stems, name))
                + passage.symbol.map_or(0.0, |symbol| self.exact_name_bonus(stems, symbol));
            let line = passage.symbol.map_or(passage.best.0, |symbol| symbol.line as usize);
            let code = text::clip(lines.get(line - 1).map_or("", |code| code.trim()), 160).into_owned();
            let found =
                NeedleMatch { file: path.clone(), line, symbol: name, kind: passage.symbol.map(|s| s.kind), code };
            (self.bm25(passage.counts.into_iter(), passage.length / BLOCK_LINES as f64) + by_name, found)
        };
        let mut places: Vec<_> = passages.into_iter().map(place).collect();
        places.sort_by(|a, b| b.0.total_cmp(&a.0));
        places.truncate(places.partition_point(|(score, _)| *score > 0.0).max(1));
        places
    }

    fn passages<'f>(
        &self,
        stems: &mut TermCache,
        facts: &'f FileFacts,
        lines: &[&str],
    ) -> impl Iterator<Item = Passage<'f>> {
        let mut passages = BTreeMap::new();
        let mut below = None;
        // From the end, so that a comment goes with the definition below it.
        for (number, line) in (1..lines.len() + 1).zip(lines).rev() {
            let is_preface = line.trim_start().starts_with(['/', '*', '#', '@']);
            let held = facts.around(number).find(|symbol| symbol.is_callable() || symbol.line as usize == number);
            let symbol = below.filter(|_| is_preface).or(held);
            below = symbol.filter(|symbol: &&Symbol| symbol.line as usize >= number);
            let passage = passages
                .entry(symbol.map_or((0, number / BLOCK_LINES), |symbol| (symbol.line, 0)))
                .or_insert_with(|| Passage {
                    symbol,
                    counts: vec![0.0; self.question_terms.len()],
                    length: 0.0,
                    best: (number, 0.0),
                });
            let mut line_score = 0.0;
            for nth in self.term_indexes_in(stems, line) {
                passage.counts[nth] += 1.0;
                line_score += self.question_terms[nth].1;
            }
            passage.length += 1.0;
            if line_score >= passage.best.1 {
                passage.best = (number, line_score);
            }
        }
        passages.into_values()
    }
}

/// Returns the factor for a file's score. Tests and prose rank lower: they describe everything that the code does, in
/// words closer to a question's, but are seldom what the user is looking for.
fn file_kind_factor(file: &IndexedFile) -> f64 {
    match (origin::is_for_tests(&file.path), file.language) {
        (false, Some(_)) => 1.0,
        (false, None) if !is_plain_text(&file.path) => 0.8,
        _ => 0.5,
    }
}
