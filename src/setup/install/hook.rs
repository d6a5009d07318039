//! Adds our hook to an agent's settings, or removes it. Everything else in the file is kept, including comments and
//! layout.

use std::path::{Path, PathBuf};

use bugjury_core::error::Result;
use bugjury_core::{config, text};
use clap::ValueEnum;
use jsonc_parser::cst::{CstObject, CstRootNode};
use jsonc_parser::{ParseOptions, json};

use super::{CodingAgent, InstallLocation, InstallReport, conflict};

const ARGUMENTS: &str = " capture --hook";

impl CodingAgent {
    fn folder(self) -> &'static str {
        match self {
            Self::Claude => ".claude",
            Self::Codex => ".codex",
            Self::Gemini => ".gemini",
        }
    }

    /// Returns the events that run the hook. `SessionEnd` is there to catch a turn that was interrupted.
    fn events(self) -> &'static [&'static str] {
        match self {
            Self::Claude | Self::Codex => &["Stop", "SubagentStop", "SessionEnd"],
            Self::Gemini => &["AfterAgent", "SessionEnd"],
        }
    }

    fn settings(self, location: &InstallLocation) -> Result<PathBuf> {
        let name = if self == Self::Codex { "hooks.json" } else { "settings.json" };
        let custom_folder = match (self, location) {
            (Self::Claude, InstallLocation::Home) => std::env::var_os("CLAUDE_CONFIG_DIR"),
            (Self::Codex, InstallLocation::Home) => std::env::var_os("CODEX_HOME"),
            _ => None,
        };
        let folder = custom_folder.filter(|folder| !folder.is_empty()).map_or(self.folder().into(), PathBuf::from);
        location.file(&folder.join(name).to_string_lossy())
    }

    fn is_used(self, location: &InstallLocation) -> bool {
        let has_folder = |location| self.settings(location).is_ok_and(|file| file.parent().is_some_and(Path::is_dir));
        has_folder(location) || has_folder(&InstallLocation::Home)
    }
}

/// Installs the hook. If no agent is named, it does so for each agent that has a folder in the project or the home, or
/// for Claude Code if none has.
pub fn add_hook(location: &InstallLocation, agent: Option<CodingAgent>) -> Result<InstallReport> {
    let used =
        || CodingAgent::value_variants().iter().copied().filter(|agent| agent.is_used(location)).collect::<Vec<_>>();
    let agents = agent.map_or_else(used, |agent| vec![agent]);
    let agents = if agents.is_empty() { vec![CodingAgent::Claude] } else { agents };
    let program = program();
    let command = format!("{program}{ARGUMENTS}");
    let files = agents.iter().map(|agent| edit(agent.settings(location)?, |settings| add(settings, *agent, &command)));
    let mut installed = InstallReport::write(files.collect::<Result<_>>()?)?;
    if agents.contains(&CodingAgent::Codex) {
        installed
            .notes
            .push("Codex runs no hook until you trust it. Start Codex, and approve these under /hooks.".into());
    }
    if program != "bugjury" {
        installed
            .notes
            .push(format!("bugjury is not on PATH, so the hook runs {program}. If that moves, install again."));
    }
    Ok(installed)
}

pub fn remove_hook(location: &InstallLocation, agent: Option<CodingAgent>) -> Result<InstallReport> {
    let agents = CodingAgent::value_variants().iter().filter(|any| agent.is_none_or(|named| named == **any));
    let files = agents.map(|agent| agent.settings(location)).collect::<Result<Vec<_>>>()?;
    let files = files.into_iter().filter(|path| path.exists()).map(|path| edit(path, remove));
    let mut removed = InstallReport::write(files.collect::<Result<_>>()?)?;
    for path in removed.written.iter().chain(&removed.unchanged) {
        if std::fs::read_to_string(path).is_ok_and(|settings| settings.contains(ARGUMENTS)) {
            removed.notes.push(format!("A command of your own in {path} also runs the hook. It is left as it is."));
        }
    }
    Ok(removed)
}

