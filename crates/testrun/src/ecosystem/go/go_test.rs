//! `go test`. Its JSON is made from the test's own output, which the code under test can write to.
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
use crate::runner::{CommandLine, CommandPurpose, Readiness, Runner, RunnerContext, RunnerReport, TestSelection};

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
    /// `None` while it runs.
    class: Option<TestClass>,
}

impl Runner for GoTestRunner {
    fn name(&self) -> &'static str {
        "go test"
    }

    fn prepare(&self, context: &mut RunnerContext) -> Result<Readiness> {
        context.require("go")?;
        context.set("GOPROXY", "off");
        let manifest = context.tree.text(&join_path(context.folder, "go.mod"))?.unwrap_or_default();
        if !manifest.contains("require") {
            return Ok(Ok(()));
        }
        let list =
            CommandLine::of(["go", "list", "-e", "-deps", "-test", "-f", "{{with .Error}}{{.Err}}{{end}}", "./..."]);
        let lacking = |finished: ProcessOutput| {
            Some(finished.output()).filter(|said| said.contains("GOPROXY=off") || !finished.succeeded())
        };
        let mut said = lacking(context.run(CommandPurpose::Build, &list)?);
        let own = context.scratch.downloads().join("go");
        if let Some(first) = &said.clone().or_else(|| own.is_dir().then(String::new)) {
            context.set("GOMODCACHE", &own);
            said = if own.is_dir() { lacking(context.run(CommandPurpose::Build, &list)?) } else { Some(first.clone()) };
        }
        Ok(said.map_or(Ok(()), |said| {
            Err(format!("Go does not have the modules: {}", collapse_whitespace(&context.tail(&said))))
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
                spelled(&test.name).split('/').map(|level| format!("^{}$", regex::escape(level))).collect();
            line = line.and(["-run".to_owned(), levels.join("/")]);
        } else if !selection.skip.is_empty() {
            let names: Vec<_> = selection.skip.iter().map(|test| test.name.as_str()).collect();
            line = line.and(["-skip".to_owned(), format!("^({})$", names.join("|"))]);
        }
        let line = line.and(&packages);
        let mut output = RunnerReport::of(context.shown(&line));
        // Its failure shows again below, by package.
        context.build(
            &CommandLine::of(["go", "list", "-e", "-export", "-deps", "-test", "-f", "{{if false}}{{end}}"])
                .and(&packages),
        )?;
        let proof = format!(".{:016x}", fastrand::u64(..));
        let line = line.and(["-json", "-vet=off", "-timeout=0", "-args", &format!("-test.blockprofile={proof}")]);
        let finished = context.run(CommandPurpose::Test, &line)?;
        let events: Vec<GoEvent> = finished.stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        for (folder, import_path) in folders.iter().zip(&import_paths) {
            let files: Vec<_> = selection.files.iter().filter(|file| parent_folder(file) == *folder).cloned().collect();
            let is_whole = std::fs::remove_file(context.at(folder).join(&proof)).is_ok();
            PackageOutput { context, selection, files, events: &events, import_path, finished: &finished, is_whole }
                .read(&mut output)?;
        }
        Ok(output)
    }
}

/// As `go test` spells a subtest's name.
fn spelled(name: &str) -> String {
    name.replace(' ', "_")
}

/// What a test logs is indented, so a panic that it caught and reported is not taken for one.
fn panics(output: &str) -> bool {
    output.lines().any(|line| line.starts_with("panic: "))
}

struct PackageOutput<'a> {
    context: &'a RunnerContext<'a>,
    selection: &'a TestSelection<'a>,
    files: Vec<String>,
    events: &'a [GoEvent],
    import_path: &'a str,
    finished: &'a ProcessOutput,
    is_whole: bool,
}

impl PackageOutput<'_> {
    fn read(&self, output: &mut RunnerReport) -> Result<()> {
        let (cases, rest) = self.cases();
        let sources = self.context.tree.texts_of(self.files.iter().map(String::as_str))?;
        let id = |name: &str| {
            let declared = format!("func {}(", name.split('/').next().unwrap_or(name));
            sources.iter().find(|(_, source)| source.contains(&declared)).map(|(file, _)| TestId::new(file, name))
        };
        let wanted = self.selection.only.map(|test| spelled(&test.name));
        for (name, case) in &cases {
            let Some(id) = id(name) else { continue };
            // A parent runs with its subtest, and subtests with their parent.
            let said: String = cases
                .iter()
                .filter(|(other, _)| *other == name || strip_folder(name, other).is_some())
                .map(|(_, case)| case.output.as_str())
                .collect();
            let has_crashed = !self.is_whole && (case.class.is_none() || panics(&said));
            let ended = match case.class {
                _ if has_crashed && panics(&said) => self.context.ended(TestClass::Exception, &said),
                Some(TestClass::Assertion) if self.is_whole || wanted.is_none() => {
                    self.context.ended(TestClass::Assertion, &said)
                }
                Some(TestClass::Skipped) if self.is_whole => self.context.ended(TestClass::Skipped, said.trim()),
                Some(class) if self.is_whole => TestResult::new(class, ""),
                _ => self.context.cut_short(self.finished),
            };
            if has_crashed && !name.contains('/') {
                output.unfinished.push(id.clone());
            }
            match (&wanted, self.selection.only) {
                (Some(wanted), Some(test)) if wanted == name => output.results.add(test.clone(), ended),
                (None, _) => output.results.add(id, ended),
                _ => {}
            }
        }
        // The named test's own panic says more than the end of the process does.
        let is_explained = self.selection.only.is_some() && cases.values().any(|case| panics(&case.output));
        if !self.is_whole && !is_explained {
            output.results.fault(&self.files, &self.fault(&rest));
        }
        Ok(())
    }

    /// By name, and what was printed outside any test.
    fn cases(&self) -> (BTreeMap<String, GoTest>, String) {
        let mut cases = BTreeMap::<String, GoTest>::new();
        let mut rest = String::new();
        for event in self.events.iter().filter(|event| event.package == self.import_path) {
            if event.test.is_empty() {
                rest += &event.output;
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
        (cases, rest)
    }

    fn fault(&self, rest: &str) -> TestResult {
        static ABSENT: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"_test\.go:\d+:\d+: (?:undefined: |.* has no field or method)"));
        static MISSING: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?:no required module provides|cannot find module providing) package ([^\s;:]+)")
        });
        let built = self.events.iter().filter(|event| !event.import_path.is_empty()).map(|event| event.output.as_str());
        let said = built.collect::<String>() + &self.finished.stderr;
        let plain = format!("{rest}{}", self.finished.stdout);
        if !["[build failed]", "[setup failed]"].iter().any(|mark| plain.contains(mark)) && !self.events.is_empty() {
            let cut = || {
                self.context.ended(TestClass::Exception, &format!("The process ended before the tests had.\n{rest}"))
            };
            return self.context.stopped(self.finished).unwrap_or_else(cut);
        }
        let class = if ABSENT.is_match(&said) { TestClass::AbsentSymbol } else { TestClass::BuildError };
        let missing = MISSING.captures(&said).map(|found| found[1].to_owned());
        self.context.stopped(self.finished).unwrap_or(TestResult { missing, ..self.context.ended(class, &said) })
    }
}
