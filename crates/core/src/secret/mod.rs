//! Masks literals that look like secrets, and nothing else. Line numbers never change.

mod known;
mod label;
mod token;
mod variables;

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::text::pattern;

pub use known::{KnownSecrets, is_secret_name};
pub use label::{MASK, MASK_START, without_labels};
pub use token::{is_same, token};
pub use variables::{KEY_VARIABLES, add_key_variable, key_variables};

static API_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u) \b (?:
            (?:AKIA|ASIA) [0-9A-Z]{16} \b
          | (?:gh[pousr]|npm|hf)_ [A-Za-z0-9]{30,}
          | github_pat_ \w{30,}
          | (?:sk|glpat|xox[abprs])- [\w-]{20,}
          | [sr]k_(?:live|test)_ [A-Za-z0-9]{16,}
          | AIza [\w-]{35}
          | eyJ [\w-]{10,} \. eyJ [\w-]{10,} \. [\w-]{10,}
        )",
    )
});

static PRIVATE_KEY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?-----END [A-Z ]*PRIVATE KEY"));

static KEY_LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z0-9+/]{24,}={0,2}"));

static URL_PASSWORD: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(://[^\s:/@"']*:)([^\s/@"']{6,})(@)"#));

const SECRET_NAME: &str =
    r"(?i-u:secret|passw(?:or)?d|token|credential|(?:api|access|private|signing)[_-]?key)[A-Za-z0-9_]*";

static QUOTED_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r#"({SECRET_NAME}["']?\]?(?:[ \t]*:[ \t]*&?\w+)?[ \t]*(?::=|=>|[:=])[ \t]*["'`])([^\s"'`]{{10,}})(["'`])"#
    ))
});

/// Matches an unquoted value that ends a line of YAML or shell. Ordinary code has dots, calls or commas there, and a
/// key is long.
static BARE_VALUE: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"(?mR)({SECRET_NAME}(?:=|: ))([A-Za-z0-9+/=_-]{{20,}})([ \t]*)$")));

/// Masks the secrets in a text. Different values get different masks, so that a reader can see when one is used in
/// place of the other.
pub fn mask(text: &str) -> String {
    mask_with(text, label::labelled_mask)
}

fn mask_with(source: &str, mask_of: fn(&str) -> String) -> String {
    let mut text = source.to_owned();
    // Compiling a pattern takes longer than a small capture run, so each is compiled only if the text may match it.
    let mut apply = |is_needed: bool, pattern: &LazyLock<Regex>, masked: &dyn Fn(&Captures) -> String| {
        if is_needed && let Cow::Owned(masked) = pattern.replace_all(&text, masked) {
            text = masked;
        }
    };
    let mask_if_random = |value: &str| if is_random(value) { mask_of(value) } else { value.to_owned() };
    let mask_whole_match = |found: &Captures| mask_if_random(&found[0]);
    let mask_middle_group = |parts: &Captures| format!("{}{}{}", &parts[1], mask_if_random(&parts[2]), &parts[3]);
    let mask_assigned_value = |parts: &Captures| {
        if only_describes_a_secret(&parts[1]) { parts[0].to_owned() } else { mask_middle_group(parts) }
    };
    let has_secret_name = has_secret_name(source);
    apply(source.contains("PRIVATE KEY"), &PRIVATE_KEY, &|block| {
        KEY_LINE.replace_all(&block[0], mask_whole_match).into_owned()
    });
    apply(has_long_word(source), &API_TOKEN, &mask_whole_match);
    apply(source.contains("://"), &URL_PASSWORD, &mask_middle_group);
    apply(has_secret_name, &QUOTED_VALUE, &mask_assigned_value);
    apply(has_secret_name, &BARE_VALUE, &mask_assigned_value);
    text
}

/// Whether an assignment is to a name such as `tokenizer` or `password_algorithm`, whose value is ordinary code.
fn only_describes_a_secret(assignment: &str) -> bool {
    let name = assignment.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default();
    let name = name.to_ascii_lowercase();
    let suffixes = "name type kind url uri path file dir header field label pattern regex prefix suffix encoding \
        algorithm alg hasher scheme method model endpoint format version";
    ["tokeniz", "tokenis", "secretar", "passwordless"].iter().any(|word| name.starts_with(word))
        || suffixes.split(' ').any(|suffix| name.ends_with(suffix))
}

