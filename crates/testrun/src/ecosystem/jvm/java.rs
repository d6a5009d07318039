//! What Maven and Gradle share: starting Java in the sandbox, naming classes, and reading JUnit's results.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::files;
use bugjury_core::paths::file_name;
use bugjury_core::process::ProcessOutput;
use bugjury_core::text::pattern;
use regex::Regex;

use crate::result::{TestClass, TestId, TestResult};
use crate::runner::{
    ExceptionKind, RaisedException, ReportedResult, ReportedTest, RunnerContext, RunnerReport, TITLE_SEPARATOR,
    TestSelection, add_cases, junit, titles,
};

/// Java takes its home and temporary folders from the system, not from the variables that say where they are.
pub fn use_own_folders(context: &mut RunnerContext) {
    let options = format!(
        r#" -Duser.home="{}" -Djava.io.tmpdir="{}""#,
        context.scratch.home().display(),
        context.scratch.temp().display()
    );
    context.variables.entry("JAVA_TOOL_OPTIONS".into()).or_default().push(options);
}

/// The full name of each top-level class in the selected files, with its file.
pub struct TestClasses(pub BTreeMap<String, String>);

impl TestClasses {
    pub fn of(context: &RunnerContext, selection: &TestSelection) -> Result<Self> {
        static PACKAGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\s*package\s+([\w.]+)"));
        static CLASS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^(?:[\w@]+ +)*class +(\w+)"));
        let mut classes = BTreeMap::new();
        for file in selection.files {
            let source = context.tree.text(file)?.unwrap_or_default();
            let package = PACKAGE.captures(&source).map(|found| format!("{}.", &found[1])).unwrap_or_default();
            let declared = CLASS.captures_iter(&source).filter_map(|found| Some(found.get(1)?.as_str()));
            for class in declared.chain(file_name(file).split('.').next()) {
                classes.insert(format!("{package}{class}"), file.clone());
            }
        }
        Ok(Self(classes))
    }

    /// Lists the patterns for the classes to run, in which `*` stands for any nested class.
    pub fn patterns(&self, only: Option<&TestId>) -> Vec<String> {
        let mut outer = only.map(|test| titles(&test.name)).unwrap_or_default();
        outer.pop();
        let pattern_of = |class: &String| match outer.split_first() {
            None => vec![class.clone(), format!("{class}$*")],
            Some((first, nested)) if class.rsplit('.').next() == Some(first) => {
                vec![[&[class.as_str()], nested].concat().join("$")]
            }
            Some(_) => vec![format!("{class}${}", outer.join("$"))],
        };
        self.0.keys().flat_map(pattern_of).collect()
    }

    /// Reads the reports in some folders. A file for which `fault` is given gets it, unless it has results.
    pub fn read_reports(
        &self,
        context: &RunnerContext,
        selection: &TestSelection,
        folders: &[PathBuf],
        fault: Option<TestResult>,
    ) -> RunnerReport {
        static PARAMETERS: LazyLock<Regex> = LazyLock::new(|| pattern(r"[({][\w, .\[\]]*[)}](\[|$)"));
        let reports = folders.iter().flat_map(|folder| files::entries(folder).unwrap_or_default());
        let reports = reports.filter(|path| path.extension().is_some_and(|extension| extension == "xml"));
        let tests = reports.filter_map(|path| junit::parse(&context.read_file(path)?)).flat_map(|report| report.tests);
        let mut by_file = BTreeMap::<_, Vec<_>>::new();
        for ReportedTest { name, reported, class, .. } in tests {
            // A report may give a class's display name. With one file, there is no doubt whose it is.
            let sole = selection.files.first().filter(|_| selection.files.len() == 1);
            let Some(file) = self.0.get(class.split('$').next().unwrap_or(&class)).or(sole) else { continue };
            let name = PARAMETERS.replace(&name.replace('$', TITLE_SEPARATOR), "$1").into_owned();
            by_file.entry(file).or_default().push((name, result(context, selection, reported)));
        }
        let mut output = RunnerReport::default();
        for file in selection.files {
            match (by_file.remove(file), &fault) {
                (Some(results), Some(_)) if selection.only.is_none() => {
                    add_cases(&mut output, selection, file, results)
                }
                (_, Some(fault)) => output.results.fault(std::slice::from_ref(file), fault),
                (results, None) => add_cases(&mut output, selection, file, results.unwrap_or_default()),
            }
        }
        output
    }
}

