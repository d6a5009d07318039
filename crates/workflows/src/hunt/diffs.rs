//! Reads a scope's files, and sorts them into hunted, skipped and too large.

use bugjury_core::config::HuntSettings;
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::diff::FileDiff;
use bugjury_core::git::{BlobContent, Change, ChangedFile, EntryKind, HiddenChange, MAX_FILE_BYTES, origin};

use super::report::{Scope, SkipReason, SkippedFile, UncoveredCode};
use super::scope::{ResolvedScope, ScopeKind};
use super::skip::SkipRules;

const MAX_FILES: usize = 5000;
/// The limit on the total size of the old and new versions of all hunted files.
const MAX_BYTES: u64 = 64 << 20;

/// The diffs of the files to hunt, and a record of the files that are skipped or cannot be covered.
pub struct ScopeDiffs {
    pub scope: Scope,
    pub files: Vec<FileDiff>,
    pub uncovered: Vec<UncoveredCode>,
}

impl ScopeDiffs {
    pub fn collect(target: &ResolvedScope, change: &Change, settings: &HuntSettings) -> Result<Self> {
        let mut diffs = Self { scope: empty_scope(target, change)?, files: Vec::new(), uncovered: Vec::new() };
        let changed: Vec<_> =
            change.files.iter().filter(|file| target.includes(file.path()) && !origin::is_ours(file.path())).collect();
        let skips = SkipRules::of(change, &changed, &settings.exclude)?;
        let mut wanted = Vec::new();
        for file in changed {
            // A file that the user names explicitly is hunted whatever it looks like, unless it holds secrets.
            let is_named = target.paths.iter().any(|path| path == file.path());
            let reasons: Vec<_> = file.sides().map(|side| skips.reason(&side.path)).collect();
            match reasons[reasons.len() - 1] {
                _ if reasons.contains(&Some(SkipReason::Secret)) => diffs.skip(file.path(), SkipReason::Secret),
                _ if is_named && file.sides().all(|side| side.kind == EntryKind::Submodule) => {
                    diffs.not_covered(file.path(), "it is a submodule; hunt inside it, with -C")
                }
                _ if file.sides().all(|side| side.kind == EntryKind::Submodule) => {
                    diffs.skip(file.path(), SkipReason::Submodule)
                }
                // The old and the new path must both be skippable, or moving a file into `vendor/` would hide an edit
                // to it.
                Some(reason) if !is_named && !reasons.contains(&None) => diffs.skip(file.path(), reason),
                _ => wanted.push(file),
            }
        }
        check_size(target, change, &wanted)?;
        for (file, contents) in wanted.iter().zip(change.contents(&wanted)?) {
            let is_named = target.paths.iter().any(|path| path == file.path());
            diffs.read(file, contents, is_named || !skips.trusts_generated_mark(file.path()));
        }
        diffs.record_untracked(target, &skips);
        diffs.record_hidden_changes(target, change, &skips)?;
        diffs.scope.skipped.sort_by(|a, b| a.file.cmp(&b.file));
        if target.kind == ScopeKind::Paths && diffs.scope.files.is_empty() && diffs.scope.skipped.is_empty() {
            let message = format!(
                "Git sees no file in {}: it is empty, ignored or in a submodule. Name files that are part of the project.",
                target.label
            );
            return Err(Error::new(Code::EmptyScope, message));
        }
        Ok(diffs)
    }

    /// Adds the file's diff, or records why it is left out. If `is_written_by_hand` is set, a comment that marks the
    /// file as generated is ignored.
    fn read(&mut self, file: &ChangedFile, contents: [BlobContent; 2], is_written_by_hand: bool) {
        let (old, new) = match contents {
            // Video streams also end in `.ts`, so a new binary file with that extension is not treated as source.
            [BlobContent::Text(old), BlobContent::Binary]
                if origin::is_source(file.path()) && !(old.is_empty() && file.path().ends_with(".ts")) =>
            {
                return self.not_covered(file.path(), "it is named like source, and is not text");
            }
            [_, BlobContent::Binary] => return self.skip(file.path(), SkipReason::Binary),
            [BlobContent::Binary, _] if file.new.is_none() => return self.skip(file.path(), SkipReason::Binary),
            [BlobContent::TooLarge, _] | [_, BlobContent::TooLarge] => return self.too_large(file.path()),
            [BlobContent::Binary, BlobContent::Text(new)] => (String::new(), new),
            [BlobContent::Text(old), BlobContent::Text(new)] => (old, new),
        };
        // Both versions must be marked as generated, so that a change cannot hide a file by adding the mark.
        if !is_written_by_hand
            && [(&file.old, &old), (&file.new, &new)]
                .iter()
                .all(|(side, text)| side.is_none() || origin::has_generated_header(text))
        {
            return self.skip(file.path(), SkipReason::Generated);
        }
        self.scope.files.push(file.path().to_owned());
        self.files.push(FileDiff::new(file, &old, &new));
    }

