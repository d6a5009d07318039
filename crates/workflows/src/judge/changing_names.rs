//! Matches up tests whose names differ from run to run, as when a parameter is a random id or the time.
//!
//! Matched by name, such a test would vanish in every run, and pass for flaky whatever the fix did to it.

use std::collections::{BTreeMap, BTreeSet};

use bugjury_testrun::{TestClass, TestId, TestResults};

/// The test names that are stable and those that change, learned from two runs of the same code.
#[derive(Default)]
pub struct ChangingNames {
    /// An entry for each file in which some test's name changes.
    files: BTreeMap<String, FileNames>,
}

struct FileNames {
    /// The names that were the same in both runs.
    stable: BTreeSet<String>,
    /// Whether the changing names keep a recognisable part. If not, they are all one family.
    has_families: bool,
}

impl ChangingNames {
    pub fn between(first: &TestResults, second: &TestResults) -> Self {
        let mut files = BTreeMap::new();
        for file in second.tests.keys().map(|test| &test.file).collect::<BTreeSet<_>>() {
            let names = |results: &TestResults| -> BTreeSet<String> {
                results.tests.keys().filter(|test| test.file == *file).map(|test| test.name.clone()).collect()
            };
            let [first, second] = [first, second].map(names);
            let [gone, new] = [first.difference(&second), second.difference(&first)]
                .map(|names| names.map(|name| family(name)).collect::<BTreeSet<_>>());
            if !gone.is_empty() && !new.is_empty() {
                files.insert(file.clone(), FileNames { stable: &first & &second, has_families: gone == new });
            }
        }
        Self { files }
    }

    /// Renames each test whose name changes to the name of its family and a number, with the passing tests first. A
    /// test then counts as broken exactly if its family has fewer passing tests than before.
    pub fn rename(&self, results: TestResults) -> TestResults {
        let mut tests = BTreeMap::new();
        let mut families = BTreeMap::<_, Vec<_>>::new();
        for (test, result) in results.tests {
            match self.files.get(&test.file).filter(|names| !names.stable.contains(&test.name)) {
                Some(names) => {
                    let name = if names.has_families { family(&test.name) } else { "*".to_owned() };
                    families.entry((test.file, name)).or_default().push(result);
                }
                None => {
                    tests.insert(test, result);
                }
            }
        }
        for ((file, name), mut members) in families {
            members.sort_by_key(|result| result.class != TestClass::Passed);
            for (result, number) in members.into_iter().zip(1..) {
                let name = if number == 1 { name.clone() } else { format!("{name} #{number}") };
                tests.insert(TestId::new(&file, name), result);
            }
        }
        TestResults { tests, ..results }
    }
}

/// Returns the name with `*` in place of its parameters, or else in place of each word that has a digit in it.
fn family(name: &str) -> String {
    if let Some((function, _)) = name.split_once('[').filter(|_| name.ends_with(']')) {
        return format!("{function}[*]");
    }
    let words = name.split_inclusive([' ', '/']).map(|word| match word.contains(|c: char| c.is_ascii_digit()) {
        true => format!("*{}", &word[word.trim_end_matches([' ', '/']).len()..]),
        false => word.to_owned(),
    });
    words.collect()
}

#[cfg(test)]
mod tests {
    use bugjury_testrun::TestResult;

    use super::*;

    /// A name that starts with `!` is red.
    fn results(names: &[&str]) -> TestResults {
        let test = |name: &&str| {
            let class = if name.starts_with('!') { TestClass::Assertion } else { TestClass::Passed };
            (TestId::new("t", name.trim_start_matches('!')), TestResult::new(class, ""))
        };
        TestResults { tests: names.iter().map(test).collect(), ..TestResults::default() }
    }

    fn broken(first: &[&str], second: &[&str], fixed: &[&str]) -> Vec<String> {
        let names = ChangingNames::between(&results(first), &results(second));
        let [before, after] = [first, fixed].map(|run| names.rename(results(run)));
        before
            .tests
            .keys()
            .filter(|test| before.is_green(test) && !after.is_green(test))
            .map(|it| it.name.clone())
            .collect()
    }

    #[test]
    fn a_test_is_followed_through_its_changing_names() {
        assert_eq!(broken(&["a[1f]", "b"], &["a[2e]", "b"], &["!a[3d]", "b"]), ["a[*]"]);
        assert_eq!(broken(&["a[1]", "a[2]"], &["a[3]", "a[4]"], &["!a[5]", "a[6]"]), ["a[*] #2"]);
        assert_eq!(broken(&["id 1f", "!at 1"], &["id 2e", "!at 2"], &["!id 3d", "at 3"]), ["id *"]);
        assert_eq!(broken(&["greets Ann"], &["greets Bo"], &["!greets Cy"]), ["*"]);
        assert!(broken(&["a[1f]", "!a[2f]"], &["a[3e]", "!a[4e]"], &["!a[5d]", "a[6d]"]).is_empty());
    }

    #[test]
    fn a_name_that_lasts_must_stay() {
        assert_eq!(broken(&["a[1]"], &["a[1]"], &["a[2]"]), ["a[1]"]);
    }
}
