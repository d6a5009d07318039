//! Writes a hunt's report in the formats of other tools: SARIF 2.1.0, reviewdog's rdjson, and GitLab's Code Quality
//! report.

use bugjury_core::event::ReportStatus;
use bugjury_core::finding::Severity;
use bugjury_core::git::DiffSide;
use bugjury_core::markdown;
use bugjury_core::text::{collapse_whitespace, digest, escape_controls, fenced};
use bugjury_workflows::hunt::experiment;
use bugjury_workflows::hunt::report::{ConfirmedBug, HuntReport, Novelty};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::json::printable;

const IN_A_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// Maps a bug's severity to an index: 0 for an error, 1 for a warning, and 2 for a note.
fn level(bug: &ConfirmedBug) -> usize {
    match bug.severity {
        Severity::Critical | Severity::High => 0,
        Severity::Medium => 1,
        Severity::Low | Severity::Nit => 2,
    }
}

/// Returns a bug's line, or `None` if the change removed it, since it is then not in the file that these tools open.
fn line(bug: &ConfirmedBug) -> Option<usize> {
    bug.line.filter(|_| bug.side == DiffSide::Head)
}

/// Returns a bug's message, with each paragraph passed through `escape`. `show` formats the lines of its before and after.
fn message(bug: &ConfirmedBug, escape: impl Fn(&str) -> String, show: impl Fn(&[String]) -> String) -> String {
    let mut paragraphs = vec![escape(&bug.title), escape(&bug.description)];
    paragraphs.extend(bug.experiment.iter().map(|result| show(&experiment::as_text(result))));
    paragraphs.push(escape(&bug.judgement()));
    paragraphs.extend(bug.proof.iter().map(|proof| escape(&format!("{}. {}", proof.headline(), proof.reason))));
    paragraphs.join("\n\n")
}

pub fn sarif(report: &HuntReport) -> String {
    // In SARIF's plain text, brackets make a link and braces a placeholder.
    let plain = |text: &str| {
        let escaped = |c| match c {
            '\\' | '[' | ']' => format!("\\{c}"),
            '{' | '}' => format!("{c}{c}"),
            _ => c.to_string(),
        };
        escape_controls(&collapse_whitespace(text)).chars().map(escaped).collect::<String>()
    };
    let mut categories: Vec<_> = report.bugs.iter().map(|bug| bug.category.to_string()).collect();
    categories.sort();
    categories.dedup();
    let rule = |category: &String| {
        let text = json!({"text": format!("A bug of the kind `{category}` that a jury could not disprove.")});
        json!({"id": category, "shortDescription": text, "fullDescription": text, "help": text})
    };
    let result = |bug: &ConfirmedBug| {
        let artifact = json!({"uri": utf8_percent_encode(&bug.file, IN_A_URI).to_string(), "uriBaseId": "%SRCROOT%"});
        json!({
            "ruleId": bug.category,
            "level": (["error", "warning", "note"][level(bug)]),
            "message": {"text": message(bug, plain, |lines| lines.iter().map(|line| plain(line)).collect::<Vec<_>>().join("\n"))},
            "locations": [{"physicalLocation": {"artifactLocation": artifact, "region": {"startLine": line(bug).unwrap_or(1)}}}],
            // GitHub reads only the first of these fingerprints.
            "partialFingerprints": {"primaryLocationLineHash": bug.id, "bugjury/v1": bug.id},
            "baselineState": if bug.state == Novelty::New { "new" } else { "unchanged" },
            "properties": {
                "severity": bug.severity, "vote": bug.vote, "experiment": bug.experiment,
                "proof": bug.proof.as_ref().map(|proof| proof.status),
            },
        })
    };
    let notes = Vec::from_iter(report.experiments.notice());
    let notices =
        [("error", &report.incomplete_because), ("warning", &report.warnings), ("note", &notes)].into_iter().flat_map(
            |(level, lines)| lines.iter().map(move |line| json!({"level": level, "message": {"text": plain(line)}})),
        );
    let run = json!({
        "tool": {"driver": {"name": "bugjury", "version": env!("CARGO_PKG_VERSION"), "rules": categories.iter().map(rule).collect::<Value>()}},
        "invocations": [{"executionSuccessful": report.status == ReportStatus::Complete, "toolExecutionNotifications": notices.collect::<Value>()}],
        "results": report.bugs.iter().map(result).collect::<Value>(),
    });
    let schema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
    printable(&format!("{:#}\n", json!({"$schema": schema, "version": "2.1.0", "runs": [run]})))
}

/// reviewdog posts each message as Markdown. The format cannot say that a hunt is incomplete, so a diagnostic does.
pub fn rdjson(report: &HuntReport) -> String {
    let diagnostic = |bug: &ConfirmedBug| {
        let mut location = json!({"path": bug.file});
        line(bug).into_iter().for_each(|line| location["range"] = json!({"start": {"line": line}}));
        let severity = ["ERROR", "WARNING", "INFO"][level(bug)];
        json!({"message": message(bug, markdown::public_prose, |lines| fenced(&lines.join("\n"))), "location": location, "severity": severity, "code": {"value": bug.category}})
    };
    let incomplete = report.incomplete_because.iter().map(|cause| {
        let message = format!("The hunt is incomplete. {}", markdown::public_prose(cause));
        json!({"message": message, "location": {"path": report.scope.files.first()}, "severity": "WARNING"})
    });
    let diagnostics: Value = report.bugs.iter().map(diagnostic).chain(incomplete).collect();
    printable(&format!("{:#}\n", json!({"source": {"name": "bugjury"}, "diagnostics": diagnostics})))
}

/// GitLab shows each description as one line of plain text. The format cannot say that a hunt is incomplete, so an entry
/// does.
pub fn code_quality(report: &HuntReport) -> String {
    let entry = |check: &str, fingerprint: &str, severity: &str, text: &str, path: &str, line: Option<usize>| {
        json!({
            "description": escape_controls(&collapse_whitespace(text)),
            "check_name": format!("bugjury/{check}"),
            "fingerprint": fingerprint,
            "severity": severity,
            "location": {"path": path, "lines": {"begin": line.unwrap_or(1)}},
        })
    };
    let bugs = report.bugs.iter().map(|bug| {
        let severity = match bug.severity {
            Severity::Critical => "blocker",
            Severity::High => "critical",
            Severity::Medium => "major",
            Severity::Low => "minor",
            Severity::Nit => "info",
        };
        let text = format!("{}. {}", bug.title.trim_end_matches('.'), bug.description);
        entry(&bug.category.to_string(), &bug.id, severity, &text, &bug.file, line(bug))
    });
    let incomplete = report.incomplete_because.iter().map(|cause| {
        let path = report.scope.files.first().map_or(".", String::as_str);
        entry("incomplete", &digest(cause), "major", &format!("The hunt is incomplete. {cause}"), path, None)
    });
    printable(&format!("{:#}\n", bugs.chain(incomplete).collect::<Value>()))
}
