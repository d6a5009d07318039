//! The rules of a jury: which jurors (seats) are asked in each round, and what verdict their votes give.
//!
//! A jury has `[hunt] votes` seats, five by default. A finding is killed by `[hunt] refutations` refuting votes, two by
//! default, and confirmed once so many have upheld it that the rest cannot kill it. A juror whose call fails counts for
//! neither side and is not replaced, so a finding can stay undecided. It is then listed apart, and the hunt is
//! incomplete.

use std::ops::Range;

use bugjury_core::config::{HuntSettings, JuryMode};
use bugjury_core::finding::{Confidence, JuryVerdict, Severity};
use schemars::JsonSchema;
use serde::Deserialize;

// The evidence comes first, so that a model that writes in this order reasons before it decides.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Vote {
    pub evidence: String,
    pub refuted: bool,
    pub confidence: Confidence,
    pub severity: Option<Severity>,
}

#[derive(Clone, Debug)]
enum Seat {
    Deliberating,
    Voted(Vote),
    Failed,
}

#[derive(Clone, Debug)]
pub struct Jury {
    size: usize,
    refutations_to_kill: usize,
    mode: JuryMode,
    /// The seats that have been asked.
    seats: Vec<Seat>,
}

impl Jury {
    pub fn new(settings: &HuntSettings) -> Self {
        Self { size: settings.votes, refutations_to_kill: settings.refutations, mode: settings.jury, seats: Vec::new() }
    }

    /// Returns the seats to ask next, and marks them as asked. The range is empty while votes are pending, and once the
    /// jury is done.
    pub fn next_round(&mut self) -> Range<usize> {
        let asked = self.seats.len();
        if !self.has_pending_votes() {
            self.seats.resize(asked + self.votes_to_request(), Seat::Deliberating);
        }
        asked..self.seats.len()
    }

    fn votes_to_request(&self) -> usize {
        let unasked = self.size - self.seats.len();
        let to_kill = self.refutations_to_kill.saturating_sub(self.refuting());
        let to_confirm = self.upholds_needed().saturating_sub(self.upholding());
        match self.mode {
            JuryMode::Full if self.seats.is_empty() => self.refutations_to_kill,
            JuryMode::Full if to_kill == 0 => 0,
            JuryMode::Full => unasked,
            // Ask for the fewest votes that could decide the verdict, if the remaining seats can decide it at all.
            JuryMode::Thrifty => Some(to_kill.min(to_confirm)).filter(|fewest| *fewest <= unasked).unwrap_or(0),
        }
    }

    /// Records a seat's vote. `None` means that the juror's call failed.
    pub fn record(&mut self, seat: usize, vote: Option<Vote>) {
        self.seats[seat] = vote.map_or(Seat::Failed, Seat::Voted);
    }

    /// Returns whether a juror has been asked and has not yet answered.
    pub fn has_pending_votes(&self) -> bool {
        self.seats.iter().any(|seat| matches!(seat, Seat::Deliberating))
    }

    /// Returns the verdict that the votes so far guarantee, however the missing votes would have gone.
    pub fn verdict(&self) -> JuryVerdict {
        if self.refuting() >= self.refutations_to_kill {
            JuryVerdict::Killed
        } else if self.upholding() >= self.upholds_needed() {
            JuryVerdict::Confirmed
        } else {
            JuryVerdict::Undecided
        }
    }

    /// Returns the numbers of upholding and refuting votes, as in `4-1`.
    pub fn tally(&self) -> String {
        format!("{}-{}", self.upholding(), self.refuting())
    }

    /// Returns the most confident of the refuting or of the upholding votes. In a tie, the lowest seat wins.
    pub fn strongest(&self, refuted: bool) -> Option<&Vote> {
        self.votes_where(refuted).min_by_key(|vote| vote.confidence)
    }

    /// Returns the median severity among the upholding jurors, or the milder of the middle two. A juror who gives no
    /// severity accepts the one that the finder `claimed`.
    pub fn severity(&self, claimed: Severity) -> Severity {
        let mut given: Vec<_> = self.votes_where(false).map(|vote| vote.severity.unwrap_or(claimed)).collect();
        given.sort();
        given.get(given.len() / 2).copied().unwrap_or(claimed)
    }

