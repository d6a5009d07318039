//! Decides which findings in a shell command's output count. Those from a program that ran, such as an audit, do; those
//! in a file that was only shown do not.

use bugjury_core::secret;

use crate::capture::detect::DetectedFinding;
use crate::store::normalise;

/// Programs that print files, pages or our own backlog. In the middle of a pipeline they only pass text on.
const DISPLAY_PROGRAMS: &str = "ack ag awk bat bugjury cat colordiff column comm curl cut diff egrep fgrep gc get-content grep \
    head jq less man more nl paste rg sed select-string sort strings tac tail type uniq unzip wget xxd yq zcat";
const GIT_DISPLAY_COMMANDS: &str = "annotate blame cat-file diff format-patch grep log show stash";
/// Programs that print nothing, or nothing but their arguments and the names of files.
const QUIET_PROGRAMS: &str = ": [ basename cd chmod cp date dirname done echo esac exit export false fi find for git ls mkdir \
    mv popd printf pushd pwd read rm set sleep stat tee test touch tr tree true wc which }";
/// Programs and keywords that run the command that follows them.
const WRAPPERS: &str = "! { command do elif else env exec if nice nohup sudo then time timeout until while xargs";

#[derive(Debug, Default, PartialEq)]
struct CommandEffects {
    /// Whether the command prints existing text, such as a file.
    shows: bool,
    /// Whether the command runs a program that could produce findings of its own.
    runs: bool,
}

