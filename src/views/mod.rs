//! Read-only queries for listings and pages. They take no lock, and work from what is stored.

mod backlog_cache;
pub mod bug_detail;
mod bug_list;
mod finding_detail;
mod higher_limit;
mod pending_fixes;
mod run_history;
pub mod run_overview;

pub use backlog_cache::BacklogCache;
pub use bug_detail::load_bug_detail;
pub use bug_list::{
    BugList, BugListEntry, BugListState, bug_of_finding, bug_report, count_waiting_bugs, list_bugs,
    open_and_closed_bugs,
};
pub use finding_detail::{FindingDetail, latest_report_of, load_finding_detail, unconfirmed_key};
pub use pending_fixes::{PendingFixes, load_pending_fixes};
pub use run_history::{CallDetail, RunDetail, RunList, RunSummary, run_detail, run_list};
pub use run_overview::runs_page;
