//! Formats the scores of `bugjury eval` for a terminal.

use bugjury_core::event::ReportStatus;
use bugjury_core::finding::place;
use bugjury_core::text::{count, escape_controls};
use console::Style;

use super::phrases;
use super::terminal::{TerminalPage, table};
use crate::eval::{Evaluation, Figures, ScoredCase, ScoredFinding, WaitingEvaluation};

pub fn evaluation(evaluation: &Evaluation) -> String {
    let mut page = TerminalPage::new();
    evaluation.cases.iter().for_each(|scored| case(&mut page, scored));
    let percent = |ratio: Option<f64>| ratio.map_or("-".into(), |ratio| format!("{:.0}%", ratio * 100.0));
    let row = |(name, figures): (&str, &Figures)| {
        [
            name.to_owned(),
            format!("{} ({} of {})", percent(figures.precision), figures.right, figures.findings),
            format!("{} ({} of {})", percent(figures.recall), figures.found, figures.known_bugs),
            figures.wrong.to_string(),
            (figures.findings - figures.right - figures.wrong).to_string(),
            figures.false_alarms_per_clean_change.map_or("-".into(), |alarms| format!("{alarms:.1}")),
        ]
    };
    let stages = [
        ("before the jury", &evaluation.before_jury),
        ("after the jury", &evaluation.after_jury),
        ("shown", &evaluation.shown),
        ("proven", &evaluation.proven),
    ];
    let titles = ["", "PRECISION", "RECALL", "WRONG", "UNLABELLED", "ALARMS PER CLEAN CHANGE"];
    page.line(format_args!("\n{}", table(titles, stages.into_iter().map(row))));
    let cost = phrases::spend(&evaluation.spend).map(|spend| format!(" · {spend}")).unwrap_or_default();
    page.line(format_args!(
        "\n{} · {}{cost}",
        count(evaluation.cases.len(), "change"),
        count(evaluation.calls, "call")
    ));
    for (median, kind) in [
        (evaluation.median_calls_when_clean, "a clean change"),
        (evaluation.median_calls_with_bugs, "a change with bugs"),
    ] {
        median.into_iter().for_each(|calls| page.line(format_args!("Median calls for {kind}: {calls}")));
    }
    if evaluation.status != ReportStatus::Complete {
        page.paragraph("", "Some hunts are INCOMPLETE, so these figures may be too low.", &Style::new().yellow());
    }
    page.text.trim_start_matches('\n').to_owned()
}

fn case(page: &mut TerminalPage, scored: &ScoredCase) {
    let finding =
        |ScoredFinding { file, line, title, verdict, experiment, proof, bugs, not_bug, matched_by }: &ScoredFinding| {
            let label = match (matched_by.map(|how| how.to_string().replace('_', " ")), not_bug) {
                (None, _) => "no label".to_owned(),
                (Some(how), Some(at)) => format!("false claim {} by {how}", at + 1),
                (Some(how), None) => {
                    format!(
                        "bug {} by {how}",
                        bugs.iter().map(|at| (at + 1).to_string()).collect::<Vec<_>>().join(", ")
                    )
                }
            };
            let proof = proof.map(|status| format!(", {status}")).unwrap_or_default();
            let experiment = experiment.map(|status| format!(", {status}")).unwrap_or_default();
            format!("{verdict}{experiment}{proof}; {label}: {}: {title}", place(file, *line))
        };
    let missed = scored.missed.iter().map(|label| format!("missed: {label}"));
    let lines: Vec<_> = scored.findings.iter().map(finding).chain(missed).collect();
    page.heading(&format!("{} ({}, {})", escape_controls(&scored.id), scored.status, count(scored.calls, "call")));
    lines.iter().for_each(|line| page.paragraph("  - ", line, &Style::new()));
}

pub fn unfinished(unfinished: &WaitingEvaluation) -> String {
    let files = unfinished
        .runs
        .iter()
        .flat_map(|run| &run.pending)
        .map(|call| format!("  {}\n", escape_controls(&call.prompt_file)));
    format!(
        "Give each file to a fresh sub-agent:\n\n{}\nThen run the same command again, without --fresh.\n",
        files.collect::<String>()
    )
}
