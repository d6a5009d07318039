//! Runs one command that was typed in the editor, and sends back its progress and its report.

use agent_client_protocol::Client;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    ContentBlock, ContentChunk, PermissionOption, PermissionOptionKind, RequestPermissionOutcome,
    RequestPermissionRequest, SessionId, SessionNotification, SessionUpdate, ToolCall, ToolCallStatus, ToolCallUpdate,
    ToolCallUpdateFields,
};
use bugjury_backlog::store::BacklogCommands;
use bugjury_core::error::Result;
use bugjury_core::markdown::prose;
use bugjury_core::text::fenced;
use bugjury_engine::context::{CommandContext, OutsideGit};
use bugjury_workflows::bug::report::BugReport;
use bugjury_workflows::bug::{BatchAnswer, BatchChoice, BugDecision, Rewording, answer_all, decide, land_all};
use tokio_util::sync::CancellationToken;

use super::commands::{self, EditorCommand};
use crate::app::dispatch::{ServerSettings, run_blocking};
use crate::app::requests::BugParams;
use crate::app::{self, CommandResult, runs};
use crate::render::progress::Progress;
use crate::render::{backlog, batch, bug, markdown, rules, terminal};
use crate::views;

const YES: &str = "confirm";
const SKIP: &str = "skip";

pub struct PromptTurn {
    pub settings: ServerSettings,
    pub stop: CancellationToken,
    pub session: SessionId,
    pub connection: ConnectionTo<Client>,
}

impl PromptTurn {
    pub async fn run(&self, typed: &str) {
        match commands::parse(typed) {
            Ok(command) => {
                if let Err(error) = self.execute(command).await {
                    self.send_message(format!("`{}`: {}", error.code, prose(&error.message)));
                }
            }
            Err(help) => self.send_message(help),
        }
    }

    async fn execute(&self, command: EditorCommand) -> Result<()> {
        let git_only = OutsideGit::Refuse;
        let mut result = match command {
            EditorCommand::Hunt(params) => {
                self.work("Hunt", git_only, async |context, settings| params.run(context, settings).await).await
            }
            EditorCommand::Recon(params) => {
                self.work("Recon", OutsideGit::Create, async |context, settings| params.run(context, settings).await)
                    .await
            }
            EditorCommand::Bug(params) => {
                self.work("Reproduce", git_only, async |context, settings| params.record(context, settings).await).await
            }
            EditorCommand::Continue { bug, again } => {
                self.work("Continue", git_only, async move |context, settings| {
                    BugParams { again, ..BugParams::default() }.continue_bug(&bug, context, settings).await
                })
                .await
            }
            EditorCommand::Reword { bug, symptom, expected, unchanged } => {
                self.decide("Reword", bug, BugDecision::Reword(Rewording { current: symptom, expected, unchanged }))
                    .await
            }
            EditorCommand::Land { bug: Some(bug), .. } => {
                self.decide("Land", bug, BugDecision::Land { onto: None }).await
            }
            EditorCommand::Land { bug: None, .. } => {
                self.work("Land", git_only, async |context, settings| {
                    Ok(land_all(context, None, None, &settings.options(None)).await?.into())
                })
                .await
            }
            EditorCommand::Rules => {
                self.work("Draft rules", git_only, async |context, settings| {
                    app::rules::suggest(context, settings.model.clone(), &*settings.limits).await
                })
                .await
            }
            EditorCommand::Resume { run } => {
                self.work("Resume", OutsideGit::UseExisting, async move |context, settings| {
                    runs::resume(context, &run, &*settings.limits, None).await
                })
                .await
            }
            EditorCommand::Backlog(request) => {
                let folder = self.settings.folder.clone();
                let result = run_blocking(move || request.run(&BacklogCommands::open(&folder)?)).await?;
                self.send_message(fenced(&backlog::result(&result)));
                result.problems().iter().for_each(|problem| self.send_message(prose(&problem.error.message)));
                return Ok(());
            }
            EditorCommand::Status => {
                let overview = self
                    .settings
                    .on_own_thread(git_only, &self.stop, drop, async |context, _| views::list_bugs(context))
                    .await;
                return overview.map(|overview| self.send_message(fenced(&bug::status(&overview))));
            }
        }?;
        loop {
            self.send_message(match &result {
                CommandResult::Hunt(hunt) => markdown::report(&hunt.report),
                CommandResult::Recon(report) => report.markdown(),
                CommandResult::Bug(report) => fenced(&bug::report(report)),
                CommandResult::Batch(result) => result
                    .hunt
                    .iter()
                    .map(markdown::report)
                    .chain([fenced(&batch::report(&result.batch))])
                    .collect::<Vec<_>>()
                    .join("\n"),
                CommandResult::Rules(report) => fenced(&rules::report(report)),
                CommandResult::Waiting(waiting) => fenced(&terminal::waiting(waiting)),
            });
            let mut answers = Vec::new();
            for report in result.awaiting_confirmation() {
                let digest = report.digest.clone().unwrap_or_default();
                answers.extend(self.ask_to_confirm(report).await.map(|choice| BatchAnswer {
                    bug: report.bug.clone(),
                    digest,
                    choice,
                }));
            }
            result = match (&result, &answers[..]) {
                (_, []) => return Ok(()),
                (CommandResult::Bug(_), [BatchAnswer { bug, digest, choice: BatchChoice::Accept }]) => {
                    self.decide("Fix", bug.clone(), BugDecision::Confirm { digest: digest.clone() }).await?
                }
                _ => {
                    self.work("Fix", git_only, async move |context, settings| {
                        Ok(answer_all(context, answers, &settings.options(None)).await?.into())
                    })
                    .await?
                }
            };
        }
    }

