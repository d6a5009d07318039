//! Starting a hunt: everything that can be refused is refused before a run exists.

use serde_json::json;

use super::runs::{CommandResult, HuntInputs, INPUTS, LIMITS, Overrides};
use super::{App, is_ci, known_findings};
use crate::config::{self, BugSettings, Config, HuntSettings, Limits};
use crate::error::{Code, Error, Result};
use crate::event::{Event, RunTotals};
use crate::finding::Severity;
use crate::git::{Change, Revisions, Tree};
use crate::github::GitHub;
use crate::hunt::scope::{self, ResolvedScope, ScopeKind, ScopeRequest};
use crate::hunt::{Hunt, HuntDryRun, HuntPlan, ProjectSummary, ScopeDiffs};
use crate::journal::{Journal, NewRun};
use crate::model::selection::{self, ModelChoice, Models};
use crate::process::sandbox::Sandbox;
use crate::text::{self, count};
use crate::{reproduce, testrun};

#[derive(Clone)]
pub struct HuntRequest<'a> {
    pub scope: ScopeRequest,
    pub model: Option<ModelChoice>,
    pub settings: Overrides<'a, HuntSettings>,
    pub limits: Overrides<'a, Limits>,
    pub fail_on: Option<Severity>,
    /// Confirmed bugs go to the backlog, except in CI and for a pull request.
    pub capture: bool,
    /// Earlier hunts are not built on.
    pub fresh: bool,
    pub prove: bool,
    /// The report goes to the pull request.
    pub post: bool,
    /// It is one of an evaluation, which knows no earlier hunt and no dropped finding.
    pub is_trial: bool,
}

impl<'a> HuntRequest<'a> {
    /// One that asks for nothing more.
    pub fn of(scope: ScopeRequest, settings: Overrides<'a, HuntSettings>, limits: Overrides<'a, Limits>) -> Self {
        let model = None;
        let fail_on = None;
        Self {
            scope,
            model,
            settings,
            limits,
            fail_on,
            capture: true,
            fresh: false,
            prove: false,
            post: false,
            is_trial: false,
        }
    }
}

/// What a request comes to, before a model is chosen.
struct PreparedChange {
    config: Config,
    change: Change,
    survey: ScopeDiffs,
    /// Settings and dropped findings are the base's, so that a change cannot silence its own review.
    distrusts_head: bool,
}

