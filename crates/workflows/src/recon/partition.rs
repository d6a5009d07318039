//! Divides the files into at most three territories, one for each scout, by their paths and sizes alone.

use std::ops::Range;

use bugjury_core::git::Region;
use bugjury_core::paths::{self, parent_folder};
use bugjury_core::text::{self, count};
use bugjury_engine::index::is_manifest;
use serde::{Deserialize, Serialize};

use super::indexed_project::IndexedProject;

/// The number of files, or of bytes, from which a project gets a second scout, and then a third.
const MORE_SCOUTS: [(usize, usize); 2] = [(12, 32_000), (30, 96_000)];
/// How far above an even share a territory may be before a folder in it is split, in percent.
const SLACK: usize = 25;
/// A piece is small if its weight is at most an even share divided by this. Small pieces are assigned in order of path,
/// so that adjacent ones stay together.
const SMALL: usize = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Territory {
    pub name: String,
    pub region: Region,
    pub files: usize,
    pub bytes: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Partition {
    pub territories: Vec<Territory>,
    pub reason: String,
}

/// A file, or a folder with all that is below it.
#[derive(Clone, Debug)]
struct Piece<'a> {
    /// A folder's path ends in a slash. The root's path is empty.
    path: &'a str,
    files: Range<usize>,
    /// Its size in bytes plus one for each file, so that empty files are spread out too.
    weight: usize,
}

impl Piece<'_> {
    fn is_folder(&self) -> bool {
        self.path.is_empty() || self.path.ends_with('/')
    }

    fn shown(&self) -> String {
        if self.path.is_empty() { "./" } else { self.path }.to_owned()
    }
}

/// The path and size of each file, sorted by path.
struct FileSizes<'a>(&'a [(&'a str, usize)]);

impl Partition {
    pub fn of(project: &IndexedProject) -> Self {
        let files: Vec<_> = project.files.iter().map(|file| (file.path.as_str(), file.facts.bytes)).collect();
        let others = project.snapshot.entries().map(|entry| entry.path.as_str());
        let others: Vec<_> = others.filter(|path| project.position(path).is_none()).collect();
        Self::cut(&files, &others, &project.paths)
    }

    /// Divides `files` into territories. `others` are the files in the tree that no territory may hold, and `asked` are
    /// the paths that the user named.
    fn cut(files: &[(&str, usize)], others: &[&str], asked: &[String]) -> Self {
        let listing = FileSizes(files);
        let top = listing.piece("", 0..files.len());
        let bytes = top.weight - files.len();
        let is_due = |(least_files, least_bytes): &&_| files.len() >= *least_files || bytes >= *least_bytes;
        let scouts = (1 + MORE_SCOUTS.iter().filter(is_due).count()).min(files.len());
        let share = top.weight.div_ceil(scouts);
        let limit = share + share * SLACK / 100;
        let mut pieces = Vec::new();
        let mut split = Vec::new();
        let mut pending = vec![top];
        let groups = loop {
            while let Some(piece) = pending.pop() {
                let is_wider = asked.iter().any(|path| path.starts_with(piece.path) && !asked_whole(asked, piece.path));
                if piece.is_folder() && (piece.weight > limit || is_wider) {
                    if piece.weight > limit && !piece.path.is_empty() {
                        split.push(piece.path);
                    }
                    pending.extend(listing.children(&piece));
                } else {
                    pieces.push(piece);
                }
            }
            pieces.sort_by_key(|piece| piece.files.start);
            let groups = assign_pieces(&pieces, scouts, share);
            let over = groups.iter().filter(|group| weight(group) > limit).flatten();
            // Split a package only if no other large folder can be split.
            let choice = over
                .filter(|piece| piece.is_folder())
                .max_by_key(|piece| (piece.weight > share / SMALL, !listing.is_package(piece), piece.weight));
            let Some(folder) = choice.cloned() else { break groups };
            pieces.retain(|piece| piece.path != folder.path);
            split.push(folder.path);
            pending = listing.children(&folder);
        };
        let territories: Vec<_> =
            groups.iter().filter(|group| !group.is_empty()).map(|group| territory(group, others)).collect();
        Self { reason: reason(files.len(), bytes, territories.len(), split), territories }
    }
}

/// Returns whether a folder is one of the paths that were asked for, or lies inside one.
fn asked_whole(asked: &[String], folder: &str) -> bool {
    asked.iter().any(|path| paths::strip_folder(path, folder).is_some())
}

impl<'a> FileSizes<'a> {
    fn piece(&self, path: &'a str, files: Range<usize>) -> Piece<'a> {
        Piece { path, weight: self.0[files.clone()].iter().map(|(_, bytes)| bytes + 1).sum(), files }
    }

    fn children(&self, folder: &Piece) -> Vec<Piece<'a>> {
        let depth = folder.path.len();
        let child = |path: &'a str| path[depth..].find('/').map_or(path, |slash| &path[..=depth + slash]);
        let mut start = folder.files.start;
        let groups = self.0[folder.files.clone()].chunk_by(|a, b| child(a.0) == child(b.0));
        let piece = |group: &'a [(&'a str, usize)]| {
            start += group.len();
            self.piece(child(group[0].0), start - group.len()..start)
        };
        groups.map(piece).collect()
    }

    fn is_package(&self, folder: &Piece) -> bool {
        let is_own_manifest = |path: &str| is_manifest(path) && parent_folder(path).len() + 1 == folder.path.len();
        self.0[folder.files.clone()].iter().any(|(path, _)| is_own_manifest(path))
    }
}

