//! What a front end asks of a hunt.

use bugjury_core::config::{HuntSettings, Limits, Overrides};
use bugjury_core::finding::Severity;
use bugjury_engine::model::ModelChoice;

use super::scope::ScopeRequest;

/// The most text that a request may give as context.
pub const MAX_CONTEXT_BYTES: usize = 64_000;

#[derive(Clone)]
pub struct HuntRequest<'a> {
    pub scope: ScopeRequest,
    pub model: Option<ModelChoice>,
    pub settings: Overrides<'a, HuntSettings>,
    pub limits: Overrides<'a, Limits>,
    /// What the user says the change is meant to do.
    pub context: String,
    pub fail_on: Option<Severity>,
    /// Whether confirmed bugs are filed in the backlog. They never are in CI, or for a pull request.
    pub capture: bool,
    /// Whether to ignore earlier hunts and start from scratch.
    pub fresh: bool,
    pub prove: bool,
    /// Whether each shown bug is to get a small fix, which is checked by running it.
    pub suggest: bool,
    /// Whether the bugs are to be fixed afterwards. The hunt only checks that they could be, and notes the wish.
    pub fix: bool,
    /// Whether the user wants the change's code run even where that is not safe by default.
    pub run_code: bool,
    /// Whether to post the report on the pull request.
    pub post: bool,
    pub purpose: HuntPurpose,
}

/// A hunt that is part of an evaluation ignores earlier hunts and the backlog.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HuntPurpose {
    Review,
    Evaluation,
    /// An evaluation of one plain call with no jury, which is what a hunt has to beat.
    Baseline,
}

impl<'a> HuntRequest<'a> {
    /// Returns a request with the default options.
    pub fn of(scope: ScopeRequest, settings: Overrides<'a, HuntSettings>, limits: Overrides<'a, Limits>) -> Self {
        Self {
            scope,
            model: None,
            settings,
            limits,
            context: String::new(),
            fail_on: None,
            capture: true,
            fresh: false,
            prove: false,
            suggest: false,
            fix: false,
            run_code: false,
            post: false,
            purpose: HuntPurpose::Review,
        }
    }

    pub(super) fn is_trial(&self) -> bool {
        self.purpose != HuntPurpose::Review
    }
}
