//! The system's own folders, which every command may read. They hold programs and libraries, and nobody's data.

use std::path::Path;

use super::policy::{Access, SandboxPolicy};
use crate::files;

/// The readable folders below `/`, `/usr` and `/usr/local`. `src` and `etc` are left out, since applications and their
/// settings live there.
const INSTALL_FOLDERS: [&str; 9] = ["bin", "sbin", "lib", "lib32", "lib64", "libx32", "libexec", "include", "share"];

const OTHER_FOLDERS: [&str; 16] = [
    "/nix/store",
    "/gnu/store",
    "/snap",
    "/sys/devices/system",
    "/sys/fs/cgroup",
    "/sys/kernel/mm",
    "/var/cache/fontconfig",
    "/var/lib/gems",
    "/usr/local/etc/php",
    "/System/Library",
    "/System/Cryptexes",
    "/Library/Apple",
    "/Library/Developer",
    "/Library/Java",
    "/Applications/Xcode.app",
    "/private/var/db/timezone",
];

/// The readable entries of `/etc`. They are listed one by one, since `/etc` also holds passwords and private keys.
const ETC_ENTRIES: &str = "alternatives ca-certificates crypto-policies debian_version fonts gai.conf group host.conf hosts \
    ld.so.cache ld.so.conf ld.so.conf.d locale.alias localtime lsb-release magic maven/logging maven/m2.conf mime.types \
    nsswitch.conf os-release passwd pki/ca-trust pki/java pki/tls/cert.pem pki/tls/certs pki/tls/openssl.cnf protocols \
    resolv.conf services shells ssl/cert.pem ssl/certs ssl/openssl.cnf terminfo timezone xml";

/// The prefixes of readable entries of `/etc` whose names end in a version.
const ETC_PREFIXES: [&str; 6] = ["java", "python", "perl", "php", "ImageMagick", "ld-musl"];

impl SandboxPolicy {
    pub fn system() -> Self {
        let mut allowed = Vec::new();
        for prefix in ["/", "/usr", "/usr/local"] {
            allowed.extend(INSTALL_FOLDERS.map(|name| Path::new(prefix).join(name)));
        }
        allowed.extend(OTHER_FOLDERS.map(Into::into));
        allowed.extend(ETC_ENTRIES.split_whitespace().map(|name| Path::new("/etc").join(name)));
        let matching_entries = |folder: &str, fits: fn(&str) -> bool| {
            let entries = files::entries(folder.as_ref()).unwrap_or_default();
            entries.into_iter().filter(move |entry| entry.file_name().is_some_and(|name| fits(&name.to_string_lossy())))
        };
        allowed.extend(matching_entries("/etc", |name| ETC_PREFIXES.iter().any(|start| name.starts_with(start))));
        // Compilers for a target keep their tools in a folder such as `/usr/x86_64-linux-gnu`.
        allowed.extend(matching_entries("/usr", |name| name.contains("-linux")));

        let mut policy = Self::default();
        allowed.iter().for_each(|path| policy.set(path, Access::Read));
        policy
    }
}
