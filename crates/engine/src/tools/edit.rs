//! The tools with which a call edits its own copy of the code, and runs tests on it.
//!
//! That copy is a set of edits in memory, so no path can lead out of it.

use std::fmt::Write;
use std::sync::Arc;

use bugjury_core::error::{Code, Result};
use bugjury_core::git::{Change, Edits, FileContents, MAX_FILE_BYTES, Tree, merge_edits, notebook};
use bugjury_core::paths::join_path;
use bugjury_core::{secret, text};
use bugjury_testrun::{TestClass, TestExecutor, TestId, Visibility};
use serde::Deserialize;
use serde_json::{Value, json};

use super::definition::{ToolDefinition, ToolOutput, ToolSet};
use super::read::run_read_tool;
use crate::call::{Answer, Call, EditScope};
use crate::journal::{AuthoredFiles, Vault};

const MAX_TESTS: usize = 12;

pub struct EditTools {
    pub executor: Arc<TestExecutor>,
    pub vault: Vault,
}

pub(super) fn edit_definitions() -> Vec<ToolDefinition> {
    let path = json!({"type": "string", "description": "Relative to the repository's root"});
    let string = json!({"type": "string"});
    vec![
        ToolSet::Edit.tool(
            "create_file",
            "Write a whole file.",
            json!({"path": path, "content": string}),
            &["path", "content"],
        ),
        ToolSet::Edit.tool(
            "edit_file",
            "Replace `old`, which must occur exactly once in the file, with `new`.",
            json!({"path": path, "old": string, "new": string}),
            &["path", "old", "new"],
        ),
        ToolSet::Edit.tool("delete_file", "Delete a file.", json!({"path": path}), &["path"]),
        ToolSet::Run.tool(
            "run_tests",
            "Run tests on the files as they are now. Give PATH::NAME for one test, or PATH for a file's.",
            json!({"tests": {"type": "array", "items": string}}),
            &[],
        ),
    ]
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct EditArguments {
    path: String,
    content: Option<String>,
    old: String,
    new: Option<String>,
    tests: Vec<String>,
}

impl EditTools {
    /// Returns the edits that are applied before the call starts.
    fn layer(&self, edit_scope: &EditScope) -> Result<Edits> {
        edit_scope.layer.as_deref().map_or(Ok(Edits::new()), |name| self.vault.edits(name))
    }

    /// Returns the tree that the call starts with. `.env` files are removed, so that no model sees one.
    pub fn tree(&self, edit_scope: &EditScope) -> Result<Tree> {
        let tree = self.executor.base.with(&self.layer(edit_scope)?);
        Ok(tree
            .with(&tree.paths().filter(|path| secret::is_env_file(path)).map(|path| (path.to_owned(), None)).collect()))
    }

    /// Stores the call's edits and answer in the vault. A sealed call's answer is kept only there, and is null in the
    /// result.
    pub fn accept(&self, call: &Call, answer: Answer, edits: Edits) -> Result<Answer> {
        let work = Some(self.vault.put(&AuthoredFiles { edits, answer: answer.value.clone() })?);
        Ok(Answer { value: if call.is_sealed() { Value::Null } else { answer.value }, work, ..answer })
    }

    pub(super) fn use_tool(
        &self,
        change: &Change,
        edit_scope: &EditScope,
        edits: &mut Edits,
        name: &str,
        input: &Value,
        max_bytes: usize,
    ) -> Result<ToolOutput> {
        if !edit_definitions().iter().any(|tool| tool.name == name) {
            let mut change = change.clone();
            change.head.apply_edits(&merge_edits([&self.layer(edit_scope)?, edits]));
            return Ok(run_read_tool(&change, name, input, max_bytes));
        }
        let arguments = match EditArguments::deserialize(input) {
            Ok(arguments) => arguments,
            Err(cause) => return Ok(Err(format!("Bad arguments: {cause}."))),
        };
        if name == "run_tests" {
            return Ok(Ok(text::clip(&self.test(edit_scope, edits, &arguments.tests)?, max_bytes).into_owned()));
        }
        let start = self.tree(edit_scope)?;
        let path = join_path("", &arguments.path);
        let tree = start.with(edits);
        if arguments.path.starts_with('/') || !tree.admits(&path) || secret::is_env_file(&path) {
            return Ok(Err(format!(
                "`{}` cannot be written. Give a plain file's path inside the repository.",
                arguments.path
            )));
        }
        let file = match apply_edit(name, tree.file(&path)?, arguments) {
            Ok(file) => file,
            Err(why) => return Ok(Err(why)),
        };
        if file == start.file(&path)? {
            edits.remove(&path);
        } else {
            edits.insert(path, file);
        }
        Ok(Ok("Done.".into()))
    }

    /// Runs the named tests, or the call's default tests if none is named. Returns the results as text for the model.
    pub fn test(&self, edit_scope: &EditScope, edits: &Edits, named: &[String]) -> Result<String> {
        let named =
            if named.is_empty() { edit_scope.tests.iter().map(TestId::to_string).collect() } else { named.to_vec() };
        let edits = merge_edits([&self.layer(edit_scope)?, edits]);
        let visibility = if edit_scope.is_sealed { Visibility::Sealed } else { Visibility::Open };
        let mut output = String::new();
        for name in named.iter().take(MAX_TESTS) {
            output += &match self.test_one(&edits, name.trim_start_matches("./"), visibility) {
                Err(error) if error.code == Code::BugSetup => format!("{name}: {error}\n"),
                result => result?,
            };
        }
        Ok(if output.is_empty() { "Name a test as PATH::NAME, or a file.\n".into() } else { output })
    }

    fn test_one(&self, edits: &Edits, name: &str, visibility: Visibility) -> Result<String> {
        if let Ok(test) = TestId::try_from(name.to_owned()) {
            let result = self.executor.run_test(edits, &test, visibility)?;
            return Ok(format!("{test}: {}. {}\n{}\n", result.class, result.class.advice(), result.excerpt));
        }
        let results = self.executor.run_files(edits, &[name.to_owned()], visibility)?;
        let (passed, others): (Vec<_>, Vec<_>) =
            results.tests.iter().partition(|(_, result)| result.class == TestClass::Passed);
        let mut output = format!("{name}: {} of {} passed.\n", passed.len(), text::count(results.tests.len(), "test"));
        let others = others.into_iter().map(|(test, result)| (test.to_string(), result));
        let broken_files = results.faults.iter().map(|(file, result)| (file.clone(), result));
        for (name, result) in broken_files.chain(others).take(MAX_TESTS) {
            let _ = writeln!(output, "{name}: {}\n{}", result.class, result.excerpt);
        }
        Ok(output)
    }
}

/// Returns the file after one use of an editing tool (`None` if it is deleted), or the reason for refusing that use.
fn apply_edit(
    tool: &str,
    file: Option<FileContents>,
    arguments: EditArguments,
) -> Result<Option<FileContents>, String> {
    let absent = || format!("There is no file `{}`.", arguments.path);
    let executable = file.as_ref().is_some_and(|file| file.executable);
    let text = match tool {
        "delete_file" => return file.map(|_| None).ok_or_else(absent),
        "create_file" => arguments.content.ok_or("Give the `content`.")?,
        _ => {
            let text =
                String::from_utf8(file.ok_or_else(absent)?.bytes).map_err(|_| "It is not UTF-8. Write it whole.")?;
            // The model sees files without their line endings, and a notebook without its JSON.
            let as_in_file = |part: &str| match text.contains("\r\n") {
                _ if notebook::is_notebook(&arguments.path) => notebook::spell_as_in(&text, part),
                true => part.replace("\r\n", "\n").replace('\n', "\r\n"),
                false => part.to_owned(),
            };
            match text.matches(&as_in_file(&arguments.old)).count() {
                1 => text.replacen(
                    &as_in_file(&arguments.old),
                    &as_in_file(arguments.new.as_deref().ok_or("Give `new`.")?),
                    1,
                ),
                times => {
                    return Err(format!("`old` occurs {} there, and must occur once.", text::count(times, "time")));
                }
            }
        }
    };
    match text.len() as u64 {
        _ if text.contains(secret::MASK_START) => {
            Err("That would overwrite a secret with its mask. Edit around it.".into())
        }
        ..=MAX_FILE_BYTES => Ok(Some(FileContents { bytes: text.into(), executable })),
        _ => Err("That file is too large.".into()),
    }
}