/// Masks more than `mask` does, such as part of a key or a password in a sentence. It is for text that is stored and
/// not reviewed. Its masks have no labels, since a finding is recognised by its text.
pub fn mask_freely(text: &str) -> String {
    static PIECE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?mR)^([ \t>+-]*)([A-Za-z0-9+/]{40,}={0,2})$"));
    static HEADER: LazyLock<Regex> = LazyLock::new(|| pattern(r"((?:Bearer|Basic) )([A-Za-z0-9+/._=-]{12,})"));
    static VALUE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(r#"({SECRET_NAME}[\\"'`]* *[:=] *[\\"'`]*)([A-Za-z0-9!#%&*+/=@^_~-]{{6,}})"#))
    });
    let mask_last_group = |parts: &Captures| {
        let is_secret = is_random_enough(&parts[2]) && !only_describes_a_secret(&parts[1]);
        format!("{}{}", &parts[1], if is_secret { MASK } else { &parts[2] })
    };
    let mut text = mask_with(&without_labels(text), |_| MASK.to_owned());
    let needs = [has_long_word(&text), text.contains("Bearer ") || text.contains("Basic "), has_secret_name(&text)];
    for (pattern, _) in [&PIECE, &HEADER, &VALUE].into_iter().zip(needs).filter(|(_, is_needed)| *is_needed) {
        text = pattern.replace_all(&text, mask_last_group).into_owned();
    }
    text
}

fn is_random_enough(value: &str) -> bool {
    is_random(value) || (value.contains(|c: char| c.is_ascii_digit()) && value.contains(char::is_alphabetic))
}

fn has_secret_name(text: &str) -> bool {
    let lower = text.to_ascii_lowercase();
    ["secret", "passw", "token", "credential", "key"].iter().any(|name| lower.contains(name))
}

/// Whether the text could hold a service's API token, none of which is shorter than twenty characters.
fn has_long_word(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-.+/".contains(c)).any(|word| word.len() >= 20)
}

/// Whether a value looks randomly generated. Placeholders, paths and plain words do not: a reviewer needs to read
/// those.
fn is_random(value: &str) -> bool {
    let has = |class: fn(char) -> bool| value.chars().any(class);
    let is_reference = value.contains(['{', '<', '(']) || value.contains("://") || value.starts_with(['$', '%']);
    let parts = || value.split(['_', '-', '.', '/', ':']);
    let has_plain_word = parts().any(|part| part.len() >= 4 && part.chars().all(|c| c.is_ascii_lowercase()));
    let is_name = parts().all(|part| is_word(part) || (has_plain_word && is_abbreviation(part)));
    let case_changes =
        value.as_bytes().windows(2).filter(|w| w[0].is_ascii_lowercase() && w[1].is_ascii_uppercase()).count();
    let is_mixed = has(|c| c.is_ascii_digit()) && has(char::is_alphabetic) && !is_name;
    !is_reference && (is_mixed || case_changes * 5 > value.len())
}

/// Whether a part is short with one number in it, such as `cl100k`, `i18n` or `3des`.
fn is_abbreviation(part: &str) -> bool {
    let number = part.trim_matches(|c: char| c.is_ascii_lowercase());
    part.len() <= 6 && number.chars().all(|c| c.is_ascii_digit())
}

/// Whether a part is a word, a short number or a word and then a number, such as `token`, `v2`, `sha256` or `8080`.
fn is_word(part: &str) -> bool {
    let letters = part.trim_end_matches(|c: char| c.is_ascii_digit());
    part.len() <= 16 && part.len() - letters.len() <= 4 && letters.chars().all(char::is_alphabetic)
}

