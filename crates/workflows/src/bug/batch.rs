//! Works on several bugs side by side: drafts them, takes one answer for them all, fixes them, and lands them.
//!
//! Each bug keeps its own record, lock and runs. So an error stops only the bug that it happened to.

use bugjury_core::config::{BugSettings, Limits, Overrides};
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::Event;
use bugjury_engine::context::CommandContext;
use bugjury_engine::journal::Journal;
use bugjury_engine::run::{RunEnd, WaitingRun};
use futures_util::StreamExt;

use super::advance::{advance, file_in_home};
use super::batch_report::{BatchProblem, BatchReport, BugsResult};
use super::drafting::{FindingToFix, open_or_record};
use super::event::BugEvent;
use super::inputs::BugInputs;
use super::joint_check::judge_together;
use super::land::{branch_to_land_on, land};
use super::locked::LockedBug;
use super::lookup::find;
use super::options::BugOptions;
use super::record::BugOutcome;
use super::report::BugReport;
use super::store::BugStore;
use super::triad::Triad;
use crate::judge::CheckStatus;

/// Each bug that is worked on has its own checkouts, and runs tests in them.
const BUGS_AT_ONCE: usize = 4;

/// What a person says to one of the bugs that they were shown.
pub struct BatchAnswer {
    pub bug: String,
    /// The digest that was shown with its tests.
    pub digest: String,
    pub choice: BatchChoice,
}

pub enum BatchChoice {
    Accept,
    /// The person accepts the tests with these statements. If the tests cannot stand for them, new ones are written,
    /// which need a yes of their own.
    AcceptAs(Triad),
    Skip,
}

/// Drafts and reproduces a bug for each finding. A finding that has a bug already continues with that one.
pub async fn fix_findings(
    context: &CommandContext<'_>,
    findings: Vec<FindingToFix>,
    options: &BugOptions<'_>,
) -> Result<RunEnd<BatchReport>> {
    let bugs = findings.into_iter().map(|finding| open_or_record(context, finding, options));
    advance_all(context, bugs.collect::<Result<_>>()?).await
}

/// Records a person's answers, and fixes the accepted bugs. If any answer is refused, none is recorded.
pub async fn answer_all(
    context: &CommandContext<'_>,
    answers: Vec<BatchAnswer>,
    options: &BugOptions<'_>,
) -> Result<RunEnd<BatchReport>> {
    context.repo.require_no_merge()?;
    let batch = Journal::new_run_id();
    let mut bugs: Vec<LockedBug> = Vec::new();
    for BatchAnswer { bug, digest, choice } in answers {
        let slug = find(context, &bug)?.slug.clone();
        if bugs.iter().any(|locked| locked.bug.slug == slug) {
            return Err(Error::new(Code::Usage, format!("{slug} is named twice. Name each bug once.")));
        }
        let mut locked = LockedBug::open(context, &slug, options)?.require_same_words()?;
        let confirmed = locked.bug.after(BugEvent::Confirmed { digest: digest.trim().to_owned() })?;
        let answered = match choice {
            BatchChoice::Skip => locked.bug.after(BugEvent::Skipped)?,
            BatchChoice::AcceptAs(triad) if triad != locked.bug.triad => {
                let reworded = locked.bug.after(BugEvent::Reworded(triad))?;
                reworded
                    .digest()
                    .map_or(Ok(reworded.clone()), |digest| reworded.after(BugEvent::Confirmed { digest }))?
            }
            BatchChoice::Accept | BatchChoice::AcceptAs(_) => confirmed,
        };
        locked.bug.require(!locked.bug.is_running || answered.is_running, "is being fixed")?;
        locked.replace(answered.after(BugEvent::JoinedBatch(batch.clone()))?)?;
        bugs.push(locked);
    }
    for locked in &bugs {
        locked.save()?;
        if let Some(digest) = locked.bug.digest().filter(|_| locked.bug.outcome == BugOutcome::Recorded) {
            context.emit(&Event::BugConfirmed { digest });
        }
    }
    file_on_one_base(&mut bugs).map_err(Error::after_changes)?;
    advance_all(context, bugs).await
}

/// Files the confirmed drafts, and gives them all the last of those commits as their base. The first fix then lands
/// without a rebase.
fn file_on_one_base(bugs: &mut [LockedBug]) -> Result<()> {
    let is_to_file = |locked: &&mut LockedBug| !locked.bug.is_filed && locked.bug.acceptance.is_some();
    let mut drafts: Vec<_> = bugs.iter_mut().filter(is_to_file).collect();
    drafts.iter_mut().try_for_each(|locked| file_in_home(locked).and_then(|()| locked.save()))?;
    drafts.iter_mut().try_for_each(|locked| locked.move_to_head().and_then(|()| locked.save()))
}

