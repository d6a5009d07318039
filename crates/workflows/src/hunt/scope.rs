//! Resolves what the user asked to hunt into a base commit, a head commit and the paths to look at.

use std::collections::BTreeSet;
use std::path::Path;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::{Repo, Revisions, Uncommitted};
use bugjury_engine::forge::{self, PullRequest};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const DEFAULT_BASES: [&str; 4] = ["origin/main", "main", "origin/master", "master"];

#[derive(Clone, Debug)]
pub enum ScopeRequest {
    Branch {
        base: Option<String>,
        with_uncommitted: bool,
    },
    Staged,
    Uncommitted,
    /// The positional arguments: a range, a commit, `pr:N`, `mr:N`, or paths relative to the current folder.
    Words(Vec<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ScopeKind {
    Branch,
    WithUncommitted,
    Range,
    Commit,
    Staged,
    Uncommitted,
    Paths,
    PullRequest,
}

#[derive(Debug)]
pub struct ResolvedScope {
    pub kind: ScopeKind,
    /// The scope's name, such as `main...HEAD`.
    pub label: String,
    /// The base as it was named.
    pub base_ref: Option<String>,
    pub revisions: Revisions,
    /// The paths to hunt, relative to the repository's root. Empty unless the scope is paths.
    pub paths: Vec<String>,
    pub uncommitted: Uncommitted,
}

impl ResolvedScope {
    fn new(kind: ScopeKind, label: String, base_ref: Option<&str>, base: Option<String>, head: String) -> Self {
        Self {
            kind,
            label,
            base_ref: base_ref.map(str::to_owned),
            revisions: Revisions { base, head },
            paths: Vec::new(),
            uncommitted: Uncommitted::default(),
        }
    }

    fn ending_at(mut self, uncommitted: Uncommitted) -> Self {
        self.revisions.head.clone_from(&uncommitted.commit);
        Self { uncommitted, ..self }
    }

    pub fn includes(&self, path: &str) -> bool {
        self.paths.is_empty() || self.paths.iter().any(|chosen| Path::new(path).starts_with(chosen))
    }
}

impl ScopeRequest {
    /// Returns `N` if the request is `pr:N` or `mr:N`.
    pub fn pull(&self) -> Option<u64> {
        let Self::Words(words) = self else { return None };
        forge::strip_request_prefix(words.first().filter(|_| words.len() == 1)?)?.parse().ok()
    }
}

/// Resolves a pull request, and fetches its commits if the clone lacks them.
pub fn pull(repo: &Repo, pull: &PullRequest) -> Result<ResolvedScope> {
    let label = pull.label.clone();
    for (commit, name) in [(&pull.head_commit, &pull.head_ref), (&pull.base_commit, &pull.base_commit)] {
        for wanted in [name, commit] {
            if repo.commit(commit)?.is_none() {
                repo.fetch(wanted)?;
            }
        }
        if repo.commit(commit)?.is_none() {
            let message = format!("Commit {commit:.10} of {label} is not here. Fetch it: git fetch REMOTE {name}");
            return Err(Error::new(Code::UnknownRevision, message));
        }
    }
    let range = range(repo, &pull.base_commit, "...", &pull.head_commit)?;
    let base_ref = pull.base_branch.clone();
    Ok(ResolvedScope { kind: ScopeKind::PullRequest, label, base_ref, ..range })
}

/// Resolves any request other than a pull request. Paths are relative to `folder`.
pub fn resolve(repo: &Repo, folder: &Path, request: &ScopeRequest) -> Result<ResolvedScope> {
    let since_head = |kind, label: &str| {
        let head = repo.commit("HEAD")?;
        Ok::<_, Error>(ResolvedScope::new(kind, label.into(), head.as_ref().map(|_| "HEAD"), head, String::new()))
    };
    match request {
        ScopeRequest::Staged => Ok(since_head(ScopeKind::Staged, "staged changes")?.ending_at(repo.freeze_index()?)),
        ScopeRequest::Uncommitted => {
            Ok(since_head(ScopeKind::Uncommitted, "uncommitted changes")?.ending_at(repo.freeze_working_tree()?))
        }
        ScopeRequest::Branch { base, with_uncommitted } => {
            commit(repo, "HEAD")?;
            let branch = range(repo, &base.clone().map_or_else(|| default_base(repo), Ok)?, "...", "HEAD")?;
            if !with_uncommitted {
                return Ok(ResolvedScope { kind: ScopeKind::Branch, ..branch });
            }
            let label = format!("{} with uncommitted changes", branch.label);
            Ok(ResolvedScope { kind: ScopeKind::WithUncommitted, label, ..branch }
                .ending_at(repo.freeze_working_tree()?))
        }
        ScopeRequest::Words(words) => match &words[..] {
            [word] if folder.join(word).symlink_metadata().is_err() => revisions(repo, word),
            [word] if !word.starts_with('.') && revisions(repo, word).is_ok() => Err(Error::new(
                Code::AmbiguousScope,
                format!(
                    "`{word}` is both a path and a revision. Write ./{word} for the path, or {word}^0 for the revision."
                ),
            )),
            _ => paths(repo, folder, words),
        },
    }
}

fn revisions(repo: &Repo, word: &str) -> Result<ResolvedScope> {
    let looks_like_a_path = word.starts_with("./") || word.contains("../");
    for dots in ["...", ".."] {
        if let Some((from, to)) = word.split_once(dots).filter(|_| !looks_like_a_path) {
            let [from, to] = [from, to].map(|end| if end.is_empty() { "HEAD" } else { end });
            return range(repo, from, dots, to);
        }
    }
    let head = commit(repo, word).map_err(|error| match error.code {
        Code::UnknownRevision => error.with_advice("No file or folder has that name either."),
        _ => error,
    })?;
    let parent = repo.recorded_parent(&head)?;
    if let Some(parent) = &parent
        && repo.commit(parent)?.is_none()
    {
        return Err(shallow_clone_error(&format!("the parent of {word}")));
    }
    Ok(ResolvedScope::new(
        ScopeKind::Commit,
        format!("commit {word}"),
        parent.as_ref().map(|_| format!("{word}^")).as_deref(),
        parent,
        head,
    ))
}

/// Resolves a range as `git diff` does: three dots start from the merge base, and two compare the ends directly.
fn range(repo: &Repo, from: &str, dots: &str, to: &str) -> Result<ResolvedScope> {
    let start = commit(repo, from)?;
    let head = commit(repo, to)?;
    let base = match dots {
        ".." => start,
        _ => match repo.merge_base(&start, &head)? {
            Some(base) => base,
            None if repo.is_shallow()? => {
                return Err(shallow_clone_error(&format!("the commit where {to} left {from}")));
            }
            None => {
                let message = format!(
                    "{from} and {to} share no history. Name the right base with --base, or compare the two with {from}..{to}."
                );
                return Err(Error::new(Code::NoMergeBase, message));
            }
        },
    };
    Ok(ResolvedScope::new(ScopeKind::Range, format!("{from}{dots}{to}"), Some(from), Some(base), head))
}

fn commit(repo: &Repo, name: &str) -> Result<String> {
    match repo.commit(name)? {
        Some(id) => Ok(id),
        None if name.starts_with("HEAD") && repo.commit("HEAD")?.is_none() => Err(Error::new(
            Code::NoCommits,
            "This branch has no commits yet. Hunt the files with --uncommitted or --staged.",
        )),
        None if name.contains(['~', '^']) && repo.is_shallow()? => Err(shallow_clone_error(name)),
        None => {
            let fetch = if repo.is_shallow()? { "fetch it, since this clone is shallow" } else { "fetch it" };
            Err(Error::new(
                Code::UnknownRevision,
                format!("Git knows no commit `{name}`. Check the spelling, or {fetch}."),
            ))
        }
    }
}

fn default_base(repo: &Repo) -> Result<String> {
    let nearest = nearest_default_branch(repo)?;
    for name in nearest.as_deref().into_iter().chain(DEFAULT_BASES) {
        if repo.commit(name)?.is_some() {
            return Ok(name.to_owned());
        }
    }
    if repo.is_shallow()? {
        return Err(shallow_clone_error("a base branch"));
    }
    Err(Error::new(
        Code::NoBase,
        format!("There is no base branch: tried origin/HEAD, {}. Name one with --base.", DEFAULT_BASES.join(", ")),
    ))
}

/// Returns the default branch, among those of all remotes, that HEAD is the fewest commits ahead of. In a fork,
/// `origin` is often behind `upstream`, and would make other people's commits part of the change.
fn nearest_default_branch(repo: &Repo) -> Result<Option<String>> {
    let tracked = repo.tracked_branch()?;
    let head = commit(repo, "HEAD")?;
    let mut found = Vec::new();
    for remote in BTreeSet::from_iter(repo.remotes()?.into_iter().chain(["origin".into()])) {
        let named = repo.symbolic(&format!("refs/remotes/{remote}/HEAD"))?;
        for name in named.into_iter().chain(["main", "master"].map(|branch| format!("{remote}/{branch}"))) {
            let Some(tip) = repo.commit(&name)? else { continue };
            let commits_ahead = repo.commits_between(&tip, &head)?;
            // A remote that is used for deployment has this branch's commits already, and would leave nothing to hunt.
            let is_deployed = commits_ahead == 0
                && !["origin", "upstream"].contains(&remote.as_str())
                && tracked.as_ref() != Some(&name);
            found.push((is_deployed, commits_ahead, remote != "origin", name));
            break;
        }
    }
    Ok(found.into_iter().min().filter(|(is_deployed, ..)| !is_deployed).map(|(.., name)| name))
}

fn shallow_clone_error(missing: &str) -> Error {
    let message = format!(
        "This clone is shallow, and lacks {missing}. Run `git fetch --unshallow` and fetch the base branch; in GitHub Actions, check out with `fetch-depth: 0`, and in GitLab CI set `GIT_DEPTH: 0`."
    );
    Error::new(Code::ShallowClone, message)
}

fn paths(repo: &Repo, folder: &Path, words: &[String]) -> Result<ResolvedScope> {
    let from_root = |word: &String| repo.path_of(folder, word, "Give paths, or else one range or commit.");
    let paths = words.iter().map(from_root).collect::<Result<Vec<_>>>()?;
    let label = paths.iter().map(|path| if path.is_empty() { "." } else { path }).collect::<Vec<_>>().join(", ");
    Ok(ResolvedScope { paths, ..ResolvedScope::new(ScopeKind::Paths, label, None, None, String::new()) }
        .ending_at(repo.freeze_working_tree()?))
}
