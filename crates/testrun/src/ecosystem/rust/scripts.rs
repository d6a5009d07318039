//! Prepares the Rust scripts of experiments, which are tests or examples that Cargo builds.

use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::Tree;
use bugjury_core::text::pattern;
use regex::Regex;

use super::cargo_test::Cargo;
use crate::runner::{Readiness, Runner, RunnerContext, ScriptSupport};
use crate::source::nearest_folder_with;

pub struct RustScripts;

impl ScriptSupport for RustScripts {
    fn programs(&self) -> &'static str {
        "cargo"
    }

    fn advice(&self) -> &'static str {
        "Rust: `append` a `#[cfg(test)] mod probe` to a source file, where it can reach private names, and run \
         `cargo test -q -p PACKAGE --lib probe -- --nocapture`. Print with `panic!(\"BUG: …\")` and `println!`. Start \
         the command with `cargo test` or `cargo run`, so that compiling is timed apart."
    }

    fn project_of<'a>(&self, tree: &Tree, file: &'a str) -> Option<&'a str> {
        nearest_folder_with(tree, file, &["Cargo.toml"])
    }

    fn prepare(&self, context: &mut RunnerContext, _changed: &[String]) -> Result<Readiness> {
        context.set_variable("CARGO_NET_OFFLINE", "true");
        Cargo.prepare(context)
    }

    fn fetch(&self, context: &mut RunnerContext) -> Result<()> {
        Cargo.fetch(context)
    }

    /// The command may first change its folder and set variables. Nothing else is repeated, since it could have effects.
    fn compile_command(&self, command: &str) -> Option<String> {
        static CARGO: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?x) ^\s* (
                    (?: cd\ +[\w./-]+\ *&&\ * )? (?: \w+=(?:[\w./=,+-]* | '[^']*' | "[^"$`]*")\ + )*
                    cargo\ + (?: [-+][\w.-]+\ + )*
                ) (test|run)\b ([\w\ ./=,:-]*)"#,
            )
        });
        let (_, [start, verb, arguments]) = CARGO.captures(command)?.extract();
        // The last word may be the start of a redirection, as in `2>&1`.
        let arguments = arguments.split(' ').take_while(|word| !["--", "1", "2"].contains(word));
        let verb = if verb == "test" { "test --no-run" } else { "build" };
        Some(format!("{start}{verb}{}", arguments.collect::<Vec<_>>().join(" ").trim_end()))
    }

    fn needs_own_build_cache(&self) -> bool {
        true
    }

    fn missing_name(&self) -> &'static Regex {
        static MISSING: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?mx) ^error (?:\[E\d+\])? :\ (?:
                    cannot\ find | unresolved\ imports? | failed\ to\ resolve | no | .*has\ no\ field | package\ ID
                ) \b [^`\n]* `([^`\n]+)`",
            )
        });
        &MISSING
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_cargo_is_repeated_to_compile() {
        for (command, expected) in [
            ("cargo test -q -p a --lib b::c -- --nocapture", Some("cargo test --no-run -q -p a --lib b::c")),
            (
                "cd a && X='b c' cargo -q run --example p 2>&1 | tail",
                Some("cd a && X='b c' cargo -q build --example p"),
            ),
            ("cargo test; rm x", Some("cargo test --no-run")),
            ("mkdir x && cargo test", None),
            ("X=$(sleep 9) cargo test", None),
        ] {
            assert_eq!(RustScripts.compile_command(command).as_deref(), expected, "{command}");
        }
    }
}
