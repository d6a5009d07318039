//! The tools that only read. They are served from the run's pinned commits.

use std::collections::HashSet;
use std::fmt::Write;
use std::ops::ControlFlow;

use bugjury_core::error::Result;
use bugjury_core::git::{Change, TreeEntry, notebook};
use bugjury_core::text;
use globset::GlobBuilder;
use regex::RegexBuilder;
use serde::Deserialize;
use serde_json::{Value, json};

use super::definition::{SUBMIT, ToolDefinition, ToolOutput, ToolSet};
use super::symbols;

const DEFAULT_LINES: usize = 400;
const MAX_LINE_BYTES: usize = 500;

pub fn read_definitions() -> Vec<ToolDefinition> {
    let path = json!({"type": "string", "description": "Relative to the repository's root"});
    let glob = json!({"type": "string", "description": "A folder, a file, or a glob such as src/**/*.go"});
    let range = json!({"path": path, "start_line": {"type": "integer"}, "end_line": {"type": "integer"}});
    vec![
        ToolSet::Read.tool(
            "read_file",
            "Read a file as it is now, with line numbers; 400 lines unless you give a range.",
            range.clone(),
            &["path"],
        ),
        ToolSet::Change.tool(
            "read_base",
            "Read a file as it was before the change, with line numbers.",
            range.clone(),
            &["path"],
        ),
        ToolSet::Read.tool(
            "grep",
            "Search the files, as they are now, for a regular expression. Gives path:line: text.",
            json!({"pattern": {"type": "string"}, "path": glob, "ignore_case": {"type": "boolean"}}),
            &["pattern"],
        ),
        ToolSet::Read.tool(
            "symbol",
            "List where a function, type or other name is defined and used, in code and not in comments.",
            json!({"name": {"type": "string"}, "path": glob}),
            &["name"],
        ),
        ToolSet::Read.tool("list_files", "List the files that there are now.", json!({"path": glob}), &[]),
        ToolSet::Change.tool(
            "diff",
            "Show one changed file's diff or, with no path, list the changed files.",
            json!({"path": path}),
            &[],
        ),
        ToolSet::Log.tool(
            "log",
            "List the newest commits, or those that touched one file.",
            json!({"path": path}),
            &[],
        ),
        ToolSet::Change.tool("blame", "Show the commit that last changed each line of a range.", range, &["path"]),
        ToolSet::Read.tool(
            SUBMIT,
            "Hand in your final answer. This ends your work.",
            json!({"answer": {"type": "object", "description": "Fits the JSON Schema at the end of your task"}}),
            &["answer"],
        ),
    ]
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ReadArguments {
    path: Option<String>,
    pattern: Option<String>,
    name: Option<String>,
    ignore_case: Option<bool>,
    start_line: Option<usize>,
    end_line: Option<usize>,
}

/// Runs one tool. Output beyond `max_bytes` is cut off, with a note that says so.
pub fn run_read_tool(change: &Change, name: &str, input: &Value, max_bytes: usize) -> ToolOutput {
    let arguments = ReadArguments::deserialize(input).map_err(|cause| format!("Bad arguments: {cause}."))?;
    let tools = ReadTools { change, arguments, max_bytes };
    let output = match name {
        "read_file" => tools.read(false),
        "read_base" => tools.read(true),
        "grep" => tools.grep(),
        "symbol" => tools.symbol(),
        "list_files" => Ok(one_per_line(tools.matching()?.iter().map(|entry| entry.path.as_str()))),
        "diff" => tools.diff(),
        "log" => tools.log(),
        "blame" => tools.blame(),
        _ => Err(format!("There is no tool `{name}`.")),
    }?;
    Ok(match output.len() {
        0 => "(nothing)".to_owned(),
        size if size <= max_bytes => output,
        _ => {
            let kept = &output[..output.floor_char_boundary(max_bytes)];
            format!(
                "{}\n[Cut here: the output is too long. Ask for less.]",
                kept.rsplit_once('\n').map_or(kept, |(whole, _)| whole)
            )
        }
    })
}

/// Returns the file that this use of a tool reads, if it is a use of `read_file`.
pub fn file_read(change: &Change, name: &str, input: &Value) -> Option<String> {
    let arguments = ReadArguments::deserialize(input).ok().filter(|_| name == "read_file")?;
    ReadTools { change, arguments, max_bytes: 0 }.file().ok()
}

struct ReadTools<'a> {
    change: &'a Change,
    arguments: ReadArguments,
    max_bytes: usize,
}

