//! Starts a recon. Everything that can be rejected is checked before a run is recorded.

use std::path::PathBuf;

use bugjury_core::config::{Config, Limits, Overrides};
use bugjury_core::error::Result;
use bugjury_core::git::{Change, Revisions};
use bugjury_core::text::{self, count};
use bugjury_engine::context::CommandContext;
use bugjury_engine::journal::Journal;
use bugjury_engine::model::ModelChoice;
use bugjury_engine::run::{Run, RunEnd, RunLabel};

use super::artifacts::{Artifacts, default_parent};
use super::index_answers;
use super::indexed_project::IndexedProject;
use super::inputs::ReconInputs;
use super::plan::ReconPlan;
use super::question::Question;
use super::report::{ReconDryRun, ReconReport};
use super::workflow::ReconResults;

/// With fewer files, indexing is over before a notice could be read.
const MANY_FILES: usize = 1000;

pub struct ReconRequest<'a> {
    pub question: Question,
    pub paths: &'a [String],
    /// The folder in which the recon's output folder is created.
    pub out: Option<PathBuf>,
    pub model: Option<ModelChoice>,
    pub limits: Overrides<'a, Limits>,
}

pub fn dry_run(context: &CommandContext, request: &ReconRequest) -> Result<ReconDryRun> {
    Ok(ReconPlan::without_scouts(request.question.clone(), &index_project(context, request)?).dry_run())
}

/// Plans a recon, records it as a run, and drives that run. With no model, the index answers and there is no run.
pub async fn start(context: &CommandContext<'_>, request: &ReconRequest<'_>) -> Result<RunEnd<ReconReport>> {
    let mut config = Config::of_project(&context.repo.root)?;
    config.warnings.iter().for_each(|warning| context.notice(warning.clone()));
    (request.limits)(&mut config.limits);
    config.limits.check()?;
    let project = index_project(context, request)?;
    let plan = ReconPlan::without_scouts(request.question.clone(), &project);
    let parent = request.out.as_ref().map_or(default_parent(&context.repo), |out| context.folder.join(out));
    let model_spec = request.model.as_ref().map(|choice| &choice.spec).or(config.models.deep.as_ref());
    if model_spec.is_some_and(|spec| spec == "none") {
        let artifacts = Artifacts::create(&parent, &plan.question)?;
        let report = plan.report_from_index(&project, artifacts.name())?;
        if request.out.is_none() {
            index_answers::store(&artifacts, &report)?;
        }
        return artifacts.write(&report, &ReconResults::default()).map(|()| RunEnd::Reported(report));
    }
    let (mut models, reason) = context
        .backends
        .choose(request.model.as_ref(), &config.models)
        .map_err(|error| error.with_advice("--model none answers from the index alone."))?;
    plan.dry_run().lines().into_iter().for_each(|line| context.notice(line));
    models.jury.clear();
    context.notice(format!("Using {models}, since {reason}."));
    context.backends.inspect(&mut models, &config).await?;
    let clients = context.backends.connect(&models, &config, &config.limits).await?;
    let plan = plan.for_models(&project, [models.fast.context, models.deep.context], !models.fast.is_host())?;

    let revisions = Revisions { base: Some(project.commit.clone()), head: project.commit.clone() };
    // Freeing a large index takes as long as recording the run, so another thread does it.
    std::thread::spawn(|| drop(project.files));
    let change = Change::none(&context.repo, &revisions, project.snapshot);
    let inputs = ReconInputs { revisions, models, artifacts: Artifacts::create(&parent, &plan.question)?.name(), plan };
    let label = RunLabel {
        id: Journal::new_run_id(),
        title: text::clip(&inputs.plan.question.text, 120).into_owned(),
        branch: context.repo.symbolic("HEAD")?,
    };
    let run = Run::create(context, label, inputs, config.limits)?;
    Ok(run.drive(clients, change).await?.map(|reported| reported.report))
}

fn index_project(context: &CommandContext, request: &ReconRequest) -> Result<IndexedProject> {
    let hint = "Put the whole question in quotes, and any paths after it.";
    let paths = request.paths.iter().map(|word| context.repo.path_of(&context.folder, word, hint));
    IndexedProject::build(&context.repo, paths.collect::<Result<_>>()?, |files| {
        if files >= MANY_FILES {
            context.notice(format!("Indexing {}.", count(files, "file")));
        }
    })
}
