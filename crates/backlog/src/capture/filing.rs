//! Files detected findings in the backlog, and counts what became of them.

use std::collections::HashSet;
use std::path::Path;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::finding::Severity;
use bugjury_core::{secret, text};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::detect::{CitedPlace, DetectedFinding};
use crate::store::{self, Backlog, BacklogWriter, FilingResult, ItemDraft, Provenance};

const TITLE_BYTES: usize = 200;
const CONTEXT_BYTES: usize = 4000;
const MAX_PROBLEMS: usize = 20;

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct SweepReport {
    /// The number of findings stated in what was read. A transcript is read from where the last sweep ended.
    pub candidates: usize,
    /// The ids of the new items.
    pub backlog: Vec<String>,
    /// The ids of the new proposals.
    pub review: Vec<String>,
    /// How many were known already.
    pub skipped_dup: usize,
    /// The ids of the items that were done, and whose finding has been stated again since.
    pub reopened: Vec<String>,
    /// The ids of the items that got a higher priority, or another place.
    pub updated: Vec<String>,
    /// Whether part of the work is left for the next sweep.
    pub unfinished: bool,
    /// Findings from a pipe that could not be saved anywhere, for example because the disk is full.
    pub lost: Vec<String>,
    /// The first twenty things that went wrong.
    pub problems: Vec<Error>,
}

pub struct FindingFiler {
    backlog: Backlog,
    /// Opened at the first candidate, so that a sweep with none writes nothing in the project.
    writer: Option<BacklogWriter>,
    /// The findings already handled in this sweep. Agents often restate them, and these need no second lookup.
    seen: HashSet<(String, Option<CitedPlace>, Option<Severity>)>,
    /// Collects the findings that could not be filed, and why. It is set only while the source is one that cannot be
    /// read again, such as a pipe.
    pub unfiled: Option<UnfiledFindings>,
    pub report: SweepReport,
}

#[derive(Default)]
pub struct UnfiledFindings {
    pub cause: Option<Error>,
    /// The findings, in the JSON form that capture reads, with their secrets masked.
    pub findings: Vec<Value>,
}

impl FindingFiler {
    pub fn new(root: &Path) -> Self {
        Self {
            backlog: Backlog { root: root.to_owned() },
            writer: None,
            seen: HashSet::new(),
            unfiled: None,
            report: SweepReport::default(),
        }
    }

    pub fn has_backlog(&self) -> bool {
        self.backlog.folder().is_dir()
    }

    pub fn problem(&mut self, problem: Error) {
        if self.report.problems.len() < MAX_PROBLEMS && !self.report.problems.contains(&problem) {
            self.report.problems.push(problem);
        }
    }

    /// Files a finding, and returns whether it changed the backlog. A `stated_at` of `None` means the present.
    pub fn file(
        &mut self,
        candidate: DetectedFinding,
        agent: Option<&str>,
        stated_at: Option<Timestamp>,
    ) -> Result<bool> {
        let Some(unfiled) = &self.unfiled else { return self.write(&candidate, agent, stated_at) };
        // After one failure, the remaining findings are collected without trying to write them.
        let result = match unfiled.cause.clone() {
            Some(cause) => Err(cause),
            None => self.write(&candidate, agent, stated_at),
        };
        let cause = match result {
            Err(cause) => cause,
            written => return written,
        };
        let unfiled = self.unfiled.get_or_insert_default();
        let (file, line) = candidate.place.map(|place| (place.file, place.line)).unzip();
        let [title, evidence] = [&candidate.clause, &candidate.context].map(|text| secret::mask_freely(text));
        let finding =
            json!({"severity": candidate.severity, "title": title, "file": file, "line": line, "evidence": evidence});
        unfiled.findings.push(finding);
        unfiled.cause = Some(cause);
        self.report.candidates += 1;
        Ok(false)
    }

