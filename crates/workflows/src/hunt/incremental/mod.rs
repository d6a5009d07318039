//! Hunting again: what an earlier hunt of the same scope has settled, and what is left to look at.

mod definitions;
mod influence;
mod movement;

use std::collections::BTreeMap;

use bugjury_core::error::Result;
use bugjury_core::finding::Category;
use bugjury_core::git::diff::{DiffLine, FileDiff};
use bugjury_core::git::{Change, DiffSide, Location, Revisions};
use serde::{Deserialize, Serialize};

use self::influence::Influence;
use self::movement::CodeMovement;
use super::candidate::Candidate;
use super::diffs::ScopeDiffs;
use super::known_findings::KnownFinding;
use super::report::{
    ConfirmedBug, DropReason, DroppedFinding, GoneBug, HuntReport, Novelty, Scope, UnconfirmedFinding,
};
use super::scope::ScopeKind;

/// The lines of the diff that are shown on each side of what was pushed.
const REACH: usize = 12;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EarlierHunt {
    pub run: String,
    /// Verdicts that the push cannot have affected, at today's lines.
    pub open: Vec<ConfirmedBug>,
    pub killed: Vec<UnconfirmedFinding>,
    /// Findings that got no jury then, in files that are as they were.
    pub untried: Vec<DroppedFinding>,
    /// Bugs that were gone already, and that the push cannot have brought back.
    #[serde(default)]
    pub fixed: Vec<ConfirmedBug>,
    /// Verdicts that the push may have affected.
    pub retrials: Vec<Retrial>,
    /// Bugs whose file is no more.
    pub gone: Vec<GoneBug>,
    /// The diff from that hunt's head to this one's.
    pub pushed: String,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Retrial {
    pub candidate: Candidate,
    /// `None` if it was killed.
    pub was: Option<ConfirmedBug>,
    /// It was a bug that an earlier push had fixed.
    #[serde(default)]
    pub was_fixed: bool,
}

/// What has been pushed since the earlier hunt.
struct Push<'a> {
    drift: &'a CodeMovement,
    influence: Influence<'a>,
}

impl Push<'_> {
    fn spares(&self, file: &str, line: Option<usize>, evidence: &str) -> Result<bool> {
        let (file_now, line_now) = self.drift.moved(file, line);
        Ok(self.drift.is_untouched(file, line, evidence)? && !self.influence.reaches(&file_now, line_now)?)
    }
}

impl Scope {
    /// Whether a hunt of this scope goes on from one of that scope, on one branch. Uncommitted work and a single
    /// commit become another change when their base moves.
    pub fn follows(&self, earlier: &Self) -> bool {
        let grows = matches!(
            self.kind,
            ScopeKind::Branch | ScopeKind::WithUncommitted | ScopeKind::Range | ScopeKind::PullRequest
        );
        (self.kind, &self.label) == (earlier.kind, &earlier.label) && (grows || self.base == earlier.base)
    }
}

impl EarlierHunt {
    /// Carries a complete report over to today's code, and cuts `survey` down to what is left to hunt.
    pub fn carry(report: &HuntReport, change: &Change, survey: &mut ScopeDiffs) -> Result<Self> {
        let repo = &change.repo;
        let then = &report.scope;
        let before = Change::open(repo, &Revisions { base: then.base.clone(), head: then.head.clone() })?;
        let drift = CodeMovement::between(repo, &then.head, &change.revisions.head)?;
        let mut earlier =
            Self { run: report.run.clone().unwrap_or_default(), warnings: report.warnings.clone(), ..Self::default() };
        let open = report.bugs.iter().chain(&report.pre_existing).map(|bug| (bug, false));
        let bugs: Vec<_> = open.chain(report.fixed.iter().map(|bug| (bug, true))).collect();
        if !bugs.is_empty() || !report.killed.is_empty() {
            let push = Push { drift: &drift, influence: Influence::of(&drift)? };
            bugs.into_iter().try_for_each(|(bug, was_fixed)| earlier.carry_bug(bug, was_fixed, change, &push))?;
            report.killed.iter().try_for_each(|tried| earlier.carry_killed(tried, change, &push))?;
        }
        let is_untried = |dropped: &&DroppedFinding| matches!(dropped.reason, DropReason::Budget | DropReason::Surplus);
        earlier.untried =
            report.dropped.iter().filter(is_untried).filter(|it| !drift.touches(&it.file)).cloned().collect();
        earlier.narrow(survey, (&before, then), change, &drift)?;
        Ok(earlier)
    }

    /// What no finder need raise again.
    pub(super) fn settled(&self) -> Vec<KnownFinding> {
        let settled = |ids, file: &String, line, title: &String, description: &String, severity| KnownFinding {
            ids,
            file: file.clone(),
            line,
            is_followed: true,
            title: title.clone(),
            description: description.clone(),
            severity: Some(severity),
            reason: DropReason::Duplicate,
        };
        let mut all = Vec::new();
        for ConfirmedBug { id, file, line, title, description, severity, merged, .. } in &self.open {
            all.push(settled(vec![id.clone()], file, *line, title, description, *severity));
            all.extend(
                merged
                    .iter()
                    .map(|it| settled(vec![it.id.clone()], &it.file, it.line, &it.title, description, *severity)),
            );
        }
        all.extend(
            self.killed
                .iter()
                .map(|it| settled(Vec::new(), &it.file, it.line, &it.title, &it.description, it.severity)),
        );
        all
    }

