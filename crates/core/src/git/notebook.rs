//! Shows a Jupyter notebook as its cells' source, without its outputs, pictures and metadata.
//!
//! Each line of source keeps the number of the file's line that holds it, so a citation still points into the file.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::text;

/// The largest notebook that is read. The usual limit applies to what is left of it without its outputs.
pub const MAX_NOTEBOOK_BYTES: u64 = 64 << 20;
/// Stands between lines of source that share one line of the file.
const LINE_BREAK: &str = " \u{23ce} ";

#[derive(Deserialize)]
struct NotebookFile<'a> {
    #[serde(borrow)]
    cells: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
struct NotebookCell<'a> {
    cell_type: String,
    #[serde(borrow)]
    source: &'a RawValue,
    #[serde(borrow)]
    outputs: Option<&'a RawValue>,
    #[serde(borrow)]
    attachments: Option<&'a RawValue>,
}

pub fn is_notebook(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("ipynb"))
}

/// Returns a text with as many lines as the notebook, in which each line that holds no source is empty. A file that is
/// not a well-formed notebook is shown as it is, less any encoded data, since that may be the bug.
pub fn source_view(notebook: &str) -> String {
    let Some(pieces) = source_pieces(notebook) else { return without_encoded_data(notebook).into_owned() };
    let mut view = String::new();
    let mut position = 0;
    for (offset, piece) in pieces {
        let newlines = notebook[position..offset].matches('\n').count();
        view += &if newlines == 0 && !view.is_empty() { LINE_BREAK.to_owned() } else { "\n".repeat(newlines) };
        // An empty line of source must differ from a line that holds none.
        view += if piece.is_empty() { " " } else { &piece };
        position = offset;
    }
    view + &"\n".repeat(notebook[position..].matches('\n').count())
}

/// Returns the notebook as JSON with the same line numbers and no outputs, for a reader that opens notebooks itself.
pub fn without_outputs(notebook: &str) -> String {
    let cells = cells(notebook).unwrap_or_default();
    let mut parts: Vec<_> =
        cells.iter().flat_map(|(_, cell)| [cell.outputs, cell.attachments]).flatten().map(RawValue::get).collect();
    parts.sort_by_key(|part| offset_in(notebook, part));
    let mut kept = String::new();
    let mut position = 0;
    for part in parts {
        kept += &notebook[position..offset_in(notebook, part)];
        kept += if part.starts_with('[') { "[]" } else { "{}" };
        kept += &"\n".repeat(part.matches('\n').count());
        position = offset_in(notebook, part) + part.len();
    }
    without_encoded_data(&(kept + &notebook[position..])).into_owned()
}

/// Returns the lines of a file's text that are shown, with their numbers. For a notebook that text is its source view.
pub fn numbered_lines<'a>(path: &str, text: &'a str) -> Vec<(usize, &'a str)> {
    let lines = (1..).zip(text.lines());
    if !is_notebook(path) {
        return lines.collect();
    }
    let with_source = lines.filter(|(_, line)| !line.is_empty());
    with_source.flat_map(|(number, line)| line.split(LINE_BREAK).map(move |piece| (number, piece))).collect()
}