/// Resumes the bug that a run belongs to, with that run's options. The bug may have moved on to a later run. If it was
/// confirmed together with others, they are all resumed.
pub async fn resume(
    context: &CommandContext<'_>,
    inputs: BugInputs,
    limits: Overrides<'_, Limits>,
) -> Result<RunEnd<BugsResult>> {
    let BugInputs { models, stage, no_sandbox, no_run, test_timeout, .. } = inputs;
    let settings = |settings: &mut BugSettings| settings.test_timeout = test_timeout;
    let options = BugOptions { model: None, no_sandbox, no_run, settings: &settings, limits };
    let options = if models.is_some() { options } else { options.without_model() };
    let open = |slug: &str| LockedBug::open(context, slug, &options)?.require_same_words();
    let Some(batch) = find(context, &stage.bug.slug)?.batch.clone() else {
        return Ok(advance(&mut open(&stage.bug.slug)?).await?.map(|report| BugsResult::One(report.into())));
    };
    let all = BugStore::of(&context.repo.common_dir).all()?;
    let bugs = all.iter().filter(|bug| bug.batch.as_ref() == Some(&batch)).map(|bug| open(&bug.slug));
    Ok(advance_all(context, bugs.collect::<Result<_>>()?).await?.map(|report| BugsResult::Several(report.into())))
}

/// Reports on the bugs with these names, and runs nothing.
pub fn report_on(context: &CommandContext, names: &[String]) -> Result<BatchReport> {
    let bugs = names.iter().map(|name| BugReport::in_project(&find(context, name)?, context));
    Ok(BatchReport::of(bugs.collect::<Result<_>>()?, Vec::new(), None))
}

/// Lands every fix that was made on the current branch, unless they fail when they are judged together. `shown_branch`
/// is the branch that the person was told, and `only` the bugs that they were shown.
pub async fn land_all(
    context: &CommandContext<'_>,
    shown_branch: Option<&str>,
    only: Option<&[String]>,
    options: &BugOptions<'_>,
) -> Result<BatchReport> {
    let branch = branch_to_land_on(&context.repo, shown_branch)?;
    let options = options.without_model();
    let names = only.map_or_else(|| fixes_to_land(context), |names| Ok(names.to_vec()))?;
    let open = |name: &String| LockedBug::open(context, name, &options)?.require_same_words();
    let mut bugs = names.iter().map(open).collect::<Result<Vec<_>>>()?;
    let together = judge_together(&bugs.iter().filter(|locked| locked.bug.awaits_landing()).collect::<Vec<_>>())?;
    let mut problems = Vec::new();
    if together.as_ref().is_none_or(|check| check.status != CheckStatus::Failed) {
        for locked in &mut bugs {
            if let Err(error) = land(locked, Some(&branch)).await {
                problems.push(BatchProblem { bug: Some(locked.bug.name().to_owned()), error });
            }
        }
    }
    Ok(BatchReport::of(reports_of(&bugs)?, problems, together))
}

/// Returns the slugs of the bugs whose fixes wait to land, and were made on a commit of the current branch.
pub fn fixes_to_land(context: &CommandContext) -> Result<Vec<String>> {
    let branch = branch_to_land_on(&context.repo, None)?;
    let head = context.repo.head()?;
    let mut slugs = Vec::new();
    for bug in BugStore::of(&context.repo.common_dir).all()?.iter().filter(|bug| bug.awaits_landing()) {
        if context.repo.is_ancestor(bug.base.as_ref().unwrap_or(&head), &head)? {
            slugs.push(bug.slug.clone());
        } else {
            context
                .notice(format!("The fix of {} was not made on {branch}, so it lands only by its name.", bug.name()));
        }
    }
    if slugs.is_empty() {
        return Err(Error::new(Code::BugState, format!("No fix waits to land on {branch}. See `bugjury status`.")));
    }
    Ok(slugs)
}

/// Advances each bug as far as it can go. Once none waits for a host agent, the fixes are judged together.
async fn advance_all(context: &CommandContext<'_>, mut bugs: Vec<LockedBug<'_>>) -> Result<RunEnd<BatchReport>> {
    let advancing =
        futures_util::stream::iter(&mut bugs).map(async |locked| (advance(locked).await, locked.bug.name().to_owned()));
    let ends: Vec<_> = advancing.buffer_unordered(BUGS_AT_ONCE).collect().await;
    let mut waiting: Option<WaitingRun> = None;
    let mut problems = Vec::new();
    for (end, bug) in ends {
        match (end, &mut waiting) {
            (Ok(RunEnd::Waiting(run)), Some(first)) => first.pending.extend(run.pending),
            (Ok(RunEnd::Waiting(run)), None) => waiting = Some(run),
            (Ok(RunEnd::Reported(_)), _) => {}
            (Err(error), _) => problems.push(BatchProblem { bug: Some(bug), error }),
        }
    }
    problems.sort_by(|a, b| a.bug.cmp(&b.bug));
    if let Some(waiting) = waiting {
        for BatchProblem { bug, error } in problems {
            context.notice(format!("{} has stopped. {error}", bug.unwrap_or_default()));
        }
        return Ok(RunEnd::Waiting(waiting));
    }
    let is_fixed = |locked: &&LockedBug| locked.bug.outcome == BugOutcome::Fixed && !locked.bug.is_landed;
    let together = judge_together(&bugs.iter().filter(is_fixed).collect::<Vec<_>>()).unwrap_or_else(|error| {
        problems.push(BatchProblem { bug: None, error });
        None
    });
    Ok(RunEnd::Reported(BatchReport::of(reports_of(&bugs)?, problems, together)))
}

fn reports_of(bugs: &[LockedBug]) -> Result<Vec<BugReport>> {
    bugs.iter().map(|locked| BugReport::in_project(&locked.bug, locked.context)).collect()
}
