//! The file and line that a finding names.

use crate::capture::words::WordList;

static EXTENSIONS: WordList = WordList::new(
    "bash c cc cfg cjs clj conf cpp cs css cts cxx dart env erl ex exs go gradle graphql h hpp hs \
    html ini ipynb java js json jsx kt kts lock lua m md mjs ml mm mts php pl proto ps1 py pyi r rb rs scala scss sh \
    sol sql svelte swift tf toml ts tsx txt vue xml yaml yml zig",
);
const EXTENSIONLESS_FILES: [&str; 4] = ["Dockerfile", "Makefile", "Gemfile", "Jenkinsfile"];
const PRODUCT_NAMES: [&str; 6] = ["Node.js", "Next.js", "Vue.js", "Nuxt.js", "Express.js", "React.js"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CitedPlace {
    pub file: String,
    pub line: Option<usize>,
}

impl CitedPlace {
    /// Returns the first file with a line number that the text names, or else the first file.
    pub fn within(text: &str) -> Option<Self> {
        let is_separator =
            |c: char| !c.is_ascii_alphanumeric() && (c.is_whitespace() || "`'\"<>,;*|—–，。（）：".contains(c));
        // Brackets surround a path, unless they are part of it, as in `app/[id]/page.tsx`.
        let words = text.split(is_separator).flat_map(|word| {
            let is_route = word.contains("/[") || word.contains("/(");
            word.trim_start_matches(['(', '[']).split(move |c| !is_route && matches!(c, '(' | ')' | '[' | ']'))
        });
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        let places = words.iter().enumerate().filter_map(|(at, word)| {
            let place = Self::of_word(word)?;
            let line_in_words = match words[at + 1..] {
                ["line" | "lines" | "Line", number, ..] | ["at" | "on", "line", number, ..] => leading_number(number),
                _ => None,
            };
            Some(Self { line: place.line.or(line_in_words), ..place })
        });
        places.min_by_key(|place| place.line.is_none())
    }

    /// The place that the text starts with, and the text after it.
    pub fn leading(text: &str) -> Option<(Self, &str)> {
        let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        Some((Self::within(word)?, rest))
    }

    /// Parses the value of a field that is known to hold a path, so it need not look like one.
    pub fn of_field(path: &str) -> Option<Self> {
        let (file, line) = split_line(path.trim());
        (!file.is_empty()).then(|| Self { file: file.replace('\\', "/").trim_start_matches("./").to_owned(), line })
    }

    fn of_word(word: &str) -> Option<Self> {
        let word = word.trim_end_matches(['.', ':', '!', '?', ')']);
        let place =
            Self::of_field(Some(word).filter(|word| word.bytes().any(|byte| byte == b'.') || word.contains("file"))?)?;
        let name = place.file.rsplit('/').next()?;
        let extension = name
            .rsplit_once('.')
            .filter(|(stem, _)| !stem.is_empty() || place.line.is_some())
            .map(|(_, extension)| extension);
        let is_file = extension.is_some_and(|extension| {
            // `item.m` and `self.env` are more often code than files.
            let is_sure =
                place.line.is_some() || name != place.file || !matches!(extension, "m" | "r" | "env" | "lock");
            (is_sure && EXTENSIONS.has(extension)) || (place.line.is_some() && name != place.file)
        });
        let is_file =
            (is_file || EXTENSIONLESS_FILES.contains(&name)) && !word.contains("://") && !PRODUCT_NAMES.contains(&name);
        is_file.then_some(place)
    }
}

/// Takes `:12`, `:12-20`, `:12:5`, `:L12` or `#L12` off a path.
fn split_line(path: &str) -> (&str, Option<usize>) {
    let line = |at: usize| leading_number(path[at + 1..].trim_start_matches('L'));
    path.match_indices([':', '#']).find_map(|(at, _)| Some((&path[..at], Some(line(at)?)))).unwrap_or((path, None))
}

pub fn leading_number(text: &str) -> Option<usize> {
    text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
