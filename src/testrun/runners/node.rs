//! `node --test`. Each file runs in a child, and the parent reports through a reporter of ours.

use serde::Deserialize;

use super::thrown::{self, Hint};
use super::{Ask, Harvest, Readiness, Runner, npm};
use crate::error::Result;
use crate::testrun::site::{Line, Purpose, Site};
use crate::testrun::trial::{Class, Ended};

pub struct Node;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Record {
    #[serde(rename = "type")]
    kind: String,
    name: String,
    file: String,
    nesting: usize,
    skip: Option<String>,
    is_suite: bool,
    failure: String,
    text: String,
}

impl Runner for Node {
    fn prepare(&self, site: &mut Site) -> Result<Readiness> {
        site.require("node")?;
        Ok(if npm::needs_packages(site)? {
            Err("The project's packages are not installed. Install them, or set [bug] setup.".into())
        } else {
            Ok(())
        })
    }

    fn fetch(&self, site: &mut Site) -> Result<()> {
        npm::install(site)
    }

    fn run(&self, site: &mut Site, ask: &Ask) -> Result<Harvest> {
        let (reporter, mut harvest) =
            (site.equip("reporter.mjs", include_str!("../kit/reporter.mjs"))?, Harvest::default());
        // A report does not say which file a test was run for, only where it was written. So each runs alone.
        for file in ask.files {
            let start = Line::of(["node", "--test"])
                .and(&site.lab.settings.args)
                .and(ask.only.map(|test| name_pattern(&test.name)));
            let report = site.report();
            harvest.command = site.shown(&start.clone().and([site.argument(file)]));
            let line = start.and([
                format!("--test-reporter={reporter}"),
                format!("--test-reporter-destination={report}"),
                site.argument(file),
            ]);
            let finished = site.run(Purpose::Test, &line)?;
            let records = site.read(&report).unwrap_or_default();
            let records: Vec<Record> = records.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
            let (mut results, fault) = read(site, ask, file, &records);
            // Some versions run all of a suite whose title matches, and the pattern has to hold that title.
            if let Some(word) = ask.only.and_then(|test| test.name.rsplit([' ', ':']).next()) {
                results.retain(|(name, _)| name.contains(word));
            }
            let is_whole = records.last().is_some_and(|last| last.kind == "end") && site.stopped(&finished).is_none();
            if let Some(fault) = if is_whole { fault } else { Some(site.cut_short(&finished)) } {
                harvest.survey.fault(std::slice::from_ref(file), &fault);
            }
            npm::add(&mut harvest, ask, file, results);
        }
        Ok(harvest)
    }
}

/// Node 20 matches each title on its own, and runs a subtest only if its parent matches.
fn name_pattern(name: &str) -> String {
    let breaks = name.match_indices([' ', ':']).map(|(at, _)| at);
    let ends = breaks.filter(|at| !name[at + 1..].starts_with(['>', ':'])).map(|at| &name[at + 1..]);
    let parents = name.split(npm::JOINER).filter(|title| *title != name);
    let titles: Vec<_> = if name.contains(npm::JOINER) { parents.collect() } else { ends.collect() };
    format!(
        "--test-name-pattern=^({})$",
        [name].into_iter().chain(titles).map(npm::escaped).collect::<Vec<_>>().join("|")
    )
}

/// The tests, and what went wrong outside them.
fn read(site: &Site, ask: &Ask, file: &str, records: &[Record]) -> (Vec<(String, Ended)>, Option<Ended>) {
    let (mut results, mut fault, mut titles, mut stderr) =
        (Vec::<(String, Ended)>::new(), None, Vec::new(), String::new());
    for record in records {
        let is_file = record.nesting == 0 && (record.name == record.file || record.name == site.argument(file));
        match record.kind.as_str() {
            "test:stderr" => stderr += &record.text,
            "test:start" => {
                titles.truncate(record.nesting);
                titles.push(record.name.as_str());
            }
            "test:fail" if is_file && results.is_empty() => fault = Some(thrown::in_loading(site, &stderr)),
            "test:fail" if is_file => fault = Some(Ended::new(Class::Exception, site.tail(&stderr))),
            "test:pass" | "test:fail" if !is_file && !record.is_suite => {
                titles.truncate(record.nesting + 1);
                let name = titles.join(npm::JOINER);
                let mut subtests =
                    results.iter().filter(|(other, _)| other.starts_with(&format!("{name}{}", npm::JOINER)));
                let failed = subtests.find(|(_, ended)| !matches!(ended.class, Class::Passed | Class::Skipped));
                let ended = match (&record.skip, failed) {
                    (Some(why), _) if why.contains("does not match pattern") => continue,
                    (Some(why), _) => site.ended(Class::Skipped, if why == "true" { "" } else { why }),
                    _ if record.kind == "test:pass" => Ended::new(Class::Passed, ""),
                    (_, Some((_, ended))) if record.failure == "subtestsFailed" => ended.clone(),
                    _ => thrown::in_test(site, ask, &record.text, Hint::Unknown),
                };
                results.push((name, ended));
            }
            _ => {}
        }
    }
    (results, fault)
}
