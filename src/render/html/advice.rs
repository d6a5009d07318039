//! Rewords the next step in one of bugjury's own messages, so that it names a control of the page and not a flag or a
//! command.
//!
//! Messages are stored as text with their runs and bugs, and a run that a terminal started is shown here too. So they
//! are reworded when they are shown. Only whole, known phrases are replaced, since a message may quote a program's
//! output. The test below fails for a message with a flag that has no rule in `advice.txt`.

use std::sync::LazyLock;

use bugjury_core::text;
use minijinja::State;
use regex::Regex;

static RULES: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let lines = include_str!("advice.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let rule = |line: &'static str| {
        let (phrase, replacement) = line.split_once(" =>").expect("the rules are a tested constant");
        (text::pattern(&format!("( ?){}", regex::escape(phrase).replace("NAME", "([^ `]+)"))), replacement.trim())
    };
    lines.map(rule).collect()
});

/// The templates' filter. A saved report has no controls, so its messages stay as they are.
pub fn filter(state: &State, message: &str) -> String {
    let is_served = state.lookup("served").is_some_and(|served| served.is_true());
    if is_served { for_page(message) } else { message.to_owned() }
}

fn for_page(message: &str) -> String {
    let mut message = message.to_owned();
    if message.contains("--") || message.contains("bugjury ") {
        for (phrase, replacement) in &*RULES {
            let space = if replacement.is_empty() { "" } else { "${1}" };
            message =
                phrase.replace_all(&message, format!("{space}{}", replacement.replace("NAME", "${2}"))).into_owned();
        }
    }
    message
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use bugjury_core::files;

    use super::*;

    /// A message with one of these comes from a command that no page can run, or goes to a forge or into a commit.
    const ON_NO_PAGE: &[&str] = &[
        "--post",
        "--check",
        "<sub>",
        "The next commit was made",
        "--home plain was given",
        "runs pending",
        "posts again",
        "so there is nothing to run",
        "`mvn ",
    ];

    /// Returns the strings in the sources below the front ends that read as sentences, with `x` for each value.
    fn messages() -> Vec<String> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let string = text::pattern(r#"(?s)//[^\n]*|'\\?"'|r#".*?"\#|"((?:[^"\\]|\\.)*)""#);
        let continuation = text::pattern(r"\\\n\s*");
        let value = text::pattern(r"\{[\w:.]*\}");
        let sentence = text::pattern(r"^[A-Z][a-z]* |[a-z)]\. | .*\.$");
        let mut found = Vec::new();
        for folder in ["crates", "src/app", "src/views", "src/render/phrases.rs"] {
            for path in files::walk(&root.join(folder)).map(|entry| entry.into_path()) {
                if path.extension().is_some_and(|extension| extension == "rs") && !path.ends_with("tests.rs") {
                    let source = std::fs::read_to_string(path).unwrap();
                    let strings = string.captures_iter(source.split("#[cfg(test)]").next().unwrap());
                    let strings =
                        strings.filter_map(|found| Some(continuation.replace_all(found.get(1)?.as_str(), "")));
                    found.extend(strings.map(|string| value.replace_all(&string, "x").into_owned()));
                }
            }
        }
        found.retain(|string| sentence.is_match(string) && !string.contains('\n'));
        found
    }

    #[test]
    fn no_message_on_a_page_names_a_flag_or_a_command() {
        let messages = messages();
        assert!(messages.len() > 300, "only {} messages were found", messages.len());
        let of_git = text::pattern("`git [^`]*`");
        let flag_or_command = text::pattern(r"(^|[ `])--[a-z]|(`|: )bugjury (?:[a-z]+ [a-z]+ |[a-z ]+`)");
        let unreworded: Vec<_> = (messages.iter().map(|message| for_page(message)))
            .filter(|message| flag_or_command.is_match(&of_git.replace_all(message, "")))
            .filter(|message| !ON_NO_PAGE.iter().any(|words| message.contains(words)))
            .collect();
        assert_eq!(unreworded, [""; 0], "Add a rule to advice.txt, or a phrase to ON_NO_PAGE.");
    }

    #[test]
    fn a_flag_in_quoted_output_stays() {
        assert_eq!(
            for_page("pytest: no option --model. Every answer so far is kept: `bugjury runs resume 0a1b` continues."),
            "pytest: no option --model. Every answer so far is kept, and Resume goes on from there."
        );
    }
}
