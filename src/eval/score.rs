//! Matches a hunt's findings to the labelled bugs, and computes precision and recall.

use std::collections::HashSet;

use bugjury_core::event::{ReportStatus, Spend};
use bugjury_core::finding::{JuryVerdict, Wording};
use bugjury_testrun::experiment::ExperimentStatus;
use bugjury_workflows::hunt::ProofStatus;
use bugjury_workflows::hunt::report::{ConfirmedBug, HuntReport, UnconfirmedFinding};
use schemars::JsonSchema;
use serde::Serialize;

use super::cases::{EvalCase, Label};

/// How many lines a finding may lie outside a label.
const LINE_TOLERANCE: usize = 3;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Evaluation {
    /// This is `complete` only if every hunt was complete.
    pub status: ReportStatus,
    /// The figures for every candidate that came before a jury, other than those that are pre-existing.
    pub before_jury: Figures,
    /// The figures for the bugs that were reported.
    pub after_jury: Figures,
    /// The figures for the reported bugs that an experiment shows.
    pub shown: Figures,
    /// The figures for the bugs that a test proved.
    pub proven: Figures,
    pub calls: usize,
    /// The median number of calls for a change with no known bugs. Null if there is no such change.
    pub median_calls_when_clean: Option<f64>,
    /// The median number of calls for a change with known bugs.
    pub median_calls_with_bugs: Option<f64>,
    #[serde(flatten)]
    pub spend: Spend,
    pub cases: Vec<ScoredCase>,
}

/// Counts and ratios for a set of findings. A ratio is null if its denominator is zero.
#[derive(Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Figures {
    pub findings: usize,
    /// The number of findings that match a known bug.
    pub right: usize,
    /// The number of findings that match a claim that is known to be false. The remaining findings match no label.
    pub wrong: usize,
    pub known_bugs: usize,
    pub found: usize,
    /// The share of findings that match a known bug. A finding that matches no label counts as false.
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub false_alarms_per_clean_change: Option<f64>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ScoredCase {
    pub id: String,
    pub run: Option<String>,
    pub status: ReportStatus,
    pub known_bugs: usize,
    pub findings: Vec<ScoredFinding>,
    /// The known bugs that were not reported.
    pub missed: Vec<String>,
    pub calls: usize,
    #[serde(flatten)]
    pub spend: Spend,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ScoredFinding {
    pub file: String,
    pub line: Option<usize>,
    pub title: String,
    pub verdict: JuryVerdict,
    pub experiment: Option<ExperimentStatus>,
    pub proof: Option<ProofStatus>,
    /// The positions in the case's `bugs` that this finding, or one that was merged into it, matches.
    pub bugs: Vec<usize>,
    /// The position in the case's `not_bugs` that this finding matches, if it matches no bug.
    pub not_bug: Option<usize>,
    pub matched_by: Option<MatchedBy>,
}

/// How a finding matches a label, from weakest to strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MatchedBy {
    /// The finding is at the lines of a label that has no description.
    Place,
    /// The finding is elsewhere in the label's file, and has at least half of its words.
    Words,
    /// The finding is at the label's lines, and has some of its words.
    PlaceAndWords,
}

bugjury_core::display_as_in_json!(MatchedBy);

impl Label {
    /// Returns how a finding matches this label, and what percentage of the label's words the finding has.
    fn matches(&self, (file, line, wording): &(&str, Option<usize>, Wording)) -> Option<(MatchedBy, usize)> {
        let is_at_lines = line.is_some_and(|line| {
            line + LINE_TOLERANCE >= self.lines.0 && line <= self.lines.1.saturating_add(LINE_TOLERANCE)
        });
        let percent = Wording::of(&self.description).percent_within(wording);
        let how = match percent {
            _ if *file != self.file => return None,
            _ if is_at_lines && self.description.trim().is_empty() => MatchedBy::Place,
            20.. if is_at_lines => MatchedBy::PlaceAndWords,
            50.. => MatchedBy::Words,
            _ => return None,
        };
        Some((how, percent))
    }
}

impl ScoredCase {
    pub fn of(case: &EvalCase, report: &HuntReport) -> Self {
        let reported = |bug: &ConfirmedBug| {
            let wording = |title: &str| Wording::of(&format!("{title} {}", bug.description));
            let merged = bug.merged.iter().map(|merged| (&*merged.file, merged.line, wording(&merged.title)));
            let places: Vec<_> = [(&*bug.file, bug.line, wording(&bug.title))].into_iter().chain(merged).collect();
            ScoredFinding {
                experiment: bug.experiment.as_ref().map(|result| result.status),
                proof: bug.proof.as_ref().map(|proof| proof.status),
                ..score_finding(case, &places, &bug.title, JuryVerdict::Confirmed)
            }
        };
        let unreported = |candidate: &UnconfirmedFinding, verdict| {
            let wording = Wording::of(&format!("{} {}", candidate.title, candidate.description));
            ScoredFinding {
                experiment: candidate.experiment.as_ref().map(|result| result.status),
                ..score_finding(case, &[(&candidate.file, candidate.line, wording)], &candidate.title, verdict)
            }
        };
        let mut findings: Vec<_> = report.bugs.iter().map(reported).collect();
        let is_found = |position: &usize| findings.iter().any(|finding| finding.bugs.contains(position));
        let missed = case.bugs.iter().enumerate().filter(|(position, _)| !is_found(position));
        let missed =
            missed.map(|(_, label)| format!("{}:{}: {}", label.file, label.lines.0, label.description)).collect();
        findings.extend(report.killed.iter().map(|candidate| unreported(candidate, JuryVerdict::Killed)));
        findings.extend(report.undecided.iter().map(|candidate| unreported(candidate, JuryVerdict::Undecided)));
        Self {
            id: case.id.clone(),
            run: report.run.clone(),
            status: report.status,
            known_bugs: case.bugs.len(),
            findings,
            missed,
            calls: report.stats.agent_calls,
            spend: report.stats.spend,
        }
    }
}

