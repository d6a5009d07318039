//! Reads the calls that a test makes, and the literals in their arguments.
//!
//! It uses tokens and not a grammar, for two reasons. A `[bug] test` runner may be for any language, and Rust's
//! assertions are macros, whose arguments no grammar parses.

use std::sync::LazyLock;

use bugjury_core::text::pattern;
use regex::Regex;

/// How many times in a row a variable is resolved to the value that was assigned to it.
const MAX_STEPS: usize = 3;

#[derive(Clone, Debug, PartialEq)]
enum Token {
    Name(String),
    /// A number as it is written, or a string's text in double quotes.
    Literal(String),
    Mark(char),
}

pub struct CallInTest {
    pub name: String,
    pub arguments: Vec<Argument>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Argument {
    /// The parameter's name if this is a keyword argument, as in `percent=150`.
    pub keyword: Option<String>,
    /// The literals in the argument, and in the values of the variables that it uses.
    pub literals: Vec<String>,
    /// Whether the argument takes its values from a table of cases. If so, `literals` covers all the rows.
    pub is_from_table: bool,
}

fn tokens(code: &str) -> Vec<Token> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?sx) (?P<comment> (?m:(?:^|[\ \t])(?://|\#[\ \t])[^\n]*) | /\*.*?\*/ )
            | (?P<text> """.*?""" | "(?:[^"\\\n]|\\.)*" | '(?:[^'\\\n]|\\.)*' | `[^`]*` )
            | (?P<number> -?[0-9][\w]*(?:\.[0-9]\w*)? ) | (?P<name> [\p{L}_$][\w$]* ) | [^\ \t\r]"#,
        )
    });
    let token = |found: regex::Captures| {
        let written = &found[0];
        Some(match ["comment", "text", "number", "name"].map(|kind| found.name(kind).is_some()) {
            [true, ..] => return None,
            [_, true, ..] => Token::Literal(format!("\"{}\"", written.trim_matches(['"', '\'', '`']))),
            [_, _, true, _] => Token::Literal(written.replace('_', "").trim_end_matches(".0").to_owned()),
            [.., true] => Token::Name(written.to_owned()),
            _ => Token::Mark(written.chars().next()?),
        })
    };
    TOKEN.captures_iter(code).filter_map(token).collect()
}

/// Returns the literals in a piece of code, spelled as they are in an `Argument`.
pub fn literals_in(code: &str) -> Vec<String> {
    tokens(code).into_iter().filter_map(|token| if let Token::Literal(it) = token { Some(it) } else { None }).collect()
}

/// Returns the calls in `test`, each after the calls in its arguments. A variable that the test does not assign is
/// looked up in `file`.
pub fn calls(test: &str, file: &str) -> Vec<CallInTest> {
    let scopes = [tokens(test), tokens(file)];
    let test_tokens = &scopes[0];
    let mut found = Vec::new();
    for (at, pair) in test_tokens.windows(2).enumerate() {
        let [Token::Name(name), Token::Mark('(')] = pair else { continue };
        let inside = until(&test_tokens[at + 2..], &[]);
        let mut arguments = Vec::new();
        let mut rest = inside;
        while !rest.is_empty() {
            let written = until(rest, &[',']);
            arguments.push(argument(written, &scopes));
            rest = rest.get(written.len() + 1..).unwrap_or_default();
        }
        found.push((at + inside.len(), CallInTest { name: name.clone(), arguments }));
    }
    found.sort_by_key(|(end, _)| *end);
    found.into_iter().map(|(_, call)| call).collect()
}

/// Returns the tokens up to the first unmatched closing bracket, or up to the first of `ends` that is outside brackets.
fn until<'a>(tokens: &'a [Token], ends: &[char]) -> &'a [Token] {
    let mut depth = 0;
    let is_end = |token: &Token| match token {
        Token::Mark('(' | '[' | '{') => {
            depth += 1;
            false
        }
        Token::Mark(')' | ']' | '}') => {
            depth -= 1;
            depth < 0
        }
        Token::Mark(mark) => depth == 0 && ends.contains(mark),
        _ => false,
    };
    &tokens[..tokens.iter().position(is_end).unwrap_or(tokens.len())]
}

