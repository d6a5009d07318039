//! Decides which finder starts next, and when the search ends.
//!
//! There are two kinds of finder. A scanner makes a rapid pass over a shard with the fast model. An analyst makes a
//! deep pass. Under the standard effort each analyst has an assignment, which gets another pass only if its last one found
//! something new. Under the thorough effort, analysts go to the part that has had the least attention until the search
//! runs dry.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use bugjury_core::config::Effort;

use super::assignments::{self, Assignment};
use super::method::HuntMode;
use super::plan::HuntPlan;
use super::report::UncoveredCode;
use super::shard::ShardPart;

const MIN_SCANNERS: usize = 3;
/// This many new findings are taken from one answer, unless it is that of an analyst with no assignment.
const MAX_FINDINGS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    Rapid,
    Deep,
    /// The one plain review of a shard that an evaluation compares hunts with.
    Baseline,
}

#[derive(Clone, Debug)]
pub struct Finder {
    pub id: String,
    pub pass: Pass,
    pub shard: usize,
    /// The parts at which the finder is told to start. If it is empty, the scanner reads the whole shard evenly.
    pub parts: Vec<ShardPart>,
    /// How many candidates existed when the finder started. Its prompt lists them.
    pub claims: usize,
    /// The number of its assignment, if it is an analyst under the standard effort.
    pub assignment: Option<usize>,
}

impl Finder {
    /// Returns how many new candidates are taken from its answer.
    pub fn max_findings(&self) -> usize {
        if self.pass == Pass::Deep && self.assignment.is_none() { 3 } else { MAX_FINDINGS }
    }
}

/// What a finder's answer shows about the search.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FinderResult {
    /// It found at least one new candidate.
    New,
    /// It knew every candidate and found nothing new.
    Dry,
    /// Its call failed. That counts toward the dry streak, so that a model that is down ends the search.
    Failed,
    /// It found nothing new, but other finders added candidates while it worked. It may have used up its answer on
    /// those.
    Outdated,
}

/// The state of the search: which finders have started, and which are still running.
#[derive(Debug, Default)]
pub struct Fleet {
    pub rapid_spawned: usize,
    pub deep_spawned: usize,
    /// How many deep passes in a row have found nothing new.
    pub dry_streak: usize,
    /// Whether the dry streak has reached its limit. It stays set, whatever the finders that are still running return.
    /// After that, an analyst starts only for source code that is still due one.
    pub has_ended: bool,
    in_flight: BTreeMap<String, Finder>,
    /// How many deep passes were pointed at each (shard, part).
    visits: BTreeMap<(usize, usize), usize>,
    assignments: Vec<Assignment>,
    /// The assignments that wait for a pass.
    due: VecDeque<usize>,
    /// The shards for which a scanner answered.
    scanned: BTreeSet<usize>,
    /// The shard and the assignment of each analyst that answered.
    analysed: BTreeSet<(usize, Option<usize>)>,
}

/// Returns how many scanners the hunt runs.
pub fn scanners(plan: &HuntPlan) -> usize {
    if plan.settings.effort == Effort::Standard || plan.mode == HuntMode::Baseline {
        return plan.shards.len();
    }
    let parts: usize = plan.shards.iter().map(|shard| shard.parts.len()).sum();
    let least = if plan.earlier.is_some() || plan.shards.is_empty() { parts.min(MIN_SCANNERS) } else { MIN_SCANNERS };
    plan.shards.len().max(least)
}

impl Fleet {
    pub fn new(plan: &HuntPlan) -> Self {
        let has_assignments = plan.settings.effort == Effort::Standard && plan.mode == HuntMode::Jury;
        let assignments = if has_assignments { assignments::divide(&plan.shards) } else { Vec::new() };
        Self { due: (0..assignments.len()).collect(), assignments, ..Self::default() }
    }