/// Returns the command that runs this program: `bugjury` if PATH leads to it, and otherwise its full path. The bare
/// name is preferred, since a project's settings are shared and it works for everybody.
pub(super) fn program() -> String {
    let ours = std::env::current_exe().and_then(|path| path.canonicalize()).unwrap_or_else(|_| "bugjury".into());
    let name = format!("bugjury{}", std::env::consts::EXE_SUFFIX);
    let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    if folders.iter().find_map(|folder| folder.join(&name).canonicalize().ok()).is_some_and(|found| found == ours) {
        return "bugjury".into();
    }
    shlex::try_quote(&ours.to_string_lossy()).unwrap_or_default().into_owned()
}

/// Applies `change` to a settings file in memory, and returns the path with the new text if that differs. `change`
/// returns `None` if the settings do not have the shape that it needs.
fn edit(path: PathBuf, change: impl FnOnce(&CstObject) -> Option<()>) -> Result<(PathBuf, Option<String>)> {
    let found = config::read_if_present(&path)?.unwrap_or_default();
    let found = text::decode(&found);
    let broken = |why: &str| conflict(&path, &format!("is left as it is, since {why}. Correct it and try again."));
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    let root =
        CstRootNode::parse(&found, &options).map_err(|cause| broken(&format!("it is not valid JSON: {cause}")))?;
    let settings = root.object_value_or_create().ok_or_else(|| broken("it holds no JSON object"))?;
    let before = root.to_string();
    change(&settings).ok_or_else(|| broken("its `hooks` are not an object of lists"))?;
    let edited = Some(root.to_string()).filter(|edited| *edited != before);
    Ok((path, edited))
}

fn objects(parent: &CstObject, list: &str) -> Vec<CstObject> {
    parent.array_value(list).iter().flat_map(|list| list.elements()).filter_map(|element| element.as_object()).collect()
}

/// Returns a hook's command, if it runs `bugjury capture --hook`.
fn our_command(hook: &CstObject) -> Option<String> {
    let command = hook.get("command")?.value()?.as_string_lit()?.decoded_value().ok()?;
    command.split_once(ARGUMENTS).is_some_and(|(program, _)| program.contains("bugjury")).then_some(command)
}

fn add(settings: &CstObject, agent: CodingAgent, command: &str) -> Option<()> {
    let events = settings.object_value_or_create("hooks")?;
    for event in agent.events() {
        let groups = events.array_value_or_create(event)?;
        let hooks: Vec<_> = objects(&events, event).iter().flat_map(|group| objects(group, "hooks")).collect();
        match hooks.iter().find_map(|hook| Some((hook, our_command(hook)?))) {
            // Update only a command that is as we wrote it. One that the user has extended is left alone.
            Some((hook, found)) if found != command && is_as_installed(&found) => {
                hook.get("command")?.set_value(command.into())
            }
            Some(_) => {}
            None => {
                groups.append(json!({"hooks": [{"type": "command", "command": command}]}));
            }
        }
    }
    Some(())
}

fn is_as_installed(command: &str) -> bool {
    shlex::split(command)
        .is_some_and(|words| words.len() == 3 && words[2] == "--hook" && !words[0].contains([';', '&', '|']))
}

/// Removes our hook. A group, an event or `hooks` itself is removed too if our hook was all that it held.
fn remove(settings: &CstObject) -> Option<()> {
    let Some(events) = settings.object_value("hooks") else { return Some(()) };
    let mut has_removed = false;
    for (name, event) in events.properties().into_iter().filter_map(|event| Some((event.decoded_name()?, event))) {
        let mut had_ours = false;
        for group in objects(&events, &name) {
            let ours: Vec<_> = objects(&group, "hooks")
                .into_iter()
                .filter(|hook| our_command(hook).is_some_and(|command| is_as_installed(&command)))
                .collect();
            had_ours |= !ours.is_empty();
            match group.array_value("hooks").map_or(0, |hooks| hooks.elements().len()) {
                all if all == ours.len() && all > 0 => group.remove(),
                _ => ours.into_iter().for_each(CstObject::remove),
            }
        }
        if had_ours && events.array_value(&name)?.elements().is_empty() {
            event.remove();
        }
        has_removed |= had_ours;
    }
    if has_removed && events.properties().is_empty() {
        settings.get("hooks")?.remove();
    }
    Some(())
}
