//! Loads one finding in full: the claim, the code around it, and what each juror said.

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::Role;
use bugjury_core::finding::JuryVerdict;
use bugjury_core::git::{DiffSide, Excerpt, Location, Revisions};
use bugjury_core::{secret, text};
use bugjury_engine::call::{CallResult, Outcome};
use bugjury_engine::context::CommandContext;
use bugjury_engine::journal::RunLog;
use bugjury_engine::run::{pinned_revisions, stored_call, stored_report};
use bugjury_workflows::hunt::HuntInputs;
use bugjury_workflows::hunt::report::{ConfirmedBug, HuntReport, UnconfirmedFinding};
use serde::Serialize;
use serde_json::Value;

use super::run_overview::{CallState, JurySummary, RunOverview};

/// The prefix of a key that names a finding by its candidate number, rather than by a bug's id.
pub const CANDIDATE: &str = "candidate-";

#[derive(Serialize)]
pub struct FindingDetail {
    pub run: String,
    /// The run in which the jury voted, which may be an earlier one.
    pub tried_in: String,
    pub is_under_way: bool,
    /// `None` if the run in which the jury voted has been pruned.
    pub jury: Option<JurySummary>,
    pub jurors: Vec<JurorDetail>,
    /// The finding as the run's report has it, if the report lists it as a bug.
    pub bug: Option<ConfirmedBug>,
    /// The finding as the run's report has it, if the report lists it as killed or undecided.
    pub unconfirmed: Option<UnconfirmedFinding>,
    /// `None` while the jury is still voting.
    pub verdict: Option<JuryVerdict>,
    pub description: String,
    pub spot: Option<Location>,
    /// The whole file, with secrets masked.
    #[serde(skip)]
    pub source: Option<String>,
}

#[derive(Serialize)]
pub struct JurorDetail {
    pub call: String,
    pub seat: usize,
    pub model: String,
    pub state: CallState,
    pub answer: Option<Value>,
    pub failure: Option<String>,
}

/// Returns the key of a killed or undecided finding, which has no id.
pub fn unconfirmed_key(finding: &UnconfirmedFinding) -> String {
    format!("claim-{:.10}", text::digest(&serde_json::json!([finding.file, finding.line, finding.title]).to_string()))
}

/// Returns the newest run whose report has the finding `id`, and the id of the bug that it is reported as.
pub fn latest_report_of(context: &CommandContext, id: &str) -> Result<Option<(String, String)>> {
    let journal = context.journal()?;
    for row in journal.runs()? {
        let report = stored_report::<HuntInputs>(journal.log(&row.id))?;
        let has_id = |bug: &&ConfirmedBug| bug.id == id || bug.merged.iter().any(|merged| merged.id == id);
        if let Some(bug) = report.iter().flat_map(HuntReport::all_bugs).find(has_id) {
            return Ok(Some((row.id, bug.id.clone())));
        }
    }
    Ok(None)
}

/// Loads a finding of the run `name`. `key` is a bug's id, an `unconfirmed_key`, or `candidate-N`.
pub fn load_finding_detail(context: &CommandContext, name: &str, key: &str) -> Result<FindingDetail> {
    let (journal, run) = context.find_run(name)?;
    let log = journal.log(&run);
    let mut overview = RunOverview::of(journal.log(&run))?;
    let number = key.strip_prefix(CANDIDATE).and_then(|number| number.parse().ok());
    let numbered = overview.progress.juries.iter().find(|jury| Some(jury.candidate) == number).cloned();
    let is_numbered = |jury: Option<&JurySummary>| jury.is_some_and(|jury| Some(jury.candidate) == number);
    let matches_key = |bug: &&ConfirmedBug| bug.id == key || is_numbered(overview.jury_of(bug));
    let bug = overview.report.iter().flat_map(|report| report.all_bugs()).find(matches_key).cloned();
    let unconfirmed = (overview.report.iter().flat_map(|report| report.killed.iter().chain(&report.undecided)))
        .find(|finding| unconfirmed_key(finding) == key || is_numbered(overview.jury_of_unconfirmed(finding)))
        .cloned();
    if bug.is_none() && unconfirmed.is_none() && numbered.is_none() {
        let message = format!("Run {run} has no finding `{}`. See `bugjury runs show {run}`.", text::clip(key, 80));
        return Err(Error::new(Code::ItemUnknown, message));
    }
    let verdict = match (&bug, &unconfirmed, &overview.report) {
        (Some(_), ..) => Some(JuryVerdict::Confirmed),
        (_, Some(finding), Some(report)) if report.killed.contains(finding) => Some(JuryVerdict::Killed),
        (_, Some(_), _) => Some(JuryVerdict::Undecided),
        _ => numbered.as_ref().and_then(|jury| jury.verdict),
    };
    let jury_in = |overview: &RunOverview| match &unconfirmed {
        Some(finding) => overview.jury_of_unconfirmed(finding).cloned(),
        None => jury_of(overview, key),
    };
    let is_under_way = overview.summary.resumable;
    let jury_in_this_run = numbered.or_else(|| jury_in(&overview));
    let found = jury_in_this_run.as_ref().map(|jury| location_of(log, &overview, jury)).transpose()?.flatten();
    let mut location = match (found, bug.clone(), &unconfirmed) {
        (None, Some(ConfirmedBug { file, line, side, excerpt, .. }), _) => Some(Location { file, line, side, excerpt }),
        (None, None, Some(finding)) => location_at_head(context, log, finding)?,
        (found, ..) => found,
    };
    let source = location.as_mut().map(|location| source_of(context, log, location)).transpose()?.flatten();

    let mut jury = jury_in_this_run;
    while jury.is_none()
        && let Some(since) = overview.report.as_ref().and_then(|report| report.since.clone())
        && let Ok(earlier) = RunOverview::of(journal.log(&since))
    {
        jury = jury_in(&earlier);
        overview = earlier;
    }
    let jury_log = journal.log(&overview.summary.run);
    let description = match (&bug, &unconfirmed) {
        (Some(bug), _) => bug.description.clone(),
        (_, Some(finding)) => finding.description.clone(),
        (None, None) => {
            // No juror is asked until the candidate's experiment has been run.
            let first = jury
                .as_ref()
                .and_then(|jury| stored_call::load_call(jury_log, &format!("vote-{}-0", jury.candidate)).ok());
            first.and_then(|call| Some(call.subject["description"].as_str()?.to_owned())).unwrap_or_default()
        }
    };
    let jurors = jury.as_ref().map_or(Ok(Vec::new()), |jury| jurors(jury_log, &overview, jury))?;
    Ok(FindingDetail {
        tried_in: jury_log.run.to_owned(),
        run,
        is_under_way,
        jury,
        jurors,
        bug,
        unconfirmed,
        verdict,
        description,
        spot: location,
        source,
    })
}

