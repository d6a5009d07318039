//! Commits a fix that has a verdict to a branch of its own, and brings that commit onto the user's branch.

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::{Edits, FileContents, Repo, Tree, merge_edits};
use bugjury_core::text::escape_controls;
use bugjury_engine::journal::Vault;
use serde_json::json;

use super::home;
use super::record::Acceptance;
use super::transitions::Bug;
use crate::judge::FixVerdict;

/// Returns the edits of the fix together with those of its tests.
pub fn edits(bug: &Bug, vault: &Vault) -> Result<Edits> {
    let works =
        bug.suite.iter().map(|suite| &suite.work).chain(bug.attempt().and_then(|attempt| attempt.work.as_ref()));
    Ok(merge_edits(&works.map(|work| vault.edits(work)).collect::<Result<Vec<_>>>()?))
}

/// Commits the fix and its tests to the bug's branch, and returns the commit. A second call returns the same commit.
pub fn ship(base: &Tree, bug: &Bug, verdict: FixVerdict, vault: &Vault) -> Result<String> {
    let repo = &base.repo;
    let branch = format!("refs/heads/{}", bug.branch());
    let tree = base.with(&edits(bug, vault)?);
    let commit = tree.with(&home::tick_task(&tree, bug)?).record(&message(bug, verdict))?;
    let tip = repo.commit(&branch)?;
    if let Some(tip) = &tip {
        let old = repo.describe(tip)?;
        let new = repo.describe(&commit)?;
        if old == new {
            return Ok(tip.clone());
        }
        if old.trailer("Bug") != new.trailer("Bug") || repo.is_checked_out(&branch)? {
            let message =
                format!("The branch {} is checked out, or has commits that are not this bug's.", bug.branch());
            return Err(Error::new(Code::BugState, message)
                .with_advice(format_args!("Rename it, then type: bugjury bug run --task {}", bug.id)));
        }
    }
    repo.move_ref(&branch, tip.as_deref(), &commit).map(|()| commit)
}

/// Writes the commit message. Every line of prose is indented or starts with our own words, so that none can be
/// mistaken for a trailer.
fn message(bug: &Bug, verdict: FixVerdict) -> String {
    let attempt = bug.attempt();
    let mut message = String::new();
    message += &format!("{}: {}\n\n", if attempt.is_some() { "fix" } else { "test" }, bug.triad.title());
    let summary = attempt.and_then(|attempt| attempt.summary.clone());
    let origin = attempt
        .filter(|attempt| attempt.summary.is_none())
        .map(|attempt| format!("The fix came from {}.", attempt.source));
    let ruling = bug.ruling.as_ref().map(|why| format!("A person vouched for the tests: {why}"));
    for paragraph in [summary, origin, ruling].into_iter().flatten() {
        message += &format!(
            "{}\n\n",
            textwrap::fill(
                &escape_controls(&paragraph),
                textwrap::Options::new(72).initial_indent("  ").subsequent_indent("  ").break_words(false)
            )
        );
    }
    let acceptance = match &bug.acceptance {
        Some(Acceptance::BugConfirmation(digest)) => format!("bug_confirmation {digest}"),
        Some(Acceptance::PersonTest) | None => "person_test".to_owned(),
    };
    message += &format!(
        "Bug: {}\nSpec-Task: {}\nVerdict: {verdict}\nAcceptance: {acceptance}\nTriad: {}\n",
        bug.slug,
        bug.id,
        bug.triad.digest()
    );
    message += &bug.origin_trailers();
    for test in bug.suite.iter().flat_map(|suite| &suite.reproductions) {
        message += &format!(
            "{}: {} {}\n",
            if attempt.is_some() { "Reproduction" } else { "Guard" },
            test.statement,
            json!(test.test)
        );
        if test.crash_is_the_bug {
            message += &format!("Crashes: {} {}\n", test.statement, json!(test.test));
        }
    }
    message + &bug.origin.issue.map(|number| format!("Fixes: #{number}\n")).unwrap_or_default()
}

/// Converts edits to `from` into the same edits to `onto`, by a three-way merge. Fails on a conflict.
pub fn rebase(edits: &Edits, from: &Tree, onto: &Tree) -> Result<Edits> {
    let mut moved = Edits::new();
    for (path, theirs) in edits {
        let base = from.file(path)?;
        let ours = onto.file(path)?;
        let merged = match (&base, &ours, theirs) {
            _ if ours == *theirs => continue,
            _ if !onto.admits(path) => None,
            _ if base == ours => Some(theirs.clone()),
            (Some(base), Some(ours), Some(theirs)) => onto.repo.merge_file(base, ours, theirs)?.map(Some),
            _ => None,
        };
        let conflict =
            || Error::new(Code::BugLand, format!("The change to {path} conflicts with what has been committed since."));
        moved.insert(path.clone(), merged.ok_or_else(conflict)?);
    }
    Ok(moved)
}

/// Fast-forwards to `commit`, which must be a child of HEAD. Fails if that would overwrite uncommitted changes, unless
/// the file already matches the commit or the frozen test.
pub fn fast_forward(repo: &Repo, commit: &str, frozen: &Edits) -> Result<()> {
    let head = Tree::open(repo, &repo.head()?)?;
    let changes = repo.edits_of(commit)?;
    let mut dirty = repo.dirty_paths(false)?;
    dirty.extend(repo.hidden_changes()?.into_iter().map(|(path, _)| path));
    for (path, new) in &changes {
        let working = FileContents::read(&repo.root.join(path))?;
        let committed = head.file(path)?;
        // A file that git ignores is not listed as dirty, so any file that exists without being committed is checked
        // too.
        if !dirty.contains(path) && (committed.is_some() || working.is_none()) {
            continue;
        }
        let known =
            [committed, new.clone(), frozen.get(path).unwrap_or(new).clone()].map(|file| file.map(|file| file.bytes));
        if [working.map(|file| file.bytes), repo.file_at("", path)?].iter().any(|bytes| !known.contains(bytes)) {
            let message = format!(
                "{path} has uncommitted changes that landing would overwrite. Commit or stash them, and land again."
            );
            return Err(Error::new(Code::BugLand, message));
        }
    }
    repo.fast_forward(commit, &changes)
}
