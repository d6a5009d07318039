//! Prepares the C and C++ scripts of experiments, which are programs that link the project's libraries.

use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::Tree;
use bugjury_core::text::pattern;
use regex::Regex;

use serde_json::Value;

use super::build::{self, CMakeTarget};
use crate::runner::{CommandLine, Readiness, RunnerContext, ScriptSupport};

const PROBE: &str = "cmake-probe";

pub struct CMakeScripts;

impl ScriptSupport for CMakeScripts {
    fn programs(&self) -> &'static str {
        "cmake cmake-probe"
    }

    fn advice(&self) -> &'static str {
        "C and C++ under CMake: write `probe.c` or `probe.cpp` with a `main`, and run `cmake-probe probe.cpp`. That \
         builds the project's libraries, compiles the probe against them with their include folders, and runs it."
    }

    fn project_of<'a>(&self, tree: &Tree, file: &'a str) -> Option<&'a str> {
        build::top_of(tree, file)
    }

    fn prepare(&self, context: &mut RunnerContext, _changed: &[String]) -> Result<Readiness> {
        let readiness = build::prepare(context)?;
        let targets = build::targets(context)?;
        let is_product = |target: &&CMakeTarget| {
            target.sources(context).any(|source| context.tree.has(&source) && !context.is_test(&source))
        };
        let libraries: Vec<_> = targets.iter().filter(is_product).filter(|it| it.kind.ends_with("_LIBRARY")).collect();
        let rebuild = if libraries.is_empty() {
            CommandLine::of(["true"])
        } else {
            build::build_line(context, libraries.clone())
        };
        let flags = flags(context, &targets, &libraries);
        context.build(&rebuild)?;
        let script = context.install_helper("probe.sh", include_str!("probe.sh"))?;
        let [rebuild, flags] =
            [rebuild.0, flags].map(|words| shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default());
        context.install_program(PROBE, &CommandLine::of(["sh", &script, &rebuild, &flags]))?;
        Ok(readiness)
    }

    fn fetch(&self, context: &mut RunnerContext) -> Result<()> {
        build::fetch(context)
    }

    fn needs_own_build_cache(&self) -> bool {
        true
    }

    fn missing_name(&self) -> &'static Regex {
        static MISSING: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?x) ['‘](\w+)['’]\ (?: was\ not\ declared | undeclared | is\ not\ a\ member | has\ not\ been\ declared )
                | (?: no\ member\ named | undeclared\ identifier | undefined\ reference\ to ) \ ['‘`](?:\w+::)*(\w+)
                | fatal\ error:\ '?([\w./-]+)"#,
            )
        });
        &MISSING
    }
}

/// Lists the compiler's arguments for a program that uses the libraries. The include folders are those of every target,
/// since a library of headers alone has none of its own.
fn flags(context: &RunnerContext, targets: &[CMakeTarget], libraries: &[&CMakeTarget]) -> Vec<String> {
    let texts = |list: &Value, key: &str| {
        Vec::from_iter(list.as_array().into_iter().flatten().filter_map(|item| Some(item[key].as_str()?.to_owned())))
    };
    let groups = targets.iter().flat_map(|target| &target.compile_groups);
    let mut flags: Vec<_> =
        groups.flat_map(|group| texts(&group["includes"], "path")).map(|it| format!("-I{it}")).collect();
    flags.sort();
    flags.dedup();
    let own_groups = libraries.iter().flat_map(|target| &target.compile_groups);
    flags.extend(own_groups.flat_map(|group| texts(&group["defines"], "define")).map(|define| format!("-D{define}")));
    let linked = libraries.iter().filter(|it| ["STATIC_LIBRARY", "SHARED_LIBRARY"].contains(&&*it.kind));
    let artifacts: Vec<_> = linked.filter_map(|target| target.artifact(context)).collect();
    // A static library may need one that comes before it, so each is named twice.
    flags.extend(artifacts.iter().chain(&artifacts).map(|path| path.display().to_string()));
    flags.extend(artifacts.iter().filter_map(|path| Some(format!("-Wl,-rpath,{}", path.parent()?.display()))));
    let fragments = targets.iter().flat_map(|target| texts(&target.link["commandFragments"], "fragment"));
    flags.extend(
        fragments
            .filter(|it| it.starts_with("-l") || (it.starts_with('/') && it.contains(".so") && !it.contains("main"))),
    );
    flags
}
