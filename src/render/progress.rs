//! Shows events as progress on stderr: a line for each event that matters and, on a terminal, a live status area below
//! them.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::time::Duration;

use bugjury_core::event::{Event, Role, RunKind, Spend};
use bugjury_core::finding::{JuryVerdict, place};
use bugjury_core::text::{collapse_whitespace, count, escape_controls, size};
use console::Style;
use indicatif::{ProgressBar, ProgressStyle};

use super::phrases;

/// Without a terminal, a test run gets a line each time that this much more time has passed.
const TEST_LINE_INTERVAL_MS: u64 = 10_000;

#[derive(Default)]
pub struct Progress {
    status_area: Option<ProgressBar>,
    is_remote: bool,
    /// Set when a host agent reads our stderr, since findings and votes must stay out of its context.
    hides_findings: bool,
    in_flight: BTreeMap<String, Role>,
    calls: usize,
    dry_streak: String,
    search_has_ended: bool,
    /// What the status area says while no call is in flight. It is `None` for a hunt.
    idle_text: Option<&'static str>,
    /// The candidates whose juries are still voting.
    open_juries: BTreeSet<usize>,
    verdicts: Vec<JuryVerdict>,
    spend: Spend,
    /// The tenth of the download that was last printed.
    last_tenth: Option<u64>,
    /// What the tests are doing, if the last event told of them.
    tests: Option<String>,
    /// How many intervals of the current test run have passed, and how many of those have had their line.
    test_intervals: [u64; 2],
    /// Whether the status area is there only for tests that run outside a run.
    is_for_tests_only: bool,
}

impl Progress {
    /// Creates a `Progress` for a front end that sends the lines to a client, and draws nothing itself.
    pub fn remote() -> Self {
        Self { is_remote: true, ..Self::default() }
    }

    /// Records an event, and returns its progress line if it has one.
    pub fn narrate(&mut self, event: &Event) -> Option<String> {
        self.track(event);
        self.line(event).map(|(line, _)| escape_controls(&line))
    }

    /// Records an event, and shows it on stderr.
    pub fn show(&mut self, event: &Event) {
        if let Event::Downloading { file, done, total } = event {
            return self.download(file, *done, *total);
        }
        self.track(event);
        if let Some((line, style)) = self.line(event) {
            let write = || writeln!(std::io::stderr(), "{}", style.for_stderr().apply_to(escape_controls(&line))).ok();
            match &self.status_area {
                Some(status_area) => status_area.suspend(write),
                None => write(),
            };
        }
        if let Some(status_area) = &self.status_area {
            status_area.set_message(self.status_text());
        }
    }

    /// Clears the status area. Call it before printing a result.
    pub fn finish(&mut self) {
        if let Some(status_area) = self.status_area.take() {
            status_area.finish_and_clear();
            writeln!(std::io::stderr()).ok();
        }
    }

    /// Shows a download as a bar on a terminal, and elsewhere as a line for each tenth.
    fn download(&mut self, file: &str, done: u64, total: u64) {
        let message =
            escape_controls(&format!("Downloading {file}: {} of {}", size(done as usize), size(total as usize)));
        if console::Term::stderr().is_term() && done < total {
            let style =
                ProgressStyle::with_template("{msg} {wide_bar} {eta}").unwrap_or_else(|_| ProgressStyle::default_bar());
            let bar =
                self.status_area.get_or_insert_with(|| ProgressBar::new(total).with_style(style).with_position(done));
            bar.set_message(message);
            bar.set_position(done);
        } else if std::mem::replace(&mut self.last_tenth, (done * 10).checked_div(total)) != self.last_tenth {
            self.status_area.take().iter().for_each(ProgressBar::finish_and_clear);
            writeln!(std::io::stderr(), "{message}").ok();
        }
    }

    fn is_live(&self) -> bool {
        !self.is_remote && console::Term::stderr().is_term()
    }

