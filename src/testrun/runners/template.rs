//! Any other runner, through the `[bug] test` command. It must report in TAP or JUnit XML.

use std::sync::LazyLock;

use regex::Regex;

use super::thrown::{self, Hint};
use super::{Ask, Harvest, Readiness, Runner, junit, npm, python, tap};
use crate::error::{Code, Error, Result};
use crate::places;
use crate::process::{End, Finished};
use crate::testrun::environment::{preload_in_node, prepend};
use crate::testrun::layout;
use crate::testrun::site::{Line, Purpose, Site};
use crate::testrun::trial::{Class, Ended, TestId};
use crate::text::{pattern, squeeze};

pub struct Template;

pub struct Parsed {
    pub tests: Vec<Reported>,
    /// The runner got to its end.
    pub is_whole: bool,
}

pub struct Reported {
    pub name: String,
    pub said: Said,
}

#[derive(PartialEq)]
pub enum Said {
    Passed,
    /// With the reason, if one was given.
    Skipped(String),
    Failed(String, Hint),
}

impl Runner for Template {
    fn prepare(&self, site: &mut Site) -> Result<Readiness> {
        if site.tree.paths().any(|path| path.ends_with(".py")) {
            python::adopt(site)?;
        }
        let programs = npm::module_folders(site).into_iter().map(|folder| folder.join(".bin"));
        prepend(&mut site.variables, "PATH", programs);
        // What set-up fetched, if it did.
        for (name, folder, mark) in [("CARGO_HOME", "cargo", "registry"), ("GOMODCACHE", "go", "cache")] {
            let folder = site.bench.downloads().join(folder);
            if folder.join(mark).is_dir() {
                site.set(name, folder);
            }
        }
        let guard = site.equip("guard.cjs", include_str!("../kit/guard.cjs"))?;
        preload_in_node(&mut site.variables, &guard);
        Ok(Ok(()))
    }

    fn run(&self, site: &mut Site, ask: &Ask) -> Result<Harvest> {
        let (settings, mut harvest) = (&site.lab.settings, Harvest::default());
        let one = settings.test.as_deref().unwrap_or_default();
        if let Some(test) = ask.only {
            return run(site, ask, one, &test.file, &mut harvest).map(|()| harvest);
        }
        for file in ask.files {
            run(site, ask, settings.test_file.as_deref().unwrap_or(one), file, &mut harvest)?;
            // The command takes an empty name for no test, not for all.
            if settings.test_file.is_none()
                && one.contains("{name}")
                && !harvest.survey.tests.keys().any(|test| test.file == *file)
            {
                for name in layout::declared_tests(&site.tree.text(file)?.unwrap_or_default()) {
                    let (test, mut alone) = (TestId::new(file, name), Harvest::default());
                    run(site, &Ask { only: Some(&test), ..*ask }, one, file, &mut alone)?;
                    harvest.survey.add(test.clone(), alone.survey.alone(&test));
                    harvest.survey.faults.remove(file);
                }
            }
        }
        Ok(harvest)
    }
}

