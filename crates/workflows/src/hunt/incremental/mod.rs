//! Builds on an earlier hunt of the same scope. It works out which verdicts still hold after the commits that were
//! pushed since, which need a new jury, and which parts of the diff are left to hunt.

mod definitions;
mod influence;
mod movement;

use std::collections::{BTreeMap, HashSet};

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

/// How many lines of the diff are kept on each side of a newly pushed line.
const CONTEXT_LINES: usize = 12;

/// The results of an earlier hunt, carried over to the new head.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EarlierHunt {
    pub run: String,
    /// Confirmed bugs that the push cannot have affected, with their line numbers at the new head.
    pub open: Vec<ConfirmedBug>,
    /// Killed findings that the push cannot have affected, with their line numbers at the new head.
    pub killed: Vec<UnconfirmedFinding>,
    /// Findings that got no jury in the earlier hunt, in files that have not changed since.
    pub untried: Vec<DroppedFinding>,
    /// Bugs that were gone already, and that the push cannot have brought back.
    #[serde(default)]
    pub fixed: Vec<ConfirmedBug>,
    /// Findings that get a new jury, because the push may have affected their verdict.
    pub retrials: Vec<Retrial>,
    /// Bugs whose file has been deleted.
    pub gone: Vec<GoneBug>,
    /// The diff from that hunt's head to this one's.
    pub pushed: String,
    pub warnings: Vec<String>,
}

/// A finding from the earlier hunt that a jury must judge again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Retrial {
    pub candidate: Candidate,
    /// The bug that the earlier hunt reported, or `None` if its jury killed the finding.
    pub was: Option<ConfirmedBug>,
    /// Whether an earlier push had already fixed the bug.
    #[serde(default)]
    pub was_fixed: bool,
    /// Whether someone has replied to the bug's comment since, so that its experiment alone cannot keep it open.
    #[serde(default)]
    pub has_new_reply: bool,
}

/// What has been pushed since the earlier hunt.
struct Push<'a> {
    movement: &'a CodeMovement,
    influence: Influence<'a>,
    /// Whether open bugs' experiments are run again.
    reruns_experiments: bool,
    /// The ids of the bugs whose comments have new replies.
    answered: &'a HashSet<&'a str>,
}

impl Push<'_> {
    /// Returns whether the push leaves a verdict standing: it neither edits nor influences the code in question.
    fn keeps_verdict(&self, file: &str, line: Option<usize>, evidence: &str) -> Result<bool> {
        let (file_now, line_now) = self.movement.new_location(file, line);
        Ok(self.movement.is_untouched(file, line, evidence)? && !self.influence.reaches(&file_now, line_now)?)
    }
}

impl Scope {
    /// Returns whether a hunt of this scope can build on a hunt of the `earlier` scope on the same branch. Uncommitted
    /// work and a single commit count as a different change once their base moves.
    pub fn follows(&self, earlier: &Self) -> bool {
        let grows = matches!(
            self.kind,
            ScopeKind::Branch | ScopeKind::WithUncommitted | ScopeKind::Range | ScopeKind::PullRequest
        );
        (self.kind, &self.label) == (earlier.kind, &earlier.label) && (grows || self.base == earlier.base)
    }
}

