//! Records a bug from a finding alone. A model drafts its statements, and nothing is committed until a person says yes.

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::text;
use bugjury_engine::context::CommandContext;
use bugjury_engine::run::RunEnd;

use super::advance::advance;
use super::decisions::{BugDecision, decide};
use super::event::BugEvent;
use super::locked::LockedBug;
use super::lookup::of_finding;
use super::new_bug::{choose_home, slug_for, with_free_id};
use super::options::BugOptions;
use super::record::BugOrigin;
use super::report::BugReport;
use super::store::BugStore;
use super::transitions::Bug;
use super::triad::{Triad, check_slug};
use super::user_input::UserInput;

const MAX_TITLE_BYTES: usize = 1000;

pub struct FindingToFix {
    pub title: String,
    pub origin: BugOrigin,
    /// A commit that is known to have the fault. A fix that has landed counts only if it was made after that commit.
    pub seen_at: Option<String>,
    pub slug: Option<String>,
    /// Whether `--home plain` was given.
    pub is_plain: bool,
}

/// Drafts a bug from the finding, and has it reproduced. If the finding has a bug already, that one is continued.
pub async fn fix_finding(
    context: &CommandContext<'_>,
    finding: FindingToFix,
    options: &BugOptions<'_>,
) -> Result<RunEnd<BugReport>> {
    match earlier_bug(context, &finding)? {
        Some(bug) => {
            decide(context, &bug.slug, BugDecision::Run { input: UserInput::default(), again: false }, options).await
        }
        None => advance(&mut open_or_record(context, finding, options)?).await,
    }
}

/// Locks the finding's bug, and records one first if there is none.
pub fn open_or_record<'a>(
    context: &'a CommandContext<'a>,
    finding: FindingToFix,
    options: &BugOptions<'a>,
) -> Result<LockedBug<'a>> {
    let store = BugStore::of(&context.repo.common_dir);
    let _homes_lock = store.lock_homes()?;
    if let Some(bug) = earlier_bug(context, &finding)? {
        return LockedBug::open(context, &bug.slug, options)?.require_same_words();
    }
    let FindingToFix { title, origin, slug, is_plain, .. } = finding;
    slug.as_deref().map_or(Ok(()), check_slug)?;
    context.repo.require_no_merge()?;
    let title = text::escape_controls(&text::collapse_whitespace(&title));
    let id = text::escape_controls(origin.id().unwrap_or_default());
    let expected = format!("The fault that the finding {id} describes is gone, as of {:.10}.", context.repo.head()?);
    let triad = Triad::new(&text::clip(&title, MAX_TITLE_BYTES), &[expected], &[])?;
    let (slug, is_known) = slug_for(context, slug.as_deref(), &triad)?;
    if is_known {
        return LockedBug::open(context, &slug, options)?.require_same_words();
    }
    let lock = store.lock(&slug)?;
    let bug = with_free_id(context, slug, choose_home(context, is_plain)?, triad, origin)?;
    let locked = LockedBug::new(context, bug.after(BugEvent::DraftWanted)?, lock, options)?;
    let message = "With no model, nobody drafts the statements. Give your own after `bugjury bug`, with --expected.";
    locked.models()?.ok_or_else(|| Error::new(Code::NoModel, message))?;
    locked.save().map(|()| locked)
}

/// Returns the bug that the finding already has, unless that has landed and the fault has been seen in spite of it.
fn earlier_bug(context: &CommandContext, finding: &FindingToFix) -> Result<Option<Bug>> {
    let bugs = BugStore::of(&context.repo.common_dir).all()?;
    let BugOrigin { finding: id, item, .. } = &finding.origin;
    let Some(bug) = id.iter().chain(item).find_map(|id| of_finding(&bugs, id)) else { return Ok(None) };
    let repo = &context.repo;
    let has_come_back = match bug.commit.as_ref().zip(finding.seen_at.as_ref()) {
        Some((fix, seen_at)) if bug.is_landed => {
            let is_later = fix != seen_at && repo.commit(fix)?.is_some() && repo.is_ancestor(seen_at, fix)?;
            !(is_later && repo.is_ancestor(fix, &repo.head()?)?)
        }
        _ => false,
    };
    Ok((!has_come_back).then(|| bug.clone()))
}
