//! Starting a hunt: everything that can be refused is refused before a run exists.

use serde_json::json;

use super::runs::{Conclusion, INPUTS, Inputs, LIMITS, Tune};
use super::{App, is_ci, known_findings};
use crate::agent::models::{self, Choice, Models};
use crate::config::{self, BugSettings, Config, HuntSettings, Limits};
use crate::error::{Code, Error, Result};
use crate::event::{Event, Totals};
use crate::finding::Severity;
use crate::github::GitHub;
use crate::hunt::scope::{self, Kind, Request, Target};
use crate::hunt::{Briefing, DryRun, Hunt, Plan, Survey};
use crate::journal::{Journal, NewRun};
use crate::process::sandbox::Sandbox;
use crate::repo::{Change, Revisions, Tree};
use crate::text::{self, count};
use crate::{reproduce, testrun};

#[derive(Clone)]
pub struct HuntRequest<'a> {
    pub scope: Request,
    pub model: Option<Choice>,
    pub settings: Tune<'a, HuntSettings>,
    pub limits: Tune<'a, Limits>,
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
    pub fn of(scope: Request, settings: Tune<'a, HuntSettings>, limits: Tune<'a, Limits>) -> Self {
        let (model, fail_on) = (None, None);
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
struct Look {
    config: Config,
    change: Change,
    survey: Survey,
    /// Settings and dropped findings are the base's, so that a change cannot silence its own review.
    distrusts_head: bool,
}

impl App<'_> {
    pub async fn dry_run(&self, request: &HuntRequest<'_>) -> Result<DryRun> {
        let Look { config, change, survey, .. } = self.look(request).await?;
        let mut models = models::estimate_defaults(request.model.as_ref(), &config.models)?;
        models.all_mut().for_each(|model| *model = model.with_given_price(&config));
        Ok(DryRun::of(Plan::draw(survey, None, &change, config.hunt, models.smallest_context(), self.sink)?, &models))
    }

    pub async fn hunt(&self, request: &HuntRequest<'_>) -> Result<Conclusion> {
        let post = self.pull_to_post_on(request)?;
        let Look { config, change, mut survey, distrusts_head } = self.look(request).await?;
        if survey.diffs.is_empty() {
            let report = Hunt::new(Plan::empty(survey, config.hunt)).report(Totals::default());
            let unposted = self.post(post, &report).await;
            return Ok(Conclusion::Report { report: report.into(), fail_on: request.fail_on, unposted });
        }
        self.notice(format!("Hunting {}: {}.", survey.scope, count(survey.scope.files.len(), "file")));
        if let left_out @ 1.. = survey.scope.uncommitted_left_out.len() {
            self.notice(format!("Uncommitted changes in {} are not part of this hunt.", count(left_out, "file")));
        }
        let (mut models, reason) = self.backends.choose(request.model.as_ref(), &config.models)?;
        let (recipe, is_pull) = (recipe(&models, &config.hunt, request), survey.scope.kind == Kind::PullRequest);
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
        self.backends.survey(&mut models, &config).await?;
        let clients = self.backends.connect(&models, &config, &config.limits).await?;
        let mut plan = Plan::draw(survey, earlier, &change, config.hunt, models.smallest_context(), self.sink)?;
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

        let (journal, run) = (self.journal()?, Journal::new_run_id());
        let record = journal.record(&run);
        let _lock = record.lock()?;
        let backlog = (request.capture && !is_ci() && !is_pull).then(|| self.repo.root.to_string_lossy().into_owned());
        let HuntRequest { fail_on, is_trial, .. } = *request;
        let inputs = Inputs {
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
        let Look { config, change, .. } = self.look(request).await?;
        let (models, _) = self.backends.choose(request.model.as_ref(), &config.models)?;
        Ok((change.revisions, recipe(&models, &config.hunt, request)))
    }

    async fn look(&self, request: &HuntRequest<'_>) -> Result<Look> {
        let target = match request.scope.pull() {
            Some(number) => scope::pull(&self.repo, number, &GitHub::of(&self.repo)?.ends(number).await?)?,
            None => scope::resolve(&self.repo, &self.folder, &request.scope)?,
        };
        let distrusts_head = target.kind == Kind::PullRequest || (is_ci() && target.kind != Kind::Paths);
        let mut config = Config::load(self.project_settings(&target, distrusts_head)?.as_deref())?;
        config.warnings.iter().for_each(|warning| self.notice(warning.clone()));
        (request.settings)(&mut config.hunt);
        (request.limits)(&mut config.limits);
        config.hunt.check()?;
        config.limits.check()?;
        let change = Change::open(&self.repo, &target.revisions)?;
        let survey = Survey::take(&target, &change, &config.hunt)?;
        Ok(Look { config, change, survey, distrusts_head })
    }

    fn project_settings(&self, target: &Target, distrusts_head: bool) -> Result<Option<Vec<u8>>> {
        match &target.revisions.base {
            _ if !distrusts_head => config::read_if_present(&self.repo.root.join(config::PROJECT_FILE)),
            Some(base) => self.repo.file_at(base, config::PROJECT_FILE),
            None => Ok(None),
        }
    }

    fn proving(&self, config: &Config, Revisions { head, .. }: &Revisions) -> Result<(BugSettings, Briefing)> {
        config.bug.check()?;
        Sandbox::choose(false).map_err(|error| error.then("A proof is always sandboxed: hunt without --prove."))?;
        let settings = testrun::with_deciding_variables(config.bug.clone());
        let briefing =
            Briefing { layout: reproduce::layout(&Tree::open(&self.repo, head)?), command: settings.test.clone() };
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
