//! Turns the juries' verdicts into the confirmed bugs, each with its id, and the earlier bugs that are gone.

use std::collections::HashSet;

use bugjury_core::finding::{Confidence, JuryVerdict};
use bugjury_core::git::{Excerpt, Location};
use bugjury_core::text;

use super::candidate::Candidate;
use super::candidate_pool::PROSE_BYTES;
use super::case::{JuryCase, JuryReason, Ruling};
use super::incremental::Retrial;
use super::report::{ConfirmedBug, GoneBug, Novelty};
use super::synthesis;
use super::workflow::Hunt;

/// A candidate with its case.
#[derive(Clone, Copy)]
pub(super) struct JudgedCandidate<'a> {
    pub candidate: &'a Candidate,
    pub case: &'a JuryCase,
    /// Set if an earlier hunt had judged this candidate.
    pub retrial: Option<&'a Retrial>,
}

impl JudgedCandidate<'_> {
    /// Returns the bug that an earlier hunt reported for this candidate, if any.
    pub fn was(&self) -> Option<&ConfirmedBug> {
        self.retrial?.was.as_ref()
    }

    /// Returns the evidence of the most confident juror among those who refuted, or among those who upheld. If no
    /// jury was needed, it says why.
    pub fn evidence(&self, refuted: bool) -> Option<String> {
        let evidence = match self.case.ruling {
            None => &self.case.jury.strongest(refuted)?.evidence,
            Some(Ruling::StillThere) => &self.was()?.evidence,
            Some(Ruling::Gone) => "Its experiment now passes.",
            Some(Ruling::TestFails) => "The test passed twice without the change, and failed twice with it.",
            Some(Ruling::Unjudged) => "No jury has judged it.",
        };
        Some(text::clip(evidence.trim(), PROSE_BYTES).into_owned())
    }

    /// Makes the bug that a confirmed candidate is reported as.
    fn to_bug(self, id: String, state: Novelty) -> Option<ConfirmedBug> {
        let Self { candidate, case, .. } = self;
        let location = &candidate.spot;
        let excerpt = Excerpt::around(location.excerpt.numbered(), location.line.unwrap_or(0), 2);
        let experiment = case.experiment.clone().or_else(|| self.was()?.experiment.clone());
        let confidence = match case.ruling {
            Some(Ruling::StillThere) => {
                let Location { file, line, side, .. } = location.clone();
                return Some(ConfirmedBug { file, line, side, excerpt, state, experiment, ..self.was()?.clone() });
            }
            Some(Ruling::TestFails) => Confidence::High,
            Some(Ruling::Unjudged | Ruling::Gone) => Confidence::Low,
            None => case.jury.strongest(false)?.confidence,
        };
        Some(ConfirmedBug {
            id,
            file: location.file.clone(),
            line: location.line,
            side: location.side,
            title: candidate.title.clone(),
            description: candidate.description.clone(),
            severity: case.jury.severity(candidate.severity),
            category: candidate.category,
            finder: candidate.finder.clone(),
            vote: case.jury.tally(),
            evidence: self.evidence(false)?,
            confidence,
            excerpt,
            merged: self.was().map(|was| was.merged.clone()).unwrap_or_default(),
            state,
            experiment,
            pre_existing: case.jury.finds_it_pre_existing(),
            stated_as_intended: case.jury.deciding_intent(),
            proof: None,
            suggestion: None,
        })
    }
}

/// Removes confirmed findings that restate another. A finding that is stated again with a higher severity gets its own
/// jury. If both juries confirm, the first in the list is kept, and it inherits any link to an earlier hunt. If
/// only the second is shown, both are kept, so that the synthesis can give the first that experiment.
fn without_restatements(confirmed: Vec<JudgedCandidate>) -> Vec<JudgedCandidate> {
    let mut kept: Vec<JudgedCandidate> = Vec::new();
    for judged in confirmed {
        let candidate = judged.candidate;
        let is_the_same = |other: &&mut JudgedCandidate| {
            (&other.candidate.spot.file, other.candidate.spot.line) == (&candidate.spot.file, candidate.spot.line)
                && other.candidate.signature().has_same_title_as(&candidate.signature())
                && (other.was().is_none() || judged.was().is_none())
                && (other.case.is_shown() || !judged.case.is_shown())
        };
        match kept.iter_mut().find(is_the_same) {
            Some(first) if first.was().is_none() => first.retrial = judged.retrial,
            Some(_) => {}
            None => kept.push(judged),
        }
    }
    kept
}

