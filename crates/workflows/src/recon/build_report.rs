//! Builds a recon's report from the results that it has so far, finished or not.

use bugjury_core::error::Result;
use bugjury_core::event::{ReportStatus, RunTotals};
use bugjury_core::markdown::code;
use bugjury_core::text::collapse_whitespace;

use super::calls::{ScoutResult, scout_name};
use super::indexed_project::IndexedProject;
use super::needle::{Needle, NeedleMatch};
use super::plan::ReconPlan;
use super::report::{AnswerSource, Coverage, ReconDryRun, ReconReport, VerifierVerdict};
use super::subsystems;
use super::survey::connections;
use super::workflow::ReconResults;

const MATCHED_FILES: usize = 10;

impl ReconPlan {
    pub fn dry_run(&self) -> ReconDryRun {
        ReconDryRun {
            dry_run: true,
            question: self.question.text.clone(),
            mode: self.question.mode,
            territories: self.coverage(&[]),
            reason: self.partition.reason.clone(),
            left_out: self.left_out.values().sum(),
            left_out_because: self.left_out.clone(),
            unindexed: self.unindexed.clone(),
        }
    }

    /// Builds the report for `--model none`, from the index alone.
    pub fn report_from_index(&self, project: &IndexedProject, artifacts: String) -> Result<ReconReport> {
        let search = |words: &str| Needle::new(project, words).matches(MATCHED_FILES, |_| true);
        let (found, matches) = match (&self.survey, self.question.topic()) {
            (Some(survey), None) => (survey.to_markdown(), Vec::new()),
            (Some(survey), Some(topic)) => {
                let matches = search(&topic)?;
                let rest = if matches.is_empty() { survey.to_markdown() } else { connections(project, &matches) };
                (format!("{}\n\n{rest}", describe_matches(&matches)).trim_end().to_owned(), matches)
            }
            (None, _) => search(&self.question.text).map(|matches| (describe_matches(&matches), matches))?,
        };
        let mut report = self.unanswered(&[], artifacts, RunTotals::default());
        report.territories.iter_mut().for_each(|territory| territory.covered = true);
        Ok(ReconReport {
            status: ReportStatus::Complete,
            answer: found,
            source: AnswerSource::Index,
            matches,
            ..report
        })
    }

    pub fn report(
        &self,
        ReconResults { scouts, verification }: &ReconResults,
        artifacts: String,
        totals: RunTotals,
    ) -> ReconReport {
        let mut report = self.unanswered(scouts, artifacts, totals);
        let named = || scouts.iter().enumerate().map(|(position, result)| (scout_name(position), result));
        let miscited = |who: &str, fault: &String| format!("{who} cited {fault}");
        let mut faults = Vec::new();
        for (name, result) in named() {
            faults.extend(result.citations.faults.iter().map(|fault| miscited(&name, fault)));
            if result.failure.is_some() {
                report.incomplete_because.push(format!("{name} failed twice, so its territory is uncovered."));
            }
        }
        match verification {
            Some(Ok((verification, citations))) => {
                faults.extend(citations.faults.iter().map(|fault| miscited("The answer above", fault)));
                let tidy = |lines: &[String]| {
                    lines.iter().map(|line| collapse_whitespace(line)).filter(|line| !line.is_empty()).collect()
                };
                report.corrections = tidy(&verification.corrections);
                report.thin = tidy(&verification.thin);
                // The verifier's verdict is downgraded if bugjury itself knows of a gap or a wrong citation.
                report.verdict = Some(match verification.verdict {
                    _ if !report.incomplete_because.is_empty() => VerifierVerdict::Gaps,
                    VerifierVerdict::Confirmed if !faults.is_empty() || !report.corrections.is_empty() => {
                        VerifierVerdict::Corrections
                    }
                    verdict => verdict,
                });
                report.answer = verification.answer.trim().to_owned();
                report.source = AnswerSource::Verifier;
                report.confidence = Some(verification.confidence);
            }
            _ => {
                let failure = verification.iter().filter_map(|verification| verification.as_ref().err());
                report.incomplete_because.extend(failure.map(|cause| format!("The verifier failed: {cause}.")));
                let summary = |(name, result): (String, &ScoutResult)| {
                    Some(format!("- {name}: {}", collapse_whitespace(&result.answer.as_ref()?.summary)))
                };
                if let summaries @ [_, ..] = &named().filter_map(summary).collect::<Vec<_>>()[..] {
                    report.answer = format!("These are the scouts' summaries, unverified.\n\n{}", summaries.join("\n"));
                    report.source = AnswerSource::Scouts;
                }
            }
        }
        report.corrections.extend(faults);
        report.incomplete_because.extend(report.stopped.as_ref().map(|cause| cause.message.clone()));
        if report.source == AnswerSource::Verifier && report.incomplete_because.is_empty() {
            report.status = ReportStatus::Complete;
        }
        report
    }

    fn unanswered(&self, scouts: &[ScoutResult], artifacts: String, totals: RunTotals) -> ReconReport {
        ReconReport {
            run: totals.run,
            status: ReportStatus::Incomplete,
            question: self.question.text.clone(),
            mode: self.question.mode,
            answer: "No scout has come back, so there is no answer.".to_owned(),
            source: AnswerSource::Nobody,
            verdict: None,
            confidence: None,
            corrections: Vec::new(),
            thin: Vec::new(),
            territories: self.coverage(scouts),
            confined: self.confined,
            left_out: self.left_out.values().sum(),
            left_out_because: self.left_out.clone(),
            unindexed: self.unindexed.clone(),
            artifacts,
            survey: self.survey.clone(),
            diagram: self.survey.as_ref().map(|survey| subsystems::diagram(&survey.subsystems)),
            matches: Vec::new(),
            incomplete_because: Vec::new(),
            stopped: totals.stopped,
            calls: totals.calls,
            spend: totals.spend,
            wall_ms: totals.wall_ms,
        }
    }

    fn coverage(&self, scouts: &[ScoutResult]) -> Vec<Coverage> {
        let each = self.partition.territories.iter().enumerate().map(|(position, territory)| {
            let ScoutResult { answer, failure, opened, citations } = scouts.get(position).cloned().unwrap_or_default();
            Coverage {
                name: territory.name.clone(),
                paths: territory.region.paths.clone(),
                files: territory.files,
                bytes: territory.bytes,
                covered: answer.is_some(),
                scout: scout_name(position),
                opened,
                cited: citations.files.iter().filter(|file| territory.region.contains(file)).count(),
                summary: answer.as_ref().map(|answer| answer.summary.clone()),
                confidence: answer.as_ref().map(|answer| answer.confidence),
                uncertain: answer.map(|answer| answer.uncertain).unwrap_or_default(),
                failure,
            }
        });
        each.collect()
    }
}

fn describe_matches(matches: &[NeedleMatch]) -> String {
    let item = |found: &NeedleMatch| {
        let place = code(&format!("{}:{}", found.file, found.line));
        match found.symbol.as_ref().zip(found.kind) {
            Some((symbol, kind)) => format!("- {place}: {kind} {}", code(symbol)),
            None if found.code.is_empty() => format!("- {place}"),
            None => format!("- {place}: {}", code(&found.code.replace('`', "'"))),
        }
    };
    match matches.iter().map(item).collect::<Vec<_>>().join("\n") {
        none if none.is_empty() => "No file has a word of the question. Try the words that the code would use.".into(),
        items => format!("The definitions and lines that share most words with the question, best first:\n\n{items}"),
    }
}
