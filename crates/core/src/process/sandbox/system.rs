//! The system's own folders, which every command may read. They hold programs and libraries, and nobody's data.

use std::path::Path;

use super::policy::{Access, SandboxPolicy};
use crate::files;

/// Below `/`, `/usr` and `/usr/local`. `src` and `etc` are left out, since applications and their settings live there.
const INSTALLED: [&str; 9] = ["bin", "sbin", "lib", "lib32", "lib64", "libx32", "libexec", "include", "share"];

const ELSEWHERE: [&str; 15] = [
    "/nix/store",
    "/gnu/store",
    "/snap",
    "/sys/devices/system",
    "/sys/fs/cgroup",
    "/sys/kernel/mm",
    "/var/cache/fontconfig",
    "/usr/local/etc/php",
    "/System/Library",
    "/System/Cryptexes",
    "/Library/Apple",
    "/Library/Developer",
    "/Library/Java",
    "/Applications/Xcode.app",
    "/private/var/db/timezone",
];

/// Below `/etc`, which also holds passwords and private keys.
const SETTINGS: &str = "alternatives ca-certificates crypto-policies debian_version fonts gai.conf group host.conf hosts \
    ld.so.cache ld.so.conf ld.so.conf.d locale.alias localtime lsb-release magic maven/logging maven/m2.conf mime.types \
    nsswitch.conf os-release passwd pki/ca-trust pki/java pki/tls/cert.pem pki/tls/certs pki/tls/openssl.cnf protocols \
    resolv.conf services shells ssl/cert.pem ssl/certs ssl/openssl.cnf terminfo timezone xml";

/// The starts of names below `/etc` that end in a version.
const VERSIONED_SETTINGS: [&str; 6] = ["java", "python", "perl", "php", "ImageMagick", "ld-musl"];

impl SandboxPolicy {
    pub fn system() -> Self {
        let mut allowed = Vec::new();
        for prefix in ["/", "/usr", "/usr/local"] {
            allowed.extend(INSTALLED.map(|name| Path::new(prefix).join(name)));
        }
        allowed.extend(ELSEWHERE.map(Into::into));
        allowed.extend(SETTINGS.split_whitespace().map(|name| Path::new("/etc").join(name)));
        let named = |folder: &str, fits: fn(&str) -> bool| {
            let entries = files::entries(folder.as_ref()).unwrap_or_default();
            entries.into_iter().filter(move |entry| entry.file_name().is_some_and(|name| fits(&name.to_string_lossy())))
        };
        allowed.extend(named("/etc", |name| VERSIONED_SETTINGS.iter().any(|start| name.starts_with(start))));
        // Compilers for a target keep their tools in a folder such as `/usr/x86_64-linux-gnu`.
        allowed.extend(named("/usr", |name| name.contains("-linux")));

        let mut policy = Self::default();
        allowed.iter().for_each(|path| policy.set(path, Access::Read));
        policy
    }
}