impl ReadTools<'_> {
    fn given_path(&self) -> Option<&str> {
        self.arguments
            .path
            .as_deref()
            .map(|path| path.trim_start_matches("./").trim_end_matches('/'))
            .filter(|path| !matches!(*path, "" | "."))
    }

    fn file(&self) -> ToolOutput {
        let given = self.given_path().ok_or("Give a `path`.")?;
        self.change.resolve(given).ok_or_else(|| format!("There is no file `{given}`. Try list_files."))
    }

    /// Returns the first and last line that were asked for, within a file of `length` lines.
    fn range(&self, length: usize) -> Result<(usize, usize), String> {
        let first = self.arguments.start_line.unwrap_or(1).max(1);
        let last = self.arguments.end_line.unwrap_or(first.saturating_add(DEFAULT_LINES - 1)).min(length);
        if first > last {
            Err(format!("That range is empty: the file has {}.", text::count(length, "line")))
        } else {
            Ok((first, last))
        }
    }

    fn text(&self, path: &str, at_base: bool) -> ToolOutput {
        let (snapshot, when) = if at_base { (&self.change.base, "before") } else { (&self.change.head, "after") };
        snapshot.get(path).ok_or_else(|| format!("`{path}` does not exist {when} the change."))?;
        snapshot
            .text(path)
            .map_err(|error| error.message)?
            .ok_or_else(|| format!("`{path}` is binary or too large to read."))
    }

    fn read(&self, at_base: bool) -> ToolOutput {
        let file = self.file()?;
        let path = if at_base { self.change.old_path(&file) } else { &file };
        let text = self.text(path, at_base)?;
        let length = text.lines().count();
        let (first, last) = self.range(length)?;
        let mut output = format!("Lines {first} to {last} of {length}:\n");
        for (number, line) in lines_between(path, &text, first, last) {
            let _ = writeln!(output, "{number:>5}  {}", text::clip(line, MAX_LINE_BYTES));
        }
        Ok(output)
    }

    /// Returns the files that the `path` argument selects, or every file if it is absent.
    fn matching(&self) -> Result<Vec<&TreeEntry>, String> {
        let all = self.change.head.entries();
        let Some(given) = self.given_path() else { return Ok(all.collect()) };
        // The path is also matched literally, since a real path such as `app/[id]` may be an invalid glob or match
        // something else.
        let glob = GlobBuilder::new(given).build().ok().map(|glob| glob.compile_matcher());
        let folder = format!("{given}/");
        let suffix = format!("/{given}");
        let fits = |path: &str| {
            path == given
                || path.starts_with(&folder)
                || path.ends_with(&suffix)
                || glob.as_ref().is_some_and(|glob| glob.is_match(path))
        };
        let found: Vec<_> = all.filter(|entry| fits(&entry.path)).collect();
        if found.is_empty() { Err(format!("No file matches `{given}`.")) } else { Ok(found) }
    }

    fn grep(&self) -> ToolOutput {
        let pattern = self.arguments.pattern.as_deref().ok_or("Give a `pattern`.")?;
        let regex = RegexBuilder::new(pattern)
            .case_insensitive(self.arguments.ignore_case == Some(true))
            .build()
            .map_err(|cause| cause.to_string())?;
        let mut output = String::new();
        let searched = self.change.head.each_text(&self.matching()?, |entry, text| {
            let lines = notebook::numbered_lines(&entry.path, &text);
            for (number, line) in lines.into_iter().filter(|(_, line)| regex.is_match(line)) {
                let _ = writeln!(
                    output,
                    "{}:{number}: {}",
                    text::escape_controls(&entry.path),
                    text::clip(line.trim(), 240)
                );
                if output.len() > self.max_bytes {
                    return ControlFlow::Break(());
                }
            }
            ControlFlow::Continue(())
        });
        searched.map(|()| output).map_err(|error| error.message)
    }

    fn symbol(&self) -> ToolOutput {
        let within: HashSet<_> = self.matching()?.into_iter().map(|entry| entry.path.as_str()).collect();
        let name = self.arguments.name.as_deref().unwrap_or_default();
        symbols::describe(&self.change.head, name, |path| within.contains(path))
    }

    fn diff(&self) -> ToolOutput {
        if self.given_path().is_none() {
            let changed = self.change.files.iter().map(|file| file.path());
            return Ok(one_per_line(changed.filter(|path| self.change.resolve(path).is_some())));
        }
        let file = self.file()?;
        let diff = self.change.diff(&file).map_err(|error| error.message)?;
        diff.map(|diff| diff.to_string()).ok_or_else(|| format!("`{file}` did not change, or is not text."))
    }

    fn log(&self) -> ToolOutput {
        let file = self.given_path().map(|_| self.file()).transpose()?;
        let entry = file.and_then(|file| self.change.head.get(&file).or(self.change.base.get(&file)));
        self.change.repo.log(&self.change.revisions.head, entry, 30).map_err(|error| error.message)
    }

    fn blame(&self) -> ToolOutput {
        let file = self.file()?;
        let text = self.text(&file, false)?;
        let (first, last) = self.range(text.lines().count())?;
        let entry = self.change.head.get(&file).ok_or("The file was deleted.")?;
        let commits =
            self.change.repo.blame(&self.change.revisions.head, entry, first, last).map_err(|error| error.message)?;
        let mut output = String::new();
        let mut previous = "";
        for (number, line) in lines_between(&file, &text, first, last) {
            let Some(commit) = commits.get(number - first) else { break };
            if std::mem::replace(&mut previous, commit) != commit {
                let _ = writeln!(output, "commit {commit}");
            }
            let _ = writeln!(output, "{number:>5}  {}", text::clip(line, MAX_LINE_BYTES));
        }
        Ok(output)
    }
}

fn lines_between<'a>(path: &str, text: &'a str, first: usize, last: usize) -> Vec<(usize, &'a str)> {
    let mut lines = notebook::numbered_lines(path, text);
    lines.retain(|(number, _)| (first..=last).contains(number));
    lines
}

fn one_per_line<'a>(paths: impl Iterator<Item = &'a str>) -> String {
    paths.map(|path| text::escape_controls(path) + "\n").collect()
}
