//! Loads everything that a user reads about one bug before deciding on it.

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::diff::FileDiff;
use bugjury_core::git::{ChangedFile, Edits, EntryKind, FileContents, Tree, TreeEntry};
use bugjury_core::{secret, text};
use bugjury_engine::context::CommandContext;
use bugjury_workflows::bug::listing::{self, HomeEdit};
use bugjury_workflows::bug::report::{BugReport, TestFile};
use bugjury_workflows::bug::{self, Bug};
use serde::Serialize;

use super::run_overview::RunOverview;

#[derive(Serialize)]
pub struct BugDetail {
    /// The bug's report, with `test_files` filled in at every stage.
    #[serde(flatten)]
    pub report: BugReport,
    /// A digest of everything that a decision rests on. See `require_unchanged`.
    pub stamp: String,
    /// Set if a person has edited the statements in the bug's home.
    pub edited: Option<HomeEdit>,
    /// Whether the bug's run waits to be resumed.
    pub is_stopped: bool,
    pub ruling: Option<String>,
    pub is_accepted: bool,
    /// The diff of the last attempt at a fix, against the untouched code with the tests added.
    #[serde(skip)]
    pub diffs: Vec<FileDiff>,
    /// The bug's run, if it has not finished.
    #[serde(skip)]
    pub under_way: Option<RunOverview>,
}

pub fn load_bug_detail(context: &CommandContext, name: &str) -> Result<BugDetail> {
    let bug = bug::find(context, name)?;
    let vault = context.vault();
    let edits = |work: Option<&String>| work.map_or(Ok(Edits::new()), |work| vault.edits(work));
    let tests = edits(bug.suite.as_ref().map(|suite| &suite.work))?;
    let fix = edits(bug.attempt().and_then(|attempt| attempt.work.as_ref()))?;
    let diffs = match bug.base.as_ref().filter(|_| !fix.is_empty()) {
        Some(base) => {
            let before = Tree::open(&context.repo, base)?.with(&tests);
            fix.into_iter().map(|(path, new)| Ok(diff(&path, before.file(&path)?, new))).collect::<Result<_>>()?
        }
        None => Vec::new(),
    };
    let test_file =
        |(file, it): (String, Option<FileContents>)| Some(TestFile { file, text: secret::mask(&it?.text()) });
    let journal = context.journal()?;
    let edited = listing::home_edit(context, &bug)?;
    Ok(BugDetail {
        report: BugReport {
            test_files: tests.into_iter().filter_map(test_file).collect(),
            ..BugReport::in_project(&bug, context)?
        },
        stamp: stamp(&bug, edited.as_ref()),
        edited,
        is_stopped: listing::stopped_run(context, &bug)?.is_some(),
        is_accepted: bug.acceptance.is_some(),
        diffs,
        under_way: bug.run.as_ref().filter(|_| bug.is_running).and_then(|run| RunOverview::of(journal.log(run)).ok()),
        ruling: bug.ruling.clone(),
    })
}

/// Refuses a decision that was made on a page which is out of date. `seen` is that page's stamp.
pub fn require_unchanged(context: &CommandContext, name: &str, seen: &str) -> Result<()> {
    let bug = bug::find(context, name)?;
    if stamp(&bug, listing::home_edit(context, &bug)?.as_ref()) == seen {
        return Ok(());
    }
    Err(Error::new(Code::BugState, format!("{} has changed since you read it. Read it again.", bug.id)))
}

fn stamp(bug: &Bug, edited: Option<&HomeEdit>) -> String {
    let fix = bug.attempt().map(|attempt| &attempt.work);
    text::digest(&serde_json::json!([bug.triad, edited, bug.outcome, bug.digest(), bug.tries.len(), fix]).to_string())
}

fn diff(path: &str, old: Option<FileContents>, new: Option<FileContents>) -> FileDiff {
    let entry = |file: &FileContents| TreeEntry {
        path: path.to_owned(),
        os_path: path.into(),
        kind: if file.executable { EntryKind::Executable } else { EntryKind::File },
        blob: String::new(),
    };
    let changed = ChangedFile { old: old.as_ref().map(entry), new: new.as_ref().map(entry) };
    if secret::is_env_file(path) || old.iter().chain(&new).any(|file| text::is_binary(&file.bytes)) {
        return FileDiff { summary: "binary or secret, so not shown".into(), ..FileDiff::new(&changed, "", "") };
    }
    FileDiff {
        path: path.to_owned(),
        ..FileDiff::new(&changed, &old.unwrap_or_default().text(), &new.unwrap_or_default().text())
    }
}
