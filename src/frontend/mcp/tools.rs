//! Defines the MCP tools and handles calls to them. Each is named after its command.

use std::sync::Arc;

use bugjury_backlog::store::{BacklogCommands, ItemEdit, ItemList, ItemStatus, ItemWithBody, Priority};
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::finding::Severity;
use bugjury_engine::context::OutsideGit;
use bugjury_engine::run::{AnswerReceipt, Submission, TestOutput, WaitingRun};
use bugjury_testrun::experiment::ExperimentResult;
use bugjury_workflows::bug::report::BugReport;
use bugjury_workflows::hunt::experiment::CheckReport;
use bugjury_workflows::hunt::report::HuntReport;
use bugjury_workflows::recon::report::ReconReport;
use bugjury_workflows::rule_drafting::RulesReport;
use rmcp::model::{CallToolResponse, JsonObject, Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::Deserialize;

use super::batch_decisions;
use super::decisions::{self, DecisionKind};
use super::request::{McpRequest, command_result, result};
use crate::app::backlog::{BacklogRequest, ItemIds, ItemRuling};
use crate::app::check::check;
use crate::app::dispatch::run_blocking;
use crate::app::requests::{BugParams, HuntParams, ReconParams};
use crate::app::{BatchResult, rules, runs};
use crate::render::json::Versioned;
use crate::views::{self, BugList, RunList};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Nothing {}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CheckCall {
    /// A finding's id, or a backlog item's
    id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RulesCall {
    /// As for hunt
    model: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct BugCall {
    #[serde(default)]
    action: BugAction,
    /// Its id, its slug or its finding's id, for every action but record and check
    bug: Option<String>,
    /// For confirm and land, in place of `bug`: every bug that waits for that
    #[serde(default)]
    all: bool,
    /// For check: PATH::NAME, one for each expected statement
    #[serde(default)]
    tests: Vec<String>,
    #[serde(flatten)]
    ask: BugParams,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum BugAction {
    #[default]
    Record,
    Check,
    Show,
    Run,
    Confirm,
    Rule,
    Keep,
    Land,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct BacklogCall {
    #[serde(default)]
    action: BacklogAction,
    /// An item's id, or a part of one
    id: Option<String>,
    /// For a change to several items. If one is wrong, nothing is changed
    #[serde(default)]
    ids: Vec<String>,
    /// For list: words in the title, file, area or id, or a FILE:LINE
    search: Option<String>,
    /// For list: closed items too
    #[serde(default)]
    all: bool,
    /// For new and edit
    title: Option<String>,
    /// For new, edit and accept
    severity: Option<Severity>,
    /// For list and edit
    status: Option<ItemStatus>,
    /// For new and edit: such as fix, feature or debt
    #[serde(rename = "type")]
    kind: Option<String>,
    /// For list, new and edit
    area: Option<String>,
    /// For edit: FILE or FILE:LINE
    place: Option<String>,
    /// For edit: the item's text, in Markdown
    body: Option<String>,
    /// For done, drop, reject and reopen
    reason: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum BacklogAction {
    #[default]
    List,
    Review,
    Show,
    New,
    Edit,
    Done,
    Drop,
    Reopen,
    Accept,
    Reject,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RunsCall {
    #[serde(default)]
    action: RunsAction,
    /// An id, a prefix of one, or last
    run: Option<String>,
    /// For answer, test and experiment
    call: Option<String>,
    /// For answer: the JSON that the call's prompt file asks for
    answer: Option<serde_json::Map<String, serde_json::Value>>,
    /// For answer: why the call failed
    failed: Option<String>,
    /// For experiment: the JSON that the call's prompt file describes
    experiment: Option<serde_json::Map<String, serde_json::Value>>,
    /// For test: PATH::NAME or PATH
    #[serde(default)]
    tests: Vec<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum RunsAction {
    #[default]
    List,
    Pending,
    Answer,
    Test,
    Experiment,
    Resume,
    Replay,
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
#[expect(dead_code, reason = "it only has a schema")]
enum Either<A, B> {
    One(A),
    Other(B),
}

type AnyReport = Either<Either<HuntReport, ReconReport>, Either<Either<BugReport, BatchResult>, RulesReport>>;
type CallResponse = Either<AnswerReceipt, Either<TestOutput, ExperimentResult>>;

fn schema<T: JsonSchema>() -> JsonObject {
    let mut schema = schemars::schema_for!(T).as_object().cloned().unwrap_or_default();
    schema.entry("properties").or_insert_with(|| JsonObject::new().into());
    schema
}

fn tool<In: JsonSchema, Out: JsonSchema>(name: &'static str, is_read_only: bool, description: &'static str) -> Tool {
    let hints = ToolAnnotations::new().read_only(is_read_only).destructive(false);
    Tool::new(name, description, schema::<In>())
        .with_raw_output_schema(Arc::new(schema::<Versioned<Out>>()))
        .with_annotations(hints)
}

pub fn all() -> Vec<Tool> {
    vec![
        tool::<HuntParams, Either<Either<HuntReport, BatchResult>, WaitingRun>>(
            "hunt",
            false,
            "Hunt for real bugs in a branch, commit, pull or merge request, uncommitted work or files. A script is run before and after \
             the change to show each finding, and a jury tries to disprove it. Those that survive go to the backlog. It takes \
             minutes.",
        ),
        tool::<CheckCall, CheckReport>(
            "check",
            true,
            "Run a finding's experiment on the working tree, in the sandbox and with no model, to see whether the bug is gone.",
        ),
        tool::<ReconParams, Either<ReconReport, WaitingRun>>(
            "recon",
            true,
            "Answer a question about a codebase that is too big to read, with checked citations. Use it only when the user \
             asks for a recon.",
        ),
        tool::<BugCall, Either<Either<BugReport, BatchResult>, WaitingRun>>(
            "bug",
            false,
            "Take a bug from the user's words, or from a finding's id alone, to a verified fix. `record` starts one, `run` takes it further, and `check` only \
             judges a patch by tests. `confirm`, `rule`, `keep` and `land` put that decision to the user. You cannot make it: \
             if they cannot be asked here, give them the command in `next`.",
        ),
        tool::<Nothing, BugList>("status", true, "List the bugs that wait for the user, and what they must type."),
        tool::<BacklogCall, Either<ItemList, ItemWithBody>>(
            "backlog",
            false,
            "List, search, show, add, edit, close or reopen findings. `review` lists proposals, for `accept` or `reject`. \
             Drop, reject or reopen only what the user tells you to.",
        ),
        tool::<RulesCall, Either<RulesReport, WaitingRun>>(
            "rules",
            false,
            "Draft review rules from the reasons for which findings were dropped or dismissed, into .bugjury/rules.md. The \
             user edits and commits them.",
        ),
        tool::<RunsCall, Either<Either<RunList, WaitingRun>, Either<AnyReport, CallResponse>>>(
            "runs",
            false,
            "List runs, continue one with `resume`, or get its report with `replay`. With the model `host`, `pending` lists \
             the calls that wait, and a sub-agent uses `answer`, `test` and `experiment`.",
        ),
    ]
}

fn required<T>(value: Option<T>, name: &str) -> Result<T> {
    value.ok_or_else(|| Error::new(Code::Usage, format!("This action needs `{name}`.")))
}

/// Runs the tool that the request names. Returns `None` if there is no such tool.
pub async fn call(request: &McpRequest<'_>) -> Result<Option<CallToolResponse>> {
    Ok(Some(match &*request.params.name {
        "hunt" => {
            let ask: HuntParams = request.arguments()?;
            let done = request.work(OutsideGit::Refuse, async |context, settings| ask.run(context, settings).await);
            command_result(&done.await?).into()
        }
        "check" => {
            let CheckCall { id } = request.arguments()?;
            result(&request.work(OutsideGit::Refuse, async move |context, _| check(context, &id, false)).await?).into()
        }
        "recon" => {
            let ask: ReconParams = request.arguments()?;
            let done = request.work(OutsideGit::Create, async |context, settings| ask.run(context, settings).await);
            command_result(&done.await?).into()
        }
        "status" => {
            result(&request.work(OutsideGit::Refuse, async |context, _| views::list_bugs(context)).await?).into()
        }
        "bug" => bug(request, request.arguments()?).await?,
        "backlog" => {
            let asked = backlog_request(request.arguments()?)?;
            let folder = request.settings.folder.clone();
            result(&run_blocking(move || asked.run(&BacklogCommands::open(&folder)?)).await?).into()
        }
        "rules" => {
            let RulesCall { model } = request.arguments()?;
            let done = request.work(OutsideGit::Refuse, async |context, settings| {
                rules::suggest(context, settings.model_choice(model), &*settings.limits).await
            });
            command_result(&done.await?).into()
        }
        "runs" => runs(request, request.arguments()?).await?,
        _ => return Ok(None),
    }))
}

async fn bug(request: &McpRequest<'_>, BugCall { action, bug, all, tests, ask }: BugCall) -> Result<CallToolResponse> {
    if !tests.is_empty() && !matches!(action, BugAction::Check) {
        return Err(Error::new(
            Code::Usage,
            "`tests` is for check alone. To name a bug's own tests, the user runs `bugjury bug --test`.",
        ));
    }
    let bug = required(bug, "bug");
    let outside = OutsideGit::Refuse;
    let result = match action {
        BugAction::Record => request.work(outside, async |context, settings| ask.record(context, settings).await).await,
        BugAction::Check => {
            request.work(outside, async |context, settings| ask.check(tests, context, settings).await).await
        }
        BugAction::Run => {
            request.work(outside, async |context, settings| ask.continue_bug(&bug?, context, settings).await).await
        }
        BugAction::Show => {
            let report = request.work(outside, async |context, _| views::bug_report(context, &bug?)).await?;
            return Ok(result(&report).into());
        }
        BugAction::Confirm if all => return batch_decisions::confirm(request, Vec::new()).await,
        BugAction::Land if all => return batch_decisions::land(request).await,
        BugAction::Confirm => return decisions::decide(request, bug?, DecisionKind::Confirm).await,
        BugAction::Rule => return decisions::decide(request, bug?, DecisionKind::Rule).await,
        BugAction::Keep => return decisions::decide(request, bug?, DecisionKind::Keep).await,
        BugAction::Land => return decisions::decide(request, bug?, DecisionKind::Land).await,
    };
    Ok(command_result(&result?).into())
}

fn backlog_request(call: BacklogCall) -> Result<BacklogRequest> {
    let BacklogCall { action, id, ids, search, all, title, severity, status, kind, area, place, body, reason } = call;
    let ids: Vec<_> = id.iter().cloned().chain(ids).collect();
    let ids = required((!ids.is_empty()).then_some(ItemIds { ids }), "id");
    let priority = severity.map(Priority::from);
    Ok(match action {
        BacklogAction::List => BacklogRequest::List {
            all,
            priority: Vec::new(),
            status: Vec::from_iter(status),
            area: Vec::from_iter(area),
            search,
        },
        BacklogAction::Review => BacklogRequest::Review,
        BacklogAction::Show => BacklogRequest::Show { id: required(id, "id")? },
        BacklogAction::New => BacklogRequest::New {
            title: required(title, "title")?,
            kind: kind.unwrap_or_else(|| "fix".into()),
            area: area.unwrap_or_else(|| "general".into()),
            priority: priority.unwrap_or(Priority::P2),
            provenance_source: "mcp".into(),
            provenance_ref: None,
        },
        BacklogAction::Edit => {
            BacklogRequest::Edit { ids: ids?, edit: ItemEdit { title, priority, status, kind, area, place, body } }
        }
        BacklogAction::Done => BacklogRequest::Done(ItemRuling { ids: ids?, reason }),
        BacklogAction::Drop => BacklogRequest::Drop(ItemRuling { ids: ids?, reason }),
        BacklogAction::Reopen => BacklogRequest::Reopen(ItemRuling { ids: ids?, reason }),
        BacklogAction::Reject => BacklogRequest::Reject(ItemRuling { ids: ids?, reason }),
        BacklogAction::Accept => BacklogRequest::Accept { ids: ids?, severity: required(severity, "severity")? },
    })
}

async fn runs(
    request: &McpRequest<'_>,
    RunsCall { action, run, call, answer, failed, experiment, tests }: RunsCall,
) -> Result<CallToolResponse> {
    let run = required(run, "run");
    let call = required(call, "call");
    let done = request.work(OutsideGit::UseExisting, async move |context, settings| {
        Ok(match action {
            RunsAction::List => result(&views::run_list(context)?),
            RunsAction::Pending => result(&runs::pending(context, &run?)?),
            RunsAction::Answer => {
                let answer = answer.map(|answer| Submission::Answer(serde_json::Value::from(answer).to_string()));
                result(&runs::answer(
                    context,
                    &run?,
                    &call?,
                    required(failed.map(Submission::Failed).or(answer), "answer")?,
                )?)
            }
            RunsAction::Test => result(&runs::test(context, &run?, &call?, &tests)?),
            RunsAction::Experiment => {
                result(&runs::experiment(context, &run?, &call?, &required(experiment, "experiment")?.into())?)
            }
            RunsAction::Resume => command_result(&runs::resume(context, &run?, &*settings.limits, None).await?),
            RunsAction::Replay => command_result(&runs::replay(context, &run?, None)?),
        })
    });
    Ok(done.await?.into())
}