/// Returns the whole source file of a location, and widens the location's excerpt, of which the report kept only a few
/// lines. Returns `None` if the file cannot be read or does not match the excerpt.
fn source_of(context: &CommandContext, log: RunLog, location: &mut Location) -> Result<Option<String>> {
    const CONTEXT_LINES: usize = 8;
    let Revisions { base, head } = pinned_revisions(log)?;
    let commit = if location.side == DiffSide::Base { base } else { Some(head) };
    let bytes = commit.and_then(|commit| context.repo.file_at(&commit, &location.file).ok().flatten());
    let source = bytes.map(|bytes| secret::mask(&text::decode(&bytes))).filter(|_| !location.excerpt.lines.is_empty());
    let wider = source
        .as_ref()
        .zip(location.line)
        .map(|(source, line)| Excerpt::around((1..).zip(source.lines()), line, CONTEXT_LINES));
    let marked_line =
        |excerpt: &Excerpt| excerpt.numbered().find(|(at, _)| Some(*at) == location.line).map(|it| it.1.to_owned());
    Ok(match wider.filter(|wider| marked_line(wider) == marked_line(&location.excerpt)) {
        Some(wider) => {
            location.excerpt = wider;
            source
        }
        None => None,
    })
}

/// Reads the code of a finding that an earlier hunt judged, from the head of this one.
fn location_at_head(context: &CommandContext, log: RunLog, finding: &UnconfirmedFinding) -> Result<Option<Location>> {
    let bytes = context.repo.file_at(&pinned_revisions(log)?.head, &finding.file).ok().flatten();
    Ok(bytes.zip(finding.line).filter(|_| !secret::is_env_file(&finding.file)).map(|(bytes, line)| {
        let excerpt = Excerpt::around((1..).zip(secret::mask(&text::decode(&bytes)).lines()), line, 0);
        Location { file: finding.file.clone(), line: finding.line, side: DiffSide::Head, excerpt }
    }))
}

fn jury_of(overview: &RunOverview, id: &str) -> Option<JurySummary> {
    overview.jury_of(overview.report.as_ref()?.all_bugs().find(|bug| bug.id == id)?).cloned()
}

/// Returns the location that was stored when the finder's answer was checked. Returns `None` for a finding that was
/// carried over from an earlier hunt, since it has no finder in this run.
fn location_of(log: RunLog, overview: &RunOverview, jury: &JurySummary) -> Result<Option<Location>> {
    for finder in overview.progress.calls.iter().filter(|span| matches!(span.role, Role::Rapid | Role::Deep)) {
        if let Some(Outcome { result: CallResult::Answered(answer), .. }) = log.outcome(&finder.call)?
            && let Some(location) =
                answer.spots.into_iter().flatten().find(|it| it.file == jury.file && it.line == jury.line)
        {
            return Ok(Some(location));
        }
    }
    Ok(None)
}

fn jurors(log: RunLog, overview: &RunOverview, jury: &JurySummary) -> Result<Vec<JurorDetail>> {
    let mut jurors = Vec::new();
    for span in &overview.progress.calls {
        let Some((_, seat)) = span.seat().filter(|(candidate, _)| *candidate == jury.candidate) else { continue };
        let (answer, failure) = match log.outcome::<Outcome>(&span.call)?.map(|outcome| outcome.result) {
            Some(CallResult::Answered(answer)) => (Some(answer.value), None),
            Some(CallResult::Failed(cause)) => (None, Some(cause)),
            None => (None, None),
        };
        jurors.push(JurorDetail {
            call: span.call.clone(),
            seat,
            model: span.model.clone(),
            state: span.state,
            answer,
            failure,
        });
    }
    jurors.sort_by_key(|juror| juror.seat);
    Ok(jurors)
}
