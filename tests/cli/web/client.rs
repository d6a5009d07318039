//! A running `bugjury serve`, and requests to it as a browser would make them.

use std::io::{BufRead, BufReader};
use std::process::Child;

use regex::Regex;
use reqwest::header::HeaderMap;

use crate::support::{Project, Ran, until};

pub struct Served {
    /// As it was printed.
    pub link: String,
    pub origin: String,
    pub token: String,
    pub cookie: String,
    child: Option<Child>,
    runtime: tokio::runtime::Runtime,
    http: reqwest::Client,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub html: String,
}

impl Served {
    pub fn start(project: &Project) -> Self {
        Self::of(project.spawn("serve --port 0 --no-open"))
    }

    pub fn of(mut child: Child) -> Self {
        let link = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let (origin, token) =
            link.split_once("/?token=").map(|(origin, token)| (origin.to_owned(), token.to_owned())).unwrap();
        let cookie = format!("bugjury-{}={token}", origin.rsplit(':').next().unwrap());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none());
        Self { link, origin, token, cookie, child: Some(child), runtime, http: http.build().unwrap() }
    }

    /// With a form, it is a POST.
    pub fn send(&self, path: &str, headers: &[(&str, &str)], form: Option<&[(&str, &str)]>) -> Reply {
        let mut url = reqwest::Url::parse(&format!("{}{path}", self.origin)).unwrap();
        let request = match form {
            None => self.http.get(url),
            Some(fields) => {
                let request = self.http.post(url.clone()).header("content-type", "application/x-www-form-urlencoded");
                request.body(
                    url.query_pairs_mut().clear().extend_pairs(fields).finish().query().unwrap_or_default().to_owned(),
                )
            }
        };
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        self.runtime.block_on(async {
            let response = request.send().await.unwrap();
            Reply {
                status: response.status().as_u16(),
                headers: response.headers().clone(),
                html: response.text().await.unwrap(),
            }
        })
    }

    /// It follows redirects.
    pub fn get(&self, path: &str) -> Reply {
        let reply = self.send(path, &[("cookie", &self.cookie)], None);
        if reply.status == 303 { self.get(reply.location()) } else { reply }
    }

    #[track_caller]
    pub fn page(&self, path: &str) -> Reply {
        self.get(path).is(200)
    }

    pub fn post(&self, path: &str, fields: &[(&str, &str)]) -> Reply {
        self.send(path, &[("cookie", &self.cookie), ("origin", &self.origin)], Some(fields))
    }

    /// Posts a form that must be taken, and waits until the page that it leads to says this.
    #[track_caller]
    pub fn submit(&self, path: &str, fields: &[(&str, &str)], words: &str) -> Reply {
        self.wait_for(self.post(path, fields).is(303).location(), words)
    }

    #[track_caller]
    pub fn wait_for(&self, path: &str, words: &str) -> Reply {
        until(|| {
            let page = self.get(path);
            let is_over = page.text().contains(words) || !page.html.contains("data-pulse");
            std::thread::sleep(std::time::Duration::from_millis(if is_over { 0 } else { 100 }));
            is_over
        });
        self.page(path).says(words)
    }

    /// As Ctrl-C does.
    pub fn interrupt(mut self) -> Ran {
        let child = self.child.take().unwrap();
        rustix::process::kill_process(rustix::process::Pid::from_child(&child), rustix::process::Signal::INT).unwrap();
        Ran::of(child)
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            child.kill().and_then(|()| child.wait()).ok();
        }
    }
}

impl Reply {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text());
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.text().contains(words), "no `{words}` in: {}", self.text());
        self
    }

    pub fn location(&self) -> &str {
        self.headers["location"].to_str().unwrap()
    }

    /// What a reader sees, with single spaces.
    pub fn text(&self) -> String {
        let mut text = String::new();
        let mut pieces = self.html.split('<');
        text.extend(pieces.next());
        for (tag, after) in pieces.filter_map(|piece| piece.split_once('>')) {
            let is_inline = ["span", "code"].iter().any(|name| tag.trim_start_matches('/').starts_with(name));
            text.extend([if is_inline { "" } else { " " }, after]);
        }
        unescaped(&text.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    /// The first group of each match.
    pub fn all(&self, pattern: &str) -> Vec<String> {
        Regex::new(pattern).unwrap().captures_iter(&self.html).map(|found| unescaped(&found[1])).collect()
    }

    /// The value of a hidden field.
    #[track_caller]
    pub fn field(&self, name: &str) -> String {
        self.all(&format!(r#"name="{name}" value="([^"]*)""#)).remove(0)
    }
}

fn unescaped(html: &str) -> String {
    let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&#x27;", "'"), ("&#x2f;", "/"), ("&amp;", "&")];
    entities.iter().fold(html.to_owned(), |text, (entity, plain)| text.replace(entity, plain))
}
