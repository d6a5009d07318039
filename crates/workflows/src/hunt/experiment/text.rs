//! Writes an experiment and its result as plain text and as Markdown, and reads the script back from a backlog item.

use bugjury_core::markdown::code;
use bugjury_core::text::{self, escape_controls_in_code, fenced};
use bugjury_testrun::TestId;
use bugjury_testrun::experiment::{Experiment, ExperimentResult, ExperimentStatus};

const HEADING: &str = "## Experiment";
const NEW_FILE: &str = "New file";
const APPENDED: &str = "Added to the end of";
const COMMAND: &str = "Command:";
const TEST: &str = "The project's test:";
/// An item has at most this many lines of each side's output.
const ITEM_LINES: usize = 10;
/// A forge limits the size of a comment, so a file in one is cut here.
const COMMENT_FILE_BYTES: usize = 3000;
const MODEL_OUTPUT_BYTES: usize = 6000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MarkdownStyle {
    /// The before and after come first, and the script is folded away.
    Report,
    /// The script is whole and exact, so that `read_item` gets it back.
    Item,
}

/// Returns the command and what it got on each side, in a few aligned lines. Control characters are escaped.
pub fn as_text(result: &ExperimentResult) -> Vec<String> {
    let command = result.script.command.lines().zip(std::iter::once("$").chain(std::iter::repeat(">")));
    let mut lines: Vec<_> =
        command.take(4).map(|(line, prompt)| format!("{prompt} {}", text::clip(line, 400))).collect();
    for (side, got) in result.key_lines() {
        let labels = std::iter::once(side).chain(std::iter::repeat(""));
        lines.extend(labels.zip(got).map(|(label, line)| format!("{label:7} {line}")));
    }
    lines.iter().map(|line| escape_controls_in_code(line)).collect()
}

pub fn as_markdown(result: &ExperimentResult, style: MarkdownStyle) -> Vec<String> {
    let mut blocks = Vec::new();
    if style == MarkdownStyle::Report {
        blocks.push(fenced(&as_text(result).join("\n")));
        if result.script.paths().next().is_some() {
            blocks.push("<details><summary>The script</summary>".into());
            blocks.extend(file_blocks(&result.script, COMMENT_FILE_BYTES));
            blocks.push("</details>".into());
        }
        return blocks;
    }
    blocks.extend([HEADING.to_owned(), meaning(result.status).to_owned()]);
    blocks.extend(file_blocks(&result.script, usize::MAX));
    blocks.extend(
        result.test.iter().map(|test| format!("{TEST}\n\n{}", fenced(&text::escape_controls(&test.to_string())))),
    );
    let command =
        if result.test.is_some() { &text::escape_controls(&result.script.command) } else { &result.script.command };
    blocks.push(format!("{COMMAND}\n\n{}", fenced(command)));
    for (side, run) in result.sides() {
        let output: Vec<_> = run.short_output(ITEM_LINES).lines().map(escape_controls_in_code).collect();
        let exit = run.exit.map(|exit| format!(", with exit status {exit}")).unwrap_or_default();
        blocks.push(format!("Output {side}{exit}:\n\n{}", fenced(&output.join("\n"))));
    }
    blocks
}

fn meaning(status: ExperimentStatus) -> &'static str {
    match status {
        ExperimentStatus::Regression => "It passes before the change, and sees the fault after it.",
        ExperimentStatus::Reproduced => "It sees the fault, and there is no older code that it could be run on.",
        ExperimentStatus::BothSides => "It sees the fault both before and after the change.",
        ExperimentStatus::NotShown => "It does not show the fault.",
    }
}

/// Lists the caption, the path and the text of each file that a script writes or adds to.
fn captioned_files(script: &Experiment) -> impl Iterator<Item = (&str, &String, &String)> {
    let lists = [(NEW_FILE, &script.files), (APPENDED, &script.append)];
    lists.into_iter().flat_map(|(caption, files)| files.iter().map(move |(path, text)| (caption, path, text)))
}

fn file_blocks(script: &Experiment, max_bytes: usize) -> impl Iterator<Item = String> {
    captioned_files(script).map(move |(caption, path, text)| {
        format!("{caption} {}:\n\n{}", code(path), fenced(&text::clip(text, max_bytes)))
    })
}

/// Describes the script and all that it printed, for a prompt.
pub fn for_model(result: &ExperimentResult) -> String {
    let files = captioned_files(&result.script)
        .map(|(caption, path, text)| format!("--- {caption} {path}\n{}\n", text.trim_end()));
    let command = &result.script.command;
    format!("{}--- {COMMAND} {command}\n{}", files.collect::<String>(), result.transcript(MODEL_OUTPUT_BYTES))
}

/// Reads the experiment from the body of a backlog item, with the project's test that it runs, if it is one. The script
/// has not been checked.
pub(super) fn read_item(body: &str) -> Option<(Experiment, Option<TestId>)> {
    let mut script = Experiment::default();
    let mut test = None;
    let mut is_in_section = false;
    let mut caption = "";
    let mut lines = body.lines();
    while let Some(line) = lines.next().map(str::trim_end) {
        let ticks = line.len() - line.trim_start_matches('`').len();
        if ticks < 3 {
            is_in_section = line == HEADING || (is_in_section && !line.starts_with("## "));
            caption = if line.is_empty() { caption } else { line };
            continue;
        }
        let inside = lines.by_ref().take_while(|inner| inner.trim_end() != &line[..ticks]);
        let text: String = inside.map(|inner| format!("{inner}\n")).collect();
        let path_after = |start: &str| Some(caption.strip_prefix(start)?.split('`').nth(1)?.to_owned());
        match caption {
            _ if !is_in_section => {}
            COMMAND => script.command = text.trim().to_owned(),
            TEST => test = TestId::try_from(text.trim().to_owned()).ok(),
            _ => {
                script.files.extend(path_after(NEW_FILE).map(|path| (path, text.clone())));
                script.append.extend(path_after(APPENDED).map(|path| (path, text)));
            }
        }
        caption = "";
    }
    (!script.command.is_empty()).then_some((script, test))
}

#[cfg(test)]
mod tests {
    use bugjury_testrun::experiment::{ScriptEnding, ScriptRun};
    use proptest::prelude::*;

    use super::*;

    const ANY_TEXT: &str = "((```|````|## Experiment|## Other|Command:|New file `x`:|\t|é|[ -~]){0,4}\n){0,6}x\n";

    proptest! {
        #![proptest_config(bugjury_core::seeded!(512))]
        #[test]
        fn a_script_comes_back_from_an_item_whatever_it_or_its_output_holds(
            new in ANY_TEXT, appended in ANY_TEXT, command in ANY_TEXT, output in ANY_TEXT, has_crlf: bool,
        ) {
            let script = Experiment {
                files: [("a b/p.py".into(), new)].into(),
                append: [("src/lib.rs".into(), appended)].into(),
                command: command.trim().into(),
            };
            let run = ScriptRun { exit: Some(1), output, ending: ScriptEnding::Bug, note: None };
            let blocks = as_markdown(&ExperimentResult::of(script.clone(), run.clone(), Some(run)), MarkdownStyle::Item);
            let body = format!("Command:\n\n```\nother\n```\n\n{}\n\n## Notes\n\nCommand:\n\n```\nlater\n```", blocks.join("\n\n"));
            let body = if has_crlf { body.replace('\n', "\r\n") } else { body };
            prop_assert_eq!(read_item(&body), Some((script, None)));
        }
    }
}
