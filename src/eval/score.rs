//! Matches findings to labels, and counts.

use std::collections::HashSet;

use bugjury_core::event::{ReportStatus, Spend};
use bugjury_core::finding::{JuryVerdict, Wording};
use bugjury_workflows::hunt::ProofStatus;
use bugjury_workflows::hunt::report::{ConfirmedBug, HuntReport, UnconfirmedFinding};
use schemars::JsonSchema;
use serde::Serialize;

use super::cases::{EvalCase, Label};

/// How many lines a finding may lie outside a label.
const SLACK: usize = 3;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Evaluation {
    /// `complete` only if every hunt was.
    pub status: ReportStatus,
    /// Of every candidate that came before a jury.
    pub before_jury: Figures,
    /// Of the bugs that were reported.
    pub after_jury: Figures,
    /// Of those that a test proved.
    pub proven: Figures,
    pub calls: usize,
    #[serde(flatten)]
    pub spend: Spend,
    pub cases: Vec<ScoredCase>,
}

/// A ratio with nothing to divide by is null.
#[derive(Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Figures {
    pub findings: usize,
    /// Findings that match a known bug.
    pub right: usize,
    /// Those that match a claim that is known to be false. The rest match no label.
    pub wrong: usize,
    pub known_bugs: usize,
    pub found: usize,
    /// It counts a finding that matches no label as false.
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
    pub proof: Option<ProofStatus>,
    /// The positions in the case's `bugs` that it, or a finding merged into it, matches.
    pub bugs: Vec<usize>,
    /// Or its position in `not_bugs`.
    pub not_bug: Option<usize>,
    pub matched_by: Option<MatchedBy>,
}

/// Weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MatchedBy {
    /// It is at the lines of a label that has no description.
    Place,
    /// It is elsewhere in the file, and says the same.
    Words,
    /// It is at the label's lines, and shares some of its words.
    PlaceAndWords,
}

bugjury_core::display_as_in_json!(MatchedBy);

impl Label {
    /// How it matches, and what share of its words the finding has.
    fn matches(&self, (file, line, said): &(&str, Option<usize>, Wording)) -> Option<(MatchedBy, usize)> {
        let is_there =
            line.is_some_and(|line| line + SLACK >= self.lines.0 && line <= self.lines.1.saturating_add(SLACK));
        let percent = Wording::of(&self.description).percent_within(said);
        let how = match percent {
            _ if *file != self.file => return None,
            _ if is_there && self.description.trim().is_empty() => MatchedBy::Place,
            20.. if is_there => MatchedBy::PlaceAndWords,
            50.. => MatchedBy::Words,
            _ => return None,
        };
        Some((how, percent))
    }
}

impl ScoredCase {
    pub fn of(case: &EvalCase, report: &HuntReport) -> Self {
        let reported = |bug: &ConfirmedBug| {
            let said = |title: &str| Wording::of(&format!("{title} {}", bug.description));
            let merged = bug.merged.iter().map(|merged| (&*merged.file, merged.line, said(&merged.title)));
            let places: Vec<_> = [(&*bug.file, bug.line, said(&bug.title))].into_iter().chain(merged).collect();
            ScoredFinding {
                proof: bug.proof.as_ref().map(|proof| proof.status),
                ..judge(case, &places, &bug.title, JuryVerdict::Confirmed)
            }
        };
        let unreported = |tried: &UnconfirmedFinding, verdict| {
            let said = Wording::of(&format!("{} {}", tried.title, tried.description));
            judge(case, &[(&tried.file, tried.line, said)], &tried.title, verdict)
        };
        let mut findings: Vec<_> = report.bugs.iter().map(reported).collect();
        let is_found = |at: &usize| findings.iter().any(|finding| finding.bugs.contains(at));
        let missed = case.bugs.iter().enumerate().filter(|(at, _)| !is_found(at));
        let missed =
            missed.map(|(_, label)| format!("{}:{}: {}", label.file, label.lines.0, label.description)).collect();
        findings.extend(report.killed.iter().map(|tried| unreported(tried, JuryVerdict::Killed)));
        findings.extend(report.undecided.iter().map(|tried| unreported(tried, JuryVerdict::Undecided)));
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

/// Each of a finding's places takes the one label that it matches best. The first place is its own.
fn judge(
    case: &EvalCase,
    places: &[(&str, Option<usize>, Wording)],
    title: &str,
    verdict: JuryVerdict,
) -> ScoredFinding {
    let best = |place| {
        let labels = case.bugs.iter().chain(&case.not_bugs).enumerate();
        labels.filter_map(|(at, label)| Some((label.matches(place)?, std::cmp::Reverse(at)))).max()
    };
    let matched: Vec<_> = places.iter().filter_map(best).map(|((how, _), at)| (at.0, how)).collect();
    let mut bugs: Vec<_> = matched.iter().map(|(at, _)| *at).filter(|at| *at < case.bugs.len()).collect();
    bugs.sort_unstable();
    bugs.dedup();
    ScoredFinding {
        file: places[0].0.to_owned(),
        line: places[0].1,
        title: title.to_owned(),
        verdict,
        proof: None,
        not_bug: matched.first().filter(|_| bugs.is_empty()).map(|(at, _)| at - case.bugs.len()),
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
            proven: Figures::of(&cases, |finding| finding.proof == Some(ProofStatus::Proven)),
            calls: cases.iter().map(|case| case.calls).sum(),
            spend,
            cases,
        }
    }
}

impl Figures {
    fn of(cases: &[ScoredCase], counts: impl Fn(&&ScoredFinding) -> bool) -> Self {
        let mut figures = Self::default();
        let mut clean = 0;
        let mut alarms = 0;
        for case in cases {
            let findings: Vec<_> = case.findings.iter().filter(&counts).collect();
            figures.findings += findings.len();
            figures.right += findings.iter().filter(|finding| !finding.bugs.is_empty()).count();
            figures.wrong += findings.iter().filter(|finding| finding.not_bug.is_some()).count();
            figures.known_bugs += case.known_bugs;
            figures.found += findings.iter().flat_map(|finding| &finding.bugs).collect::<HashSet<_>>().len();
            if case.known_bugs == 0 {
                clean = clean + 1;
                alarms = alarms + findings.len();
            }
        }
        let ratio = |part: usize, whole: usize| (whole > 0).then(|| part as f64 / whole as f64);
        Self {
            precision: ratio(figures.right, figures.findings),
            recall: ratio(figures.found, figures.known_bugs),
            false_alarms_per_clean_change: ratio(alarms, clean),
            ..figures
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_place_alone_matches_only_a_label_with_no_words() {
        let matched = |description: &str, file, line, said| {
            let label = Label { file: "a.py".into(), lines: (10, 12), description: description.into() };
            label.matches(&(file, Some(line), Wording::of(said))).map(|(how, _)| how)
        };
        let leak = "The file handle leaks on a parse error";
        assert_eq!(matched("", "a.py", 15, "anything"), Some(MatchedBy::Place));
        assert_eq!(matched(leak, "a.py", 7, "load never closes its file"), Some(MatchedBy::PlaceAndWords));
        assert_eq!(matched(leak, "a.py", 90, "A parse error leaks the handle"), Some(MatchedBy::Words));
        for (file, line, said) in
            [("a.py", 11, "The timeout is ignored"), ("a.py", 16, "load never closes its file"), ("b.py", 11, leak)]
        {
            assert_eq!(matched(leak, file, line, said), None, "{said}");
        }
    }
}