fn weight(pieces: &[Piece]) -> usize {
    pieces.iter().map(|piece| piece.weight).sum()
}

/// Assigns the pieces to one group for each scout. Large pieces go to the lightest group, heaviest first. The small
/// ones then fill up each group, in order of path.
fn assign_pieces<'a>(pieces: &[Piece<'a>], scouts: usize, share: usize) -> Vec<Vec<Piece<'a>>> {
    let (mut large, small): (Vec<_>, Vec<_>) = pieces.iter().cloned().partition(|piece| piece.weight > share / SMALL);
    large.sort_by_key(|piece| std::cmp::Reverse(piece.weight));
    let mut groups = vec![(0, Vec::new()); scouts];
    let give = |(load, group): &mut (usize, Vec<_>), piece: Piece<'a>| {
        *load += piece.weight;
        group.push(piece);
    };
    for piece in large {
        if let Some(group) = groups.iter_mut().min_by_key(|(load, _)| *load) {
            give(group, piece);
        }
    }
    // The weight to which the small pieces fill each group that is not already above it.
    let mut level = weight(pieces);
    let mut loads = groups.iter().map(|(load, _)| *load).collect::<Vec<_>>();
    loads.sort_unstable();
    while let Some(&load) = loads.last()
        && load * loads.len() > level
    {
        level -= load;
        loads.pop();
    }
    let level = level.div_ceil(loads.len().max(1));
    for piece in small {
        if let Some(group) = groups.iter_mut().find(|(load, _)| *load < level) {
            give(group, piece);
        }
    }
    let mut groups: Vec<_> = groups.into_iter().map(|(_, group)| group).collect();
    groups.iter_mut().for_each(|group| group.sort_by_key(|piece| piece.files.start));
    groups.sort_by_key(|group| group.first().map(|piece| piece.files.start));
    groups
}

fn territory(group: &[Piece], others: &[&str]) -> Territory {
    let mut paths: Vec<_> = group.iter().map(Piece::shown).collect();
    paths.sort();
    let mut region = Region { paths, except: Vec::new() };
    region.except = others.iter().filter(|path| region.contains(path)).map(|path| (*path).to_owned()).collect();
    let files: usize = group.iter().map(|piece| piece.files.len()).sum();
    let mut heaviest: Vec<_> = group.iter().collect();
    heaviest.sort_by_key(|piece| std::cmp::Reverse(piece.weight));
    let name = match group {
        [first, .., last] if heaviest[0].weight * 50 < weight(group) => format!("{} to {}", first.path, last.path),
        _ => text::list_truncated(heaviest.iter().map(|piece| piece.shown()), 3),
    };
    Territory { name, region, files, bytes: weight(group) - files }
}