    /// Returns how many candidates there may be before only this finder's high and critical findings get a jury.
    ///
    /// By default, under the standard effort, there is no limit for the first look at any code, so that the last part
    /// of a large change is treated as the first is. Later passes keep the limit, since it is what ends the search: a
    /// model that is asked again nearly always finds some rarer fault.
    pub fn jury_budget(&self, plan: &HuntPlan, finder: &Finder) -> usize {
        let is_first_look = finder.pass == Pass::Rapid || !self.analysed.contains(&(finder.shard, finder.assignment));
        if is_first_look && self.tries_all_first_findings(plan) { usize::MAX } else { plan.settings.jury_budget() }
    }

    /// Returns how many candidates could get a jury, if none were high or critical.
    pub fn most_juries(&self, plan: &HuntPlan) -> usize {
        let first_looks = if self.tries_all_first_findings(plan) { scanners(plan) + self.assignments.len() } else { 0 };
        plan.settings.jury_budget().max(first_looks * MAX_FINDINGS)
    }

    fn tries_all_first_findings(&self, plan: &HuntPlan) -> bool {
        plan.settings.verify_budget.is_none() && !self.assignments.is_empty()
    }

    /// Starts a finder in every free slot, and returns those finders. All scanners start before any analyst, so a dry
    /// streak cannot end the search before they have run.
    pub fn refill(&mut self, plan: &HuntPlan, claims: usize) -> Vec<Finder> {
        let mut started = Vec::new();
        while self.in_flight.len() < plan.settings.fleet {
            let Some(finder) = self.next_finder(plan, claims) else {
                break;
            };
            self.in_flight.insert(finder.id.clone(), finder.clone());
            started.push(finder);
        }
        started
    }

    /// Frees the slot of the finder with this call id, and returns the finder. Returns `None` for any other call.
    pub fn finish(&mut self, id: &str) -> Option<Finder> {
        self.in_flight.remove(id)
    }

    /// Records a finder's result, and ends the search if the dry streak has reached its limit.
    pub fn count_pass(&mut self, plan: &HuntPlan, finder: &Finder, found: FinderResult) {
        if found != FinderResult::Failed {
            self.scanned.extend((finder.pass != Pass::Deep).then_some(finder.shard));
            self.analysed.extend((finder.pass != Pass::Rapid).then_some((finder.shard, finder.assignment)));
        }
        match (finder.pass, found) {
            (Pass::Rapid | Pass::Baseline, _) | (_, FinderResult::Outdated) => {}
            (Pass::Deep, FinderResult::New) => {
                self.dry_streak = 0;
                self.due.extend(finder.assignment.filter(|number| !self.due.contains(number)));
            }
            (Pass::Deep, FinderResult::Dry | FinderResult::Failed) => self.dry_streak += 1,
        }
        self.has_ended |= plan.settings.dry_limit().is_some_and(|limit| self.dry_streak >= limit);
    }

    /// Lists the changed code that no scanner has answered for, and the source code that no analyst has.
    pub fn unread(&self, plan: &HuntPlan) -> Vec<UncoveredCode> {
        let mut unread = Vec::new();
        for (index, shard) in plan.shards.iter().enumerate() {
            let is_analysed = |part: &ShardPart| {
                let assignment = self.assignments.iter().position(|it| it.shard == index && it.parts.contains(part));
                self.analysed.contains(&(index, assignment))
            };
            if self.scanned.contains(&index) {
                let left = shard.parts.iter().filter(|part| part.is_source() && !is_analysed(part));
                unread.extend(left.map(|part| part.uncovered("no analyst answered for it")));
            } else {
                unread.extend(shard.parts.iter().map(|part| part.uncovered("no scanner answered for it")));
            }
        }
        unread
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.is_empty()
    }

    fn next_finder(&mut self, plan: &HuntPlan, claims: usize) -> Option<Finder> {
        match (&plan.mode, plan.settings.effort) {
            (HuntMode::Baseline, _) => self.next_reviewer(plan),
            (_, Effort::Standard) => self.next_scanner(plan, claims).or_else(|| self.next_assigned(plan, claims)),
            (_, Effort::Thorough) => self.next_scanner(plan, claims).or_else(|| self.next_analyst(plan, claims)),
        }
    }