impl App<'_> {
    pub async fn dry_run(&self, request: &HuntRequest<'_>) -> Result<HuntDryRun> {
        let PreparedChange { config, change, survey, .. } = self.look(request).await?;
        let mut models = selection::estimate_defaults(request.model.as_ref(), &config.models)?;
        models.all_mut().for_each(|model| *model = model.with_given_price(&config));
        Ok(HuntDryRun::of(
            HuntPlan::draw(survey, None, &change, config.hunt, models.smallest_context(), self.sink)?,
            &models,
        ))
    }

    pub async fn hunt(&self, request: &HuntRequest<'_>) -> Result<CommandResult> {
        let post = self.pull_to_post_on(request)?;
        let PreparedChange { config, change, mut survey, distrusts_head } = self.look(request).await?;
        if survey.diffs.is_empty() {
            let report = Hunt::new(HuntPlan::empty(survey, config.hunt)).report(RunTotals::default());
            let unposted = self.post(post, &report).await;
            return Ok(CommandResult::Report { report: report.into(), fail_on: request.fail_on, unposted });
        }
        self.notice(format!("Hunting {}: {}.", survey.scope, count(survey.scope.files.len(), "file")));
        if let left_out @ 1.. = survey.scope.uncommitted_left_out.len() {
            self.notice(format!("Uncommitted changes in {} are not part of this hunt.", count(left_out, "file")));
        }
        let (mut models, reason) = self.backends.choose(request.model.as_ref(), &config.models)?;
        let recipe = recipe(&models, &config.hunt, request);
        let is_pull = survey.scope.kind == ScopeKind::PullRequest;
        let branch = if is_pull { Some(survey.scope.label.clone()) } else { self.repo.symbolic("HEAD")? };
        let remembers = !request.fresh && !request.is_trial && branch.is_some();
        let earlier = if remembers { self.earlier(branch.as_deref(), &recipe, &change, &mut survey)? } else { None };
        let proving = request.prove.then(|| self.proving(&config, &change.revisions)).transpose()?;
        let wants_proof =
            request.prove && earlier.iter().flat_map(|earlier| &earlier.open).any(|bug| bug.proof.is_none());
        let failures = self.backends.failed_jurors(&models, &config);
        if survey.diffs.is_empty() && !wants_proof {
            self.notice("Nothing is new since the last hunt, so no model is asked. --fresh hunts it all again.".into());
            models = Models::host();
        } else {
            self.notice(format!("Using {models}, since {reason}."));
        }
        self.backends.inspect(&mut models, &config).await?;
        let clients = self.backends.connect(&models, &config, &config.limits).await?;
        let mut plan = HuntPlan::draw(survey, earlier, &change, config.hunt, models.smallest_context(), self.sink)?;
        if !request.is_trial {
            plan.add_backlog(known_findings::of(&change, &plan.scope, distrusts_head)?);
        }
        plan.warn(models.doubts(), failures);
        plan.warnings.iter().for_each(|warning| self.notice(warning.clone()));
        if plan.shards.len() > 1 {
            self.notice(format!("The diff is cut into {} shards.", plan.shards.len()));
        }
        let proving = proving.map(|(settings, briefing)| {
            plan.briefing = Some(briefing);
            settings
        });

        let journal = self.journal()?;
        let run = Journal::new_run_id();
        let record = journal.record(&run);
        let _lock = record.lock()?;
        let backlog = (request.capture && !is_ci() && !is_pull).then(|| self.repo.root.to_string_lossy().into_owned());
        let HuntRequest { fail_on, is_trial, .. } = *request;
        let inputs = HuntInputs {
            revisions: change.revisions.clone(),
            models,
            fail_on,
            backlog,
            plan,
            recipe,
            is_trial,
            proving,
            post,
        };
        self.repo.pin(&run, &inputs.revisions)?;
        record.atomically(|| {
            record.create(&NewRun {
                kind: "hunt",
                title: &inputs.plan.scope.label,
                branch: branch.as_deref(),
                worktree: &self.repo.root,
            })?;
            record.put(INPUTS, &inputs)?;
            record.put(LIMITS, &config.limits)
        })?;
        self.carry_out(record, inputs, change, clients, &config.limits).await
    }

    /// The commits that a request would hunt, and how.
    pub(super) async fn recipe_of(&self, request: &HuntRequest<'_>) -> Result<(Revisions, String)> {
        let PreparedChange { config, change, .. } = self.look(request).await?;
        let (models, _) = self.backends.choose(request.model.as_ref(), &config.models)?;
        Ok((change.revisions, recipe(&models, &config.hunt, request)))
    }

    async fn look(&self, request: &HuntRequest<'_>) -> Result<PreparedChange> {
        let target = match request.scope.pull() {
            Some(number) => scope::pull(&self.repo, number, &GitHub::of(&self.repo)?.ends(number).await?)?,
            None => scope::resolve(&self.repo, &self.folder, &request.scope)?,
        };
        let distrusts_head = target.kind == ScopeKind::PullRequest || (is_ci() && target.kind != ScopeKind::Paths);
        let mut config = Config::load(self.project_settings(&target, distrusts_head)?.as_deref())?;
        config.warnings.iter().for_each(|warning| self.notice(warning.clone()));
        (request.settings)(&mut config.hunt);
        (request.limits)(&mut config.limits);
        config.hunt.check()?;
        config.limits.check()?;
        let change = Change::open(&self.repo, &target.revisions)?;
        let survey = ScopeDiffs::take(&target, &change, &config.hunt)?;
        Ok(PreparedChange { config, change, survey, distrusts_head })
    }

    fn project_settings(&self, target: &ResolvedScope, distrusts_head: bool) -> Result<Option<Vec<u8>>> {
        match &target.revisions.base {
            _ if !distrusts_head => config::read_if_present(&self.repo.root.join(config::PROJECT_FILE)),
            Some(base) => self.repo.file_at(base, config::PROJECT_FILE),
            None => Ok(None),
        }
    }

    fn proving(&self, config: &Config, Revisions { head, .. }: &Revisions) -> Result<(BugSettings, ProjectSummary)> {
        config.bug.check()?;
        Sandbox::choose(false)
            .map_err(|error| error.with_advice("A proof is always sandboxed: hunt without --prove."))?;
        let settings = testrun::with_deciding_variables(config.bug.clone());
        let briefing = ProjectSummary {
            layout: reproduce::layout(&Tree::open(&self.repo, head)?),
            command: settings.test.clone(),
        };
        Ok((settings, briefing))
    }

    fn pull_to_post_on(&self, request: &HuntRequest) -> Result<Option<u64>> {
        match request.scope.pull() {
            _ if !request.post => Ok(None),
            Some(number) => GitHub::of(&self.repo)?.require_token().map(|()| Some(number)),
            None => Err(Error::new(Code::Usage, "--post needs a pull request. Hunt pr:N.")),
        }
    }

    pub(super) fn notice(&self, message: String) {
        (self.sink)(&Event::notice(message));
    }
}

/// All that decides a verdict. A hunt builds only on one with the same.
fn recipe(models: &Models, settings: &HuntSettings, request: &HuntRequest) -> String {
    let settings = HuntSettings { exclude: Vec::new(), ..settings.clone() };
    text::digest(&json!([models.to_string(), settings, request.is_trial && request.prove]).to_string())
}
