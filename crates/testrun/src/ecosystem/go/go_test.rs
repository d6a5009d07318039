//! Runs `go test`. Its JSON is made from the test's own output, which the code under test can write to.
//! So a package's results count only if the `testing` package also wrote a profile, which it does last.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::paths::{join_path, parent_folder, strip_folder};
use bugjury_core::process::ProcessOutput;
use bugjury_core::text::{collapse_whitespace, pattern};
use regex::Regex;
use serde::Deserialize;

use super::toolchain::go_module;
use crate::result::{TestClass, TestId, TestResult};
use crate::runner::{
    CommandLine, CommandPurpose, ExceptionKind, RaisedException, Readiness, Runner, RunnerContext, RunnerReport,
    TestSelection,
};

pub struct GoTestRunner;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct GoEvent {
    action: String,
    package: String,
    import_path: String,
    test: String,
    output: String,
}

#[derive(Default)]
struct GoTest {
    output: String,
    /// `None` until the test has ended.
    class: Option<TestClass>,
}

impl Runner for GoTestRunner {
    fn name(&self) -> &'static str {
        "go test"
    }

    fn done_mark(&self) -> &'static str {
        r#""Action":"(?:pass|fail|skip)","Package":"[^"]*","Test""#
    }

    fn prepare(&self, context: &mut RunnerContext) -> Result<Readiness> {
        context.require("go")?;
        context.set_variable("GOPROXY", "off");
        let manifest = context.tree.text(&join_path(context.folder, "go.mod"))?.unwrap_or_default();
        if !manifest.contains("require") {
            return Ok(Ok(()));
        }
        let list =
            CommandLine::of(["go", "list", "-e", "-deps", "-test", "-f", "{{with .Error}}{{.Err}}{{end}}", "./..."]);
        let missing_modules = |finished: ProcessOutput| {
            Some(finished.output()).filter(|printed| printed.contains("GOPROXY=off") || !finished.succeeded())
        };
        let mut printed = missing_modules(context.run(CommandPurpose::Build, &list)?);
        let fetched_modules = context.scratch.downloads().join("go");
        if fetched_modules.is_dir() {
            context.set_variable("GOMODCACHE", &fetched_modules);
            printed = missing_modules(context.run(CommandPurpose::Build, &list)?);
        } else if printed.is_some() {
            context.set_variable("GOMODCACHE", &fetched_modules);
        }
        Ok(printed.map_or(Ok(()), |printed| {
            Err(format!("Go does not have the modules: {}", collapse_whitespace(&context.tail_excerpt(&printed))))
        }))
    }

    fn fetch(&self, context: &mut RunnerContext) -> Result<()> {
        context.fetch(&CommandLine::of(["go", "mod", "download", "-modcacherw"]))
    }

    fn run(&self, context: &mut RunnerContext, selection: &TestSelection) -> Result<RunnerReport> {
        let folders: BTreeSet<_> = selection.files.iter().map(|file| parent_folder(file)).collect();
        let inner = |folder: &str| strip_folder(context.folder, folder).unwrap_or_default().to_owned();
        let packages: Vec<_> = folders.iter().map(|folder| format!("./{}", inner(folder))).collect();
        let import_paths: Vec<_> = {
            let module = go_module(&context.tree.text(&join_path(context.folder, "go.mod"))?.unwrap_or_default());
            folders.iter().map(|folder| join_path(&module, &inner(folder))).collect()
        };
        let args = &context.settings.args;
        let mut line = CommandLine::of(["go", "test", "-count=1"]).and(args);
        if let Some(test) = selection.only {
            let levels: Vec<_> =
                go_test_name(&test.name).split('/').map(|level| format!("^{}$", regex::escape(level))).collect();
            line = line.and(["-run".to_owned(), levels.join("/")]);
        } else if !selection.skip.is_empty() {
            let names: Vec<_> = selection.skip.iter().map(|test| test.name.as_str()).collect();
            line = line.and(["-skip".to_owned(), format!("^({})$", names.join("|"))]);
        }
        let line = line.and(&packages);
        let mut output = RunnerReport::of(context.display_command(&line));
        // A build failure is ignored here, because the test run below reports it for each package.
        context.build(&compile_line(&packages))?;
        let profile = format!(".{:016x}", fastrand::u64(..));
        let line = line.and(["-json", "-vet=off", "-timeout=0", "-args", &format!("-test.blockprofile={profile}")]);
        let finished = context.run(CommandPurpose::Test, &line)?;
        let events: Vec<GoEvent> = finished.stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        for (folder, import_path) in folders.iter().zip(&import_paths) {
            let files: Vec<_> = selection.files.iter().filter(|file| parent_folder(file) == *folder).cloned().collect();
            let is_complete = std::fs::remove_file(context.absolute_path(folder).join(&profile)).is_ok();
            PackageOutput { context, selection, files, events: &events, import_path, finished: &finished, is_complete }
                .read(&mut output)?;
        }
        Ok(output)
    }
}

/// Returns the command that compiles some packages with their tests, and runs nothing.
pub fn compile_line<T: ToString>(packages: impl IntoIterator<Item = T>) -> CommandLine {
    CommandLine::of(["go", "list", "-e", "-export", "-deps", "-test", "-f", "{{if false}}{{end}}"]).and(packages)
}

/// Returns a subtest's name as `go test` spells it.
fn go_test_name(name: &str) -> String {
    name.replace(' ', "_")
}