    /// Returns how many upholding votes leave too few other seats to kill the finding.
    fn upholds_needed(&self) -> usize {
        self.size - self.refutations_to_kill + 1
    }

    fn refuting(&self) -> usize {
        self.votes_where(true).count()
    }

    fn upholding(&self) -> usize {
        self.votes_where(false).count()
    }

    fn votes_where(&self, refuted: bool) -> impl Iterator<Item = &Vote> {
        self.seats.iter().filter_map(move |seat| match seat {
            Seat::Voted(vote) if vote.refuted == refuted => Some(vote),
            _ => None,
        })
    }
}

/// Why a candidate goes before a jury.
pub(super) enum JuryReason {
    /// A finder in this hunt proposed it.
    Found,
    /// A push may have changed an earlier hunt's verdict.
    Pushed,
    /// The test that was meant to prove the bug with the id `bug` has passed. `test_text` is shown to the jurors.
    GreenTest { bug: String, test_text: String },
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs a jury whose seats vote as in `pattern`: `u` upholds, `r` refutes, `f` fails.
    fn run_jury(pattern: &str, refutations: usize, jury: JuryMode) -> Jury {
        let mut jury = Jury::new(&HuntSettings { votes: pattern.len(), refutations, jury, ..HuntSettings::default() });
        loop {
            let round = jury.next_round();
            if round.is_empty() {
                return jury;
            }
            for seat in round {
                let cast = pattern.as_bytes()[seat];
                jury.record(
                    seat,
                    (cast != b'f').then(|| Vote {
                        evidence: String::new(),
                        refuted: cast == b'r',
                        confidence: Confidence::High,
                        severity: None,
                    }),
                );
            }
        }
    }

    #[test]
    fn the_default_jury_decides_as_documented() {
        for (pattern, verdict, tally, asked) in [
            ("rruuu", JuryVerdict::Killed, "0-2", 2),
            ("uuuuu", JuryVerdict::Confirmed, "5-0", 5),
            ("ruuuu", JuryVerdict::Confirmed, "4-1", 5),
            ("uuurr", JuryVerdict::Killed, "3-2", 5),
            ("fuuuu", JuryVerdict::Confirmed, "4-0", 5),
            ("fruuu", JuryVerdict::Undecided, "3-1", 5),
            ("ffuuu", JuryVerdict::Undecided, "3-0", 5),
            ("fffff", JuryVerdict::Undecided, "0-0", 5),
            ("frrff", JuryVerdict::Killed, "0-2", 5),
        ] {
            let jury = run_jury(pattern, 2, JuryMode::Full);
            assert_eq!((jury.verdict(), jury.tally().as_str(), jury.seats.len()), (verdict, tally, asked), "{pattern}");
        }
    }

    #[test]
    fn a_thrifty_jury_decides_every_pattern_the_same_way_with_no_more_votes() {
        for size in 1..=6 {
            for number in 0..3usize.pow(size) {
                let pattern: String = (0..size).map(|seat| ['u', 'r', 'f'][number / 3usize.pow(seat) % 3]).collect();
                for refutations in 1..=size as usize {
                    let full = run_jury(&pattern, refutations, JuryMode::Full);
                    let thrifty = run_jury(&pattern, refutations, JuryMode::Thrifty);
                    assert_eq!(full.verdict(), thrifty.verdict(), "{pattern} {refutations}");
                    assert!(thrifty.seats.len() <= full.seats.len(), "{pattern} {refutations}");
                }
            }
        }
        assert_eq!(run_jury("uuuuu", 2, JuryMode::Thrifty).tally(), "4-0");
    }

    #[test]
    fn one_juror_cannot_move_the_severity_but_most_can() {
        let with = |given: [Option<Severity>; 5]| {
            let vote = |severity| {
                Seat::Voted(Vote { evidence: String::new(), refuted: false, confidence: Confidence::Low, severity })
            };
            Jury { seats: given.map(vote).to_vec(), ..Jury::new(&HuntSettings::default()) }.severity(Severity::High)
        };
        let low = Some(Severity::Low);
        assert_eq!(with([Some(Severity::Critical), None, None, None, low]), Severity::High);
        assert_eq!(with([low, None, low, None, low]), Severity::Low);
    }
}
