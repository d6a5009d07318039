//! Builds the outline of a territory that its scout is shown before it opens any file.

use std::collections::BTreeMap;

use bugjury_core::error::Result;
use bugjury_core::git::origin;
use bugjury_core::paths::{self, parent_folder};
use bugjury_core::text::{self, count, escape_controls, lines_that_fit};
use bugjury_engine::call::render;
use bugjury_engine::index::terms::TermCache;
use bugjury_engine::index::{Symbol, SymbolKind};
use serde::Serialize;
use serde_json::json;

use super::indexed_project::IndexedProject;
use super::needle::{Needle, NeedleMatch};
use super::partition::Territory;
use super::question::ReconMode;

const MATCHED_FILES: usize = 12;
const SYMBOLS_PER_FILE: usize = 8;
/// The minimum size of a definition's line in an outline, not counting its name.
const MIN_LINE_BYTES: usize = 20;

#[derive(Serialize)]
pub struct TerritoryOutline {
    paths: String,
    folders: String,
    matches: String,
    files: String,
}

impl TerritoryOutline {
    /// Builds an outline of at most `room` bytes, plus one line in each part to say what was cut.
    pub fn build(
        project: &IndexedProject,
        needle: &Needle,
        mode: ReconMode,
        territory: &Territory,
        room: usize,
    ) -> Result<Self> {
        let holds = |path: &str| territory.region.contains(path);
        let file_indexes: Vec<_> = (0..project.files.len()).filter(|&at| holds(&project.files[at].path)).collect();
        let matched = |found: &NeedleMatch| format!("{}:{}: {}", escape_controls(&found.file), found.line, found.code);
        let matches = if mode == ReconMode::Needle { needle.matches(MATCHED_FILES, holds)? } else { Vec::new() };
        let paths =
            lines_that_fit(territory.region.paths.iter().map(|path| escape_controls(path)).collect(), room / 10)
                .join("\n");
        let folders = lines_that_fit(folders(project, &file_indexes, room / 8), room / 8).join("\n");
        let matches = lines_that_fit(matches.iter().map(matched).collect(), room / 4).join("\n");
        let room = room.saturating_sub(paths.len() + folders.len() + matches.len());
        Ok(Self { paths, folders, matches, files: files(project, needle, mode, file_indexes, room)? })
    }
}

/// Lists the territory's folders with their file counts, to as many levels as fit in `room` bytes.
fn folders(project: &IndexedProject, file_indexes: &[usize], room: usize) -> Vec<String> {
    let down_to = |depth: usize| {
        let mut folders = BTreeMap::<_, usize>::new();
        for folder in file_indexes.iter().map(|&at| parent_folder(&project.files[at].path)) {
            let end = folder.match_indices('/').nth(depth).map_or(folder.len(), |(slash, _)| slash);
            *folders.entry(if folder.is_empty() { "." } else { &folder[..end] }).or_default() += 1;
        }
        folders
            .iter()
            .map(|(folder, files)| format!("{}/ ({})", escape_controls(folder), count(*files, "file")))
            .collect()
    };
    let fits = |lines: &Vec<String>| lines.iter().map(|line| line.len() + 1).sum::<usize>() <= room;
    (1..12).map(down_to).take_while(fits).last().unwrap_or_else(|| down_to(0))
}

/// Lists the most relevant files with their main definitions. For a needle, files are ranked mostly by how well they
/// match the question. For a survey, they are ranked mostly by how much other code refers to them.
fn files(
    project: &IndexedProject,
    needle: &Needle,
    mode: ReconMode,
    mut file_indexes: Vec<usize>,
    room: usize,
) -> Result<String> {
    let importance = |at: usize| {
        let file = &project.files[at];
        let is_a_start = file.facts.start.is_some() || paths::file_name(&file.path).starts_with("README");
        let score = f64::from(project.graph.reference_count(at) + if is_a_start { 10 } else { 0 }).ln_1p();
        if origin::is_for_tests(&file.path) { score / 4.0 } else { score }
    };
    let max_of =
        |measure: &dyn Fn(usize) -> f64| file_indexes.iter().map(|&at| measure(at)).fold(f64::MIN_POSITIVE, f64::max);
    let max_importance = max_of(&importance);
    let max_score = max_of(&|at| needle.scores[at]);
    let by_question = if mode == ReconMode::Needle { 0.8 } else { 0.3 };
    let rank =
        |at: usize| by_question * needle.scores[at] / max_score + (1.0 - by_question) * importance(at) / max_importance;
    file_indexes.sort_by_cached_key(|&at| std::cmp::Reverse((rank(at) * 1e9) as u64));
    // To avoid reading files that are not shown, estimate each file's size in the outline from the index.
    let mut stems = TermCache::default();
    let mut planned = 0;
    let mut picked = Vec::new();
    for &at in &file_indexes {
        let file = &project.files[at];
        let symbols = main_symbols(project, needle, &mut stems, at);
        planned += file.path.len() + symbols.iter().map(|symbol| symbol.name.len() + MIN_LINE_BYTES).sum::<usize>();
        if planned > room {
            break;
        }
        picked.push((file, symbols));
    }
    let texts = project.snapshot.texts(picked.iter().map(|(file, _)| &*file.path))?;
    let mut outline = String::new();
    let mut shown = 0;
    for (file, symbols) in picked {
        let lines: Vec<_> = texts.get(&file.path).map_or("", String::as_str).lines().collect();
        let mut part = format!("{} ({})\n", escape_controls(&file.path), count(lines.len(), "line"));
        for symbol in symbols {
            let code = lines.get(symbol.line as usize - 1).map_or("", |code| code.trim());
            part += &format!("{:>5}  {}\n", symbol.line, text::clip(code, 120));
        }
        if outline.len() + part.len() > room {
            break;
        }
        outline += &part;
        shown += 1;
    }
    Ok(if shown < file_indexes.len() {
        outline + &format!("and {}", count(file_indexes.len() - shown, "more file"))
    } else {
        outline
    })
}

/// Returns the most important definitions in the file at index `at`, sorted by line.
fn main_symbols<'a>(project: &'a IndexedProject, needle: &Needle, stems: &mut TermCache, at: usize) -> Vec<&'a Symbol> {
    let mut symbols: Vec<_> = project.files[at].facts.symbols.iter().zip(&project.graph.references[at]).collect();
    symbols.retain(|(symbol, _)| !matches!(symbol.kind, SymbolKind::Impl | SymbolKind::Module));
    symbols.sort_by_cached_key(|(symbol, references)| {
        let size = f64::from(symbol.last_line - symbol.line).ln_1p() / 4.0;
        let score = needle.name_score(stems, &symbol.name) + f64::from(**references).ln_1p() + size;
        std::cmp::Reverse((score * 1e6) as u64)
    });
    let mut symbols: Vec<_> = symbols.into_iter().take(SYMBOLS_PER_FILE).map(|(symbol, _)| symbol).collect();
    symbols.sort_by_key(|symbol| symbol.line);
    symbols
}

/// Renders a scout's task.
pub fn scout_task(mode: ReconMode, territory: &Territory, outline: &TerritoryOutline) -> String {
    let size = format!("{}, {}", text::count(territory.files, "file"), text::size(territory.bytes));
    render(include_str!("prompts/scout.md"), &json!({"mode": mode, "size": size, "outline": outline}))
}