/// Whether the output shows an uncaught panic. What a test logs is indented, so a panic that it caught and reported
/// does not count.
fn has_panic(output: &str) -> bool {
    output.lines().any(|line| line.starts_with("panic: "))
}

/// What is needed to read one package's results from a run of `go test`.
struct PackageOutput<'a> {
    context: &'a RunnerContext<'a>,
    selection: &'a TestSelection<'a>,
    files: Vec<String>,
    events: &'a [GoEvent],
    import_path: &'a str,
    finished: &'a ProcessOutput,
    /// Whether the package wrote its profile, which shows that its tests ran to the end.
    is_complete: bool,
}

impl PackageOutput<'_> {
    fn read(&self, output: &mut RunnerReport) -> Result<()> {
        let (cases, package_output) = self.cases();
        let sources = self.context.tree.texts_of(self.files.iter().map(String::as_str))?;
        let id = |name: &str| {
            let declared = format!("func {}(", name.split('/').next().unwrap_or(name));
            sources.iter().find(|(_, source)| source.contains(&declared)).map(|(file, _)| TestId::new(file, name))
        };
        let wanted = self.selection.only.map(|test| go_test_name(&test.name));
        for (name, case) in &cases {
            let Some(id) = id(name) else { continue };
            // A test's output includes that of its subtests.
            let printed: String = cases
                .iter()
                .filter(|(other, _)| *other == name || strip_folder(name, other).is_some())
                .map(|(_, case)| case.output.as_str())
                .collect();
            let has_crashed = !self.is_complete && (case.class.is_none() || has_panic(&printed));
            let result = match case.class {
                _ if has_crashed && has_panic(&printed) => self.panic(&printed),
                Some(TestClass::Assertion) if self.is_complete || wanted.is_none() => {
                    self.context.test_result(TestClass::Assertion, &printed)
                }
                Some(TestClass::Skipped) if self.is_complete => {
                    self.context.test_result(TestClass::Skipped, printed.trim())
                }
                Some(class) if self.is_complete => TestResult::new(class, ""),
                _ => self.context.cut_short_result(self.finished),
            };
            if has_crashed && !name.contains('/') {
                output.unfinished.push(id.clone());
            }
            match (&wanted, self.selection.only) {
                (Some(wanted), Some(test)) if wanted == name => output.results.add(test.clone(), result),
                (None, _) => output.results.add(id, result),
                _ => {}
            }
        }
        // The named test's own panic says more than the end of the process does.
        let is_explained = self.selection.only.is_some() && cases.values().any(|case| has_panic(&case.output));
        if !self.is_complete && !is_explained {
            output.results.fault(&self.files, &self.fault(&package_output));
        }
        Ok(())
    }

    /// Returns the result of a test that ended in an uncaught panic.
    fn panic(&self, printed: &str) -> TestResult {
        let frames = printed.lines().filter_map(|line| line.strip_prefix('\t')?.rsplit_once(':'));
        let file = frames.filter_map(|(path, _)| self.context.tree_path_of(path)).next();
        let excerpt = self.context.head_excerpt(printed);
        let raised = RaisedException { name: "panic".into(), kind: ExceptionKind::Other, file, excerpt };
        raised.classify(self.context, self.selection, TestClass::Exception)
    }

    /// Returns the package's tests by name, and the text that was printed outside any test.
    fn cases(&self) -> (BTreeMap<String, GoTest>, String) {
        let mut cases = BTreeMap::<String, GoTest>::new();
        let mut package_output = String::new();
        for event in self.events.iter().filter(|event| event.package == self.import_path) {
            if event.test.is_empty() {
                package_output += &event.output;
                continue;
            }
            let case = cases.entry(event.test.clone()).or_default();
            match event.action.as_str() {
                "fail" => case.class = Some(TestClass::Assertion),
                // The worst result stands: a line that claims a pass does not undo a failure.
                "skip" if case.class != Some(TestClass::Assertion) => case.class = Some(TestClass::Skipped),
                "pass" => case.class = case.class.or(Some(TestClass::Passed)),
                "output" if !["=== ", "--- "].iter().any(|mark| event.output.trim_start().starts_with(mark)) => {
                    case.output += &event.output
                }
                _ => {}
            }
        }
        (cases, package_output)
    }

    /// Explains why the package did not finish: it was stopped, it exited early, or it did not build.
    fn fault(&self, package_output: &str) -> TestResult {
        static ABSENT: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"_test\.go:\d+:\d+: (?:undefined: |.* has no field or method)"));
        static MISSING: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?:no required module provides|cannot find module providing) package ([^\s;:]+)")
        });
        let built = self.events.iter().filter(|event| !event.import_path.is_empty()).map(|event| event.output.as_str());
        let printed = built.collect::<String>() + &self.finished.stderr;
        let plain = format!("{package_output}{}", self.finished.stdout);
        if !["[build failed]", "[setup failed]"].iter().any(|mark| plain.contains(mark)) && !self.events.is_empty() {
            let exited_early = || {
                self.context.test_result(
                    TestClass::Exception,
                    &format!("The process ended before the tests had.\n{package_output}"),
                )
            };
            return self.context.result_if_stopped(self.finished).unwrap_or_else(exited_early);
        }
        let class = if ABSENT.is_match(&printed) { TestClass::AbsentSymbol } else { TestClass::BuildError };
        let missing = MISSING.captures(&printed).map(|found| found[1].to_owned());
        self.context
            .result_if_stopped(self.finished)
            .unwrap_or(TestResult { missing, ..self.context.test_result(class, &printed) })
    }
}