    fn carry_killed(&mut self, tried: &UnconfirmedFinding, change: &Change, push: &Push) -> Result<()> {
        let (file, line) = push.drift.moved(&tried.file, tried.line);
        if push.spares(&tried.file, tried.line, &tried.evidence)? {
            self.killed.push(UnconfirmedFinding {
                file,
                line,
                evidence: push.drift.recited(&tried.evidence),
                ..tried.clone()
            });
        } else if let Some(spot) = nearest(change, &file, line)? {
            let UnconfirmedFinding { title, description, severity, finder, .. } = tried.clone();
            let candidate = Candidate::new(spot, title, description, severity, Category::default(), finder);
            self.retrials.push(Retrial { candidate, was: None, was_fixed: false });
        }
        Ok(())
    }

    fn carry_bug(&mut self, bug: &ConfirmedBug, was_fixed: bool, change: &Change, push: &Push) -> Result<()> {
        let drift = push.drift;
        // A removed line has its number at the base, which a push does not move.
        let at_head = bug.line.filter(|_| bug.side == DiffSide::Head);
        let (file, line) = drift.moved(&bug.file, at_head);
        let mut now = ConfirmedBug { file, line: line.or(bug.line), state: Novelty::StillOpen, ..bug.clone() };
        let mut is_spared = push.spares(&bug.file, at_head, &bug.evidence)?;
        for merged in &mut now.merged {
            is_spared &= push.spares(&merged.file, merged.line, &merged.evidence)?;
            (merged.file, merged.line) = drift.moved(&merged.file, merged.line);
        }
        if is_spared {
            now.excerpt.first_line =
                (now.excerpt.first_line + now.line.unwrap_or(0)).saturating_sub(bug.line.unwrap_or(0)).max(1);
            now.description = drift.recited(&bug.description);
            now.evidence = drift.recited(&bug.evidence);
            if was_fixed { &mut self.fixed } else { &mut self.open }.push(now);
            return Ok(());
        }
        match nearest(change, &now.file, now.line)?
            .filter(|spot| spot.side == DiffSide::Head || bug.side == DiffSide::Base)
        {
            Some(spot) => {
                let candidate = Candidate { spot, ..Candidate::of(&now) };
                self.retrials.push(Retrial { candidate, was: Some(now), was_fixed });
            }
            None if was_fixed => {}
            None => self.gone.push(GoneBug::of(bug, "Its file is gone, and its code is in no other.")),
        }
        Ok(())
    }

    /// Keeps the parts of the diff that are new since then, and those around each retrial.
    fn narrow(
        &mut self,
        survey: &mut ScopeDiffs,
        (before, then): (&Change, &Scope),
        change: &Change,
        drift: &CodeMovement,
    ) -> Result<()> {
        let base_blob =
            |change: &Change, path: &str| change.base.get(change.old_path(path)).map(|entry| entry.blob.clone());
        let mut narrowed = Vec::new();
        let mut is_pushed = false;
        let mut focus = BTreeMap::<&str, Vec<usize>>::new();
        for Retrial { candidate: Candidate { spot, .. }, .. } in &self.retrials {
            focus.entry(&spot.file).or_default().push(spot.line.unwrap_or(1));
        }
        let left: Vec<_> = then.files.iter().filter(|path| !survey.scope.files.contains(path)).collect();
        for path in
            survey.scope.files.iter().chain(left).filter(|path| base_blob(before, path) == base_blob(change, path))
        {
            if let Some(pushed) = drift.diff(path).filter(|_| then.files.contains(path)) {
                is_pushed = true;
                self.pushed += &pushed.to_string();
            }
        }
        for diff in &survey.files {
            let mut lines = focus.get(&*diff.path).cloned().unwrap_or_default();
            let mut kept = diff.clone();
            if !then.files.contains(&diff.path) {
                narrowed.push(kept);
                continue;
            } else if base_blob(before, &diff.path) == base_blob(change, &diff.path) {
                lines.extend(drift.diff(&diff.path).into_iter().flat_map(changed_lines));
            } else {
                // After a rebase, what the base brought is no part of the push. A hunk that reads the same is not new.
                let old = before.diff(&diff.path)?.map(|old| old.hunks).unwrap_or_default();
                let reads_as = |hunk: &[DiffLine]| {
                    hunk.iter().map(|line| (line.is_changed(), line.text.clone())).collect::<Vec<_>>()
                };
                kept.hunks.retain(|hunk| !old.iter().any(|old| reads_as(old) == reads_as(hunk)));
                lines.extend(changed_lines(&kept));
            }
            lines.sort_unstable();
            let is_near = |number: usize| {
                lines
                    .get(lines.partition_point(|line| line + REACH < number))
                    .is_some_and(|line| *line <= number + REACH)
            };
            let stretches = diff.hunks.iter().flat_map(|hunk| hunk.split(|line| !is_near(line.number)));
            kept.hunks =
                stretches.filter(|lines| lines.iter().any(|line| line.is_changed())).map(<[_]>::to_vec).collect();
            narrowed.extend((!kept.hunks.is_empty()).then_some(kept));
        }
        // A push that only takes changes back shows in no hunk, and may break any of the rest.
        if !narrowed.is_empty() || (!is_pushed && self.retrials.is_empty()) {
            survey.files = narrowed;
        }
        Ok(())
    }
}

fn changed_lines(diff: &FileDiff) -> Vec<usize> {
    diff.hunks.iter().flatten().filter(|line| line.is_changed()).map(|line| line.number).collect()
}

/// A line past the end of what is left of its file becomes the file as a whole.
fn nearest(change: &Change, file: &str, line: Option<usize>) -> Result<Option<Location>> {
    let at_line = change.locate(file, line.map(|line| line as i64), None)?;
    at_line.map_or_else(|| change.locate(file, None, None), |spot| Ok(Some(spot)))
}
