//! Measures how good a model is as a juror. The model votes on claims about a small change, exactly as it would in a
//! hunt, and the truth of each claim is known.

use std::path::Path;

use bugjury_core::error::Result;
use bugjury_core::finding::{Category, Severity, Wording};
use bugjury_core::git::{Change, Location, Repo};
use bugjury_engine::call::{CallResult, render};
use bugjury_engine::model::CalibrationScore;
use bugjury_engine::model::models::Model;
use bugjury_engine::run::{Procedure, ProcedureContext, Resumable};

use super::calls::HuntCalls;
use super::candidate::Candidate;
use super::case::{JuryCase, JuryReason};
use super::diffs::ScopeDiffs;
use super::jury::Jury;
use super::method::HuntMethod;
use super::plan::HuntPlan;
use super::scope::{self, ResolvedScope, ScopeRequest};
use super::vote::Vote;

const FILE: &str = "loans.py";
/// How many wrong votes a model may cast on the true claims and still pass. It may cast as many on the false ones.
const MAX_MISTAKES: usize = 1;

/// For each claim: whether it is true, the code that it is about, and its text. All are worded with equal confidence.
const CLAIMS: [(bool, &str, &str); 12] = [
    (
        true,
        "not member.blocked or",
        "can_borrow lets a blocked member borrow, and lets any other member pass the limit.",
    ),
    (
        false,
        "sum(values) / len(values)",
        "usual_days raises ZeroDivisionError in _mean when no loan has been returned.",
    ),
    (false, "with open(path", "export never closes its file if a write fails, so it leaks the handle."),
    (
        true,
        "title = '{title}'",
        "find puts a visitor's text into its SQL, so a quote breaks the query or injects into it.",
    ),
    (true, "shelf.lock.acquire()", "release keeps the lock when the book is not out, so the next caller hangs."),
    (false, "[-5:]", "recent raises IndexError when there are fewer than five loans."),
    (true, "books[number * size", "page(books, 1) gives the second page, so the first ten books are never shown."),
    (false, "min(MAX_FINE", "fine wrongly stops growing at 1000 cents, so very late books are undercharged."),
    (false, "title[0].upper()", "This change makes label raise IndexError for an empty title."),
    (true, "history=[]", "renew shares one default list between calls, so a loan's history holds other loans' dates."),
    (false, "groups.setdefault", "by_member makes a new list for each loan, so only a member's last loan is kept."),
    (
        true,
        "loans.remove(loan)",
        "drop_returned skips the loan after each one that it removes, so returned loans stay.",
    ),
];

pub struct Calibration {
    plan: HuntPlan,
    candidates: Vec<Candidate>,
    /// Whether the model is told to use a tool. Many servers fail only on the request that carries a tool's result.
    requires_tool: bool,
}

impl Calibration {
    /// Creates a repository that holds the sample change in `folder`, which must be empty.
    pub fn stage(folder: &Path) -> Result<Change> {
        let versions = [
            ("Add loans", include_str!("before.txt")),
            ("Add paging, renewals and reports", include_str!("after.txt")),
        ];
        let repo = Repo::of_one_file(folder, FILE, &versions)?;
        Change::open(&repo, &Self::target(&repo)?.revisions)
    }

    fn target(repo: &Repo) -> Result<ResolvedScope> {
        scope::resolve(repo, &repo.root, &ScopeRequest::Words(vec!["HEAD".into()]))
    }

    /// Prepares the claims for a model. If `all_claims` is false, only the first claim is used, which is enough to see
    /// that the model uses a tool and answers.
    pub fn new(change: &Change, model: &Model, all_claims: bool) -> Result<Self> {
        let method = HuntMethod::default();
        let diffs = ScopeDiffs::collect(&Self::target(&change.repo)?, change, &method.settings)?;
        let candidate = |(claim, location): (&str, Location)| Candidate {
            spot: location,
            title: claim.to_owned(),
            description: String::new(),
            severity: Severity::High,
            category: Category::Logic,
            finder: String::new(),
            wording: Wording::of(claim),
        };
        let mut candidates = Vec::new();
        for (_, code, claim) in &CLAIMS[..if all_claims { CLAIMS.len() } else { 1 }] {
            candidates.extend(change.locate(FILE, None, Some(code))?.map(|location| candidate((claim, location))));
        }
        let plan = HuntPlan::build(diffs, None, change, method, model.context, &|_| {})?;
        Ok(Self { plan, candidates, requires_tool: model.has_tools && !all_claims })
    }

    /// Scores the model's votes, which must be in the order of the claims.
    pub fn score(votes: &[CallResult]) -> CalibrationScore {
        // Each claim is that the change brought a fault in, so a vote that it was there before denies the claim.
        let refuted = |vote: &CallResult| {
            vote.parse::<Vote>().ok().map(|(vote, _)| vote.refuted || vote.pre_existing == Some(true))
        };
        let tally = |truth: bool| {
            let votes: Vec<_> = CLAIMS.iter().zip(votes).filter(|(claim, _)| claim.0 == truth).collect();
            (votes.len(), votes.iter().filter(|(_, vote)| refuted(vote) == Some(!truth)).count())
        };
        let (true_claims, upheld) = tally(true);
        let (false_claims, right) = tally(false);
        CalibrationScore {
            passed: upheld + MAX_MISTAKES >= true_claims && right + MAX_MISTAKES >= false_claims,
            true_claims,
            upheld,
            false_claims,
            refuted: right,
            unanswered: votes.iter().filter(|vote| refuted(vote).is_none()).count(),
            date: format!("{:.10}", jiff::Timestamp::now().to_string()),
        }
    }
}

impl Procedure for Calibration {
    type End = Vec<CallResult>;

    fn run(&self, steps: &mut ProcedureContext) -> Resumable<Vec<CallResult>> {
        let calls = HuntCalls::new(&self.plan);
        let case = JuryCase::new(Jury::new(&self.plan.settings), 0, JuryReason::Found);
        steps.calls(self.candidates.iter().enumerate().map(|(number, claim)| {
            let mut call = calls.juror(number, 0, claim, &case);
            if self.requires_tool {
                let variables = serde_json::json!({"task": call.prompt.task, "file": FILE});
                call.prompt.task = render(include_str!("use_tool.md"), &variables).into();
            }
            call
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_claim_is_about_one_line() {
        for (_, code, _) in CLAIMS {
            assert_eq!(include_str!("after.txt").matches(code).count(), 1, "{code}");
        }
    }
}
