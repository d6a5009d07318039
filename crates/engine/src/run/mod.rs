//! Runs a workflow: performs its effects within the run's limits, and records each outcome in the journal before the
//! workflow sees it.

mod documents;
mod driver;
mod inputs;
mod journaled;
mod life_cycle;
mod procedure;
pub mod stored_call;
mod submission;
mod waiting;
mod workflow;

pub use documents::{INPUTS, LIMITS, pinned_revisions, report_status, stored_report, test_progress};
pub use driver::{Driver, Halt};
pub use inputs::RunInputs;
pub use journaled::JournaledWorkflow;
pub use life_cycle::{Reported, Run, RunEnd, RunLabel, abandon, replay};
pub use procedure::{Procedure, ProcedureContext, ProcedureWorkflow, Resumable};
pub use submission::{AnswerReceipt, MAX_ANSWER_BYTES, Submission, TestOutput, run_experiment, run_tests, submit};
pub use waiting::WaitingRun;
pub use workflow::{Effect, Job, Step, Worker, Workflow, run_without_journal};
