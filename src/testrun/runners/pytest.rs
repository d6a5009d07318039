//! pytest, which runs unittest cases too. A plugin of ours reports each step.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::{Ask, Harvest, Readiness, Runner, python};
use crate::error::Result;
use crate::process::Finished;
use crate::repo::name_of;
use crate::testrun::environment::prepend;
use crate::testrun::layout::embedded;
use crate::testrun::site::{Line, Purpose, Site};
use crate::testrun::trial::{Class, Ended, TestId};
use crate::text::pattern;

pub struct Pytest;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Record {
    event: String,
    file: String,
    name: String,
    outcome: String,
    error: Option<Raised>,
    text: String,
    is_marked: bool,
}

#[derive(Deserialize)]
struct Raised {
    kind: String,
    is_check: bool,
    message: String,
    /// Outermost first.
    frames: Vec<String>,
}

impl Runner for Pytest {
    fn prepare(&self, site: &mut Site) -> Result<Readiness> {
        let Some(interpreter) = python::adopt(site)? else {
            return Ok(Err("The tests need Python, which is not on PATH. Install it.".into()));
        };
        site.set("BUGJURY_PYTHON", &interpreter.executable);
        let kit = site.bench.kit();
        prepend(&mut site.variables, "PYTHONPATH", [kit]);
        Ok(interpreter.has_pytest.then_some(()).ok_or_else(|| {
            let path = interpreter.executable.display();
            format!(
                "{path} has no pytest. Activate the project's virtual environment, install pytest, or set [bug] setup."
            )
        }))
    }

    fn run(&self, site: &mut Site, ask: &Ask) -> Result<Harvest> {
        site.equip("bugjury_pytest.py", include_str!("../kit/bugjury_pytest.py"))?;
        let targets = ask.files.iter().map(|file| site.argument(file));
        let targets = targets.map(|file| ask.only.map_or(file.clone(), |test| format!("{file}::{}", test.name)));
        let (args, whole) = (&site.lab.settings.args, if ask.only.is_none() { ask.files } else { &[] });
        // The project may ask for doctests in a command of its own, which pytest does not read.
        let mut wants_doctests = false;
        for file in whole {
            wants_doctests = wants_doctests || embedded::runs_python_doctests(site.tree, file, args)?;
        }
        let flag = wants_doctests.then_some(embedded::DOCTEST_MODULES);
        let texts = whole.iter().filter(|file| embedded::is_prose(file));
        let globs = texts.map(|file| format!("--doctest-glob={}", name_of(file)));
        let mut line = Line::of(["python", "-m", "pytest"]).and(args).and(flag).and(globs).and(targets);
        let (mut harvest, report) = (Harvest::of(site.shown(&line)), site.report());
        line.0[0] = site.variable("BUGJURY_PYTHON").map(|path| path.display().to_string()).unwrap_or_default();
        let skip: Vec<_> =
            ask.skip.iter().map(|test| [site.at(&test.file).display().to_string(), test.name.clone()]).collect();
        site.set("BUGJURY_REPORT", &report);
        site.set("BUGJURY_SKIP", serde_json::json!(skip).to_string());
        let sources = whole.iter().filter(|file| embedded::is_python_source(file));
        let sources: Vec<_> = sources.map(|file| site.at(file).display().to_string()).collect();
        site.set("BUGJURY_SOURCES", serde_json::json!(sources).to_string());
        // Captured output goes to a file, where nothing would bound it.
        let line = line
            .and(["-p", "bugjury_pytest", "-q", "--capture=no", "--tb=short", "--continue-on-collection-errors"])
            .and([
                format!("--confcutdir={}", site.bench.checkout().display()),
                format!("--override-ini=cache_dir={report}.cache"),
            ]);
        let finished = site.run(Purpose::Test, &line)?;
        let records = site.read(&report).unwrap_or_default();
        let records: Vec<Record> = records.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        read(site, ask, &records, &finished, &mut harvest);
        Ok(harvest)
    }
}

