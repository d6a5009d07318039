//! Runs JUnit under Maven, offline, from the user's local repository.

use std::collections::BTreeSet;

use bugjury_core::error::Result;
use bugjury_core::files;
use bugjury_core::git::Tree;
use bugjury_core::paths::{ancestor_folders, join_path, strip_folder};

use super::java::{self, TestClasses};
use crate::result::TestResult;
use crate::runner::{CommandLine, CommandPurpose, Readiness, Runner, RunnerContext, RunnerReport, TestSelection};
use crate::source::nearest_folder_with;

/// Checks of style and licences say nothing about a test, and some need git's folder, which a checkout lacks.
const SKIPPED_PLUGINS: &str =
    "rat checkstyle spotless.check spotbugs pmd jacoco license animal.sniffer maven.gitcommitid maven.buildNumber";
/// With more classes than this, all are run, since one argument could not name them.
const MAX_PATTERNS: usize = 1000;

pub struct Maven;

/// Returns the folder of the outermost build that has the file's own project among its modules.
pub fn top_of<'a>(tree: &Tree, file: &'a str) -> Option<&'a str> {
    let mut top = nearest_folder_with(tree, file, &["pom.xml"])?;
    for above in ancestor_folders(top).filter(|above| *above != top).collect::<Vec<_>>() {
        let pom = tree.text(&join_path(above, "pom.xml")).ok().flatten().unwrap_or_default();
        if strip_folder(above, top).is_some_and(|module| pom.contains(&format!("{module}</module>"))) {
            top = above;
        }
    }
    Some(top)
}

/// Makes a fetch keep its downloads where tests can read them.
pub fn prepare_fetch(context: &mut RunnerContext) {
    let repository = context.scratch.downloads().join("maven");
    let option = format!(r#" -Dmaven.repo.local="{}""#, repository.display());
    context.variables.entry("JAVA_TOOL_OPTIONS".into()).or_default().push(option);
}

/// Switches to the repository that `[bug] setup` has filled, if it has.
pub fn use_fetched_repository(context: &mut RunnerContext) {
    if context.scratch.downloads().join("maven").is_dir() {
        prepare_fetch(context);
    }
}

/// Returns the words of a `pom.xml`, without its descriptions, its version and the dependencies of the product itself.
pub fn setup_part(pom: &str) -> Vec<String> {
    let Ok(document) = roxmltree::Document::parse(pom) else { return vec![pom.to_owned()] };
    let is_free = |node: roxmltree::Node| match node.tag_name().name() {
        "dependency" => node.ancestors().count() == 4 && !node.descendants().any(|inner| inner.text() == Some("test")),
        name => {
            node.ancestors().count() == 3
                && ["version", "name", "description", "developers", "contributors"].contains(&name)
        }
    };
    let kept = document.descendants().filter(|node| !node.is_comment() && !node.ancestors().any(is_free));
    let words =
        kept.map(|node| if node.is_text() { node.text().unwrap_or_default().trim() } else { node.tag_name().name() });
    words.filter(|word| !["", "dependencies"].contains(word)).map(str::to_owned).collect()
}

impl Runner for Maven {
    fn name(&self) -> &'static str {
        "Maven"
    }

    fn done_mark(&self) -> &'static str {
        r"Tests run: (\d+),.* in "
    }

    fn prepare(&self, context: &mut RunnerContext) -> Result<Readiness> {
        context.require("java")?;
        let wrapper = Some(context.absolute_path(&join_path(context.folder, "mvnw"))).filter(|path| path.is_file());
        let Some(program) = context.on_path("mvn").or(wrapper) else {
            return Ok(Err("The tests need `mvn`, which is not on PATH. Install Maven.".into()));
        };
        java::use_own_folders(context);
        use_fetched_repository(context);
        // Maven's own process is too short to gain from Java's second compiler. Tests run in another.
        context.variables.entry("MAVEN_OPTS".into()).or_default().push(" -XX:TieredStopAtLevel=1");
        let line = CommandLine::of([&program.display().to_string(), "--offline", "--batch-mode"])
            // Without the user's settings, Maven would refuse what it has downloaded through their mirror.
            .and(["-Daether.enhancedLocalRepository.trackingFilename=none"])
            .and(SKIPPED_PLUGINS.split(' ').map(|plugin| format!("-D{plugin}.skip=true")));
        context.install_program("mvn", &line).map(Ok)
    }

    fn run(&self, context: &mut RunnerContext, selection: &TestSelection) -> Result<RunnerReport> {
        let classes = TestClasses::of(context, selection)?;
        let method = selection.only.map(java::method_of).map(|name| format!("#{name}+{name}[*]")).unwrap_or_default();
        let patterns: Vec<_> =
            classes.patterns(selection.only).iter().map(|class| format!("{class}{method}")).collect();
        let modules: BTreeSet<_> =
            selection.files.iter().filter_map(|file| nearest_folder_with(context.tree, file, &["pom.xml"])).collect();
        let inner: Vec<_> =
            modules.iter().map(|it| strip_folder(context.folder, it).filter(|it| !it.is_empty())).collect();
        let projects = inner
            .into_iter()
            .collect::<Option<Vec<_>>>()
            .map(|inner| ["-am".into(), format!("-pl={}", inner.join(","))]);
        let line = CommandLine::of(["mvn", "test"])
            .and(projects.into_iter().flatten())
            .and((patterns.len() <= MAX_PATTERNS).then(|| format!("-Dtest={}", patterns.join(","))))
            .and(&context.settings.args);
        let command = context.display_command(&line);
        let reports: Vec<_> =
            modules.iter().map(|it| context.absolute_path(it).join("target/surefire-reports")).collect();
        for stale in reports.iter().filter(|folder| files::is_inside(&context.scratch.checkout(), folder)) {
            files::remove(stale)?;
        }
        let line = line
            .and(["-DfailIfNoTests=false", "-Dsurefire.failIfNoSpecifiedTests=false", "-DtrimStackTrace=false"])
            .and(["-Dmaven.test.failure.ignore=true", "-Dsurefire.skipAfterFailureCount=0"])
            .and([format!("-Dsurefire.timeout={}", context.settings.test_timeout.0.ceil())]);
        let finished = context.run(CommandPurpose::BuildAndTest, &line)?;
        // With failures ignored, Maven exits with 0 even if the tests' process died.
        let printed = finished.output();
        let fault = context
            .result_if_stopped(&finished)
            .or_else(|| printed.contains("There was a timeout").then(TestResult::timed_out))
            .or_else(|| printed.contains("SurefireBooterForkException").then(|| context.cut_short_result(&finished)))
            .or_else(|| (!finished.succeeded()).then(|| java::build_failure(context, selection, &finished)));
        Ok(RunnerReport { command, ..classes.read_reports(context, selection, &reports, fault) })
    }
}
