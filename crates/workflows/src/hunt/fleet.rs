//! Decides which finder starts next, and when the search ends.
//!
//! There are two kinds of finder. A scanner makes a rapid pass over a shard with the fast model. An analyst makes a
//! deep pass that starts from one part of a shard.

use std::collections::BTreeMap;

use super::plan::HuntPlan;
use super::shard::ShardPart;

const MIN_SCANNERS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    Rapid,
    Deep,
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
}

/// What a finder's answer shows about the search.
#[derive(Clone, Copy)]
pub enum FinderResult {
    /// It found at least one new candidate.
    New,
    /// It knew every candidate and found nothing new. A failed call counts too, so that a model that is down ends the
    /// search.
    Dry,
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
    /// Whether the search has ended. It stays set, whatever the finders that are still running return. After that, an
    /// analyst starts only for a shard that has source code and has had no analyst.
    pub has_ended: bool,
    in_flight: BTreeMap<String, Finder>,
    /// How many deep passes were pointed at each (shard, part).
    visits: BTreeMap<(usize, usize), usize>,
}

/// Returns how many scanners the hunt runs.
pub fn scanners(plan: &HuntPlan) -> usize {
    let parts: usize = plan.shards.iter().map(|shard| shard.parts.len()).sum();
    let least = if plan.earlier.is_some() || plan.shards.is_empty() { parts.min(MIN_SCANNERS) } else { MIN_SCANNERS };
    plan.shards.len().max(least)
}

impl Fleet {
    /// Starts a finder in every free slot, and returns those finders. All scanners start before any analyst, so a dry
    /// streak cannot end the search before they have run.
    pub fn refill(&mut self, plan: &HuntPlan, claims: usize) -> Vec<Finder> {
        let mut started = Vec::new();
        while self.in_flight.len() < plan.settings.fleet {
            let Some(finder) = self.next_scanner(plan, claims).or_else(|| self.next_analyst(plan, claims)) else {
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

    /// Updates the dry streak with a finder's result, and ends the search if the streak has reached its limit.
    pub fn count_pass(&mut self, plan: &HuntPlan, pass: Pass, found: FinderResult) {
        match (pass, found) {
            (Pass::Rapid, _) | (_, FinderResult::Outdated) => {}
            (Pass::Deep, FinderResult::New) => self.dry_streak = 0,
            (Pass::Deep, FinderResult::Dry) => self.dry_streak += 1,
        }
        self.has_ended |= self.dry_streak >= plan.settings.dry_streak;
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.is_empty()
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
        })
    }

    /// Starts an analyst on the source part of greatest weight in a shard that has had no analyst. If there is none, it
    /// picks the part with the fewest visits, and among those the one of greatest weight.
    fn next_analyst(&mut self, plan: &HuntPlan, claims: usize) -> Option<Finder> {
        let parts = plan.shards.iter().enumerate().flat_map(|(shard, contents)| {
            contents.parts.iter().enumerate().map(move |(index, part)| ((shard, index), part))
        });
        let needs_first_analyst = |(shard, _): (usize, usize), part: &ShardPart| {
            plan.searches_thoroughly
                && part.is_source()
                && self.visits.range((shard, 0)..(shard + 1, 0)).next().is_none()
        };
        let (key, part) = parts.filter(|(key, part)| !self.has_ended || needs_first_analyst(*key, part)).min_by_key(
            |(key, part)| {
                let visits = self.visits.get(key).copied().unwrap_or(0);
                (!needs_first_analyst(*key, part), part.changed_lines == 0, visits, std::cmp::Reverse(part.weight()))
            },
        )?;
        *self.visits.entry(key).or_default() += 1;
        self.deep_spawned += 1;
        Some(Finder {
            id: format!("deep-{}", self.deep_spawned - 1),
            pass: Pass::Deep,
            shard: key.0,
            parts: vec![part.clone()],
            claims,
        })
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
