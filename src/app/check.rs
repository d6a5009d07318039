//! The `check` command, which finds a bug's experiment in the backlog or the journal, and runs it.

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::text::escape_controls;
use bugjury_engine::context::CommandContext;
use bugjury_workflows::hunt::experiment::{BugCheck, CheckReport};
use bugjury_workflows::hunt::latest_bug;

use super::finding_lookup::NamedFinding;

/// The item's script comes first, since a person may have corrected it, and a fresh clone has no journal.
pub fn check(context: &CommandContext, id: &str, no_sandbox: bool) -> Result<CheckReport> {
    let finding = NamedFinding::of(context, id)?;
    let in_item = match &finding {
        NamedFinding::Filed(item) => BugCheck::of_item(&item.id, &item.title, item.file.as_deref(), &item.body()?),
        NamedFinding::Unfiled(_) => None,
    };
    let found = match in_item {
        None => {
            latest_bug(context, |bug| finding.is(bug) && bug.failing_experiment().is_some())?.and_then(BugCheck::of_bug)
        }
        in_item => in_item,
    };
    let missing = || {
        let id = escape_controls(id);
        let message = format!(
            "No experiment has shown {id}, so there is nothing to run. `bugjury bug --from {id}` has a test written."
        );
        Error::new(Code::ExperimentMissing, message)
    };
    found.ok_or_else(missing)?.run(context, no_sandbox)
}
