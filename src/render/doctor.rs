//! Formats what `bugjury doctor` found, for a terminal.

use bugjury_testrun::{TestClass, TrialRun};
use console::{Style, style};

use super::phrases;
use super::terminal::TerminalPage;
use crate::setup::{Diagnosis, ModelDiagnosis};

pub fn diagnosis(found: &Diagnosis) -> String {
    let mut page = TerminalPage::new();
    found.git.iter().for_each(|version| item(&mut page, Some(true), version));
    match &found.sandbox {
        Some(sandbox) => item(&mut page, Some(true), &format!("Tests run in the sandbox `{}`.", sandbox.kind)),
        None => {
            item(&mut page, None, "There is no sandbox. Install bubblewrap before you fix a bug; a hunt needs none.")
        }
    }
    if let Some(TrialRun { runner, environment, test, class }) = &found.tests {
        let environment = environment.as_ref().map(|path| format!(" and {path}")).unwrap_or_default();
        let ending = if *class == TestClass::Passed { "passed" } else { "failed a check of its own" };
        item(&mut page, Some(true), &format!("{test} ran with {runner}{environment}, and {ending}."));
    }
    found.reason.iter().for_each(|reason| item(&mut page, Some(true), &format!("The model is chosen since {reason}.")));
    found.models.iter().for_each(|diagnosis| model(&mut page, diagnosis));
    found.problems.iter().for_each(|problem| item(&mut page, Some(false), &problem.message));
    phrases::spend(&found.spend).iter().for_each(|spend| page.line(format_args!("\n{}", style(spend).dim())));
    page.text
}

fn model(page: &mut TerminalPage, diagnosis: &ModelDiagnosis) {
    let ModelDiagnosis { model, roles, context, tools, used_tool, reasoning, price, answers, failure, calibration } =
        diagnosis;
    let status = match (answers, failure) {
        (None, _) => "cannot be tried from here".to_owned(),
        (Some(true), _) if *used_tool == Some(true) => "uses a tool and answers".to_owned(),
        (Some(true), _) => "answers".to_owned(),
        (Some(false), Some(cause)) => format!("gave no usable answer: {cause}"),
        (Some(false), None) => "did not answer".to_owned(),
    };
    let price =
        price.map(|price| format!(", at ${} and ${} for a million tokens in and out", price.input, price.output));
    let capabilities = format!(
        "It has a context of {} tokens and {}tools",
        phrases::tokens(*context as u64),
        if *tools { "" } else { "no " }
    );
    item(
        page,
        *answers,
        &format!("{model} ({}) {status}. {capabilities}{}.", roles.join(", "), price.unwrap_or_default()),
    );
    if let Some(effort) = reasoning.filter(|_| *answers == Some(true)) {
        item(page, Some(true), &format!("Its reasoning effort is {effort}. [models] reasoning changes that."));
    }
    if *used_tool == Some(false) {
        let advice = "It used no tool when told to, so a hunt may see only the code in its prompt. Turn on tool calling \
            in its server, or choose another model with --model.";
        item(page, None, advice);
    }
    match calibration {
        _ if !roles.contains(&"jury") || answers.is_none() => {}
        Some(score) => item(page, Some(score.passed), &format!("It {score}.")),
        None => item(page, None, "It has not been calibrated as a juror. `bugjury doctor --calibrate` takes 12 calls."),
    }
}

fn item(page: &mut TerminalPage, is_good: Option<bool>, text: &str) {
    let mark = match is_good {
        Some(true) => style("ok   ").green(),
        Some(false) => style("FAIL ").red().bold(),
        None => style("note ").yellow(),
    };
    page.paragraph(&mark.to_string(), text, &Style::new());
}
