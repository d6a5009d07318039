//! Decides whether a clause states a fault, and is not a question, count, legend, denial or instruction.

use std::sync::LazyLock;

use bugjury_core::text::pattern;
use regex::Regex;

use super::place::CitedPlace;
use super::severity;
use crate::capture::words::{NormalisedText, WordList};

static FILLER_WORDS: WordList = WordList::new(
    "a all an and any anything are as at be been but by can could e eg etc for from g has have if in \
    into is it its may might no not of on only or other so such than that the their them these they this those to \
    under was we were when which while will with within would you",
);

/// Words that make up definitions of severity and the titles of reports. They say nothing about specific code.
static GENERIC_WORDS: WordList = WordList::new(
    "action address addressed affect affects analysis api assessment attention audit backward \
    backwards before best block blocker blockers blocking blocks breach breaking breaks broken bug bugs cause causes \
    causing change changes code compatible compromise concern concerns confidence consider convenient core correctness \
    corruption cosmetic crash crashes data days defect defects defer deferred degraded deploy deployment down \
    eventually exists exploitable feature features finding findings fix fixed fixes fixing found functionality harm \
    harmless holes hours identified immediate immediately impact improvement improvements incompatible incorrect issue \
    issues item items later level likely limited little loss maintainability merge merging minimal must naming need \
    needed needs new next nice nits now open optional outage overall performance permits polish possible potential \
    practice practices preference priority problem problems production quality rare readability release remain \
    remaining report require required requires results review right risk risks security serious severe severity ship \
    shipping should significant small soon sprint style suggestion suggestions summary system time total urgent user \
    users version vulnerabilities vulnerability wait week workaround worth wrong",
);

/// Words that suggest that a clause describes a fault.
static FAULT_WORDS: WordList = WordList::new(
    "allows always arbitrary breaks broken bypass bypasses can cannot corrupts crash crashes doesn \
    drops duplicate exposed exposes fail fails forever hangs hardcoded ignored ignores incorrect instead invalid isn \
    lacks leak leaks loses lost missing never no not overflow overflows overwrites panics plaintext raises silently \
    skips stale swallows throws twice unbounded unchecked unescaped unhandled unsafe unused unvalidated without wrong",
);

/// Matches the names of well-known kinds of bug, in lower-case text. A pattern that ignores case takes longer to
/// compile than a small sweep takes to run.
static KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u) \b (?:
            race[\ -]condition | data\ race | deadlock | toctou | use[\ -]after[\ -]free | double[\ -]free
          | (?:sql|command|shell|code|template|header|ldap|log|prompt)[\ -]injection | xss | csrf | ssrf
          | cross-site\ scripting | (?:path|directory)\ traversal | open\ redirect | remote\ code\ execution
          | (?:memory|resource|connection|goroutine|descriptor|handle)\ leak | (?:buffer|integer)\ overflow
          | (?:null|nil)[\ -](?:pointer\ )?deref(?:erence)? | off[\ -]by[\ -]one | infinite\ (?:loop|recursion)
          | auth(?:entication|orization)?\ bypass | privilege\ escalation | vulnerable\ to | n\+1\ quer(?:y|ie)
          | hard-?coded\ (?:secret|password|credential|token|api\ key) | security\ (?:hole|vulnerability)
        ) s? \b",
    )
});

pub fn has_keyword(text: &str) -> bool {
    KEYWORD.is_match(&text.to_ascii_lowercase())
}