    async fn decide(&self, title: &str, bug: String, decision: BugDecision) -> Result<CommandResult> {
        self.work(title, OutsideGit::Refuse, async move |context, settings| {
            Ok(decide(context, &bug, decision, &settings.options(None)).await?.into())
        })
        .await
    }

    /// Asks the user to confirm a bug's tests. "Always allow" is never offered, since each yes applies to one set of
    /// tests.
    async fn ask_to_confirm(&self, report: &BugReport) -> Option<BatchChoice> {
        let shown = ContentBlock::from(fenced(&bug::report(report)));
        let about = ToolCallUpdateFields::new()
            .title("Do these tests show the bug that you meant?")
            .content(vec![shown.into()]);
        let mut options = vec![
            PermissionOption::new(YES, "Yes, freeze them and fix the bug", PermissionOptionKind::AllowOnce),
            PermissionOption::new("later", "Not now", PermissionOptionKind::RejectOnce),
        ];
        options.extend(
            report
                .is_draft()
                .then(|| PermissionOption::new(SKIP, "Skip this finding", PermissionOptionKind::RejectOnce)),
        );
        let id = format!("confirm-{:08x}", fastrand::u32(..));
        let request = RequestPermissionRequest::new(self.session.clone(), ToolCallUpdate::new(id, about), options);
        let reply = self.stop.run_until_cancelled(self.connection.send_request(request).block_task()).await;
        match reply?.ok()?.outcome {
            RequestPermissionOutcome::Selected(chosen) if &*chosen.option_id.0 == YES => Some(BatchChoice::Accept),
            RequestPermissionOutcome::Selected(chosen) if &*chosen.option_id.0 == SKIP => Some(BatchChoice::Skip),
            _ => None,
        }
    }

    /// Runs `work` and shows it in the editor as a tool call, whose content is the newest line of progress.
    async fn work(
        &self,
        title: &str,
        outside: OutsideGit,
        work: impl AsyncFnOnce(&CommandContext<'_>, &ServerSettings) -> Result<CommandResult> + Send + 'static,
    ) -> Result<CommandResult> {
        let id = format!("work-{:08x}", fastrand::u32(..));
        let mut progress = Progress::remote();
        let update = |fields| self.update(SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(id.clone(), fields)));
        self.update(SessionUpdate::ToolCall(ToolCall::new(id.clone(), title).status(ToolCallStatus::InProgress)));
        let on_event = |event| {
            if let Some(line) = progress.narrate(&event) {
                update(ToolCallUpdateFields::new().content(vec![ContentBlock::from(prose(&line)).into()]));
            }
        };
        let done = self.settings.on_own_thread(outside, &self.stop, on_event, work).await;
        let status = if done.is_ok() { ToolCallStatus::Completed } else { ToolCallStatus::Failed };
        update(ToolCallUpdateFields::new().status(status));
        done
    }

    fn send_message(&self, markdown: String) {
        self.update(SessionUpdate::AgentMessageChunk(ContentChunk::new(format!("{}\n\n", markdown.trim_end()).into())));
    }

    /// Sends an update. Errors are ignored, so that the run still ends cleanly if the editor is gone.
    fn update(&self, update: SessionUpdate) {
        self.connection.send_notification(SessionNotification::new(self.session.clone(), update)).ok();
    }
}
