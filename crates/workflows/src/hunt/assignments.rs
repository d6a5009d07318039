//! Divides a change among analysts, for the standard effort.

use super::shard::{Shard, ShardPart};

/// An analyst gets about this many changed lines of source.
const LINES: usize = 300;

/// The parts of one shard that one analyst answers for.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub shard: usize,
    pub parts: Vec<ShardPart>,
}

/// Gives every changed line of source to one analyst. Parts come in the order of their paths, so a file stays with its
/// neighbours in the same folder, and it is split only if it is too large for one analyst. A change with no source at
/// all gets one analyst.
pub fn divide(shards: &[Shard]) -> Vec<Assignment> {
    let mut assignments = Vec::new();
    for (shard, contents) in shards.iter().enumerate() {
        let source: Vec<_> = contents.parts.iter().filter(|part| part.is_source()).cloned().collect();
        let total = changed_lines(&source);
        let share = total.div_ceil(total.div_ceil(LINES).max(1));
        let mut open = Vec::new();
        for file in source.chunk_by(|a, b| a.file == b.file) {
            for piece in file.chunks(if changed_lines(file) > LINES { 1 } else { file.len() }) {
                if !open.is_empty() && changed_lines(&open) + changed_lines(piece) / 2 > share {
                    assignments.push(Assignment { shard, parts: std::mem::take(&mut open) });
                }
                open.extend_from_slice(piece);
            }
        }
        assignments.extend((!open.is_empty()).then_some(Assignment { shard, parts: open }));
    }
    if assignments.is_empty() {
        assignments.extend(shards.first().map(|first| Assignment { shard: 0, parts: first.parts.clone() }));
    }
    assignments
}

fn changed_lines(parts: &[ShardPart]) -> usize {
    parts.iter().map(|part| part.changed_lines).sum()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(bugjury_core::seeded!(512))]
        #[test]
        fn all_source_is_assigned_once_in_shares_of_about_300_lines(
            files in prop::collection::vec((any::<bool>(), prop::collection::vec(1..=80usize, 1..12)), 1..12),
        ) {
            let parts = files.iter().enumerate().flat_map(|(number, (is_test, sizes))| {
                let file = format!("{}/f{number}.py", if *is_test { "tests" } else { "src" });
                sizes.iter().map(move |size| ShardPart { file: file.clone(), lines: None, changed_lines: *size })
            });
            let shard = Shard { parts: parts.collect(), ..Shard::default() };
            let source: Vec<_> = shard.parts.iter().filter(|part| part.is_source()).cloned().collect();
            let assignments = divide(&[shard]);
            if changed_lines(&source) <= LINES {
                prop_assert_eq!(assignments.len(), 1);
            }
            if !source.is_empty() {
                prop_assert!(assignments.iter().all(|it| changed_lines(&it.parts) <= LINES * 3 / 2 + 1));
                prop_assert_eq!(assignments.into_iter().flat_map(|it| it.parts).collect::<Vec<_>>(), source);
            }
        }
    }
}