impl EarlierHunt {
    /// Carries a complete report over to the new head, and narrows `diffs` to what is left to hunt. The bugs with
    /// the ids in `answered` get a new jury, whatever was pushed.
    pub fn carry(
        report: &HuntReport,
        change: &Change,
        diffs: &mut ScopeDiffs,
        may_experiment: bool,
        answered: &HashSet<&str>,
    ) -> Result<Self> {
        let repo = &change.repo;
        let earlier_scope = &report.scope;
        let before =
            Change::open(repo, &Revisions { base: earlier_scope.base.clone(), head: earlier_scope.head.clone() })?;
        let movement = CodeMovement::between(repo, &earlier_scope.head, &change.revisions.head)?;
        let mut earlier =
            Self { run: report.run.clone().unwrap_or_default(), warnings: report.warnings.clone(), ..Self::default() };
        let open = report.bugs.iter().chain(&report.pre_existing).map(|bug| (bug, false));
        let bugs: Vec<_> = open.chain(report.fixed.iter().map(|bug| (bug, true))).collect();
        if !bugs.is_empty() || !report.killed.is_empty() {
            let reruns_experiments = may_experiment && movement.changes_any_file();
            let push = Push { movement: &movement, influence: Influence::of(&movement)?, reruns_experiments, answered };
            bugs.into_iter().try_for_each(|(bug, was_fixed)| earlier.carry_bug(bug, was_fixed, change, &push))?;
            report.killed.iter().try_for_each(|finding| earlier.carry_killed(finding, change, &push))?;
        }
        let is_untried = |dropped: &&DroppedFinding| matches!(dropped.reason, DropReason::Budget | DropReason::Surplus);
        earlier.untried =
            report.dropped.iter().filter(is_untried).filter(|it| !movement.touches(&it.file)).cloned().collect();
        earlier.narrow(diffs, (&before, earlier_scope), change, &movement)?;
        Ok(earlier)
    }

    /// Returns the findings that already have a verdict, so that no finder needs to raise them again.
    pub(super) fn judged_findings(&self) -> Vec<KnownFinding> {
        let known = |ids, file: &String, line, title: &String, description: &String, severity| KnownFinding {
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
            all.push(known(vec![id.clone()], file, *line, title, description, *severity));
            all.extend(
                merged
                    .iter()
                    .map(|it| known(vec![it.id.clone()], &it.file, it.line, &it.title, description, *severity)),
            );
        }
        all.extend(
            self.killed.iter().map(|it| known(Vec::new(), &it.file, it.line, &it.title, &it.description, it.severity)),
        );
        all
    }

    fn carry_killed(&mut self, finding: &UnconfirmedFinding, change: &Change, push: &Push) -> Result<()> {
        let (file, line) = push.movement.new_location(&finding.file, finding.line);
        if push.keeps_verdict(&finding.file, finding.line, &finding.evidence)? {
            self.killed.push(UnconfirmedFinding {
                file,
                line,
                evidence: push.movement.update_citations(&finding.evidence),
                ..finding.clone()
            });
        } else if let Some(location) = nearest(change, &file, line)? {
            let UnconfirmedFinding { title, description, severity, finder, .. } = finding.clone();
            let candidate = Candidate::new(location, title, description, severity, Category::default(), finder);
            self.retrials.push(Retrial { candidate, was: None, was_fixed: false, has_new_reply: false });
        }
        Ok(())
    }

    fn carry_bug(&mut self, bug: &ConfirmedBug, was_fixed: bool, change: &Change, push: &Push) -> Result<()> {
        let movement = push.movement;
        // A removed line is numbered as in the base, so a push does not change its number.
        let at_head = bug.line.filter(|_| bug.side == DiffSide::Head);
        let (file, line) = movement.new_location(&bug.file, at_head);
        let mut carried = ConfirmedBug { file, line: line.or(bug.line), state: Novelty::StillOpen, ..bug.clone() };
        let has_new_reply = push.answered.contains(bug.id.as_str());
        let mut keeps_verdict = !has_new_reply && push.keeps_verdict(&bug.file, at_head, &bug.evidence)?;
        for merged in &mut carried.merged {
            keeps_verdict &= push.keeps_verdict(&merged.file, merged.line, &merged.evidence)?;
            (merged.file, merged.line) = movement.new_location(&merged.file, merged.line);
        }
        // Running an open bug's experiment again costs no call, and is surer than any reasoning about the push.
        let has_experiment = bug.failing_experiment().is_some();
        if keeps_verdict && (was_fixed || !has_experiment || !push.reruns_experiments) {
            carried.excerpt.first_line =
                (carried.excerpt.first_line + carried.line.unwrap_or(0)).saturating_sub(bug.line.unwrap_or(0)).max(1);
            carried.description = movement.update_citations(&bug.description);
            carried.evidence = movement.update_citations(&bug.evidence);
            let list = if was_fixed { &mut self.fixed } else { &mut self.open };
            list.push(carried);
            return Ok(());
        }
        match nearest(change, &carried.file, carried.line)?
            .filter(|location| location.side == DiffSide::Head || bug.side == DiffSide::Base)
        {
            Some(location) => {
                let candidate = Candidate { spot: location, ..Candidate::of(&carried) };
                self.retrials.push(Retrial { candidate, was: Some(carried), was_fixed, has_new_reply });
            }
            None if was_fixed => {}
            None => self.gone.push(GoneBug::of(bug, "Its file is gone, and its code is in no other.")),
        }
        Ok(())
    }

