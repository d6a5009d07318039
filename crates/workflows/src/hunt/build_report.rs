//! Builds the report from a hunt's state, finished or not. A hunt that left work undone is never reported as clean.

use std::collections::HashSet;

use bugjury_core::event::{ReportStatus, Role, RunTotals};
use bugjury_core::finding::JuryVerdict;
use bugjury_core::text::{self, count};

use super::candidate_pool::PROSE_BYTES;
use super::guidance::rule_label;
use super::method::HuntMode;
use super::proof::ProofStatus;
use super::report::{
    ConfirmedBug, DropReason, ExperimentsSummary, HuntReport, HuntStats, Novelty, UnconfirmedFinding, UncoveredCode,
};
use super::test_comparison::TestComparison;
use super::verdicts::JudgedCandidate;
use super::workflow::Hunt;

impl Hunt {
    pub fn report(&self, totals: RunTotals) -> HuntReport {
        let earlier = self.plan.earlier.as_ref();
        let confirmed_bugs = self.bugs();
        let fixed = self.fixed(&confirmed_bugs);
        let survivors: HashSet<_> = self.survivors().into_iter().map(|bug| bug.id).collect();
        let overturned = self.second_juries().filter(|(_, second)| second.case.verdict() == JuryVerdict::Killed);
        let overturned = overturned.filter(|(id, _)| survivors.contains(*id)).count();
        let after_semantic_dedup = confirmed_bugs.iter().filter(|bug| survivors.contains(&bug.id)).count();
        let is_pre_existing = |bug: &ConfirmedBug| {
            bug.pre_existing || bug.proof.as_ref().is_some_and(|proof| proof.status == ProofStatus::PreExisting)
        };
        let (pre_existing, bugs): (Vec<_>, _) = confirmed_bugs.into_iter().partition(is_pre_existing);
        // The model wrote its summary before the proofs were known.
        let synthesis = self.synthesis.as_ref().filter(|_| overturned == 0 && pre_existing.is_empty());
        let killed = self.unconfirmed(JuryVerdict::Killed);
        let dropped_as = |reason| self.pool.dropped.iter().filter(|dropped| dropped.reason == reason).count();
        let stats = HuntStats {
            rapid_spawned: self.fleet.rapid_spawned,
            deep_spawned: self.fleet.deep_spawned,
            voted: self.first_juries().filter(|it| it.case.ruling.is_none()).count(),
            confirmed: self.first_juries().filter(|it| it.case.verdict() == JuryVerdict::Confirmed).count()
                - overturned,
            killed: killed.len(),
            after_semantic_dedup,
            naive_dupes: dropped_as(DropReason::Duplicate),
            budget_dropped: dropped_as(DropReason::Budget),
            agent_calls: totals.calls,
            failed_calls: self.failures.len(),
            spend: totals.spend,
            wall_ms: totals.wall_ms,
        };
        let mut report = HuntReport {
            run: totals.run,
            status: ReportStatus::Complete,
            warnings: self.plan.warnings.clone(),
            summary: String::new(),
            incomplete_because: Vec::new(),
            stopped: totals.stopped,
            scope: self.plan.scope.clone(),
            effort: self.plan.settings.effort,
            experiments: match self.comparison.as_ref().and_then(|comparison| comparison.problem.clone()) {
                Some(problem) => ExperimentsSummary { enabled: false, reason: Some(problem) },
                None => self.plan.experiments.clone(),
            },
            bugs,
            pre_existing,
            changed_tests: self.comparison.iter().flat_map(|comparison| comparison.changed.clone()).collect(),
            since: earlier.map(|earlier| earlier.run.clone()),
            gone: self.gone(),
            fixed,
            killed: killed.into_iter().chain(earlier.iter().flat_map(|earlier| earlier.killed.clone())).collect(),
            undecided: self.unconfirmed(JuryVerdict::Undecided),
            dropped: self
                .pool
                .dropped
                .iter()
                .chain(earlier.iter().flat_map(|earlier| &earlier.untried))
                .cloned()
                .collect(),
            uncovered: self.uncovered(),
            failures: self.failures.clone(),
            stats,
        };
        report.incomplete_because = incomplete_reasons(&report);
        let written = synthesis
            .map(|synthesis| text::clip(synthesis.summary.trim(), PROSE_BYTES))
            .filter(|summary| !summary.is_empty());
        report.summary = written.map_or_else(|| summary_from_counts(&report), Into::into);
        if let HuntMode::Tests { advice } = &self.plan.mode {
            report.incomplete_because.push(format!("No model has read the change. {advice}"));
            report.incomplete_because.extend(self.comparison.iter().flat_map(|comparison| comparison.gap.clone()));
            report.summary = self.comparison.as_ref().map_or("No test was run.".into(), TestComparison::summary);
        }
        if earlier.is_some() {
            let new = report.bugs.iter().filter(|bug| bug.state == Novelty::New).count();
            let open = report.bugs.len() - new;
            let gone = report.gone.len();
            let details = if report.stats.voted == 0 { "" } else { &report.summary };
            report.summary = format!("Since the last hunt: {new} new, {open} still open, {gone} gone. {details}")
                .trim_end()
                .to_owned();
        }
        if !report.incomplete_because.is_empty() {
            report.status = ReportStatus::Incomplete;
            report.summary = format!("This hunt is incomplete, so bugs may be missing. {}", report.summary);
        }
        report
    }

