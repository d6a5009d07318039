//! Uncommitted changes that a snapshot of the working tree does not hold, and that `git status` may not show.

use super::command;
use super::repo::Repo;
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HiddenChange {
    /// A submodule has uncommitted changes of its own.
    InSubmodule,
    /// Git has been told to assume that the file is unchanged, or to skip it. People do that to keep local settings
    /// private, so its contents stay out of the snapshot.
    Ignored,
}

impl Repo {
    /// Returns each path whose uncommitted changes a snapshot would miss, with the reason.
    pub fn hidden_changes(&self) -> Result<Vec<(String, HiddenChange)>> {
        let listing = self.git(["ls-files", "-z", "--stage", "-v"]).env("GIT_INDEX_FILE", self.index_file()?).run()?;
        let mut found = Vec::new();
        for record in command::fields(&listing) {
            let Some(tab) = record.iter().position(|byte| *byte == b'\t') else { continue };
            let header = String::from_utf8_lossy(&record[..tab]);
            let [tag, mode, blob, _] = header.split(' ').collect::<Vec<_>>()[..] else { continue };
            let is_ignored = tag == "S" || tag.starts_with(char::is_lowercase);
            let is_submodule = mode == "160000";
            if !is_submodule && !is_ignored {
                continue;
            }
            let name = command::path_name(&record[tab + 1..]);
            let path = self.root.join(command::path_from(&record[tab + 1..]));
            if is_submodule && path.join(".git").exists() {
                let submodule = Repo { root: path, ..self.clone() };
                let has_changes = submodule.dirty_paths(false).map(|paths| !paths.is_empty());
                // A submodule that git cannot read is assumed to have changes.
                if has_changes.unwrap_or(true) {
                    found.push((name, HiddenChange::InSubmodule));
                }
            } else if path.is_file() && !path.is_symlink() && self.git(["hash-object", "--"]).arg(&path).text()? != blob
            {
                found.push((name, HiddenChange::Ignored));
            }
        }
        Ok(found)
    }
}
