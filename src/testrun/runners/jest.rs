//! Jest and Vitest, which write the same JSON report.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::thrown::{self, Hint};
use super::{Ask, Harvest, Readiness, Runner, npm};
use crate::error::Result;
use crate::testrun::environment;
use crate::testrun::layout;
use crate::testrun::site::{Line, Purpose, Site};
use crate::testrun::trial::{Class, Ended};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum JestLike {
    Jest,
    Vitest,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    test_results: Vec<FileResult>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FileResult {
    name: String,
    status: String,
    message: String,
    assertion_results: Vec<TestResult>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TestResult {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
    failure_details: Vec<Value>,
}

impl JestLike {
    fn name(self) -> &'static str {
        if self == Self::Jest { "jest" } else { "vitest" }
    }

    fn program(self, site: &Site) -> Option<PathBuf> {
        let mut installed = npm::module_folders(site).into_iter().map(|folder| folder.join(".bin").join(self.name()));
        installed.find(|path| path.is_file()).or_else(|| site.on_path(self.name()))
    }

    fn line(self, site: &Site, ask: &Ask) -> Line {
        let start = if self == Self::Jest { ["jest", "--runTestsByPath"] } else { ["vitest", "run"] };
        let line = Line::of(start).and(ask.files.iter().map(|file| site.argument(file))).and(&site.lab.settings.args);
        line.and(ask.only.map(|test| format!("--testNamePattern={}", npm::name_pattern(&test.name))))
    }
}

impl Runner for JestLike {
    fn prepare(&self, site: &mut Site) -> Result<Readiness> {
        site.require("node")?;
        let script = layout::package_json(site.tree, site.folder)?["scripts"]["test"].to_string();
        if script.contains("--experimental-vm-modules") {
            environment::add_node_option(&mut site.variables, "--experimental-vm-modules");
        }
        // Else a snapshot that is missing is written, and passes.
        site.set("CI", "true");
        let lacking = || {
            format!(
                "The tests need {}, which is not installed. Install the project's packages, or set [bug] setup.",
                self.name()
            )
        };
        let is_ready = self.program(site).is_some() && !npm::needs_packages(site)?;
        Ok(is_ready.then_some(()).ok_or_else(lacking))
    }

    fn fetch(&self, site: &mut Site) -> Result<()> {
        npm::install(site)
    }

    fn run(&self, site: &mut Site, ask: &Ask) -> Result<Harvest> {
        let (mut line, report) = (self.line(site, ask), site.report());
        let mut harvest = Harvest::of(site.shown(&Line::of(["npx"]).and(&line.0)));
        line.0[0] = self.program(site).unwrap_or_default().display().to_string();
        let cache = format!("--cacheDirectory={}", site.bench.build().join("jest").display());
        let line = match self {
            Self::Jest => {
                line.and(["--json", "--coverage=false", "--watchman=false", "--bail=0", "--forceExit", &cache])
            }
            Self::Vitest => line.and(["--reporter=json", "--coverage.enabled=false", "--bail=0"]),
        };
        let finished = site.run(Purpose::Test, &line.and([format!("--outputFile={report}")]))?;
        let parsed = site.read(&report).and_then(|json| serde_json::from_str::<Report>(&json).ok());
        let Some(Report { test_results }) = parsed.filter(|_| site.stopped(&finished).is_none()) else {
            let unloaded = Some(thrown::in_loading(site, &finished.output())).filter(|ended| ended.missing.is_some());
            harvest.survey.fault(ask.files, &unloaded.unwrap_or_else(|| site.cut_short(&finished)));
            return Ok(harvest);
        };
        for result in test_results {
            // Vitest takes a path for a pattern, and may run more files than were named.
            let Some(file) = site.file_at(&result.name).filter(|file| ask.files.contains(file)) else { continue };
            if result.status == "failed" && result.assertion_results.iter().all(|test| test.status != "failed") {
                harvest.survey.fault(std::slice::from_ref(&file), &thrown::in_loading(site, &result.message));
            }
            npm::add(
                &mut harvest,
                ask,
                &file,
                result.assertion_results.iter().map(|test| ended(site, ask, test)).collect(),
            );
        }
        if !finished.succeeded()
            && ask.only.is_some_and(|test| harvest.survey.is_green(test))
            && finished.stderr.contains("Unhandled")
        {
            harvest.survey.fault(ask.files, &Ended::new(Class::Exception, site.tail(&finished.stderr)));
        }
        Ok(harvest)
    }
}

fn ended(site: &Site, ask: &Ask, test: &TestResult) -> (String, Ended) {
    let titles = test.ancestor_titles.iter().filter(|title| !title.is_empty()).chain([&test.title]);
    let is_matcher = test.failure_details.first().is_some_and(|detail| !detail["matcherResult"].is_null());
    let said = test.failure_messages.iter().flatten().next().map_or("", String::as_str);
    let ended = match test.status.as_str() {
        "passed" => Ended::new(Class::Passed, ""),
        "failed" => thrown::in_test(site, ask, said, if is_matcher { Hint::Check } else { Hint::Unknown }),
        _ => Ended::new(Class::Skipped, ""),
    };
    (titles.map(String::as_str).collect::<Vec<_>>().join(npm::JOINER), ended)
}
