//! Validates the user's question, and decides from its wording whether it is a needle or a survey.

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::{secret, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

const MAX_BYTES: usize = 4000;
const SLUG_BYTES: usize = 60;

const SURVEY: &str = r"(?ix) \b (?:
    how \s (?:is|are|does|do) \b (?: [^?.;]* \b (?:built|structured|organi[sz]ed|work|fit) )?
  | where \s (?:does|do|should) \s (?:it|this|i|we|execution|the \s (?:code|program|app\w*)) \s (?:start|begin)
  | what \s (?:does|is) \s this \b
  | (?:what|which|where) \s (?:are|is) \s (?:the|its) \s (?:(?:main|major|key|core|overall) \s)?
        (?:components|modules|parts|subsystems|layers|entry \s? points?|architecture|structure)\b
  | architecture | overview | big \s picture | high.level | walk \s me \s through | entry \s? points
  | ^ (?:survey|map|explain|describe|summari[sz]e|outline)
) \b";
/// The words with which a survey asks about a whole codebase, and not about something in it.
const GENERAL_WORDS: &str = "all an app application architecture are begin big build built code codebase component components \
    core describe do does entry everything execution explain fit give high how i its key laid layers level library main \
    major map me module modules organised organized out outline overall overview part parts picture point points program \
    project repo repository should start starts structure structured subsystems summarise summarize survey system through \
    together tool walk we what where which work works";
const NEEDLE: &str = r"(?ix) \b (?:
    (?:^|[?.;,:] \s|and \s) (?:which|who|where) | ^ (?:in|from|to) \s which | find | locate | search | grep
  | what \s (?:\w+ \s)? (?:calls|uses|reads|writes|sets|sends|imports|defines|handles|creates|implements|file|function|module|class)
  | (?:is|are) \s there | (?:do|does) \s any\w* | callers | usages? \s of | references \s to
) \b";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ReconMode {
    /// The question asks for particular places in the code.
    Needle,
    /// The question asks for an overview of the code.
    Survey,
}

bugjury_core::display_as_in_json!(ReconMode);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    pub mode: ReconMode,
}

impl Question {
    /// Validates a question. If `mode` is `None` it is inferred from the wording, and an ambiguous question is an
    /// error.
    pub fn new(asked: &str, mode: Option<ReconMode>) -> Result<Self> {
        if asked.len() > MAX_BYTES {
            let message = format!("The question has {} bytes, and the limit is {MAX_BYTES}. Shorten it.", asked.len());
            return Err(Error::new(Code::ReconQuestion, message));
        }
        let text = secret::mask(&text::collapse_whitespace(asked));
        if !text.contains(char::is_alphanumeric) {
            let message = "The question has no word in it. Ask one such as \"Which module signs tokens?\"";
            return Err(Error::new(Code::ReconQuestion, message));
        }
        let mode = mode.or_else(|| mode_of(&text)).ok_or_else(|| {
            let message = "The wording does not tell what kind of question this is. \
                Pass --needle to find particular places, or --survey for a map of the code.";
            Error::new(Code::ReconAmbiguous, message)
        })?;
        Ok(Self { text, mode })
    }

    /// Returns the words that say what a survey is about, unless it is about the whole codebase.
    pub fn topic(&self) -> Option<String> {
        let is_particular = |word: &&str| {
            let lower = word.to_lowercase();
            !text::is_filler(&lower) && !GENERAL_WORDS.split_whitespace().any(|general| general == lower)
        };
        Some(text::words(&self.text).filter(is_particular).collect::<Vec<_>>().join(" "))
            .filter(|topic| !topic.is_empty())
    }

    pub fn slug(&self) -> String {
        let plain: String = self.text.to_lowercase().nfkd().filter(|c| c.is_ascii() && *c != '\'').collect();
        let mut slug = String::new();
        for word in plain.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
            if slug.len() + word.len() > SLUG_BYTES {
                break;
            }
            slug += &format!("{word}-");
        }
        slug.strip_suffix('-').map_or_else(|| self.mode.to_string(), str::to_owned)
    }
}

fn mode_of(text: &str) -> Option<ReconMode> {
    let survey = text::pattern(SURVEY);
    // Survey phrases are removed first, so that "Where does it start?" does not count as a needle because of "where".
    match (survey.is_match(text), text::pattern(NEEDLE).is_match(&survey.replace_all(text, "_"))) {
        (true, false) => Some(ReconMode::Survey),
        (false, true) => Some(ReconMode::Needle),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wording_tells_the_mode_or_leaves_it_open() {
        let needle = Some(ReconMode::Needle);
        let survey = Some(ReconMode::Survey);
        for (text, expected) in [
            ("Which module signs tokens?", needle),
            ("Who writes to this table?", needle),
            ("where is the retry limit set", needle),
            ("What calls save_order?", needle),
            ("Find every use of the old client", needle),
            ("Does anything read the cookie?", needle),
            ("How is this built? Where does it start?", survey),
            ("Where does it start?", survey),
            ("How does the cache, which is shared, work?", survey),
            ("How is a request handled?", survey),
            ("Give me an overview of the architecture", survey),
            ("Where are the entry points?", survey),
            ("How is this built, and who writes to the orders table?", None),
            ("tokens", None),
            ("404", None),
        ] {
            assert_eq!(mode_of(text), expected, "{text}");
        }
    }

    #[test]
    fn a_survey_has_a_topic_only_if_it_names_something_particular() {
        for (text, topic) in [
            ("How does the session cache work?", Some("session cache")),
            ("How is this built? Where does it start?", None),
            ("Give me an overview of the architecture", None),
            ("What does this project do?", None),
        ] {
            assert_eq!(Question::new(text, None).unwrap().topic().as_deref(), topic, "{text}");
        }
    }

    #[test]
    fn a_slug_is_kebab_case_and_never_empty_or_a_path() {
        for (text, slug) in [
            ("Which module signs tokens?", "which-module-signs-tokens"),
            ("Where's ../Café's `a_b`?", "wheres-cafes-a-b"),
            ("令牌在哪里", "needle"),
            (&"x".repeat(300), "needle"),
        ] {
            assert_eq!(Question::new(text, Some(ReconMode::Needle)).unwrap().slug(), slug);
        }
    }
}