    fn write(
        &mut self,
        candidate: &DetectedFinding,
        agent: Option<&str>,
        stated_at: Option<Timestamp>,
    ) -> Result<bool> {
        let key = (candidate.clause.clone(), candidate.place.clone(), candidate.severity);
        let writer = match &mut self.writer {
            Some(writer) => writer,
            unopened => unopened.insert(self.backlog.writer()?),
        };
        let filed = if self.seen.contains(&key) {
            Ok(FilingResult::Duplicate)
        } else {
            writer.file(&ItemDraft { stated_at, ..to_draft(candidate.clone(), agent, &self.backlog.root) })
        };
        let filed = match filed {
            // The matching proposal cannot be edited. It still records the finding, and must not block the other
            // findings.
            Err(error) if error.code == Code::ItemInvalid => {
                self.problem(error);
                FilingResult::Duplicate
            }
            filed => filed?,
        };
        // An outdated finding is not remembered, since a later statement of it may reopen its item.
        if filed != FilingResult::Outdated {
            self.seen.insert(key);
        }
        let report = &mut self.report;
        report.candidates += 1;
        match &filed {
            FilingResult::Item(id) => {
                report.review.retain(|proposal| proposal != id);
                report.backlog.push(id.clone());
            }
            FilingResult::Proposal(id) => report.review.push(id.clone()),
            FilingResult::Reopened(id) => report.reopened.push(id.clone()),
            FilingResult::Updated(id) => {
                if !report.backlog.contains(id) && !report.updated.contains(id) {
                    report.updated.push(id.clone());
                }
                report.skipped_dup += 1;
            }
            FilingResult::Outdated | FilingResult::Duplicate => report.skipped_dup += 1,
        }
        Ok(!matches!(filed, FilingResult::Outdated | FilingResult::Duplicate))
    }

    pub fn finish(mut self) -> SweepReport {
        if let Some(writer) = self.writer.take() {
            writer.contents.problems.iter().for_each(|problem| self.problem(problem.error.clone()));
            writer.finish().unwrap_or_else(|error| self.problem(error));
        }
        self.report
    }
}

fn to_draft(candidate: DetectedFinding, agent: Option<&str>, root: &Path) -> ItemDraft {
    let root_prefix = format!("{}/", root.display());
    let relative_and_masked = |text: &str| {
        let relative = if root_prefix.len() > 2 { text.replace(&root_prefix, "") } else { text.to_owned() };
        secret::mask_freely(&relative)
    };
    let clause = relative_and_masked(&candidate.clause);
    // A space in the project's path cuts an absolute place short, so the place is read again from the relative clause.
    let place = CitedPlace::within(&clause).filter(|_| candidate.clause.contains(&root_prefix)).or(candidate.place);
    let file = place.as_ref().map(|place| relative_and_masked(text::clip(&place.file, 1000).as_ref()));
    let file_outside_clause = file.as_deref().filter(|file| !clause.replace('\\', "/").contains(file));
    let wordings = candidate.wordings.iter().chain([&candidate.clause]);
    // An item that is quoted with its id is our own backlog, echoed back.
    let words = wordings.clone().flat_map(|wording| wording.split(|c: char| !c.is_alphanumeric() && c != '-'));
    let ids = words.filter(|word| word.len() >= 10).map(store::id_key);
    // build-loop hashes what follows a label, wherever in the line that stands.
    let suffixes = wordings.flat_map(|wording| {
        let starts = wording.match_indices([':', '—', '–', '-', ']']).take(8).map(|(at, mark)| at + mark.len());
        std::iter::once(0).chain(starts).map(|at| &wording[at..])
    });
    let lookup_keys = suffixes.map(store::build_loop_hash).chain(ids);
    let source = agent.map_or(String::new(), |agent| format!(":{}", text::clip(&text::collapse_whitespace(agent), 60)));
    ItemDraft {
        title: title(&clause),
        priority: candidate.severity.map(Into::into),
        kind: "fix".into(),
        area: "audit".into(),
        provenance: Provenance {
            source: Some(format!("auto-finding-sweep{source}")),
            reference: Some(store::finding_hash(file_outside_clause, &clause)),
        },
        line: place.and_then(|place| place.line),
        file,
        lookup_keys: lookup_keys.chain(candidate.hunt_id.as_deref().map(store::hunt_reference)).collect(),
        body: format!("## Context\n\n{}", quoted(&relative_and_masked(&candidate.context))),
        ..ItemDraft::default()
    }
}

fn title(clause: &str) -> String {
    let cut = text::clip(clause, TITLE_BYTES);
    match cut.rfind(' ').filter(|at| cut.len() != clause.len() && *at > TITLE_BYTES / 2) {
        Some(last_space) => format!("{}…", &cut[..last_space]),
        None => cut.into_owned(),
    }
}

fn quoted(context: &str) -> String {
    let context = text::clip(context.trim_matches('\n'), CONTEXT_BYTES);
    text::fenced(&context.lines().map(|line| text::escape_controls_in_code(line) + "\n").collect::<String>())
}