    /// Records the untracked files that were left out of the snapshot.
    fn record_untracked(&mut self, target: &ResolvedScope, skips: &SkipRules) {
        let left_out = &target.uncommitted;
        let kinds = [
            (&left_out.secret, Some(SkipReason::Secret)),
            (&left_out.binary, Some(SkipReason::Binary)),
            (&left_out.repositories, Some(SkipReason::Submodule)),
            (&left_out.too_large, None),
        ];
        for (paths, reason) in kinds {
            for path in paths.iter().filter(|path| target.includes(path) && !origin::is_ours(path)) {
                match reason.or_else(|| skips.reason(path)) {
                    Some(reason) => self.skip(path, reason),
                    None => self.too_large(path),
                }
            }
        }
    }

    fn skip(&mut self, path: &str, reason: SkipReason) {
        self.scope.skipped.push(SkippedFile { file: path.to_owned(), reason });
    }

    /// Records uncommitted changes that git does not show. The snapshot lacks them, so "no changes" would be false.
    fn record_hidden_changes(&mut self, target: &ResolvedScope, change: &Change, skips: &SkipRules) -> Result<()> {
        let is_hunted = matches!(target.kind, ScopeKind::Uncommitted | ScopeKind::WithUncommitted | ScopeKind::Paths);
        let hidden_changes =
            if target.kind == ScopeKind::PullRequest { Vec::new() } else { change.repo.hidden_changes()? };
        for (path, unseen) in hidden_changes {
            match (skips.reason(&path), unseen) {
                _ if origin::is_ours(&path) || self.uncovered.iter().any(|gap| gap.file == path) => {}
                _ if !is_hunted || !target.includes(&path) => {
                    let left_out = &mut self.scope.uncommitted_left_out;
                    if !left_out.contains(&path) { left_out.push(path); }
                }
                (Some(reason), _) => self.skip(&path, reason),
                (None, HiddenChange::InSubmodule) => {
                    self.not_covered(&path, "the submodule has uncommitted changes; hunt them inside it, with -C")
                }
                (None, HiddenChange::Ignored) => {
                    self.not_covered(&path, "git is told to overlook changes to it; undo that with git update-index, or add it to [hunt] exclude")
                }
            }
        }
        Ok(())
    }

    fn too_large(&mut self, path: &str) {
        let reason =
            format!("the file is over {} MiB; add it to [hunt] exclude if it needs no review", MAX_FILE_BYTES >> 20);
        self.not_covered(path, &reason);
    }

    fn not_covered(&mut self, path: &str, reason: &str) {
        self.scope.skipped.retain(|skipped| skipped.file != path);
        if !self.scope.files.iter().any(|file| file == path) {
            self.scope.files.push(path.to_owned());
        }
        self.uncovered.push(UncoveredCode { file: path.to_owned(), lines: None, reason: reason.to_owned() });
    }
}

/// Builds the report's `Scope`, with its lists of hunted and skipped files still empty.
fn empty_scope(target: &ResolvedScope, change: &Change) -> Result<Scope> {
    let mut uncommitted = match target.kind {
        ScopeKind::Branch | ScopeKind::Range | ScopeKind::Commit => change.repo.dirty_paths(false)?,
        ScopeKind::Staged => change.repo.dirty_paths(true)?,
        ScopeKind::Paths => change.repo.dirty_paths(false)?.into_iter().filter(|path| !target.includes(path)).collect(),
        ScopeKind::WithUncommitted | ScopeKind::Uncommitted | ScopeKind::PullRequest => Vec::new(),
    };
    uncommitted.retain(|path| !origin::is_ours(path));
    Ok(Scope {
        kind: target.kind,
        label: target.label.clone(),
        base_ref: target.base_ref.clone(),
        base: target.revisions.base.clone(),
        head: target.revisions.head.clone(),
        files: Vec::new(),
        skipped: Vec::new(),
        uncommitted_left_out: uncommitted,
    })
}

/// Fails if there are too many files or too many bytes. No file is read to decide this.
fn check_size(target: &ResolvedScope, change: &Change, files: &[&ChangedFile]) -> Result<()> {
    let refuse = |excess: String| {
        let message = format!(
            "{} has {excess}. Check that the base is right, hunt a smaller range or path, or set [hunt] exclude.",
            target.label
        );
        Err(Error::new(Code::DiffTooLarge, message))
    };
    if files.len() > MAX_FILES {
        return refuse(format!("{} files to hunt, and the limit is {MAX_FILES}", files.len()));
    }
    let blobs: Vec<_> = files.iter().flat_map(|file| file.blobs()).collect();
    match change.repo.sizes(&blobs)?.into_iter().filter(|size| *size <= MAX_FILE_BYTES).sum::<u64>() {
        bytes if bytes > MAX_BYTES => {
            refuse(format!("{} MiB of files to compare, and the limit is {}", bytes >> 20, MAX_BYTES >> 20))
        }
        _ => Ok(()),
    }
}
