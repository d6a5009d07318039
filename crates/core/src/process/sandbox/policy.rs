//! The paths that a sandboxed command may access. A path that no rule covers is hidden.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Linux gives up on a path after this many links.
const MAX_LINKS: usize = 40;

/// Access rules for paths. Where several cover a path, the one with the longest path wins.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SandboxPolicy {
    /// The rules, sorted by real path, so that a folder comes before its contents.
    pub(super) rules: BTreeMap<PathBuf, Access>,
    /// The symbolic links that lead to allowed paths, each with its unresolved target.
    pub(super) links: BTreeMap<PathBuf, PathBuf>,
    /// For a path at which the command sees something else, the real path of what it sees.
    pub(super) sources: BTreeMap<PathBuf, PathBuf>,
    pub network: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    Hidden,
    Read,
    Write,
    /// Empty and writable, and what is written there is lost. Only bubblewrap has this.
    Scratch,
}

impl SandboxPolicy {
    /// Sets the access to a path. It does nothing if the path does not exist.
    pub fn set(&mut self, path: &Path, access: Access) {
        let Some((real, links)) = resolve(path) else { return };
        if access != Access::Hidden {
            self.links.extend(links);
        }
        self.rules.insert(real, access);
    }

    /// Makes the command see what is allowed in the folder `real` at the same places in the folder `seen`. Only
    /// bubblewrap can enforce this.
    pub fn relocate(&mut self, real: &Path, seen: &Path) {
        let moved: Vec<_> = self.rules.extract_if(.., |path, _| path.starts_with(real)).collect();
        for (source, access) in moved {
            let path: PathBuf = seen.components().chain(source.components().skip(real.iter().count())).collect();
            self.rules.insert(path.clone(), access);
            self.sources.insert(path, source);
        }
    }

    /// Returns the access to a path, which must contain no symbolic link.
    pub fn access(&self, path: &Path) -> Access {
        path.ancestors().find_map(|above| self.rules.get(above)).copied().unwrap_or(Access::Hidden)
    }

    /// The access that a path would have if no rule named it.
    pub(super) fn inherited_access(&self, path: &Path) -> Access {
        path.parent().map_or(Access::Hidden, |parent| self.access(parent))
    }

    /// Lists the rules that give a path another access than its folder has.
    pub(super) fn effective_rules(&self) -> impl Iterator<Item = (&Path, Access)> {
        let rules = self.rules.iter().map(|(path, access)| (path.as_path(), *access));
        rules.filter(|(path, access)| *access != self.inherited_access(path))
    }

    /// Lists the links that no allowed folder holds, each with its target.
    pub(super) fn effective_links(&self) -> impl Iterator<Item = (&PathBuf, &PathBuf)> {
        self.links.iter().filter(|(link, _)| matches!(self.access(link), Access::Hidden | Access::Scratch))
    }
}

/// Returns the real path, and each link that leads to it with its target. Returns `None` if the path does not exist.
fn resolve(path: &Path) -> Option<(PathBuf, Vec<(PathBuf, PathBuf)>)> {
    let mut links = Vec::new();
    let mut real = PathBuf::new();
    let mut rest = Some(path.to_owned()).filter(|path| path.is_absolute())?;
    loop {
        let mut parts = rest.components();
        let Some(part) = parts.next() else { return real.exists().then_some((real, links)) };
        let mut after = parts.as_path().to_owned();
        match part {
            Component::CurDir => {}
            Component::ParentDir => {
                real.pop();
            }
            part => real.push(part),
        }
        if let Ok(target) = real.read_link() {
            if links.len() == MAX_LINKS {
                return None;
            }
            after = target.join(after);
            links.push((real.clone(), target));
            real.pop();
        }
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files;

    #[test]
    fn the_rule_with_the_longest_path_wins_and_all_else_is_hidden() {
        let top = tempfile::tempdir().unwrap();
        let at = |path: &str| top.path().canonicalize().unwrap().join(path);
        std::fs::create_dir_all(at("project/venv/cache")).unwrap();
        let mut policy = SandboxPolicy::default();
        policy.set(&at("project/venv/cache"), Access::Write);
        policy.set(&at("project"), Access::Hidden);
        policy.set(&at("project/venv"), Access::Read);
        let found =
            ["other", "project/.env", "project/venv/bin", "project/venv/cache/x"].map(|p| policy.access(&at(p)));
        assert_eq!(found, [Access::Hidden, Access::Hidden, Access::Read, Access::Write]);
    }

    #[test]
    fn each_link_on_the_way_is_kept_and_a_loop_gets_no_rule() {
        let top = tempfile::tempdir().unwrap();
        let at = |path: &str| top.path().canonicalize().unwrap().join(path);
        std::fs::create_dir_all(at("store/python/bin")).unwrap();
        files::link("store/../store/python".as_ref(), &at("profile")).unwrap();
        files::link(&at("profile"), &at("current")).unwrap();
        files::link(&at("loop"), &at("loop")).unwrap();
        let mut policy = SandboxPolicy::default();
        policy.set(&at("current/bin"), Access::Read);
        policy.set(&at("loop"), Access::Read);
        assert_eq!(Vec::from_iter(policy.rules.into_keys()), [at("store/python/bin")]);
        assert_eq!(Vec::from_iter(policy.links.into_keys()), [at("current"), at("profile")]);
    }
}
