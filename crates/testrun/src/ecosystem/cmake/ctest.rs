//! Runs the tests that a CMake project has registered with CTest.
//!
//! CTest knows only programs and their exit statuses. So a program of GoogleTest or Catch2 is started as CTest would
//! start it, and asked for a report of its own.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::paths::parent_folder;
use bugjury_core::text::pattern;
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::build::{self, CMakeTarget};
use super::framework::{Framework, TestProgram, has_main};
use crate::result::{TestClass, TestResult};
use crate::runner::{
    CommandLine, CommandPurpose, Readiness, Runner, RunnerContext, RunnerReport, TestSelection, add_cases, escaped,
};

pub struct CTest;

#[derive(Default, Deserialize)]
#[serde(default)]
struct RegisteredTest {
    name: String,
    command: Vec<String>,
    properties: Vec<Value>,
}

impl RegisteredTest {
    fn property(&self, name: &str) -> &Value {
        self.properties.iter().find(|property| property["name"] == name).map_or(&Value::Null, |it| &it["value"])
    }
}

impl Runner for CTest {
    fn name(&self) -> &'static str {
        "CTest"
    }

    fn done_mark(&self) -> &'static str {
        r"(?m)^\[ +(?:OK|FAILED|SKIPPED) +\] .*ms\)|<OverallResult |Test +#\d+: "
    }

    fn prepare(&self, context: &mut RunnerContext) -> Result<Readiness> {
        build::prepare(context)
    }

    fn fetch(&self, context: &mut RunnerContext) -> Result<()> {
        build::fetch(context)
    }

    fn run(&self, context: &mut RunnerContext, selection: &TestSelection) -> Result<RunnerReport> {
        let mut output = RunnerReport::default();
        if let Some(failed) = build::configure(context, &[])? {
            output.results.fault(selection.files, &build::failure(context, &failed));
            return Ok(output);
        }
        let targets = build::targets(context)?;
        let mut by_program = BTreeMap::<_, Vec<_>>::new();
        let mut unlisted = Vec::new();
        for file in selection.files {
            match program_of(context, &targets, file) {
                Some(position) => by_program.entry(position).or_default().push(file.clone()),
                None => unlisted.push(file),
            }
        }
        for (position, files) in by_program {
            output.extend(run_program(context, &targets[position], &TestSelection { files: &files, ..*selection })?);
        }
        for file in unlisted {
            let alone = TestSelection { files: std::slice::from_ref(file), ..*selection };
            output.extend(run_unlisted(context, &targets, &alone)?);
        }
        Ok(output)
    }
}

/// Returns the position of the program that a file is compiled into, directly or through a library.
fn program_of(context: &RunnerContext, targets: &[CMakeTarget], file: &str) -> Option<usize> {
    let holders: Vec<_> =
        targets.iter().filter(|target| target.sources(context).any(|source| source == file)).collect();
    let programs = || targets.iter().enumerate().filter(|(_, target)| target.kind == "EXECUTABLE");
    let is_held = |id: &str| holders.iter().any(|holder| holder.id == id);
    let uses_holder = |target: &CMakeTarget| target.dependencies.iter().filter_map(|it| it["id"].as_str()).any(is_held);
    let found =
        programs().find(|(_, target)| is_held(&target.id)).or_else(|| programs().find(|(_, it)| uses_holder(it)));
    found.map(|(position, _)| position)
}

/// Runs a new test file as a part of the program of a similar test beside it, since a test may not edit a
/// `CMakeLists.txt`. A file that the project has always left out of its build stays out.
fn run_unlisted(
    context: &mut RunnerContext,
    targets: &[CMakeTarget],
    selection: &TestSelection,
) -> Result<RunnerReport> {
    let file = &selection.files[0];
    let source = context.tree.text(file)?.unwrap_or_default();
    let mut output = RunnerReport::default();
    let is_new = selection.only.is_some() || context.tree.edits.contains_key(file);
    let beside = context.tree.texts(|other| is_new && other != file && parent_folder(other) == parent_folder(file))?;
    let is_similar =
        |text: &str| Framework::of(text) == Framework::of(&source) && (has_main(text) || Framework::of(text).is_some());
    let similar = beside.iter().filter(|(path, text)| is_similar(text) && context.is_test(path));
    let Some(target) = similar.filter_map(|(path, _)| program_of(context, targets, path)).next().map(|at| &targets[at])
    else {
        let why = "No target of the CMake project holds this file. [bug] args can turn on the option that builds it.";
        output.results.fault(selection.files, &TestResult::new(TestClass::NothingCollected, why));
        return Ok(output);
    };
    let mut adopted = vec![target.name.clone(), context.absolute_path(file).display().to_string()];
    for other in target.sources(context).filter(|_| has_main(&source)) {
        if context.tree.text(&other)?.is_some_and(|text| has_main(&text)) {
            adopted.push(context.absolute_path(&other).display().to_string());
        }
    }
    match build::configure(context, &adopted)? {
        Some(failed) => output.results.fault(selection.files, &build::failure(context, &failed)),
        None => output = run_program(context, target, selection)?,
    }
    Ok(output)
}