fn run(site: &mut Site, ask: &Ask, template: &str, file: &str, harvest: &mut Harvest) -> Result<()> {
    let (name, report, mark) = (ask.only.map_or("", |test| &test.name), site.report() + ".xml", site.report());
    let line = |report: &str| {
        Line::of([
            "sh".into(),
            "-c".into(),
            fill(template, &[("file", &site.argument(file)), ("name", name), ("report", report)]),
        ])
    };
    let (shown, line) = (site.shown(&line("report.xml")), line(&report));
    site.set("BUGJURY_MARK", &mark);
    site.set("BUGJURY_CHECKOUT", site.bench.checkout());
    site.set("BUGJURY_FILE", site.at(file));
    let finished = site.run(Purpose::Test, &line)?;
    let written = match template.contains("{report}") {
        true => places::entries(report.as_ref())
            .unwrap_or_default()
            .into_iter()
            .chain([report.into()])
            .filter_map(|path| site.read(path))
            .collect(),
        false => vec![finished.stdout.clone()],
    };
    let parsed: Vec<_> = written.iter().filter_map(|text| junit::parse(text).or_else(|| tap::parse(text))).collect();
    if parsed.is_empty() && matches!(finished.end, End::Exited(Some(126 | 127))) {
        let message = format!(
            "`{shown}` could not be run: {} Install the runner, or correct [bug] test.",
            squeeze(&site.tail(&finished.stderr))
        );
        return Err(Error::new(Code::BugSetup, message));
    }
    let ended_by =
        site.read(&mark).and_then(|path| site.file_at(&path)).filter(|path| path != file && !site.is_test(path));
    let fault = match ended_by {
        Some(path) => {
            Some(Ended::new(Class::Exception, format!("{path} ended the process, so what was printed does not count.")))
        }
        None => fault(site, ask, &parsed, &finished),
    };
    let is_believed = fault.is_none() || (ask.only.is_none() && !finished.succeeded());
    let results = parsed.iter().flat_map(|parsed| &parsed.tests).filter(|_| is_believed).map(|test| {
        let ended = match &test.said {
            Said::Passed => Ended::new(Class::Passed, ""),
            Said::Skipped(why) => site.ended(Class::Skipped, why),
            Said::Failed(said, hint) => thrown::in_test(site, ask, said, *hint),
        };
        (test.name.clone(), ended)
    });
    npm::add(harvest, ask, file, results.collect());
    fault.iter().for_each(|fault| harvest.survey.fault(&[file.to_owned()], fault));
    harvest.command = shown;
    Ok(())
}

fn fault(site: &Site, ask: &Ask, parsed: &[Parsed], finished: &Finished) -> Option<Ended> {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\w*(?:Error|Exception)\b"));
    let has_failure = parsed.iter().flat_map(|parsed| &parsed.tests).any(|test| matches!(test.said, Said::Failed(..)));
    let has_tests = parsed.iter().any(|parsed| !parsed.tests.is_empty());
    let thrown = ERROR.find(&finished.stderr).map(|found| &finished.stderr[found.start()..]);
    site.stopped(finished).or_else(|| match thrown {
        _ if !parsed.is_empty()
            && parsed.iter().all(|parsed| parsed.is_whole)
            && (finished.succeeded() || has_failure || !has_tests) =>
        {
            None
        }
        _ if parsed.is_empty() && finished.succeeded() => {
            Some(Ended::new(Class::NothingCollected, "The command gave no TAP and no JUnit XML."))
        }
        _ if parsed.is_empty() => Some(thrown::in_loading(site, &finished.output())),
        Some(thrown) => Some(thrown::in_test(site, ask, thrown, Hint::Unknown)),
        None => Some(site.cut_short(finished)),
    })
}

/// Puts values in place of `{name}` and the like, quoted for where they stand: bare, or inside either kind of quotes.
fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let (mut filled, mut quote, mut rest) = (String::new(), None, template);
    while let Some(c) = rest.chars().next() {
        let placeholder =
            values.iter().find(|(name, _)| rest.starts_with(&format!("{{{name}}}")) && !filled.ends_with('$'));
        let mut length = c.len_utf8();
        match (placeholder, c) {
            (Some((name, value)), _) => {
                let word = shlex::try_quote(value).unwrap_or_default();
                filled += &quote.map_or(word.to_string(), |quote| format!("{quote}{word}{quote}"));
                rest = &rest[name.len() + 2..];
                continue;
            }
            (None, '\\') if quote != Some('\'') => length += rest[1..].chars().next().map_or(0, char::len_utf8),
            (None, '\'' | '"') if quote.is_none() => quote = Some(c),
            (None, _) if quote == Some(c) => quote = None,
            _ => {}
        }
        filled += &rest[..length];
        rest = &rest[length..];
    }
    filled
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::process;

    proptest! {
        #![proptest_config(crate::seeded(64))]
        #[test]
        fn a_name_reaches_the_command_as_it_is(name in r#"([ -~é\n]|\{file\}|\$\(x\)){0,10}"#) {
            let script = fill(r#"printf '%s|' {name} "<{name}>" '<{name}>' \"{name}"#, &[("file", "f"), ("name", &name)]);
            let output = process::output(process::command("sh").args(["-c", &script]), &[]).unwrap();
            prop_assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("{name}|<{name}>|<{name}>|\"{name}|"));
        }
    }
}
