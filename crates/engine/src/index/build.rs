//! Indexes files: from the cache where it has them, and otherwise by parsing them on every core.

use std::ops::ControlFlow;
use std::sync::mpsc;

use bugjury_core::error::Result;
use bugjury_core::git::{BlobContent, Repo, TreeEntry};
use rayon::prelude::*;

use super::cache::IndexCache;
use super::facts::FileFacts;
use super::indexed_file::IndexedFile;
use super::language::Language;
use super::reader::FactsReader;

/// How many files one thread loads from the cache in one transaction.
const CACHE_BATCH: usize = 2000;
/// How many file texts may be queued in memory for the parsers.
const MAX_QUEUED_TEXTS: usize = 64;

/// Indexes committed files. The result has one item for each entry, in the same order.
pub fn index_committed(repo: &Repo, entries: &[&TreeEntry]) -> Result<Vec<IndexedFile>> {
    let load = |batch| IndexCache::open(repo).load(batch);
    let mut facts: Vec<_> = entries.par_chunks(CACHE_BATCH).flat_map_iter(load).collect();
    let missing: Vec<_> = (0..entries.len()).filter(|&position| facts[position].is_none()).collect();
    tracing::debug!(files = entries.len(), uncached = missing.len(), "indexing");
    if !missing.is_empty() {
        let parsed = parse(repo, &missing.iter().map(|&position| entries[position]).collect::<Vec<_>>())?;
        IndexCache::open(repo).store(parsed.iter().map(|(nth, facts)| (entries[missing[*nth]], facts)));
        for (nth, found) in parsed {
            facts[missing[nth]] = Some(found);
        }
    }
    let indexed = |(entry, facts): (&&TreeEntry, Option<FileFacts>)| IndexedFile {
        path: entry.path.clone(),
        language: Language::of(&entry.path),
        facts: facts.unwrap_or_default(),
    };
    Ok(entries.iter().zip(facts).map(indexed).collect())
}

/// Parses the entries in parallel. Returns each entry's position with its facts, in no particular order.
fn parse(repo: &Repo, entries: &[&TreeEntry]) -> Result<Vec<(usize, FileFacts)>> {
    let (sender, texts) = mpsc::sync_channel::<(usize, BlobContent)>(MAX_QUEUED_TEXTS);
    let blobs: Vec<_> = entries.iter().map(|entry| entry.blob.as_str()).collect();
    // Git is read on a thread outside the pool, which the parsers would otherwise starve while they wait for it.
    std::thread::scope(|scope| {
        let reading = scope.spawn(move || {
            repo.read_each(&blobs, |nth, content| match sender.send((nth, content)) {
                Ok(()) => ControlFlow::Continue(()),
                Err(_) => ControlFlow::Break(()),
            })
        });
        let parse = |reader: &mut FactsReader, (nth, content): (usize, BlobContent)| {
            (nth, reader.read(Language::of(&entries[nth].path), &content))
        };
        let parsed = texts.into_iter().par_bridge().map_init(FactsReader::default, parse).collect();
        reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok(parsed)
    })
}
