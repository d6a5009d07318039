//! Lays out a run's calls on a timeline. Horizontal positions are times, as percentages of the axis.

use bugjury_core::event::{Role, Spend};
use serde::Serialize;

use crate::views::run_overview::{CallSpan, JurySummary, RunProgress};

/// This must match the number of columns that the style sheet draws.
const COLUMNS: u64 = 5;
const MIN_BAR_WIDTH: f64 = 0.5;

#[derive(Serialize)]
pub struct Timeline<'a> {
    ticks: Vec<String>,
    /// The calls that come before the juries' rows, and those that come after.
    before: Vec<TimelineRow<'a>>,
    juries: Vec<TimelineRow<'a>>,
    after: Vec<TimelineRow<'a>>,
    /// The points of the line that charts the tokens spent so far, in a box of 100 by 100.
    spending: String,
}

#[derive(Serialize)]
struct TimelineRow<'a> {
    label: &'static str,
    jury: Option<&'a JurySummary>,
    lanes: usize,
    bars: Vec<TimelineBar<'a>>,
}

#[derive(Serialize)]
struct TimelineBar<'a> {
    #[serde(flatten)]
    span: &'a CallSpan,
    lane: usize,
    x: f64,
    width: f64,
}

impl<'a> Timeline<'a> {
    pub fn of(progress: &'a RunProgress) -> Self {
        let step = column_duration(progress.elapsed_ms);
        let to_percent = |ms: u64| (ms as f64 * 1e4 / (step * COLUMNS) as f64).round() / 100.0;
        let bar = |span: &'a CallSpan, lane| {
            let width = to_percent(span.to_ms - span.from_ms).max(MIN_BAR_WIDTH);
            TimelineBar { span, lane, x: to_percent(span.from_ms).min(100.0 - width), width }
        };
        let row = |label, jury, bars: Vec<TimelineBar<'a>>| TimelineRow {
            label,
            jury,
            lanes: bars.iter().map(|bar| bar.lane + 1).max().unwrap_or(1),
            bars,
        };
        let of_roles = |label| {
            let spans: Vec<_> = progress.calls.iter().filter(|span| row_label(span.role) == label).collect();
            (!spans.is_empty())
                .then(|| row(label, None, assign_lanes(spans).map(|(span, lane)| bar(span, lane)).collect()))
        };
        let seats: Vec<_> = progress.calls.iter().filter_map(|span| Some((span.seat()?, span))).collect();
        let of_jury = |jury: &'a JurySummary| {
            let own = seats.iter().filter(|((candidate, _), _)| *candidate == jury.candidate);
            row("", Some(jury), own.map(|((_, seat), span)| bar(span, *seat)).collect())
        };
        let point = |(at, spend): &(u64, Spend)| (to_percent(*at), spend.input_tokens + spend.output_tokens);
        let total_tokens = progress.spending.last().map_or(1, |last| point(last).1.max(1));
        let sampled = progress.spending.iter().rev().step_by(progress.spending.len() / 120 + 1).rev().map(point);
        Self {
            ticks: (0..=COLUMNS).map(|column| tick_label(column * step)).collect(),
            before: ["Finders", "Scouts", "Tests", "Fixes"].into_iter().filter_map(of_roles).collect(),
            juries: progress.juries.iter().map(of_jury).collect(),
            after: ["Write-up", "Proofs", "Verifier", "Sham fixes"].into_iter().filter_map(of_roles).collect(),
            spending: sampled.map(|(x, tokens)| format!("{x},{} ", 100 - tokens * 100 / total_tokens)).collect(),
        }
    }
}

fn row_label(role: Role) -> &'static str {
    match role {
        Role::Rapid | Role::Deep => "Finders",
        Role::Vote => "Juries",
        Role::Synthesis | Role::Assess | Role::Draft | Role::Rules => "Write-up",
        Role::Prove => "Proofs",
        Role::Reproduce | Role::Variant => "Tests",
        Role::Fix | Role::Suggest => "Fixes",
        Role::Cheat => "Sham fixes",
        Role::Scout => "Scouts",
        Role::Verifier => "Verifier",
    }
}

/// Gives each call the first lane of its row that is free, so that bars do not overlap.
fn assign_lanes(mut spans: Vec<&CallSpan>) -> impl Iterator<Item = (&CallSpan, usize)> {
    spans.sort_by_key(|span| span.from_ms);
    let mut free_from: Vec<u64> = Vec::new();
    spans.into_iter().map(move |span| {
        let lane = free_from.iter().position(|free| *free <= span.from_ms).unwrap_or(free_from.len());
        free_from.resize(free_from.len().max(lane + 1), 0);
        free_from[lane] = span.to_ms.max(span.from_ms + 1);
        (span, lane)
    })
}

/// Returns the shortest round duration for one column that lets the whole run fit.
fn column_duration(elapsed_ms: u64) -> u64 {
    let seconds = [1, 2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 45].map(|seconds| seconds * 1000);
    let minutes = (1..).map(|minutes| minutes * 60_000);
    let mut round = [20, 50, 100, 200, 300, 400, 600, 800].into_iter().chain(seconds).chain(minutes);
    round.find(|step| step * COLUMNS >= elapsed_ms).unwrap_or(elapsed_ms)
}

fn tick_label(ms: u64) -> String {
    match (ms / 60_000, ms % 60_000) {
        (0, _) => format!("{}s", ms as f64 / 1000.0),
        (minutes, 0) => format!("{minutes}m"),
        (minutes, rest) => format!("{minutes}m {}s", rest / 1000),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::views::run_overview::CallState;

    proptest! {
        #![proptest_config(bugjury_core::seeded!(300))]
        #[test]
        fn calls_stay_on_the_axis_and_none_shares_a_lane_with_one_beside_it(times in prop::collection::vec((0..400_000u64, 0..90_000u64), 1..30)) {
            let span = |(from_ms, lasts): &(u64, u64)| CallSpan {
                call: String::new(), role: Role::Deep, model: String::new(), state: CallState::Answered, from_ms: *from_ms, to_ms: from_ms + lasts,
            };
            let calls: Vec<_> = times.iter().map(span).collect();
            let progress = RunProgress { elapsed_ms: calls.iter().map(|call| call.to_ms).max().unwrap(), calls, ..RunProgress::default() };
            let bars = Timeline::of(&progress).before.remove(0).bars;
            prop_assert_eq!(bars.len(), times.len());
            for (position, bar) in bars.iter().enumerate() {
                prop_assert!(bar.x >= 0.0 && bar.x + bar.width <= 100.001);
                prop_assert!(bars[..position].iter().all(|earlier| earlier.lane != bar.lane || earlier.span.to_ms <= bar.span.from_ms));
            }
        }
    }
}