fn run_program(context: &mut RunnerContext, target: &CMakeTarget, selection: &TestSelection) -> Result<RunnerReport> {
    let mut output = RunnerReport::default();
    let built = context.run(CommandPurpose::Build, &build::build_line(context, [target]))?;
    if !built.succeeded() {
        output.results.fault(selection.files, &build::failure(context, &built));
        return Ok(output);
    }
    let program = target.artifact(context).unwrap_or_default();
    let (folder, registered) = registered_tests(context, target, &program)?;
    let sources = context.tree.texts_of(selection.files.iter().map(String::as_str))?;
    let Some(framework) = sources.values().find_map(|text| Framework::of(text)) else {
        return run_plain(context, selection, &folder, &registered);
    };
    let first = registered.first();
    let working_folder = first.and_then(|test| test.property("WORKING_DIRECTORY").as_str());
    let variables = first.and_then(|test| test.property("ENVIRONMENT").as_array()).into_iter().flatten();
    let start = CommandLine::of(["sh", "-c", r#"cd "$0" && exec env "$@""#, working_folder.unwrap_or(&folder)])
        .and(variables.filter_map(Value::as_str))
        .and([program.display()]);
    framework.run(context, selection, &TestProgram { name: &target.name, start })
}

/// Lists the tests that run a program, and returns the folder of the build in which CTest finds them.
fn registered_tests(
    context: &RunnerContext,
    target: &CMakeTarget,
    program: &Path,
) -> Result<(String, Vec<RegisteredTest>)> {
    let mut found = (String::new(), Vec::new());
    for folder in [build::folder(context), target.build_folder(context)].map(|folder| folder.display().to_string()) {
        let listed = context
            .run(CommandPurpose::Build, &CommandLine::of(["ctest", "--test-dir", &folder, "--show-only=json-v1"]))?;
        let mut json: Value =
            serde_json::from_str(&listed.stdout[listed.stdout.find('{').unwrap_or(0)..]).unwrap_or_default();
        let mut tests: Vec<RegisteredTest> = serde_json::from_value(json["tests"].take()).unwrap_or_default();
        tests.retain(|test| test.command.iter().any(|word| Path::new(word) == program));
        found = (folder, tests);
        if !found.1.is_empty() {
            break;
        }
    }
    Ok(found)
}

/// Runs a program that has no known framework through CTest itself. Its tests have CTest's names, and `main` stands for
/// them all.
fn run_plain(
    context: &RunnerContext,
    selection: &TestSelection,
    folder: &str,
    registered: &[RegisteredTest],
) -> Result<RunnerReport> {
    static ENDING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^.*Test +#\d+: .*?\.+ *(Passed|[^.\n]*\*\*\*\D*)"));
    static ASSERT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^[^:\n]*: (/.*?):\d+: .*Assertion .* failed"));
    let mut output = RunnerReport::default();
    let mut results = Vec::new();
    for test in
        registered.iter().filter(|test| selection.only.is_none_or(|it| it.name == test.name || it.name == "main"))
    {
        let line = CommandLine::of(["ctest", "--output-on-failure", "-R", &format!("^{}$", escaped(&test.name))]);
        output.command = context.display_command(&line);
        let finished = context.run(CommandPurpose::Test, &line.and(["--test-dir", folder]))?;
        // Fixtures run before and after the test, and each has a line too.
        let own = ENDING.captures_iter(&finished.stdout).find(|found| found[0].contains(&format!(": {} ", test.name)));
        let printed = own.as_ref().map_or("", |own| &finished.stdout[own.get_match().start()..]);
        let printed = printed.split("% tests passed").next().unwrap_or(printed);
        let with_output = |class| TestResult::new(class, context.tail_excerpt(printed));
        let failed_assert = ASSERT.captures(printed).and_then(|found| context.tree_path_of(&found[1]));
        let result =
            match own.as_ref().map(|own| own[1].trim()).filter(|_| context.result_if_stopped(&finished).is_none()) {
                Some("Passed") if finished.succeeded() => TestResult::new(TestClass::Passed, ""),
                Some(ending) if ending.contains("Skipped") || ending.contains("Disabled") => {
                    with_output(TestClass::Skipped)
                }
                Some("***Timeout") => TestResult::timed_out(),
                Some(_) if failed_assert.is_some_and(|file| context.is_test(&file)) => {
                    with_output(TestClass::Assertion)
                }
                Some(ending) if ending.contains("Exception") || printed.contains("Sanitizer") => {
                    with_output(TestClass::Exception).crashed("fatal error", &test.name)
                }
                Some(ending) if ending.starts_with("***Failed") => with_output(TestClass::Assertion),
                _ => context.cut_short_result(&finished),
            };
        results.push((test.name.clone(), result));
    }
    add_cases(&mut output, selection, &selection.files[0], results);
    Ok(output)
}
