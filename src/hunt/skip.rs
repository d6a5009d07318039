//! Which changed files are not worth a model's time, or not for its eyes.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::report::SkipReason;
use crate::error::{Code, Error, Result};
use crate::repo::origin::{self, Attributes, Origin};
use crate::repo::{Change, ChangedFile};
use crate::secret;

impl From<Origin> for SkipReason {
    fn from(origin: Origin) -> Self {
        match origin {
            Origin::Lock => Self::Lock,
            Origin::Vendored => Self::Vendored,
            Origin::Generated => Self::Generated,
        }
    }
}

/// Decides by a file's path alone.
pub struct Skips<'a> {
    change: &'a Change,
    excluded: GlobSet,
    /// The base's, so that a change cannot exempt itself.
    trusted: Attributes,
    /// The head's, which can only bring a file back in.
    newest: Attributes,
}

impl<'a> Skips<'a> {
    pub fn of(change: &'a Change, files: &[&ChangedFile], exclude: &[String]) -> Result<Self> {
        let entries: Vec<_> = files.iter().flat_map(|file| file.sides()).collect();
        let of_head = || change.repo.attributes(&change.revisions.head, &change.head, &entries);
        let trusted = match &change.revisions.base {
            Some(base) => change.repo.attributes(base, &change.base, &entries)?,
            None => of_head()?,
        };
        Ok(Self { change, excluded: exclusions(exclude)?, trusted, newest: of_head()? })
    }

    pub fn reason(&self, path: &str) -> Option<SkipReason> {
        // A change cannot hide a folder by adding a manifest beside it either.
        let tree = if self.change.revisions.base.is_some() { &self.change.base } else { &self.change.head };
        let origin = self.trusted.origin(path, origin::by_name(path, |other| tree.get(other).is_some()));
        if secret::is_env_file(path) {
            Some(SkipReason::Secret)
        } else if self.excluded.is_match(path) {
            Some(SkipReason::Excluded)
        } else {
            origin.filter(|origin| !self.newest.denies(path, *origin)).map(Into::into)
        }
    }

    /// Whether a comment in the file may say that it is generated.
    pub fn believes_comment(&self, path: &str) -> bool {
        !self.newest.denies(path, Origin::Generated)
    }
}

/// As in `.gitignore`: a pattern with no slash matches at any depth, and a folder takes all below it.
fn exclusions(patterns: &[String]) -> Result<GlobSet> {
    let invalid = |cause: globset::Error| {
        Error::new(Code::ConfigInvalid, format!("[hunt] exclude has a bad pattern: {cause}. Correct it."))
    };
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        let trimmed = pattern.trim_end_matches('/');
        let anchored = if trimmed.contains('/') {
            trimmed.trim_start_matches("./").trim_start_matches('/').to_owned()
        } else {
            format!("**/{trimmed}")
        };
        for glob in [format!("{anchored}/**"), anchored] {
            set.add(GlobBuilder::new(&glob).literal_separator(true).build().map_err(invalid)?);
        }
    }
    set.build().map_err(invalid)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_skipped_by_name() {
        let excluded = exclusions(&["*.snap".into(), "/docs/".into(), "gen/*.rs".into()]).unwrap();
        let repo = crate::repo::Tree::of(&[]).repo;
        let revisions = crate::repo::Revisions { base: None, head: String::new() };
        let change = Change::none(&repo, &revisions, crate::repo::Snapshot::empty(&repo));
        let skips = Skips { change: &change, excluded, trusted: Attributes::default(), newest: Attributes::default() };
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
