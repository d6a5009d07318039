//! The parts of a pull request's comments that have to do with dismissals.

use bugjury_core::finding::{self, place};
use bugjury_core::markdown::{code, public_prose as prose};
use bugjury_core::text;
use bugjury_engine::forge::PostedFinding;

use crate::hunt::report::{ConfirmedBug, DismissedFinding, HuntReport, MergedFinding};

/// This much of a description is enough to know the finding again.
const RECORDED_DESCRIPTION_BYTES: usize = 800;

/// Returns what a bug's comment records of it, so that a later hunt knows what was dismissed.
pub fn record(bug: &ConfirmedBug) -> PostedFinding {
    let member = |merged: &MergedFinding| {
        let MergedFinding { id, title, file, line, .. } = merged.clone();
        PostedFinding { id, title, file, line, ..PostedFinding::default() }
    };
    PostedFinding {
        id: bug.id.clone(),
        title: bug.title.clone(),
        file: bug.file.clone(),
        line: bug.line,
        description: text::clip(&bug.description, RECORDED_DESCRIPTION_BYTES).into_owned(),
        anchor: bug.excerpt.position_of(bug.line).map(|at| finding::anchor(&bug.excerpt.lines, at)),
        merged: bug.merged.iter().map(member).collect(),
    }
}

/// Returns the key of a dismissed finding's comment, and the text that replaces it.
pub fn withdrawn(DismissedFinding { id, title, reason, by, .. }: &DismissedFinding) -> (String, String) {
    (id.clone(), format!("**Dismissed** by {}: {}\n\nThe reason: {}", code(by), prose(title), prose(reason)))
}

/// Returns a line of the summary for each dismissal, and for each that was not carried out.
pub fn summary_lines(report: &HuntReport) -> impl Iterator<Item = String> {
    let dismissed = report.dismissed.iter().map(|DismissedFinding { title, file, line, reason, by, .. }| {
        format!("- Dismissed by {}: {} ({}): “{}”", code(by), prose(title), code(&place(file, *line)), prose(reason))
    });
    dismissed.chain(report.dismissal_problems.iter().map(|problem| format!("- {}", prose(problem))))
}

/// Returns the line that says how to dismiss a bug. Outside the bug's own thread, the command needs its id.
pub fn hint(id: Option<&str>) -> String {
    match id {
        None => "<sub>Not a bug? With write access, reply `/bugjury dismiss REASON`.</sub>".into(),
        Some(id) => format!("<sub>Not a bug? With write access, comment `/bugjury dismiss {id} REASON`.</sub>"),
    }
}
