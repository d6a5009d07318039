//! The flags of `bug`, `task` and `attest`.

use bugjury_core::config::Seconds;

use crate::frontend::cli::options::LimitOptions;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct BugArgs {
    #[command(subcommand)]
    pub command: Option<BugCommand>,
    /// What happens now. Put -- before one that spells a command
    #[arg(required_unless_present_any = ["slug", "from"])]
    pub symptom: Option<String>,
    #[command(flatten)]
    pub words: StatementArgs,
    /// The bug's name. Alone, it adopts a bug that Spec Kit's extension assessed
    #[arg(long)]
    pub slug: Option<String>,
    /// Keep the bug in .bugjury/, whatever spec format the project has
    #[arg(long, value_parser = ["plain"])]
    pub home: Option<String>,
    /// Give the test author this GitHub issue
    #[arg(long, value_name = "N")]
    pub issue: Option<u64>,
    /// Give the test author this finding or backlog item. Alone, it has the statements drafted for you to confirm
    #[arg(long, value_name = "ID")]
    pub from: Option<String>,
    #[command(flatten)]
    pub own: UserInputArgs,
    /// Only judge: record nothing, commit nothing, and exit with 0, with 1 if a check fails, or with 4 if too few tests could run
    #[arg(long, requires_all = ["test", "candidate", "symptom"], conflicts_with = "no_run")]
    pub check: bool,
    /// Stop once the bug is recorded
    #[arg(long)]
    pub no_run: bool,
    #[command(flatten)]
    pub how: BugRunArgs,
}

#[derive(clap::Args)]
pub struct StatementArgs {
    /// What should happen; give it once for each statement
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub expected: Vec<String>,
    /// What holds now, and must go on holding
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub unchanged: Vec<String>,
}

#[derive(clap::Args)]
pub struct UserInputArgs {
    /// Your own test, one for each Expected statement, in order
    #[arg(long, value_name = "PATH::NAME")]
    pub test: Vec<String>,
    /// The crash is the bug: your test is red if the project's own code raises in it
    #[arg(long, requires = "test")]
    pub crashes: bool,
    /// A fix to judge: a patch file, - for standard input, or pr:N
    #[arg(long, value_name = "PATCH")]
    pub candidate: Option<String>,
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Running tests")]
pub struct TestArgs {
    /// Time for one test command [default: 5m]
    #[arg(long, value_name = "TIME", env = "BUGJURY_TEST_TIMEOUT")]
    pub test_timeout: Option<Seconds>,
    /// Run tests with all your own rights
    #[arg(long, env = "BUGJURY_NO_SANDBOX", value_parser = clap::builder::FalseyValueParser::new())]
    pub no_sandbox: bool,
}

#[derive(clap::Args, Default)]
pub struct BugRunArgs {
    /// The model: anthropic, openai, claude, codex or local, each with an optional :MODEL; host; or none
    #[arg(long, value_name = "SPEC", env = "BUGJURY_MODEL")]
    pub model: Option<String>,
    /// Ask nothing; exit with 3 where a person is needed
    #[arg(long)]
    pub no_prompt: bool,
    #[command(flatten)]
    pub testing: TestArgs,
    #[command(flatten)]
    pub limits: LimitOptions,
}

#[derive(clap::Args)]
pub struct BugName {
    /// UNIT/TASK, a finding's id, or a slug or task that only one bug has
    pub bug: String,
}

#[derive(clap::Subcommand)]
pub enum BugCommand {
    /// Say yes or no to a bug's tests, or yes to those of several
    Confirm {
        /// UNIT/TASK, a finding's id, or a slug or task that only one bug has
        #[arg(value_name = "BUG", required = true)]
        bugs: Vec<String>,
        /// The digest that was shown with the tests; give one for each bug, in order
        #[arg(long, required_unless_present = "reject", conflicts_with = "reject")]
        digest: Vec<String>,
        /// Turn the tests down, and have others written
        #[arg(long, requires = "reason")]
        reject: bool,
        /// What is wrong with them
        #[arg(long, value_name = "TEXT", requires = "reject", allow_hyphen_values = true)]
        reason: Option<String>,
        /// Stop once your answer is recorded
        #[arg(long)]
        no_run: bool,
        #[command(flatten)]
        how: BugRunArgs,
    },
    /// Do the next thing: more tries, or the fix if there was a yes
    Run {
        /// The bug
        #[arg(long, value_name = "BUG", required_unless_present = "slug", conflicts_with = "slug")]
        task: Option<String>,
        /// The bug, by its slug
        #[arg(long)]
        slug: Option<String>,
        #[command(flatten)]
        own: UserInputArgs,
        /// Drop the fix, or the run that is under way, and go on from HEAD
        #[arg(long)]
        again: bool,
        #[command(flatten)]
        how: BugRunArgs,
    },
    /// Show a bug's tests and checks, and run nothing
    Show(BugName),
    /// Change a bug's statements; with none given, take up those in its file
    Reword {
        #[command(flatten)]
        named: BugName,
        /// What happens now
        symptom: Option<String>,
        #[command(flatten)]
        words: StatementArgs,
        /// Drop all Unchanged statements
        #[arg(long, conflicts_with = "unchanged")]
        no_unchanged: bool,
        /// Stop once the words are recorded
        #[arg(long)]
        no_run: bool,
        #[command(flatten)]
        how: BugRunArgs,
    },
    /// Commit tests that turned out green, as a guard
    Keep {
        #[command(flatten)]
        named: BugName,
        /// Why they are worth keeping
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        reason: String,
    },
    /// Bring a fix onto the current branch
    Land {
        /// UNIT/TASK, a finding's id, or a slug or task that only one bug has
        #[arg(required_unless_present = "all", conflicts_with = "all")]
        bug: Option<String>,
        /// Land every fix that was made on this branch, if they pass together
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        testing: TestArgs,
    },
}

#[derive(clap::Subcommand)]
pub enum TaskCommand {
    /// Vouch for the tests of a fix that failed no check, and commit it as attested
    Rule {
        #[command(flatten)]
        named: BugName,
        /// The tests say what you mean
        #[arg(long, required = true)]
        tests_right: bool,
        /// Why they are enough
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        reason: String,
    },
    /// Give a bug up
    Skip(BugName),
}

#[derive(clap::Subcommand)]
pub enum AttestCommand {
    /// Check that each fix on a branch still has its statements and its tests
    Verify {
        /// The branch [default: the current one]
        #[arg(long, value_name = "NAME", num_args = 0..=1, default_missing_value = "HEAD")]
        branch: Option<String>,
        /// Run red, green and revert again
        #[arg(long)]
        rerun: bool,
        #[command(flatten)]
        testing: TestArgs,
    },
}
