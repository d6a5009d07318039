//! Prepares the Ruby scripts of experiments.

use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::Tree;
use bugjury_core::text::pattern;
use regex::Regex;

use super::bundler;
use crate::runner::{Readiness, RunnerContext, ScriptSupport};

pub struct RubyScripts;

impl ScriptSupport for RubyScripts {
    fn programs(&self) -> &'static str {
        "ruby bundle rspec rake"
    }

    fn advice(&self) -> &'static str {
        "Ruby: write `probe.rb`, and run `ruby probe.rb`, or `bundle exec ruby probe.rb` beside a Gemfile. The \
         project's `lib` is on the load path."
    }

    fn project_of<'a>(&self, tree: &Tree, file: &'a str) -> Option<&'a str> {
        Some(bundler::project_of(tree, file))
    }

    fn prepare(&self, context: &mut RunnerContext, _changed: &[String]) -> Result<Readiness> {
        bundler::prepare(context)
    }

    fn fetch(&self, context: &mut RunnerContext) -> Result<()> {
        bundler::install(context)
    }

    fn missing_name(&self) -> &'static Regex {
        static MISSING: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?x) undefined\ (?:local\ variable\ or\ )?method\ [`'](\w+) | uninitialized\ constant\ (?:\w+::)*(\w+)
                | cannot\ load\ such\ file\ --\ (\S+) | unknown\ keywords?:\ :(\w+)"#,
            )
        });
        &MISSING
    }
}
