//! Reads the host and the repository's path from the URL of a git remote. Credentials in the URL are not kept.

use bugjury_core::process;
use reqwest::Url;

#[derive(Clone, Debug, PartialEq)]
pub struct RemoteAddress {
    /// The host in lower case. It is `None` for a folder on this machine.
    pub host: Option<String>,
    pub is_ssh: bool,
    /// The path, with no `.git` and no slash at either end.
    pub path: String,
}

impl RemoteAddress {
    /// Reads a URL, an address such as `git@host:path`, or a folder's path.
    pub fn parse(url: &str) -> Option<Self> {
        let new = |host: Option<&str>, is_ssh, path: &str| {
            let path = path.trim_matches('/');
            let path = path.strip_suffix(".git").unwrap_or(path).trim_end_matches('/').to_owned();
            Self { host: host.map(str::to_ascii_lowercase), is_ssh, path }
        };
        let address = match url.split_once(':') {
            Some((_, rest)) if rest.starts_with("//") => {
                let url = Url::parse(url).ok()?;
                new(url.host_str(), url.scheme().contains("ssh"), url.path())
            }
            // One letter before the colon is a drive on Windows.
            Some((login, path)) if !login.contains('/') && login.len() > 1 => new(login.rsplit('@').next(), true, path),
            _ => new(None, false, url),
        };
        let is_host = |host: &str| host.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '[');
        address.host.as_deref().is_none_or(is_host).then_some(address)
    }

    /// Returns whether the remote is at `host`, or at a name below it such as `ssh.github.com`.
    pub fn is_at(&self, host: &str) -> bool {
        let before = self.host.as_deref().and_then(|own| own.strip_suffix(host));
        before.is_some_and(|before| before.is_empty() || before.ends_with('.'))
    }

    /// Returns the address with the host that the user's SSH settings give for it. `ssh -G` connects to nothing.
    pub fn without_ssh_alias(&self) -> Option<Self> {
        let alias = self.host.as_deref().filter(|_| self.is_ssh)?;
        let output = process::output(process::command("ssh").args(["-G", "--", alias]), &[]).ok()?;
        let settings = String::from_utf8_lossy(&output.stdout);
        let host = settings.lines().find_map(|line| line.strip_prefix("hostname "))?;
        Some(Self { host: Some(host.trim().to_ascii_lowercase()), ..self.clone() })
    }
}

/// Returns whether `path` is two or more plain names between slashes, so that it can be part of a URL.
pub fn is_repository_path(path: &str) -> bool {
    let is_name = |name: &str| {
        name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) && name.chars().any(|c| c != '.')
    };
    path.contains('/') && path.split('/').all(is_name)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_the_real_host_counts() {
        let is_on_gitlab = |url| RemoteAddress::parse(url).is_some_and(|remote| remote.is_at("gitlab.com"));
        assert!(["https://GitLab.com/a/b", "ssh://git@altssh.gitlab.com:443/a/b.git"].into_iter().all(is_on_gitlab));
        for url in [
            "https://gitlab.com@other.example/a/b",
            "https://gitlab.com.other.example/a/b",
            "https://notgitlab.com/a/b",
            "git@other.example:gitlab.com/a/b",
            "/srv/gitlab.com/a/b",
            "-oProxyCommand=x.gitlab.com:a/b",
        ] {
            assert!(!is_on_gitlab(url), "{url}");
        }
    }

    proptest! {
        #![proptest_config(bugjury_core::seeded!(256))]
        #[test]
        fn every_form_of_a_remote_gives_the_same_host_and_path(
            host in "[a-z]{2,8}(\\.[a-z]{2,5}){0,2}", path in "[a-z][a-z_-]{0,6}(/[a-zA-Z0-9_-]{1,7}){1,3}", end in "(\\.git)?/?",
        ) {
            for start in ["https://H/", "http://user:p%40ss@H:8443/", "ssh://git@H:2222/", "git://H/", "git@H:", "H:/"] {
                let remote = RemoteAddress::parse(&format!("{}{path}{end}", start.replace('H', &host))).unwrap();
                prop_assert_eq!((remote.host.as_ref(), &remote.path), (Some(&host), &path));
                prop_assert!(is_repository_path(&remote.path));
            }
        }

        #[test]
        fn no_accepted_path_leaves_its_place_in_a_url(url in "(https://|git@|h:|/|\\.\\.|\\.|%2e|\\?|#|\\\\|@|é|[a-c]){0,12}") {
            if let Some(remote) = RemoteAddress::parse(&url).filter(|remote| is_repository_path(&remote.path)) {
                let joined = Url::parse(&format!("https://example.com/repos/{}/", remote.path)).unwrap();
                prop_assert_eq!(joined.path(), format!("/repos/{}/", remote.path));
            }
        }
    }
}