fn read(site: &Site, ask: &Ask, records: &[Record], finished: &Finished, harvest: &mut Harvest) {
    let (mut results, mut running) = (BTreeMap::<TestId, Ended>::new(), None);
    for record in records {
        let file = site.file_at(&record.file);
        let test = TestId::new(file.clone().unwrap_or_default(), &record.name);
        match (record.event.as_str(), record.outcome.as_str()) {
            ("unloaded", _) => {
                let files = file.map_or_else(|| ask.files.to_vec(), |file| vec![file]);
                harvest.survey.fault(&files, &failure(site, ask, record, Class::CollectionError));
            }
            ("left_out", _) => harvest.survey.fault(&Vec::from_iter(file), &site.ended(Class::Skipped, &record.text)),
            ("start", _) => running = Some(test),
            (step, outcome) => {
                let ended = match outcome {
                    "failed" => Some(failure(site, ask, record, Class::Exception)),
                    "skipped" => {
                        Some(Ended { is_marked: record.is_marked, ..site.ended(Class::Skipped, &record.text) })
                    }
                    "passed" if step == "call" => Some(Ended::new(Class::Passed, "")),
                    _ => None,
                };
                // The first thing that went wrong stands.
                if let Some(ended) =
                    ended.filter(|_| results.get(&test).is_none_or(|earlier| earlier.class == Class::Passed))
                {
                    results.insert(test, ended);
                }
                running = running.filter(|_| step != "teardown");
            }
        }
    }
    let has_ended = records.last().is_some_and(|last| last.event == "end") && running.is_none();
    if records.is_empty() && site.stopped(finished).is_none() && !finished.succeeded() {
        harvest.survey.fault(ask.files, &never_started(site, finished));
    } else if !has_ended || site.stopped(finished).is_some() {
        harvest.survey.fault(ask.files, &site.cut_short(finished));
        running.iter().for_each(|test| drop(results.remove(test)));
        harvest.culprits.extend(running);
    }
    harvest.survey.tests = results;
}

/// A `conftest.py` did not load, or the project's options name a plugin that is not there.
fn never_started(site: &Site, finished: &Finished) -> Ended {
    static OPTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"unrecognized arguments: (\S+)"));
    let said = finished.output();
    let plugin = OPTION.captures(&said).map(|found| format!("the pytest plugin for {}", &found[1]));
    Ended { missing: missing_module(site, &said).or(plugin), ..Ended::new(Class::CollectionError, site.tail(&said)) }
}

fn missing_module(site: &Site, said: &str) -> Option<String> {
    static MISSING: LazyLock<Regex> = LazyLock::new(|| pattern(r"No module named '([\w.]+)'"));
    Some(MISSING.captures(said)?[1].to_owned()).filter(|module| !python::is_own_module(site, module))
}

fn failure(site: &Site, ask: &Ask, record: &Record, otherwise: Class) -> Ended {
    let excerpt = site.tail(&record.text);
    let Some(raised) = &record.error else { return Ended::new(otherwise, excerpt) };
    // A library's frames do not count: `assertEqual` raises in one, for the test that called it.
    let innermost = raised.frames.iter().rev().find_map(|frame| site.file_at(frame));
    let is_in_test = innermost.is_some_and(|file| ask.files.contains(&file) || site.is_test(&file));
    let missing = missing_module(site, &raised.message).filter(|_| raised.kind == "ModuleNotFoundError");
    let class = match raised.kind.as_str() {
        "Failed" if raised.message.starts_with("Timeout") => Class::Timeout,
        "DocTestFailure" if ask.only.is_none() => Class::Assertion,
        _ if raised.is_check && is_in_test && record.event == "call" => Class::Assertion,
        "ImportError" | "ModuleNotFoundError" | "NameError" if is_in_test && missing.is_none() => Class::AbsentSymbol,
        "AttributeError" if is_in_test && !raised.message.starts_with("'NoneType'") => Class::AbsentSymbol,
        _ => otherwise,
    };
    Ended { missing, ..Ended::new(class, excerpt) }
}