    fn track(&mut self, event: &Event) {
        if self.tests.take().is_some() && !matches!(event, Event::TestsRunning { .. }) && self.is_for_tests_only {
            self.status_area.take().iter().for_each(ProgressBar::finish_and_clear);
            self.is_for_tests_only = false;
        }
        match event {
            Event::TestsRunning { doing, done, elapsed_ms } => {
                self.tests = Some(escape_controls(&phrases::tests_running(doing, *done, *elapsed_ms)));
                self.test_intervals = [elapsed_ms / TEST_LINE_INTERVAL_MS, self.test_intervals[0]];
                if self.status_area.is_none() && self.is_live() {
                    self.status_area = Some(spinner("{wide_msg} {spinner}"));
                    self.is_for_tests_only = true;
                }
            }
            Event::RunStarted { relayed, kind, .. } => {
                self.status_area.take().iter().for_each(ProgressBar::finish_and_clear);
                self.idle_text = kind.map(|kind| match kind {
                    RunKind::Hunt | RunKind::Bug => "running tests",
                    RunKind::Recon => "checking citations",
                    RunKind::Rules => "checking the drafts",
                });
                self.hides_findings = *relayed && !self.is_live();
                self.status_area = self.is_live().then(|| spinner("{msg} · {elapsed} {spinner}"));
            }
            Event::CallStarted { call, role, .. } => {
                self.in_flight.insert(call.clone(), *role);
                self.calls += 1;
            }
            Event::CallAnswered { call } | Event::CallFailed { call, .. } | Event::CallSuspended { call } => {
                self.in_flight.remove(call);
            }
            Event::Spent { spend } => self.spend = *spend,
            Event::Harvested { dry_limit, .. } if self.search_has_ended || *dry_limit == 0 => {}
            Event::Harvested { dry_streak, dry_limit, .. } => {
                self.dry_streak = format!(" · dry streak {dry_streak}/{dry_limit}")
            }
            Event::SearchEnded => {
                self.search_has_ended = true;
                self.dry_streak.clear();
            }
            Event::JuryOpened { candidate, .. } => {
                self.open_juries.insert(*candidate);
            }
            Event::JuryClosed { candidate, verdict, .. } => {
                self.open_juries.remove(candidate);
                self.verdicts.push(*verdict);
            }
            _ => {}
        }
    }

