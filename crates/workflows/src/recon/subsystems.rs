//! Groups the source into a few subsystems, and draws the imports between them.

use std::collections::BTreeMap;

use bugjury_core::git::origin;
use bugjury_core::text;
use bugjury_engine::index::IndexedFile;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::indexed_project::{IndexedProject, is_plain_text};

const MAX_SUBSYSTEMS: usize = 16;
const MAX_ARROWS: usize = 32;
/// A folder that holds more than this percentage of all source is split into its children.
const HEAVY: usize = 40;
/// A child that holds less than this percentage of all source stays with its parent folder.
const LIGHT: usize = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Subsystem {
    /// A file or a folder. A folder does not include the other subsystems inside it.
    pub path: String,
    pub files: usize,
    pub bytes: usize,
    /// For the path of each other subsystem, how many files in this one import from it.
    pub imports: BTreeMap<String, usize>,
}

/// The indexes of each subsystem's files, by the subsystem's path.
type SubsystemFiles<'a> = BTreeMap<&'a str, Vec<usize>>;

/// Returns the project's subsystems, largest first. Tests are left out, unless there is no other code.
pub fn find(project: &IndexedProject) -> Vec<Subsystem> {
    let files = &project.files;
    let kinds: [fn(&IndexedFile) -> bool; 3] = [
        |file| file.language.is_some() && !origin::is_for_tests(&file.path),
        |file| !is_plain_text(&file.path),
        |_| true,
    ];
    let of_kind = |is_source: &fn(&IndexedFile) -> bool| (0..files.len()).filter(|&at| is_source(&files[at])).collect();
    let source: Vec<_> = kinds.iter().map(of_kind).find(|found: &Vec<_>| !found.is_empty()).unwrap_or_default();
    let groups = group(files, source);
    let shown = |path: &str| if path.is_empty() { "./" } else { path }.to_owned();
    let mut subsystem_of = vec![None; files.len()];
    groups.iter().for_each(|(path, members)| members.iter().for_each(|&at| subsystem_of[at] = Some(*path)));
    let subsystem = |(path, members): (&&str, &Vec<usize>)| {
        let mut imports = BTreeMap::<String, usize>::new();
        for &at in members {
            let mut targets: Vec<_> =
                project.graph.imports[at].iter().filter_map(|&other| subsystem_of[other]).collect();
            targets.sort_unstable();
            targets.dedup();
            targets
                .iter()
                .filter(|target| *target != path)
                .for_each(|target| *imports.entry(shown(target)).or_default() += 1);
        }
        let bytes = members.iter().map(|&at| files[at].facts.bytes).sum();
        Subsystem { path: shown(path), files: members.len(), bytes, imports }
    };
    let mut subsystems: Vec<_> = groups.iter().map(subsystem).collect();
    subsystems.sort_by_key(|subsystem| std::cmp::Reverse(subsystem.bytes));
    subsystems
}

fn group(files: &[IndexedFile], source: Vec<usize>) -> SubsystemFiles<'_> {
    let weight = |members: &[usize]| members.iter().map(|&at| files[at].facts.bytes + 1).sum::<usize>();
    let total = weight(&source);
    let mut groups = SubsystemFiles::from([("", source)]);
    let mut opened = Vec::new();
    loop {
        let closed =
            groups.iter().filter(|(path, _)| (path.is_empty() || path.ends_with('/')) && !opened.contains(*path));
        let heavy =
            closed.map(|(path, members)| (weight(members), *path)).filter(|(bytes, _)| bytes * 100 > total * HEAVY);
        let Some((_, folder)) = heavy.max() else { return groups };
        opened.push(folder);
        let mut children = SubsystemFiles::new();
        for at in groups.remove(folder).unwrap_or_default() {
            let path = &files[at].path;
            let end = path[folder.len()..].find('/').map_or(path.len(), |slash| folder.len() + slash + 1);
            children.entry(&path[..end]).or_default().push(at);
        }
        // A single file becomes a subsystem only if much of the source lies directly in this folder.
        let loose: usize = children.iter().filter(|(path, _)| !path.ends_with('/')).map(|(_, file)| weight(file)).sum();
        let mut children: Vec<_> = children.into_iter().collect();
        children.sort_by_cached_key(|(_, members)| std::cmp::Reverse(weight(members)));
        let mut rest = Vec::new();
        for (path, members) in children {
            let counts =
                weight(&members) * 100 >= total * LIGHT && (path.ends_with('/') || loose * 100 > total * HEAVY);
            if counts && groups.len() + 1 < MAX_SUBSYSTEMS {
                groups.insert(path, members);
            } else {
                rest.extend(members);
            }
        }
        if !rest.is_empty() {
            groups.insert(folder, rest);
        }
    }
}

