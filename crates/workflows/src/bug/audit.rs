//! Implements `attest verify`: finds the fixes that have shipped on a branch, and audits each.

use bugjury_core::config::{self, BugSettings, Config};
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::Tree;
use bugjury_engine::context::CommandContext;

use super::attest::{Audit, ShippedFix};
use super::options::BugOptions;

/// Returns the fixes in the history of `tip`, newest first. For a bug that was fixed twice, only the later fix counts.
pub fn shipped_on(context: &CommandContext, tip: &str) -> Result<Vec<ShippedFix>> {
    let mut found = Vec::<ShippedFix>::new();
    for commit in context.repo.commits_with_line_prefix(tip, "Verdict:")? {
        let info = context.repo.describe(&commit)?;
        let is_first =
            info.trailer("Bug").is_some_and(|bug| found.iter().all(|later| later.info.trailer("Bug") != Some(bug)));
        if is_first && info.trailer("Verdict").is_some() {
            found.push(ShippedFix { commit, info });
        }
    }
    Ok(found)
}

pub fn audit_branch(context: &CommandContext, branch: &str, rerun: bool, options: &BugOptions) -> Result<Audit> {
    let unknown = || {
        Error::new(Code::UnknownRevision, format!("`{branch}` names no branch or commit here. In CI, fetch it first."))
    };
    let tip = context.repo.commit(branch)?.or(context.repo.commit(&format!("origin/{branch}"))?).ok_or_else(unknown)?;
    if context.repo.is_shallow()? {
        return Err(Error::new(
            Code::ShallowClone,
            "This clone is shallow, so fixes could be missed. Run `git fetch --unshallow`.",
        ));
    }
    let tree = Tree::open(&context.repo, &tip)?;
    let settings = options.config(&context.repo)?.bug;
    let audit = |shipped: ShippedFix| {
        let parent = shipped.info.parent.as_ref().unwrap_or(&shipped.commit);
        let executor = rerun.then(|| {
            context.notice(format!("Running the tests of {:.10}.", shipped.commit));
            // Use the project's settings at that commit, but with the user's current test timeout.
            let settings_then = Config::load(context.repo.file_at(parent, config::PROJECT_FILE)?.as_deref())?.bug;
            let test = settings_then.test.clone().or(settings.test.clone());
            // Trust only the history of the user's own branch. Any other commit is somebody else's code.
            let trusted =
                context.repo.commit("HEAD")?.map(|head| context.repo.merge_base(parent, &head)).transpose()?.flatten();
            context.test_executor(
                parent,
                trusted.as_deref(),
                &BugSettings { test, test_timeout: settings.test_timeout, ..settings_then },
                options.no_sandbox,
            )
        });
        let executor = executor.transpose()?;
        context.with_test_progress(|| shipped.audit(&tree, executor.as_ref()))
    };
    Ok(Audit {
        branch: branch.to_owned(),
        rerun,
        fixes: shipped_on(context, &tip)?.into_iter().map(audit).collect::<Result<_>>()?,
    })
}