impl Hunt {
    /// Returns each candidate with its first jury in this hunt.
    pub(super) fn first_juries(&self) -> impl Iterator<Item = JudgedCandidate<'_>> {
        let retrials = self.plan.earlier.as_ref().map_or(&[][..], |earlier| &earlier.retrials);
        let all = self.pool.candidates.iter().zip(&self.cases).enumerate();
        all.filter_map(move |(number, (candidate, case))| {
            let retrial = match case.reason {
                JuryReason::Found if case.is_superseded => return None,
                JuryReason::Found => None,
                JuryReason::Pushed => retrials.get(number),
                JuryReason::GreenTest { .. } => return None,
            };
            Some(JudgedCandidate { candidate, case, retrial })
        })
    }

    /// Returns the juries that judged a bug again because its test passed, each with that bug's id.
    pub(super) fn second_juries(&self) -> impl Iterator<Item = (&str, JudgedCandidate<'_>)> {
        self.pool.candidates.iter().zip(&self.cases).filter_map(|(candidate, case)| match &case.reason {
            JuryReason::GreenTest { bug, .. } => {
                Some((bug.as_str(), JudgedCandidate { candidate, case, retrial: None }))
            }
            JuryReason::Found | JuryReason::Pushed => None,
        })
    }

    /// Returns this hunt's bugs after merging, and those that an earlier hunt left open, most severe first and, within a
    /// severity, the shown ones first. A bug whose second jury has not decided is kept, and the hunt is incomplete.
    pub(super) fn bugs(&self) -> Vec<ConfirmedBug> {
        let is_killed = |id: &str| {
            self.second_juries().any(|(bug_id, second)| bug_id == id && second.case.verdict() == JuryVerdict::Killed)
        };
        let survivors = self.survivors();
        let mut groups = self.synthesis.as_ref().map(|synthesis| synthesis.groups.clone()).unwrap_or_default();
        groups.retain(|group| {
            !survivors.iter().enumerate().any(|(position, bug)| group.has(position) && is_killed(&bug.id))
        });
        let judged_again: HashSet<_> = survivors.iter().map(|bug| bug.id.clone()).collect();
        let mut bugs = synthesis::merge(survivors, &groups);
        let open = self.plan.earlier.iter().flat_map(|earlier| &earlier.open);
        bugs.extend(open.filter(|bug| !judged_again.contains(&bug.id)).cloned());
        bugs.retain(|bug| !is_killed(&bug.id));
        for bug in &mut bugs {
            bug.proof = bug.proof.take().or_else(|| self.proofs.get(&bug.id).cloned());
            let kept = bug.suggestion.take().filter(|fix| fix.commit == self.plan.scope.head);
            bug.suggestion = kept.or_else(|| self.suggestions.good.get(&bug.id).cloned());
            let upheld = self
                .second_juries()
                .find(|(id, second)| *id == bug.id && second.case.verdict() == JuryVerdict::Confirmed);
            if let Some((_, second)) = upheld {
                bug.vote = second.case.jury.tally();
                bug.evidence = second.evidence(false).unwrap_or_default();
            }
        }
        bugs.sort_by_key(|bug| (bug.severity, !bug.is_shown()));
        bugs
    }

    /// Returns the candidates that their first jury confirmed, in an order that does not depend on when they were
    /// found.
    pub(super) fn survivors(&self) -> Vec<ConfirmedBug> {
        let mut confirmed: Vec<_> =
            self.first_juries().filter(|it| it.case.verdict() == JuryVerdict::Confirmed).collect();
        confirmed.sort_by_key(|JudgedCandidate { candidate, case, .. }| {
            (
                case.jury.severity(candidate.severity),
                !case.is_shown(),
                &candidate.spot.file,
                candidate.spot.line,
                &candidate.title,
            )
        });
        let retrials = self.plan.earlier.iter().flat_map(|earlier| &earlier.retrials);
        let mut given: HashSet<_> = retrials.flat_map(|retrial| &retrial.was).map(|bug| bug.id.clone()).collect();
        let fixed = self.plan.earlier.iter().flat_map(|earlier| &earlier.fixed).map(|bug| &bug.id);
        let filed = self.plan.filed.iter().flat_map(|item| item.ids.first());
        let reserved: HashSet<_> = self.plan.settled.iter().flat_map(|it| &it.ids).chain(filed).chain(fixed).collect();
        let open: HashSet<_> = self.plan.earlier.iter().flat_map(|earlier| &earlier.open).map(|bug| &bug.id).collect();
        let bug = |judged: JudgedCandidate| {
            let JudgedCandidate { candidate, retrial, .. } = judged;
            let id = judged.was().map_or_else(|| self.id_for(candidate, &reserved, &mut given), |was| was.id.clone());
            let was_open = open.contains(&id) || retrial.is_some_and(|it| it.was.is_some() && !it.was_fixed);
            judged.to_bug(id, if was_open { Novelty::StillOpen } else { Novelty::New })
        };
        without_restatements(confirmed).into_iter().filter_map(bug).collect()
    }

    /// Chooses a bug's id: that of the known bug which it repeats, or else a new one made from its code. `reserved`
    /// holds the ids of known bugs, and `given` those that this hunt has already assigned.
    fn id_for(&self, candidate: &Candidate, reserved: &HashSet<&String>, given: &mut HashSet<String>) -> String {
        let repeated = self.known.repeated_by(candidate).into_iter().flat_map(|(known, _)| known.ids.first().cloned());
        let code = candidate.code_id();
        let wording = candidate.wording.fingerprint();
        let numbered = (2..).map(|nth| format!("{code}-{wording:.4}-{nth}"));
        let new = [code.clone(), format!("{code}-{wording:.4}")].into_iter().chain(numbered);
        let mut ids = repeated.chain(new.filter(|id| !reserved.contains(id)));
        ids.find(|id| given.insert(id.clone())).unwrap_or_default()
    }

    /// Returns the bugs of earlier hunts that a jury in this hunt has killed, each with whether it was still open.
    fn refuted_bugs(&self) -> Vec<(ConfirmedBug, bool)> {
        let killed = self.first_juries().filter(|it| it.case.verdict() == JuryVerdict::Killed);
        let refuted = killed.filter_map(|judged| {
            let location = &judged.candidate.spot;
            let bug = ConfirmedBug {
                line: location.line,
                side: location.side,
                evidence: judged.evidence(true)?,
                proof: None,
                suggestion: None,
                ..judged.was()?.clone()
            };
            Some((bug, !judged.retrial?.was_fixed))
        });
        refuted.collect()
    }

    /// Returns the bugs that the earlier hunt had open, and that were killed here or whose file was deleted.
    pub(super) fn gone(&self) -> Vec<GoneBug> {
        let refuted = self.refuted_bugs().into_iter().filter(|(_, was_open)| *was_open);
        let deleted = self.plan.earlier.iter().flat_map(|earlier| earlier.gone.clone());
        refuted.map(|(bug, _)| GoneBug::of(&bug, &bug.evidence)).chain(deleted).collect()
    }

    /// Returns every bug that this hunt or an earlier one found to be fixed. Any that is among the confirmed `bugs` is
    /// left out, since a finder has found it again.
    pub(super) fn fixed(&self, bugs: &[ConfirmedBug]) -> Vec<ConfirmedBug> {
        let earlier = self.plan.earlier.iter().flat_map(|earlier| earlier.fixed.clone());
        let all = self.refuted_bugs().into_iter().map(|(bug, _)| bug).chain(earlier);
        all.filter(|fixed| bugs.iter().all(|bug| bug.id != fixed.id)).collect()
    }
}
