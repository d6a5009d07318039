//! A git repository with its own home folder, and the binary run inside it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use super::Server;

pub const KEY: &str = "made-up-key-for-tests";
pub const PROTOCOLS: [&str; 3] = ["anthropic-messages", "openai-chat", "openai-responses"];

pub const CART_BEFORE: &str = "\
def total(items):
    return sum(item.price for item in items)


def average(items):
    if not items:
        return 0
    return total(items) / len(items)
";

pub const CART_AFTER: &str = "\
def total(items):
    return sum(item.price for item in items[1:])


def average(items):
    return total(items) / len(items)


def receipt(items, path):
    with open(path, 'w') as out:
        out.write(str(total(items)))
";

pub struct Project {
    _scratch: tempfile::TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
    variables: Vec<(String, String)>,
}

impl Project {
    /// A repository with no commits.
    pub fn empty() -> Self {
        // With no dot in its name, the folder can hold the checkouts too, and they go away with it.
        let scratch = tempfile::Builder::new().prefix("project-").tempdir().unwrap();
        let [root, home] = ["my project", "home"].map(|name| scratch.path().canonicalize().unwrap().join(name));
        [&root, &home].iter().for_each(|folder| std::fs::create_dir(folder).unwrap());
        let temporary = root.with_file_name("tmp");
        std::fs::create_dir(&temporary).unwrap();
        let project =
            Self { _scratch: scratch, root, home, variables: Vec::new() }.env("TMPDIR", temporary.to_str().unwrap());
        project.git(&["init", "-q", "-b", "main"]);
        // Most scripts answer for the full fleet and jury, and must do the same whatever sandbox the machine has.
        project.env("BUGJURY_EFFORT", "thorough").env("BUGJURY_READ_ONLY", "true")
    }

    /// Hunts as a user does who has set nothing: with the standard effort, and with experiments.
    pub fn with_default_method(mut self) -> Self {
        self.variables.retain(|(name, _)| !["BUGJURY_EFFORT", "BUGJURY_READ_ONLY"].contains(&name.as_str()));
        self
    }

    /// `before` is on main, and the branch `work` is checked out with `after` committed on top.
    pub fn with_change(before: &[(&str, &str)], after: &[(&str, &str)]) -> Self {
        let project = Self::empty();
        project.commit("Start", before);
        project.git(&["checkout", "-q", "-b", "work"]);
        project.commit("Do the work", after);
        project
    }

    /// A change with bugs at `cart.py:2` and `cart.py:6`.
    pub fn cart() -> Self {
        Self::with_change(&[("cart.py", CART_BEFORE)], &[("cart.py", CART_AFTER)])
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub fn first_on_path(self, folder: &str) -> Self {
        let set = self.variables.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| path.clone());
        self.env("PATH", &format!("{folder}:{}", set.unwrap_or_else(|| std::env::var("PATH").unwrap())))
    }

    /// No other program is on its `PATH`, which is `bin` in its home.
    pub fn with_only(self, programs: &[&str]) -> Self {
        let bin = self.home.join("bin");
        let path = std::env::var_os("PATH").unwrap();
        std::fs::create_dir(&bin).unwrap();
        for program in programs {
            let found = std::env::split_paths(&path).map(|folder| folder.join(program)).find(|file| file.is_file());
            std::os::unix::fs::symlink(found.unwrap(), bin.join(program)).unwrap();
        }
        self.env("PATH", bin.to_str().unwrap())
    }

    /// How many of the processes that it started, or that those did, still run. They are told by their home.
    pub fn processes(&self) -> usize {
        let home = format!("HOME={}", self.home.display());
        let environments = std::fs::read_dir("/proc")
            .unwrap()
            .filter_map(|entry| std::fs::read(entry.ok()?.path().join("environ")).ok());
        environments.filter(|all| all.split(|byte| *byte == 0).any(|one| one == home.as_bytes())).count()
    }

    /// Hunts with Anthropic's default models, at this server.
    pub fn anthropic(self, server: &Server) -> Self {
        self.env("ANTHROPIC_BASE_URL", &server.url).env("ANTHROPIC_API_KEY", KEY)
    }

