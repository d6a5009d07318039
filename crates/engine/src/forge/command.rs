//! Parses the commands that people write to bugjury in comments. A command must begin its comment, so one that is quoted
//! or only mentioned does nothing.

#[derive(Debug, PartialEq)]
pub enum CommentCommand<'a> {
    /// `/bugjury dismiss`, with the text that follows it.
    Dismiss(&'a str),
    /// Any other use of `/bugjury`, such as the one that starts a workflow.
    Other,
}

impl<'a> CommentCommand<'a> {
    pub fn parse(comment: &'a str) -> Option<Self> {
        let (name, rest) = first_word(comment);
        let (verb, rest) = first_word(rest);
        let is_dismissal = verb.trim_end_matches(':').eq_ignore_ascii_case("dismiss");
        name.eq_ignore_ascii_case("/bugjury").then_some(if is_dismissal { Self::Dismiss(rest) } else { Self::Other })
    }
}

/// Splits a text into its first word and the rest, with no white space around either.
pub fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_longer_word_is_no_dismissal() {
        assert_eq!(CommentCommand::parse("/bugjury dismissed it"), Some(CommentCommand::Other));
        assert_eq!(CommentCommand::parse("/bugjurydismiss it"), None);
    }

    proptest! {
        #![proptest_config(bugjury_core::seeded!(256))]
        #[test]
        fn the_reason_comes_back_whole(gap in "[ \t\r\n]{1,3}", reason in "(\\PC|\n){0,40}") {
            let comment = format!("{gap}/bugjury{gap}dismiss{gap}{reason}");
            prop_assert_eq!(CommentCommand::parse(&comment), Some(CommentCommand::Dismiss(reason.trim())));
        }

        #[test]
        fn a_command_that_follows_anything_does_nothing(before in "[!-~]{1,6}[ \n]{0,2}") {
            let comment = format!("{before}/bugjury dismiss it is meant");
            prop_assert_eq!(CommentCommand::parse(&comment), None);
        }
    }
}
