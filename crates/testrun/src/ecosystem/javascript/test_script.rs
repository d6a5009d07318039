//! Reads the options with which a project's `package.json` starts its test runner.

use bugjury_core::error::Result;

use super::npm::package_json;
use crate::runner::RunnerContext;

/// The command in a test script that starts one runner.
#[derive(Default)]
pub struct TestScript {
    /// The variables that are set in front of the runner.
    variables: Vec<(String, String)>,
    arguments: Vec<String>,
}

impl TestScript {
    /// Looks in the script `test`, and then in the others whose names have `test` or the runner's name in them.
    pub fn of(context: &RunnerContext, runner: &str) -> Result<Self> {
        let manifest = package_json(context.tree, context.folder)?;
        let mut scripts = Vec::from_iter(manifest["scripts"].as_object().into_iter().flatten());
        scripts.retain(|(name, _)| name.contains("test") || name.contains(runner));
        scripts.sort_by_key(|(name, _)| name.len());
        Ok(scripts.into_iter().find_map(|(_, script)| Self::parse(script.as_str()?, runner)).unwrap_or_default())
    }

    fn parse(script: &str, runner: &str) -> Option<Self> {
        let words = shlex::split(script)?;
        let is_runner =
            |word: &String| word.rsplit('/').next().is_some_and(|name| name.trim_start_matches('_') == runner);
        words.split(|word| ["&&", "||", "|", ";"].contains(&word.as_str())).find_map(|command| {
            let (before, after) = command.split_at(command.iter().position(is_runner)?);
            let assignments = before.iter().filter_map(|word| word.split_once('='));
            let literal = assignments.filter(|(name, value)| !name.starts_with('-') && !value.contains(['$', '`']));
            let variables = literal.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
            Some(Self { variables, arguments: after[1..].to_vec() })
        })
    }

    /// Sets the script's variables, except those that are set already.
    pub fn set_variables(&self, context: &mut RunnerContext) {
        for (name, value) in &self.variables {
            context.variables.entry(name.into()).or_insert(value.into());
        }
    }

    /// Returns those of the script's options that are listed, with white space between them. The others may name all
    /// the test files, or another reporter.
    pub fn options(&self, with_value: &str, without_value: &str) -> Vec<String> {
        let is_in = |list: &str, name: &str| list.split_whitespace().any(|known| known == name);
        let mut kept = Vec::new();
        let mut words = self.arguments.iter();
        while let Some(word) = words.next() {
            if is_in(with_value, word) {
                kept.extend([word].into_iter().chain(words.next()).cloned());
            } else if word.split_once('=').map_or(is_in(without_value, word), |(name, _)| is_in(with_value, name)) {
                kept.push(word.clone());
            }
        }
        kept
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_runners_own_command_and_the_listed_options_are_kept() {
        let script =
            "eslint -r x . && NODE_ENV=test nyc --all=1 bin/_mocha -r 'a b' -R spec --ui=tdd --check-leaks test/";
        let found = TestScript::parse(script, "mocha").unwrap();
        assert_eq!(found.options("-r --ui", "--check-leaks"), ["-r", "a b", "--ui=tdd", "--check-leaks"]);
        assert_eq!(found.variables, [("NODE_ENV".into(), "test".into())]);
        assert!(TestScript::parse("npm run mocha-tests", "mocha").is_none());
    }
}