    /// Returns the candidates whose jury reached `verdict`, most severe first.
    fn unconfirmed(&self, verdict: JuryVerdict) -> Vec<UnconfirmedFinding> {
        let to_finding = |judged: JudgedCandidate| {
            let candidate = judged.candidate;
            let against = verdict == JuryVerdict::Killed;
            UnconfirmedFinding {
                file: candidate.spot.file.clone(),
                line: candidate.spot.line,
                title: candidate.title.clone(),
                description: candidate.description.clone(),
                severity: candidate.severity,
                finder: candidate.finder.clone(),
                vote: judged.case.jury.tally(),
                evidence: judged.evidence(against).or(judged.evidence(!against)).unwrap_or_default(),
                intended: judged.case.jury.deciding_intent().filter(|_| against),
                rule: judged.case.jury.cited_rule().filter(|_| against).and_then(|label| self.rule_text(label)),
                experiment: judged.case.experiment.clone(),
            }
        };
        // A bug from an earlier hunt that is killed here has been fixed, so it is not listed as a false alarm.
        let first = self.first_juries().filter(|judged| verdict != JuryVerdict::Killed || judged.was().is_none());
        let all = first.chain(self.second_juries().map(|(_, second)| second));
        let mut all: Vec<_> = all.filter(|judged| judged.case.verdict() == verdict).map(to_finding).collect();
        all.sort_by(|a, b| (a.severity, &a.file, a.line).cmp(&(b.severity, &b.file, b.line)));
        all
    }

    fn rule_text(&self, label: &str) -> Option<String> {
        let mut rules = self.plan.rules.iter().enumerate();
        rules.find(|(position, _)| rule_label(*position) == label).map(|(_, rule)| rule.text.clone())
    }

    /// Returns the changed code that no finder read. Consecutive entries with the same file and reason are joined.
    fn uncovered(&self) -> Vec<UncoveredCode> {
        let unread = self.fleet.unread(&self.plan);
        let mut joined: Vec<UncoveredCode> = Vec::new();
        for gap in self.plan.uncovered.iter().cloned().chain(unread) {
            match joined.last_mut().filter(|last| last.file == gap.file && last.reason == gap.reason) {
                Some(last) => last.lines = last.lines.zip(gap.lines).map(|((first, _), (_, end))| (first, end)),
                None => joined.push(gap),
            }
        }
        joined
    }
}

/// Returns a sentence for each reason why the hunt is incomplete.
fn incomplete_reasons(report: &HuntReport) -> Vec<String> {
    let failed =
        |roles: &[Role]| report.failures.iter().filter(|failure| roles.contains(&failure.role)).collect::<Vec<_>>();
    let mut reasons: Vec<_> = report.stopped.iter().map(|cause| cause.message.clone()).collect();
    if let all @ [first, ..] = &failed(&[Role::Rapid, Role::Deep])[..] {
        reasons.push(format!("{} failed ({}: {}).", count(all.len(), "finder"), first.call, first.cause));
    }
    if !report.undecided.is_empty() {
        let why = failed(&[Role::Vote])
            .first()
            .map(|first| format!(" ({}: {})", first.call, first.cause))
            .unwrap_or_default();
        reasons.push(format!("Too few jurors voted to decide {}{why}.", count(report.undecided.len(), "candidate")));
    }
    if !report.uncovered.is_empty() {
        let files: HashSet<_> = report.uncovered.iter().map(|gap| &gap.file).collect();
        reasons.push(format!("Changes in {} were not covered.", count(files.len(), "file")));
    }
    // A later finder may have raised a surplus finding again, and then it has had its jury.
    let tried: HashSet<_> = (report.killed.iter().chain(&report.undecided).map(|tried| (&tried.file, tried.line)))
        .chain(report.all_bugs().map(|bug| (&bug.file, bug.line)))
        .chain(report.all_bugs().flat_map(|bug| &bug.merged).map(|merged| (&merged.file, merged.line)))
        .collect();
    let untried = report
        .dropped
        .iter()
        .filter(|dropped| dropped.reason == DropReason::Surplus && !tried.contains(&(&dropped.file, dropped.line)));
    if let surplus @ 1.. = untried.count() {
        reasons
            .push(format!("Finders exceeded their limit on findings, so {} got no jury.", count(surplus, "finding")));
    }
    reasons
}

/// Writes a summary from the report's counts, for when there is no usable summary from the model.
fn summary_from_counts(report: &HuntReport) -> String {
    let HuntReport { scope, stats, .. } = report;
    if report.run.is_none() {
        return match scope.files.len() + scope.skipped.len() {
            0 if !scope.uncommitted_left_out.is_empty() => {
                format!("No changed files in {scope}. The uncommitted changes are outside that scope.")
            }
            0 => format!("No changed files in {scope}."),
            files => format!(
                "Nothing was hunted in {scope}: {} changed, but none can be read or needs review.",
                count(files, "file")
            ),
        };
    }
    let mut summary = match stats.voted {
        0 => "No candidate came before a jury.".to_owned(),
        voted => {
            let undecided =
                Some(report.undecided.len()).filter(|n| *n > 0).map(|n| format!(", {n} undecided")).unwrap_or_default();
            format!(
                "{} tried: {} confirmed, {} killed{undecided}.",
                count(voted, "candidate"),
                stats.confirmed,
                stats.killed
            )
        }
    };
    if !report.pre_existing.is_empty() {
        summary += &format!(" The change did not bring in {}.", count(report.pre_existing.len(), "bug"));
    }
    if let untried @ 1.. = report.dropped.len() - stats.naive_dupes {
        summary += &format!(" {} got no jury.", count(untried, "other finding"));
    }
    summary
}
