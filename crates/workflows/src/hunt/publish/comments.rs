//! Renders a hunt's report as comments on a pull request. Text that a model wrote is escaped, so that it cannot mention
//! a user or embed anything.

use bugjury_core::error::Result;
use bugjury_core::event::ReportStatus;
use bugjury_core::finding::place;
use bugjury_core::git::{Change, DiffSide};
use bugjury_core::markdown::{code, public_prose as prose};
use bugjury_core::text::{self, count};
use bugjury_engine::forge::{InlineComment, Review};

use crate::hunt::diff_lines::is_in_diff;
use crate::hunt::experiment::{MarkdownStyle, as_markdown};
use crate::hunt::report::{ConfirmedBug, DropReason, HuntReport, Novelty, format_line_range};

/// GitHub refuses a comment of more than 65,536 characters.
const MAX_BYTES: usize = 60_000;
const MAX_CHANGED_TESTS: usize = 20;

impl HuntReport {
    /// Builds an inline comment for each bug whose line is in the diff, and lists the earlier comments to withdraw.
    pub fn review(&self, change: &Change) -> Result<Review> {
        let mut inline = Vec::new();
        for bug in &self.bugs {
            if let Some(line) = bug.line
                && is_in_diff(change, &bug.file, bug.side, line)?
            {
                let key = bug.id.clone();
                let path = bug.file.clone();
                let is_removed = bug.side == DiffSide::Base;
                inline.push(InlineComment { key, path, line, is_removed, body: comment(bug) });
            }
        }
        let withdrawn = self
            .gone
            .iter()
            .map(|gone| (gone.id.clone(), format!("**Gone** as of {:.10}: {}", self.scope.head, prose(&gone.title))));
        // An earlier hunt may have commented on it before it was proved.
        let old = self
            .pre_existing
            .iter()
            .map(|bug| (bug.id.clone(), format!("**There before this change**: {}", prose(&bug.title))));
        Ok(Review { commit: self.scope.head.clone(), inline, withdrawn: withdrawn.chain(old).collect() })
    }

    /// Renders the summary comment. A bug that has an inline comment gets one line, and any other bug its full text.
    pub fn summary_comment(&self, has_comment: impl Fn(&str) -> bool) -> String {
        let headline = match (self.status, self.bugs.len()) {
            (ReportStatus::Complete, 0) => "no bugs confirmed".to_owned(),
            (ReportStatus::Complete, bugs) => count(bugs, "bug"),
            _ => "the hunt is incomplete".to_owned(),
        };
        let mut blocks = vec![format!("### bugjury: {headline}")];
        blocks.extend(self.warnings.iter().map(|warning| format!("> **Warning:** {}", prose(warning))));
        blocks.push(prose(&self.summary));
        blocks.extend(self.experiments.notice().map(|notice| prose(&notice)));
        blocks.extend(self.incomplete_because.iter().map(|cause| format!("- {}", prose(cause))));
        let at = |file: &str, line| code(&place(file, line));
        let (commented, others): (Vec<_>, Vec<_>) = self.bugs.iter().partition(|bug| has_comment(&bug.id));
        let line = |bug: &&ConfirmedBug| {
            let state = if bug.state == Novelty::StillOpen { ", still open" } else { "" };
            let intended = if bug.stated_as_intended.is_some() { ", stated as intended" } else { "" };
            format!("- {} ({}{state}{intended})", heading(bug), at(&bug.file, bug.line))
        };
        let gone =
            self.gone.iter().map(|gone| format!("- Gone: {} ({})", prose(&gone.title), at(&gone.file, gone.line)));
        blocks.extend(commented.iter().map(line).chain(gone));
        let old =
            |bug: &ConfirmedBug| format!("- There before this change: {} ({})", heading(bug), at(&bug.file, bug.line));
        blocks.extend(self.pre_existing.iter().map(old));
        blocks.extend(self.killed.iter().filter_map(|killed| {
            let words = prose(killed.intended.as_ref()?);
            Some(format!(
                "- Killed as intended: {} ({}): “{words}”",
                prose(&killed.title),
                at(&killed.file, killed.line)
            ))
        }));
        blocks.extend(
            self.changed_tests.iter().take(MAX_CHANGED_TESTS).map(|test| format!("- {}", prose(&test.to_string()))),
        );
        blocks.extend(self.not_looked_at());
        blocks.extend(others.iter().map(|bug| format!("---\n\n{}\n\n{}", at(&bug.file, bug.line), comment(bug))));
        let mut page = String::new();
        for block in blocks {
            if page.len() + block.len() > MAX_BYTES {
                page += "\n\nThe rest does not fit in a comment.";
                break;
            }
            let is_listed =
                block.starts_with("- ") && page.rsplit('\n').next().is_some_and(|last| last.starts_with("- "));
            page += if is_listed { "\n" } else { "\n\n" };
            page += &block;
        }
        format!(
            "{}\n\n<sub>Commit {:.10}. The jury killed {}.</sub>",
            page.trim_start(),
            self.scope.head,
            count(self.killed.len(), "other finding")
        )
    }

    /// Lists what was skipped, not covered or not judged: one line for each kind, with as many names as fit.
    fn not_looked_at(&self) -> Vec<String> {
        let skipped = self.scope.skipped.iter().map(|it| format!("{} ({})", code(&it.file), it.reason));
        let uncovered = self.uncovered.iter().map(|gap| code(&format_line_range(&gap.file, gap.lines)));
        let untried = self.dropped.iter().filter(|it| matches!(it.reason, DropReason::Budget | DropReason::Surplus));
        let untried = untried.map(|it| format!("{} ({})", prose(&it.title), code(&place(&it.file, it.line))));
        let kinds = [
            ("Skipped", Vec::from_iter(skipped)),
            ("Not covered", uncovered.collect()),
            ("Not tried", untried.collect()),
        ];
        let line =
            |(kind, names): (_, Vec<_>)| format!("- {kind}: {}", text::lines_that_fit(names, MAX_BYTES / 6).join(", "));
        kinds.into_iter().filter(|(_, names)| !names.is_empty()).map(line).collect()
    }
}

fn heading(bug: &ConfirmedBug) -> String {
    format!("**{}**: {}", bug.severity.to_string().to_uppercase(), prose(&bug.title))
}

fn comment(bug: &ConfirmedBug) -> String {
    let mut blocks = vec![heading(bug), prose(&bug.description)];
    blocks.extend(bug.experiment.iter().flat_map(|result| as_markdown(result, MarkdownStyle::Report)));
    blocks.push(prose(&bug.judgement()));
    blocks.extend(bug.proof.iter().flat_map(|proof| proof.blocks(prose)));
    blocks.join("\n\n")
}