    fn next_reviewer(&mut self, plan: &HuntPlan) -> Option<Finder> {
        let shard = Some(self.deep_spawned).filter(|shard| *shard < plan.shards.len())?;
        self.deep_spawned += 1;
        let id = format!("baseline-{shard}");
        Some(Finder { id, pass: Pass::Baseline, shard, parts: Vec::new(), claims: 0, assignment: None })
    }

    /// Starts an analyst on an assignment that is due a pass. If the user has set a dry streak, the assignments then take
    /// turns until it is reached.
    fn next_assigned(&mut self, plan: &HuntPlan, claims: usize) -> Option<Finder> {
        let analysts = self.in_flight.values().filter(|finder| finder.pass == Pass::Deep).count();
        let wants_more = plan.settings.dry_limit().is_some_and(|limit| self.dry_streak + analysts < limit);
        let in_turn = self.deep_spawned.checked_rem(self.assignments.len()).filter(|_| wants_more && !self.has_ended);
        let number = self.due.pop_front().or(in_turn)?;
        let Assignment { shard, parts } = self.assignments[number].clone();
        Some(self.analyst(shard, parts, claims, Some(number)))
    }

    fn analyst(&mut self, shard: usize, parts: Vec<ShardPart>, claims: usize, assignment: Option<usize>) -> Finder {
        self.deep_spawned += 1;
        Finder { id: format!("deep-{}", self.deep_spawned - 1), pass: Pass::Deep, shard, parts, claims, assignment }
    }

    fn next_scanner(&mut self, plan: &HuntPlan, claims: usize) -> Option<Finder> {
        let number = self.rapid_spawned;
        let total = scanners(plan);
        let shards = plan.shards.len();
        if number == total {
            return None;
        }
        self.rapid_spawned += 1;
        let shard = number % shards;
        let sharing = (shard..total).step_by(shards).count();
        Some(Finder {
            id: format!("rapid-{number}"),
            pass: Pass::Rapid,
            shard,
            parts: scanner_parts(&plan.shards[shard].parts, number / shards, sharing),
            claims,
            assignment: None,
        })
    }

    /// Starts an analyst on the source part of greatest weight in a shard that has had no analyst. If there is none, it
    /// picks the part with the fewest visits, and among those the one of greatest weight.
    fn next_analyst(&mut self, plan: &HuntPlan, claims: usize) -> Option<Finder> {
        let parts = plan.shards.iter().enumerate().flat_map(|(shard, contents)| {
            contents.parts.iter().enumerate().map(move |(index, part)| ((shard, index), part))
        });
        let needs_first_analyst = |(shard, _): (usize, usize), part: &ShardPart| {
            plan.has_current_rules && part.is_source() && self.visits.range((shard, 0)..(shard + 1, 0)).next().is_none()
        };
        let (key, part) = parts.filter(|(key, part)| !self.has_ended || needs_first_analyst(*key, part)).min_by_key(
            |(key, part)| {
                let visits = self.visits.get(key).copied().unwrap_or(0);
                (!needs_first_analyst(*key, part), part.changed_lines == 0, visits, std::cmp::Reverse(part.weight()))
            },
        )?;
        *self.visits.entry(key).or_default() += 1;
        Some(self.analyst(key.0, vec![part.clone()], claims, None))
    }
}

/// Returns the parts for the scanner at `position`, out of the `sharing` scanners that have the same shard. The shard
/// is divided by file or, if it has too few files, by part.
fn scanner_parts(parts: &[ShardPart], position: usize, sharing: usize) -> Vec<ShardPart> {
    let files: Vec<_> = parts.chunk_by(|a, b| a.file == b.file).collect();
    let units = if files.len() >= sharing { files } else { parts.chunks(1).collect() };
    if sharing == 1 {
        return Vec::new();
    }
    let bound = |position: usize| (position * units.len()).div_ceil(sharing);
    units[bound(position)..bound(position + 1)].concat()
}