/// Whether the clause has a path, a call, a quoted name or a compound identifier.
fn names_code(clause: &str) -> bool {
    let is_compound = |pair: &[u8]| {
        (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
            || (pair[0].is_ascii_alphanumeric() && matches!(pair[1], b'_' | b'('))
    };
    clause.contains('`') || clause.as_bytes().windows(2).any(is_compound) || CitedPlace::within(clause).is_some()
}

/// Whether the first word is a name from the code. Its parts, as in `is_admin` or `before_save`, are not English words.
fn starts_with_code(clause: &str) -> bool {
    clause.split(' ').next().is_some_and(names_code)
}

/// Whether the clause says something specific about some code.
pub fn is_concrete(clause: &str) -> bool {
    let normalised = NormalisedText::of(clause);
    let words: Vec<_> = normalised.words().filter(|word| word.contains(char::is_alphabetic)).collect();
    // Some scripts put no space between words.
    if words.len() < 3 && normalised.text().chars().filter(|c| *c > '\u{e00}').count() < 5 {
        return words.len() == 2 && has_keyword(clause);
    }
    let meaningful: Vec<_> = words.iter().filter(|word| !FILLER_WORDS.has(word)).collect();
    let generic = meaningful.iter().filter(|word| GENERIC_WORDS.has(word) || severity::of(word).is_some()).count();
    let specific = meaningful.len() - generic;
    let is_placeholder = (clause.starts_with(['<', '{']) && clause.ends_with(['>', '}']))
        || (clause.starts_with('[') && clause.find(']') == Some(clause.len() - 1) && !names_code(clause));
    let is_guess = normalised.starts("maybe,perhaps") && normalised.has("not sure,unsure");
    let is_none = sentences(clause).next().is_some_and(|first| NormalisedText::of(first).is("none,nothing"));
    let is_specific = specific > 0 && (specific * 2 >= generic || names_code(clause));
    is_specific
        && !(is_placeholder || is_guess || is_none || is_question(clause))
        && !(is_count_or_legend(clause, &normalised) || (is_denial(&normalised) && !starts_with_code(clause)))
}

fn is_question(clause: &str) -> bool {
    let first = sentences(clause).next().unwrap_or_default();
    first.trim_end_matches(['*', '_', ')', '"', ' ']).ends_with(['?', '？'])
}

/// Whether the clause counts findings or defines a severity, as in `3 issues in auth.py`, `0, MEDIUM: 2, LOW: 5` or
/// `means that it must be fixed`.
fn is_count_or_legend(clause: &str, normalised: &NormalisedText) -> bool {
    let is_label = |word: &&str| !word.contains(char::is_lowercase) && severity::of(word).is_some();
    let labels = clause.split(|c: char| !c.is_alphanumeric() && c != '_').filter(is_label).count();
    let is_counted = clause.starts_with(|c: char| c.is_ascii_digit()) || normalised.starts("one,two,three,four,five");
    labels >= 2
        || (is_counted
            && (normalised.opening(4).has(FINDING_WORDS) || normalised.opening(3).has("item,items,open,total,alerts")))
        || clause.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(" (")
        || clause.starts_with('=')
        || (normalised.starts(LEGEND_OPENINGS) && !starts_with_code(clause))
}

const LEGEND_OPENINGS: &str =
    "means,is,are,indicates,denotes,confidence,anything,issues that,bugs that,findings,and,or";
const FINDING_WORDS: &str = "issue,issues,finding,findings,problem,problems,bug,bugs,concerns,vulnerability,vulnerabilities,\
    found,identified,detected,remaining,outstanding";
const PROTECTION_WORDS: &str = "protection,protections,token,tokens,check,checks,guard,filter,prevention,detection";

/// Whether the clause says that there is no fault. "No issues found" does; "No timeout on the client" does not.
fn is_denial(clause: &NormalisedText) -> bool {
    let denies = |opening: NormalisedText| {
        let is_keyword = KEYWORD.find(opening.text()).is_some_and(|found| found.start() <= 9);
        opening.has(FINDING_WORDS)
            || opening.has("evidence,sign,signs,to report,of note,nothing worth,to flag")
            || (is_keyword && !clause.has(PROTECTION_WORDS))
    };
    (clause.starts("no,none,nothing,zero") && denies(clause.opening(4)))
        || clause.starts(
            "n a,none that,none so,none in,none at,none this,not applicable,not an issue,not a bug,false positive",
        )
}

/// Whether the clause cites a file with a line number.
pub fn has_line(clause: &str) -> bool {
    CitedPlace::within(clause).is_some_and(|place| place.line.is_some())
}

pub fn sounds_faulty(clause: &str) -> bool {
    (NormalisedText::of(clause).words().any(|word| FAULT_WORDS.has(word)) || has_keyword(clause) || has_line(clause))
        && !is_instruction(clause)
}

/// Whether the clause tells the reader what to do, as notes under `CRITICAL` and `IMPORTANT` do.
pub fn is_instruction(clause: &str) -> bool {
    let normalised = NormalisedText::of(clause);
    let never_do = normalised.words().nth(1).filter(|_| normalised.starts("never"));
    let imperatives =
        "you,your,please,do not,don t,always,make sure,be sure,remember,keep in mind,note,back up,before,i";
    (normalised.starts(imperatives) || never_do.is_some_and(|verb| !verb.ends_with(['s', 'd'])))
        && !has_line(clause)
        && !starts_with_code(clause)
}

/// Whether the last sentence of the text is uncertain, conditional or only an example.
pub fn is_hedged(text: &str) -> bool {
    let ending = NormalisedText::of(text.rsplit(['.', ';']).next().unwrap_or_default());
    ending.has("maybe,perhaps,not sure,unsure,for example,e g,such as") || ending.starts("if,unless")
}

pub fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let ends = |(at, mark): &(usize, &str)| {
            let after = &rest[at + mark.len()..];
            !mark.is_ascii() || (after.starts_with(' ') && after.trim_start().starts_with(|c: char| !c.is_lowercase()))
        };
        let end =
            rest.match_indices(['.', '?', '!', '。', '？']).find(ends).map_or(rest.len(), |(at, mark)| at + mark.len());
        let (sentence, after) = rest.split_at(end);
        rest = after.trim_start();
        (!sentence.is_empty()).then_some(sentence)
    })
}