    fn line(&self, event: &Event) -> Option<(String, Style)> {
        let plain = Style::new();
        let dim = Style::new().dim();
        let warning = Style::new().yellow();
        // Without a status area, the spend is appended to the lines.
        let spent = phrases::spend(&self.spend)
            .filter(|_| self.status_area.is_none())
            .map(|spend| format!(" [{spend}]"))
            .unwrap_or_default();
        Some(match event {
            Event::Notice { message } => (message.clone(), plain),
            Event::RunStarted { run, resumed, .. } => {
                (format!("{} run {run}.", if *resumed { "Resuming" } else { "Starting" }), dim)
            }
            Event::CallRetrying { call, cause, wait_ms: 0 } => (format!("{call}: {cause}; trying again"), dim),
            Event::CallRetrying { call, cause, wait_ms } => {
                (format!("{call}: {cause}; trying again in {}", phrases::duration(*wait_ms)), dim)
            }
            Event::CallFailed { call, cause } => (format!("{call} failed: {cause}"), warning),
            Event::TestsRunning { .. } => {
                let [passed, shown] = self.test_intervals;
                (self.tests.clone().filter(|_| self.status_area.is_none() && passed > shown)?, dim)
            }
            Event::RunStopped { cause } => (cause.message.clone(), warning),
            Event::BugRecorded { bug, path } => (format!("Recorded {bug} in {path}."), plain),
            Event::BugTested { statement, test, class } => (format!("{statement} {test}: {class}"), dim),
            Event::BugTried { call, shortfall: None } => (format!("{call} shows the bug."), plain),
            Event::BugTried { call, shortfall: Some(why) } => {
                (format!("{call} fell short. {}", collapse_whitespace(why)), warning)
            }
            Event::BugSealed { missing } if missing.is_empty() => ("The variants are sealed.".to_owned(), dim),
            Event::BugSealed { missing } => (format!("There is no variant of {}.", missing.join(", ")), warning),
            Event::BugAttempted { attempt, refusal: None } => (format!("Judging attempt {attempt}."), plain),
            Event::BugAttempted { attempt, refusal: Some(why) } => {
                (format!("Attempt {attempt} is refused. {why}"), warning)
            }
            Event::BugChecked { check, status } if status != "not_run" => (format!("{check}: {status}{spent}"), dim),
            Event::Scouted { scout, cited, miscited } => {
                (format!("{scout} is back: {}, {miscited} wrong{spent}", count(cited + miscited, "citation")), dim)
            }
            _ if self.hides_findings => return None,
            Event::Harvested { finder, raw, new, .. } => {
                (format!("{finder}: {raw} raw, {new} new{}{spent}", self.dry_streak), dim)
            }
            Event::ExperimentRan { title, status, .. } => {
                (format!("experiment: {}: {title}", status.replace('_', " ")), dim)
            }
            Event::ProofEnded { title, status, .. } => (format!("{status}: {title}{spent}"), plain),
            Event::SearchEnded => ("The search has run dry; no more finders will start.".to_owned(), dim),
            Event::JuryClosed { file, line, title, verdict, vote, .. } => {
                let style = match verdict {
                    JuryVerdict::Confirmed => Style::new().red(),
                    JuryVerdict::Killed => dim,
                    JuryVerdict::Undecided => warning,
                };
                (format!("{verdict} {vote}: {}: {title}{spent}", place(file, *line)), style)
            }
            Event::CallStarted { .. }
            | Event::Downloading { .. }
            | Event::CallAnswered { .. }
            | Event::CallSuspended { .. }
            | Event::Spent { .. }
            | Event::JuryOpened { .. }
            | Event::BugChecked { .. }
            | Event::BugConfirmed { .. }
            | Event::BugRejected { .. }
            | Event::BugShipped { .. }
            | Event::BugLanded { .. } => return None,
        })
    }

    fn status_text(&self) -> String {
        let in_roles = |roles: &[Role]| {
            self.in_flight
                .iter()
                .filter(|(_, role)| roles.contains(role))
                .map(|(call, _)| call.as_str())
                .collect::<Vec<_>>()
        };
        let spend = phrases::spend(&self.spend).map(|spend| format!(" · {spend}")).unwrap_or_default();
        if let Some(tests) = &self.tests {
            return if self.is_for_tests_only { tests.clone() } else { format!("\n{tests}{spend}") };
        }
        if let Some(idle) = self.idle_text {
            let calls = self.in_flight.keys().cloned().collect::<Vec<_>>().join(" ");
            return format!("\n{}{spend}", if calls.is_empty() { idle } else { &calls });
        }
        let finders = Some(in_roles(&[Role::Rapid, Role::Deep]).join(" "))
            .filter(|list| !list.is_empty())
            .unwrap_or("none running".into());
        let decided = |verdict| self.verdicts.iter().filter(|given| **given == verdict).count();
        let is_in_flight = |role| !in_roles(&[role]).is_empty();
        let writing = [
            (Role::Synthesis, " · writing up"),
            (Role::Prove, " · writing tests"),
            (Role::Suggest, " · writing fixes"),
        ]
        .into_iter()
        .find(|(role, _)| is_in_flight(*role))
        .map_or("", |(_, doing)| doing);
        format!(
            "\nfinders  {finders}{}\njuries   {} sitting, {} out · {} confirmed, {} killed{writing}\nspend    {}{}",
            self.dry_streak,
            self.open_juries.len(),
            count(in_roles(&[Role::Vote]).len(), "vote"),
            decided(JuryVerdict::Confirmed),
            decided(JuryVerdict::Killed),
            count(self.calls, "call"),
            spend,
        )
    }
}

fn spinner(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
    let spinner = ProgressBar::new_spinner().with_style(style);
    spinner.enable_steady_tick(Duration::from_millis(120));
    spinner
}
