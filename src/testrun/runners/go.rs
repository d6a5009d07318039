//! `go test`. Its JSON is made from the test's own output, which the code under test can write to.
//! So a package's results count only if the `testing` package also wrote a profile, which it does last.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::{Ask, Harvest, Readiness, Runner};
use crate::error::Result;
use crate::process::Finished;
use crate::repo::{below, folder_of, joined};
use crate::testrun::layout;
use crate::testrun::site::{Line, Purpose, Site};
use crate::testrun::trial::{Class, Ended, TestId};
use crate::text::{pattern, squeeze};

pub struct Go;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    import_path: String,
    test: String,
    output: String,
}

#[derive(Default)]
struct Case {
    output: String,
    /// `None` while it runs.
    class: Option<Class>,
}

impl Runner for Go {
    fn prepare(&self, site: &mut Site) -> Result<Readiness> {
        site.require("go")?;
        site.set("GOPROXY", "off");
        let manifest = site.tree.text(&joined(site.folder, "go.mod"))?.unwrap_or_default();
        if !manifest.contains("require") {
            return Ok(Ok(()));
        }
        let list = Line::of(["go", "list", "-e", "-deps", "-test", "-f", "{{with .Error}}{{.Err}}{{end}}", "./..."]);
        let lacking = |finished: Finished| {
            Some(finished.output()).filter(|said| said.contains("GOPROXY=off") || !finished.succeeded())
        };
        let (mut said, own) = (lacking(site.run(Purpose::Build, &list)?), site.bench.downloads().join("go"));
        if let Some(first) = &said.clone().or_else(|| own.is_dir().then(String::new)) {
            site.set("GOMODCACHE", &own);
            said = if own.is_dir() { lacking(site.run(Purpose::Build, &list)?) } else { Some(first.clone()) };
        }
        Ok(said.map_or(Ok(()), |said| Err(format!("Go does not have the modules: {}", squeeze(&site.tail(&said))))))
    }

    fn fetch(&self, site: &mut Site) -> Result<()> {
        site.fetch(&Line::of(["go", "mod", "download", "-modcacherw"]))
    }

