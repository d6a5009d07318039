//! Which finder starts next, and when the search ends.

use std::collections::BTreeMap;

use super::plan::HuntPlan;
use super::shard::ShardPart;

const LEAST_SCANNERS: usize = 3;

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
    /// Where it is told to start. A scanner with none takes the whole shard alike.
    pub parts: Vec<ShardPart>,
    /// How many candidates it is told of.
    pub claims: usize,
}

/// What a finder's answer shows about the search.
#[derive(Clone, Copy)]
pub enum FinderResult {
    New,
    /// It knew every claim and had nothing to add, or it failed, so that a dead model ends the search.
    Dry,
    /// It had nothing new, but claims were made while it worked. It may have spent its answer on those.
    Outdated,
}

#[derive(Debug, Default)]
pub struct Fleet {
    pub rapid_spawned: usize,
    pub deep_spawned: usize,
    pub dry_streak: usize,
    /// Once set it stays set, whatever the finders still in flight bring back. Only a shard of source that has had
    /// no analyst gets one after that.
    pub has_ended: bool,
    in_flight: BTreeMap<String, Finder>,
    /// How many deep passes were pointed at each (shard, part).
    visits: BTreeMap<(usize, usize), usize>,
}

pub fn scanners(plan: &HuntPlan) -> usize {
    let parts: usize = plan.shards.iter().map(|shard| shard.parts.len()).sum();
    let least =
        if plan.earlier.is_some() || plan.shards.is_empty() { parts.min(LEAST_SCANNERS) } else { LEAST_SCANNERS };
    plan.shards.len().max(least)
}

impl Fleet {
    /// Fills every free slot. All scanners start before any analyst, so no streak can end the search without them.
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

    /// Frees the slot of the finder with this call id, if it is one.
    pub fn land(&mut self, id: &str) -> Option<Finder> {
        self.in_flight.remove(id)
    }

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
            parts: share(&plan.shards[shard].parts, number / shards, sharing),
            claims,
        })
    }

    /// Takes the weightiest source in a shard that has had no analyst. Failing that, it takes the part with the
    /// fewest visits, and among those the weightiest.
    fn next_analyst(&mut self, plan: &HuntPlan, claims: usize) -> Option<Finder> {
        let parts =
            plan.shards.iter().enumerate().flat_map(|(shard, held)| {
                held.parts.iter().enumerate().map(move |(index, part)| ((shard, index), part))
            });
        let is_owed = |(shard, _): (usize, usize), part: &ShardPart| {
            plan.searches_thoroughly
                && part.is_source()
                && self.visits.range((shard, 0)..(shard + 1, 0)).next().is_none()
        };
        let (key, part) =
            parts.filter(|(key, part)| !self.has_ended || is_owed(*key, part)).min_by_key(|(key, part)| {
                let visits = self.visits.get(key).copied().unwrap_or(0);
                (!is_owed(*key, part), part.changed_lines == 0, visits, std::cmp::Reverse(part.weight()))
            })?;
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

/// One scanner's share of the file list or, with too few files, of the parts.
fn share(parts: &[ShardPart], position: usize, sharing: usize) -> Vec<ShardPart> {
    let files: Vec<_> = parts.chunk_by(|a, b| a.file == b.file).collect();
    let units = if files.len() >= sharing { files } else { parts.chunks(1).collect() };
    if sharing == 1 {
        return Vec::new();
    }
    let bound = |position: usize| (position * units.len()).div_ceil(sharing);
    units[bound(position)..bound(position + 1)].concat()
}
