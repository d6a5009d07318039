//! The rules of a jury: which jurors (seats) are asked in each round, and what verdict their votes give.
//!
//! A jury has `[hunt] votes` seats, five by default. A finding is killed by `[hunt] refutations` refuting votes, two by
//! default, and confirmed once so many have upheld it that the rest cannot kill it. A juror whose call fails counts for
//! neither side and is not replaced, so a finding can stay undecided. It is then listed apart, and the hunt is
//! incomplete.
//!
//! A finding whose script sees the fault gets a short jury. If its two seats agree, that decides. If they differ, all the
//! other seats are asked, and are shown the refutation.

use std::ops::Range;

use bugjury_core::config::{HuntSettings, JuryMode};
use bugjury_core::finding::{JuryVerdict, Severity};

use super::vote::Vote;

/// The seats of a short jury, unless it takes more refutations than that to kill.
const SHORT_SEATS: usize = 2;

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
    may_be_short: bool,
    /// How many seats decide if they agree. It is set once the jury is short.
    short_seats: Option<usize>,
    /// The seats that have been asked.
    seats: Vec<Seat>,
}

impl Jury {
    pub fn new(settings: &HuntSettings) -> Self {
        Self {
            size: settings.seats(),
            refutations_to_kill: settings.refutations,
            mode: settings.jury_mode(),
            may_be_short: settings.has_short_juries(),
            short_seats: None,
            seats: Vec::new(),
        }
    }

    /// Makes this a short jury, if the settings allow one. Votes that were cast stand.
    pub fn shorten(&mut self) {
        self.short_seats = self.may_be_short.then(|| SHORT_SEATS.max(self.refutations_to_kill));
    }

    /// Returns the votes of the short jury, once all its seats have voted.
    fn short_votes(&self) -> Option<Vec<&Vote>> {
        let seats = self.seats.get(..self.short_seats?)?;
        seats.iter().map(|seat| if let Seat::Voted(vote) = seat { Some(vote) } else { None }).collect()
    }

    /// Returns the refutation that has split the short jury, with its seat.
    pub fn dissent(&self) -> Option<(usize, &Vote)> {
        self.short_votes()?.into_iter().enumerate().find(|(_, vote)| vote.refuted)
    }

    /// Returns whether any seat has been asked.
    pub fn has_begun(&self) -> bool {
        !self.seats.is_empty()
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
        match self.short_seats {
            Some(_) if self.verdict() != JuryVerdict::Undecided => return 0,
            Some(short) if self.seats.len() < short => return short - self.seats.len(),
            Some(_) if self.dissent().is_some() => return unasked,
            _ => {}
        }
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
        } else if self.upholding() >= self.upholds_needed()
            || (self.short_votes().is_some() && self.dissent().is_none())
        {
            JuryVerdict::Confirmed
        } else {
            JuryVerdict::Undecided
        }
    }

    /// Returns the numbers of upholding and refuting votes, as in `4-1`.
    pub fn tally(&self) -> String {
        format!("{}-{}", self.upholding(), self.refuting())
    }

    /// Returns the most confident of the refuting or of the upholding votes. In a tie, the lowest seat wins. A vote that
    /// was overruled is taken only if there is no other.
    pub fn strongest(&self, refuted: bool) -> Option<&Vote> {
        self.votes_where(refuted).min_by_key(|vote| (vote.is_overruled, vote.confidence))
    }

    /// Returns whether every upholding juror says that the fault was there before the change.
    pub fn finds_it_pre_existing(&self) -> bool {
        self.upholding() > 0 && self.votes_where(false).all(|vote| vote.pre_existing == Some(true))
    }

    /// Returns the author's words that killed the finding, or that would have killed it if it were less grave.
    pub fn deciding_intent(&self) -> Option<String> {
        let against: Vec<_> =
            self.votes_where(true).chain(self.votes_where(false).filter(|it| it.is_overruled)).collect();
        against.iter().find_map(|vote| vote.intended.clone()).filter(|_| against.len() >= self.refutations_to_kill)
    }

    /// Returns the label of a review rule that a refuting juror named.
    pub fn cited_rule(&self) -> Option<&str> {
        self.votes_where(true).find_map(|vote| vote.rule.as_deref())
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs a jury whose seats vote as in `pattern`: `u` upholds, `r` refutes, `f` fails.
    fn run_jury(pattern: &str, refutations: usize, mode: JuryMode) -> Jury {
        let settings =
            HuntSettings { votes: Some(pattern.len()), refutations, jury: Some(mode), ..HuntSettings::default() };
        vote_as(pattern, Jury::new(&settings))
    }

    fn vote_as(pattern: &str, mut jury: Jury) -> Jury {
        loop {
            let round = jury.next_round();
            if round.is_empty() {
                return jury;
            }
            for seat in round {
                let cast = pattern.as_bytes()[seat];
                jury.record(seat, (cast != b'f').then(|| Vote::plain(cast == b'r')));
            }
        }
    }

    #[test]
    fn a_short_jury_decides_if_it_agrees_and_otherwise_asks_the_rest() {
        for (pattern, verdict, tally, asked) in [
            ("uurrr", JuryVerdict::Confirmed, "2-0", 2),
            ("rruuu", JuryVerdict::Killed, "0-2", 2),
            ("uruuu", JuryVerdict::Confirmed, "4-1", 5),
            ("ruuur", JuryVerdict::Killed, "3-2", 5),
            ("fuuuu", JuryVerdict::Confirmed, "4-0", 5),
            ("uruuf", JuryVerdict::Undecided, "3-1", 5),
        ] {
            let mut jury = Jury::new(&HuntSettings::default());
            jury.shorten();
            let jury = vote_as(pattern, jury);
            assert_eq!((jury.verdict(), jury.tally().as_str(), jury.seats.len()), (verdict, tally, asked), "{pattern}");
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
            let vote = |severity| Seat::Voted(Vote { severity, ..Vote::plain(false) });
            Jury { seats: given.map(vote).to_vec(), ..Jury::new(&HuntSettings::default()) }.severity(Severity::High)
        };
        let low = Some(Severity::Low);
        assert_eq!(with([Some(Severity::Critical), None, None, None, low]), Severity::High);
        assert_eq!(with([low, None, low, None, low]), Severity::Low);
    }
}