    /// Narrows `diffs` to the lines that are new since the earlier hunt, and the lines around each retrial.
    fn narrow(
        &mut self,
        diffs: &mut ScopeDiffs,
        (before, earlier_scope): (&Change, &Scope),
        change: &Change,
        movement: &CodeMovement,
    ) -> Result<()> {
        let base_blob =
            |change: &Change, path: &str| change.base.get(change.old_path(path)).map(|entry| entry.blob.clone());
        let mut narrowed = Vec::new();
        let mut is_pushed = false;
        let mut focus = BTreeMap::<&str, Vec<usize>>::new();
        for Retrial { candidate: Candidate { spot: location, .. }, .. } in &self.retrials {
            focus.entry(&location.file).or_default().push(location.line.unwrap_or(1));
        }
        let left: Vec<_> = earlier_scope.files.iter().filter(|path| !diffs.scope.files.contains(path)).collect();
        for path in
            diffs.scope.files.iter().chain(left).filter(|path| base_blob(before, path) == base_blob(change, path))
        {
            if let Some(pushed) = movement.diff(path).filter(|_| earlier_scope.files.contains(path)) {
                is_pushed = true;
                self.pushed += &pushed.to_string();
            }
        }
        for diff in &diffs.files {
            let mut lines = focus.get(&*diff.path).cloned().unwrap_or_default();
            let mut kept = diff.clone();
            if !earlier_scope.files.contains(&diff.path) {
                narrowed.push(kept);
                continue;
            } else if base_blob(before, &diff.path) == base_blob(change, &diff.path) {
                lines.extend(movement.diff(&diff.path).into_iter().flat_map(changed_lines));
            } else {
                // After a rebase, changes that came from the base are not part of the push. So a hunk whose text is the
                // same as before does not count as new.
                let old = before.diff(&diff.path)?.map(|old| old.hunks).unwrap_or_default();
                let text_of = |hunk: &[DiffLine]| {
                    hunk.iter().map(|line| (line.is_changed(), line.text.clone())).collect::<Vec<_>>()
                };
                kept.hunks.retain(|hunk| !old.iter().any(|old| text_of(old) == text_of(hunk)));
                lines.extend(changed_lines(&kept));
            }
            lines.sort_unstable();
            let is_near = |number: usize| {
                lines
                    .get(lines.partition_point(|line| line + CONTEXT_LINES < number))
                    .is_some_and(|line| *line <= number + CONTEXT_LINES)
            };
            let ranges = diff.hunks.iter().flat_map(|hunk| hunk.split(|line| !is_near(line.number)));
            kept.hunks = ranges.filter(|lines| lines.iter().any(|line| line.is_changed())).map(<[_]>::to_vec).collect();
            if !kept.hunks.is_empty() {
                narrowed.push(kept);
            }
        }
        // A push that only reverts changes appears in no hunk, but may break any of the remaining changes. In that case
        // the whole diff is hunted.
        if !narrowed.is_empty() || (!is_pushed && self.retrials.is_empty()) {
            diffs.files = narrowed;
        }
        Ok(())
    }
}

fn changed_lines(diff: &FileDiff) -> Vec<usize> {
    diff.hunks.iter().flatten().filter(|line| line.is_changed()).map(|line| line.number).collect()
}

/// Locates `line` in `file`. If the file has become too short to have that line, the location is the whole file.
fn nearest(change: &Change, file: &str, line: Option<usize>) -> Result<Option<Location>> {
    let at_line = change.locate(file, line.map(|line| line as i64), None)?;
    at_line.map_or_else(|| change.locate(file, None, None), |location| Ok(Some(location)))
}
