//! Files a hunt's confirmed bugs in the backlog, once for each id.

use std::path::Path;

use crate::backlog::{self, Backlog, Draft, Filed, Provenance, hunt_reference};
use crate::error::Result;
use crate::finding::place;
use crate::hunt::report::{Bug, Report};
use crate::markdown::{code, prose};

/// Returns how many were new.
pub fn file_bugs(root: &Path, report: &Report) -> Result<usize> {
    if report.bugs.is_empty() {
        return Ok(0);
    }
    let (mut writer, mut new) = (Backlog { root: root.to_owned() }.writer()?, 0);
    for bug in &report.bugs {
        new += usize::from(writer.file(&draft(bug, report))? != Filed::Duplicate);
    }
    writer.finish().map(|()| new)
}

fn draft(bug: &Bug, report: &Report) -> Draft {
    let mut body = vec![prose(&bug.description)];
    body.extend(bug.excerpt.fenced(bug.line));
    body.push(format!("## Evidence\n\nThe jury voted {}. {}", bug.vote, prose(&bug.evidence)));
    body.extend(bug.merged.iter().map(|merged| {
        let at = code(&place(&merged.file, merged.line));
        format!("Also {at}, by {}: {}. {}", merged.vote, prose(&merged.title), prose(&merged.evidence))
    }));
    let run = report.run.as_deref().unwrap_or_default();
    body.push(format!("Found in {} at {:.10}, by run {run}.", code(&report.scope.label), report.scope.head));
    // With its hash, a sweep knows the bug when an agent repeats it.
    let hash = backlog::finding_hash(Some(&bug.file), &bug.title);
    Draft {
        title: bug.title.clone(),
        priority: Some(bug.severity.into()),
        kind: "fix".into(),
        area: "audit".into(),
        file: Some(bug.file.clone()),
        line: bug.line,
        provenance: Provenance { source: Some("hunt".into()), reference: Some(hunt_reference(&bug.id)) },
        aliases: bug.merged.iter().map(|merged| hunt_reference(&merged.id)).chain([hash]).collect(),
        clues: Vec::new(),
        body: body.join("\n\n"),
    }
}