fn reason(files: usize, bytes: usize, territories: usize, mut split: Vec<&str>) -> String {
    let size = format!("{} ({})", count(files, "file"), text::size(bytes));
    split.sort_unstable();
    // Name only the deepest folders that were split, since their parents were obviously split too.
    let deepest = split
        .iter()
        .enumerate()
        .filter(|(nth, folder)| !split.get(nth + 1).is_some_and(|next| next.starts_with(**folder)));
    let split = match text::list_truncated(deepest.map(|(_, folder)| (*folder).to_owned()), 3) {
        none if none.is_empty() => none,
        folders => format!(" Too heavy to stay whole: {folders}."),
    };
    match territories {
        1 => format!("One territory is enough for {size}."),
        2 => format!("Two territories share {size}, cut along folders to be of similar weight.{split}"),
        _ => format!("Three territories share {size}, cut along folders to be of similar weight.{split}"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Each folder gets ten files of the given size.
    fn cut(folders: &[(&str, usize)], extra: &[&str]) -> Vec<String> {
        let mut paths: Vec<_> =
            folders.iter().flat_map(|(folder, size)| (0..10).map(move |n| (format!("{folder}/{n}"), *size))).collect();
        paths.extend(extra.iter().map(|path| (path.to_string(), 10)));
        paths.sort();
        let files: Vec<_> = paths.iter().map(|(path, size)| (path.as_str(), *size)).collect();
        Partition::cut(&files, &[], &[]).territories.iter().map(|territory| territory.region.paths.join(" ")).collect()
    }

    #[test]
    fn folders_stay_whole_unless_one_outweighs_the_rest() {
        assert_eq!(cut(&[("a", 10)], &[]), ["./"]);
        assert_eq!(cut(&[("a", 100), ("b", 100)], &[]), ["a/", "b/"]);
        assert_eq!(cut(&[("a", 200), ("b", 330), ("c", 330), ("d", 140)], &[]), ["a/ d/", "b/", "c/"]);
        assert_eq!(
            cut(&[("doc", 10), ("src/a", 300), ("src/b", 300), ("src/c", 300)], &[]),
            ["doc/ src/a/", "src/b/", "src/c/"]
        );
    }

    #[test]
    fn a_package_is_kept_whole_if_a_plain_folder_can_be_split() {
        let territories = cut(&[("a", 300), ("b", 300), ("c", 290), ("d", 310)], &["a/go.mod", "b/go.mod", "d/go.mod"]);
        assert!(["a/", "b/", "d/"].iter().all(|whole| territories.join(" ").split(' ').any(|path| path == *whole)));
    }

    #[test]
    fn a_flat_folder_is_cut_into_runs_of_files() {
        let paths: Vec<_> = (0..50_000).map(|n| format!("flat/{n:05}.py")).collect();
        let partition = Partition::cut(&paths.iter().map(|path| (path.as_str(), 20)).collect::<Vec<_>>(), &[], &[]);
        let names: Vec<_> = partition.territories.iter().map(|territory| territory.name.as_str()).collect();
        assert_eq!(
            names,
            ["flat/00000.py to flat/16666.py", "flat/16667.py to flat/33333.py", "flat/33334.py to flat/49999.py"]
        );
    }

    proptest! {
        #![proptest_config(bugjury_core::seeded!(300))]
        #[test]
        fn territories_are_disjoint_complete_even_and_at_most_three(
            tree in prop::collection::btree_map(
                r"((a|b|a-b|a\.b|ab|é )/){0,4}(go\.mod|[f-m]\.rs)",
                (prop_oneof![9 => 0..9000usize, 1 => 0..400_000usize], prop::bool::weighted(0.9)),
                1..150,
            ),
            asked in prop::collection::vec("a|b|a/b", 0..3),
        ) {
            let is_kept = |path: &str| tree[path].1 && (asked.is_empty() || asked_whole(&asked, path));
            let files: Vec<_> = tree.iter().filter(|(path, _)| is_kept(path)).map(|(path, (size, _))| (path.as_str(), *size)).collect();
            let others: Vec<_> = tree.keys().map(String::as_str).filter(|path| !is_kept(path)).collect();
            prop_assume!(!files.is_empty());
            let territories = Partition::cut(&files, &others, &asked).territories;
            prop_assert!((1..=3).contains(&territories.len()));
            for path in tree.keys() {
                let holders = territories.iter().filter(|territory| territory.region.contains(path)).count();
                prop_assert_eq!(holders, usize::from(is_kept(path)), "{}", path);
            }
            let (total, largest) = files.iter().fold((0, 0), |(sum, most), (_, size)| (sum + size + 1, most.max(size + 1)));
            for territory in &territories {
                let held: Vec<_> = files.iter().filter(|(path, _)| territory.region.contains(path)).collect();
                prop_assert_eq!((territory.files, territory.bytes), (held.len(), held.iter().map(|(_, size)| size).sum()));
                prop_assert!(territory.bytes <= (total / territories.len() * 5 / 4 + 2).max(total / territories.len() + largest));
                prop_assert!(asked.is_empty() || territory.region.paths.iter().all(|path| asked_whole(&asked, path)));
            }
        }
    }
}
