//! The requests that an agent, an editor or the web page may make. A request cannot leave the project or the sandbox,
//! or exceed the user's limits.

use std::io::Read;

use bugjury_core::config::{Effort, HuntSettings};
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::paths::file_name;
use bugjury_engine::context::CommandContext;
use bugjury_engine::model::ModelChoice;
use bugjury_workflows::bug::frozen_tests::MAX_PATCH_BYTES;
use bugjury_workflows::bug::{self, BugDecision, BugOptions, NewBug, Triad, UserInput, UserPatch};
use bugjury_workflows::hunt::HuntRequest;
use bugjury_workflows::hunt::scope::ScopeRequest;
use bugjury_workflows::recon::{self, Question, ReconMode, ReconRequest};
use schemars::JsonSchema;
use serde::Deserialize;

use super::bug_origin::{Background, record_bug};
use super::dispatch::ServerSettings;
use super::fixing;
use super::result::CommandResult;

#[derive(Deserialize, JsonSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct HuntParams {
    /// A range (A...B), one commit, a pull request (pr:N), or paths. With none, the current branch
    #[serde(default)]
    pub scope: Vec<String>,
    /// The branch that this one will be merged into
    #[arg(long)]
    pub base: Option<String>,
    /// Hunt the index
    #[arg(long)]
    #[serde(default)]
    pub staged: bool,
    /// Hunt the working tree's changes
    #[arg(long)]
    #[serde(default)]
    pub uncommitted: bool,
    /// Hunt the branch and the working tree together
    #[arg(long)]
    #[serde(default)]
    pub with_uncommitted: bool,
    /// Have a test written for each bug, and run it in the sandbox
    #[arg(long)]
    #[serde(default)]
    pub prove: bool,
    /// Have a small fix suggested for each shown bug, and checked by running it
    #[arg(long)]
    #[serde(default)]
    pub suggest: bool,
    /// Go on to draft each bug's statements and test, for the user to confirm. Choose it only if they want fixes
    #[arg(long)]
    #[serde(default)]
    pub fix: bool,
    /// Build on no earlier hunt
    #[arg(long)]
    #[serde(default)]
    pub fresh: bool,
    /// What the change is meant to do
    #[arg(long)]
    pub context: Option<String>,
    /// Thorough costs many times as much. Choose it only if the user does
    #[arg(long)]
    pub effort: Option<Effort>,
    /// Run no experiments
    #[arg(long)]
    #[serde(default)]
    pub read_only: bool,
    /// Such as anthropic or claude. With host, your own sub-agents answer the calls
    #[arg(long)]
    pub model: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReconParams {
    pub question: String,
    /// A needle finds particular places, and a survey draws a map. With none, the wording must tell
    pub mode: Option<ReconMode>,
    /// Files or folders to keep to
    #[serde(default)]
    pub paths: Vec<String>,
    /// As for hunt. With none, the symbol index answers alone
    pub model: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema, clap::Args)]
#[serde(default)]
pub struct BugParams {
    /// What happens, in the user's own words
    pub symptom: Option<String>,
    /// What should happen, in the user's own words
    #[arg(long)]
    pub expected: Vec<String>,
    /// What must stay as it is
    #[arg(long)]
    pub unchanged: Vec<String>,
    /// A finding or a backlog item, as background. With no words of the user's, they are drafted from it
    #[arg(long)]
    pub from: Option<String>,
    /// A fix to judge: a patch file inside the project, or pr:N
    #[arg(long)]
    pub candidate: Option<String>,
    /// For run: drop the fix, and make it again on HEAD against the same tests
    #[arg(skip)]
    pub again: bool,
    /// With tests: a crash of the code under test is the bug
    #[arg(skip)]
    pub crashes: bool,
    /// As for hunt
    #[arg(long)]
    pub model: Option<String>,
}

impl ServerSettings {
    /// Returns the model that a request asked for, or else the server's own.
    pub fn model_choice(&self, asked: Option<String>) -> Option<ModelChoice> {
        asked.map(|spec| ModelChoice { spec, setting: "the request's model".into() }).or_else(|| self.model.clone())
    }

    /// Returns the options for a request about a bug. A request can never turn the sandbox off.
    pub fn options(&self, model: Option<String>) -> BugOptions<'_> {
        BugOptions {
            model: self.model_choice(model),
            no_sandbox: false,
            no_run: false,
            settings: &|_| {},
            limits: &*self.limits,
        }
    }
}