/// Renders the subsystems as a Mermaid flowchart. The number on an arrow counts the importing files.
pub fn diagram(subsystems: &[Subsystem]) -> String {
    // Mermaid reads `#NN;` as a character, and gives meaning to much of the rest.
    let escaped =
        |c: char| if c.is_alphanumeric() || "/._- ".contains(c) { c.into() } else { format!("#{};", c as u32) };
    let mut lines = vec!["flowchart LR".to_owned()];
    let mut arrows = Vec::new();
    for (from, Subsystem { path, files, imports, .. }) in subsystems.iter().enumerate() {
        let label: String = text::escape_controls(path).chars().map(escaped).collect();
        let size = if path.ends_with('/') { format!(" ({})", text::count(*files, "file")) } else { String::new() };
        lines.push(format!("    s{from}[\"{label}{size}\"]"));
        let used = subsystems.iter().enumerate().filter_map(|(to, other)| Some((from, to, *imports.get(&other.path)?)));
        arrows.extend(used);
    }
    arrows.sort_by_key(|(_, _, files)| std::cmp::Reverse(*files));
    // Each subsystem keeps its strongest arrow, so that none seems to import nothing.
    let mut drawn = vec![false; subsystems.len()];
    let (strongest, others): (Vec<_>, Vec<_>) =
        arrows.into_iter().partition(|(from, ..)| !std::mem::replace(&mut drawn[*from], true));
    let mut arrows: Vec<_> = strongest.into_iter().chain(others).take(MAX_ARROWS).collect();
    arrows.sort_unstable();
    lines.extend(arrows.iter().map(|(from, to, files)| format!("    s{from} -->|{files}| s{to}")));
    lines.join("\n")
}

/// Returns a sentence that counts the imports for which `diagram` has no arrow, if there are any.
pub fn arrows_left_out(subsystems: &[Subsystem]) -> Option<String> {
    let all: usize = subsystems.iter().map(|subsystem| subsystem.imports.len()).sum();
    let left_out = all.checked_sub(MAX_ARROWS).filter(|left_out| *left_out > 0)?;
    Some(format!("Only {MAX_ARROWS} of the {all} arrows are drawn, which leaves out {left_out} of the weaker ones."))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grouped(paths: &str) -> String {
        let files: Vec<_> = paths.split(' ').map(|path| IndexedFile::of(path, "x = 1\n")).collect();
        group(&files, (0..files.len()).collect()).into_keys().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn the_cut_is_made_where_the_source_branches() {
        assert_eq!(
            grouped("src/app/a/1.py src/app/b/1.py src/app/c/1.py src/app/main.py"),
            "src/app/ src/app/a/ src/app/b/ src/app/c/"
        );
        assert_eq!(grouped("lib/a.py lib/b.py lib/c.py"), "lib/a.py lib/b.py lib/c.py");
    }

    #[test]
    fn a_path_cannot_break_out_of_its_label() {
        let odd = Subsystem { path: "a\"] --> b\n<i>/".into(), files: 1, bytes: 1, imports: BTreeMap::new() };
        assert_eq!(diagram(&[odd]), "flowchart LR\n    s0[\"a#34;#93; --#62; b#92;n#60;i#62;/ (1 file)\"]");
    }
}
