//! The result of a recon, as `--json` prints it, and the sentences that its other output formats share.

use std::collections::BTreeMap;

use bugjury_core::error::{Error, Exit};
use bugjury_core::event::{ReportStatus, Spend};
use bugjury_core::finding::Confidence;
use bugjury_core::text::{self, count};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::indexed_project::{self, LeftOut};
use super::needle::NeedleMatch;
use super::question::ReconMode;
use super::subsystems;
use super::survey::Survey;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum VerifierVerdict {
    Confirmed,
    Corrections,
    Gaps,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AnswerSource {
    Verifier,
    /// The answer is the scouts' summaries, which were not verified.
    Scouts,
    /// The answer comes from the index, with no model.
    Index,
    /// There is no answer.
    Nobody,
}

bugjury_core::display_as_in_json!(VerifierVerdict);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Recon")]
pub struct ReconReport {
    /// The run's id. Null if no model was used.
    pub run: Option<String>,
    pub status: ReportStatus,
    pub question: String,
    pub mode: ReconMode,
    /// The answer, as paragraphs and bullet points.
    pub answer: String,
    /// Where the answer came from.
    pub source: AnswerSource,
    /// The verifier's verdict. This and `confidence` are null unless the answer is the verifier's.
    pub verdict: Option<VerifierVerdict>,
    pub confidence: Option<Confidence>,
    /// What the verifier overturned, then each citation that failed its check.
    pub corrections: Vec<String>,
    /// The areas that the verifier says were not searched well.
    pub thin: Vec<String>,
    pub territories: Vec<Coverage>,
    /// False if only their instructions kept the scouts in their territories.
    pub confined: bool,
    pub left_out: usize,
    pub left_out_because: BTreeMap<LeftOut, usize>,
    /// By extension, the source files whose words are searched, but whose definitions and imports are not known.
    #[serde(default)]
    pub unindexed: BTreeMap<String, usize>,
    /// The folder that holds `report.md` and the notes.
    pub artifacts: String,
    /// For a survey, the facts that come from the index.
    pub survey: Option<Survey>,
    /// For a survey, its subsystems as a Mermaid flowchart.
    pub diagram: Option<String>,
    /// With no model, the matches in the index, best first. A survey has them only if it asks about something particular.
    pub matches: Vec<NeedleMatch>,
    pub incomplete_because: Vec<String>,
    /// Why the run stopped early. It can be resumed.
    pub stopped: Option<Error>,
    pub calls: usize,
    #[serde(flatten)]
    pub spend: Spend,
    pub wall_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Coverage {
    pub name: String,
    /// The territory's files and folders. A folder ends in a slash, and may contain files that were left out.
    pub paths: Vec<String>,
    pub files: usize,
    pub bytes: usize,
    /// Whether the territory's scout answered. It is always true with no model, since the index covers everything.
    pub covered: bool,
    pub scout: String,
    /// How many files the scout read; null where we cannot see its tools.
    pub opened: Option<usize>,
    /// How many files the scout's notes cite correctly.
    pub cited: usize,
    pub summary: Option<String>,
    pub confidence: Option<Confidence>,
    pub uncertain: Vec<String>,
    pub failure: Option<String>,
}

/// The result of `recon --dry-run`.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "ReconDryRun")]
pub struct ReconDryRun {
    pub dry_run: bool,
    pub question: String,
    pub mode: ReconMode,
    pub territories: Vec<Coverage>,
    pub reason: String,
    pub left_out: usize,
    pub left_out_because: BTreeMap<LeftOut, usize>,
    /// By extension, the source files whose words are searched, but whose definitions and imports are not known.
    #[serde(default)]
    pub unindexed: BTreeMap<String, usize>,
}

impl Coverage {
    pub fn short_description(&self) -> String {
        format!("{}: {} ({}, {})", self.scout, self.name, count(self.files, "file"), text::size(self.bytes))
    }

    fn full_description(&self, source: AnswerSource) -> String {
        let outcome = match (self.confidence, self.opened) {
            _ if source == AnswerSource::Index => return format!("{} ({})", self.name, count(self.files, "file")),
            (None, _) => format!("UNCOVERED: {}", self.failure.as_deref().unwrap_or("its scout has not come back")),
            (Some(confidence), Some(opened)) => {
                format!("Opened {opened}, cited {}; {confidence} confidence", self.cited)
            }
            (Some(confidence), None) => format!("Cited {}; {confidence} confidence", self.cited),
        };
        format!("{}. {outcome}.", self.short_description())
    }
}

impl ReconReport {
    pub fn exit(&self) -> Exit {
        if self.status == ReportStatus::Complete { Exit::Done } else { Exit::Incomplete }
    }

    /// Returns a line that says how far the answer can be trusted.
    pub fn status_sentence(&self) -> String {
        let trust = match (self.source, self.verdict.zip(self.confidence)) {
            (_, Some((verdict, confidence))) => format!("Verdict: {verdict}, with {confidence} confidence."),
            (AnswerSource::Index, _) => "From the index alone: no model has read the code.".to_owned(),
            (AnswerSource::Scouts, _) => "Unverified.".to_owned(),
            _ => "No answer.".to_owned(),
        };
        let incomplete = if self.status == ReportStatus::Complete { "" } else { "INCOMPLETE. " };
        format!("{incomplete}A {}. {trust}", self.mode)
    }

    /// Returns a sentence that says how many arrows the diagram leaves out, if it leaves out any.
    pub fn arrows_left_out(&self) -> Option<String> {
        subsystems::arrows_left_out(&self.survey.as_ref()?.subsystems)
    }

    /// Returns the text for the Corrections section when there are no corrections.
    pub fn no_corrections(&self) -> &'static str {
        if self.source == AnswerSource::Verifier { "None." } else { "None, as no verifier has answered." }
    }

    /// Returns the lines of the Coverage section.
    pub fn coverage(&self) -> Vec<String> {
        let mut lines: Vec<_> = self.incomplete_because.iter().map(|cause| format!("Incomplete: {cause}")).collect();
        lines.extend(self.territories.iter().map(|territory| territory.full_description(self.source)));
        lines.extend(self.thin.iter().map(|thin| format!("Thin: {thin}")));
        // The scouts' doubts are listed only if no verifier has already weighed them.
        for territory in self.territories.iter().filter(|_| self.source != AnswerSource::Verifier) {
            lines.extend(territory.uncertain.iter().map(|doubt| format!("{} is unsure: {doubt}", territory.scout)));
        }
        if !self.confined {
            lines.push("The scouts had their own tools. What they opened is not known, and nothing but their instructions kept them in their territories.".into());
        }
        lines.extend(left_out(&self.left_out_because).into_iter().chain(unindexed(&self.unindexed)));
        lines
    }

    /// Returns the names of the files in the `artifacts` folder.
    pub fn files(&self) -> Vec<String> {
        let notes = self.territories.iter().filter(|territory| territory.summary.is_some());
        ["report.md".to_owned()].into_iter().chain(notes.map(|territory| format!("{}.md", territory.scout))).collect()
    }
}

impl ReconDryRun {
    /// Returns lines that list the territories, and say why the project was divided that way.
    pub fn lines(&self) -> Vec<String> {
        let territories = self.territories.iter().map(|territory| format!("  {}", territory.short_description()));
        let opening = format!("This is a {}. {}", self.mode, self.reason);
        [opening]
            .into_iter()
            .chain(territories)
            .chain(left_out(&self.left_out_because))
            .chain(unindexed(&self.unindexed))
            .collect()
    }
}

fn left_out(because: &BTreeMap<LeftOut, usize>) -> Option<String> {
    (!because.is_empty()).then(|| format!("Left out: {}.", indexed_project::reasons(because)))
}

fn unindexed(counts: &BTreeMap<String, usize>) -> Option<String> {
    let each: Vec<_> = counts.iter().map(|(extension, files)| count(*files, &format!(".{extension} file"))).collect();
    (!each.is_empty()).then(|| format!("Searched as text, with no definitions or imports: {}.", each.join(", ")))
}