/// Whether a path is a `.env` file, which holds a machine's secrets. No model sees one, even if it is committed.
pub fn is_env_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_template = ["example", "sample", "template", "dist"].iter().any(|end| name.ends_with(end));
    name == ".env" || (name.starts_with(".env.") && !is_template)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Joined at run time, so that no scanner takes this file for a leak.
    fn made_up(prefix: &str, length: usize) -> String {
        prefix.chars().chain("A1B2C3D4E5".chars().cycle().take(length)).collect()
    }

    #[test]
    fn secrets_are_masked_and_the_code_around_them_is_kept() {
        for (code, secret) in [
            ("client = Client(\"@\")", made_up("ghp_", 36)),
            ("id: @ # aws", made_up("AKIA", 16)),
            ("headers = {'x': '@'}", made_up("sk-ant-api03-", 40)),
            ("const API_KEY: &str = \"@\";", made_up("", 24)),
            ("let token: Clé = \"@\";", made_up("", 24)),
            ("db_password = '@'", made_up("x", 11)),
            ("  \"client_secret\": \"@\",", made_up("", 32)),
            ("export AUTH_TOKEN=@\r\n", made_up("", 32)),
            ("-----BEGIN RSA PRIVATE KEY-----\n@\n-----END RSA PRIVATE KEY-----", made_up("MII", 61)),
        ] {
            assert_eq!(without_labels(&mask(&code.replace('@', &secret))), code.replace('@', MASK));
        }
        assert_eq!(without_labels(&mask("postgres://app:s3cr3tpw@db/x")), format!("postgres://app:{MASK}@db/x"));
    }

    #[test]
    fn two_values_get_two_masks_and_one_value_gets_one() {
        let masked = |prefix| mask(&format!("api_key = '{}'", made_up(prefix, 24)));
        assert_eq!(masked("a"), masked("a"));
        assert_ne!(masked("a"), masked("b"));
        assert_eq!(mask(&masked("a")), masked("a"));
    }

    #[test]
    fn stored_text_loses_secrets_in_sentences_and_in_pieces_too() {
        for (text, secret) in [
            ("-----BEGIN PRIVATE KEY-----\n@\n", made_up("MII", 61)),
            ("sends Authorization: Bearer @ in clear", made_up("", 20)),
            ("has aws_secret_access_key = @ in it", made_up("w/", 38)),
            ("DB_PASSWORD=@ is committed", made_up("x&", 8)),
            (r#"{"code":"password = \"@\""}"#, made_up("hunter", 2)),
        ] {
            assert_eq!(mask_freely(&text.replace('@', &secret)), text.replace('@', MASK));
        }
        let plain = "token: expires too late in auth/token.py:12, and password = request.password";
        assert_eq!(mask_freely(plain), plain);
    }

    #[test]
    fn ordinary_code_is_left_alone() {
        for code in [
            "password = request.form[\"password\"]",
            "token = next_token_from_the_stream_v2",
            "let api_key = env::var(\"OPENAI_API_KEY\")?;",
            "token_url = \"https://example.com/oauth2/token\"",
            "tokenizer = \"cl100k_base\"",
            "tokenizer = \"Qwen2.5-7B-Instruct\"",
            "tokens = \"o200k_base\"",
            "password_algorithm = \"PBKDF2WithHmacSHA256\"",
            "TOKEN_PATTERN = \"[A-Za-z0-9_]+\"",
            "secret_name = \"prod/db-password-v2\"",
            "password: \"${DB_PASSWORD_2}\"",
            "TOKEN_HEADER = \"X-Auth-Token\"",
            "tokenKind = \"openParenthesis\"",
            "class = \"sk-circle-bounce-delay-animation\"",
            "commit = \"4b825dc642cb6eb9a060e54bf8d69288fbee4904\"",
            "url = f\"postgres://{user}:{password1}@{host}\"",
            "if pem.starts_with(\"-----BEGIN PRIVATE KEY-----\") { parse(pem) } // -----END PRIVATE KEY-----",
        ] {
            assert_eq!(mask(code), code);
        }
    }

    #[test]
    fn env_files_are_secret_but_their_templates_are_not() {
        assert!(is_env_file(".env") && is_env_file("api/.env.production"));
        assert!(!is_env_file(".env.example") && !is_env_file("src/env.rs"));
    }

    proptest! {
        #![proptest_config(crate::seeded!(256))]
        #[test]
        fn masking_keeps_every_line_in_place(text in "(token = \"|api_key: |://u:|@|\"|\n|\r\n|[a-zA-Z0-9]{1,30}| ){0,20}") {
            prop_assert_eq!(mask(&text).lines().count(), text.lines().count());
        }
    }
}
