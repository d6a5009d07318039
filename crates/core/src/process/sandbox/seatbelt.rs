//! The macOS sandbox, through `sandbox-exec`. The profile's text is tested, but it has not been run on a Mac.

use super::policy::{Access, SandboxPolicy};

pub const PROGRAM: &str = "/usr/bin/sandbox-exec";

pub const GAPS: [&str; 3] = [
    "The macOS sandbox is untested.",
    "Tests shared this machine's loopback.",
    "A child that left its process group could outlive its test.",
];

/// Renders the policy as a Seatbelt profile. A later rule overrides an earlier one, and the policy lists parents before
/// their children.
pub fn profile(policy: &SandboxPolicy) -> String {
    let mut profile =
        r#"(version 1)(allow default)(deny file-read-data file-write*)(allow file-read-data (literal "/"))"#.to_owned();
    profile += r#"(allow file-read-data file-write* (subpath "/dev"))"#;
    for (path, access) in &policy.rules {
        let below = format!("(subpath \"{}\")", path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\""));
        profile += &match access {
            Access::Hidden => format!("(deny file-read-data file-write* {below})"),
            Access::Read => format!("(allow file-read-data {below})(deny file-write* {below})"),
            Access::Write | Access::Scratch => format!("(allow file-read-data file-write* {below})"),
        };
    }
    if !policy.network {
        profile += "(deny network-outbound)(allow network-outbound (remote ip \"localhost:*\"))";
    }
    profile
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_cannot_end_its_quotes() {
        let policy = SandboxPolicy {
            rules: [("/a\")(allow default".into(), Access::Hidden)].into(),
            network: true,
            ..SandboxPolicy::default()
        };
        assert!(profile(&policy).ends_with(r#"(deny file-read-data file-write* (subpath "/a\")(allow default"))"#));
    }
}
