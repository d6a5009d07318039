//! Adds context to each shard: the rest of each function that it changes, and the lines that call those functions. This
//! saves every agent some tool calls.

use std::collections::{BTreeMap, HashSet};

use bugjury_core::error::Result;
use bugjury_core::git::diff::FileDiff;
use bugjury_core::git::{Change, Snapshot};
use bugjury_core::text::{self, count, escape_controls};
use bugjury_engine::index::{self, IndexedFile, Language, Mention, Symbol, terms};

use super::shard::Shard;

/// The limit on the added context, since every call pays for it. It must also fit in the space that the shard has left.
const MAX_BYTES: usize = 24_000;
/// For a function with more lines than this, only the first line is shown.
const MAX_LINES: usize = 120;
const MAX_CALLERS: usize = 6;
/// Callers are not listed for a name with more definitions than this, such as `new`, since they may call another one.
const MAX_DEFINITIONS: usize = 3;
const MAX_NAMES: usize = 200;

struct ChangedSymbol<'a> {
    file: &'a IndexedFile,
    symbol: &'a Symbol,
    shard: usize,
}

/// Fills in each shard's `surroundings`. `room` is the maximum size of a shard in bytes, including its diff.
pub fn add(shards: &mut [Shard], diffs: &[FileDiff], change: &Change, room: usize) -> Result<()> {
    let head = &change.head;
    let files = index::index_files(head, &diffs.iter().filter_map(|diff| head.get(&diff.path)).collect::<Vec<_>>())?;
    let diffs: BTreeMap<_, _> = diffs.iter().map(|diff| (diff.path.as_str(), diff)).collect();
    let touched: Vec<_> = files.iter().flat_map(|file| changed_functions(file, diffs[&*file.path], shards)).collect();
    if touched.is_empty() {
        return Ok(());
    }
    let lines = |diff: &'_ FileDiff| diff.hunks.iter().flatten().map(|line| line.number).collect::<HashSet<_>>();
    let shown: BTreeMap<_, _> = diffs.iter().map(|(path, diff)| (*path, lines(diff))).collect();
    let is_shown = |file: &str, line: usize| shown.get(file).is_some_and(|lines| lines.contains(&line));
    let texts = head.texts(files.iter().map(|file| &*file.path))?;
    let callers = mentions(head, &touched)?;
    let mut parts = vec![Vec::new(); shards.len()];
    for ChangedSymbol { file, symbol, shard } in &touched {
        let title = format!("{} in {}", file.facts.full_name(symbol), escape_controls(&file.path));
        let uses = callers.get(&symbol.name).into_iter().flatten();
        let uses: Vec<_> = uses.filter(|used| !is_shown(&used.file, used.line) && may_call(used, file)).collect();
        let whole = body(symbol, texts.get(&file.path).map_or("", String::as_str), |line| is_shown(&file.path, line));
        parts[*shard].extend(whole.map(|code| (1, format!("=== {title}\n{code}"))));
        parts[*shard].extend(
            (!uses.is_empty()).then(|| (0, format!("=== uses of the name of {title}\n{}", format_uses(&uses)))),
        );
    }
    for (shard, mut parts) in shards.iter_mut().zip(parts) {
        // Callers come first, since they are short and are what a diff can never show.
        parts.sort_by_key(|(rank, _)| *rank);
        let room = room.saturating_sub(shard.diff.len()).min(MAX_BYTES);
        for (_, part) in parts {
            if shard.surroundings.len() + part.len() <= room {
                shard.surroundings += &part;
            }
        }
    }
    Ok(())
}

/// Returns each function that has a changed line, once for each shard that shows such a line.
fn changed_functions<'a>(file: &'a IndexedFile, diff: &FileDiff, shards: &[Shard]) -> Vec<ChangedSymbol<'a>> {
    let parts =
        shards.iter().enumerate().flat_map(|(shard, contents)| contents.parts.iter().map(move |part| (shard, part)));
    let parts: Vec<_> = parts.filter(|(_, part)| part.file == file.path).collect();
    let mut found = BTreeMap::new();
    for line in diff.hunks.iter().flatten().filter(|line| line.is_changed()) {
        let enclosing = parts.iter().find(|(_, part)| part.lines.is_some_and(|(a, b)| (a..=b).contains(&line.number)));
        if let Some((&(shard, _), symbol)) = enclosing.zip(file.facts.around(line.number).find(|s| s.is_callable())) {
            found.insert((symbol.line, shard), ChangedSymbol { file, symbol, shard });
        }
    }
    found.into_values().collect()
}

/// Returns the uses, in source code, of each changed function whose name is distinctive enough.
fn mentions(head: &Snapshot, touched: &[ChangedSymbol]) -> Result<BTreeMap<String, Vec<Mention>>> {
    let names: Vec<_> = touched.iter().map(|touched| touched.symbol.name.as_str()).take(MAX_NAMES).collect();
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for mention in index::look_up_distinct(head, &names, MAX_DEFINITIONS)?.mentions {
        if mention.defines.is_none() {
            by_name.entry(mention.name.clone()).or_default().push(mention);
        }
    }
    Ok(by_name)
}

/// Returns whether a mention may be a call to `callee`. A single word with no `(` after it is most likely a variable.
fn may_call(Mention { name, file, code, .. }: &Mention, callee: &IndexedFile) -> bool {
    let is_same_language = Language::of(file).map(Language::family) == callee.language.map(Language::family);
    is_same_language && (terms::parts(name).len() > 1 || code.contains(&format!("{name}(")))
}

/// Returns the function's numbered lines, or `None` if the diff already shows them all.
fn body(symbol: &Symbol, text: &str, is_shown: impl Fn(usize) -> bool) -> Option<String> {
    let first = symbol.line as usize;
    let last = symbol.last_line as usize;
    let end = if last - first < MAX_LINES { last } else { first };
    let line = |(number, code)| format!("{number:>5}   {}\n", text::clip(code, 300));
    let code: String = (1..=end).zip(text.lines()).skip(first - 1).map(line).collect();
    let rest = if end < last { format!("        ... to line {last}\n") } else { String::new() };
    (!(first..=end).all(is_shown)).then(|| code + &rest)
}

fn format_uses(uses: &[&Mention]) -> String {
    let line = |Mention { file, line, code, symbol, .. }: &&Mention| {
        let enclosing = symbol.as_ref().map(|(name, _)| format!(" (in {name})")).unwrap_or_default();
        format!("{}:{line}{enclosing}: {}\n", escape_controls(file), text::clip(code, 200))
    };
    let rest = uses.len().saturating_sub(MAX_CALLERS);
    let rest = if rest > 0 { format!("and {}\n", count(rest, "more line")) } else { String::new() };
    uses.iter().take(MAX_CALLERS).map(line).collect::<String>() + &rest
}