fn argument(written: &[Token], scopes: &[Vec<Token>]) -> Argument {
    let start = written.iter().position(|token| *token != Token::Mark('\n')).unwrap_or(0);
    let (keyword, value) = match &written[start..] {
        [Token::Name(keyword), Token::Mark('='), value @ ..] => (Some(keyword.clone()), value),
        value => (None, value),
    };
    let mut argument = Argument { keyword, ..Argument::default() };
    collect_literals(value, scopes, MAX_STEPS, &mut argument);
    argument
}

fn collect_literals(value: &[Token], scopes: &[Vec<Token>], steps: usize, argument: &mut Argument) {
    for (at, token) in value.iter().enumerate() {
        let is_member = at > 0 && value[at - 1] == Token::Mark('.');
        let is_label = matches!(value.get(at + 1), Some(Token::Mark('(' | ':' | '=')));
        match token {
            Token::Literal(literal) => argument.literals.push(literal.clone()),
            Token::Name(name) if steps > 0 && !is_member && !is_label => {
                if let Some((bound, is_table)) = scopes.iter().find_map(|scope| binding(scope, name)) {
                    argument.is_from_table |= is_table;
                    collect_literals(bound, scopes, steps - 1, argument);
                }
            }
            _ => {}
        }
    }
}

/// Returns the first value that is assigned to `name`, and whether it is a table of several values, as it is in a loop,
/// a decorator or a tuple.
fn binding<'a>(tokens: &'a [Token], name: &str) -> Option<(&'a [Token], bool)> {
    let is_word = |token: &Token, words: &[&str]| matches!(token, Token::Name(it) if words.contains(&it.as_str()));
    for (at, token) in tokens.iter().enumerate() {
        let after = &tokens[at + 1..];
        match token {
            Token::Literal(names)
                if at > 1
                    && is_word(&tokens[at - 2], &["parametrize"])
                    && names.split(['"', ',', ' ']).any(|it| it == name) =>
            {
                return Some((until(after, &[]), true));
            }
            Token::Name(it) if it == name => {
                let line_start =
                    tokens[..at].iter().rposition(|it| matches!(it, Token::Mark('\n' | ';'))).map_or(0, |it| it + 1);
                let is_loop = tokens[line_start..at].iter().any(|it| is_word(it, &["for"]));
                let is_target = |it: &Token| {
                    !is_word(it, &["in", "of"])
                        && matches!(it, Token::Name(_) | Token::Mark(',' | ':' | ')' | ']' | '&'))
                };
                let targets = after.iter().take_while(|it| is_target(it)).count();
                let is_call = tokens[line_start..at].windows(2).any(|pair| {
                    matches!(pair, [Token::Name(_), Token::Mark('(')]) && !is_word(&pair[0], &["for", "let"])
                });
                let is_tuple =
                    after.first() == Some(&Token::Mark(',')) || tokens[line_start..at].contains(&Token::Mark(','));
                match &after[targets..] {
                    _ if is_call => {}
                    [Token::Mark('='), Token::Mark('=' | '>'), ..] => {}
                    [Token::Mark('='), value @ ..] => return Some((until(value, &['\n', ';']), is_loop || is_tuple)),
                    [word, value @ ..] if is_loop && is_word(word, &["in", "of"]) => {
                        return Some((loop_values(value), true));
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }
    None
}

/// Returns the expression that a loop iterates over, without the loop's body.
fn loop_values(tokens: &[Token]) -> &[Token] {
    let line = until(tokens, &['\n', ':']);
    &line[..line.windows(2).position(|pair| pair == [Token::Mark('{'), Token::Mark('\n')]).unwrap_or(line.len())]
}
