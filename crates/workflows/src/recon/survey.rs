//! Describes how a codebase is built from the index alone: its subsystems, entry points and most used symbols.

use bugjury_core::git::origin;
use bugjury_core::markdown::code;
use bugjury_core::paths::{file_name, join_path, parent_folder};
use bugjury_core::text::{self, count};
use bugjury_engine::index::{Language, SymbolKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::indexed_project::IndexedProject;
use super::needle::NeedleMatch;
use super::subsystems::{self, Subsystem};

const MAX_ENTRY_POINTS: usize = 12;
const MAX_SYMBOLS: usize = 20;
const MAX_CONNECTED_FILES: usize = 5;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Survey {
    pub subsystems: Vec<Subsystem>,
    /// The entry points: programs first, then the roots of libraries.
    pub entry_points: Vec<EntryPoint>,
    /// The symbols that are referenced most.
    pub symbols: Vec<ReferencedSymbol>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EntryPoint {
    pub file: String,
    pub line: usize,
    pub why: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReferencedSymbol {
    pub symbol: String,
    pub kind: SymbolKind,
    pub file: String,
    pub line: usize,
    /// How many other files can see it, and use its name.
    pub references: u32,
}

impl Survey {
    pub fn of(project: &IndexedProject) -> Self {
        Self {
            subsystems: subsystems::find(project),
            entry_points: entry_points(project),
            symbols: most_referenced(project),
        }
    }

    /// Renders the survey as Markdown paragraphs and bullet points.
    pub fn to_markdown(&self) -> String {
        let subsystem = |Subsystem { path, files, bytes, imports }: &Subsystem| {
            let mut used: Vec<_> = imports.iter().collect();
            used.sort_by_key(|(_, files)| std::cmp::Reverse(**files));
            let used = text::list_truncated(used.iter().map(|(path, _)| code(path)), 3);
            let used = if used.is_empty() { used } else { format!("; imports {used}") };
            format!("{}: {}, {}{used}", code(path), count(*files, "file"), text::size(*bytes))
        };
        let entry = |EntryPoint { file, line, why }: &EntryPoint| format!("{}: {why}", code(&format!("{file}:{line}")));
        let symbol = |ReferencedSymbol { symbol, kind, file, line, references }: &ReferencedSymbol| {
            let place = code(&format!("{file}:{line}"));
            format!("{} at {place}: {kind}, used in {}", code(symbol), count(*references as usize, "other file"))
        };
        let list = |title: &str, items: Vec<String>| match items.join("\n- ") {
            none if none.is_empty() => format!("{title}: none found."),
            items => format!("{title}:\n\n- {items}"),
        };
        [
            list("Subsystems", self.subsystems.iter().map(subsystem).collect()),
            list("Entry points", self.entry_points.iter().map(entry).collect()),
            list("Most-referenced symbols", self.symbols.iter().map(symbol).collect()),
        ]
        .join("\n\n")
    }
}

/// Says, in Markdown, what uses the best of the matched files and what they use. Tests are left out.
pub fn connections(project: &IndexedProject, matches: &[NeedleMatch]) -> String {
    let is_source = |at: &usize| !origin::is_for_tests(&project.files[*at].path);
    let mut files: Vec<_> =
        matches.iter().filter_map(|found| project.position(&found.file)).filter(is_source).collect();
    files.dedup();
    let imports = &project.graph.imports;
    let describe = |&at: &usize| {
        let users = (0..imports.len()).filter(|other| imports[*other].contains(&at)).collect();
        let clauses = [("is used by", users), ("uses", imports[at].clone())].map(|(verb, others): (_, Vec<_>)| {
            let paths = others.into_iter().filter(is_source).map(|other| code(&project.files[other].path));
            Some(text::list_truncated(paths, 4)).filter(|list| !list.is_empty()).map(|list| format!("{verb} {list}"))
        });
        let clauses = clauses.into_iter().flatten().collect::<Vec<_>>().join("; it ");
        (!clauses.is_empty()).then(|| format!("\n- {} {clauses}", code(&project.files[at].path)))
    };
    let items: String = files.iter().take(MAX_CONNECTED_FILES).filter_map(describe).collect();
    if items.is_empty() { items } else { format!("How those files fit in:\n{items}") }
}

fn entry_points(project: &IndexedProject) -> Vec<EntryPoint> {
    let mut found = Vec::new();
    for (at, file) in project.files.iter().enumerate() {
        let is_package_top = file
            .path
            .strip_suffix("/__init__.py")
            .is_some_and(|package| project.position(&join_path(package, "../__init__.py")).is_none());
        match file.facts.start.or(file.path.ends_with("__main__.py").then_some(1)) {
            Some(_) if file.language == Some(Language::Rust) && !is_rust_program(&file.path) => {}
            Some(line) if file.language.is_some() => found.push((0, at, line, "a program starts here".to_owned())),
            Some(line) => found.push((2, at, line, "a script".to_owned())),
            None if is_package_top => found.push((1, at, 1, "the top of a package".to_owned())),
            None => {}
        }
    }
    for package in &project.packages {
        let named = package.entries.iter().filter_map(|entry| project.position(entry));
        found.extend(named.map(|at| (1, at, 1, format!("an entry of the package {}", code(&package.name)))));
    }
    found.retain(|(_, at, ..)| !origin::is_for_tests(&project.files[*at].path));
    found.sort_by_key(|&(rank, at, ..)| (at, rank));
    found.dedup_by_key(|(_, at, ..)| *at);
    // A program that imports many files is more likely to be the product than an auxiliary tool.
    found.sort_by_key(|&(rank, at, ..)| (rank, std::cmp::Reverse(project.graph.imports[at].len())));
    let entry = |(_, at, line, why): (_, usize, u32, _)| EntryPoint {
        file: project.files[at].path.clone(),
        line: line as usize,
        why,
    };
    found.into_iter().take(MAX_ENTRY_POINTS).map(entry).collect()
}

/// Returns whether `path` is the root of a Rust binary. A function `main` in any other module is not an entry point.
fn is_rust_program(path: &str) -> bool {
    file_name(path) == "main.rs" || file_name(parent_folder(path)) == "bin"
}

fn most_referenced(project: &IndexedProject) -> Vec<ReferencedSymbol> {
    let source =
        project.files.iter().zip(&project.graph.references).filter(|(file, _)| !origin::is_for_tests(&file.path));
    let each = source.flat_map(|(file, counts)| file.facts.symbols.iter().zip(counts).map(move |(s, n)| (file, s, *n)));
    let mut symbols: Vec<_> = each.filter(|(.., references)| *references > 0).collect();
    symbols.sort_by_key(|(.., references)| std::cmp::Reverse(*references));
    let shown = symbols.into_iter().take(MAX_SYMBOLS).map(|(file, symbol, references)| ReferencedSymbol {
        symbol: file.facts.full_name(symbol),
        kind: symbol.kind,
        file: file.path.clone(),
        line: symbol.line as usize,
        references,
    });
    shown.collect()
}