/// Drops the findings that the command only showed or echoed. If it both shows text and runs a program, the findings
/// lose their severity, so that they go to the review queue.
pub fn filter_findings(command: &str, candidates: &mut Vec<DetectedFinding>) {
    if candidates.is_empty() {
        return;
    }
    let command_text = normalise(&secret::mask_freely(command).replace("\\n", " "));
    candidates.retain(|candidate| !command_text.contains(&normalise(&secret::mask_freely(&candidate.clause))));
    match effects(command) {
        CommandEffects { shows: false, .. } => {}
        CommandEffects { runs: false, .. } => candidates.clear(),
        CommandEffects { runs: true, .. } => candidates.iter_mut().for_each(|candidate| candidate.severity = None),
    }
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn effects(script: &str) -> CommandEffects {
    let mut all = CommandEffects::default();
    let mut written_files = Vec::new();
    for pipeline in pipelines(script) {
        let stages: Vec<_> = pipeline.iter().map(|words| stage_effects(words)).collect();
        let mut words = pipeline.iter().flatten();
        let runs = stages.iter().any(|stage| stage.runs);
        // An audit that wrote a file, which is then shown, is still an audit.
        let uses_written_file = words.clone().any(|word| written_files.contains(word));
        if runs {
            let next_output_file = || words.find(|word| is_in("> -o --output tee", word)).and(words.next());
            written_files.extend(std::iter::from_fn(next_output_file).cloned());
        }
        all.runs |= runs;
        all.shows |= if runs {
            stages.iter().any(|stage| stage.runs && stage.shows)
        } else {
            !uses_written_file && stages.iter().any(|stage| stage.shows)
        };
    }
    all
}

fn stage_effects(words: &[String]) -> CommandEffects {
    let is_preamble = |word: &&String| {
        is_in(WRAPPERS, word) || word.contains('=') || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
    };
    let mut words = words.iter().skip_while(is_preamble);
    let Some(program) = words.next().and_then(|path| path.rsplit('/').next()) else { return CommandEffects::default() };
    let program = program.to_lowercase();
    let arguments = words.map(String::as_str).collect::<Vec<_>>();
    let has = |list| arguments.iter().any(|argument| is_in(list, argument));
    let script = arguments.iter().skip_while(|word| !is_in("-c -lc -e", word)).nth(1);
    let shows = match (program.as_str(), script) {
        ("bash" | "sh" | "zsh", Some(script)) if script.len() < 8000 => return effects(script),
        _ if has("--version") => return CommandEffects::default(),
        ("git", _) => has(GIT_DISPLAY_COMMANDS) && !has("--stat --shortstat --name-only --name-status --oneline"),
        ("gh", _) => has("diff view api list"),
        ("find" | "docker" | "podman" | "kubectl" | "ssh", _) => has(DISPLAY_PROGRAMS),
        ("echo" | "printf", _) => arguments.iter().any(|word| word.contains("$(cat ") || word.contains("$(<")),
        _ if has("json.tool") => true,
        (_, Some(script)) if script.contains("print(open(") || script.contains("log(fs.readFile") => true,
        _ => is_in(DISPLAY_PROGRAMS, &program),
    };
    CommandEffects { shows, runs: !shows && !is_in(QUIET_PROGRAMS, &program) }
}

/// Splits a script into pipelines, their stages and their words. It handles quotes, comments and here-documents, and
/// expands nothing.
fn pipelines(script: &str) -> Vec<Vec<Vec<String>>> {
    let mut pipelines = Vec::new();
    let mut stages = Vec::new();
    let mut words = Vec::<String>::new();
    let mut word = String::new();
    let mut quote = None;
    let mut heredoc_end = None;
    let mut rest = script.chars().chain(['\n']).peekable();
    while let Some(c) = rest.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None | Some('"'), '\\') => word.extend(rest.next().filter(|escaped| *escaped != '\n')),
            (Some(_), _) => word.push(c),
            (None, '\'' | '"') => quote = Some(c),
            (None, '#') if word.is_empty() => while rest.next_if(|c| *c != '\n').is_some() {},
            (None, ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '>') => {
                let follows_heredoc_operator = words.last().is_some_and(|last| last == "<<" || last == "<<-");
                let delimiter = word
                    .strip_prefix("<<")
                    .map(|delimiter| delimiter.trim_start_matches('-'))
                    .or(follows_heredoc_operator.then_some(&word));
                heredoc_end = delimiter
                    .filter(|delimiter| !delimiter.is_empty() && !delimiter.starts_with('<'))
                    .map(str::to_owned)
                    .or(heredoc_end);
                if !word.is_empty() {
                    words.push(std::mem::take(&mut word));
                }
                match c {
                    ' ' | '\t' => {}
                    '>' => words.extend(rest.next_if_eq(&'&').is_none().then(|| ">".to_owned())),
                    '|' if rest.next_if_eq(&'|').is_none() => stages.push(std::mem::take(&mut words)),
                    _ => {
                        stages.push(std::mem::take(&mut words));
                        pipelines.push(std::mem::take(&mut stages));
                    }
                }
                if let Some(delimiter) = heredoc_end.take_if(|_| c == '\n') {
                    // Skip the body of the here-document.
                    while rest.peek().is_some() {
                        let line: String = rest.by_ref().take_while(|c| *c != '\n').collect();
                        if line.trim() == delimiter {
                            break;
                        }
                    }
                }
            }
            (None, _) => word.push(c),
        }
    }
    pipelines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_shows_or_runs_or_both() {
        let shown = [
            "cat REVIEW.md",
            "cd 'my project' && /usr/bin/sed -n '1,40p;q' a.md | head -5",
            "git -C x --no-pager diff HEAD~1 2>&1; git status",
            "for f in *.md; do echo \"== $f\"; nl -ba $f; done # make",
            "find . -name '*.md' | xargs -0 grep -h 'a|b'",
            "find . -exec cat {} \\;",
            "bash -lc 'rg HIGH docs'",
            "LC_ALL=C timeout 5 tail -f a.log",
            "cat > a.md <<'EOF'\nmake it so\nEOF\ncat a.md",
            "echo \"$(cat a.md)\"; python3 --version",
            "docker exec app cat a.md",
            "bugjury backlog list --json | jq .",
            "python3 -c \"print(open('a.md').read())\"",
        ];
        let run = [
            "./audit.sh; git diff --stat",
            "cd x && semgrep scan --json 2>&1 | grep -v INFO | head",
            "git diff | python3 review.py",
            "npm audit > out.txt; cat out.txt",
            "python3 - << EOF\ncat = 1\nEOF",
        ];
        let both = ["cat notes.md; make audit"];
        for (commands, shows, runs) in [(&shown[..], true, false), (&run, false, true), (&both, true, true)] {
            commands
                .iter()
                .for_each(|command| assert_eq!(effects(command), CommandEffects { shows, runs }, "{command}"));
        }
    }
}