/// Spells a passage of source as the notebook's JSON does, so that an edit can find it there. A file that is not a
/// well-formed notebook is shown as it is, so there the passage stays as it is.
pub fn spell_as_in(notebook: &str, passage: &str) -> String {
    static BETWEEN_LINES: LazyLock<Regex> =
        LazyLock::new(|| text::pattern(r#"(?s)"source":\s*\[\s*"(?:[^"\\]|\\.)*\\n(",\s*")"#));
    if cells(notebook).is_none() {
        return passage.to_owned();
    }
    let separator = BETWEEN_LINES.captures(notebook).and_then(|found| found.get(1)).map_or("", |it| it.as_str());
    let escaped = |line: &str| {
        let quoted = serde_json::Value::from(line).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    passage.split_inclusive('\n').map(escaped).collect::<Vec<_>>().join(separator)
}

/// Returns each cell with its JSON, or `None` if the text is not a well-formed notebook.
fn cells(notebook: &str) -> Option<Vec<(&str, NotebookCell<'_>)>> {
    let file: NotebookFile = serde_json::from_str(notebook).ok()?;
    file.cells.into_iter().map(|cell| Some((cell.get(), serde_json::from_str(cell.get()).ok()?))).collect()
}

/// Returns a heading for each cell and each line of its source, with the offset at which the file has it.
fn source_pieces(notebook: &str) -> Option<Vec<(usize, String)>> {
    let mut pieces = Vec::new();
    for (json, cell) in cells(notebook)? {
        let is_code = cell.cell_type == "code";
        let kind = if is_code { String::new() } else { format!(" [{}]", text::escape_controls(&cell.cell_type)) };
        pieces.push((offset_in(notebook, json), format!("# %%{kind}")));
        // The source is one string, or a list of strings that need not each be one line.
        let strings: Vec<&RawValue> = serde_json::from_str(cell.source.get()).unwrap_or_else(|_| vec![cell.source]);
        let mut is_line_open = false;
        for string in strings {
            let source: String = serde_json::from_str(string.get()).ok()?;
            let source = if is_code { Cow::from(&source) } else { without_encoded_data(&source) };
            for line in source.split_inclusive('\n') {
                let code = line.trim_end_matches(['\r', '\n']);
                match pieces.last_mut().filter(|_| is_line_open) {
                    Some((_, open)) => *open += code,
                    None => pieces.push((offset_in(notebook, string.get()), code.to_owned())),
                }
                is_line_open = !line.ends_with('\n');
            }
        }
    }
    Some(pieces)
}

/// Returns where `part`, which must be a slice of `whole`, begins in it.
fn offset_in(whole: &str, part: &str) -> usize {
    part.as_ptr().addr() - whole.as_ptr().addr()
}

fn without_encoded_data(source: &str) -> Cow<'_, str> {
    static BASE64: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"[A-Za-z0-9+/]{200,}={0,2}"));
    BASE64.replace_all(source, "[encoded data]")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn notebook(cells: &[Vec<String>], is_one_string: bool) -> Value {
        let cell = |lines: &Vec<String>| {
            let lines: Vec<_> = lines.iter().map(|line| format!("{line}\n")).collect();
            let source = if is_one_string { json!(lines.concat()) } else { json!(lines) };
            json!({"cell_type": "code", "outputs": [{"data": {"image/png": "PICTURE"}, "source": ["OUTPUT"]}], "source": source})
        };
        json!({"cells": cells.iter().map(cell).collect::<Vec<_>>(), "metadata": {"widgets": "STATE"}})
    }

    #[test]
    fn a_broken_notebook_and_a_markdown_cell_are_shown_without_their_pictures() {
        let picture = "iVBOR".repeat(60);
        assert_eq!(source_view(&format!("<<<<<<< HEAD\n\"{picture}\"\n")), "<<<<<<< HEAD\n\"[encoded data]\"\n");
        let cell = json!({"cell_type": "markdown", "source": ["![a](", format!("data:;base64,{picture})")]});
        assert_eq!(
            numbered_lines("a.ipynb", &source_view(&json!({"cells": [cell]}).to_string())),
            [(1, "# %% [markdown]"), (1, "![a](data:;base64,[encoded data])")]
        );
    }

    #[test]
    fn a_passage_of_several_lines_is_spelled_as_the_file_has_it() {
        let lines = ["a = \"x\"", "b = 2", "c = 3"].map(String::from).to_vec();
        for is_one_string in [false, true] {
            let file = format!("{:#}", notebook(std::slice::from_ref(&lines), is_one_string));
            assert_eq!(file.matches(&spell_as_in(&file, "\"x\"\nb = 2")).count(), 1);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded!(256))]
        #[test]
        fn however_a_notebook_is_saved_its_source_is_shown_whole_at_its_own_lines_and_nothing_else_is(
            cells in prop::collection::vec(prop::collection::vec(r#"[a-zé "\\\[\]{}]{1,12}"#, 0..5), 0..4),
            [is_one_string, is_minified, has_crlf] in any::<[bool; 3]>(),
        ) {
            let json = notebook(&cells, is_one_string);
            let file = if is_minified { json.to_string() } else { format!("{json:#}\n") };
            let file = if has_crlf { file.replace('\n', "\r\n") } else { file };
            let view = source_view(&file);
            let shown = numbered_lines("a.ipynb", &view);
            let expected = cells.iter().flat_map(|lines| ["# %%"].into_iter().chain(lines.iter().map(String::as_str)));
            prop_assert_eq!(shown.iter().map(|(_, line)| *line).collect::<Vec<_>>(), expected.collect::<Vec<_>>());
            for (number, line) in shown.into_iter().filter(|(_, line)| *line != "# %%") {
                prop_assert!(file.lines().nth(number - 1).unwrap().contains(&spell_as_in(&file, line)));
            }
            let stripped = without_outputs(&file);
            prop_assert!(!stripped.contains("PICTURE"));
            prop_assert_eq!(source_view(&stripped), view);
        }
    }
}