impl HuntParams {
    pub async fn run(self, context: &CommandContext<'_>, settings: &ServerSettings) -> Result<CommandResult> {
        let Self {
            scope,
            base,
            staged,
            uncommitted,
            with_uncommitted,
            prove,
            suggest,
            fix,
            fresh,
            context: intent,
            effort,
            read_only,
            model,
        } = self;
        let scope = match (staged, uncommitted, scope.is_empty(), base.is_some() || with_uncommitted) {
            (true, false, true, false) => ScopeRequest::Staged,
            (false, true, true, false) => ScopeRequest::Uncommitted,
            (false, false, false, false) if !scope.iter().any(String::is_empty) => ScopeRequest::Words(scope),
            (false, false, true, _) => ScopeRequest::Branch { base, with_uncommitted },
            _ => {
                return Err(Error::new(
                    Code::Usage,
                    "Name one thing to hunt: a scope, the index, uncommitted work or the branch.",
                ));
            }
        };
        let overrides = |hunt: &mut HuntSettings| {
            hunt.effort = effort.or(settings.effort).unwrap_or(hunt.effort);
            hunt.read_only |= read_only || settings.read_only;
        };
        let request = HuntRequest {
            context: intent.unwrap_or_default(),
            model: settings.model_choice(model),
            prove,
            suggest,
            fix,
            fresh,
            ..HuntRequest::of(scope, &overrides, &*settings.limits)
        };
        fixing::hunt(context, &request).await
    }
}

impl ReconParams {
    pub async fn run(self, context: &CommandContext<'_>, settings: &ServerSettings) -> Result<CommandResult> {
        let question = Question::new(&self.question, self.mode)?;
        let model = settings.model_choice(self.model);
        Ok(recon::start(
            context,
            &ReconRequest { question, paths: &self.paths, out: None, model, limits: &*settings.limits },
        )
        .await?
        .into())
    }
}

impl BugParams {
    pub async fn record(self, context: &CommandContext<'_>, settings: &ServerSettings) -> Result<CommandResult> {
        let has_words = self.symptom.is_some() || !self.expected.is_empty() || !self.unchanged.is_empty();
        if let Some(id) = self.from.as_ref().filter(|_| !has_words && self.candidate.is_none()) {
            let finding = fixing::to_fix(context, id, None).await?;
            return Ok(bug::fix_finding(context, finding, &settings.options(self.model)).await?.into());
        }
        let new =
            NewBug { triad: self.triad()?, slug: None, is_plain: false, input: self.user_input(context, Vec::new())? };
        record_bug(context, new, Background { issue: None, from: self.from }, &settings.options(self.model)).await
    }

    pub async fn continue_bug(
        self,
        bug: &str,
        context: &CommandContext<'_>,
        settings: &ServerSettings,
    ) -> Result<CommandResult> {
        let decision = BugDecision::Run { input: self.user_input(context, Vec::new())?, again: self.again };
        Ok(bug::decide(context, bug, decision, &settings.options(self.model)).await?.into())
    }

    /// Judges a fix without recording a bug. Only this request may name tests, because on a recorded bug, naming a test
    /// counts as the user's confirmation of it.
    pub async fn check(
        self,
        tests: Vec<String>,
        context: &CommandContext<'_>,
        settings: &ServerSettings,
    ) -> Result<CommandResult> {
        Ok(CommandResult::Bug(
            bug::check_only(context, self.triad()?, &self.user_input(context, tests)?, &settings.options(None))
                .await?
                .into(),
        ))
    }

    pub fn triad(&self) -> Result<Triad> {
        Triad::new(self.symptom.as_deref().unwrap_or_default(), &self.expected, &self.unchanged)
    }

    /// Reads the candidate fix, and pairs it with `tests`. Only the user may name tests for a recorded bug.
    pub fn user_input(&self, context: &CommandContext, tests: Vec<String>) -> Result<UserInput> {
        let read = |name: &String| {
            if let Some(number) = name.strip_prefix("pr:").and_then(|number| number.parse().ok()) {
                return Ok(UserPatch::Pull(number));
            }
            let refused = || {
                Error::new(
                    Code::BugCandidateApply,
                    format!("{name} is no file inside the project. Save the patch there."),
                )
            };
            let path = context
                .folder
                .join(name)
                .canonicalize()
                .ok()
                .filter(|path| path.starts_with(&context.repo.root) && path.is_file());
            let path = path.ok_or_else(refused)?;
            let mut bytes = Vec::new();
            let read = std::fs::File::open(&path)
                .and_then(|file| file.take(MAX_PATCH_BYTES as u64 + 1).read_to_end(&mut bytes));
            read.map(|_| UserPatch::Patch { name: file_name(name).to_owned(), bytes }).map_err(Error::io("read", &path))
        };
        Ok(UserInput { tests, crashes: self.crashes, candidate: self.candidate.as_ref().map(read).transpose()? })
    }
}
