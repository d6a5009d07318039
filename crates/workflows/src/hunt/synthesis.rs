//! Merges the confirmed bugs that a model says have the same root cause. Whatever the model answers, each bug appears
//! exactly once in the result.

use bugjury_core::text;
use schemars::JsonSchema;
use serde::Deserialize;

use super::candidate_pool::{PROSE_BYTES, TITLE_BYTES};
use super::report::{ConfirmedBug, MergedFinding};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Synthesis {
    pub summary: String,
    pub groups: Vec<MergeGroup>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct MergeGroup {
    members: Vec<i64>,
    title: String,
    description: String,
}

impl MergeGroup {
    pub fn has(&self, position: usize) -> bool {
        self.members.iter().any(|member| usize::try_from(*member) == Ok(position))
    }
}

/// Merges each group into its most severe member. `survivors` must be in the order in which the model saw them, most
/// severe first. The result keeps that order.
pub fn merge(survivors: Vec<ConfirmedBug>, groups: &[MergeGroup]) -> Vec<ConfirmedBug> {
    let mut ungrouped: Vec<_> = survivors.into_iter().map(Some).collect();
    let mut leaders = Vec::new();
    for group in groups {
        let mut positions: Vec<usize> =
            group.members.iter().filter_map(|member| usize::try_from(*member).ok()).collect();
        positions.sort_unstable();
        positions.dedup();
        // An old fault must not take a new one out of `--fail-on` with it, or the other way round.
        let first = positions.iter().find_map(|at| ungrouped.get(*at)?.as_ref());
        let is_old = first.is_some_and(|bug| bug.pre_existing);
        let take = |at: &usize| Some((*at, ungrouped.get_mut(*at)?.take_if(|bug| bug.pre_existing == is_old)?));
        let mut members: Vec<_> = positions.iter().filter_map(take).collect();
        if members.is_empty() {
            continue;
        }
        // If the model named a bug that does not exist or is in another group, its text may be about other bugs.
        let has_valid_members = members.len() == positions.len();
        let (position, mut leader) = members.remove(0);
        if has_valid_members && !group.title.trim().is_empty() && !group.description.trim().is_empty() {
            leader.title = text::clip(&text::collapse_whitespace(&group.title), TITLE_BYTES).into_owned();
            leader.description = text::clip(group.description.trim(), PROSE_BYTES).into_owned();
        }
        if let Some((_, shown)) = members.iter().find(|(_, bug)| bug.is_shown()).filter(|_| !leader.is_shown()) {
            leader.experiment.clone_from(&shown.experiment);
        }
        let merged = |(_, bug): (_, ConfirmedBug)| MergedFinding {
            id: bug.id,
            file: bug.file,
            line: bug.line,
            title: bug.title,
            vote: bug.vote,
            evidence: bug.evidence,
        };
        leader.merged.extend(members.into_iter().map(merged));
        leaders.push((position, leader));
    }
    for (position, leader) in leaders {
        ungrouped[position] = Some(leader);
    }
    ungrouped.into_iter().flatten().collect()
}