    fn run(&self, site: &mut Site, ask: &Ask) -> Result<Harvest> {
        let folders: BTreeSet<_> = ask.files.iter().map(|file| folder_of(file)).collect();
        let inner = |folder: &str| below(site.folder, folder).unwrap_or_default().to_owned();
        let packages: Vec<_> = folders.iter().map(|folder| format!("./{}", inner(folder))).collect();
        let import_paths: Vec<_> = {
            let module = layout::go_module(&site.tree.text(&joined(site.folder, "go.mod"))?.unwrap_or_default());
            folders.iter().map(|folder| joined(&module, &inner(folder))).collect()
        };
        let args = &site.lab.settings.args;
        let mut line = Line::of(["go", "test", "-count=1"]).and(args);
        if let Some(test) = ask.only {
            let levels: Vec<_> =
                spelled(&test.name).split('/').map(|level| format!("^{}$", regex::escape(level))).collect();
            line = line.and(["-run".to_owned(), levels.join("/")]);
        } else if !ask.skip.is_empty() {
            let names: Vec<_> = ask.skip.iter().map(|test| test.name.as_str()).collect();
            line = line.and(["-skip".to_owned(), format!("^({})$", names.join("|"))]);
        }
        let line = line.and(&packages);
        let mut harvest = Harvest::of(site.shown(&line));
        // Its failure shows again below, by package.
        site.build(
            &Line::of(["go", "list", "-e", "-export", "-deps", "-test", "-f", "{{if false}}{{end}}"]).and(&packages),
        )?;
        let proof = format!(".{:016x}", fastrand::u64(..));
        let line = line.and(["-json", "-vet=off", "-timeout=0", "-args", &format!("-test.blockprofile={proof}")]);
        let finished = site.run(Purpose::Test, &line)?;
        let events: Vec<Event> = finished.stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        for (folder, import_path) in folders.iter().zip(&import_paths) {
            let files: Vec<_> = ask.files.iter().filter(|file| folder_of(file) == *folder).cloned().collect();
            let is_whole = std::fs::remove_file(site.at(folder).join(&proof)).is_ok();
            Package { site, ask, files, events: &events, import_path, finished: &finished, is_whole }
                .read(&mut harvest)?;
        }
        Ok(harvest)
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

struct Package<'a> {
    site: &'a Site<'a>,
    ask: &'a Ask<'a>,
    files: Vec<String>,
    events: &'a [Event],
    import_path: &'a str,
    finished: &'a Finished,
    is_whole: bool,
}

impl Package<'_> {
    fn read(&self, harvest: &mut Harvest) -> Result<()> {
        let (cases, rest) = self.cases();
        let sources = self.site.tree.texts_of(self.files.iter().map(String::as_str))?;
        let id = |name: &str| {
            let declared = format!("func {}(", name.split('/').next().unwrap_or(name));
            sources.iter().find(|(_, source)| source.contains(&declared)).map(|(file, _)| TestId::new(file, name))
        };
        let wanted = self.ask.only.map(|test| spelled(&test.name));
        for (name, case) in &cases {
            let Some(id) = id(name) else { continue };
            // A parent runs with its subtest, and subtests with their parent.
            let said: String = cases
                .iter()
                .filter(|(other, _)| *other == name || below(name, other).is_some())
                .map(|(_, case)| case.output.as_str())
                .collect();
            let has_crashed = !self.is_whole && (case.class.is_none() || panics(&said));
            let ended = match case.class {
                _ if has_crashed && panics(&said) => self.site.ended(Class::Exception, &said),
                Some(Class::Assertion) if self.is_whole || wanted.is_none() => self.site.ended(Class::Assertion, &said),
                Some(Class::Skipped) if self.is_whole => self.site.ended(Class::Skipped, said.trim()),
                Some(class) if self.is_whole => Ended::new(class, ""),
                _ => self.site.cut_short(self.finished),
            };
            if has_crashed && !name.contains('/') {
                harvest.culprits.push(id.clone());
            }
            match (&wanted, self.ask.only) {
                (Some(wanted), Some(test)) if wanted == name => harvest.survey.add(test.clone(), ended),
                (None, _) => harvest.survey.add(id, ended),
                _ => {}
            }
        }
        // The named test's own panic says more than the end of the process does.
        let is_explained = self.ask.only.is_some() && cases.values().any(|case| panics(&case.output));
        if !self.is_whole && !is_explained {
            harvest.survey.fault(&self.files, &self.fault(&rest));
        }
        Ok(())
    }

    /// By name, and what was printed outside any test.
    fn cases(&self) -> (BTreeMap<String, Case>, String) {
        let (mut cases, mut rest) = (BTreeMap::<String, Case>::new(), String::new());
        for event in self.events.iter().filter(|event| event.package == self.import_path) {
            if event.test.is_empty() {
                rest += &event.output;
                continue;
            }
            let case = cases.entry(event.test.clone()).or_default();
            match event.action.as_str() {
                "fail" => case.class = Some(Class::Assertion),
                // The worst result stands: a line that claims a pass does not undo a failure.
                "skip" if case.class != Some(Class::Assertion) => case.class = Some(Class::Skipped),
                "pass" => case.class = case.class.or(Some(Class::Passed)),
                "output" if !["=== ", "--- "].iter().any(|mark| event.output.trim_start().starts_with(mark)) => {
                    case.output += &event.output
                }
                _ => {}
            }
        }
        (cases, rest)
    }

    fn fault(&self, rest: &str) -> Ended {
        static ABSENT: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"_test\.go:\d+:\d+: (?:undefined: |.* has no field or method)"));
        static MISSING: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?:no required module provides|cannot find module providing) package ([^\s;:]+)")
        });
        let built = self.events.iter().filter(|event| !event.import_path.is_empty()).map(|event| event.output.as_str());
        let said = built.collect::<String>() + &self.finished.stderr;
        let plain = format!("{rest}{}", self.finished.stdout);
        if !["[build failed]", "[setup failed]"].iter().any(|mark| plain.contains(mark)) && !self.events.is_empty() {
            let cut = || self.site.ended(Class::Exception, &format!("The process ended before the tests had.\n{rest}"));
            return self.site.stopped(self.finished).unwrap_or_else(cut);
        }
        let class = if ABSENT.is_match(&said) { Class::AbsentSymbol } else { Class::BuildError };
        let missing = MISSING.captures(&said).map(|found| found[1].to_owned());
        self.site.stopped(self.finished).unwrap_or(Ended { missing, ..self.site.ended(class, &said) })
    }
}
