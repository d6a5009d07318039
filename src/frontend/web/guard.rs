//! Decides which requests the web server accepts, and sets the security headers of its responses.
//!
//! The token keeps out the machine's other users. The `Host` check stops DNS rebinding, and the `Origin` check stops
//! requests from other pages.

use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::header::{AUTHORIZATION, COOKIE, HOST, ORIGIN, SET_COOKIE};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use bugjury_core::error::Result;
use bugjury_core::secret;

use super::peer::Peer;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    // With `no-referrer`, a form's `Origin` would be null.
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub struct Guard {
    port: u16,
    token: String,
    /// The cookie's name, followed by `=`. It includes the port, since browsers share cookies between ports.
    cookie: String,
}

/// How an accepted request presented the token.
enum Admission {
    ByLink,
    ByCookieOrHeader,
}

impl Guard {
    pub fn new(port: u16, token: String) -> Self {
        Self { port, token, cookie: format!("bugjury-{port}=") }
    }

    fn check(&self, request: &Request) -> Result<Admission, &'static str> {
        let header_values =
            |name| request.headers().get_all(name).iter().map(|value| value.to_str().unwrap_or_default());
        let is_our_host = |host: &&str| {
            let (name, port) = host.split_once(':').unwrap_or((host, "80"));
            matches!(name, "127.0.0.1" | "localhost") && port == self.port.to_string()
        };
        let host =
            header_values(HOST).next().filter(is_our_host).ok_or("The Host header does not name this server.")?;
        if header_values(ORIGIN).any(|origin| origin.strip_prefix("http://") != Some(host)) {
            return Err("The request comes from another site.");
        }
        if !request.method().is_safe() && header_values(ORIGIN).next().is_none() {
            return Err("A request that changes something needs an Origin header that names this server.");
        }
        if request.extensions().get::<ConnectInfo<Peer>>().is_some_and(|peer| peer.is_another_user) {
            return Err("The request comes from another user of this machine.");
        }
        let is_token = |given: Option<&str>| given.is_some_and(|given| secret::is_same(given, &self.token));
        let mut query = request.uri().query().unwrap_or_default().split('&');
        let mut cookies = header_values(COOKIE).flat_map(|cookies| cookies.split(';'));
        if query.any(|pair| is_token(pair.strip_prefix("token="))) {
            Ok(Admission::ByLink)
        } else if cookies.any(|cookie| is_token(cookie.trim().strip_prefix(&self.cookie)))
            || header_values(AUTHORIZATION).any(|given| is_token(given.strip_prefix("Bearer ")))
        {
            Ok(Admission::ByCookieOrHeader)
        } else {
            Err(
                "The token is missing or wrong. Each start of the server makes a new one, so open the new link that it printed.",
            )
        }
    }
}

pub async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.check(&request) {
        Ok(Admission::ByLink) => {
            let cookie = format!("{}{}; Path=/; HttpOnly; SameSite=Strict", guard.cookie, guard.token);
            ([(SET_COOKIE, cookie)], next.run(request).await).into_response()
        }
        Ok(Admission::ByCookieOrHeader) => next.run(request).await,
        Err(why) => (StatusCode::FORBIDDEN, format!("{why}\n")).into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