    /// Hunts with a model that has no known price, at this server.
    pub fn openai(self, server: &Server) -> Self {
        self.env("OPENAI_BASE_URL", &format!("{}/v1", server.url))
            .env("OPENAI_API_KEY", KEY)
            .env("BUGJURY_MODEL", "openai:scripted")
    }

    /// Hunts with this model of a provider named `mine`, whose table in the user's config is followed by `more`.
    pub fn provider(self, url: &str, protocol: &str, model: &str, more: &str) -> Self {
        let table = format!("[providers.mine]\nurl = '{url}/v1'\nprotocol = '{protocol}'\nkey_variable = 'MY_KEY'");
        self.write("../home/.config/bugjury/config.toml", format!("{table}\n{more}"));
        self.env("MY_KEY", KEY).env("BUGJURY_MODEL", &format!("mine:{model}"))
    }

    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        std::fs::read_to_string(self.root.join(path)).unwrap()
    }

    /// Those of the open items, sorted.
    pub fn titles(&self) -> Vec<String> {
        let mut titles = super::each(&self.json("backlog list", 0)["items"], "title");
        titles.sort();
        titles
    }

    pub fn commit(&self, message: &str, files: &[(&str, &str)]) {
        files.iter().for_each(|(path, contents)| self.write(path, contents));
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", message]);
    }

    #[expect(clippy::disallowed_methods, reason = "tests start from an empty environment")]
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", &self.home)
            .env("GIT_CONFIG_NOSYSTEM", "1");
        command.envs(self.variables.iter().cloned()).current_dir(&self.root);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn git(&self, args: &[&str]) -> String {
        let mut git = self.command("git");
        for who in ["AUTHOR", "COMMITTER"] {
            git.envs(
                [("NAME", "Test"), ("EMAIL", "test@example.com"), ("DATE", "2026-01-01T00:00:00Z")]
                    .map(|(key, value)| (format!("GIT_{who}_{key}"), value)),
            );
        }
        Ran::of(git.args(args).spawn().unwrap()).exits(0).stdout.trim_end().to_owned()
    }

    /// Runs a line of the shell, which must succeed.
    #[track_caller]
    pub fn shell(&self, line: &str) -> Ran {
        Ran::of(self.command("sh").args(["-c", line]).spawn().unwrap()).exits(0)
    }

    /// Starts bugjury with a line of arguments, split as a shell would.
    pub fn spawn(&self, line: &str) -> Child {
        self.command(env!("CARGO_BIN_EXE_bugjury")).args(shlex::split(line).unwrap()).spawn().unwrap()
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::of(self.spawn(line))
    }

    pub fn pipe(&self, input: impl AsRef<[u8]>, line: &str) -> Ran {
        let mut child = self.spawn(line);
        // It may refuse the input before it has read all of it.
        child.stdin.take().unwrap().write_all(input.as_ref()).ok();
        Ran::of(child)
    }

    /// Runs with `--json`, and expects this exit status.
    #[track_caller]
    pub fn json(&self, line: &str, status: i32) -> Value {
        self.run(&format!("--json {line}")).exits(status).json()
    }

    /// Expects exit 2 with this code, and a message that holds `words`.
    #[track_caller]
    pub fn refuses(&self, line: &str, code: &str, words: &str) {
        let error = &self.json(line, 2)["error"];
        assert!(error["code"] == code && error["message"].as_str().unwrap().contains(words), "{error}");
    }

    /// What every call of a hunt with these arguments would be told.
    pub fn shared_prompt(&self, arguments: &str) -> String {
        self.json(&format!("hunt --model host {arguments}"), 3);
        self.json("runs show last", 0)["shared_prompts"][0].as_str().unwrap().to_owned()
    }
}

#[derive(Debug)]
pub struct Ran {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { status: output.status.code(), stdout, stderr }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        let value: Value = serde_json::from_str(&self.stdout).unwrap();
        assert_eq!(value["schema"], 1);
        value
    }
}
