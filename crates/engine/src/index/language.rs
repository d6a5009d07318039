//! The languages that the index can parse.

use bugjury_core::paths::extension;

use super::grammars::{self, Grammar};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Language {
    Rust,
    Python,
    JavaScript,
    TypeScript,
    Tsx,
    Go,
    Java,
    Kotlin,
    Ruby,
    Php,
    C,
    Cpp,
}

static GRAMMARS: &[(Language, &Grammar)] = &[
    (Language::Rust, &grammars::RUST),
    (Language::Python, &grammars::PYTHON),
    (Language::JavaScript, &grammars::JAVASCRIPT),
    (Language::TypeScript, &grammars::TYPESCRIPT),
    (Language::Tsx, &grammars::TSX),
    (Language::Go, &grammars::GO),
    (Language::Java, &grammars::JAVA),
    (Language::Kotlin, &grammars::KOTLIN),
    (Language::Ruby, &grammars::RUBY),
    (Language::Php, &grammars::PHP),
    (Language::C, &grammars::C),
    (Language::Cpp, &grammars::CPP),
];

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        let extension = extension(path);
        GRAMMARS.iter().find(|(_, grammar)| grammar.extensions.contains(&extension)).map(|(language, _)| *language)
    }

    /// Returns the language's grammar. Every `Language` comes from `of`, so it is in the table.
    pub fn grammar(self) -> &'static Grammar {
        GRAMMARS.iter().find(|(language, _)| *language == self).expect("every language has a grammar").1
    }

    pub fn name(self) -> &'static str {
        self.grammar().name
    }

    /// Returns one representative for languages that can call each other, such as C for both C and C++.
    pub fn family(self) -> Self {
        match self {
            Self::TypeScript | Self::Tsx => Self::JavaScript,
            Self::Kotlin => Self::Java,
            Self::Cpp => Self::C,
            other => other,
        }
    }

    /// Returns whether files in the same folder see each other's names without an import.
    pub(super) fn shares_folder(self) -> bool {
        matches!(self, Self::Go | Self::Java | Self::Kotlin | Self::Php)
    }
}
