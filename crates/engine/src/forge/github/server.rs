//! Decides whether a repository is on GitHub, at which address, and with which token.

use bugjury_core::error::{Code, Result};
use bugjury_core::process;
use bugjury_core::text::pattern;
use reqwest::Url;

use crate::forge::client::{ApiClient, ApiStyle};
use crate::forge::interface::VariableLookup;
use crate::forge::remote::RemoteAddress;

const STYLE: ApiStyle = ApiStyle {
    name: "GitHub",
    code: Code::GithubFailed,
    json: "application/vnd.github+json",
    headers: &[("x-github-api-version", "2022-11-28")],
    token_advice: "set GH_TOKEN or log in with gh",
};

/// Returns a client for the repository, or `None` if its remote is at a host that nothing says is a GitHub.
pub fn client(remote: Option<&RemoteAddress>, variables: VariableLookup) -> Result<Option<ApiClient>> {
    let api = match variables("GITHUB_API_URL") {
        Some(api) => api,
        None if remote.is_some_and(|remote| remote.host.is_some() && !remote.is_at("github.com")) => return Ok(None),
        None => "https://api.github.com".into(),
    };
    let path = variables("GH_REPO").or(remote.map(|it| it.path.clone())).or_else(|| variables("GITHUB_REPOSITORY"));
    let path = path.unwrap_or_default();
    let Some(name) = pattern(r"([\w-][\w.-]*/[\w.-]*?[\w-])(?:\.git)?/*$").captures(&path) else {
        return Err(STYLE.failed("no remote names a repository. Add one, or set GH_REPO to OWNER/NAME."));
    };
    let base = Url::parse(&format!("{}/repos/{}/", api.trim_end_matches('/'), &name[1]));
    let base = base.ok().filter(|url| url.scheme().starts_with("http"));
    let base = base.ok_or_else(|| STYLE.failed("GITHUB_API_URL is not a URL."))?;
    let token = variables("GH_TOKEN").or_else(|| variables("GITHUB_TOKEN")).or_else(|| token_of_gh(&base));
    ApiClient::new(&STYLE, base, token).map(Some)
}

fn token_of_gh(api: &Url) -> Option<String> {
    let host = api.host_str()?.trim_start_matches("api.");
    let output = process::output(process::command("gh").args(["auth", "token", "--hostname", host]), &[]).ok()?;
    let token = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    (output.status.success() && !token.is_empty()).then_some(token)
}
