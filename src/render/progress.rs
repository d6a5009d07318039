//! Events as progress on stderr: a line for each that matters and, on a terminal, a live board beneath.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::time::Duration;

use bugjury_core::event::{Event, Role, RunKind, Spend};
use bugjury_core::finding::{JuryVerdict, place};
use bugjury_core::text::{collapse_whitespace, count, escape_controls, size};
use console::Style;
use indicatif::{ProgressBar, ProgressStyle};

use super::phrases;

#[derive(Default)]
pub struct Progress {
    board: Option<ProgressBar>,
    is_remote: bool,
    /// A host agent reads our stderr, and findings and votes must stay out of its context.
    is_discreet: bool,
    in_flight: BTreeMap<String, Role>,
    calls: usize,
    dry_streak: String,
    search_has_ended: bool,
    /// What the board says while no call is out, for a run that is no hunt.
    between_calls: Option<&'static str>,
    sitting: BTreeSet<usize>,
    verdicts: Vec<JuryVerdict>,
    spend: Spend,
    /// The tenth of a download that was last told.
    tenth: Option<u64>,
}

impl Progress {
    /// For a door that sends the lines on, and draws nothing.
    pub fn remote() -> Self {
        Self { is_remote: true, ..Self::default() }
    }

    pub fn narrate(&mut self, event: &Event) -> Option<String> {
        self.track(event);
        self.line(event).map(|(line, _)| escape_controls(&line))
    }

    pub fn show(&mut self, event: &Event) {
        if let Event::Downloading { file, done, total } = event {
            return self.download(file, *done, *total);
        }
        self.track(event);
        if let Some((line, style)) = self.line(event) {
            let write = || writeln!(std::io::stderr(), "{}", style.for_stderr().apply_to(escape_controls(&line))).ok();
            match &self.board {
                Some(board) => board.suspend(write),
                None => write(),
            };
        }
        if let Some(board) = &self.board {
            board.set_message(self.board_text());
        }
    }

    /// Clears the board, before a result is printed.
    pub fn finish(&mut self) {
        if let Some(board) = self.board.take() {
            board.finish_and_clear();
            writeln!(std::io::stderr()).ok();
        }
    }

    /// A bar on a terminal, and elsewhere a line for each tenth.
    fn download(&mut self, file: &str, done: u64, total: u64) {
        let said = escape_controls(&format!("Downloading {file}: {} of {}", size(done as usize), size(total as usize)));
        if console::Term::stderr().is_term() && done < total {
            let style =
                ProgressStyle::with_template("{msg} {wide_bar} {eta}").unwrap_or_else(|_| ProgressStyle::default_bar());
            let bar = self.board.get_or_insert_with(|| ProgressBar::new(total).with_style(style).with_position(done));
            bar.set_message(said);
            bar.set_position(done);
        } else if std::mem::replace(&mut self.tenth, (done * 10).checked_div(total)) != self.tenth {
            self.board.take().iter().for_each(ProgressBar::finish_and_clear);
            writeln!(std::io::stderr(), "{said}").ok();
        }
    }

    fn track(&mut self, event: &Event) {
        match event {
            Event::RunStarted { relayed, kind, .. } => {
                self.board.take().iter().for_each(ProgressBar::finish_and_clear);
                self.between_calls = kind
                    .as_ref()
                    .map(|kind| if *kind == RunKind::Bug { "running tests" } else { "checking citations" });
                let is_live = !self.is_remote && console::Term::stderr().is_term();
                self.is_discreet = *relayed && !is_live;
                self.board = is_live.then(|| {
                    let board = ProgressBar::new_spinner();
                    board.set_style(
                        ProgressStyle::with_template("{msg} · {elapsed} {spinner}")
                            .unwrap_or_else(|_| ProgressStyle::default_spinner()),
                    );
                    board.enable_steady_tick(Duration::from_millis(120));
                    board
                });
            }
            Event::CallStarted { call, role, .. } => {
                self.in_flight.insert(call.clone(), *role);
                self.calls += 1;
            }
            Event::CallAnswered { call } | Event::CallFailed { call, .. } | Event::CallSuspended { call } => {
                self.in_flight.remove(call);
            }
            Event::Spent { spend } => self.spend = *spend,
            Event::Harvested { .. } if self.search_has_ended => {}
            Event::Harvested { dry_streak, dry_limit, .. } => {
                self.dry_streak = format!(" · dry streak {dry_streak}/{dry_limit}")
            }
            Event::SearchEnded => (self.search_has_ended, self.dry_streak) = (true, String::new()),
            Event::JuryOpened { candidate, .. } => {
                self.sitting.insert(*candidate);
            }
            Event::JuryClosed { candidate, verdict, .. } => {
                self.sitting.remove(candidate);
                self.verdicts.push(*verdict);
            }
            _ => {}
        }
    }

    fn line(&self, event: &Event) -> Option<(String, Style)> {
        let plain = Style::new();
        let dim = Style::new().dim();
        let warning = Style::new().yellow();
        // With no board, the spend rides on the lines.
        let spent = phrases::spend(&self.spend)
            .filter(|_| self.board.is_none())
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
            _ if self.is_discreet => return None,
            Event::Harvested { finder, raw, new, .. } => {
                (format!("{finder}: {raw} raw, {new} new{}{spent}", self.dry_streak), dim)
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

    fn board_text(&self) -> String {
        let in_roles = |roles: &[Role]| {
            self.in_flight
                .iter()
                .filter(|(_, role)| roles.contains(role))
                .map(|(call, _)| call.as_str())
                .collect::<Vec<_>>()
        };
        let spend = phrases::spend(&self.spend).map(|spend| format!(" · {spend}")).unwrap_or_default();
        if let Some(idle) = self.between_calls {
            let calls = self.in_flight.keys().cloned().collect::<Vec<_>>().join(" ");
            return format!("\n{}{spend}", if calls.is_empty() { idle } else { &calls });
        }
        let finders = Some(in_roles(&[Role::Rapid, Role::Deep]).join(" "))
            .filter(|list| !list.is_empty())
            .unwrap_or("none running".into());
        let decided = |verdict| self.verdicts.iter().filter(|given| **given == verdict).count();
        let is_out = |role| !in_roles(&[role]).is_empty();
        let writing = [(Role::Synthesis, " · writing up"), (Role::Prove, " · writing tests")]
            .into_iter()
            .find(|(role, _)| is_out(*role))
            .map_or("", |(_, doing)| doing);
        format!(
            "\nfinders  {finders}{}\njuries   {} sitting, {} out · {} confirmed, {} killed{writing}\nspend    {}{}",
            self.dry_streak,
            self.sitting.len(),
            count(in_roles(&[Role::Vote]).len(), "vote"),
            decided(JuryVerdict::Confirmed),
            decided(JuryVerdict::Killed),
            count(self.calls, "call"),
            spend,
        )
    }
}
