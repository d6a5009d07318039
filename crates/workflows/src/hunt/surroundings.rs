//! The rest of each function that a shard changes, and the lines that call it. They save every agent some turns.

use std::collections::{BTreeMap, HashSet};

use bugjury_core::error::Result;
use bugjury_core::git::diff::FileDiff;
use bugjury_core::git::{Change, Snapshot};
use bugjury_core::text::{self, count, escape_controls};
use bugjury_engine::index::{self, IndexedFile, Language, Mention, Symbol, terms};

use super::shard::Shard;

/// Every call pays for these, so they take no more than this, and no more than the shard has left.
const MOST_BYTES: usize = 24_000;
/// A longer function is shown by its first line.
const MOST_LINES: usize = 120;
const MOST_CALLERS: usize = 6;
/// A name with more definitions than this, such as `new`, does not tell whose callers are found.
const MOST_NAMESAKES: usize = 3;
const MOST_NAMES: usize = 200;

struct ChangedSymbol<'a> {
    file: &'a IndexedFile,
    symbol: &'a Symbol,
    shard: usize,
}

/// `room` is what a shard may take in all.
pub fn add(shards: &mut [Shard], diffs: &[FileDiff], change: &Change, room: usize) -> Result<()> {
    let head = &change.head;
    let files = index::index_files(head, &diffs.iter().filter_map(|diff| head.get(&diff.path)).collect::<Vec<_>>())?;
    let diffs: BTreeMap<_, _> = diffs.iter().map(|diff| (diff.path.as_str(), diff)).collect();
    let touched: Vec<_> = files.iter().flat_map(|file| touched(file, diffs[&*file.path], shards)).collect();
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
        parts[*shard]
            .extend((!uses.is_empty()).then(|| (0, format!("=== uses of the name of {title}\n{}", listed(&uses)))));
    }
    for (shard, mut parts) in shards.iter_mut().zip(parts) {
        // Callers come first, since they are short and are what a diff can never show.
        parts.sort_by_key(|(rank, _)| *rank);
        let room = room.saturating_sub(shard.diff.len()).min(MOST_BYTES);
        for (_, part) in parts {
            if shard.surroundings.len() + part.len() <= room {
                shard.surroundings += &part;
            }
        }
    }
    Ok(())
}

/// Each function with a changed line, once for each shard that shows one.
fn touched<'a>(file: &'a IndexedFile, diff: &FileDiff, shards: &[Shard]) -> Vec<ChangedSymbol<'a>> {
    let parts = shards.iter().enumerate().flat_map(|(shard, its)| its.parts.iter().map(move |part| (shard, part)));
    let parts: Vec<_> = parts.filter(|(_, part)| part.file == file.path).collect();
    let mut found = BTreeMap::new();
    for line in diff.hunks.iter().flatten().filter(|line| line.is_changed()) {
        let holder = parts.iter().find(|(_, part)| part.lines.is_some_and(|(a, b)| (a..=b).contains(&line.number)));
        if let Some((&(shard, _), symbol)) = holder.zip(file.facts.around(line.number).find(|s| s.is_callable())) {
            found.insert((symbol.line, shard), ChangedSymbol { file, symbol, shard });
        }
    }
    found.into_values().collect()
}

/// The uses of each name that is distinct enough, in source.
fn mentions(head: &Snapshot, touched: &[ChangedSymbol]) -> Result<BTreeMap<String, Vec<Mention>>> {
    let names: Vec<_> = touched.iter().map(|touched| touched.symbol.name.as_str()).take(MOST_NAMES).collect();
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for mention in index::look_up_distinct(head, &names, MOST_NAMESAKES)?.mentions {
        if mention.defines.is_none() {
            by_name.entry(mention.name.clone()).or_default().push(mention);
        }
    }
    Ok(by_name)
}

/// A plain word that is not called is most likely a variable.
fn may_call(Mention { name, file, code, .. }: &Mention, callee: &IndexedFile) -> bool {
    let is_kin = Language::of(file).map(Language::family) == callee.language.map(Language::family);
    is_kin && (terms::parts(name).len() > 1 || code.contains(&format!("{name}(")))
}

/// `None` if the diff shows all that would be shown.
fn body(symbol: &Symbol, text: &str, is_shown: impl Fn(usize) -> bool) -> Option<String> {
    let first = symbol.line as usize;
    let last = symbol.last_line as usize;
    let end = if last - first < MOST_LINES { last } else { first };
    let line = |(number, code)| format!("{number:>5}   {}\n", text::clip(code, 300));
    let code: String = (1..=end).zip(text.lines()).skip(first - 1).map(line).collect();
    let rest = if end < last { format!("        ... to line {last}\n") } else { String::new() };
    (!(first..=end).all(is_shown)).then(|| code + &rest)
}

fn listed(uses: &[&Mention]) -> String {
    let line = |Mention { file, line, code, symbol, .. }: &&Mention| {
        let holder = symbol.as_ref().map(|(name, _)| format!(" (in {name})")).unwrap_or_default();
        format!("{}:{line}{holder}: {}\n", escape_controls(file), text::clip(code, 200))
    };
    let rest = uses.len().saturating_sub(MOST_CALLERS);
    let rest = if rest > 0 { format!("and {}\n", count(rest, "more line")) } else { String::new() };
    uses.iter().take(MOST_CALLERS).map(line).collect::<String>() + &rest
}
