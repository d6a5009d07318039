//! From candidates to the backlog, with a tally of what became of them.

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
const MOST_PROBLEMS: usize = 20;

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct SweepReport {
    /// Statements of findings in what was read. A transcript is read from where the last sweep ended.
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
    /// Part of the work is left for the next sweep.
    pub unfinished: bool,
    /// Findings from a pipe that could be written nowhere, as on a full disk.
    pub lost: Vec<String>,
    /// The first twenty things that went wrong.
    pub problems: Vec<Error>,
}

pub struct FindingFiler {
    backlog: Backlog,
    /// Opened at the first candidate, so that a sweep with none writes nothing in the project.
    writer: Option<BacklogWriter>,
    /// Agents restate their findings often. These need no second look.
    seen: HashSet<(String, Option<CitedPlace>, Option<Severity>)>,
    /// Set while the source cannot be read a second time: the findings that the backlog did not take, and why.
    pub unfiled: Option<UnfiledFindings>,
    pub swept: SweepReport,
}

#[derive(Default)]
pub struct UnfiledFindings {
    pub cause: Option<Error>,
    /// As findings JSON has them, with their secrets masked.
    pub findings: Vec<Value>,
}

impl FindingFiler {
    pub fn new(root: &Path) -> Self {
        Self {
            backlog: Backlog { root: root.to_owned() },
            writer: None,
            seen: HashSet::new(),
            unfiled: None,
            swept: SweepReport::default(),
        }
    }

    pub fn has_backlog(&self) -> bool {
        self.backlog.folder().is_dir()
    }

    pub fn problem(&mut self, problem: Error) {
        if self.swept.problems.len() < MOST_PROBLEMS && !self.swept.problems.contains(&problem) {
            self.swept.problems.push(problem);
        }
    }

    /// Says whether the candidate was new. `stated_at` is `None` for now.
    pub fn file(
        &mut self,
        candidate: DetectedFinding,
        agent: Option<&str>,
        stated_at: Option<Timestamp>,
    ) -> Result<bool> {
        let Some(unfiled) = &self.unfiled else { return self.write(&candidate, agent, stated_at) };
        let cause = match unfiled.cause.clone().map_or_else(|| self.write(&candidate, agent, stated_at), Err) {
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
        self.swept.candidates += 1;
        Ok(false)
    }

    fn write(
        &mut self,
        candidate: &DetectedFinding,
        agent: Option<&str>,
        stated_at: Option<Timestamp>,
    ) -> Result<bool> {
        let said = (candidate.clause.clone(), candidate.place.clone(), candidate.severity);
        let writer = match &mut self.writer {
            Some(writer) => writer,
            unopened => unopened.insert(self.backlog.writer()?),
        };
        let filed = if self.seen.contains(&said) {
            Ok(FilingResult::Duplicate)
        } else {
            writer.file(&ItemDraft { stated_at, ..draft(candidate.clone(), agent, &self.backlog.root) })
        };
        let filed = match filed {
            // Its proposal cannot be edited. That keeps the finding, and must not hold up all the rest.
            Err(error) if error.code == Code::ItemInvalid => {
                self.problem(error);
                FilingResult::Duplicate
            }
            filed => filed?,
        };
        // A later statement of it may be one that reopens its item.
        if filed != FilingResult::Outdated {
            self.seen.insert(said);
        }
        let swept = &mut self.swept;
        swept.candidates += 1;
        match &filed {
            FilingResult::Item(id) => {
                swept.review.retain(|proposal| proposal != id);
                swept.backlog.push(id.clone());
            }
            FilingResult::Proposal(id) => swept.review.push(id.clone()),
            FilingResult::Reopened(id) => swept.reopened.push(id.clone()),
            FilingResult::Updated(id) => {
                swept.updated.extend((!swept.backlog.contains(id) && !swept.updated.contains(id)).then(|| id.clone()));
                swept.skipped_dup += 1;
            }
            FilingResult::Outdated | FilingResult::Duplicate => swept.skipped_dup += 1,
        }
        Ok(!matches!(filed, FilingResult::Outdated | FilingResult::Duplicate))
    }

    pub fn finish(mut self) -> SweepReport {
        if let Some(writer) = self.writer.take() {
            writer.contents.problems.iter().for_each(|problem| self.problem(problem.error.clone()));
            writer.finish().unwrap_or_else(|error| self.problem(error));
        }
        self.swept
    }
}

fn draft(candidate: DetectedFinding, agent: Option<&str>, root: &Path) -> ItemDraft {
    let inside = format!("{}/", root.display());
    let local =
        |text: &str| secret::mask_freely(&if inside.len() > 2 { text.replace(&inside, "") } else { text.to_owned() });
    let clause = local(&candidate.clause);
    // A space in the project's own path cuts short a place that is written in full.
    let place = CitedPlace::within(&clause).filter(|_| candidate.clause.contains(&inside)).or(candidate.place);
    let file = place.as_ref().map(|place| local(text::clip(&place.file, 1000).as_ref()));
    let apart = file.as_deref().filter(|file| !clause.replace('\\', "/").contains(file));
    let wordings = candidate.wordings.iter().chain([&candidate.clause]);
    // An item that is quoted with its id is our own backlog, echoed back.
    let words = wordings.clone().flat_map(|wording| wording.split(|c: char| !c.is_alphanumeric() && c != '-'));
    let ids = words.filter(|word| word.len() >= 10).map(store::id_key);
    // build-loop hashes what follows a label, wherever in the line that stands.
    let tails = wordings.flat_map(|wording| {
        let starts = wording.match_indices([':', '—', '–', '-', ']']).take(8).map(|(at, mark)| at + mark.len());
        std::iter::once(0).chain(starts).map(|at| &wording[at..])
    });
    let clues = tails.map(store::build_loop_hash).chain(ids);
    let source = agent.map_or(String::new(), |agent| format!(":{}", text::clip(&text::collapse_whitespace(agent), 60)));
    ItemDraft {
        title: title(&clause),
        priority: candidate.severity.map(Into::into),
        kind: "fix".into(),
        area: "audit".into(),
        provenance: Provenance {
            source: Some(format!("auto-finding-sweep{source}")),
            reference: Some(store::finding_hash(apart, &clause)),
        },
        line: place.and_then(|place| place.line),
        file,
        clues: clues.chain(candidate.hunt_id.as_deref().map(store::hunt_reference)).collect(),
        body: format!("## Context\n\n{}", quoted(&local(&candidate.context))),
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
