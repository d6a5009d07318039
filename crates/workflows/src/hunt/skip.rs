//! Decides which changed files a hunt skips: those not worth reviewing, and those that may hold secrets.

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::origin::{self, Attributes, FileOrigin};
use bugjury_core::git::{Change, ChangedFile};
use bugjury_core::secret;
use ignore::gitignore::Gitignore;

use super::report::SkipReason;
use crate::review_rules::path_matcher;

impl From<FileOrigin> for SkipReason {
    fn from(origin: FileOrigin) -> Self {
        match origin {
            FileOrigin::Lock => Self::Lock,
            FileOrigin::Vendored => Self::Vendored,
            FileOrigin::Generated => Self::Generated,
        }
    }
}

/// The rules that decide from a file's path alone whether it is skipped.
pub struct SkipRules<'a> {
    change: &'a Change,
    excluded: Gitignore,
    /// The git attributes at the base. These decide, so that a change cannot exempt itself from review.
    base_attributes: Attributes,
    /// The git attributes at the head. They can bring a skipped file back in, but cannot skip one.
    head_attributes: Attributes,
}

impl<'a> SkipRules<'a> {
    pub fn of(change: &'a Change, files: &[&ChangedFile], exclude: &[String]) -> Result<Self> {
        let entries: Vec<_> = files.iter().flat_map(|file| file.sides()).collect();
        let of_head = || change.repo.attributes(&change.revisions.head, &change.head, &entries);
        let base_attributes = match &change.revisions.base {
            Some(base) => change.repo.attributes(base, &change.base, &entries)?,
            None => of_head()?,
        };
        Ok(Self { change, excluded: exclusions(exclude)?, base_attributes, head_attributes: of_head()? })
    }

    pub fn reason(&self, path: &str) -> Option<SkipReason> {
        // A change cannot hide a folder by adding a manifest beside it either.
        let tree = if self.change.revisions.base.is_some() { &self.change.base } else { &self.change.head };
        let origin = self.base_attributes.origin(path, origin::by_name(path, |other| tree.get(other).is_some()));
        if secret::is_env_file(path) {
            Some(SkipReason::Secret)
        } else if self.excluded.matched_path_or_any_parents(path, false).is_ignore() {
            Some(SkipReason::Excluded)
        } else {
            origin.filter(|origin| !self.head_attributes.denies(path, *origin)).map(Into::into)
        }
    }

    /// Returns whether a comment in the file may mark it as generated. It may not if the git attributes say otherwise.
    pub fn trusts_generated_mark(&self, path: &str) -> bool {
        !self.head_attributes.denies(path, FileOrigin::Generated)
    }
}

/// Reads `[hunt] exclude`, whose patterns are those of `.gitignore`.
fn exclusions(patterns: &[String]) -> Result<Gitignore> {
    let invalid = |cause: ignore::Error| {
        Error::new(Code::ConfigInvalid, format!("[hunt] exclude has a bad pattern: {cause}. Correct it."))
    };
    path_matcher(patterns).map_err(invalid)
}

#[cfg(test)]
mod tests {
    use bugjury_core::git::{Revisions, Snapshot, Tree};

    use super::*;

    #[test]
    fn files_are_skipped_by_name() {
        let excluded = exclusions(&["*.snap".into(), "/docs/".into(), "./gen/*.rs".into()]).unwrap();
        let repo = Tree::of(&[]).repo;
        let revisions = Revisions { base: None, head: String::new() };
        let change = Change::none(&repo, &revisions, Snapshot::empty(&repo));
        let skips = SkipRules {
            change: &change,
            excluded,
            base_attributes: Attributes::default(),
            head_attributes: Attributes::default(),
        };
        for (path, expected) in [
            ("a/b/c.snap", Some(SkipReason::Excluded)),
            ("docs/a/b.md", Some(SkipReason::Excluded)),
            ("gen/a.rs", Some(SkipReason::Excluded)),
            ("web/yarn.lock", Some(SkipReason::Lock)),
            ("vendor/a/b.go", Some(SkipReason::Vendored)),
            ("app.min.js", Some(SkipReason::Generated)),
            (".env", Some(SkipReason::Secret)),
            ("src/docs/a.rs", None),
            ("gen/deep/a.rs", None),
            ("src/vendor.rs", None),
            ("src/lock.rs", None),
        ] {
            assert_eq!(skips.reason(path), expected, "{path}");
        }
    }
}