/// Whether a sentence with no label says that some code has a well-known kind of fault.
pub fn claims_fault(sentence: &str) -> bool {
    let Some(keyword) = KEYWORD.find(&sentence.to_ascii_lowercase()).map(|found| found.range()) else { return false };
    let before = &sentence[..keyword.start];
    let after = &sentence[keyword.end..];
    let is_quoted = before.matches(['`', '"']).count() % 2 == 1;
    let near = before.rsplit([',', ';', ':', '—']).next().unwrap_or_default();
    let [before, near, after] = [before, near, after].map(NormalisedText::of);
    let is_denied = near.has("no,not,never,t,cannot,nor,neither,without,free of,free from,safe from,immune,no longer")
        || after.starts("free,safe,none,no,not,n a,ok,is not,isn t,is impossible,cannot,can t,does not,doesn t")
        || after.has("is fixed,was fixed,is now fixed,been fixed,is resolved,is gone,is ruled out,was ruled out,was a false,not possible");
    let is_prevented = near.has("prevent,prevents,preventing,prevented,avoid,avoids,avoiding,against,fix,fixes,fixed,fixing,resolve,resolves,\
         resolved,eliminate,eliminates,eliminated,mitigate,mitigates,removed,removes,closes,rule out,ruled out,addressed",
    );
    let is_topic = near.has("for,about,whether,if,such as,like,e g,called,known as,term")
        || before.starts("fix,fixed,fixes,prevented,let me,let s,i ll,i will,i m going,now i,next i,checking,looking,searching,to,how,what",
        )
        || after.starts(PROTECTION_WORDS)
        || after.starts("is when,is what,is a,occurs when,happens when,means,refers,test,tests,detector,scanner,attacks are",
        )
        || is_quoted;
    let says_more = before.words().chain(after.words()).filter(|word| !FILLER_WORDS.has(word)).count() >= 2;
    says_more && !(is_denied || is_prevented || is_topic) && is_concrete(sentence)
}