/// Scores a finding by matching each of its places to the one label that fits best. The first place is the finding's
/// own, and the others belong to findings that were merged into it.
fn score_finding(
    case: &EvalCase,
    places: &[(&str, Option<usize>, Wording)],
    title: &str,
    verdict: JuryVerdict,
) -> ScoredFinding {
    let best = |place| {
        let labels = case.bugs.iter().chain(&case.not_bugs).enumerate();
        labels.filter_map(|(position, label)| Some((label.matches(place)?, std::cmp::Reverse(position)))).max()
    };
    let matched: Vec<_> = places.iter().filter_map(best).map(|((how, _), position)| (position.0, how)).collect();
    let mut bugs: Vec<_> =
        matched.iter().map(|(position, _)| *position).filter(|position| *position < case.bugs.len()).collect();
    bugs.sort_unstable();
    bugs.dedup();
    ScoredFinding {
        file: places[0].0.to_owned(),
        line: places[0].1,
        title: title.to_owned(),
        verdict,
        experiment: None,
        proof: None,
        not_bug: matched.first().filter(|_| bugs.is_empty()).map(|(position, _)| position - case.bugs.len()),
        matched_by: matched.iter().map(|(_, how)| *how).max(),
        bugs,
    }
}

impl Evaluation {
    pub fn of(cases: Vec<ScoredCase>) -> Self {
        let mut spend = Spend::default();
        cases.iter().for_each(|case| spend += case.spend);
        Self {
            status: if cases.iter().all(|case| case.status == ReportStatus::Complete) {
                ReportStatus::Complete
            } else {
                ReportStatus::Incomplete
            },
            before_jury: Figures::of(&cases, |_| true),
            after_jury: Figures::of(&cases, |finding| finding.verdict == JuryVerdict::Confirmed),
            shown: Figures::of(&cases, |finding| {
                finding.verdict == JuryVerdict::Confirmed && finding.experiment.is_some_and(ExperimentStatus::is_shown)
            }),
            median_calls_when_clean: median_calls(&cases, false),
            median_calls_with_bugs: median_calls(&cases, true),
            proven: Figures::of(&cases, |finding| finding.proof == Some(ProofStatus::Proven)),
            calls: cases.iter().map(|case| case.calls).sum(),
            spend,
            cases,
        }
    }
}

fn median_calls(cases: &[ScoredCase], has_bugs: bool) -> Option<f64> {
    let mut calls: Vec<_> =
        cases.iter().filter(|case| (case.known_bugs > 0) == has_bugs).map(|case| case.calls).collect();
    calls.sort_unstable();
    Some((calls.get(calls.len() / 2)? + calls[(calls.len() - 1) / 2]) as f64 / 2.0)
}

impl Figures {
    fn of(cases: &[ScoredCase], is_counted: impl Fn(&&ScoredFinding) -> bool) -> Self {
        let mut figures = Self::default();
        let mut clean_cases = 0;
        let mut false_alarms = 0;
        for case in cases {
            let findings: Vec<_> = case.findings.iter().filter(&is_counted).collect();
            figures.findings += findings.len();
            figures.right += findings.iter().filter(|finding| !finding.bugs.is_empty()).count();
            figures.wrong += findings.iter().filter(|finding| finding.not_bug.is_some()).count();
            figures.known_bugs += case.known_bugs;
            figures.found += findings.iter().flat_map(|finding| &finding.bugs).collect::<HashSet<_>>().len();
            if case.known_bugs == 0 {
                clean_cases += 1;
                false_alarms += findings.len();
            }
        }
        let ratio = |part: usize, whole: usize| (whole > 0).then(|| part as f64 / whole as f64);
        Self {
            precision: ratio(figures.right, figures.findings),
            recall: ratio(figures.found, figures.known_bugs),
            false_alarms_per_clean_change: ratio(false_alarms, clean_cases),
            ..figures
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_place_alone_matches_only_a_label_with_no_words() {
        let matched = |description: &str, file, line, wording| {
            let label = Label { file: "a.py".into(), lines: (10, 12), description: description.into() };
            label.matches(&(file, Some(line), Wording::of(wording))).map(|(how, _)| how)
        };
        let leak = "The file handle leaks on a parse error";
        assert_eq!(matched("", "a.py", 15, "anything"), Some(MatchedBy::Place));
        assert_eq!(matched(leak, "a.py", 7, "load never closes its file"), Some(MatchedBy::PlaceAndWords));
        assert_eq!(matched(leak, "a.py", 90, "A parse error leaks the handle"), Some(MatchedBy::Words));
        for (file, line, wording) in
            [("a.py", 11, "The timeout is ignored"), ("a.py", 16, "load never closes its file"), ("b.py", 11, leak)]
        {
            assert_eq!(matched(leak, file, line, wording), None, "{wording}");
        }
    }
}