/// Returns the name of the method that a test's name ends with.
pub fn method_of(test: &TestId) -> &str {
    let last = titles(&test.name).pop().unwrap_or_default();
    last.split(['[', '(']).next().unwrap_or(last)
}

fn result(context: &RunnerContext, selection: &TestSelection, reported: ReportedResult) -> TestResult {
    static CHECK: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"Assert\w*Error|Comparison\w*Failure|MultipleFailures|\.opentest4j\.|\.exceptions\.verification\.")
    });
    let text = match reported {
        ReportedResult::Passed => return TestResult::new(TestClass::Passed, ""),
        ReportedResult::Skipped(why) => return context.test_result(TestClass::Skipped, &why),
        ReportedResult::Failed(text, _) => text,
    };
    let name = text.split([':', '\n']).next().unwrap_or_default();
    let kind = match name.rsplit('.').next().unwrap_or(name) {
        "TestTimedOutException" => ExceptionKind::Timeout,
        "NoClassDefFoundError" | "ClassNotFoundException" | "NoSuchMethodError" | "UnsatisfiedLinkError" => {
            ExceptionKind::FailedImport
        }
        _ if CHECK.is_match(name) => ExceptionKind::Check,
        _ => ExceptionKind::Other,
    };
    let trace = text.split_once('\n').map_or("", |(_, trace)| trace);
    let own_frames = trace.split("\nCaused by: ").next().unwrap_or(trace).lines();
    // An expected exception that did not come is reported by JUnit itself, with no frame of the test's.
    let file = own_frames.filter_map(|frame| file_of(context, frame)).next().or(selection.files.first().cloned());
    let is_shown = |line: &&str| !line.trim_start().starts_with("at ") || file_of(context, line).is_some();
    let excerpt = context.head_excerpt(&trace.lines().take(400).filter(is_shown).collect::<Vec<_>>().join("\n"));
    RaisedException { name: name.to_owned(), kind, file, excerpt }.classify(context, selection, TestClass::Exception)
}

/// Returns the file of the tree that a frame such as `at shop.Cart.total(Cart.java:5)` is in.
fn file_of(context: &RunnerContext, frame: &str) -> Option<String> {
    let (method, place) = frame.trim_start().strip_prefix("at ")?.rsplit_once('(')?;
    let name = place.split([':', ')']).next()?;
    let package: Vec<_> =
        method.rsplit('/').next()?.split('.').take_while(|part| !part.starts_with(char::is_uppercase)).collect();
    let ending = format!("/{}", [&package[..], &[name]].concat().join("/"));
    // A Kotlin file need not lie in the folders of its package.
    let is_it =
        |path: &&str| format!("/{path}").ends_with(&ending) || (name.ends_with(".kt") && file_name(path) == name);
    context.tree.paths().filter(|path| path.ends_with(name)).find(is_it).map(str::to_owned)
}

/// Explains a build that failed before its tests ran.
pub fn build_failure(context: &RunnerContext, selection: &TestSelection, finished: &ProcessOutput) -> TestResult {
    static OFFLINE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?x) offline\ mode\ and\ the\ artifact\ (\S+) | No\ cached\ version\ (?:of|listing\ for)\ (\S+)
            | Could\ not\ find\ (?:artifact\ )?([\w.-]+:[\w.-]+:\S*\w) | Plugin\ \[id:\ '([^']+)'.*\ was\ not\ found",
        )
    });
    static ERROR: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^(?:\[ERROR\] |e: |FAILURE: |.*\.java:\d+: error: )"));
    static ABSENT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(/.*\.(?:java|kt)):.*(?:cannot find symbol|package \S+ does not exist|[Uu]nresolved reference)")
    });
    let printed = finished.output();
    let errors = &printed[ERROR.find(&printed).map_or(0, |first| first.start())..];
    let absent_in = ABSENT.captures(errors).and_then(|found| context.tree_path_of(found[1].trim_start_matches("//")));
    let class = if absent_in.is_some_and(|file| selection.files.contains(&file)) {
        TestClass::AbsentSymbol
    } else {
        TestClass::BuildError
    };
    let missing = OFFLINE.captures(&printed).and_then(|found| Some(found.iter().skip(1).flatten().next()?.as_str()));
    let missing = missing.map(|artifact| format!("{artifact} (one test run of your own downloads it)"));
    TestResult { missing, ..context.test_result(class, errors) }
}
