//! Decides whether a repository is on GitLab, at which address, and whether the token is for that server.

use bugjury_core::error::{Code, Result};
use reqwest::Url;

use crate::forge::client::{ApiClient, ApiStyle};
use crate::forge::interface::VariableLookup;
use crate::forge::remote::{RemoteAddress, is_repository_path};

const PUBLIC_HOST: &str = "gitlab.com";
const PUBLIC_API: &str = "https://gitlab.com/api/v4";

const STYLE: ApiStyle = ApiStyle {
    name: "GitLab",
    code: Code::GitlabFailed,
    json: "application/json",
    headers: &[],
    token_advice: "set GITLAB_TOKEN to one with the scope `api`. It is sent only to GITLAB_HOST, or else to the CI \
        job's server, or else to gitlab.com",
};

#[derive(Debug, PartialEq)]
struct GitLabProject {
    /// The API's URL, with no slash at the end.
    api: String,
    path: String,
    /// Whether this is the server that `GITLAB_TOKEN` is for.
    gets_token: bool,
}

/// Returns a client for the project, or `None` if the repository is on no GitLab that is known.
pub fn client(remote: Option<&RemoteAddress>, variables: VariableLookup) -> Result<Option<ApiClient>> {
    let Some(GitLabProject { api, path, gets_token }) = locate(remote, variables)? else { return Ok(None) };
    if !is_repository_path(&path) {
        return Err(STYLE.failed("the remote names no project. Set GITLAB_REPO to GROUP/NAME."));
    }
    let base = web_url(&format!("{api}/projects/{}/", path.replace('/', "%2F")))?;
    ApiClient::new(&STYLE, base, variables("GITLAB_TOKEN").filter(|_| gets_token)).map(Some)
}

fn locate(remote: Option<&RemoteAddress>, variables: VariableLookup) -> Result<Option<GitLabProject>> {
    let named = variables("GITLAB_HOST").map(|host| {
        let scheme = if host.contains("://") { "" } else { "https://" };
        format!("{scheme}{}/api/v4", host.trim_end_matches('/'))
    });
    let of_job = variables("CI_API_V4_URL").map(|api| api.trim_end_matches('/').to_owned());
    let own_api = named.or(of_job.clone()).unwrap_or(PUBLIC_API.into());
    let own = |path: &str| Ok(Some(GitLabProject { api: own_api.clone(), path: path.to_owned(), gets_token: true }));
    if let Some(path) = variables("GITLAB_REPO") {
        return own(&path);
    }
    let Some(remote) = remote.filter(|remote| !remote.is_at("github.com")) else { return Ok(None) };
    // A runner may clone from another address than the API's. A fork's pipeline runs outside the request's project.
    if let Some(checked_out) = variables("CI_PROJECT_PATH").filter(|_| of_job.as_ref() == Some(&own_api))
        && format!("/{}", remote.path).ends_with(&format!("/{checked_out}"))
    {
        return own(&variables("CI_MERGE_REQUEST_PROJECT_PATH").unwrap_or(checked_out));
    }
    let url = web_url(&own_api)?;
    if url.host_str().is_some_and(|host| remote.is_at(host)) {
        // A server may be installed below a path, which only its web addresses have.
        let root = url.path().trim_start_matches('/').trim_end_matches("api/v4");
        return own(remote.path.strip_prefix(root).filter(|_| !remote.is_ssh).unwrap_or(&remote.path));
    }
    let public = GitLabProject { api: PUBLIC_API.into(), path: remote.path.clone(), gets_token: false };
    Ok(remote.is_at(PUBLIC_HOST).then_some(public))
}

fn web_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| STYLE.failed("GITLAB_HOST is neither a host's name nor a URL."))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `settings` are `NAME=VALUE` words. The result is the API, the project, and whether it gets the token.
    fn located(remote: &str, settings: &str) -> String {
        let variables =
            |name: &str| settings.split(' ').find_map(|word| Some(word.strip_prefix(name)?.strip_prefix('=')?.into()));
        let found = locate(RemoteAddress::parse(remote).as_ref(), &variables).unwrap();
        found.map(|it| format!("{} {} {}", it.api, it.path, it.gets_token)).unwrap_or_default()
    }

    #[test]
    fn the_token_is_for_one_server_and_no_remote_can_name_another() {
        let job = "CI_API_V4_URL=https://ci.example/api/v4 CI_PROJECT_PATH=me/b CI_MERGE_REQUEST_PROJECT_PATH=a/b";
        for (remote, settings, expected) in [
            ("git@gitlab.com:a/b/c.git", "", "https://gitlab.com/api/v4 a/b/c true"),
            ("git@gitlab.com:a/b.git", "GITLAB_HOST=own.example", "https://gitlab.com/api/v4 a/b false"),
            ("git@gitlab.com:a/b.git", job, "https://gitlab.com/api/v4 a/b false"),
            ("http://own.example:81/a/b", "GITLAB_HOST=own.example", "https://own.example/api/v4 a/b true"),
            (
                "https://x.example/git/a/b",
                "GITLAB_HOST=https://x.example/git/",
                "https://x.example/git/api/v4 a/b true",
            ),
            ("https://runner.example/me/b.git", job, "https://ci.example/api/v4 a/b true"),
            ("https://mirror.example/c/d", "GITLAB_REPO=a/b", "https://gitlab.com/api/v4 a/b true"),
            ("https://gitlab.other.example/a/b", "", ""),
            ("https://gitlab.other.example/a/b", "GITLAB_HOST=own.example", ""),
            ("https://github.com/me/b", job, ""),
        ] {
            assert_eq!(located(remote, settings), expected, "{remote} with {settings}");
        }
    }
}
