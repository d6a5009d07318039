//! The `bugjury schema` command, which prints the JSON Schema of each output.

use bugjury_backlog::capture::SweepReport;
use bugjury_backlog::store::{ImportReport, ItemList, ItemWithBody, SyncReport};
use bugjury_core::event::Event;
use bugjury_engine::run::{AnswerReceipt, TestOutput, WaitingRun};
use bugjury_testrun::experiment::ExperimentResult;
use bugjury_workflows::bug::attest::Audit;
use bugjury_workflows::bug::report::BugReport;
use bugjury_workflows::hunt::HuntDryRun;
use bugjury_workflows::hunt::experiment::CheckReport;
use bugjury_workflows::hunt::report::HuntReport;
use bugjury_workflows::recon::report::{ReconDryRun, ReconReport};
use bugjury_workflows::rule_drafting::RulesReport;
use schemars::schema_for;
use serde_json::Value;

use crate::app::BatchResult;
use crate::app::prune::PruneReport;
use crate::eval::{Evaluation, WaitingEvaluation};
use crate::render::json::{ErrorResponse, Versioned};
use crate::setup::Diagnosis;
use crate::setup::init::InitReport;
use crate::setup::install::InstallReport;
use crate::views::{BugList, RunDetail, RunList};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum SchemaName {
    /// The report of `hunt`, `runs resume` and `runs replay`
    Hunt,
    /// `hunt --dry-run`
    DryRun,
    /// `check`
    Check,
    /// `recon`, and its `runs resume` and `runs replay`
    Recon,
    /// `recon --dry-run`
    ReconDryRun,
    /// A run that waits, and `runs pending`
    Pending,
    /// `runs answer`
    Answer,
    /// `runs list`
    Runs,
    /// `runs show`
    Run,
    /// `runs prune`
    Prune,
    /// `runs test`
    Test,
    /// `runs experiment`
    Experiment,
    /// `bug` and `task`, and a bug's `runs resume` and `runs replay`
    Bug,
    /// `hunt --fix`, `bug land --all`, and `bug confirm` with several bugs
    Batch,
    /// `rules suggest`
    Rules,
    /// `status`
    Status,
    /// `attest verify`
    Attest,
    /// `capture`
    Capture,
    /// `backlog list` and `review`, and a change to several items
    Backlog,
    /// `backlog new`, `show`, and a change to one item
    Item,
    /// `backlog import`
    Import,
    /// `backlog sync`
    Sync,
    /// `eval`
    Eval,
    /// `eval`, while it waits
    EvalPending,
    /// `init`
    Init,
    /// `doctor`
    Doctor,
    /// `install`, `uninstall` and `workflow`
    Install,
    /// A line of `--events`, other than the last
    Event,
    /// Any command's error
    Error,
}

pub fn of(name: SchemaName) -> Value {
    let schema = match name {
        SchemaName::Hunt => schema_for!(Versioned<HuntReport>),
        SchemaName::DryRun => schema_for!(Versioned<HuntDryRun>),
        SchemaName::Check => schema_for!(Versioned<CheckReport>),
        SchemaName::Experiment => schema_for!(Versioned<ExperimentResult>),
        SchemaName::Recon => schema_for!(Versioned<ReconReport>),
        SchemaName::ReconDryRun => schema_for!(Versioned<ReconDryRun>),
        SchemaName::Pending => schema_for!(Versioned<WaitingRun>),
        SchemaName::Answer => schema_for!(Versioned<AnswerReceipt>),
        SchemaName::Runs => schema_for!(Versioned<RunList>),
        SchemaName::Run => schema_for!(Versioned<RunDetail>),
        SchemaName::Prune => schema_for!(Versioned<PruneReport>),
        SchemaName::Test => schema_for!(Versioned<TestOutput>),
        SchemaName::Bug => schema_for!(Versioned<BugReport>),
        SchemaName::Batch => schema_for!(Versioned<BatchResult>),
        SchemaName::Rules => schema_for!(Versioned<RulesReport>),
        SchemaName::Status => schema_for!(Versioned<BugList>),
        SchemaName::Attest => schema_for!(Versioned<Audit>),
        SchemaName::Capture => schema_for!(Versioned<SweepReport>),
        SchemaName::Backlog => schema_for!(Versioned<ItemList>),
        SchemaName::Item => schema_for!(Versioned<ItemWithBody>),
        SchemaName::Import => schema_for!(Versioned<ImportReport>),
        SchemaName::Sync => schema_for!(Versioned<SyncReport>),
        SchemaName::Eval => schema_for!(Versioned<Evaluation>),
        SchemaName::EvalPending => schema_for!(Versioned<WaitingEvaluation>),
        SchemaName::Init => schema_for!(Versioned<InitReport>),
        SchemaName::Doctor => schema_for!(Versioned<Diagnosis>),
        SchemaName::Install => schema_for!(Versioned<InstallReport>),
        SchemaName::Event => schema_for!(Versioned<Event>),
        SchemaName::Error => schema_for!(Versioned<ErrorResponse>),
    };
    schema.to_value()
}
